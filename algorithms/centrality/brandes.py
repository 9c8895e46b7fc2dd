"""Brandes' algorithm (2001), one source after another: count the shortest paths outwards, then share them out inwards.

The way out lists each vertex's successors, as in Madduri and others (2009), so the way back reads no other edges. A
vertex's *share* is (1 + dependency) / count, which is 1 / count plus its successors' shares.

On a large grid the counts outgrow a float. Counts and shares are then logarithms.
"""

import math
from typing import Any, NamedTuple

import numpy as np

import bsp
from bsp.algorithms.paths.dijkstra import AHEAD, Dijkstra, prefetch_rows, settle_from

MOST_PATHS = 1e300
"""Beyond this, a share would lose digits."""
DONE, NEEDS_LOGARITHMS, NEEDS_ROOM, FLAT_EDGE = range(4)
"""How a search ends. A flat edge is on a shortest path and adds nothing to its length, so it might close a cycle."""
ONE = np.uint64(1)


class Paths(NamedTuple):
    values: np.ndarray
    """For each vertex, its count so far, and later its share. Between two searches all are `nothing`."""
    order: np.ndarray
    """The vertices that the search has reached, nearest first."""
    counts: np.ndarray
    offsets: np.ndarray
    """These two go by that order."""
    successors: np.ndarray
    settled: np.ndarray
    """A bitmap, which is clear between two searches."""
    logarithms: bool


def nothing(paths: Paths) -> float:
    return -np.inf if paths.logarithms else 0.0


def plus(paths: Paths, one: float, other: float) -> float:
    return np.logaddexp(one, other) if paths.logarithms else one + other


@bsp.kernel
def add_dependencies(
    rows: Any, search: Dijkstra | None, paths: Paths, sources: np.ndarray, endpoints: bool, scores: np.ndarray
) -> tuple[int, int, int]:
    """Stops at a search that is not `DONE`. Returns how many were, how that one ended, and at which edge."""
    rows, paths = bsp.unowned((rows, paths))
    for taken, source in enumerate(sources):
        paths.order[0], paths.values[source], paths.offsets[0] = source, 0.0 if paths.logarithms else 1.0, 0
        if search is None:
            outcome, reached = count_by_hops(rows, paths)
        else:
            outcome, reached = count_by_weight(rows, bsp.unowned(search), paths)
        if outcome == DONE and not paths.logarithms and paths.counts[:reached].max() >= MOST_PATHS:
            outcome = NEEDS_LOGARITHMS
        if outcome != DONE:
            return taken, outcome, reached
        share_out(paths, reached, endpoints, scores)
        for vertex in paths.order[:reached]:
            paths.values[vertex] = nothing(paths)
    return len(sources), DONE, 0


def count_by_hops(rows: Any, paths: Paths) -> tuple[int, int]:
    """A breadth-first search. Returns how it ended, and how many vertices it reached.

    A level's successors are listed first, by a bitmap that stays in the cache. Their values can then be prefetched.
    """
    (offsets, slots, _), (values, order, counts, ends, successors, settled, _) = rows, paths
    start, tail, listed = 0, np.uint64(1), np.uint64(0)
    while start < (end := int(np.int64(tail))):
        for at in range(start, end):
            counts[at] = values[order[at]]
            settled[order[at] >> 6] |= ONE << np.uint64(order[at] & 63)
        for at in range(start, end):
            prefetch_rows(rows, order, at, end - 1)
            if listed + len(edges := bsp.edges_at(offsets, order[at])) > len(successors):
                return NEEDS_ROOM, 0
            for edge in edges:  # without a branch to mispredict
                successors[listed] = target = np.uint64(slots[edge])
                listed += ~settled[target >> np.uint64(6)] >> (target & np.uint64(63)) & ONE
            ends[at + 1] = listed
        for at in range(start, end):
            for position in bsp.edges_at(ends, at):
                bsp.prefetch(values, successors[np.minimum(position + np.uint64(8 * AHEAD), listed - ONE)])
                order[tail] = target = successors[position]
                tail += np.uint64(values[target] == nothing(paths))
                values[target] = plus(paths, values[target], counts[at])
        start = end
    for vertex in order[:start]:
        settled[vertex >> 6] = 0
    return DONE, start


def count_by_weight(rows: Any, search: Dijkstra, paths: Paths) -> tuple[int, int]:
    """The same by distance. An edge is on a shortest path if it makes up its ends' distances exactly, as in NetworkX.

    For a flat edge it returns that edge.
    """
    (offsets, slots, weights), (values, order, counts, ends, successors, _, _) = rows, paths
    reached, distances, listed = settle_from(rows, search, order[0]), search.distances, 0
    for at in range(reached):
        prefetch_rows(rows, search.order, at, reached - 1)
        order[at] = vertex = search.order[at]
        edges, distance, counts[at] = bsp.edges_at(offsets, vertex), distances[vertex], values[vertex]
        if listed + len(edges) > len(successors):
            return NEEDS_ROOM, 0
        for edge in edges:
            bsp.prefetch(distances, slots[min(edge + np.uint64(2 * AHEAD), np.uint64(len(slots) - 1))])
            if distance + weights[edge] == distances[target := slots[edge]]:
                if distance == distances[target]:
                    return FLAT_EDGE, int(np.int64(edge))
                values[target], successors[listed], listed = plus(paths, values[target], counts[at]), target, listed + 1
        ends[at + 1] = listed
    for vertex in order[:reached]:
        distances[vertex] = np.inf
    return DONE, reached


def share_out(paths: Paths, reached: int, endpoints: bool, scores: np.ndarray) -> None:
    values, order, counts, offsets, successors, _, logarithms = paths
    for at in range(reached - 1, -1, -1):
        bsp.prefetch(scores, order[max(at - 2 * AHEAD, 0)])
        later = nothing(paths)
        for position in bsp.edges_at(offsets, at):
            bsp.prefetch(values, successors[np.maximum(np.int64(position) - 8 * AHEAD, 0)])
            later = plus(paths, later, values[successors[position]])
        dependency = math.exp(counts[at] + later) if logarithms else counts[at] * later
        # A source's dependency counts the paths that it is an end of.
        scores[order[at]] += dependency + endpoints if at else dependency * endpoints
        values[order[at]] = plus(paths, -counts[at] if logarithms else 1 / counts[at], later)
