"""The graph as one peer's search sees it: its slots in order of degree, so that a bound cuts off the hubs.

Between peers a vertex goes by its *key*, its degree followed by its number, which all order alike. Within a peer it
goes by its *rank*, the position of its key among those of the peer's slots. So a peer stores nothing for a vertex that
it neither owns nor has an edge to.
"""

from typing import NamedTuple

import numpy as np

import bsp

NUMBER = (1 << 32) - 1
"""The bits of a key that are the vertex's number."""
NO_SLOT = -1


class Ranked(NamedTuple):
    keys: np.ndarray
    """By rank, as are `owners` and `offsets`."""
    owners: np.ndarray
    offsets: np.ndarray
    """The rows of other peers' vertices are empty."""
    neighbors: np.ndarray
    """Ranks, ascending in each row."""
    directions: np.ndarray
    ranks: np.ndarray
    """The rank of each slot."""
    own: np.ndarray
    """The rank of each vertex here."""
    looped: np.ndarray
    """Whether each vertex here has a loop."""
    bounds: np.ndarray
    """The partitions' bounds."""


async def ranked(peer: bsp.Peer) -> tuple[bsp.Adjacency, Ranked]:
    """The simple edges, and their ranking, which is built at the first call and kept with the graph."""
    edges = await peer.partition.simple_edges()
    return edges, await peer.partition.derived(_ranking)


async def _ranking(peer: bsp.Peer) -> Ranked:
    partition, edges = peer.partition, await peer.partition.simple_edges()
    if partition.num_vertices >= 2**30:
        raise bsp.InputError("match takes graphs of fewer than 2^30 vertices")
    partition.require_memory(17 * edges.count + 56 * len(edges.slot_numbers), "ranking the neighbours")
    return _rank(partition, edges, await partition.per_slot(edges, edges.degrees))


def _rank(partition: bsp.Partition, edges: bsp.Adjacency, degrees: np.ndarray) -> Ranked:
    keys = degrees << 32 | np.arange(len(degrees))  # slots are in order of number
    keys.sort()
    slots, ranks = keys & NUMBER, np.empty(len(keys), np.uint32)
    ranks[slots] = np.arange(len(keys))
    numbers, own = edges.slot_numbers[slots], ranks[partition.own_slots(edges)]
    keys += numbers - slots

    ends = (own.astype(np.int64) << 32).repeat(edges.degrees) | (ranks << 2)[edges.slots] | edges.weights
    ends.sort()
    neighbors, directions = ends.astype(np.uint32) >> 2, ends.astype(np.uint8) & 3
    offsets = np.zeros(len(keys) + 1, np.int64)
    offsets[own + 1] = edges.degrees

    out = partition.edges
    sources = np.arange(partition.size, dtype=np.uint32).repeat(out.degrees)
    looped = np.zeros(partition.size, bool)
    looped[sources[out.slots == sources + partition.own_slots(out).start]] = True

    owners = partition.owner(numbers).astype(np.int16)
    return Ranked(keys, owners, offsets.cumsum(), neighbors, directions, ranks, own, looped, partition.bounds)
