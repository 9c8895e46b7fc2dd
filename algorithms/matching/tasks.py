"""A *task* is a partial match with the sets that it still needs, as words:

    level, least key to choose, the keys chosen so far, then the size and the keys of each live set

Tasks go in batches, to which the receiver adds the slot of each word.
"""

from typing import NamedTuple

import numpy as np

import bsp
from bsp.algorithms.matching.plan import Plan
from bsp.algorithms.matching.ranking import NO_SLOT, NUMBER, Ranked
from bsp.algorithms.matching.sets import Sets, mark, seek, unmark

RELEASED = -1
"""As the least key: the task has passed its test, and has not yet been sent to the other owners of its choices."""
ANY_OWNER = -1


class Batch(NamedTuple):
    words: np.ndarray
    slots: np.ndarray
    """For each word that is a key, its slot here or `NO_SLOT`."""


class Chosen(NamedTuple):
    """The vertex of each level."""

    keys: np.ndarray
    ranks: np.ndarray
    """For a guest, the rank of the first slot with a greater key."""


def batch_of(edges: bsp.Adjacency, words: np.ndarray) -> Batch:
    words.flags.writeable = False  # as when they come from another peer, so one compiled search serves
    return Batch(words, edges.slots_of(words & NUMBER))


def choose(graph: Ranked, chosen: Chosen, level: int, key: int, rank: int) -> None:
    chosen.keys[level] = key
    chosen.ranks[level] = rank if rank < len(graph.keys) else seek(graph.keys, 0, len(graph.keys), key)


def pack(
    plan: Plan, sets: Sets, chosen: Chosen, level: int, least: int, owner: int, words: np.ndarray, first: int
) -> int:
    """Write a task at `first`, and return where it ends. Choices with no other use are cut to those of `owner`."""
    words[first], words[first + 1] = level, least
    for earlier in range(level):
        words[first + 2 + earlier] = chosen.keys[earlier]
    at = first + 2 + level
    for s in range(plan.first_set[0], plan.first_set[level]):
        if plan.last_use[s] >= level:
            is_whole = owner == ANY_OWNER or s != plan.choices[level] or plan.marked[s] or plan.last_use[s] > level
            out = np.uint64(at + 1)
            for member in range(np.uint64(sets.starts[s]), np.uint64(sets.ends[s])):
                rank = sets.members[member]
                words[out] = sets.keys[rank]
                out += np.uint64(is_whole or sets.owners[rank] == owner)
            words[at], at = np.int64(out) - at - 1, int(np.int64(out))
    return at


def unpack(plan: Plan, graph: Ranked, sets: Sets, chosen: Chosen, batch: Batch, first: int) -> int:
    """Restore the choices and sets of the task at `first`. Returns where the next one starts."""
    words, slots = batch
    level, at = words[first], first + 2
    for earlier in range(level):
        choose(graph, chosen, earlier, words[at], sets.first_guest if slots[at] == NO_SLOT else graph.ranks[slots[at]])
        at += 1
    for s in range(plan.first_set[0], plan.first_set[level]):
        if plan.last_use[s] >= level:
            if plan.marked[s]:
                unmark(sets, s)
            sets.ends[s] = sets.starts[s] + words[at]
            for member in range(np.uint64(sets.starts[s]), np.uint64(sets.ends[s])):
                at += 1
                slot = slots[np.uint64(at)]
                if slot != NO_SLOT:
                    sets.members[member] = graph.ranks[np.uint32(slot)]
                else:
                    guest = sets.first_guest + np.int64(member)
                    sets.members[member], sets.keys[guest] = guest, words[at]
                    sets.owners[guest] = seek(graph.bounds, 0, len(graph.bounds), (words[at] & NUMBER) + 1) - 1
            at += 1
            if plan.marked[s]:
                mark(sets, s)
    return at


@bsp.kernel
def choices_of(plan: Plan, words: np.ndarray, level: int) -> np.ndarray:
    """A row of vertex numbers for each choice that the tasks of one level have: those chosen so far, then that."""
    rows, count, first = np.empty((level + 1, len(words)), np.int64), 0, 0
    while first < len(words):
        start, stop, end = _choices(plan, words, first)
        for at in range(start, stop if words[first] == level else start):
            for earlier in range(level):
                rows[earlier, count] = words[first + 2 + earlier] & NUMBER
            rows[level, count] = words[at] & NUMBER
            count += 1
        first = end
    return rows[:, :count].T


@bsp.kernel
def release(plan: Plan, words: np.ndarray, level: int, passes: np.ndarray) -> np.ndarray:
    """The tasks of one level with only the choices that pass, and without those that have none left."""
    kept, size, row, first = np.empty(len(words), np.int64), 0, 0, 0
    while first < len(words):
        start, stop, end = _choices(plan, words, first)
        if words[first] == level:
            count = np.count_nonzero(passes[row : row + stop - start])
            out = size
            for at in range(first, end if count else first):
                kept[out] = RELEASED if at == first + 1 else count if at == start - 1 else words[at]
                out += not start <= at < stop or passes[row + at - start]
            size, row = out, row + stop - start
        first = end
    return kept[:size].copy()


def _choices(plan: Plan, words: np.ndarray, first: int) -> tuple[int, int, int]:
    """Where the choices of the task at `first` start and stop, and where the task ends."""
    level = words[first]
    at, start = first + 2 + level, 0
    for s in range(plan.first_set[0], plan.first_set[level]):
        if plan.last_use[s] >= level:
            start = at + 1 if s == plan.choices[level] else start
            at += 1 + words[at]
    return start, start + words[start - 1], at
