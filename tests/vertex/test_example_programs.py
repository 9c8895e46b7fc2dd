"""The examples of array messages and edge columns, each against an answer found another way."""

import runpy

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import bsp
from examples.earliest_arrival import EarliestArrival
from examples.feature_propagation import FEATURES, propagate
from examples.hyperball import HyperBall
from tests.graphs import ROOT


def test_feature_propagation(interpreted):
    random = np.random.default_rng(0)
    (sources, targets), weights = random.integers(0, 200, (2, 600)), random.random(600)
    features = expected = random.random((200, FEATURES))
    matrix = sparse.csr_array((weights, (targets, sources)), (200, 200))
    for _ in range(4):
        totals = matrix.sum(axis=1)[:, None]
        expected = np.divide(matrix @ expected, totals, out=expected.copy(), where=totals > 0)
    edges = {"source": sources, "target": targets, "weight": weights}
    with bsp.read(edges, vertices=list(range(200)), inline=True, partitions=3, interpreted=interpreted) as graph:
        np.testing.assert_allclose(list(propagate(graph, features, 4).to_dict().values()), expected, rtol=1e-12)


def test_hyperball():
    """The counters of one run share their errors, so those of many seeds are averaged."""
    network = nx.gnm_random_graph(900, 2200, seed=1, directed=True)
    exact = {
        "reach": {v: 1 + len(nx.ancestors(network, v)) for v in network},
        "harmonic": nx.harmonic_centrality(network),
    }
    with bsp.read(list(network.edges), vertices=list(network), inline=True, partitions=3) as graph:
        runs = [graph.run(HyperBall(seed)).to_arrow() for seed in range(40)]
    for name, values in exact.items():
        mean = np.mean([run[name] for run in runs], axis=0)
        np.testing.assert_allclose(mean, [values[vertex] for vertex in sorted(network)], rtol=0.05)


def test_hyperball_is_the_same_interpreted():
    with bsp.read(list(nx.gnm_random_graph(30, 60, seed=1, directed=True).edges), inline=True) as graph:
        compiled, plain = (graph.run(HyperBall(), interpreted=mode).to_dict() for mode in (False, True))
    assert compiled == pytest.approx(plain)


def test_earliest_arrival(interpreted):
    random = np.random.default_rng(0)
    (sources, targets), leaves = random.integers(0, 300, (2, 2000)), random.integers(0, 1000, 2000)
    trips = {"source": sources, "target": targets, "leaves": leaves, "arrives": leaves + random.integers(1, 50, 2000)}
    expected = {0: 100}
    for source, target, left, arrived in sorted(zip(*trips.values(), strict=True), key=lambda trip: trip[2]):
        if expected.get(source, np.inf) <= left:
            expected[target] = min(arrived, expected.get(target, np.inf))
    assert 30 < len(expected) < 270
    with bsp.read(trips, edge_columns=["leaves", "arrives"], inline=True, partitions=3) as graph:
        found = graph.run(EarliestArrival(0, start=100), interpreted=interpreted).to_dict()
    assert found == dict.fromkeys(range(300)) | expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("feature_propagation", "10 [0. 0. 0. 0. 0. 0. 0. 0. 0. 1.]"),
        ("hyperball", "harmonic"),
        ("earliest_arrival", "{'Basel': 9, 'Bern': 0, 'Bonn': None, 'Paris': 13}"),
    ],
)
def test_each_runs_as_a_script(ray, capsys, name, text):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert text in capsys.readouterr().out
