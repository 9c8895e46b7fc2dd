import itertools
import json
import shutil
import sys
import zlib

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given

import bsp
from bsp.algorithms import pagerank, sssp, wcc
from bsp.api.graphs import saving
from bsp.io import mounts, saved_graphs
from bsp.vertex.compiled.layouts import tile_cache, tiles
from tests.graphs import PARTITION_COUNTS, ROOT, multigraphs

ROWS = [("a", "b", 1.0, "x"), ("b", "c", 2.0, None), ("c", "a", 3.0, "y"), ("c", "d", 4.0, "x")]


def contents(graph):
    return graph.undirected, graph.vertices.to_arrow().to_pylist(), graph.edges.to_arrow().to_pylist()


@pytest.fixture
def saved(tmp_path):
    with bsp.read(ROWS, edge_columns=["kind"], vertices={"e": 0.5}, partitions=2, inline=True) as graph:
        graph.save(tmp_path / "g.bsp")
    return tmp_path / "g.bsp"


def opened(path, partitions=2, **options):
    with bsp.read(path, partitions=partitions, inline=True, **options) as graph:
        return contents(graph)


@given(multigraphs(), PARTITION_COUNTS, PARTITION_COUNTS)
def test_it_opens_whole_on_any_partition_count(tmp_path_factory, graph, saved_with, opened_with):
    path, undirected = tmp_path_factory.mktemp("saved") / "g.bsp", len(graph.edges) % 2 == 1
    rows = [(*edge, f"k{at % 3}") for at, edge in enumerate(graph.edges)]
    values = dict(zip(graph.vertices, range(99), strict=False))
    with bsp.read(
        rows, edge_columns=["k"], vertices=values, undirected=undirected, partitions=saved_with, inline=True
    ) as first:
        first.save(path)
        with bsp.read(path, partitions=opened_with, inline=True) as again:
            assert contents(again) == contents(first)
            assert sssp(again, source=graph.vertices[0]).to_dict() == sssp(first, source=graph.vertices[0]).to_dict()


@pytest.mark.parametrize("partitions", [1, 2, 3])
def test_the_sample_of_format_1_opens(partitions):
    undirected, vertices, edges = opened(ROOT / "tests/released/graph-1", partitions)
    assert not undirected and [tuple(row.values()) for row in edges] == ROWS
    assert vertices == [{"id": id, "value": 0.5 if id == "e" else None} for id in "abcde"]


def test_on_ray_and_in_an_object_store(ray, store):
    with bsp.read(ROWS, edge_columns=["kind"], partitions=3) as graph:
        graph.save(store.uri("g.bsp"))
        expected = contents(graph)
    for partitions in 3, 2:
        with bsp.read(store.uri("g.bsp"), partitions=partitions) as graph:
            graph._runner.group._hosts.close(reusable=False)
            assert contents(graph) == expected


def test_the_driver_reads_for_peers_that_cannot(saved, monkeypatch):
    expected = opened(saved)
    monkeypatch.setattr(saved_graphs.SavedGraph, "reachable", lambda self, share, shares: share == 0)
    assert opened(saved) == expected


def test_options(saved):
    assert opened(saved, weighted=False, where="kind == 'x'")[2] == [
        {"source": "a", "target": "b", "kind": "x"}, {"source": "c", "target": "d", "kind": "x"},
    ]  # fmt: skip
    assert opened(saved, undirected=True)[0]
    for options, message in [
        ({"where": "knd == 1"}, "no column 'knd'; its edge columns are 'kind'"),
        ({"weight": "kind"}, "cannot be a weight"),
        ({"columns": ["1", "2"]}, "columns= does not apply"),
    ]:
        with pytest.raises(bsp.InputError, match=message):
            opened(saved, **options)


@pytest.mark.parametrize("partitions", [2, 3])
def test_any_damage_is_refused(saved, partitions):
    for part in sorted(saved.glob("part-*")):
        whole = part.read_bytes()
        flips = [whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :] for at in range(0, len(whole), 97)]
        for damaged in [*flips, whole[:-9], b"", None]:
            part.unlink() if damaged is None else part.write_bytes(damaged)
            with pytest.raises(bsp.InputError, match="damaged saved graph"):
                opened(saved, partitions)
        part.write_bytes(whole)
    with pytest.raises(bsp.InputError, match="name the whole folder"):
        opened(part)
    (saved / "_SUCCESS").unlink()
    with pytest.raises(bsp.InputError, match="_SUCCESS is missing"):
        opened(saved)


def rewrite(saved, changed=(), **header):
    """The first part, with a checksum to match."""
    part = saved / "part-00000.graph.arrow"
    named, metadata = saved_graphs.read_arrays(pa.py_buffer(part.read_bytes()))
    for name, change in dict(changed).items():
        named[name] = pa.array(change(named[name].to_numpy(zero_copy_only=False)), named[name].type)
    saved_graphs.write_arrays(pa.OSFile(str(part), "wb"), named, metadata | header)
    manifest = json.loads((saved / "_SUCCESS").read_text())
    manifest["bsp_parts"][part.name] = {"bytes": part.stat().st_size, "crc32": zlib.crc32(part.read_bytes())}
    (saved / "_SUCCESS").write_text(json.dumps(manifest))


@pytest.mark.parametrize("name", ["slots", "offsets", "slot_numbers"])
def test_indices_out_of_range_are_refused_though_the_checksum_holds(saved, name):
    rewrite(saved, {name: lambda values: values + 100})
    with pytest.raises(bsp.InputError, match="does not hold its partition"):
        opened(saved)


@pytest.mark.parametrize("partitions", [2, 3])
@pytest.mark.parametrize("ids", [range(8), "abcdefgh", ["-3", "01", "1", "2", "9", "10", "11", "100"]])
@pytest.mark.parametrize("fault", ["swapped", "repeated", "past the next part"])
def test_ids_out_of_order_are_refused(tmp_path, monkeypatch, ids, fault, partitions):
    changes = {
        "swapped": lambda own: [*own[:-2], own[-1], own[-2]],
        "repeated": lambda own: [*own[:-1], own[-2]],
        "past the next part": lambda own: [*own[:-1], ids[-1]],
    }
    monkeypatch.setattr(saving, "_IDS_AT_ONCE", 1)
    with bsp.read(list(itertools.pairwise(ids)), partitions=2, inline=True) as graph:
        graph.save(tmp_path)
    assert [row["id"] for row in opened(tmp_path, partitions)[1]] == list(ids)
    rewrite(tmp_path, {"id": changes[fault]})
    with pytest.raises(bsp.InputError, match="damaged saved graph: its ids are not in ascending order"):
        opened(tmp_path, partitions)


@pytest.mark.parametrize("partitions", [2, 3])
def test_an_undirected_graph_with_a_one_way_edge_is_refused(tmp_path, partitions):
    with bsp.read(list(itertools.pairwise(range(8))), undirected=True, partitions=2, inline=True) as graph:
        graph.save(tmp_path)
    rewrite(tmp_path, {"slots": lambda slots: [2, *slots[1:]]})
    with pytest.raises(bsp.InputError, match="does not hold each edge in both directions"):
        opened(tmp_path, partitions)


def test_a_newer_format_is_refused(saved):
    rewrite(saved, version=3, more="unknown")
    with pytest.raises(bsp.InputError, match="format 3, and this release reads up to 2: upgrade"):
        opened(saved)


def test_it_is_written_whole_or_not_at_all(saved, monkeypatch):
    def fail_on_the_second(stream, data, reading):
        write(stream, data, reading)
        if data.ids[0].as_py() != 1:
            raise OSError(28, "")

    before, write = opened(saved), saved_graphs.write_part
    with bsp.read([(1, 2), (2, 3), (3, 4), (4, 1)], partitions=2, inline=True) as graph:
        with pytest.raises(bsp.InputError, match="overwrite=True"):
            graph.save(saved)
        monkeypatch.setattr(saving.saved_graphs, "write_part", fail_on_the_second)
        for path in saved, saved.with_name("new.bsp"):
            with pytest.raises(bsp.BspError, match="No space left"):
                graph.save(path, overwrite=True)
    assert opened(saved) == before and not path.exists()


def test_a_graph_may_replace_the_files_that_it_maps(saved):
    with bsp.read(saved, partitions=2, inline=True) as graph:
        before = contents(graph)
        graph.subgraph(["a", "b"]).save(saved, overwrite=True)
        assert contents(graph) == before
    assert len(opened(saved)[2]) == 1


def test_ctrl_c_at_any_line_leaves_the_old_graph_or_the_new_one(saved):
    def interrupt_at_a_new_line(frame, event, _):
        place = frame.f_code, frame.f_lineno, frozenset(saved.glob("part-*"))
        if event == "line" and place not in tried:
            tried.add(place)
            raise KeyboardInterrupt
        return interrupt_at_a_new_line

    def trace(frame, event, _):
        return interrupt_at_a_new_line if frame.f_code.co_filename.endswith(("/folders.py", "/saving.py")) else None

    tried, outcomes = set(), []
    with bsp.read(saved, partitions=2, inline=True) as old, bsp.read([(1, 2)], partitions=1, inline=True) as new:
        versions = contents(old), contents(new)
        while "finished" not in outcomes:
            sys.settrace(trace)
            try:
                new.save(saved, overwrite=True)
                outcomes.append("finished")
            except KeyboardInterrupt:
                outcomes.append(versions.index(opened(saved)))
            finally:
                sys.settrace(None)
            if outcomes[-1] == 1:
                old.save(saved, overwrite=True)
    assert set(outcomes) == {0, 1, "finished"}


def test_files_on_a_shared_mount_are_not_mapped(saved, tmp_path, monkeypatch):
    """What another machine does to an NFS file reaches a mapping, as a write in place does here."""
    table = tmp_path / "mountinfo"
    table.write_text(f"1 0 8:1 / / rw - ext4 /dev/sda rw\n2 1 0:50 / {saved.resolve()} rw shared:1 - nfs4 a:/b rw\n")
    monkeypatch.setattr(mounts, "MOUNTS", table)
    assert mounts.is_on_own_disk(f"{saved}-beside")
    with bsp.read(saved, partitions=2, inline=True) as graph:
        before = contents(graph)
        for part in saved.glob("part-*"):
            with part.open("r+b") as file:
                file.write(bytes(part.stat().st_size))
        assert contents(graph) == before


def test_without_a_table_of_mounts_only_the_system_disk_counts_as_own(tmp_path, monkeypatch):
    monkeypatch.setattr(mounts, "MOUNTS", tmp_path / "absent")
    assert mounts.is_on_own_disk("/var/tmp") and not mounts.is_on_own_disk("/dev/null")


def test_the_cache_is_used_only_if_it_matches(tmp_path, monkeypatch):
    def ranks(name):
        built.clear()
        with bsp.read(tmp_path / name, partitions=1, inline=True) as graph:
            return pagerank(graph).to_dict(), len(built) > 0

    built, expected, allocate = [], {}, tiles._allocate
    for seed in 1, 2:
        pairs = np.random.default_rng(seed).integers(0, 5000, (100_000, 2))
        pairs[::5, 1] = 0  # a hub
        with bsp.read(pairs, partitions=1, inline=True) as graph:
            graph.save(tmp_path / str(seed))
            expected[seed] = pagerank(graph).to_dict()
    description = tile_cache.Description((tiles.tile, tiles.fill_all))  # which the next but one line would change
    monkeypatch.setattr(tile_cache, "Description", lambda _: description)
    monkeypatch.setattr(tiles, "_allocate", lambda *arguments: built.append(1) or allocate(*arguments))
    assert ranks("1") == (expected[1], False)
    shutil.copy(cache := tmp_path / "1/_cache/tiles-00000.arrow", tmp_path / "2/_cache")
    assert ranks("2") == (expected[2], True)
    whole = cache.read_bytes()
    for damaged in whole[:99_999] + b"\xff" + whole[100_000:], whole[:1000]:
        cache.write_bytes(damaged)
        assert ranks("1") == (expected[1], True)


def test_the_command(command, tmp_path):
    (tmp_path / "g.csv").write_text("source,target,score\na,b,1\nb,c,0\n")
    assert command("save", "g.csv", "--edge-columns", "score", "-o", "g.bsp").returncode == 0
    assert command("save", "g.bsp", "--where", "score > 0", "-o", "high.csv").returncode == 0
    assert (tmp_path / "high.csv").read_text() == "source,target,score\na,b,1\n"
    with bsp.read(tmp_path / "g.bsp", inline=True) as graph:
        assert set(wcc(graph).to_dict().values()) == {"a"}
    assert "-o graph.bsp" in command("save", "g.csv").stderr
