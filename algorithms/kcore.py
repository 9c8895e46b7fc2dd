"""Core numbers, by peeling (Batagelj and Zaversnik, 2003), on the simple undirected graph.

For k = 0, 1, ... remove vertices with at most k neighbours left until there are none. Each peer follows the removals
as far as they stay in its partition, and tells the others which of their vertices lost a neighbour. One peer
finishes a small remainder, which has many values of k and little work for each.
"""

import itertools
from typing import Any

import numpy as np

import bsp
from bsp.algorithms.grouping import LonePeer, edges_at

EDGES_THAT_FIT = 1 << 22
"""One peer finishes once this many are left, counting both directions."""
NONE_LEFT = 2**31 - 1


@bsp.algorithm(weights=False)
def kcore(graph: bsp.Graph) -> bsp.Result:
    """Find for each vertex the greatest k such that it lies in a subgraph where all have k neighbours or more.

    Returns:
        The column `core`.

    Example:
        >>> kcore(graph).to_dict()
        {'a': 2, 'b': 2, 'c': 2, 'd': 1}
    """
    return graph.compute(core_numbers)


async def core_numbers(peer: bsp.Peer) -> dict[str, Any]:
    return {"core": (await peeled(peer, await peer.partition.simple_edges(), EDGES_THAT_FIT)).astype(np.int64)}


async def peeled(peer: Any, edges: bsp.Adjacency, edges_that_fit: int) -> np.ndarray:
    own = edges.slots_owned_by(peer.index)
    # For a vertex here, how many neighbours it has left, or its core number if that is more. For another peer's
    # vertex, how many it has lost since that peer was last told.
    counts = np.zeros(len(edges.slot_numbers), np.int32)
    degrees = counts[own]
    degrees[:] = edges.degrees
    remaining, k, removed = np.arange(len(degrees)), -1, np.empty(0, np.int64)
    scratch = np.empty_like(remaining), np.empty(len(counts), np.int64)
    while True:
        slots = np.sort(peel(edges.offsets, edges.slots, own.start, own.stop, k, counts, removed, *scratch))
        # If no peer has anything to tell, k is done with; so each says at once what the next could be.
        remaining, least, size = (remaining, k, 0) if len(slots) else survivors(remaining, degrees, k)
        cuts, losses = (
            np.searchsorted(slots, edges.slot_bounds).tolist(),
            np.array([edges.slot_numbers[slots], counts[slots]]),
        )
        counts[slots] = 0
        reports = [[least, size, losses[:, low:high] if low < high else None] for low, high in itertools.pairwise(cuts)]
        leasts, sizes, told = zip(*await peer.all_to_all(reports), strict=True)
        if min(leasts) == k:
            numbers, amounts = np.hstack([losses[:, :0], *(part for part in told if part is not None)])
            removed = lose(degrees, k, numbers - peer.partition.first, amounts)
        elif min(leasts) == NONE_LEFT:
            return degrees
        elif sum(sizes) <= edges_that_fit and peer.count > 1:
            degrees[remaining] = await finish(peer, edges, remaining, degrees[remaining])
            return degrees
        else:
            k = min(leasts)
            removed = remaining[degrees[remaining] == k] if least == k else removed[:0]


async def finish(peer: bsp.Peer, edges: bsp.Adjacency, remaining: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The core numbers of the remaining vertices, from peer 0, which needs no barriers for them."""
    bounds = np.cumsum([0, *await peer.all_gather(len(remaining))])
    places = np.full(peer.partition.size, -1, np.int32)
    places[remaining] = np.arange(*bounds[peer.index : peer.index + 2])
    places = await peer.partition.per_slot(edges, places)
    rows = degrees, among(edges.offsets, edges.slots, remaining, places, np.empty(degrees.sum() + 1, np.uint32))
    received, cores = await peer.all_to_all([rows, *[None] * (peer.count - 1)]), degrees[:0]
    if peer.index == 0:
        degrees, slots = map(np.concatenate, zip(*received, strict=True))
        rest = bsp.Adjacency(np.append(0, np.cumsum(degrees)), slots, None, np.arange(bounds[-1]), bounds[[0, -1]], [])
        cores = await peeled(LonePeer(), rest, 0)
    return (await peer.all_to_all(np.split(cores, bounds[1:-1])))[0]


@bsp.kernel
def among(offsets: np.ndarray, slots: np.ndarray, rows: np.ndarray, places: np.ndarray, out: np.ndarray) -> np.ndarray:
    """The places of these rows' neighbours, where they have one."""
    count = np.uint64(0)
    for row in rows:
        for edge in edges_at(offsets, row):
            out[count] = place = places[slots[edge]]
            count += np.uint64(place >= 0)
    return out[:count]


@bsp.kernel
def survivors(indices: np.ndarray, degrees: np.ndarray, k: int) -> tuple[np.ndarray, int, int]:
    """Those with more than k neighbours, in place of `indices`; and the least and the sum of their degrees."""
    count, least, total = 0, NONE_LEFT, 0
    for index in indices:
        degree, indices[count] = degrees[np.uint64(index)], index
        count, total = count + (degree > k), total + degree * (degree > k)
        least = min(least, degree if degree > k else NONE_LEFT)
    return indices[:count], least, total


@bsp.kernel
def peel(
    offsets: np.ndarray,
    slots: np.ndarray,
    first_own: int,
    end_own: int,
    k: int,
    counts: np.ndarray,
    removed: np.ndarray,
    queue: np.ndarray,
    touched: np.ndarray,
) -> np.ndarray:
    """Remove these vertices and all here that then fall to k. Returns the other peers' slots that lost neighbours."""
    for position, index in enumerate(removed):
        queue[position] = index
    head, tail, touches = 0, len(removed), 0
    while head < tail:
        for edge in edges_at(offsets, queue[head]):
            slot = slots[edge]
            if not first_own <= slot < end_own:
                touched[touches] = slot
                touches += counts[slot] == 0
                counts[slot] += 1
            elif counts[slot] > k:
                counts[slot] -= 1
                if counts[slot] == k:
                    queue[tail] = slot - first_own
                    tail += 1
        head += 1
    return touched[:touches]


@bsp.kernel
def lose(degrees: np.ndarray, k: int, indices: np.ndarray, losses: np.ndarray) -> np.ndarray:
    """Take the losses off the degrees. Returns the vertices that fall to k, in place of `indices`."""
    fallen = 0
    for position, index in enumerate(indices):
        if degrees[index] > k:
            degrees[index] = max(degrees[index] - losses[position], k)
            indices[fallen] = index
            fallen += degrees[index] == k
    return indices[:fallen]
