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
    """The vertices that are settled, nearest first; after an early end, then any others that were reached."""
    keys: np.ndarray
    items: np.ndarray
    """These two are the heap."""
    places: np.ndarray
    least_weight: float
    bound: float
    """No vertex further away is reached."""
    is_target: np.ndarray
    """Empty if every vertex is one."""
    targets: int
    """How many they are. A search ends once it has settled them all."""


async def new_dijkstra(
    peer: bsp.Peer, edges: bsp.Adjacency, bound: float = math.inf, targets: np.ndarray | None = None
) -> Dijkstra:
    """For searches of the whole graph, whose edges here are `edges`. Any `targets` are distinct vertex numbers."""
    partition = peer.partition
    leasts, greatests = zip(*await peer.all_gather(edges.derived(weight_range)), strict=True)
    if min(max(greatests) * partition.num_vertices, bound) == math.inf:
        raise bsp.InputError(
            f"with a weight of {max(greatests):g} a path's length may overflow: scale the weights down"
        )
    distances, keys = partition.empty((2, partition.num_vertices + 4), np.float64, PURPOSE)
    order, items, places = partition.empty((3, partition.num_vertices + 4), np.uint32, PURPOSE)
    distances.fill(np.inf)
    is_target, count = np.empty(0, bool), partition.num_vertices
    if targets is not None:
        is_target, count = np.zeros(partition.num_vertices, bool), len(targets)
        is_target[targets] = True
    return Dijkstra(distances, order, keys, items, places, min(leasts), bound, is_target, count)


def weight_range(edges: bsp.Adjacency) -> tuple[float, float]:
    if edges.weights is None:
        return 1.0, 1.0
    return float(edges.weights.min(initial=np.inf)), float(edges.weights.max(initial=0))


def wants(search: Dijkstra, vertex: Any) -> bool:
    return len(search.is_target) == 0 or search.is_target[vertex]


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
    """Returns how many vertices it has reached, and put in `order`. The caller makes their distances infinite again.

    No edge from a vertex can improve one that is less than the least weight further away (Dinitz, 1978). So a few such
    leave the heap early, and their rows are prefetched.
    """
    (offsets, slots, weights), distances, order = rows, search.distances, search.order
    waiting, settled, at, last = offer(search, np.uint32(source), 0.0, 0), 0, 0, np.uint64(len(slots) - 1)
    missing = search.targets
    while missing and (at < settled or waiting):
        while waiting and settled < at + 2 * AHEAD:
            if at < settled and search.keys[0] > distances[order[at]] + search.least_weight:
                break
            order[settled], settled, waiting = pop(search, waiting - 1), settled + 1, waiting - 1
        prefetch_rows(rows, order, at, settled - 1)
        distance = distances[order[at]]
        for edge in bsp.edges_at(offsets, order[at]):
            bsp.prefetch(distances, slots[min(edge + np.uint64(2 * AHEAD), last)])
            if (further := distance + weights[edge]) < distances[slots[edge]] and further <= search.bound:
                waiting = offer(search, slots[edge], further, waiting)
        at, missing = at + 1, missing - wants(search, order[at])
    for place in range(waiting):
        order[settled + place] = search.items[place]
    return settled + waiting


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
