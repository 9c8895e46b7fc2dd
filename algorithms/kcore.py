"""Core numbers, by peeling (Batagelj and Zaversnik, 2003), on the simple undirected graph.

For k = 0, 1, ... remove vertices with at most k neighbours left until there are none. Each peer follows the removals
as far as they stay in its partition, and tells the others which of their vertices lost a neighbour.
"""

import itertools
from typing import Any

import numpy as np

import bsp
from bsp.algorithms.grouping import edges_at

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
    partition = peer.partition
    edges = await partition.simple_edges()
    own = partition.own_slots(edges)
    # For a vertex here, how many neighbours it has left, or its core number if that is more. For another peer's
    # vertex, how many it has lost since that peer was last told.
    counts = np.zeros(len(edges.slot_numbers), np.int32)
    degrees = counts[own]
    degrees[:] = edges.degrees
    queue, touched = np.empty(partition.size, np.int64), np.empty(len(counts), np.int64)
    remaining, k, removed = np.arange(partition.size), -1, np.empty(0, np.int64)
    while True:
        slots = np.sort(peel(edges.offsets, edges.slots, own.start, own.stop, k, counts, removed, queue, touched))
        # If no peer has anything to tell, k is done with; so each says at once what the next could be.
        remaining, least = (remaining, k) if len(slots) else survivors(remaining, degrees, k)
        cuts, numbers, losses = np.searchsorted(slots, edges.slot_bounds), edges.slot_numbers[slots], counts[slots]
        counts[slots] = 0
        reports = [
            (least, numbers[low:high], losses[low:high]) if low < high else [least]
            for low, high in itertools.pairwise(cuts.tolist())
        ]
        reports = await peer.all_to_all(reports)
        if (least := min(report[0] for report in reports)) == NONE_LEFT:
            return {"core": degrees.astype(np.int64)}
        if least > k:
            k, removed = least, remaining[degrees[remaining] == least]
        elif told := [report[1:] for report in reports if len(report) > 1]:
            numbers, losses = map(np.concatenate, zip(*told, strict=True))
            removed = lose(degrees, k, numbers - partition.first, losses)
        else:
            removed = removed[:0]


@bsp.kernel
def survivors(indices: np.ndarray, degrees: np.ndarray, k: int) -> tuple[np.ndarray, int]:
    """Those with more than k neighbours, in place of `indices`; and the least of their degrees."""
    count, least = 0, NONE_LEFT
    for index in indices:
        degree, indices[count] = degrees[np.uint64(index)], index
        count, least = count + (degree > k), min(least, degree if degree > k else NONE_LEFT)
    return indices[:count], least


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
