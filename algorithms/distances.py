"""Distances from each of many sources by itself: neighbourhoods, isochrones and origin-destination tables.

Each is a search of its own, breadth-first or Dijkstra's, which takes a time that follows what it reaches.
"""

import dataclasses
import functools
import math
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import bsp
from bsp.algorithms.bfs import SearchToDepth
from bsp.algorithms.pairs import streaming
from bsp.algorithms.pairs.sorting import Bitmaps, new_bitmaps, sort_distinct
from bsp.algorithms.paths import check_max_depth, check_max_distance, listed
from bsp.algorithms.paths.dijkstra import Dijkstra, new_dijkstra, prefetch_rows, settle_from, wants
from bsp.algorithms.sssp import ShortestPathsWithin, uses_weights


class DistanceQuery(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray | None
    """Both are distinct vertex numbers, ascending. None stands for all."""
    bound: float
    weighted: bool
    value_type: type


def check_bounds(max_depth: int | None, max_distance: float | None, weighted: bool | None) -> dict[str, Any]:
    if max_depth is None:
        return check_max_distance(max_distance)
    if max_distance is not None:
        raise bsp.InputError("give max_depth or max_distance, not both: one counts edges, and the other adds weights")
    if weighted:
        raise bsp.InputError("max_depth counts edges, whatever they weigh: to add weights, give max_distance")
    return check_max_depth(max_depth) | {"weighted": False}


@bsp.algorithm(weights=False, prepare=check_bounds)
def distances(
    graph: bsp.Graph,
    *,
    source: bsp.VertexId | Sequence[bsp.VertexId],
    max_depth: int | None = None,
    max_distance: float | None = None,
    target: bsp.VertexId | Sequence[bsp.VertexId] | None = None,
    weighted: bool | None = None,
) -> bsp.Result:
    """Find the length of a shortest path from each source, by itself, to each vertex that it reaches.

    Args:
        source: The vertices to start from.
        max_depth: Count edges, and follow at most this many.
        max_distance: Go at most this far.
        target: Give rows only for these vertices. A search ends when it has reached them all.
        weighted: Whether an edge is as long as its weight, or as 1. By default, weights count if there are any.

    Returns:
        Rows of `source`, `target` and `distance`, in order of the two ids, made as they are read. A source is at 0
        from itself.

    Example:
        >>> distances(graph, source=["b", "d"], max_depth=1).to_pandas().values.tolist()
        [['b', 'b', 0], ['b', 'c', 1], ['d', 'c', 1], ['d', 'd', 0]]
    """
    weighted = uses_weights(graph, weighted) and graph.weighted
    bound = next(limit for limit in (max_depth, max_distance, math.inf) if limit is not None)
    sources, targets = listed(source), None if target is None else listed(target, "target")
    starts = bsp.distinct(graph.numbers_of(sources))
    ends = None if targets is None else bsp.distinct(graph.numbers_of(targets))
    query = DistanceQuery(starts, ends, float(bound), weighted, np.float64 if max_depth is None else np.int64)
    part = graph
    if bound < math.inf and (graph.hosts > 1 or graph.spilled):
        part, query = within_reach(graph, sources, query)
    return dataclasses.replace(part.stream(distance_rows, query, streaming.ROWS_IN_BATCH), graph=graph)


def within_reach(graph: bsp.Graph, sources: list[Any], query: DistanceQuery) -> tuple[bsp.Graph, DistanceQuery]:
    """The subgraph that the searches can reach, so that no host copies edges which none of them follows."""
    search = ShortestPathsWithin(query.bound) if query.weighted else SearchToDepth(int(min(query.bound, 2**62)))
    reached = graph.run(search, active=sources, weighted=query.weighted, only_visited=True, apply_options=False)
    if 2 * len(reached) > graph.num_vertices:
        return graph, query
    numbers = np.concatenate(graph.run_peers(numbers_of_rows, reached))
    targets = None if query.targets is None else np.flatnonzero(np.isin(numbers, query.targets))
    return graph.subgraph(reached), query._replace(sources=numbers.searchsorted(query.sources), targets=targets)


async def numbers_of_rows(peer: bsp.Peer, rows: Any) -> np.ndarray:
    return await peer.partition.numbers_of(rows["id"])


async def whole_rows(peer: bsp.Peer, weighted: bool) -> tuple[Any, ...]:
    edges = await peer.partition.all_edges(peer.partition.edges.bare(weights=weighted))
    return edges.offsets, edges.slots, edges.weights


async def distance_rows(peer: bsp.Peer, query: DistanceQuery, rows_in_batch: int) -> AsyncIterator[dict[str, Any]]:
    partition, sources = peer.partition, query.sources
    yield streaming.no_rows(partition, "distance", query.value_type)
    rows = await partition.derived(whole_rows, query.weighted)
    search = await new_dijkstra(peer, partition.edges.bare(weights=query.weighted), query.bound, query.targets)
    batch = streaming.new_batch(partition, len(sources), search.targets, query.value_type, rows_in_batch)
    fill = functools.partial(add_rows, rows, search, new_bitmaps(partition.num_vertices))
    async for columns in streaming.by_source(peer, sources, np.ones(len(sources)), fill, batch, "distance"):
        yield columns


@bsp.kernel
def add_rows(
    rows: Any, search: Dijkstra, bitmaps: Bitmaps, sources: np.ndarray, batch: streaming.PairRows
) -> tuple[int, int, int]:
    rows, search, bitmaps, batch = bsp.unowned((rows, search, bitmaps, batch))
    taken = count = work = 0
    work_of_a_vertex = 1 + len(rows[1]) // len(rows[0])
    while taken < len(sources) and streaming.has_room(batch, count, work):
        reached, first = search.order[: reach(rows, rows[2], search, sources[taken])], count
        for vertex in reached:
            if wants(search, vertex):
                batch.targets[count] = vertex
                count += 1
        sort_distinct(batch.targets[first:count], bitmaps)
        for row in range(first, count):
            batch.sources[row], batch.values[row] = sources[taken], search.distances[np.uint64(batch.targets[row])]
        for vertex in reached:
            search.distances[vertex] = np.inf
        taken, work = taken + 1, work + len(reached) * work_of_a_vertex
    return taken, count, work


def reach(rows: Any, weights: Any, search: Dijkstra, source: int) -> int:
    if weights is None:
        return visit_from(rows, search, source)
    return settle_from((rows[0], rows[1], weights), search, source)


def visit_from(rows: Any, search: Dijkstra, source: int) -> int:
    """As `settle_from`, where every edge is of length 1, so that `order` is a queue and no heap is needed."""
    (offsets, slots, _), distances, order = rows, search.distances, search.order
    order[0], distances[source] = source, 0.0
    at, count, missing = 0, 1, search.targets - wants(search, source)
    while at < count and missing and (further := distances[order[at]] + 1.0) <= search.bound:
        prefetch_rows(rows, order, at, count - 1)
        for edge in bsp.edges_at(offsets, order[at]):
            if distances[slots[edge]] == np.inf:
                order[count], distances[slots[edge]] = slots[edge], further
                count, missing = count + 1, missing - wants(search, slots[edge])
        at += 1
    return count
