"""The edges that lie on weighted shortest paths from a batch of sources.

An edge is *tight* in a lane if its weight is exactly the difference between its ends' distances, in floats, as in
NetworkX. Tight edges form no cycle so long as each one lengthens a path, so they can be taken in topological order.
"""

from typing import Any, NamedTuple

import numpy as np

import bsp
from bsp.algorithms.centrality.batch import NONE, CellLayout, Lanes, Links, edges_at, far_cell, lanes_in
from bsp.algorithms.centrality.distances import find_distances


class Tight(NamedTuple):
    masks: np.ndarray
    """Shape `(edges, words)`: the lanes in which the edge is tight."""
    waiting: np.ndarray
    """Shape `(cells, lanes)`: how many such edges, and other peers, have yet to bring their count."""


async def find_tight_edges(layout: CellLayout, starts: Lanes, distances: np.ndarray) -> Tight:
    """`distances` is room for a table of them."""
    partition, edges, words = layout.peer.partition, layout.edges, layout.links.words
    await find_distances(layout, starts, distances)
    by_slot = distances.reshape(-1, words * layout.width)
    by_slot[:] = await partition.per_slot(edges, by_slot[partition.own_slots(edges)])
    tight = Tight(np.empty((len(edges.slots), words), np.uint64), np.zeros(distances.shape, np.uint32))
    awaited = np.zeros(layout.size, np.uint64)
    if (edge := mark_tight(layout.links, edges.weights, distances, tight, awaited)) >= 0:
        assert edges.weights is not None
        vertex = partition.ids[int(edges.offsets.searchsorted(edge, "right")) - 1].as_py()
        raise bsp.InputError(
            f"an edge from {vertex!r} weighs {edges.weights[edge]:g}, which adds nothing to the length of a path. To"
            " count shortest paths, each edge must lengthen them"
        )
    listed = np.flatnonzero(awaited).astype(np.uint32)
    await_peers((await layout.to_owners(listed, len(listed), awaited)).arrived, tight.waiting)
    return tight


@bsp.kernel
def mark_tight(links: Links, weights: np.ndarray, distances: np.ndarray, tight: Tight, awaited: np.ndarray) -> Any:
    """Fill `tight`, and `awaited` with each cell's lanes that have a tight edge.

    Returns an edge that is tight between equal distances, which could close a cycle; or -1.
    """
    links = bsp.unowned(links)
    for cell in range(links.first_own, links.end_own):
        first, end, word = edges_at(links, cell)
        for edge in range(first, end):
            target, weight, mask = far_cell(links, edge, word), weights[edge], NONE
            for lane in range(distances.shape[1]):
                offer = distances[cell, lane] + weight
                mask |= np.uint64((offer == distances[target, lane]) & (offer < np.inf)) << np.uint64(lane)
            tight.masks[edge, word] = mask
            awaited[target] |= mask
            for found in lanes_in(mask):
                tight.waiting[target, found] += 1
                if distances[cell, found] == distances[target, found]:
                    return np.int64(edge)
    return -1


@bsp.kernel
def await_peers(announced: Lanes, waiting: np.ndarray) -> None:
    for index, cell in enumerate(announced.cells):
        for lane in lanes_in(announced.masks[index]):
            waiting[cell, lane] += 1
