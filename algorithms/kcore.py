"""Core numbers, by peeling (Batagelj and Zaversnik, 2003), on the simple undirected graph.

For k = 0, 1, ... remove vertices with at most k neighbours left until there are none. Each peer follows the removals
as far as they stay in its partition, and tells the others which of their vertices lost a neighbour.
"""

from typing import Any

import numpy as np

import bsp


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
    remaining, k = np.arange(partition.size), -1
    while True:
        remaining = remaining[degrees[remaining] > k]
        k = min(await peer.all_gather(int(degrees[remaining].min(initial=2**31 - 1))))
        if k == 2**31 - 1:
            return {"core": degrees.astype(np.int64)}
        removed, anyone_told = remaining[degrees[remaining] == k], True
        while anyone_told:
            slots = np.sort(peel(edges.offsets, edges.slots, own.start, own.stop, k, counts, removed, queue, touched))
            pieces = np.split(slots, np.searchsorted(slots, edges.slot_bounds[1:-1]))
            reports = await peer.all_to_all(
                [(len(slots), edges.slot_numbers[piece], counts[piece]) for piece in pieces]
            )
            counts[slots] = 0
            told, numbers, losses = zip(*reports, strict=True)
            removed = lose(degrees, k, np.concatenate(numbers) - partition.first, np.concatenate(losses))
            anyone_told = any(told)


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
        for slot in slots[offsets[queue[head]] : offsets[queue[head] + 1]]:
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
