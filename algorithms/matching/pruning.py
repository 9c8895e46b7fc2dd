"""Rules out candidates before the search: by loops, by degree, and by dual simulation."""

import numpy as np

import bsp
from bsp.algorithms.matching.pattern import APART, BITS, JOINED, adjacency, as_masks
from bsp.algorithms.matching.ranking import Ranked

WORTHWHILE = 0.02
"""Pruning stops once a pass changes less than this share of the candidates. The search is right without it."""


async def candidates(peer: bsp.Peer, graph: Ranked, relations: np.ndarray, by_label: np.ndarray) -> np.ndarray:
    """For every vertex of the graph, by rank, a mask of the pattern vertices that it might stand for."""
    loops, joined = relations.diagonal(), adjacency(relations)
    masks = by_label & np.where(graph.looped, as_masks(loops & JOINED != 0), as_masks(loops & APART != 0))
    possible = np.zeros(len(graph.numbers), np.int64)
    ranks, masks = graph.own[masks != 0], masks[masks != 0]
    changed = np.ones(len(ranks), bool)
    while True:
        reports = await peer.all_gather((ranks[changed], masks[changed]))
        for their_ranks, their_masks in reports:
            possible[their_ranks] = their_masks
        if sum(len(their_ranks) for their_ranks, _ in reports) <= WORTHWHILE * np.count_nonzero(possible):
            return possible
        ranks = ranks[masks != 0]
        masks = possible[ranks]
        _refine(graph, relations, joined, possible, ranks, masks)
        changed = masks != possible[ranks]


@bsp.kernel
def _refine(
    graph: Ranked, relations: np.ndarray, joined: np.ndarray, possible: np.ndarray, ranks: np.ndarray, masks: np.ndarray
) -> None:
    """Keep a pattern vertex in a mask only if the vertex has enough neighbours, and a fit one for each of its edges."""
    offered = np.zeros(4, np.int64)  # by direction bits
    for index, v in enumerate(ranks):
        offered[1] = offered[2] = offered[3] = spare = 0
        for edge in range(graph.offsets[v], graph.offsets[v + 1]):
            mask = possible[graph.neighbors[edge]]
            offered[graph.directions[edge]] |= mask
            spare += mask != 0
        for u in range(len(relations)):
            if masks[index] & BITS[u]:
                needed, satisfied = 0, 0
                for w in range(len(relations)):
                    if joined[u, w]:
                        fit = 0
                        for state in range(1, 4):
                            fit |= offered[state] >> w & relations[u, w] >> state & 1
                        needed, satisfied = needed + 1, satisfied + fit
                if min(satisfied, spare) < needed:
                    masks[index] &= ~BITS[u]
