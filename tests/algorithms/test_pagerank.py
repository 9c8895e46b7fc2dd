import logging
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import bsp
from bsp import thresholds
from bsp.algorithms import pagerank
from tests.graphs import PARTITION_COUNTS, TEN_PAGES, TEN_PAGES_RANKS, multigraphs

SIX_PAGES = {1: [3, 5, 6], 2: [2, 3, 4, 5, 6], 3: [5, 1], 4: [2, 1, 6], 5: [2], 6: [1, 3]}


def oracle(graph, **options):
    ranks = nx.pagerank(graph.networkx(), tol=1e-14, max_iter=2000, **options)
    return pytest.approx({vertex: rank * len(ranks) for vertex, rank in ranks.items()}, abs=1e-7)


@pytest.mark.parametrize("partitions", [1, 3, 16])
def test_ten_pages_give_the_published_table_after_five_updates(partitions, interpreted):
    with bsp.read(TEN_PAGES, inline=True, partitions=partitions, interpreted=interpreted) as graph:
        result = pagerank(graph, tol=0.1)
        assert list(result.to_dict().values()) == pytest.approx(TEN_PAGES_RANKS, rel=1e-6)
    assert [step.voted for step in result.history] == [0, 2, 4, 6, 9, 10]
    assert result.converged


def test_six_pages_after_three_rounds(tmp_path, inline):
    exact = dict.fromkeys(SIX_PAGES, Fraction(1))
    for _ in range(3):
        inflow = {page: sum(exact[s] / len(to) for s, to in SIX_PAGES.items() if page in to) for page in exact}
        exact = {page: Fraction(15, 100) + Fraction(85, 100) * inflow[page] for page in exact}
    rows = [f"{page}\t1.0\t{','.join(map(str, links))}\n" for page, links in SIX_PAGES.items()]
    (tmp_path / "six").write_text("".join(rows))
    with bsp.read(tmp_path / "six", inline=inline, partitions=2) as graph:
        ranks = pagerank(graph, iterations=3).to_dict()
    assert ranks == pytest.approx({page: float(rank) for page, rank in exact.items()}, rel=1e-12)
    assert list(ranks.values()) == pytest.approx([1.107766, 1.512073, 1.042117, 0.381509, 1.163738, 0.792798], abs=1e-6)


@pytest.mark.parametrize("partitions", [1, 2, 7])
@given(graph=multigraphs(), weighted=st.booleans())
def test_compiled_and_interpreted_agree_with_networkx(partitions, graph, weighted):
    for interpreted in (False, True):
        with graph.read(partitions, interpreted=interpreted) as loaded:
            result = pagerank(loaded, tol=1e-9, weighted=weighted)
            assert result.converged
            assert result.to_dict() == oracle(graph, weight="weight" if weighted else None)


@pytest.mark.parametrize("partitions", [1, 2, 7])
@given(graph=multigraphs(), weighted=st.booleans())
def test_without_hubs_pull_and_push_give_the_same_bits(partitions, graph, weighted):
    ranks = []
    for share in (-1, 2):
        with pytest.MonkeyPatch.context() as patch, graph.read(partitions) as loaded:
            patch.setattr(thresholds, "PULL_SHARE", share)
            ranks.append(pagerank(loaded, iterations=5, weighted=weighted).to_dict())
    assert ranks[0] == ranks[1]


@given(multigraphs(), PARTITION_COUNTS, st.data())
def test_personalised(graph, partitions, data):
    weights = data.draw(st.dictionaries(st.sampled_from(graph.vertices), st.floats(0.1, 5), min_size=1))
    with graph.read(partitions) as loaded:
        ranks = pagerank(loaded, tol=1e-9, damping=0.7, personalize=weights).to_dict()
    assert ranks == oracle(graph, weight=None, alpha=0.7, personalization=weights)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_graph_of_many_tiles_matches_scipy(inline, weighted):
    count, random = 400_000, np.random.default_rng(1)
    sources = random.integers(0, count, 2_000_000)
    near = (sources + random.integers(0, 50, len(sources))) % count
    targets = np.where(random.random(len(sources)) < 0.9, near, random.integers(0, count, len(sources)))
    matrix = sparse.coo_array((random.integers(0, 4, len(sources)) * 1.0, (sources, targets)), shape=(count, count))
    matrix.sum_duplicates()
    links = matrix.tocsr() if weighted else sparse.csr_array((np.ones(matrix.nnz), matrix.coords), matrix.shape)
    totals, expected = links.sum(axis=1), np.ones(count)
    for _ in range(4):
        inflow = links.T @ (expected / np.where(totals > 0, totals, 1))
        expected = 0.15 + 0.85 * (inflow + expected[totals == 0].sum() / count)
    with bsp.read(matrix, inline=inline, partitions=2) as graph:
        ranks = pagerank(graph, iterations=4, weighted=weighted).to_arrow()["rank"].to_numpy()
    np.testing.assert_allclose(ranks, expected, rtol=1e-12)


def test_dropped_dangling_rank_and_normalising():
    with bsp.read([("a", "b")], inline=True) as graph:
        assert pagerank(graph, dangling="drop").to_dict() == pytest.approx({"a": 0.15, "b": 0.15 + 0.85 * 0.15})
        assert sum(pagerank(graph, normalize=True).to_dict().values()) == pytest.approx(1)


def test_the_default_cap_allows_for_slow_damping_and_large_starting_ranks(tmp_path):
    (tmp_path / "g").write_text("1 1000000000.5 2\n2 0.5 1 1\n3 0.5 1\n")
    with bsp.read(tmp_path / "g", inline=True) as graph:
        result = pagerank(graph, damping=0.99)
    assert result.converged
    assert result.supersteps > 3000


@pytest.mark.parametrize("form", ["result", "ranks.tsv", "ranks.csv", "ranks.parquet", "parts"])
def test_a_warm_start_rescales_adds_no_vertices_and_says_what_matched(tmp_path, caplog, form):
    caplog.set_level(logging.INFO)
    with (
        bsp.read([("a", "b"), ("b", "c"), ("gone", "b")], inline=True, partitions=3) as before,
        bsp.read([("a", "b"), ("b", "c"), ("new", "a")], inline=True, partitions=2) as after,
    ):
        earlier = pagerank(before, normalize=True)
        if form != "result":
            earlier.write(tmp_path / form)
        started = pagerank(after, start=earlier if form == "result" else tmp_path / form, iterations=0).to_dict()
        kept = {vertex: rank for vertex, rank in earlier.to_dict().items() if vertex != "gone"}
    assert started == pytest.approx({"new": 1} | {v: 3 * rank / sum(kept.values()) for v, rank in kept.items()})
    assert "matched 3 of 4" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"damping": 1}, "damping"),
        ({"damping": float("nan")}, "damping"),
        ({"tol": 0}, "tol"),
        ({"iterations": -1}, "iterations"),
        ({"personalize": {"z": 1}}, "no vertex 'z'"),
        ({"personalize": {"a": 0}}, "positive"),
        ({"weighted": True}, "row 1 .* -2 is negative"),
    ],
)
def test_refusals(options, message):
    with (
        bsp.read([("a", "b", 1), ("b", "a", -2)], inline=True) as graph,
        pytest.raises(bsp.InputError, match=message),
    ):
        pagerank(graph, **options)


@pytest.mark.parametrize("share_linking_back", [1, 0.5])
def test_a_hub_of_a_million_links_converges_to_the_closed_form(share_linking_back):
    """Added one after another, so many equal terms round differently in each superstep, by more than the tolerance."""
    spokes = np.arange(1, 1_000_001)
    back = spokes[: int(share_linking_back * len(spokes))]
    edges = {"source": np.append(0 * spokes, back), "target": np.append(spokes, 0 * back)}
    with bsp.read(edges, inline=True, partitions=2) as graph:
        result = pagerank(graph)
        ranks = result.to_arrow()["rank"].to_numpy()
    n, d = len(spokes), Fraction(0.85)
    # The hub has what a spoke gets by teleport, and the rank of those that link back. All ranks total n + 1.
    spoke = (n + 1 - (1 - d)) / (n + d * len(back) + d * (n - len(back)) / (n + 1))
    assert result.converged
    np.testing.assert_allclose(ranks[:2], [float(n + 1 - n * spoke), float(spoke)], rtol=0, atol=1e-6)


@pytest.mark.parametrize("weight", [1e308, 5e-324])
def test_weights_too_extreme_to_divide_by_are_refused(weight):
    with bsp.read([("a", "b", 1.0), ("b", "a", weight), ("b", "c", weight)], inline=True, partitions=2) as graph:
        assert pagerank(graph).converged
        with pytest.raises(bsp.InputError, match="the weights of 'b' total"):
            pagerank(graph, weighted=True)
