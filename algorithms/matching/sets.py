"""The search's sets of ranks, for compiled code. Each is a list in order of key, and if it is ever tested, a bitmap.

A set that comes from another peer may have members that have no slot here. Such a *guest* gets a rank after those of
the slots, under which its key and owner are kept. It is nobody's neighbour here, and is in no bitmap.
"""

from typing import NamedTuple

import numpy as np

from bsp.algorithms.matching.pattern import BITS, JOINED
from bsp.algorithms.matching.plan import Plan
from bsp.algorithms.matching.ranking import Ranked

SEARCH_COST = 16
"""About how many neighbours can be tested against a bitmap in the time of one binary search."""
LEAST_KEY, NO_KEY = 0, 2**63 - 1
ONE, SIX, LOW_SIX = np.uint64(1), np.uint64(6), np.uint64(63)


class Sets(NamedTuple):
    """Set s is `members[starts[s]:ends[s]]`. Roots have only a bitmap, but the first level's lists its members here."""

    members: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    bitmaps: np.ndarray
    keys: np.ndarray
    """By rank, as is `owners`. A guest at `members[i]` has the rank `first_guest + i`."""
    owners: np.ndarray
    first_guest: int


def make_sets(plan: Plan, roots: np.ndarray, graph: Ranked, possible: np.ndarray, longest: int) -> Sets:
    """Room for `longest` members in each set that a level makes."""
    seeds = np.sort(graph.own[possible[graph.own] & BITS[plan.order[0]] != 0])
    starts = (longest + 1) * (np.arange(len(plan.parents)) - len(roots)).clip(min=0)
    ends, room = starts.copy(), starts[-1] + longest + 1
    members = np.empty(room + len(seeds), np.uint32)
    starts[plan.choices[0]], ends[plan.choices[0]], members[room:] = room, len(members), seeds
    bitmaps = np.zeros((len(starts), len(possible) // 64 + 1), np.uint64)
    for bitmap, mask in zip(bitmaps, roots, strict=False):
        packed = np.packbits(possible & mask != 0, bitorder="little")
        bitmap.view(np.uint8)[: len(packed)] = packed
    keys, owners = (np.concatenate([known, np.empty(room, known.dtype)]) for known in (graph.keys, graph.owners))
    return Sets(members, starts, ends, bitmaps, keys, owners, len(possible))


def holds(bitmaps: np.ndarray, s: int, rank: int) -> np.uint64:
    return bitmaps[np.uint64(s), np.uint64(rank) >> SIX] >> (np.uint64(rank) & LOW_SIX) & ONE


def mark(sets: Sets, s: int) -> None:
    for at in range(np.uint64(sets.starts[s]), np.uint64(sets.ends[s])):
        rank = np.uint64(min(sets.members[at], sets.first_guest))  # all guests share a spare bit
        sets.bitmaps[np.uint64(s), rank >> SIX] |= ONE << (rank & LOW_SIX)


def unmark(sets: Sets, s: int) -> None:
    for at in range(np.uint64(sets.starts[s]), np.uint64(sets.ends[s])):
        sets.bitmaps[np.uint64(s), np.uint64(min(sets.members[at], sets.first_guest)) >> SIX] = 0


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


def seek_key(sets: Sets, start: int, end: int, least: int) -> int:
    """The first position in `sets.members[start:end]` whose key is `least` or more."""
    keys, members = sets.keys, sets.members
    if start == end or least == LEAST_KEY or keys[members[np.uint64(start)]] >= least:
        return start
    if least == NO_KEY or keys[members[np.uint64(end - 1)]] < least:
        return end
    size = end - start
    while size > 1:
        half = size >> 1
        start += half * (keys[members[np.uint64(start + half)]] < least)
        size -= half
    return start + 1


def has_key(sets: Sets, start: int, end: int, key: int) -> bool:
    at = seek_key(sets, start, end, key)
    return at < end and sets.keys[sets.members[at]] == key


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
            if members[at] >= sets.first_guest:
                continue
            start = seek(neighbors, start, end, members[at])
            if start < end and neighbors[start] == members[at] and relation >> graph.directions[start] & 1:
                members[out] = members[at]
                out += ONE
    elif relation == JOINED and plan.counted[s]:
        for edge in range(np.uint64(start), np.uint64(end)):
            out += holds(sets.bitmaps, parent, neighbors[edge])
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
