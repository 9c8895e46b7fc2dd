import csv
import gzip
import logging
import os
import resource
import signal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bsp
from bsp.algorithms import pagerank
from bsp.api.tables import exporting
from bsp.cli.outputs import OutputOptions, Outputs

AWKWARD = st.text(' \t\n\r",;#%=a1é\xa0', min_size=1, max_size=5) | st.sampled_from(
    ["id", "NA", "007", "1.5", "\ufeff"]
)


def rows_of(path, separator="\t"):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=separator))


@given(st.dictionaries(AWKWARD, st.floats(allow_nan=False), min_size=1), st.integers(1, 3))
def test_any_id_and_any_float_survive(tmp_path_factory, values, partitions):
    folder, given_table = tmp_path_factory.mktemp("out"), {"id": list(values), "x": list(values.values())}
    with bsp.read([], vertices=pa.table(given_table), inline=True, partitions=partitions) as graph:
        graph.vertices.write(folder / "out.tsv")
        graph.vertices.write(folder / "out.parquet")
    header, *rows = rows_of(folder / "out.tsv")
    assert header == ["id", "x"]
    assert {vertex: float(cell) for vertex, cell in rows} == values
    assert dict(zip(*pq.read_table(folder / "out.parquet").to_pydict().values(), strict=True)) == values


@given(st.lists(st.tuples(AWKWARD, AWKWARD), min_size=1), st.integers(1, 3))
def test_links_with_any_ids_read_back_as_the_same_graph(tmp_path_factory, edges, partitions):
    path = tmp_path_factory.mktemp("out") / "out.tsv"
    with bsp.read([*edges, ("x", "y")], inline=True, partitions=partitions) as graph:
        written = pagerank(graph, iterations=1, links=True)
        written.write(path)
        with bsp.read(path, inline=True, partitions=2) as again:
            assert pagerank(again, iterations=0, links=True).to_arrow().equals(written.to_arrow())


def test_formulas_in_csv_stay_text_and_are_counted(tmp_path, caplog):
    risky, harmless = ["=1+1", "+SUM(A1)", "-2|cmd", "@a!b", "=a,b"], ["-5", "@name", "+44 20", "a=(b)"]
    with bsp.read([], vertices=risky + harmless, inline=True, partitions=2) as graph:
        graph.vertices.write(tmp_path / "out.csv")
        graph.vertices.write(tmp_path / "out.tsv")
    assert {cell for (cell,) in rows_of(tmp_path / "out.csv", ",")[1:]} == {f"'{cell}" for cell in risky} | {*harmless}
    assert {cell for (cell,) in rows_of(tmp_path / "out.tsv")[1:]} == {*risky, *harmless}
    assert [(record.levelno, "5 cells" in record.message) for record in caplog.records] == [(logging.WARNING, True)]


@pytest.fixture
def result(inline):
    with bsp.read(np.arange(6000).reshape(-1, 2), inline=inline, partitions=3) as graph:
        yield pagerank(graph, iterations=1)


def test_many_pieces_come_in_order(result, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "PIECE_BYTES", 1000)
    result.write(tmp_path / "out.tsv")
    assert [int(row[0]) for row in rows_of(tmp_path / "out.tsv")[1:]] == list(range(6000))


def test_a_folder_is_replaced_only_on_request_and_never_mixed(result, tmp_path):
    folder = tmp_path / "out.parquet"
    folder.mkdir()
    (folder / "part-00007.tsv").write_text("old")
    with pytest.raises(bsp.InputError, match=r"not empty.*overwrite=True"):
        result.write(folder)
    result.write(folder, overwrite=True)
    assert sorted(os.listdir(folder)) == ["_SUCCESS", *(f"part-0000{i}.parquet" for i in range(3))]
    assert pq.read_table(folder).equals(result.to_arrow())

    (folder / "thesis.tex").write_text("precious")
    with pytest.raises(bsp.InputError, match=r"thesis\.tex"):
        result.write(folder, overwrite=True)
    assert len(os.listdir(folder)) == 5


def test_a_file_keeps_its_link_and_permissions(result, tmp_path):
    (tmp_path / "real.tsv").touch(mode=0o600)
    (tmp_path / "link.tsv").symlink_to("real.tsv")
    result.write(tmp_path / "link.tsv")
    assert (tmp_path / "link.tsv").is_symlink()
    assert (tmp_path / "real.tsv").stat().st_mode & 0o777 == 0o600
    assert len(rows_of(tmp_path / "real.tsv")) == 6001


@pytest.mark.parametrize("output", ["out.tsv", "out.parquet", "out"])
def test_a_write_that_fails_midway_leaves_the_earlier_output(command, tmp_path, output):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    (tmp_path / "g.txt").write_text("".join(f"{i} {i // 2}\n" for i in range(5000)))
    arguments = "pagerank", "g.txt", "--inline", "-o", output, "--overwrite"
    assert command(*arguments).returncode == 0
    before = contents()
    done = command(*arguments, "--damping", "0.5", preexec_fn=limit_file_size)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, f"bsp: cannot write {output}: File too large")
    assert contents() == before


@pytest.mark.parametrize("name", ["x.json", "x.bsp", "x.BSP/", "x.dot", "x.ndjson.gz", "x.html/", "x.db", "x.gexf/"])
def test_a_suffix_is_refused_unless_its_format_is_written(tmp_path, name):
    with bsp.read([(1, 2)], inline=True) as graph, pytest.raises(bsp.InputError, match="cannot write"):
        graph.degrees.write(f"{tmp_path}/{name}")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("name", ["x.txt", "x.out", "ranks.2024"])
def test_a_suffix_that_names_no_format_gives_tsv(tmp_path, name):
    with bsp.read([(1, 2)], inline=True) as graph:
        graph.edges.write(tmp_path / name)
    assert (tmp_path / name).read_text() == "source\ttarget\n1\t2\n"


def test_a_single_value_is_written_as_its_suffix_says(tmp_path):
    Outputs(OutputOptions(tmp_path / "count.txt.gz")).write_answer(7)
    assert gzip.decompress((tmp_path / "count.txt.gz").read_bytes()) == b"7\n"
    for name in "count.parquet", "count.gexf":
        with pytest.raises(bsp.InputError, match="must be text"):
            Outputs(OutputOptions(tmp_path / name)).write_answer(7)


def test_each_piece_of_a_list_column_is_encoded_by_itself(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("bsp.api.tables.exporting.PIECE_BYTES", 1)
    with bsp.read([("a", "=b"), ("c", "d"), ("c", "a")], inline=True) as graph:
        graph.vertices.with_links().write(tmp_path / "links.csv")
    assert (tmp_path / "links.csv").read_text().split() == ["id,links", "'=b,", "a,'=b", "c,d,a", "d,"]
    assert "before 2 cells" in caplog.text
