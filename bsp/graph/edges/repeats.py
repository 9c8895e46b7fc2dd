"""Drops a partition's loops, and merges the edges that have the same source and target."""

import dataclasses
from typing import Any, Literal

import numpy as np

from bsp.graph.edges.adjacency import Adjacency
from bsp.graph.edges.rows import edges_at
from bsp.jit import kernel, prefetch

Merge = Literal["sum", "min", "max", "mean", "first", "count"]


def merged(edges: Adjacency, first_own_slot: int | None, merge: Merge, only_upward: bool = False) -> Adjacency:
    """The first of each edge's copies stays. With `only_upward`, so do only the edges to greater vertices.

    Without `first_own_slot` no edge is taken for a loop.
    """
    if first_own_slot is None:
        first_own_slot = len(edges.slot_numbers)
    storage, places = edges._storage, None
    if merge == "count" or (edges.weights is not None and merge != "first"):
        places = storage.in_memory(edges.count, np.int64, "merging the weights")
    kept, latest = storage.beside(edges.count).empty(edges.count, bool), np.full(len(edges.slot_numbers), -1)
    count = _first_copies(edges.offsets, edges.slots, first_own_slot, only_upward, latest, kept, places)
    if count == edges.count and merge != "count":
        return edges
    distinct = edges.filtered(kept)
    if places is None:
        return distinct
    size = 8 * count * (2 if merge == "mean" else 1)
    weights = storage.made(size, "merging the weights", lambda: _weights(merge, edges.weights, places, count))
    return dataclasses.replace(distinct, weights=weights, _is_checked=True)


def _weights(merge: Merge, weights: Any, places: np.ndarray, count: int) -> np.ndarray:
    """Edges that are dropped go to an extra first place."""
    merged = np.full(count + 1, {"min": np.inf, "max": -np.inf}.get(merge, 0.0))
    {"min": np.minimum, "max": np.maximum}.get(merge, np.add).at(merged, places, 1.0 if merge == "count" else weights)
    if merge == "mean":
        merged[1:] /= np.bincount(places, minlength=count + 1)[1:]
    merged.flags.writeable = False
    return merged[1:]


@kernel
def _first_copies(
    offsets: np.ndarray,
    slots: np.ndarray,
    first_own_slot: int,
    only_upward: bool,
    latest: np.ndarray,
    kept: np.ndarray,
    places: Any,
) -> int:
    """Keep each row's first edge to each other vertex, and count them. `places` says which each joins, from 1."""
    count = 0
    for row in range(len(offsets) - 1):
        before, own = count, first_own_slot + row
        for edge in edges_at(offsets, row):
            prefetch(latest, slots[min(edge + np.uint64(32), np.uint64(len(slots) - 1))])
            slot = slots[edge]
            counts = slot > own if only_upward else slot != own
            kept[edge] = counts and latest[slot] <= before
            if kept[edge]:
                count += 1
                latest[slot] = count
            if places is not None:
                places[edge] = latest[slot] if counts else 0
    return count
