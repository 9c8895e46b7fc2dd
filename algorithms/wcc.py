"""Weakly connected components, in a number of barriers that follows log V and not the diameter.

Each peer first joins all that its own edges connect, by union-find. What is left are links between trees on different
peers. Then, as in Shiloach and Vishkin (1982), each round hooks roots under lesser vertices and halves the trees'
height by pointer jumping. A parent is never greater than its child, so each root is its component's least vertex.
"""

from typing import Any

import numpy as np

import bsp
from bsp.algorithms.grouping import edges_at, number_type


@bsp.algorithm(weights=False)
def wcc(graph: bsp.Graph) -> bsp.Result:
    """Label each vertex with the least id in its weakly connected component.

    Returns:
        The column `component`.

    Example:
        >>> wcc(graph).to_dict()
        {'a': 'a', 'b': 'a', 'c': 'a', 'd': 'a'}
    """
    return graph.compute(components)


async def components(peer: bsp.Peer) -> dict[str, Any]:
    return {"component": await peer.partition.ids_of(await least_connected(peer, peer.partition.edges))}


async def least_connected(peer: bsp.Peer, edges: bsp.Adjacency) -> np.ndarray:
    """For each vertex here, the least one that `edges` connect it with."""
    partition = peer.partition
    first, own, kind = partition.first, partition.own_slots(edges), number_type(partition.num_vertices)
    links = union_find(edges.offsets, edges.slots, own.start, np.arange(len(edges.slot_numbers), dtype=kind))
    parents = numbered(links, edges.slot_numbers)[own].copy()
    # The link from another peer's vertex is for that peer to hook.
    outgoing = np.split(links, edges.slot_bounds[1:-1])
    outgoing[peer.index] = links[:0]
    received = await peer.all_to_all(outgoing)
    del links, outgoing
    unhooked = [
        hook(first, parents, rows[: len(ends)].astype(kind) + kind(first), ends.copy())
        for rows, ends in zip(edges.arrivals, received, strict=True)
    ]
    high, low = map(np.concatenate, zip(*unhooked, strict=True))
    del received, unhooked

    # A boundary root is a vertex whose parent is on another peer. It is final once that parent is a root.
    while True:
        high, low = await peer.exchange(partition.owner(high), high, low)
        by_low = np.argsort(low)  # so that each root is hooked under the least vertex offered
        high, low = hook(first, parents, high[by_low], low[by_low])
        boundary_roots = np.flatnonzero(parents < first)
        grandparents = await partition.fetch(flattened(first, parents), parents[boundary_roots])
        moved = np.count_nonzero(grandparents != parents[boundary_roots])
        parents[boundary_roots] = grandparents
        if not await peer.total(len(high) + moved):
            return flattened(first, parents)


def find(first: int, parents: np.ndarray, vertex: Any) -> Any:
    """The root above `vertex`, or else the first vertex on the way that another peer owns. Halves the path."""
    while first <= vertex < first + len(parents):
        parent = np.int64(parents[np.uint64(vertex - first)])
        if parent == vertex or parent < first:
            return parent
        grandparent = np.int64(parents[np.uint64(parent - first)])
        if grandparent < first:
            return grandparent
        parents[np.uint64(vertex - first)] = vertex = grandparent
    return vertex


@bsp.kernel
def union_find(offsets: np.ndarray, slots: np.ndarray, first_own_slot: int, parents: np.ndarray) -> np.ndarray:
    """For each slot, a link to another that keeps its component connected. Few links leave the slots here."""
    last = np.uint64(len(slots) - 1)
    for index in range(len(offsets) - 1):
        root = find(0, parents, first_own_slot + index)
        for edge in edges_at(offsets, index):
            bsp.prefetch(parents, slots[min(edge + np.uint64(32), last)])
            slot = slots[edge]
            if parents[slot] != root:
                other = find(0, parents, np.int64(slot))
                parents[max(root, other)] = parents[slot] = root = min(root, other)
    for slot in range(len(parents)):
        parents[slot] = parents[parents[slot]]
    for slot in range(first_own_slot, first_own_slot + len(offsets) - 1):
        root = parents[slot]
        if root < first_own_slot:  # another peer's: only the first vertex here links to it, and the rest to that one
            parents[slot] = parents[root]
            parents[root] = slot if parents[root] == root else parents[root]
    return parents


@bsp.kernel
def numbered(slots: np.ndarray, slot_numbers: np.ndarray) -> np.ndarray:
    """Turn slots into vertex numbers, in place."""
    for at, slot in enumerate(slots):
        slots[at] = slot_numbers[np.uint64(slot)]
    return slots


@bsp.kernel
def hook(first: int, parents: np.ndarray, ends: np.ndarray, other_ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join the trees at the ends of each link. Returns the links whose greater end is for another peer to hook.

    They are written over the given ones.
    """
    highs, lows, count = ends, other_ends, 0
    for link in range(len(ends)):
        one, other = find(first, parents, ends[link]), find(first, parents, other_ends[link])
        high, low = max(one, other), min(one, other)
        if first <= high < first + len(parents):
            parents[high - first] = low
        elif high != low and not (count and highs[count - 1] == high and lows[count - 1] == low):
            highs[count], lows[count] = high, low
            count += 1
    return highs[:count].copy(), lows[:count].copy()


@bsp.kernel
def flattened(first: int, parents: np.ndarray) -> np.ndarray:
    """`find` for every vertex here."""
    ancestors = parents.copy()
    for index, parent in enumerate(parents):
        if parent >= first:
            ancestors[index] = ancestors[parent - first]
    return ancestors
