from collections import defaultdict

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bsp
from tests.graphs import PARTITION_COUNTS, multigraphs


async def rows(peer, direction):
    partition = peer.partition
    edges = await partition.in_edges() if direction == "in" else partition.edges
    ends = list(zip((await partition.ids_of(edges.targets)).to_pylist(), edges.weights.tolist(), strict=True))
    return [(v, ends[edges.offsets[i] : edges.offsets[i + 1]]) for i, v in enumerate(partition.ids.to_pylist())]


def all_rows(graph, direction="out"):
    return [row for part in graph.run_peers(rows, direction) for row in part]


@given(multigraphs(), PARTITION_COUNTS, st.booleans())
def test_vertices_are_sorted_and_keep_their_edges_in_input_order(graph, partitions, undirected):
    mirrors = [(target, source, weight) for source, target, weight in graph.edges if undirected and source != target]
    out, into = defaultdict(list), defaultdict(list)
    for source, target, weight in graph.edges + mirrors:
        out[source].append((target, weight))
        into[target].append((source, weight))
    with graph.read(partitions, undirected=undirected) as loaded:
        assert all_rows(loaded) == [(vertex, out[vertex]) for vertex in sorted(graph.vertices)]
        assert {v: sorted(row) for v, row in all_rows(loaded, "in")} == {v: sorted(into[v]) for v in graph.vertices}
        assert loaded.ids_of(loaded.numbers_of(graph.vertices)) == graph.vertices


@given(st.lists(st.integers(-(10**30), 10**30), min_size=1, unique=True), PARTITION_COUNTS)
def test_integers_too_long_for_a_machine_word_still_sort_by_value(tmp_path_factory, numbers, partitions):
    path = tmp_path_factory.mktemp("g") / "g.txt"
    path.write_text("".join(f"{number} 007\n" for number in numbers))
    expected = sorted([*map(str, numbers), "007"], key=lambda text: (int(text), text))
    with bsp.read(path, inline=True, partitions=partitions, format="edges") as graph:
        assert graph.vertices.to_arrow()["id"].to_pylist() == expected
        assert graph.numbers_of(expected).tolist() == list(range(len(expected)))


def test_ids_that_turn_to_text_a_million_rows_in(tmp_path, inline):
    count = 1_000_000
    (tmp_path / "g.txt").write_text("".join(f"{i % 1000} {i % 777}\n" for i in range(count)) + "5 05\n")
    with bsp.read(tmp_path / "g.txt", inline=inline, partitions=3) as graph:
        assert (graph.num_vertices, graph.num_edges) == (1001, count + 1)
        assert graph.vertices.to_arrow()["id"].to_pylist() == [*map(str, range(5)), "05", *map(str, range(5, 1000))]


def test_unsigned_hashes_keep_their_type_and_order():
    hashes = np.array([2**64 - 1, 3, 2**63], np.uint64)
    values = pa.table({"id": hashes, "mark": [1, 2, 3]})
    with bsp.read({"source": hashes, "target": hashes[::-1]}, vertices=values, inline=True, partitions=2) as graph:
        assert graph.vertices.to_arrow().equals(values.sort_by("id"))
        assert graph.numbers_of([2**64 - 1, "3"]).tolist() == [2, 0]
        with pytest.raises(bsp.InputError, match="no vertex -1"):
            graph.numbers_of([-1])


def test_an_id_with_undecodable_bytes_is_refused():
    with bsp.read([("é", "b")], inline=True) as graph, pytest.raises(bsp.InputError, match="not valid text"):
        graph.numbers_of(["é".encode().decode("ascii", "surrogateescape")])


def test_many_sparse_ids():
    ends = np.random.default_rng(0).integers(-(2**62), 2**62, (200_000, 2))
    with bsp.read(ends, inline=True, partitions=2) as graph:
        np.testing.assert_array_equal(graph.vertices.to_arrow()["id"], np.unique(ends))


async def load(peer):
    return peer.partition.size, len(peer.partition.edges.slots)


def test_partitions_balance_edges_and_vertices_that_are_only_targets():
    random = np.random.default_rng(0)
    ends = np.column_stack([random.integers(0, 20_000, 400_000), random.integers(10**6, 2 * 10**6, 400_000)])
    with bsp.read(ends, inline=True, partitions=8) as graph:
        work = [4 * vertices + edges for vertices, edges in graph.run_peers(load)]
    assert max(work) < 1.2 * min(work)


def test_a_page_with_two_ranks_is_refused(tmp_path):
    (tmp_path / "g.txt").write_text("1 1.0 2\n2 1.0 1\n1 3.5 2\n")
    with pytest.raises(bsp.InputError, match=r"vertex 1 is listed twice, with rank 1\.0 and 3\.5"):
        bsp.read(tmp_path / "g.txt", format="ranked", inline=True, partitions=2)


def test_the_first_bad_row_is_reported_whichever_peer_fails_first(tmp_path, inline):
    lines = ["1 2\n"] * 400_000
    lines[190_000] = lines[200_100] = "3\n"
    (tmp_path / "g.txt").write_text("".join(lines))
    with pytest.raises(bsp.InputError, match="line 190001"):
        bsp.read(tmp_path / "g.txt", inline=inline, partitions=2)
