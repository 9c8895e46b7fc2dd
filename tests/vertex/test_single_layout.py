import threading
import tracemalloc

import numpy as np
import pytest

import bsp
from bsp import thresholds
from bsp.algorithms import pagerank, wcc
from bsp.vertex.compiled.layouts import tiles


def pairs(is_sorted=True):
    """Several blocks of vertices, with hubs and repeated edges."""
    random = np.random.default_rng(0)
    edges = random.integers(0, 150_000, (1_500_000, 2))
    edges[::7, 1] = random.choice([5, 6, 70_000, 149_999], len(edges[::7]))
    return edges[np.lexsort(edges.T[::-1])] if is_sorted else edges


async def has_rows(peer):
    return "slots" in vars(peer.partition.edges)


def outcome(graph):
    ranks = pagerank(graph, iterations=3).to_arrow()
    return graph.run_peers(has_rows), (ranks, graph.edges.to_arrow(), wcc(graph).to_arrow())


@pytest.mark.parametrize("is_sorted", [True, False])
def test_the_rows_are_given_up_only_if_they_come_back_the_same(monkeypatch, tmp_path, is_sorted):
    with bsp.read(pairs(is_sorted), partitions=2, inline=True) as graph:
        _, expected = outcome(graph)
    monkeypatch.setattr(thresholds, "LEAST_SINGLE_LAYOUT_EDGES", 1)
    with bsp.read(pairs(is_sorted), partitions=2, inline=True) as graph:
        assert outcome(graph) == ([not is_sorted] * 2, expected)
        graph.save(tmp_path / "g")
    with bsp.read(tmp_path / "g", partitions=2, inline=True) as graph:
        assert outcome(graph)[1] == expected


def test_it_frees_the_memory_of_the_rows(monkeypatch):
    def growth():
        with bsp.read(edges, partitions=1, inline=True) as graph:
            before = tracemalloc.get_traced_memory()[0]
            pagerank(graph, iterations=1)
            return tracemalloc.get_traced_memory()[0] - before

    edges = pairs()
    growth()
    tracemalloc.start()
    try:
        with_both = growth()
        monkeypatch.setattr(thresholds, "LEAST_SINGLE_LAYOUT_EDGES", 1)
        assert with_both - growth() > 3.5 * len(edges)
    finally:
        tracemalloc.stop()


def test_rows_that_something_else_holds_stay_whole(monkeypatch):
    async def hold(peer):
        held.append(peer.partition.edges.slots[10:])

    held = []
    monkeypatch.setattr(thresholds, "LEAST_SINGLE_LAYOUT_EDGES", 1)
    with bsp.read(pairs(), partitions=1, inline=True) as graph:
        graph.run_peers(hold)
        copy, expected = held[0].copy(), graph.edges.to_arrow()
        pagerank(graph, iterations=1)
        assert np.array_equal(held[0], copy) and graph.edges.to_arrow() == expected


def test_no_edge_is_lost_if_the_conversion_is_interrupted(monkeypatch):
    def interrupted(*arguments):
        fill(*arguments)
        calls.append(1)
        if len(calls) == 5:
            raise MemoryError

    fill, calls = tiles.fill, []
    with bsp.read(pairs(), partitions=1, inline=True) as graph:
        _, expected = outcome(graph)
    monkeypatch.setattr(thresholds, "LEAST_SINGLE_LAYOUT_EDGES", 1)
    monkeypatch.setattr(tiles, "fill", interrupted)
    with bsp.read(pairs(), partitions=1, inline=True) as graph:
        with pytest.raises(MemoryError):
            pagerank(graph)
        assert outcome(graph)[1] == expected


def test_peers_build_their_tiles_at_the_same_time(monkeypatch):
    def together(*arguments, **keywords):
        meeting.wait()
        return places_of(*arguments, **keywords)

    meeting, places_of = threading.Barrier(2, timeout=20), tiles.places_of
    monkeypatch.setattr(tiles, "places_of", together)
    with bsp.read([(0, 1), (1, 2), (2, 3), (3, 0)], partitions=2, threads=2, inline=True) as graph:
        assert pagerank(graph, iterations=2).to_dict() == pytest.approx(dict.fromkeys(range(4), 1))
