import importlib
import itertools
import math
import random

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bsp
from bsp.algorithms import leiden, modularity
from tests.graphs import PARTITION_COUNTS, multigraphs, table

RESOLUTIONS = st.sampled_from([0.0, 0.4, 1.0, 3.0])
leiden_module = importlib.import_module("bsp.algorithms.leiden")


def members(labels):
    groups = {}
    for vertex, label in labels.items():
        groups.setdefault(label, set()).add(vertex)
    return groups


def networkx_modularity(graph, labels, weighted=False, resolution=1.0):
    weight = "weight" if weighted else None
    if not graph.size(weight):
        return pytest.approx(math.nan, nan_ok=True)
    return pytest.approx(nx.community.modularity(graph, members(labels).values(), weight, resolution), abs=1e-12)


def require_connected_and_named_by_least(graph, labels):
    assert labels.keys() == set(graph)
    for label, vertices in members(labels).items():
        assert label == min(vertices)
        assert nx.is_connected(graph.subgraph(vertices))


def shuffled(graph):
    """With ids that give the partitions no locality."""
    ids = random.Random(1).sample(range(len(graph)), len(graph))
    return nx.relabel_nodes(nx.Graph(graph), dict(zip(graph, ids, strict=True)))


@given(multigraphs(), PARTITION_COUNTS, st.booleans(), st.booleans(), RESOLUTIONS, st.data())
def test_modularity_is_networkx_s(graph, partitions, undirected, weighted, resolution, data):
    pool = data.draw(st.sampled_from([[-5, 0, 2**62], ["", "é", "x y"], [0.5, 2.0], [True, False], range(99)]))
    labels = {vertex: data.draw(st.sampled_from(pool)) for vertex in graph.vertices}
    with graph.read(partitions, undirected=undirected) as loaded:
        found = modularity(loaded, labels, weighted=weighted, resolution=resolution)
        as_sets = modularity(loaded, list(members(labels).values()), weighted=weighted, resolution=resolution)
    assert as_sets == pytest.approx(found, nan_ok=True)
    assert found == networkx_modularity(graph.networkx(nx.MultiGraph), labels, weighted, resolution)


@given(multigraphs(30, 70), PARTITION_COUNTS, st.booleans(), st.booleans(), RESOLUTIONS, st.sampled_from([0, 10**6]))
def test_communities_are_connected_and_have_the_modularity_reported(
    graph, partitions, undirected, weighted, resolution, edges_that_fit
):
    with pytest.MonkeyPatch.context() as patch, graph.read(partitions, undirected=undirected) as loaded:
        patch.setattr(leiden_module, "EDGES_THAT_FIT", edges_that_fit)
        result = leiden(loaded, weighted=weighted, resolution=resolution)
        labels, reference = result.to_dict(), graph.networkx(nx.MultiGraph)
    require_connected_and_named_by_least(reference, labels)
    assert result.aggregated["modularity"] == networkx_modularity(reference, labels, weighted, resolution)
    if reference.size(weight := "weight" if weighted else None):
        # On graphs this small two good heuristics can differ by a few edges, but not by more.
        louvain = nx.community.louvain_communities(reference, weight, resolution, seed=1)
        assert result.aggregated["modularity"] >= nx.community.modularity(reference, louvain, weight, resolution) - 0.05


@pytest.mark.parametrize(("partitions", "edges_that_fit"), [(1, 0), (3, 0), (16, 0), (16, 10**6)])
@pytest.mark.parametrize(
    "make",
    [
        lambda: nx.random_partition_graph([20, 40, 80, 160] * 5, 0.2, 0.003, seed=1),
        lambda: nx.random_geometric_graph(2000, 0.035, seed=1),
    ],
    ids=["planted", "geometric"],
)
def test_modularity_is_within_a_percent_of_igraph_s(make, partitions, edges_that_fit, monkeypatch):
    igraph = pytest.importorskip("igraph")
    monkeypatch.setattr(leiden_module, "EDGES_THAT_FIT", edges_that_fit)
    graph = shuffled(make())
    random.seed(1)
    expected = igraph.Graph(len(graph), list(graph.edges)).community_leiden("modularity").modularity
    with bsp.read(graph, inline=True, partitions=partitions) as loaded:
        result = leiden(loaded)
        require_connected_and_named_by_least(graph, result.to_dict())
    assert result.aggregated["modularity"] >= 0.99 * expected


def test_the_karate_club_reaches_its_proven_optimum():
    """Brandes and others (2008) give 0.4198 for four communities."""
    with bsp.read(nx.karate_club_graph(), inline=True, partitions=2, weighted=False) as graph:
        scores = [leiden(graph, seed=seed, iterations=2).aggregated["modularity"] for seed in range(5)]
    assert round(max(scores), 4) == 0.4198


def test_the_seed_alone_decides_the_result(inline, monkeypatch):
    monkeypatch.setattr(leiden_module, "EDGES_THAT_FIT", 500)
    edges = np.random.default_rng(1).integers(0, 600, (2000, 2)).tolist()
    with bsp.read(edges, inline=inline, partitions=3) as graph, bsp.read(edges, inline=True, partitions=3) as same:
        found = leiden(graph, seed=-7).to_arrow()
        assert found == leiden(same, seed=-7).to_arrow()
        assert found != leiden(graph, seed=8).to_arrow()


@pytest.mark.parametrize("scale", [1e-300, 1.0, 1e307])
def test_weights_of_any_size_decide_where_a_ring_is_cut(scale):
    ring = [(i, (i + 1) % 12, scale * (0.1 if i % 3 == 0 else 10)) for i in range(12)]
    with bsp.read(ring, inline=True, partitions=2) as graph:
        result = leiden(graph, weighted=True)
        assert sorted(map(sorted, members(result.to_dict()).values())) == [[0, 10, 11], [1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert result.aggregated["modularity"] == pytest.approx(80 / 80.4 - 1 / 4)


def test_the_resolution_runs_from_components_to_single_vertices():
    graph = nx.disjoint_union(nx.ring_of_cliques(4, 5), nx.path_graph(3))
    with bsp.read(graph, inline=True, partitions=2) as loaded:
        assert [len(members(leiden(loaded, resolution=r).to_dict())) for r in (0, 1, 1000)] == [2, 5, 23]


def test_the_commands_agree(command, tmp_path):
    cliques = [*itertools.combinations("abcd", 2), *itertools.combinations("wxyz", 2), ("d", "w")]
    (tmp_path / "g.txt").write_text("".join(f"{one} {other}\n" for one, other in cliques))
    done, expected = command("leiden", "g.txt", "-o", "found.tsv"), 12 / 13 - 1 / 2
    assert table((tmp_path / "found.tsv").read_text()) == dict(zip("abcdwxyz", "aaaawwww", strict=True))
    assert f"modularity {expected:.6f}" in done.stderr
    for arguments in (["--column", "found.tsv"], ["--vertices", "found.tsv", "--column", "community"]):
        assert float(command("modularity", "g.txt", *arguments).stdout) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda graph: leiden(graph, resolution=-1), "resolution must be finite and at least 0"),
        (lambda graph: leiden(graph, resolution=math.nan), "resolution must be"),
        (lambda graph: leiden(graph, iterations=0), "iterations must be at least 1"),
        (lambda graph: leiden(graph, weighted=True), "negative"),
        (lambda graph: modularity(graph, {"a": 1, "b": 1}), "the vertex 'c' has no label"),
        (lambda graph: modularity(graph, [{"a", "b"}, {"b", "c"}]), "more than one of the communities"),
        (lambda graph: modularity(graph, "team"), "'team' is neither a file nor a column"),
        (lambda graph: modularity(graph, pa.table({"id": ["a"], "x": [1], "y": [2]})), "one column beside the ids"),
    ],
)
def test_mistakes_are_named(run, message):
    graph = bsp.read([("a", "b", 1.0), ("b", "c", -1.0)], inline=True, partitions=2)
    with graph, pytest.raises(bsp.InputError, match=message):
        run(graph)
