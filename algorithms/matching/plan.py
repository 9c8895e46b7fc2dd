"""Turns a pattern into the sets that the search keeps.

The search chooses one vertex at each *level*. Each choice narrows the sets that later levels will choose from: a set
is its parent set, intersected with the chosen vertex's neighbours. Levels that need equal sets share one.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from bsp.algorithms.matching import symmetry
from bsp.algorithms.matching.pattern import ANY, BITS, JOINED, adjacency

NO_SET = -1


class Plan(NamedTuple):
    """Sets are numbered in order of the level that makes them. The *roots*, made by none, are the pruned candidates."""

    order: np.ndarray
    """The pattern vertex of each level."""
    depth: int
    """Levels from here on are interchangeable, and are counted without being chosen."""
    ascending: bool
    """Whether a choice that bounds a later one is its floor, or else its ceiling."""
    first_set: np.ndarray
    """Level l makes the sets `first_set[l]:first_set[l + 1]`."""
    choices: np.ndarray
    """The set that each level chooses from."""
    bounds: np.ndarray
    """By level and earlier level: whether that bounds it, to break a symmetry."""
    may_collide: np.ndarray
    """By level and earlier level: whether both could choose the same vertex, which a match forbids."""
    anti_edges: np.ndarray
    """By level and earlier level: the set of vertices that a forbidden edge between them rules out, or `NO_SET`."""
    tested: np.ndarray
    """By level: whether its choices are held for a test of the condition. The last level's are tested as matches."""
    parents: np.ndarray
    """For each set, the set that it narrows. The fields below also have an entry for each set."""
    relations: np.ndarray
    """How a member must be joined to the chosen vertex."""
    users: np.ndarray
    """A level whose bounds apply to the set, or -1 for an anti-edge's set, which has none and may be empty."""
    last_use: np.ndarray
    marked: np.ndarray
    """Whether membership is ever tested, for which the set needs a bitmap."""
    counted: np.ndarray
    """Whether only its size is ever used, so that its members need not be written."""


class SetDefinition(NamedTuple):
    """Sets with equal definitions are equal."""

    level: int
    parent: int
    relation: int
    bounds: tuple[bool, ...] | None
    tested_level: int | None = None
    """A test removes members, so a tested level shares its choices with no other."""


def overlaps(masks: np.ndarray, size: int) -> np.ndarray:
    """For each two pattern vertices, how many of these masks have both."""
    distinct, counts = np.unique(masks[masks != 0], return_counts=True)
    holds = (distinct & BITS[:size, None] != 0).astype(float)  # which NumPy multiplies quickly
    return (holds * counts @ holds.T).astype(np.int64)


def make_plan(
    relations: np.ndarray,
    labels: Sequence[Hashable],
    shared: np.ndarray,
    tests: Callable[[np.ndarray], np.ndarray],
    unique: bool,
    counting: bool,
) -> tuple[Plan, np.ndarray]:
    """The plan, and for each root the mask that selects its members from the candidates.

    `shared` is the `overlaps` of the whole graph's candidates, and `tests` says which levels of an order are tested.
    """
    size = len(relations)
    order = _order(adjacency(relations), shared.diagonal())
    relations, shared, tested = relations[np.ix_(order, order)], shared[np.ix_(order, order)], tests(order)
    joined = adjacency(relations)
    bounds = symmetry.orbits(relations, [labels[u] for u in order]) if unique else np.zeros_like(joined)

    kinds = [row.tobytes() for row in shared]  # equal only if the candidates are
    firsts = sorted({kinds.index(kind) for kind in kinds})
    roots = np.array([*BITS[order[firsts]], -1])
    choices = np.array([firsts.index(kinds.index(kind)) for kind in kinds])
    anti_edges, first_set = np.full((size, size), NO_SET), [len(roots)]
    numbers: dict[SetDefinition, int] = {}
    users = [-1] * len(roots)

    def set_for(definition: SetDefinition, user: int) -> int:
        if definition not in numbers:
            numbers[definition] = len(users)
            users.append(user)
        return numbers[definition]

    for level, row in enumerate(relations.tolist()):
        for later in range(level + 1, size):
            if joined[level, later]:
                window = tuple(bounds[later, : level + 1].tolist())
                private = later if tested[later] and not joined[level + 1 : later, later].any() else None
                definition = SetDefinition(level, int(choices[later]), row[later], window, private)
                choices[later] = set_for(definition, later)
            elif row[later] != ANY:
                anti_edges[later, level] = set_for(SetDefinition(level, len(roots) - 1, JOINED & ~row[later], None), -1)
        first_set.append(len(users))

    made_at, parents, wanted = np.array(
        [(-1, NO_SET, 0)] * len(roots) + [definition[:3] for definition in numbers]
    ).T.copy()
    last_use, marked = np.full(len(users), -1), np.zeros(len(users), bool)
    has_anti_edge = np.nonzero(anti_edges != NO_SET)
    for probed, levels in (
        (parents[len(roots) :], made_at[len(roots) :]),
        (anti_edges[has_anti_edge], has_anti_edge[0]),
    ):
        marked[probed] = True
        np.maximum.at(last_use, probed, levels)
    np.maximum.at(last_use, choices, np.arange(size))

    may_collide = np.tril((shared > 0) & ~joined & ~bounds, -1)
    first_untested = int(np.flatnonzero(tested).max(initial=0)) + 1
    depth = max(_first_equivalent(choices, bounds, anti_edges), first_untested) if counting else size
    # Going up keeps a clique's sets small. Otherwise it is better to mark the hub's neighbours and scan the others'.
    ascending = bool(joined.sum() == size * (size - 1))
    counted = np.zeros(len(users), bool)
    if depth < size and made_at[choices[depth]] == depth - 1:
        counted[choices[depth]] = not may_collide[depth].any() and (anti_edges[depth] == NO_SET).all()
    elif depth < size:  # one set is counted many times, less the chosen vertices that are in it
        marked[choices[depth]] |= may_collide[depth].any()
    by_level = choices, bounds, may_collide, anti_edges, tested
    by_set = parents, wanted, np.array(users), last_use, marked, counted
    return Plan(order, depth, ascending, np.array(first_set), *by_level, *by_set), roots


def symmetries(plan: Plan) -> int:
    """How many matches each one that the search finds stands for."""
    return math.prod((plan.bounds.sum(axis=0) + 1).tolist())


def _order(joined: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Start at the most selective vertex, and go on to the one most tied to those chosen. Leaves come last."""
    degrees = joined.sum(axis=1)
    order: list[int] = []
    ties, waiting = np.zeros_like(degrees), set(range(len(joined)))

    def cost(u: int) -> tuple[float, ...]:
        # A vertex whose neighbours are all chosen narrows nothing, and choosing it early would multiply the work.
        narrows_nothing = ties[u] == degrees[u] or degrees[u] == 1
        return narrows_nothing, -ties[u], candidates[u] / max(degrees[u], 1) ** 2, u

    while waiting:
        order.append(min((u for u in waiting if ties[u] or not order), key=cost))
        waiting.remove(order[-1])
        ties += joined[order[-1]]
    return np.array(order)


def _first_equivalent(choices: np.ndarray, bounds: np.ndarray, anti_edges: np.ndarray) -> int:
    """The first of the last levels that choose, in order, from one set: they can do so in (n choose k) ways."""
    first = last = len(choices) - 1
    while (
        first > 1
        and choices[first - 1] == choices[last]
        and bounds[first:, first - 1].all()
        and np.array_equal(bounds[first - 1, : first - 1], bounds[last, : first - 1])
        and np.array_equal(anti_edges[first - 1], anti_edges[last])
    ):
        first -= 1
    return max(first, 1)
