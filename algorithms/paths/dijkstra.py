"""Dijkstra's search (1959) on one thread, for kernels that make one search after another.

The heap has four children to a node, which share a cache line, and knows each vertex's place so that a key can fall.
A search takes a time that follows what it reaches, and so does clearing up after it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

import bsp

AHEAD = 8
"""How many vertices ahead their rows are prefetched."""
PURPOSE = "each peer's shortest paths"


class Dijkstra(NamedTuple):
    distances: np.ndarray
    """Infinite for a vertex that has not been reached."""
    order: np.ndarray
    """The vertices that are settled, nearest first."""
    keys: np.ndarray
    items: np.ndarray
    """These two are the heap."""
    places: np.ndarray
    least_weight: float


def new_dijkstra(partition: bsp.Partition, size: int, weights: np.ndarray) -> Dijkstra:
    if not math.isfinite((greatest := float(weights.max(initial=0))) * partition.num_vertices):
        raise bsp.InputError(f"with a weight of {greatest:g} a path's length may overflow: scale the weights down")
    distances, keys = partition.empty((2, size + 4), np.float64, PURPOSE)
    order, items, places = partition.empty((3, size + 4), np.uint32, PURPOSE)
    distances.fill(np.inf)
    return Dijkstra(distances, order, keys, items, places, float(weights.min(initial=greatest)))


def offer(search: Dijkstra, vertex: Any, distance: float, waiting: int) -> int:
    """Give a vertex a distance that is less than its own. Returns how many vertices the heap then has."""
    is_new = search.distances[vertex] == np.inf
    at = np.uint64(waiting if is_new else search.places[vertex])
    search.distances[vertex] = distance
    while at and search.keys[parent := (at - np.uint64(1)) >> np.uint64(2)] > distance:
        put(search, at, search.keys[parent], search.items[parent])
        at = parent
    put(search, at, distance, vertex)
    return waiting + is_new


def put(search: Dijkstra, at: np.uint64, key: float, vertex: Any) -> None:
    search.keys[at], search.items[at], search.places[vertex] = key, vertex, at


def pop(search: Dijkstra, left: int) -> Any:
    """Take the nearest vertex from the heap, which leaves so many."""
    keys, nearest, at, one = search.keys, search.items[0], np.uint64(0), np.uint64(1)
    key, last = keys[left], search.items[left]
    keys[left] = keys[left + 1] = keys[left + 2] = np.inf  # so that any parent has four children to compare
    while (first := (at << np.uint64(2)) + one) < np.uint64(left):
        low, high = first + np.uint64(keys[first + one] < keys[first]), first + one + one
        high += np.uint64(keys[high + one] < keys[high])
        child = low + (high - low) * np.uint64(keys[high] < keys[low])
        if keys[child] >= key:
            break
        put(search, at, keys[child], search.items[child])
        at = child
    put(search, at, key, last)
    return nearest


def settle_from(rows: Any, search: Dijkstra, source: int) -> int:
    """Returns how many vertices the search reaches. The caller makes their distances infinite again.

    No edge from a vertex can improve one that is less than the least weight further away (Dinitz, 1978). So a few such
    leave the heap early, and their rows are prefetched.
    """
    (offsets, slots, weights), distances, order = rows, search.distances, search.order
    waiting, settled, at, last = offer(search, np.uint32(source), 0.0, 0), 0, 0, np.uint64(len(slots) - 1)
    while at < settled or waiting:
        while waiting and settled < at + 2 * AHEAD:
            if at < settled and search.keys[0] > distances[order[at]] + search.least_weight:
                break
            order[settled], settled, waiting = pop(search, waiting - 1), settled + 1, waiting - 1
        prefetch_rows(rows, order, at, settled - 1)
        distance = distances[order[at]]
        for edge in bsp.edges_at(offsets, order[at]):
            bsp.prefetch(distances, slots[min(edge + np.uint64(2 * AHEAD), last)])
            if distance + weights[edge] < distances[slots[edge]]:
                waiting = offer(search, slots[edge], distance + weights[edge], waiting)
        at += 1
    return settled


def prefetch_rows(rows: Any, order: np.ndarray, at: int, last: int) -> None:
    """The row of a vertex that comes soon, and where that of a later one is."""
    offsets, slots, weights = rows
    start = offsets[order[min(at + AHEAD, last)]]
    for line in range(3):
        bsp.prefetch(slots, start + 16 * line)
    prefetch_weights(weights, start)
    bsp.prefetch(offsets, order[min(at + 2 * AHEAD, last)])


def prefetch_weights(weights: Any, start: int) -> None:
    if weights is not None:
        for line in range(3):
            bsp.prefetch(weights, start + 8 * line)
