"""The gallery's algorithms from papers, compiled and interpreted, each against NetworkX or NumPy."""

import re
import runpy

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bsp
from examples.betweenness import Brandes
from examples.boruvka import Boruvka
from examples.breadth_first import BreadthFirst
from examples.colouring import Colouring
from examples.components import LeastLabel
from examples.cores import Peeling
from examples.hooking import Hooking
from examples.independent_set import Luby
from examples.least_squares import FACTORS, LeastSquares
from examples.radii import radii
from examples.triangles import Triangles
from examples.truss import Truss
from tests.graphs import PARTITION_COUNTS, ROOT, multigraphs

on_any_graph = given(graph=multigraphs(), partitions=PARTITION_COUNTS, plain=st.booleans())


def read_simple(graph, partitions, plain):
    """Each vertex's edges are sorted."""
    edges = graph._replace(edges=[edge[:2] for edge in graph.edges])
    return edges.read(partitions, undirected=True, interpreted=plain).simple().sort_edges()


@on_any_graph
def test_breadth_first(graph, partitions, plain):
    network, source = graph.networkx(), graph.edges[0][0]
    depths = nx.shortest_path_length(network, source)
    with graph.read(partitions, interpreted=plain) as loaded:
        result = loaded.run(BreadthFirst(), active=[source], only_visited=True)
        assert result.to_dict("depth") == depths
        closer = {v: [u for u in network.pred[v] if depths.get(u) == depths[v] - 1] for v in depths}
        assert result.to_dict("parent") == {vertex: min(some, default=None) for vertex, some in closer.items()}


@on_any_graph
def test_betweenness(graph, partitions, plain):
    """NetworkX's betweenness from a subset of sources shares paths out in another way, so they are listed."""
    network, source = graph.networkx(nx.DiGraph), graph.edges[0][0]
    expected = dict.fromkeys(network, 0.0)
    for target in nx.descendants(network, source):
        paths = list(nx.all_shortest_paths(network, source, target))
        for vertex in (vertex for path in paths for vertex in path[1:-1]):
            expected[vertex] += 1 / len(paths)
    with graph.read(partitions, interpreted=plain) as loaded:
        assert loaded.simple().run(Brandes(), active=[source]).to_dict("dependency") == pytest.approx(expected)


@pytest.mark.parametrize("program", [LeastLabel(), Hooking()], ids=["labels", "hooking"])
@on_any_graph
def test_components(program, graph, partitions, plain):
    expected = {vertex: min(part) for part in nx.connected_components(graph.simple()) for vertex in part}
    with graph.read(partitions, undirected=True, interpreted=plain) as loaded:
        assert loaded.run(program).to_dict() == expected


def test_hooking_takes_few_supersteps_on_a_long_path():
    ids = np.random.default_rng(0).permutation(20_000)
    with bsp.read({"source": ids[:-1], "target": ids[1:]}, undirected=True, inline=True) as graph:
        result = graph.run(Hooking())
        assert set(result.to_dict().values()) == {0} and result.supersteps < 100


@on_any_graph
def test_cores(graph, partitions, plain):
    with read_simple(graph, partitions, plain) as loaded:
        assert loaded.run(Peeling()).to_dict("core") == nx.core_number(graph.simple())


@on_any_graph
def test_independent_set(graph, partitions, plain):
    with read_simple(graph, partitions, plain) as loaded:
        members = [vertex for vertex, is_member in loaded.run(Luby()).to_dict().items() if is_member]
    assert nx.is_dominating_set(graph.simple(), members) and not graph.simple().subgraph(members).edges


@on_any_graph
def test_radii(graph, partitions, plain):
    origins = graph.vertices[:5]
    lengths = [nx.shortest_path_length(graph.simple(), origin) for origin in origins]
    with read_simple(graph, partitions, plain) as loaded:
        found = radii(loaded, origins).to_dict("radius")
    assert found == {vertex: max(some.get(vertex, 0) for some in lengths) for vertex in graph.vertices}


@on_any_graph
def test_triangles(graph, partitions, plain):
    with read_simple(graph, partitions, plain) as loaded:
        assert 3 * loaded.run(Triangles()).aggregated["triangles"] == sum(nx.triangles(graph.simple()).values())


def test_triangles_around_hubs():
    network = nx.powerlaw_cluster_graph(2000, 4, 0.5, seed=0)
    with bsp.read(network, inline=True) as graph:
        assert 3 * graph.sort_edges().run(Triangles()).aggregated["triangles"] == sum(nx.triangles(network).values())


@pytest.mark.parametrize("k", [3, 4])
@on_any_graph
def test_truss(k, graph, partitions, plain):
    with read_simple(graph, partitions, plain) as loaded:
        truss = loaded.run(Truss(k)).graph
        found = {frozenset(row.values()) for row in truss.edges.to_arrow().to_pylist()}
    assert truss.undirected and found == set(map(frozenset, nx.k_truss(graph.simple(), k).edges))


@on_any_graph
def test_colouring(graph, partitions, plain):
    with read_simple(graph, partitions, plain) as loaded:
        result = loaded.run(Colouring())
        colours, ranks = result.to_dict("colour"), result.to_dict("rank")
    assert {vertex: int(rank) for vertex, rank in ranks.items()} == dict(graph.simple().degree)
    assert colours == nx.greedy_color(graph.simple(), lambda *_: sorted(ranks, key=ranks.get, reverse=True))


@settings(max_examples=60)
@on_any_graph
def test_boruvka(graph, partitions, plain):
    network, forest = graph.networkx(nx.MultiGraph), nx.MultiGraph()
    with graph.read(partitions, undirected=True, interpreted=plain) as loaded:
        edges = [tuple(row.values())[1:] for row in loaded.run(Boruvka()).emitted.to_arrow().to_pylist()]
    forest.add_nodes_from(network)
    forest.add_weighted_edges_from(edges)
    expected = nx.minimum_spanning_tree(network)
    assert all(weight in [copy["weight"] for copy in network[a][b].values()] for a, b, weight in edges)
    assert nx.is_forest(forest)
    assert (forest.size(), forest.size("weight")) == (expected.size(), expected.size("weight"))


def test_least_squares(interpreted):
    random, users, items, penalty = np.random.default_rng(0), 30, 20, 0.05
    ratings, is_rated = random.integers(1, 6, (users, items)).astype(float), random.random((users, items)) < 0.5
    rows, columns = is_rated.nonzero()
    edges = {"source": rows, "target": users + columns, "weight": ratings[is_rated]}
    with bsp.read(edges, inline=True, partitions=3, interpreted=interpreted) as graph:
        first, last = (np.array(list(graph.run(LeastSquares(n, penalty)).to_dict().values())) for n in (0, 3))

    def fitted(others, values, masks):
        """Ridge regression, as a least squares problem with more rows."""
        ridges = (np.sqrt(penalty * mask.sum()) * np.eye(FACTORS) for mask in masks)
        systems = zip(ridges, values, masks, strict=True)
        solutions = (
            np.linalg.lstsq(np.r_[others[mask], ridge], np.r_[row[mask], np.zeros(FACTORS)], rcond=None)[0]
            for ridge, row, mask in systems
        )
        return np.array(list(solutions))

    of_items = first[users:]
    for _ in range(3):
        of_users = fitted(of_items, ratings, is_rated)
        of_items = fitted(of_users, ratings.T, is_rated.T)
    np.testing.assert_allclose(last, np.r_[of_users, of_items], rtol=1e-8)


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("breadth_first", "{'a': None, 'b': 'a', 'c': 'a', 'd': 'b'}"),
        ("betweenness", "{'a': 0.0, 'b': 0.5, 'c': 0.5, 'd': 0.0}"),
        ("components", "{'a': 'a', 'b': 'a', 'd': 'a', 'x': 'x', 'y': 'x'}"),
        ("hooking", "{'a': 'a', 'b': 'a', 'd': 'a', 'x': 'x', 'y': 'x'}"),
        ("cores", "{'a': 2, 'b': 2, 'c': 2, 'd': 1}"),
        ("independent_set", "'c': True, 'd': False|'c': False, 'd': True"),
        ("radii", "{'a': 3, 'b': 2, 'c': 2, 'd': 3}"),
        ("triangles", "^2$"),
        ("truss", r"^\[({'source': '[ab]', 'target': '[bc]'}(, )?){3}]$"),
        ("colouring", "'c': 0, 'd': 1"),
        ("boruvka", re.escape("[('a', 'c', 2.0), ('b', 'c', 1.0), ('b', 'd', 3.0), ('x', 'y', 5.0)]")),
        ("least_squares", "u1 would give the film 5"),
    ],
)
def test_each_runs_as_a_script_on_ray(ray, capsys, name, pattern):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert re.search(pattern, capsys.readouterr().out, re.MULTILINE)


def test_the_index_lists_every_example():
    listed = set(re.findall(r"\((\w+\.py)\)", (ROOT / "examples" / "README.md").read_text()))
    assert listed == {path.name for path in ROOT.glob("examples/*.py")}
