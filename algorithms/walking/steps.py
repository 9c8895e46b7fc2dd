"""Kernels that advance the walkers on one peer until each has ended, or needs a vertex of another peer.

A walker is a row of integers. All of them take one step before any takes the next, so that their cache misses overlap.

node2vec's steps are sampled by rejection, as in KnightKing (Yang and others, 2019), which needs no table for each pair
of edges. The way back is weighed exactly. Any other edge is proposed by its weight and accepted with a probability
that depends on whether the previous vertex has an edge to the same target; for that the walker visits that vertex's
owner, unless its random number settles the matter either way.
"""

from typing import NamedTuple

import numpy as np

import bsp
from bsp.algorithms.walking.choices import Choices, edge_at, edges_to, target_of, weight_before

WALK, PLACE, STEP, PREVIOUS, CURRENT, PROPOSAL, TRIAL = range(7)
"""The fields of a walker. It is handled by the owner of PLACE. Only node2vec's have the fields from PREVIOUS on.
A visit has the first two."""
ENDED = -1
"""As a PLACE."""
LEAST_LOG = 1 << 16


class Rules(NamedTuple):
    length: int
    p: float
    q: float
    seed: int
    first_walk: int
    """A walker's WALK counts from this one."""


def new_walkers(rules: Rules, walks: np.ndarray, starts: np.ndarray, kind: type) -> np.ndarray:
    walkers: np.ndarray = np.zeros((len(walks), PREVIOUS if rules.p == rules.q == 1 else TRIAL + 1), kind)
    walkers[:, WALK], walkers[:, PLACE], walkers[:, PREVIOUS:TRIAL] = walks, starts, bsp.NO_VERTEX
    return walkers


@bsp.kernel
def advance(choices: Choices, first: int, rules: Rules, walkers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the walkers that have not ended, and the visits of each in order. Overwrites `walkers`."""
    choices, size, count = bsp.unowned(choices), np.uint64(len(choices.offsets) - 1), len(walkers)
    visits, logged = np.empty((max(8 * count, LEAST_LOG), 2), walkers.dtype), 0
    waiting, left, here = np.empty_like(walkers), 0, bsp.unowned(walkers)
    while count and logged + count <= len(visits):
        if walkers.shape[1] == PREVIOUS:
            logged += first_order_steps(choices, first, rules, here[:count], bsp.unowned(visits)[logged:])
        else:
            logged += second_order_steps(choices, first, rules, here[:count], bsp.unowned(visits)[logged:])
        staying = 0
        for at in range(count):  # without a branch to mispredict
            place = here[at, PLACE]
            copy_row(here, at, bsp.unowned(waiting), left)
            copy_row(here, at, here, staying)
            stays = np.uint64(place - first) < size
            staying, left = staying + int(stays), left + int((not stays) & (place != ENDED))
        count = staying
    for at in range(count):
        copy_row(here, at, waiting, left + at)
    return waiting[: left + count], visits[:logged]


def copy_row(rows: np.ndarray, at: int, out: np.ndarray, to: int) -> None:
    """Most rows have two or three fields, for which a loop would take several times as long."""
    row, copy = rows[np.uint64(at)], out[np.uint64(to)]
    copy[0], copy[1] = row[0], row[1]
    if len(row) == 3:
        copy[2] = row[2]
    else:
        for field in range(2, len(row)):
            copy[field] = row[field]


@bsp.kernel
def grouped(rows: np.ndarray, field: int, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort rows, stably, by which range of `bounds` a field lies in. Returns them, and where each range ends."""
    ranges, cursors, out = np.empty(len(rows), np.uint32), np.zeros(len(bounds), np.int64), np.empty_like(rows)
    for at in range(len(rows)):
        low, width = 0, len(bounds) - 1
        while width > 1:
            low, width = low + (width >> 1) * (bounds[low + (width >> 1)] <= rows[at, field]), width - (width >> 1)
        ranges[at] = low
        cursors[np.uint64(low + 1)] += 1
    for at in range(1, len(cursors)):
        cursors[at] += cursors[at - 1]
    for at, part in enumerate(ranges):
        copy_row(bsp.unowned(rows), at, bsp.unowned(out), cursors[part])
        cursors[part] += 1
    return out, cursors[:-1]


def draw(rules: Rules, walker: np.ndarray, which: int) -> float:
    return bsp.uniform(rules.seed, walker[STEP], rules.first_walk + walker[WALK], which)


def first_order_steps(choices: Choices, first: int, rules: Rules, walkers: np.ndarray, visits: np.ndarray) -> int:
    """Returns how many visits it has logged."""
    edges = np.empty(len(walkers), np.int64)
    for at in range(len(walkers)):
        bsp.prefetch(choices.offsets, walkers[np.uint64(min(at + 16, len(walkers) - 1)), PLACE] - first)
        visits[at, WALK], visits[at, PLACE] = walkers[at, WALK], walkers[at, PLACE]
        start, end = row_of(choices, first, walkers[at])
        if walkers[at, STEP] == rules.length or weight_before(choices, start, end) == 0:
            edges[at] = ENDED
        else:
            edges[at] = edge_at(choices, start, start, end, draw(rules, walkers[at], 0))
    for at, edge in enumerate(edges):
        bsp.prefetch(choices.slots, edges[np.uint64(min(at + 32, len(edges) - 1))])
        walkers[at, PLACE] = ENDED if edge == ENDED else target_of(choices, edge)
        walkers[at, STEP] += 1
    return len(walkers)


def second_order_steps(choices: Choices, first: int, rules: Rules, walkers: np.ndarray, visits: np.ndarray) -> int:
    """The same for node2vec, where a step may take several calls."""
    logged = 0
    for at in range(len(walkers)):
        bsp.prefetch(choices.offsets, walkers[min(at + 16, len(walkers) - 1), PLACE] - first)
        start, end = row_of(choices, first, walkers[min(at + 8, len(walkers) - 1)])
        bsp.prefetch(choices.slots, (start + end) >> 1)
        visits[logged, WALK], visits[logged, PLACE] = walkers[at, WALK], walkers[at, PLACE]
        if walkers[at, PROPOSAL] == bsp.NO_VERTEX:
            logged += walkers[at, TRIAL] == 0
            propose(choices, first, rules, walkers[at])
        else:
            judge(choices, first, rules, walkers[at])
    return logged


def row_of(choices: Choices, first: int, walker: np.ndarray) -> tuple[int, int]:
    return choices.offsets[np.uint64(walker[PLACE] - first)], choices.offsets[np.uint64(walker[PLACE] - first + 1)]


def propose(choices: Choices, first: int, rules: Rules, walker: np.ndarray) -> None:
    """At the current vertex: go back, go on, or take a proposal to the previous vertex."""
    previous, which, walker[CURRENT] = walker[PREVIOUS], 3 * int(walker[TRIAL]), walker[PLACE]
    start, end = row_of(choices, first, walker)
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


def judge(choices: Choices, first: int, rules: Rules, walker: np.ndarray) -> None:
    """At the previous vertex. A proposal that comes this far stands only if it is of the kind that q favours."""
    start, end = row_of(choices, first, walker)
    proposal, walker[PROPOSAL] = walker[PROPOSAL], bsp.NO_VERTEX
    low, high = edges_to(choices, start, end, proposal)
    if (low < high) == (rules.q > 1):
        return accept(walker, proposal)
    walker[PLACE] = walker[CURRENT]
    walker[TRIAL] += 1


def accept(walker: np.ndarray, vertex: int) -> None:
    walker[PREVIOUS], walker[PLACE], walker[TRIAL] = walker[CURRENT], vertex, 0
    walker[STEP] += 1
