import importlib
import itertools
import math
from collections import Counter, defaultdict

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bsp
from bsp.algorithms import walks
from tests.graphs import Multigraph, multigraphs
from tests.hosts import OnHosts

walks_module = importlib.import_module("bsp.algorithms.walks")
BIASES = [(1, 1), (0.25, 4), (3, 0.5), (0.1, 1)]
# With a loop, repeats, an edge of no weight, triangles, one-way edges and a sink.
KNOTTED = Multigraph(
    list(range(7)),
    [
        *[(0, 1, 1.0), (1, 0, 2.0), (1, 2, 0.5), (2, 1, 1.0), (2, 0, 3.0), (0, 2, 1.0), (2, 3, 1.0), (3, 2, 2.0)],
        *[(3, 3, 1.0), (3, 4, 1.0), (4, 0, 1.0), (1, 4, 2.0), (1, 4, 1.0), (4, 1, 0.0), (4, 3, 4.0), (1, 0, 0.5)],
        *[(0, 5, 0.25), (2, 4, 1.5)],
    ],
)


def listed(graph, **options):
    return walks(graph, **options).to_arrow()["walk"].to_pylist()


@given(multigraphs(), st.booleans(), st.booleans(), st.sampled_from(BIASES), st.sampled_from([0, 1, 6]))
def test_walks_follow_edges_and_are_the_same_on_any_partitions_and_batches(graph, undirected, weighted, bias, length):
    tables = []
    for partitions, visits, edges in (
        (1, 10**6, graph.edges),
        (2, 1, graph.edges[::-1]),
        (OnHosts(2, 1, 4), 20, graph.edges),
    ):
        loaded = graph._replace(edges=edges).read(partitions, undirected=undirected)
        with pytest.MonkeyPatch.context() as patch, loaded:
            patch.setattr(walks_module, "VISITS_IN_BATCH", visits)
            patch.setattr(walks_module, "TEXT_BYTES_AT_ONCE", 80)
            tables.append(listed(loaded, length=length, per_vertex=2, p=bias[0], q=bias[1], weighted=weighted))
    assert tables == [tables[0]] * 3
    starts, count = [walk[0] for walk in tables[0]], len(graph.vertices)
    assert sorted(starts[:count]) == sorted(starts[count:]) == sorted(graph.vertices)
    usable = graph._replace(edges=[edge for edge in graph.edges if edge[2] or not weighted])
    reference = usable.networkx(nx.MultiGraph if undirected else nx.MultiDiGraph)
    for walk in tables[0]:
        assert nx.is_path(reference, walk)
        assert len(walk) == length + 1 or (len(walk) <= length and not reference[walk[-1]])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("p", "q"), BIASES)
def test_steps_have_the_probabilities_of_the_node2vec_paper(p, q, weighted):
    seen, reference = defaultdict(Counter), KNOTTED.networkx()
    with KNOTTED.read(3) as graph:
        for walk in listed(graph, length=8, per_vertex=3000, p=p, q=q, weighted=weighted):
            for previous, current, following in zip([None, *walk], walk, walk[1:], strict=False):
                seen[previous, current][following] += 1
    statistic = freedom = 0
    for (previous, current), counts in seen.items():
        odds = Counter()
        for _, target, weight in reference.out_edges(current, data="weight"):
            bias = (
                1 / p
                if target == previous
                else 1
                if previous is None or reference.has_edge(previous, target)
                else 1 / q
            )
            odds[target] += bias * (weight if weighted else 1)
        assert counts.keys() == (+odds).keys()
        expected = [odds[target] * counts.total() / odds.total() for target in counts]
        statistic += stats.chisquare(list(counts.values()), expected).statistic
        freedom += len(counts) - 1
    assert freedom > 30
    assert stats.chi2.sf(statistic, freedom) > 0.001


def test_the_seed_alone_decides_the_walks(inline):
    with KNOTTED.read(3, inline=inline) as graph, KNOTTED.read(1) as same:
        found = listed(graph, q=2, seed=2**64 - 1)
        assert found == listed(same, q=2, seed=2**64 - 1)
        assert found != listed(graph, q=2, seed=1)


def test_a_walk_longer_than_a_log_is_whole():
    with bsp.read([(0, 1), (1, 2), (2, 0)], inline=True, partitions=1) as graph:
        for walk in listed(graph, length=50_000):
            assert walk == [(walk[0] + step) % 3 for step in range(50_001)]


def test_a_step_without_a_choice_takes_no_trials():
    with bsp.read([(vertex, vertex * 7 % 31) for vertex in range(1, 31)], inline=True, partitions=3) as graph:
        assert len(result := walks(graph, length=5, q=1000)) == 30
    assert result.supersteps < 20


def test_weights_whose_sum_overflows_are_still_fair():
    with bsp.read([(0, 1, 1.5e308), (0, 2, 0.5e308)], inline=True, partitions=1) as graph:
        ends = Counter(walk[-1] for walk in listed(graph, per_vertex=4000, weighted=True) if walk[0] == 0)
    assert stats.binomtest(ends[1], 4000, 0.75).pvalue > 0.001


def test_the_first_rows_come_without_making_the_rest():
    with bsp.read(list(itertools.permutations(range(4), 2)), inline=True, partitions=2) as graph:
        assert len(walks(graph, per_vertex=10**12).head(3)) == 3


def test_the_command_gives_each_vertex_of_a_walk_a_cell(command, tmp_path):
    (tmp_path / "g.txt").write_text("a b\nb c\n")
    header, *lines = command("walks", "g.txt", "--length", 5).stdout.splitlines()
    assert (header, sorted(lines)) == ("walk", ["a\tb\tc", "b\tc", "c"])


@pytest.mark.parametrize(
    "options", [{"length": -1}, {"per_vertex": 0}, {"p": 0}, {"p": math.inf}, {"q": 1e-9}, {"q": math.nan}]
)
def test_mistakes_are_named(options):
    with KNOTTED.read(1) as graph, pytest.raises(bsp.InputError, match=f"{next(iter(options))} must be"):
        walks(graph, **options)
