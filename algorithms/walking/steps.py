"""Kernels that advance the walkers on one peer until each has ended, or needs a vertex of another host.

A walker is a row of integers. Those of a group take a step in turn, so that their cache misses overlap.

node2vec's steps are sampled by rejection, as in KnightKing (Yang and others, 2019), which needs no table for each pair
of edges. The way back is weighed exactly. Any other edge is proposed by its weight and accepted with a probability
that depends on whether the previous vertex has an edge to the same target; for that the walker visits that vertex's
owner, unless its random number settles the matter either way.
"""

from typing import Any, NamedTuple

import numpy as np

import bsp
from bsp.algorithms.walking.choices import Choices, edge_at, edges_to, target_of, weight_before

WALK, PLACE, STEP, PREVIOUS, CURRENT, PROPOSAL, TRIAL = range(7)
"""The fields of a walker. It is handled on the host of PLACE. Only node2vec's have the fields from PREVIOUS on.
A visit has the first three."""
ENDED = -1
"""The PLACE of a walker that has ended."""
GROUP = 512


class Rules(NamedTuple):
    length: int
    p: float
    q: float
    seed: int
    first_walk: int
    """A walker's WALK counts from this one."""


def new_walkers(rules: Rules, walks: np.ndarray, starts: np.ndarray, kind: str) -> np.ndarray:
    walkers: np.ndarray = np.zeros((len(walks), PREVIOUS if rules.p == rules.q == 1 else TRIAL + 1), kind)
    walkers[:, WALK], walkers[:, PLACE], walkers[:, PREVIOUS:TRIAL] = walks, starts, bsp.NO_VERTEX
    return walkers


@bsp.kernel
def advance(choices: Choices, rules: Rules, walkers: np.ndarray, visits: np.ndarray) -> tuple[int, int]:
    """Log the walkers' visits, until `visits` is full. Those that have not ended then stand first in `walkers`.

    Returns how many they are, and how many visits there were.
    """
    choices, walkers, visits = bsp.unowned((choices, walkers, visits))
    size, group = np.uint64(len(choices.offsets) - 1), np.empty((GROUP, walkers.shape[1]), walkers.dtype)
    scratch = np.empty(GROUP), np.empty(GROUP, np.int64)
    here, taken, count, left, logged = bsp.unowned(group), 0, 0, 0, 0
    while (count or taken < len(walkers)) and logged + GROUP <= len(visits):
        while count < GROUP and taken < len(walkers):
            copy_row(walkers, taken, here, count)
            taken, count = taken + 1, count + 1
        staying = 0
        for at in range(count):
            if np.uint64(here[at, PLACE] - choices.first) < size:
                if staying < at:
                    copy_row(here, at, here, staying)
                staying += 1
            elif here[at, PLACE] != ENDED:
                copy_row(here, at, walkers, left)
                left += 1
        count = staying
        if walkers.shape[1] == PREVIOUS:
            logged += first_order_steps(choices, rules, here[:count], scratch, visits[logged:])
        else:
            logged += second_order_steps(choices, rules, here[:count], visits[logged:])
    for at in range(count):
        copy_row(here, at, walkers, left)
        left += here[at, PLACE] != ENDED
    for at in range(taken, len(walkers)):
        copy_row(walkers, at, walkers, left)
        left += 1
    return left, logged


def copy_row(rows: np.ndarray, at: int, out: np.ndarray, to: int) -> None:
    """As many fields as `out` has. Most have three, for which a loop would take several times as long."""
    row, copy = rows[np.uint64(at)], out[np.uint64(to)]
    copy[WALK], copy[PLACE], copy[STEP] = row[WALK], row[PLACE], row[STEP]
    for field in range(PREVIOUS, len(copy)):
        copy[field] = row[field]


def draw(rules: Rules, walker: np.ndarray, which: int) -> float:
    return bsp.uniform(rules.seed, walker[STEP], rules.first_walk + walker[WALK], which)


def first_order_steps(choices: Choices, rules: Rules, walkers: np.ndarray, scratch: Any, visits: np.ndarray) -> int:
    """Returns how many visits it has logged. What a loop reads was prefetched by the one before."""
    fractions, edges = scratch
    for at in range(len(walkers)):  # by itself, so that it uses vector instructions
        fractions[at] = bsp.uniform(rules.seed, walkers[at, STEP], rules.first_walk + walkers[at, WALK], 0)
    for at in range(len(walkers)):
        copy_row(walkers, at, visits, at)
        start, end = row_of(choices, walkers[at])
        if walkers[at, STEP] == rules.length or weight_before(choices, start, end) == 0:
            edges[at] = ENDED
        else:
            edges[at] = edge_at(choices, start, start, end, fractions[at])
        bsp.prefetch(choices.slots, edges[at])
    for at in range(len(walkers)):
        walkers[at, PLACE] = ENDED if edges[at] == ENDED else target_of(choices, edges[at])
        walkers[at, STEP] += 1
        bsp.prefetch(choices.offsets, walkers[at, PLACE] - choices.first)
    return len(walkers)


def second_order_steps(choices: Choices, rules: Rules, walkers: np.ndarray, visits: np.ndarray) -> int:
    """The same for node2vec, where a step may take several calls."""
    logged = 0
    for at in range(len(walkers)):
        bsp.prefetch(choices.offsets, walkers[min(at + 16, len(walkers) - 1), PLACE] - choices.first)
        start, end = row_of(choices, walkers[min(at + 8, len(walkers) - 1)])
        bsp.prefetch(choices.slots, (start + end) >> 1)
        copy_row(walkers, at, visits, logged)
        if walkers[at, PROPOSAL] == bsp.NO_VERTEX:
            logged += walkers[at, TRIAL] == 0
            propose(choices, rules, walkers[at])
        else:
            judge(choices, rules, walkers[at])
    return logged


def row_of(choices: Choices, walker: np.ndarray) -> tuple[int, int]:
    row = np.uint64(walker[PLACE] - choices.first)
    return choices.offsets[row], choices.offsets[row + np.uint64(1)]


def propose(choices: Choices, rules: Rules, walker: np.ndarray) -> None:
    """At the current vertex: go back, go on, or take a proposal to the previous vertex."""
    previous, which, walker[CURRENT] = walker[PREVIOUS], 3 * int(walker[TRIAL]), walker[PLACE]
    start, end = row_of(choices, walker)
    total = weight_before(choices, start, end)
    if walker[STEP] == rules.length or total == 0:
        return accept(walker, ENDED)
    if target_of(choices, start) == target_of(choices, end - 1):
        return accept(walker, target_of(choices, start))
    low, high = edges_to(choices, start, end, previous)
    before, through = weight_before(choices, start, low), weight_before(choices, start, high)
    ceiling, after = max(1.0, 1 / rules.q), total - through
    back = (through - before) / (rules.p * ceiling)
    point = draw(rules, walker, which) * (before + after + back)
    if point >= before + after:
        return accept(walker, previous)
    low, high = (start, low) if point < before else (high, end)
    proposal = target_of(choices, edge_at(choices, start, low, high, draw(rules, walker, which + 1)))
    if walker[STEP] == 0 or draw(rules, walker, which + 2) * ceiling < min(1.0, 1 / rules.q):
        return accept(walker, proposal)
    walker[PLACE], walker[PROPOSAL] = previous, proposal


def judge(choices: Choices, rules: Rules, walker: np.ndarray) -> None:
    """At the previous vertex. A proposal that comes this far stands only if it is of the kind that q favours."""
    start, end = row_of(choices, walker)
    proposal, walker[PROPOSAL] = walker[PROPOSAL], bsp.NO_VERTEX
    low, high = edges_to(choices, start, end, proposal)
    if (low < high) == (rules.q > 1):
        return accept(walker, proposal)
    walker[PLACE] = walker[CURRENT]
    walker[TRIAL] += 1


def accept(walker: np.ndarray, vertex: int) -> None:
    walker[PREVIOUS], walker[PLACE], walker[TRIAL] = walker[CURRENT], vertex, 0
    walker[STEP] += 1
