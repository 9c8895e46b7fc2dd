"""Similarity, against sets in exact arithmetic, NetworkX and SciPy."""

import itertools
import logging
import math
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import bsp
from bsp.algorithms import similarity
from bsp.algorithms.pairs import streaming
from tests.graphs import PARTITION_COUNTS, multigraphs

METRICS = "jaccard", "cosine", "common", "adamic-adar"


def rows_of(result):
    return list(zip(*result.to_arrow().to_pydict().values(), strict=True))


def expected_rows(network, metric, per_vertex, at_least, max_degree):
    """Cosines are compared by their squares, which are fractions."""
    degrees = {vertex: len(set(network.predecessors(vertex))) for vertex in network}
    sets = {vertex: {w for w in network[vertex] if degrees[w] <= (max_degree or math.inf)} for vertex in network}
    exact = {
        "jaccard": lambda a, b: Fraction(len(a & b), len(a | b)),
        "cosine": lambda a, b: Fraction(len(a & b) ** 2, len(a) * len(b)),
        "common": lambda a, b: len(a & b),
        "adamic-adar": lambda a, b: math.fsum(1 / np.log(degrees[w]) for w in a & b),
    }[metric]
    least = Fraction(at_least or 0) ** (2 if metric == "cosine" else 1)
    rows = []
    for source in sorted(network):
        others = [target for target in sorted(network) if target != source and sets[source] & sets[target]]
        scored = [(target, score) for target in others if (score := exact(sets[source], sets[target])) >= least]
        if per_vertex:
            scored = sorted(scored, key=lambda pair: -pair[1])[:per_vertex]
        rows += [(source, target, math.sqrt(score) if metric == "cosine" else score) for target, score in scored]
    return [(source, target, pytest.approx(float(score), rel=1e-14)) for source, target, score in rows]


@settings(max_examples=200)
@given(
    multigraphs(),
    PARTITION_COUNTS,
    st.sampled_from(["out", "in", "undirected"]),
    st.fixed_dictionaries(
        {
            "metric": st.sampled_from(METRICS),
            "per_vertex": st.sampled_from([None, 1, 2, 5, 10**30]),
            "at_least": st.sampled_from([None, None, 0.25, 0.5, 2]),
            "max_degree": st.sampled_from([None, None, 2, 3]),
        }
    ),
    st.sampled_from([1, 5, 1000]),
)
def test_rows_agree_with_sets(graph, partitions, by, options, rows_in_batch):
    undirected = by == "undirected"
    network = graph.networkx(nx.MultiGraph if undirected else nx.MultiDiGraph).to_directed()
    with graph.read(partitions, undirected=undirected) as loaded, pytest.MonkeyPatch.context() as patch:
        patch.setattr(streaming, "ROWS_IN_BATCH", rows_in_batch)
        result = similarity(loaded, by="in" if by == "in" else "out", **options)
        assert rows_of(result) == expected_rows(network.reverse() if by == "in" else network, **options)
        assert str(result.to_arrow()["score"].type) == ("int64" if options["metric"] == "common" else "double")


@pytest.mark.parametrize(
    ("metric", "peer"), [("jaccard", nx.jaccard_coefficient), ("adamic-adar", nx.adamic_adar_index)]
)
def test_scores_agree_with_networkx(inline, metric, peer):
    network = nx.powerlaw_cluster_graph(150, 3, 0.3, seed=1)
    pairs = list(itertools.permutations(network, 2))
    expected = [(a, b, pytest.approx(score)) for a, b, score in peer(network, pairs) if score]
    with bsp.read(network, inline=inline, partitions=3) as graph:
        assert rows_of(similarity(graph, metric=metric)) == expected


def test_common_is_the_projection_that_scipy_multiplies_out():
    random = np.random.default_rng(0)
    buyers, items = random.integers(30_000, size=100_000), random.zipf(1.3, size=100_000) % 20_000
    bought = scipy.sparse.csr_array((np.ones(len(items), bool), (buyers, items))).astype(np.int64)
    product = (bought.T @ bought).tocoo()
    expected = {
        (f"right:{a}", f"right:{b}", n)
        for a, b, n in zip(product.row, product.col, product.data, strict=True)
        if a != b
    }
    with bsp.read(bought, bipartite=True, inline=True, partitions=3) as graph:
        rows = rows_of(similarity(graph, by="in", metric="common"))
    assert rows == sorted(expected)


def test_equal_cosines_tie_whatever_their_rounding():
    """As floats, 3 / sqrt(3 * 9) and 1 / sqrt(3 * 1) differ."""
    for small, large in ("b", "c"), ("c", "b"):
        edges = [("a", f"w{at}") for at in range(3)] + [(large, f"w{at}") for at in range(9)] + [(small, "w0")]
        with bsp.read(edges, inline=True) as graph:
            first, second, *_ = rows_of(similarity(graph, metric="cosine", per_vertex=2))
        assert (first[1], second[1], first[2]) == ("b", "c", second[2])


def test_a_graph_without_edges_has_no_rows():
    for vertices in [], ["a", "b"]:
        with bsp.read([], vertices=vertices, inline=True) as graph:
            result = similarity(graph, per_vertex=3)
            assert (result.columns, len(result)) == (["source", "target", "score"], 0)


def test_hubs_are_named_at_the_start_with_a_way_out(caplog):
    buyers = np.arange(10, 2_000_010)
    edges = np.concatenate([np.c_[buyers, np.full(len(buyers), 7)], np.c_[buyers[:90_000], np.full(90_000, 8)]])
    with bsp.read(np.concatenate([edges, [[10, 9], [11, 9]]]), inline=True, partitions=2) as graph:
        with pytest.raises(bsp.InputError, match=r"7 by 2,000,000, 8 by 90,000\. With max_degree=2, .*=2000000 goes"):
            similarity(graph)
        assert rows_of(similarity(graph, max_degree=2)) == [(10, 11, 1), (11, 10, 1)]
        assert not caplog.records
        with caplog.at_level(logging.WARNING):
            assert rows_of(similarity(graph, max_degree=2_000_000, per_vertex=1).head(1)) == [(10, 11, 1)]
        assert "7 by 2,000,000" in caplog.text


@pytest.mark.parametrize(
    "arguments", [{"per_vertex": 0}, {"at_least": math.nan}, {"max_degree": 1}, {"metric": "dice"}, {"by": "both"}]
)
def test_bad_arguments(arguments):
    with bsp.read([(1, 2)], inline=True) as graph, pytest.raises(bsp.InputError, match=f"{min(arguments)} must be"):
        similarity(graph, **arguments)


def test_the_command_keeps_buyers_apart_from_items(command, tmp_path):
    (tmp_path / "bought.csv").write_text("user,item\n1,1\n1,2\n2,1\n2,2\n3,2\n3,3\n")
    done = command("similarity", "bought.csv", "--bipartite", "--by", "in", "--metric", "common", "--per-vertex", "1")
    assert done.stdout.splitlines()[1:] == ["right:1\tright:2\t2", "right:2\tright:1\t2", "right:3\tright:2\t1"]
