"""`subgraph` and a written document take the same vertices from a result."""

import networkx as nx
import pytest

import bsp
from bsp.algorithms import bfs, bipartite_matching, match, route, walks, wcc

# The times are also ids, so a column that is taken for ids by its type alone shows.
EDGES = [(1, 2, 7), (2, 3, 8), (3, 1, 9), (3, 4, 7), (4, 5, 8), (7, 8, 1), (8, 9, 2), (9, 9, 3)]
NETWORK = nx.DiGraph((source, target) for source, target, _ in EDGES)
TRIANGLE = "(a)-[e]->(b)-->(c)-->(a)"

RESULTS = {
    "a match": (lambda graph: match(graph, TRIANGLE, unique=True), {1, 2, 3}),
    "a match with the edges' columns": (lambda graph: match(graph, TRIANGLE, per_edge=True).head(1), {1, 2, 3}),
    "kept matches": (lambda graph: match(graph, "(a)-->(b)-->(c)").filter("a == 3 and b == 4").keep(), {3, 4, 5}),
    "edges": (lambda graph: graph.edges.filter("time == 7"), {1, 2, 3, 4}),
    "a route": (lambda graph: route(graph, source=2, target=5), {2, 3, 4, 5}),
    "the top rows": (lambda graph: graph.degrees.top(1, by="out_degree"), {3}),
    "rows with parents": (lambda graph: bfs(graph, source=1, parents=True).filter("depth >= 3"), {4, 5}),
    "rows with components": (lambda graph: wcc(graph).filter("id > 7"), {8, 9}),
    "no rows": (lambda graph: graph.edges.filter("time > 99"), set()),
}


@pytest.fixture(scope="module", params=[1, 3])
def graph(request):
    with bsp.read(EDGES, edge_columns=["time"], inline=True, partitions=request.param) as graph:
        yield graph


def assert_takes(result, vertices, path):
    wanted = sorted(vertices), sorted(NETWORK.subgraph(vertices).edges)
    induced = result.graph.subgraph(result)
    ends = induced.edges.to_arrow().to_pydict()
    assert (list(induced.vertices.to_dict()), sorted(zip(ends["source"], ends["target"], strict=True))) == wanted
    result.write(path)
    written = nx.relabel_nodes(getattr(nx, f"read_{path.suffix[1:]}")(path), int)
    assert (sorted(written), sorted(written.edges)) == wanted


@pytest.mark.parametrize("format", ["graphml", "gexf", "gml"])
@pytest.mark.parametrize("name", RESULTS)
def test_the_vertices_of_all_id_columns_are_taken(graph, tmp_path, name, format):
    make, vertices = RESULTS[name]
    assert_takes(make(graph), vertices, tmp_path / f"g.{format}")


def test_walks_give_every_vertex_that_they_visit(graph, tmp_path):
    some = walks(graph, length=2).head(2)
    visited = {vertex for walk in some.to_arrow()["walk"].to_pylist() for vertex in walk}
    assert 2 < len(visited) < graph.num_vertices
    assert_takes(some, visited, tmp_path / "g.gexf")


def test_a_matching_gives_both_sides():
    with bsp.read([("ann", "cook"), ("bob", "drive")], inline=True) as graph:
        assert graph.subgraph(bipartite_matching(graph).head(1)).edges.to_dict() == {"ann": "cook"}


def test_matches_choose_the_vertices_of_another_graph(graph):
    with bsp.read([(1, 3), (3, 6)], inline=True) as other:
        assert other.subgraph(match(graph, TRIANGLE, unique=True)).edges.to_dict() == {1: 3}


def test_rows_that_are_not_about_vertices_make_no_document(graph, tmp_path):
    with pytest.raises(bsp.InputError, match="'in_degree', and not with ids"):
        graph.degrees["in_degree"].value_counts().write(tmp_path / "g.gexf")
