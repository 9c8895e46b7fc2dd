"""The search's sets of ranks, for compiled code. Each is a sorted list, and if it is ever tested, also a bitmap."""

from typing import NamedTuple

import numpy as np

from bsp.algorithms.matching.pattern import JOINED
from bsp.algorithms.matching.plan import Plan
from bsp.algorithms.matching.ranking import Ranked

SEARCH_COST = 16
"""About how many neighbours can be tested against a bitmap in the time of one binary search."""
ONE, SIX, LOW_SIX = np.uint64(1), np.uint64(6), np.uint64(63)


class Sets(NamedTuple):
    """Set s is `members[starts[s]:ends[s]]`. Roots have only a bitmap, but the first level's lists its members here."""

    members: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    bitmaps: np.ndarray


def make_sets(plan: Plan, roots: np.ndarray, possible: np.ndarray, seeds: np.ndarray, longest: int) -> Sets:
    """Room for `longest` members in each set that a level makes."""
    starts = len(seeds) + (longest + 1) * (np.arange(len(plan.parents)) - len(roots)).clip(min=0)
    ends, members = starts.copy(), np.empty(starts[-1] + longest + 1, np.uint32)
    starts[plan.choices[0]], members[: len(seeds)] = 0, seeds
    bitmaps = np.zeros((len(starts), len(possible) // 64 + 1), np.uint64)
    for bitmap, mask in zip(bitmaps, roots, strict=False):
        packed = np.packbits(possible & mask != 0, bitorder="little")
        bitmap.view(np.uint8)[: len(packed)] = packed
    return Sets(members, starts, ends, bitmaps)


def holds(bitmaps: np.ndarray, s: int, rank: int) -> np.uint64:
    return bitmaps[np.uint64(s), np.uint64(rank) >> SIX] >> (np.uint64(rank) & LOW_SIX) & ONE


def mark(sets: Sets, s: int) -> None:
    for at in range(np.uint64(sets.starts[s]), np.uint64(sets.ends[s])):
        rank = np.uint64(sets.members[at])
        sets.bitmaps[np.uint64(s), rank >> SIX] |= ONE << (rank & LOW_SIX)


def unmark(sets: Sets, s: int) -> None:
    for at in range(np.uint64(sets.starts[s]), np.uint64(sets.ends[s])):
        sets.bitmaps[np.uint64(s), np.uint64(sets.members[at]) >> SIX] = 0


def seek(ranks: np.ndarray, start: int, end: int, least: int) -> int:
    """The first position in the sorted `ranks[start:end]` that holds `least` or more."""
    if start == end or ranks[np.uint64(start)] >= least:
        return start
    if ranks[np.uint64(end - 1)] < least:
        return end
    size = end - start
    while size > 1:
        half = size >> 1
        start += half * (ranks[np.uint64(start + half)] < least)
        size -= half
    return start + 1


def intersect(plan: Plan, graph: Ranked, sets: Sets, s: int, v: int, low: int, high: int) -> int:
    """Make set s of its parent's members in [low, high) that are rightly joined to v. Returns the work that it took."""
    neighbors, members, parent, relation = graph.neighbors, sets.members, plan.parents[s], plan.relations[s]
    start = seek(neighbors, graph.offsets[v], graph.offsets[v + 1], low)
    end = seek(neighbors, start, graph.offsets[v + 1], high)
    out, work = np.uint64(sets.starts[s]), end - start
    searching = SEARCH_COST * (sets.ends[parent] - sets.starts[parent])
    if parent >= plan.first_set[0] and searching < work:
        work = searching
        for at in range(sets.starts[parent], sets.ends[parent]):
            start = seek(neighbors, start, end, members[at])
            if start < end and neighbors[start] == members[at] and relation >> graph.directions[start] & 1:
                members[out] = members[at]
                out += ONE
    elif relation == JOINED:
        for edge in range(np.uint64(start), np.uint64(end)):  # without a branch to mispredict
            members[out] = rank = neighbors[edge]
            out += holds(sets.bitmaps, parent, rank)
    else:
        for edge in range(np.uint64(start), np.uint64(end)):
            members[out] = rank = neighbors[edge]
            out += holds(sets.bitmaps, parent, rank) & np.uint64(relation >> graph.directions[edge])
    sets.ends[s] = out
    return work
