"""The graph as the search sees it: vertices renumbered by degree, so that a bound on ranks cuts off the hubs."""

from typing import NamedTuple

import numpy as np

import bsp


class Ranked(NamedTuple):
    """Every peer knows each vertex's rank and owner, but has only its own vertices' edges."""

    numbers: np.ndarray
    """By rank, as are `owners`, `degrees` and `offsets`."""
    owners: np.ndarray
    degrees: np.ndarray
    offsets: np.ndarray
    """The rows of other peers' vertices are empty."""
    neighbors: np.ndarray
    """Ranks, ascending in each row."""
    directions: np.ndarray
    own: np.ndarray
    """The rank of each vertex here."""
    looped: np.ndarray
    """Whether each vertex here has a loop."""


async def ranked(peer: bsp.Peer) -> Ranked:
    """Built at the first call, and kept with the graph."""
    edges = await peer.partition.simple_edges()
    kept = edges.derived(_shelf)
    if not all(await peer.all_gather(bool(kept))):  # after a failure, only some peers may have it
        if peer.partition.num_vertices >= 2**30:
            raise bsp.InputError("match takes graphs of fewer than 2^30 vertices")
        degrees = np.concatenate(await peer.all_gather(edges.degrees.astype(np.int32)))
        kept[:] = [_rank(peer.partition, edges, degrees)]
    return kept[0]


def _shelf(edges: bsp.Adjacency) -> list[Ranked]:
    return []


def _rank(partition: bsp.Partition, edges: bsp.Adjacency, degrees: np.ndarray) -> Ranked:
    numbers = np.argsort(degrees, kind="stable")
    ranks = np.empty_like(numbers)
    ranks[numbers] = np.arange(len(numbers))
    own = ranks[partition.numbers]
    keys = (own << 32).repeat(edges.degrees) | (ranks[edges.slot_numbers] << 2)[edges.slots] | edges.weights
    keys.sort()
    offsets = np.zeros(len(numbers) + 1, np.int64)
    offsets[own + 1] = edges.degrees

    out = partition.edges
    sources = np.arange(partition.size, dtype=np.uint32).repeat(out.degrees)
    looped = np.zeros(partition.size, bool)
    looped[sources[out.slots == sources + partition.own_slots(out).start]] = True

    owners = partition.owner(numbers).astype(np.int16)
    neighbors, directions = keys.astype(np.uint32) >> 2, keys.astype(np.uint8) & 3
    return Ranked(numbers, owners, degrees[numbers], offsets.cumsum(), neighbors, directions, own, looped)
