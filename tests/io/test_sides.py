"""`bipartite=True`, on each kind of input."""

import gzip

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse

import bsp

ROWS = [(1, 1), (1, 2), (2, 1)]
EDGES = [("left:1", "right:1"), ("left:1", "right:2"), ("left:2", "right:1")]
IDS = ["left:1", "left:2", "right:1", "right:2"]
MATRIX = "%%MatrixMarket matrix coordinate pattern {}\n{} {} 3\n1 1\n1 2\n2 1\n"


def edges_of(graph):
    table = graph.edges.to_arrow()
    return list(zip(table["source"].to_pylist(), table["target"].to_pylist(), strict=True))


def ids_of(graph):
    return graph.vertices.to_arrow()["id"].to_pylist()


@pytest.mark.parametrize("partitions", [1, 3])
@pytest.mark.parametrize(
    ("text", "options", "isolated"),
    [
        ("1 1\n1 2\n2 1\n", {}, []),
        ("item,user\n1,1\n2,1\n1,2\n", {"columns": ["user", "item"]}, []),
        ("% bip unweighted\n1 1\n1 2\n2 1\n", {}, []),
        ("1 1 2\n2 1\n3\n", {"format": "adjacency"}, ["left:3"]),
        (MATRIX.format("general", 2, 3), {}, ["right:3"]),
        (MATRIX.format("general", 4, 2), {}, ["left:3", "left:4"]),
    ],
)
def test_text(tmp_path, partitions, text, options, isolated):
    (tmp_path / "g").write_bytes(gzip.compress(text.encode()))
    with bsp.read(tmp_path / "g", bipartite=True, inline=True, partitions=partitions, **options) as graph:
        assert (edges_of(graph), ids_of(graph)) == (EDGES, sorted(IDS + isolated))
        assert graph.description.count("from left:ID to right:ID") == 1


def test_tables_arrays_and_matrices(inline, tmp_path):
    table = pa.table(dict(zip(["user", "item"], zip(*ROWS, strict=True), strict=True)))
    pq.write_table(table, tmp_path / "g.parquet")
    for given in ROWS, table, table.to_pandas(), np.array(ROWS), tmp_path / "g.parquet":
        with bsp.read(given, bipartite=True, inline=inline, partitions=2) as graph:
            assert (edges_of(graph), ids_of(graph)) == (EDGES, IDS)
    matrix = scipy.sparse.csr_array([[0, 0, 0, 0], [0, 1, 1, 0], [0, 1, 0, 0]])
    with bsp.read(matrix, bipartite=True, inline=inline, partitions=2) as graph:
        assert (edges_of(graph), ids_of(graph)) == (EDGES, sorted([*IDS, "left:0", "right:0", "right:3"]))
    with pytest.raises(bsp.InputError, match=r"must be square.*bipartite=True"):
        bsp.read(matrix, inline=True)


def test_weights_and_both_directions():
    with bsp.read([(1, 1, 2.5)], bipartite=True, undirected=True, inline=True) as graph:
        assert bsp.algorithms.sssp(graph, source="right:1").to_dict() == {"left:1": 2.5, "right:1": 0}


def test_vertices_name_their_side(tmp_path):
    (tmp_path / "g.txt").write_text("1 1\n1 2\n2 1\n")
    (tmp_path / "v.csv").write_text("id,label\nright:1,tea\nright:9,jam\n")
    with bsp.read(tmp_path / "g.txt", vertices=tmp_path / "v.csv", bipartite=True, inline=True) as graph:
        assert graph.vertices.drop_nulls().to_dict() == {"right:1": "tea", "right:9": "jam"}
    with pytest.raises(bsp.InputError, match="'1' of vertices= is on neither side"):
        bsp.read(ROWS, vertices={1: "tea"}, bipartite=True, inline=True)


def test_an_input_with_one_list_of_vertices_is_refused(tmp_path):
    texts = {"g.mtx": MATRIX.format("symmetric", 2, 2), "g.gr": "p sp 2 1\na 1 2 3\n", "g.tve": "t 1 0\nv 0 A\n"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    nx.write_graphml(nx.path_graph(2), tmp_path / "g.graphml")
    with bsp.read(ROWS, inline=True) as graph:
        graph.save(tmp_path / "g.bsp")
    for given in nx.path_graph(2), *(tmp_path / name for name in [*texts, "g.graphml", "g.bsp"]):
        with pytest.raises(bsp.InputError, match=r"lists its vertices.*bipartite=True does not apply"):
            bsp.read(given, bipartite=True, inline=True)


def test_further_edges_get_their_sides_unless_they_name_them(tmp_path):
    with bsp.read(ROWS, bipartite=True, inline=True) as first:
        first.save(tmp_path / "g.bsp")
        with bsp.read(tmp_path / "g.bsp", inline=True) as again:
            for graph in first, again:
                changed = graph.with_edges(add=[(2, 2)], remove=[("1", "1"), ("left:1", "right:2")])
                assert edges_of(changed) == [("left:2", "right:1"), ("left:2", "right:2")]
                assert edges_of(graph.with_edges(remove=graph.edges)) == []
                assert edges_of(graph.with_edges(add=[("x", "y")], bipartite=False)) == [*EDGES, ("x", "y")]
