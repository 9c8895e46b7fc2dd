"""Betweenness and closeness against NetworkX, igraph and exact arithmetic."""

import itertools
import math
import random
from unittest import mock

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bsp
from bsp import thresholds
from bsp.algorithms import betweenness, closeness
from bsp.algorithms.centrality import brandes, sources
from bsp.graph.budget import memory
from tests.graphs import PARTITION_COUNTS, TEN_PAGES, Multigraph, multigraphs, table


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-12)


def positive(graph):
    return graph._replace(edges=[(source, target, weight or 1.5) for source, target, weight in graph.edges])


def kind(undirected):
    return nx.MultiGraph if undirected else nx.MultiDiGraph


def random_multigraph(vertices, edges, weight):
    draw = random.Random(vertices)
    rows = [(draw.randrange(vertices), draw.randrange(vertices), weight(draw)) for _ in range(edges)]
    return Multigraph(list(range(vertices)), rows)


@settings(max_examples=120)
@given(multigraphs(), PARTITION_COUNTS, st.booleans(), st.booleans(), st.booleans(), st.booleans(), st.booleans())
def test_betweenness(graph, partitions, undirected, weighted, normalize, endpoints, logarithms):
    graph = positive(graph) if weighted else graph
    expected = nx.betweenness_centrality(
        graph.networkx(kind(undirected)), None, normalize, "weight" if weighted else None, endpoints
    )
    with (
        graph.read(partitions, undirected=undirected) as loaded,
        mock.patch.object(brandes, "MOST_PATHS", 0 if logarithms else brandes.MOST_PATHS),
    ):
        found = betweenness(loaded, weighted=weighted, normalize=normalize, endpoints=endpoints).to_dict()
    assert found == close(expected)


@settings(max_examples=80)
@given(multigraphs(), PARTITION_COUNTS, st.booleans(), st.booleans(), st.booleans())
def test_closeness(graph, partitions, undirected, weighted, scaled):
    peer, distance = graph.networkx(kind(undirected)), "weight" if weighted else None
    with graph.read(partitions, undirected=undirected) as loaded:
        found = closeness(loaded, weighted=weighted, wasserman_faust=scaled).to_dict("closeness")
        harmonic = closeness(loaded, weighted=weighted, harmonic=True).to_dict("harmonic")
    assert found == close(nx.closeness_centrality(peer, distance=distance, wf_improved=scaled))
    assert harmonic == close(nx.harmonic_centrality(peer, distance=distance))


@given(multigraphs(), PARTITION_COUNTS, st.booleans(), st.integers(2, 14))
def test_estimates_from_named_sources(graph, partitions, endpoints, count):
    peer, count = graph.networkx(), min(count, len(graph.vertices))
    named, others = random.Random(1).sample(list(peer), count), len(peer) - 1
    with graph.read(partitions) as loaded:
        between = betweenness(loaded, source=named, endpoints=endpoints).to_dict()
        near, harmonic = (closeness(loaded, source=named, harmonic=h).to_dict() for h in (False, True))
    if tuple(map(int, nx.__version__.split(".")[:2])) >= (3, 5):  # earlier ones scale a source as any other vertex
        assert between == close(nx.betweenness_centrality(peer, count, False, endpoints=endpoints, seed=1))
    for vertex in peer:
        rest = [source for source in named if source != vertex]
        lengths = [nx.shortest_path_length(peer, s, vertex) for s in rest if nx.has_path(peer, s, vertex)]
        assert near[vertex] == close(len(lengths) ** 2 / sum(lengths) / len(rest) if lengths else 0)
        assert harmonic[vertex] == close(sum(1 / length for length in lengths) * others / max(len(rest), 1))


@pytest.mark.parametrize("partitions", [1, 3])
@pytest.mark.parametrize("edges_in_a_round", [0, sources.EDGES_IN_A_ROUND])
@pytest.mark.parametrize("weight", [lambda r: r.randint(1, 3), lambda r: 2.0 ** r.randint(-9, 9)], ids=["ties", "wide"])
def test_any_size_of_round(partitions, edges_in_a_round, weight, monkeypatch):
    monkeypatch.setattr(sources, "EDGES_IN_A_ROUND", edges_in_a_round)
    monkeypatch.setattr(thresholds, "EDGES_AT_ONCE", 50)
    graph = random_multigraph(150, 450, weight)
    with graph.read(partitions) as loaded:
        for name in (None, "weight"):
            expected = nx.betweenness_centrality(graph.networkx(), normalized=False, weight=name)
            assert betweenness(loaded, weighted=bool(name)).to_dict() == close(expected)
            expected = nx.closeness_centrality(graph.networkx(), distance=name)
            assert closeness(loaded, weighted=bool(name)).to_dict() == close(expected)


@pytest.mark.parametrize("algorithm", [betweenness, closeness])
def test_searches_that_do_not_fit_the_memory_budget_are_refused(algorithm, monkeypatch):
    with random_multigraph(10_000, 300, lambda draw: draw.randint(1, 3)).read(2) as graph:
        monkeypatch.setattr(memory.Budget, "room", 50_000)
        with pytest.raises(bsp.BspError, match="each peer's shortest paths would need more memory on a node"):
            algorithm(graph, weighted=True)


@pytest.mark.parametrize("weighted", [False, True])
def test_more_edges_on_shortest_paths_than_vertices(weighted):
    layers = [range(8 * depth, 8 * depth + 8) for depth in range(4)]
    edges = [(u, w, 1.0) for upper, lower in itertools.pairwise(layers) for u in upper for w in lower]
    graph = Multigraph(list(range(32)), edges)
    with graph.read(2) as loaded:
        found = betweenness(loaded, weighted=weighted).to_dict()
    assert found == close(nx.betweenness_centrality(graph.networkx(), normalized=False))


def test_searches_that_reach_little_leave_nothing_for_the_next():
    graph = random_multigraph(2000, 1300, lambda _: 1.0)
    peer = graph.networkx(nx.DiGraph)
    between = {}
    for component in nx.weakly_connected_components(peer):
        between |= nx.betweenness_centrality(peer.subgraph(component).copy(), normalized=False)
    with graph.read(2, weighted=False) as loaded:
        assert betweenness(loaded).to_dict() == close(between)
        assert closeness(loaded).to_dict() == close(nx.closeness_centrality(peer))


def test_against_igraph_between_actors(ray):
    igraph = pytest.importorskip("igraph")
    graph = random_multigraph(1200, 5000, lambda draw: draw.randint(1, 9))
    peer = igraph.Graph(1200, [edge[:2] for edge in graph.edges], directed=True)
    peer.es["weight"] = [edge[2] for edge in graph.edges]
    peer.simplify(combine_edges="min")
    with graph.read(3, inline=False) as loaded:
        for name in (None, "weight"):
            result = betweenness(loaded, weighted=bool(name))
            assert list(result.to_dict().values()) == close(peer.betweenness(weights=name))
            found = closeness(loaded, harmonic=True, weighted=bool(name)).to_dict()
            assert list(found.values()) == close(peer.harmonic_centrality(mode="in", weights=name, normalized=False))
    assert result.history[-1].done is not None


@pytest.mark.parametrize("weighted", [False, True])
def test_more_paths_than_a_float_can_count(weighted):
    """Layers of four, each joined fully to the next. A vertex carries a quarter of the paths to each later one."""
    layers = 600
    edges = [(4 * layer + a, 4 * layer + 4 + b, 1.0) for layer in range(layers - 1) for a in range(4) for b in range(4)]
    with bsp.read(edges, inline=True, partitions=2) as graph:
        found = betweenness(graph, source=0, weighted=weighted).to_dict()
    assert found == close({v: (layers - 1 - v // 4) * (4 * layers - 1) * (v >= 4) for v in range(4 * layers)})


@pytest.mark.parametrize("algorithm", [betweenness, closeness])
def test_a_sample_follows_its_seed_alone(algorithm):
    graph = random_multigraph(300, 1500, lambda _: 1.0)
    with graph.read(1, weighted=False) as one, graph.read(4, weighted=False) as four:
        exact, estimate = algorithm(one).to_dict(), algorithm(one, samples=100, seed=5).to_dict()
        assert algorithm(four, samples=100, seed=5).to_dict() == close(estimate)
        assert algorithm(one, samples=100, seed=6).to_dict() != close(estimate)
        (chosen,) = {tuple(sources.choose_sources(loaded, 100, 5, None).sample.tolist()) for loaded in (one, four)}
        assert len(set(chosen)) == 100
        assert algorithm(one, source=chosen).to_dict() == estimate
        assert algorithm(one, samples=301).to_dict() == exact
    assert sum(estimate.values()) == pytest.approx(sum(exact.values()), rel=0.05)


@pytest.mark.parametrize("algorithm", [betweenness, closeness])
@pytest.mark.parametrize(
    ("weight", "options", "message"),
    [
        (1.0, {"samples": 0}, "samples must be at least 1"),
        (1.0, {"seed": -1}, "seed must be at least 0"),
        (1.0, {"samples": 1, "source": 1}, "not both"),
        (1.0, {"source": []}, "at least one source"),
        (1.0, {"source": [1, 9]}, "no vertex 9"),
        (-1.0, {"weighted": True}, "negative"),
        (1e308, {"weighted": True}, "overflow"),
    ],
)
def test_refusals(algorithm, weight, options, message):
    with bsp.read([(1, 2, 1.0), (2, 3, weight)], inline=True) as graph, pytest.raises(bsp.InputError, match=message):
        algorithm(graph, **options)


@pytest.mark.parametrize("weight", [0.0, 1e-30])
def test_betweenness_refuses_an_edge_that_adds_no_length(weight):
    with bsp.read([("a", "b", 1.0), ("b", "c", weight), ("c", "b", 1.0)], inline=True) as graph:
        with pytest.raises(bsp.InputError, match=f"from 'b' weighs {weight:g}"):
            betweenness(graph, weighted=True)
        assert betweenness(graph).to_dict() == {"a": 0, "b": 1, "c": 0}


@pytest.mark.parametrize("algorithm", [betweenness, closeness])
def test_no_edges(algorithm):
    for vertices in ([], [7], [7, 8]):
        with bsp.read([], vertices=vertices, inline=True, partitions=2) as graph:
            assert algorithm(graph).to_dict() == dict.fromkeys(vertices, 0)


def test_closeness_ignores_the_options_for_vertex_programs(tmp_path):
    options = {"interpreted": True, "max_supersteps": 1, "checkpoint_dir": tmp_path, "checkpoint_every": 1}
    with bsp.read([(0, 1), (1, 2), (2, 3)], inline=True, **options) as graph:
        result = closeness(graph, harmonic=True)
        assert result.converged and result.to_dict() == close({0: 0, 1: 1, 2: 1.5, 3: 11 / 6})
        assert not any(tmp_path.iterdir()) and all("interpreted" not in step.delivery for step in result.history)


@pytest.mark.parametrize("algorithm", [betweenness, closeness])
def test_an_exact_run_reports_its_progress(monkeypatch, algorithm):
    monkeypatch.setattr(sources, "EDGES_IN_A_ROUND", 0)
    monkeypatch.setattr(sources, "LEAST_IN_A_ROUND", 32)
    steps = []
    with random_multigraph(256, 900, lambda _: 1.0).read(2, weighted=False, progress=steps.append) as graph:
        algorithm(graph)
    assert list(dict.fromkeys(step.done for step in steps)) == [0, 0.25, 0.5, 0.75]


def test_the_commands(command):
    with bsp.read(TEN_PAGES, inline=True) as graph:
        expected = closeness(graph, harmonic=True, source=[1, 4]).to_dict()
        sampled = betweenness(graph, samples=4, seed=3, normalize=True).to_dict()
    printed = command("closeness", TEN_PAGES, "--harmonic", "--source", 1, "--source", 4).stdout
    assert {int(vertex): float(value) for vertex, value in table(printed).items()} == close(expected)
    printed = command("betweenness", TEN_PAGES, "--samples", 4, "--seed", 3, "--normalize").stdout
    assert {int(vertex): float(value) for vertex, value in table(printed).items()} == close(sampled)
    assert math.fsum(sampled.values()) > 0


@pytest.mark.parametrize("algorithm", [betweenness, closeness])
def test_a_replay_adds_in_the_same_order_whatever_memory_is_free_by_then(ray, algorithm):
    async def fill_memory(peer):
        budget = peer.partition.edges._storage.budget
        budget.total -= (budget.room - 50_000) * len(budget.neighbors)

    with random_multigraph(100, 300, lambda draw: draw.choice([0.1, 0.1, 0.7])).read(2, inline=False) as graph:
        result = algorithm(graph, weighted=True)
        expected = result.to_dict()
        graph._runner.group._hosts.close(reusable=False)
        graph.run_peers(fill_memory)
        assert result.to_dict() == expected
