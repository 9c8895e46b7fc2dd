"""Every algorithm against NetworkX, SciPy or a plain serial version."""

import sys
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse import csgraph

import bsp
from bsp.algorithms import bfs, cdlp, kcore, lcc, scc, sssp, triangles, wcc
from bsp.algorithms.cores import peeling
from bsp.runtime import machine
from tests.graphs import PARTITION_COUNTS, multigraphs
from tests.hosts import OnHosts


def least_members(components):
    return {vertex: min(component) for component in components for vertex in component}


@given(multigraphs(), PARTITION_COUNTS, st.booleans(), st.data())
def test_searches(graph, partitions, interpreted, data):
    source, unreached = data.draw(st.sampled_from(graph.vertices)), dict.fromkeys(graph.vertices)
    depths = unreached | nx.single_source_shortest_path_length(graph.networkx(), source)
    with graph.read(partitions, interpreted=interpreted) as loaded:
        assert bfs(loaded, source=source).to_dict() == depths
        assert sssp(loaded, source=source, weighted=False).to_dict() == depths
        distances = sssp(loaded, source=source).to_dict()
    assert distances == unreached | nx.single_source_dijkstra_path_length(graph.networkx(), source)


def test_a_negative_weight_is_refused_unless_weights_are_declined():
    with bsp.read([(1, 2, -1.0)], inline=True) as graph:
        assert sssp(graph, source=1, weighted=False).to_dict() == {1: 0, 2: 1}
        with pytest.raises(bsp.InputError, match="negative"):
            sssp(graph, source=1)


@settings(max_examples=100)
@given(multigraphs(30, 40), PARTITION_COUNTS)
def test_wcc(graph, partitions):
    with graph.read(partitions) as loaded:
        assert wcc(loaded).to_dict() == least_members(nx.weakly_connected_components(graph.networkx()))


@settings(max_examples=100)
@given(multigraphs(25, 70), PARTITION_COUNTS, st.sampled_from([0, 5, 1000]))
def test_scc_however_little_fits_on_one_peer(graph, partitions, edges_that_fit):
    expected = least_members(nx.strongly_connected_components(graph.networkx()))
    with graph.read(partitions) as loaded:
        assert loaded.compute(sys.modules["bsp.algorithms.scc"].components, edges_that_fit).to_dict() == expected


def shapes(count):
    steps = np.arange(count - 1)
    path, pairs = np.column_stack([steps, steps + 1]), steps[::2]
    corners = np.arange(0, count - 5, 5)[:, None, None] + np.argwhere(np.ones((5, 5)))
    return {
        "path": path,
        "cycle": np.vstack([path, [[count - 1, 0]]]),
        "chain of pairs": np.vstack([path, np.column_stack([pairs + 1, pairs])]),
        "star": np.column_stack([np.full(count - 1, count - 1), steps]),
        "cliques": corners.reshape(-1, 2),
        "random": np.random.default_rng(0).integers(0, count, (2 * count, 2)),
    }


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("shape", shapes(10))
def test_components_take_few_barriers_on_any_shape(monkeypatch, shape, shuffle):
    count = 50_000
    monkeypatch.setattr(sys.modules["bsp.algorithms.scc"], "ALWAYS_FITS", 0)
    names = np.random.default_rng(1).permutation(count) if shuffle else np.arange(count)
    matrix = sparse.coo_array((np.ones(len(edges := names[shapes(count)[shape]])), edges.T), shape=(count, count))
    with bsp.read(matrix, inline=True, partitions=OnHosts(*[2] * 8)) as graph:
        for algorithm, connection, barriers in ((wcc, "weak", 100), (scc, "strong", 400)):
            result, (_, labels) = algorithm(graph), csgraph.connected_components(matrix, connection=connection)
            np.testing.assert_array_equal(
                result.to_arrow()["component"], np.unique(labels, return_index=True)[1][labels]
            )
            assert result.supersteps <= barriers


@given(multigraphs(), PARTITION_COUNTS, st.booleans(), st.integers(0, 4), st.booleans())
def test_cdlp(graph, partitions, interpreted, iterations, undirected):
    arcs = [(source, target) for source, target, _ in graph.edges]
    heard = arcs + [(target, source) for source, target in arcs if source != target or not undirected]
    labels = {vertex: vertex for vertex in graph.vertices}
    for _ in range(iterations):
        votes = {vertex: Counter(labels[other] for other, to in heard if to == vertex) for vertex in labels}
        labels = {v: min(votes[v], key=lambda label: (-votes[v][label], label), default=labels[v]) for v in labels}
    with graph.read(partitions, interpreted=interpreted, undirected=undirected) as loaded:
        assert cdlp(loaded, iterations=iterations).to_dict() == labels


@settings(max_examples=60)
@given(multigraphs(12, 70), PARTITION_COUNTS, st.booleans(), st.sampled_from([1, 20, 1000]))
def test_triangles_lcc_and_kcore(graph, partitions, undirected, in_flight):
    simple, directed = graph.simple(), graph.networkx(nx.DiGraph)
    joined = {v: sum(directed.has_edge(a, b) for a in simple[v] for b in simple[v] if a != b) for v in simple}
    clustering = {v: joined[v] / max(degree * (degree - 1), 1) for v, degree in simple.degree}
    with graph.read(partitions, undirected=undirected) as loaded, pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys.modules["bsp.algorithms.triangles"], "EDGES_IN_FLIGHT", in_flight)
        patch.setattr(sys.modules["bsp.algorithms.kcore"], "EDGES_THAT_FIT", in_flight - 1)
        assert triangles(loaded).to_dict() == nx.triangles(simple)
        assert lcc(loaded).to_dict() == pytest.approx(nx.clustering(simple) if undirected else clustering)
        assert kcore(loaded).to_dict() == nx.core_number(simple)


@pytest.mark.parametrize("partitions", [1, 3, OnHosts(2, 2)])
@pytest.mark.parametrize("shape", [*shapes(10), "dense"])
def test_threads_share_the_cores_and_the_components(monkeypatch, shape, partitions):
    count, random = 3000, np.random.default_rng(2)
    edges = (count * random.random((40_000, 2)) ** 3).astype(int) if shape == "dense" else shapes(count)[shape]
    simple = nx.Graph(random.permutation(count)[edges].tolist())
    monkeypatch.setattr(machine, "usable_cpus", lambda: 5)
    monkeypatch.setattr(sys.modules["bsp.algorithms.kcore"], "EDGES_THAT_FIT", 2000)
    monkeypatch.setattr(peeling, "LEAST_SHARED_WORK", 4)
    monkeypatch.setattr(peeling, "MOST_WORK", 50)
    with bsp.read(list(simple.edges), inline=True, partitions=partitions) as graph:
        assert wcc(graph).to_dict() == least_members(nx.connected_components(simple))
        simple.remove_edges_from(list(nx.selfloop_edges(simple)))
        assert kcore(graph).to_dict() == nx.core_number(simple)


@pytest.mark.parametrize("algorithm", [wcc, scc, cdlp, triangles, lcc, kcore])
def test_an_empty_graph(algorithm):
    with bsp.read([], inline=True, partitions=2) as graph:
        assert algorithm(graph).to_dict() == {}


def test_snaps_published_figures_for_wiki_vote(data, ray):
    with bsp.read(data / "snap" / "wiki-Vote.txt", partitions=3) as graph:
        assert triangles(graph)["triangles"].summary().sum == 3 * 608_389
        assert max(Counter(wcc(graph).to_dict().values()).values()) == 7066
        assert max(Counter(scc(graph).to_dict().values()).values()) == 1300
    with bsp.read(data / "snap" / "wiki-Vote.txt", undirected=True, partitions=2) as graph:
        assert lcc(graph)["lcc"].summary().sum / graph.num_vertices == pytest.approx(0.1409, abs=5e-5)
