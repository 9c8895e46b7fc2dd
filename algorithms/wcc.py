"""Weakly connected components, in a number of barriers that follows log V and not the diameter.

A host's threads join all that its edges connect in one union-find, which they share. Each remembers the root that it
last saw for each of its slots, so that most edges are found to lie within a tree by one comparison.

What is left are links between trees on different hosts. As in Shiloach and Vishkin (1982), each round hooks roots under
lesser vertices, and pointer jumping flattens the trees. A parent is never greater than its child, so each root is its
component's least vertex.
"""

from typing import Any

import numpy as np

import bsp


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
    return (await peer.partition.on_host(least_on_host, edges))[peer.partition.host_rows]


async def least_on_host(host: bsp.HostPartition) -> np.ndarray:
    parents = np.arange(host.slot_count, dtype=np.uint32)

    def link(part: bsp.Adjacency, rows: slice) -> None:
        link_edges(part.offsets, part.slots, roots_of(host.slots_of(part), parents), rows.start, parents)

    host.parallel(link, host.parts, host.part_rows)
    host.parallel(lambda some: roots_of(some, parents), np.array_split(parents, host.threads))
    return parents if host.peer.count == 1 else await across_hosts(host, parents)


async def across_hosts(host: bsp.HostPartition, roots: np.ndarray) -> np.ndarray:
    """`roots` has one for each slot. Only those that are vertices here take part, and the others follow them."""
    mirrors, parents = await host.mirrors(), np.arange(host.first, host.first + host.size)
    own_roots = np.flatnonzero(roots[: host.size] == np.arange(host.size))
    linked = np.flatnonzero(roots[host.first_mirror :] < host.size)  # filtered edges may leave a slot unused
    links = await mirrors.send(linked, parents[roots[host.first_mirror + linked]])
    high, low = parents[roots[links.columns[0]]], links.columns[1]
    while links.total:
        high, low = hook(host.first, parents, high, low)
        await bsp.find_roots(host.peer, parents, own_roots, host.bounds)
        links = await host.peer.request(host.bounds.searchsorted(high, "right") - 1, high, low)
        by_low = np.argsort(links.columns[1])  # so that each root is hooked under the least vertex offered
        high, low = (column[by_low] for column in links.columns)
    return parents[roots[: host.size]]


def find(parents: np.ndarray, slot: Any) -> Any:
    """The root above a slot. It halves the path, which other threads may do too: any ancestor is as good a parent."""
    while parents[slot] != slot:
        grandparent = parents[parents[slot]]
        if grandparent != parents[slot]:
            parents[slot] = grandparent
        slot = grandparent
    return slot


def union(parents: np.ndarray, one: Any, other: Any) -> Any:
    """Join two slots' trees, and return the root."""
    while True:
        one, other = find(parents, one), find(parents, other)
        high, low = max(one, other), min(one, other)
        if high == low or bsp.compare_and_swap(parents, high, high, low) == high:
            return low


@bsp.kernel
def link_edges(offsets: np.ndarray, slots: np.ndarray, known: np.ndarray, first_row: int, parents: np.ndarray) -> None:
    """`known` has, for each of a part's slots, the root that it had when it was last looked up."""
    parents, last = bsp.unowned(parents), np.uint64(len(slots) - 1)
    for row in range(len(offsets) - 1):
        root = find(parents, np.uint32(first_row + row))
        for edge in bsp.edges_at(offsets, row):
            bsp.prefetch(known, slots[min(edge + np.uint64(32), last)])
            if known[slots[edge]] != root:
                known[slots[edge]] = root = union(parents, root, known[slots[edge]])


@bsp.kernel
def roots_of(slots: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Replace each slot by its root. Nothing else is written, so `slots` may be a part of `parents`."""
    for at, slot in enumerate(slots):
        while parents[slot] != slot:
            slot = parents[slot]
        slots[at] = slot
    return slots


@bsp.kernel
def hook(first: int, parents: np.ndarray, ends: np.ndarray, other_ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join the trees at the ends of each link. Returns the links whose greater end is for another host to hook.

    They are written over the given ones.
    """
    highs, lows, count = ends, other_ends, 0
    for link in range(len(ends)):
        one, other = highest_known(first, parents, ends[link]), highest_known(first, parents, other_ends[link])
        high, low = max(one, other), min(one, other)
        if first <= high < first + len(parents):
            parents[high - first] = low
        elif high != low and not (count and highs[count - 1] == high and lows[count - 1] == low):
            highs[count], lows[count] = high, low
            count += 1
    return highs[:count], lows[:count]


def highest_known(first: int, parents: np.ndarray, vertex: int) -> int:
    """The root above a vertex, or else the first on the way that another host owns. It halves the path."""
    while first <= vertex < first + len(parents) and parents[vertex - first] != vertex:
        parent = parents[vertex - first]
        parents[vertex - first] = vertex = parents[parent - first] if parent >= first else parent
    return vertex
