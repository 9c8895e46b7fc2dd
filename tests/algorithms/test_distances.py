"""Distances from each source by itself, against NetworkX, igraph and SciPy."""

import math

import networkx as nx
import numpy as np
import pytest
import scipy.sparse.csgraph
from hypothesis import given, settings
from hypothesis import strategies as st

import bsp
from bsp.algorithms import distances
from bsp.algorithms.pairs import streaming
from tests.graphs import PARTITION_COUNTS, multigraphs
from tests.hosts import OnHosts

BOUNDS = st.one_of(
    st.fixed_dictionaries({"max_depth": st.sampled_from([0, 1, 2, 3, 10**30])}),
    st.fixed_dictionaries(
        {"max_distance": st.sampled_from([None, 0, 0.5, 1, 2.5, 7.25, math.inf]), "weighted": st.booleans()}
    ),
)


def rows_of(result):
    return list(zip(*result.to_arrow().to_pydict().values(), strict=True))


def expected_rows(network, sources, targets=None, max_depth=None, max_distance=None, weighted=False):
    cutoff, weight = max_distance if max_depth is None else max_depth, "weight" if weighted else "absent"
    return sorted(
        (source, target, length)
        for source in set(sources)
        for target, length in nx.single_source_dijkstra_path_length(network, source, cutoff, weight).items()
        if targets is None or target in targets
    )


@settings(max_examples=150)
@given(multigraphs(), PARTITION_COUNTS, st.booleans(), BOUNDS, st.sampled_from([1, 5, 1000]), st.data())
def test_rows_agree_with_networkx(graph, partitions, undirected, bounds, rows_in_batch, data):
    some = st.lists(st.sampled_from(graph.vertices), min_size=1, max_size=20)
    sources, targets = data.draw(some), data.draw(st.none() | some)
    network = graph.networkx(nx.MultiGraph if undirected else nx.MultiDiGraph)
    with graph.read(partitions, undirected=undirected) as loaded, pytest.MonkeyPatch.context() as patch:
        patch.setattr(streaming, "ROWS_IN_BATCH", rows_in_batch)
        result = distances(loaded, source=sources, target=targets, **bounds)
        assert rows_of(result) == expected_rows(network, sources, targets, **bounds)
        assert str(result.to_arrow()["distance"].type) == ("int64" if "max_depth" in bounds else "double")
        assert result.graph is loaded


@pytest.fixture(scope="module")
def scattered():
    """So many vertices that each of the sort's bitmaps has several words."""
    random, size = np.random.default_rng(0), 600_000
    ends = random.integers(size, size=(2, 2 * size))
    return scipy.sparse.csr_array((random.uniform(0.5, 3, 2 * size), tuple(ends)), shape=(size, size))


@pytest.mark.parametrize("partitions", [2, OnHosts(1, 2)], ids=repr)
def test_isochrones_and_a_table_agree_with_scipy(scattered, partitions):
    sources, targets = np.arange(3, 600_000, 60_000), np.arange(5, 600_000, 100_000)
    lengths = scipy.sparse.csgraph.dijkstra(scattered, indices=sources[:3])
    near = scipy.sparse.csgraph.dijkstra(scattered, indices=sources, limit=9)
    with bsp.read(scattered, inline=True, partitions=partitions) as graph:
        assert rows_of(distances(graph, source=sources, max_distance=9)) == [
            (sources[at], target, near[at, target]) for at, target in zip(*np.nonzero(near < np.inf), strict=True)
        ]
        assert rows_of(distances(graph, source=sources[:3], target=targets)) == [
            (sources[at], target, lengths[at, target])
            for at in range(3)
            for target in targets
            if lengths[at, target] < np.inf
        ]


def test_neighbourhoods_agree_with_igraph(inline):
    igraph = pytest.importorskip("igraph")
    network = nx.scale_free_graph(3000, seed=1)
    sets = igraph.Graph(list(network.edges()), directed=True).neighborhood(order=2, mode="out")
    with bsp.read(network, inline=inline, partitions=3) as graph:
        for sources in range(3000), [2998, 2999]:
            rows = rows_of(distances(graph, source=sources, max_depth=2))
            assert [row[:2] for row in rows] == [(source, near) for source in sources for near in sorted(sets[source])]


def test_several_hosts_copy_only_the_edges_within_reach():
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(200, 200))
    with bsp.read(grid, inline=True, partitions=(partitions := OnHosts(1, 1))) as graph:
        crossed = graph._runner.group._hosts.batch_bytes
        crossed.clear()
        assert graph.hosts == len(partitions.sizes)
        assert len(distances(graph, source=[0, 39_999], max_depth=3)) == 20
        assert sum(crossed) < graph.num_edges


def test_the_first_rows_come_before_the_last_sources_are_searched():
    with bsp.read(nx.cycle_graph(100_000), inline=True, partitions=2) as graph:
        result = distances(graph, source=range(100_000))
        assert rows_of(result.head(2)) == [(0, 0, 0), (0, 1, 1)]


def test_a_search_ends_at_its_last_target(monkeypatch):
    work, by_source = [], streaming.by_source

    def counting(peer, sources, costs, fill, *rest):
        def counted(*arguments):
            taken, rows, followed = fill(*arguments)
            work.append(followed)
            return taken, rows, followed

        return by_source(peer, sources, costs, counted, *rest)

    monkeypatch.setattr(streaming, "by_source", counting)
    for weights in (), (0.5,):
        with bsp.read([(at, at + 1, *weights) for at in range(10_000)], inline=True) as graph:
            result = distances(graph, source=range(30), target=30)
            assert rows_of(result) == [(at, 30, (30 - at) * math.prod(weights)) for at in range(30)]
    assert 0 < sum(work) < 10_000


def test_a_huge_weight_is_refused_only_where_a_length_could_overflow():
    with bsp.read([(1, 2, 1e308), (2, 3, 1e308), (1, 4, 2.0)], inline=True) as graph:
        assert rows_of(distances(graph, source=1, max_distance=1.5e308)) == [(1, 1, 0), (1, 2, 1e308), (1, 4, 2)]
        with pytest.raises(bsp.InputError, match="may overflow"):
            len(distances(graph, source=1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_depth": 1, "max_distance": 1}, "not both"),
        ({"max_depth": 1, "weighted": True}, "give max_distance"),
        ({"max_depth": -1}, "max_depth must be at least 0"),
        ({"max_depth": 1.5}, "max_depth must be an integer"),
        ({"max_distance": math.nan}, "max_distance must be at least 0"),
        ({"target": []}, "at least one target"),
        ({"target": [2, 9]}, "no vertex 9$"),
        ({"source": [1, 9, "x", 9]}, "no vertex for 2 of the ids: 9, 'x'$"),
        ({"source": np.arange(1000)}, r"no vertex for 997 of the ids: 0, 4, 5, 6, 7, \.\.\.$"),
        ({}, "negative"),
    ],
)
def test_bad_arguments(arguments, message):
    weight = 1.0 if arguments else -1.0
    with bsp.read([(1, 2, weight), (2, 3, 1.0)], inline=True) as graph, pytest.raises(bsp.InputError, match=message):
        distances(graph, **{"source": 1} | arguments)


def test_the_command_takes_sources_from_a_file(command, tmp_path):
    (tmp_path / "g.txt").write_text("a b 2\nb c 3\nd c 1\n")
    (tmp_path / "from.csv").write_text("id,why\nd,flagged\n", encoding="utf-8-sig")
    done = command("distances", "g.txt", "--source", "a", "--source-file", "from.csv", "--target", "c")
    assert done.stdout.split() == ["source", "target", "distance", "a", "c", "5", "d", "c", "1"]
    done = command("bfs", "g.txt", "--source-file", "-", "--max-depth", "1", input="a\n")
    assert done.stdout.split() == ["id", "depth", "nearest", "a", "0", "a", "b", "1", "a"]
    for arguments, message in ((), "Missing option '--source'"), (("--source-file", "-"), "holds no ids"):
        done = command("distances", "g.txt", *arguments, input="")
        assert (done.returncode, message in done.stderr) == (2, True)
