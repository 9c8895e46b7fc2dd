"""Rules out candidates before the search: by loops, by degree, and by dual simulation."""

import numpy as np

import bsp
from bsp.algorithms.matching.pattern import APART, BITS, JOINED, adjacency, as_masks
from bsp.algorithms.matching.ranking import Ranked

WORTHWHILE = 0.02
"""Pruning stops once a pass changes less than this share of the candidates. The search is right without it."""


async def candidates(
    peer: bsp.Peer, edges: bsp.Adjacency, graph: Ranked, relations: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """For each rank, a mask of the pattern vertices that it might stand for. `allowed` has one for each vertex here."""
    loops, needed = relations.diagonal(), as_masks(adjacency(relations))
    # By pattern vertex and direction bits, the pattern vertices to which it may be joined in that way.
    accepts = as_masks(relations[:, None, :] >> np.arange(4)[:, None] & 1)
    masks = allowed & np.where(graph.looped, as_masks(loops & JOINED != 0), as_masks(loops & APART != 0))
    possible, changed = np.empty(len(graph.keys), np.int64), np.count_nonzero(masks)
    while True:
        possible[graph.ranks] = await edges.mirrors(peer).broadcast(masks)
        changes, remaining = await peer.total(np.array([changed, np.count_nonzero(masks)]))
        if changes <= WORTHWHILE * remaining:
            return possible
        masks = _refined(graph, needed, accepts, possible)
        changed = np.count_nonzero(masks != possible[graph.own])


@bsp.kernel
def _refined(graph: Ranked, needed: np.ndarray, accepts: np.ndarray, possible: np.ndarray) -> np.ndarray:
    """Keep a pattern vertex in a mask only if the vertex has enough neighbours, and a fit one for each of its edges."""
    graph = bsp.unowned(graph)
    masks = np.empty(len(graph.own), np.int64)
    for index, v in enumerate(graph.own):
        masks[index] = possible[v]
        if not masks[index]:
            continue
        only_out = only_in = both_ways = spare = 0
        for edge in range(np.uint64(graph.offsets[v]), np.uint64(graph.offsets[v + 1])):
            mask, direction = possible[graph.neighbors[edge]], graph.directions[edge]
            only_out |= mask * (direction == 1)
            only_in |= mask * (direction == 2)
            both_ways |= mask * (direction == 3)
            spare += mask != 0
        for u in range(len(needed)):
            if masks[index] & BITS[u]:
                offered = only_out & accepts[u, 1] | only_in & accepts[u, 2] | both_ways & accepts[u, 3]
                if needed[u] & ~offered or spare < bsp.count_ones(np.uint64(needed[u])):
                    masks[index] &= ~BITS[u]
    return masks
