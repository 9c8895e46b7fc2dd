"""Where inputs come from, and what their bytes may be."""

import gc
import gzip
import io
import itertools
import lzma
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

from bsp.errors import InputError
from bsp.io.reading import listing
from bsp.io.reading.tally import Tally
from bsp.io.reading.text import reader
from tests.io.reading.readback import plan, read_graph

TEXT = "src,dst\né,b\nb,c\n"
EDGES = [("é", "b"), ("b", "c")]


def zipped(member):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(member, TEXT)
    return buffer.getvalue()


def tarred():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("g.txt"))
    return buffer.getvalue()


@pytest.mark.parametrize("inputs", [["out"], ["out/*"], ["out/p*", "out/sub/"], ["**/part-?"], ["file://{}/out"]])
@pytest.mark.parametrize("shares", [1, 5])
def test_folders_and_globs_skip_hidden_files(write, inputs, shares):
    write("src,dst\n", "out/part-0")
    write("src,dst\né,b\n", "out/part-1")
    write("", "out/part-2")
    write("dst,src\nc,b\n", "out/sub/part-3")
    for hidden in "_SUCCESS", ".part-0.crc", "_temporary/part-9":
        write(b"\0", f"out/{hidden}")
    assert read_graph(plan([name.format(Path.cwd()) for name in inputs]), shares).edges == EDGES


def test_parts_repeat_an_unknown_header_or_have_none(write):
    names = [write("citing,cited\n", "0"), write("citing,cited\n1,2\n", "1"), write("2,3\n", "2")]
    assert read_graph(plan(names), shares=2).edges == [("1", "2"), ("2", "3")]


def test_an_error_names_the_part(write):
    write("1 2\n1 3\n", "out/a")
    write("2 1\n3\n", "out/b")
    with pytest.raises(InputError, match=r"^out/b, line 2"):
        read_graph(plan(["out"]))


@pytest.mark.parametrize("codec", ["gzip", "bz2", "zstd", "lz4"])
def test_compression_is_known_by_content(write, codec):
    with pa.output_stream(write(""), compression=codec) as stream:
        stream.write(TEXT.encode())
    assert read_graph(plan(["g.txt"]), shares=3).edges == EDGES


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_other_file_systems(write, monkeypatch, pack):
    write(pack(TEXT.encode()), "bucket/out/part-0")
    remote = SubTreeFileSystem(os.getcwd(), LocalFileSystem())
    monkeypatch.setattr(listing, "locate", lambda uri: (remote, uri.removeprefix("store://")))
    assert read_graph(plan(["store://bucket/out/p*"]), shares=3).edges == EDGES


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252", "gbk", "utf-8-sig"])
def test_stated_encodings(write, encoding):
    assert read_graph(plan([write(TEXT.encode(encoding))], encoding=encoding), shares=3).edges == EDGES


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (TEXT.encode("cp1252"), {}, "line 2: .*encoding="),
        (TEXT.encode("utf-16"), {}, "encoding='utf-16'"),
        (TEXT.encode(), {"encoding": "ascii"}, "is not in ascii"),
        (gzip.compress(TEXT.encode())[:-12], {}, "damaged gzip"),
        (zipped("xl/workbook.xml"), {}, "workbook"),
        (zipped("g.txt"), {}, "zip archive"),
        (tarred(), {}, "tar archive"),
        (lzma.compress(TEXT.encode()), {}, "xz"),
        (b"\x7fELF\x02\x01\x01\0\0\0", {}, "binary"),
        (b"PAR1\x15\x04 cut short", {}, "Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_names_what_it_cannot_read(write, content, options, message):
    with pytest.raises(InputError, match=f"^g.txt.*{message}"):
        read_graph(plan([write(content)], **options))


@pytest.mark.parametrize(
    ("name", "message"), [("absent\x1b", r"absent\\x1b: no such file"), ("x*", "no file matches"), ("out", "no files")]
)
def test_inputs_must_exist(write, name, message):
    write("", "out/_SUCCESS")
    with pytest.raises(InputError, match=message):
        plan([name])


def test_messages_leave_out_credentials():
    with pytest.raises(InputError, match=r"cannot open nowhere://bucket/g\.txt: ") as refusal:
        plan(["nowhere://key:secret@bucket/g.txt?token=secret"])
    assert "secret" not in str(refusal.value)


def test_a_pipe_is_kept_as_long_as_the_source(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(TEXT.encode()))
    os.close(writing)
    source = plan([f"/dev/fd/{reading}"])
    os.close(reading)
    assert read_graph(source).edges == read_graph(source, shares=2).edges == EDGES
    del source
    gc.collect()
    assert not list(tmp_path.iterdir())


class SharedOffsets(LocalFileSystem):
    """On macOS, to open `/dev/fd/N` is to duplicate the descriptor."""

    def open_input_file(self, path):
        if path.startswith("/dev/fd/"):
            return pa.PythonFile(io.FileIO(os.dup(int(Path(path).name))), "r")
        return super().open_input_file(path)


def test_peers_share_a_pipe_without_proc(tmp_path, monkeypatch):
    exists = os.path.exists
    monkeypatch.setattr("os.path.exists", lambda path: not str(path).startswith("/proc") and exists(path))
    monkeypatch.setattr(listing, "locate", lambda path: (SharedOffsets(), path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(reader, "BLOCK_BYTES", 64)
    targets = list(range(1000, 1200))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"".join(b"100 %d\n" % id for id in targets))))
    source = plan(["-"])
    file, text_reader, _ = source.parts[0]
    halves = range(file.size // 2), range(file.size // 2, file.size)
    in_turns = itertools.zip_longest(*(text_reader.read(file, half, False, Tally()) for half in halves))
    assert sorted(id for turn in in_turns for batch in turn if batch for id in batch.targets.tolist()) == targets
    del source
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"1 2\n1 3\n4\n")))
    with pytest.raises(InputError, match=r"^standard input, line 3"):
        read_graph(plan(["-"]))


def test_a_file_that_has_changed_is_not_read(write):
    source = plan([write(TEXT)])
    assert source.reachable(0, 1)
    write(TEXT + "c,d\n")
    assert not source.reachable(0, 1)
    with pytest.raises(InputError, match="has changed since"):
        read_graph(source)


def test_heavy_libraries_load_only_when_needed(write):
    script = """
import sys
import bsp.io.reading.options
assert "pyarrow" not in sys.modules
from tests.io.reading.readback import plan
sources = [plan([name]) for name in sys.argv[1:]]
assert "numba" not in sys.modules
assert all(list(source.read(0, 1)) for source in sources)
assert not {"pandas", "pyarrow.compute"} & set(sys.modules)
"""
    names = [write(TEXT, "text"), write("1 2\n", "integers"), write("1 0.5 2 3\n", "ranked")]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[3])}
    subprocess.run([sys.executable, "-c", script, *names], check=True, env=environment)
