"""What is written is read alike by NetworkX, by igraph and by bsp."""

import datetime
import math
from collections import Counter
from xml.etree import ElementTree

import igraph
import networkx as nx
import pyarrow as pa
import pytest

import bsp
from bsp.algorithms import pagerank
from bsp.api.tables import exporting

pytestmark = pytest.mark.parametrize("format", ["graphml", "gexf", "gml"])

IDS = ["a b", '<"x">', "007", "n0"]
EDGES = [(0, 1, 1e-7, True), (0, 1, 2.0, False), (1, 2, 1e20, True), (2, 2, 0.1, False)]
VALUES = {"score": [0.5, math.inf, -3.0, None], "count": [1, None, -(2**40), 4], "kind": ["p", "q & r", None, "s"]}


def small_graph(undirected, **options):
    edges = [(IDS[source], IDS[target], *values) for source, target, *values in EDGES]
    vertices = pa.table({"id": IDS, **VALUES})
    return bsp.read(edges, edge_columns=["sure"], vertices=vertices, undirected=undirected, inline=True, **options)


def counted(edges, undirected):
    return Counter((*(sorted(edge[:2]) if undirected else edge[:2]), *edge[2:]) for edge in edges)


def wanted_edges(undirected):
    return counted([(IDS[source], IDS[target], *values) for source, target, *values in EDGES], undirected)


@pytest.mark.parametrize("undirected", [False, True])
def test_networkx_reads_it(tmp_path, monkeypatch, format, undirected):
    monkeypatch.setattr(exporting, "PIECE_BYTES", 1)
    with small_graph(undirected, partitions=3) as graph:
        graph.degrees.write(path := tmp_path / f"g.{format}")
    network = getattr(nx, f"read_{format}")(path)
    assert network.is_directed() != undirected
    edges = [(u, v, values["weight"], values["sure"]) for u, v, values in network.edges(data=True)]
    assert counted(edges, undirected) == wanted_edges(undirected)
    assert {name: [network.nodes[id].get(name) for id in IDS] for name in VALUES} == VALUES
    assert network.nodes["a b"]["out_degree"] == 2


@pytest.mark.parametrize("undirected", [False, True])
def test_igraph_reads_it(tmp_path, format, undirected):
    with small_graph(undirected, partitions=2) as graph:
        graph.vertices.write(path := tmp_path / f"g.{format}")
    if format == "gexf":  # which igraph does not read, so it gets bsp's GraphML of bsp's reading
        with bsp.read(path, edge_columns=["sure"], inline=True) as graph:
            graph.vertices.write(path := tmp_path / "g.graphml")
    read = igraph.Graph.Read(str(path))
    ids = read.vs["label" if format == "gml" else "id"]
    assert read.is_directed() != undirected
    edges = [(ids[edge.source], ids[edge.target], edge["weight"], edge["sure"]) for edge in read.es]
    assert counted(edges, undirected) == wanted_edges(undirected)
    for name, values in VALUES.items():
        given = {id: value for id, value in zip(IDS, values, strict=True) if value is not None}
        assert {id: read.vs[ids.index(id)][name] for id in given} == given


def test_any_text_and_any_name_survive_a_round_trip(tmp_path, format):
    texts = ["a\x01b", "a_x0001_b", "_x0001\x02", "\x00", " a\t\r\nb ", "é😀\ufffe", "&amp; &#65;", "]]>", "n0"]
    names = ["label", "Modularity Class", "2nd", "é<", "label2", "graphics", "name"]
    values = {name: texts[at:] + texts[:at] for at, name in enumerate(names)}
    values |= {"flag": [True, False, None] * 3, "hash": pa.array([2**64 - 1] * 9, pa.uint64()), "whole": [1.0] * 9}
    values["zip"] = ["10115"] * 9
    columns = {"label": texts, "digits": ["1.50"] * 9, "id": texts, "directed": [False] * 9}
    columns["at"] = pa.array([datetime.datetime(9999, 12, 31)] * 9, pa.timestamp("s"))
    edges, vertices = pa.table({"source": texts, "target": texts[::-1], **columns}), pa.table({"id": texts, **values})
    options = {"edge_columns": list(columns), "inline": True, "partitions": 2}
    with bsp.read(edges, vertices=vertices, **options) as graph:
        graph.vertices.write(path := tmp_path / f"g.{format}.gz")
        with bsp.read(path, **options) as again:
            assert again.vertices.to_arrow().select(graph.vertices.columns).equals(graph.vertices.to_arrow())
            assert again.edges.to_arrow().equals(graph.edges.to_arrow())
    assert getattr(nx, f"read_{format}")(path).number_of_edges() == len(texts)


def test_ids_that_look_like_a_numbering_stay(tmp_path, format):
    with bsp.read([("n0", "n1")], vertices=pa.table({"id": ["n0", "n1"], "name": ["a", "b"]}), inline=True) as graph:
        graph.vertices.write(path := tmp_path / f"g.{format}")
    with bsp.read(path, inline=True) as graph:
        assert graph.vertices.to_dict("name") == {"n0": "a", "n1": "b"}


def test_labels_and_positions_reach_gephi_through_any_format(tmp_path, format):
    network = nx.DiGraph([(11, 48), (48, 11)])
    drawing = {"position": {"x": 1.5, "y": -2.0, "z": 0.0}, "size": 4.0, "color": {"r": 1, "g": 2, "b": 255, "a": 1.0}}
    network.add_nodes_from([(11, {"label": "Ann", "viz": drawing}), (48, {"label": "Bob"})])
    nx.write_gexf(network, tmp_path / "given.gexf")
    with bsp.read(tmp_path / "given.gexf", inline=True) as graph:
        pagerank(graph).write(path := tmp_path / f"g.{format}")
    with bsp.read(path, inline=True, partitions=2) as graph:
        graph.vertices.write(tmp_path / "last.gexf")
    nodes = nx.read_gexf(tmp_path / "last.gexf").nodes
    assert (nodes["11"]["label"], nodes["11"]["viz"], nodes["48"]) == ("Ann", drawing, {"label": "Bob", "rank": 1.0})


def test_it_is_spelled_as_its_standard_demands(tmp_path, format):
    with small_graph(False, partitions=3) as graph:
        graph.vertices.write(path := tmp_path / f"g.{format}")
    assert "True" not in path.read_text()
    if format != "gml":
        ids = [edge.get("id") for edge in ElementTree.parse(path).iterfind(".//{*}edge")]
        assert ids == (["0", "1", "2", "3"] if format == "gexf" else [None] * 4)
