"""Turns a pattern into the sets that the search keeps.

The search chooses one vertex at each *level*. Each choice narrows the sets that later levels will choose from: a set
is its parent set, intersected with the chosen vertex's neighbours. Levels that need equal sets share one.
"""

import math
from collections.abc import Sequence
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
    parents: np.ndarray
    """For each set, the set that it narrows. The fields below also have an entry for each set."""
    relations: np.ndarray
    """How a member must be joined to the chosen vertex."""
    users: np.ndarray
    """A level whose bounds apply to the set, or -1 for an anti-edge's set, which has none and may be empty."""
    last_use: np.ndarray
    marked: np.ndarray
    """Whether membership is ever tested, for which the set needs a bitmap."""


class SetDefinition(NamedTuple):
    """Sets with equal definitions are equal."""

    level: int
    parent: int
    relation: int
    bounds: tuple[bool, ...] | None


def make_plan(
    relations: np.ndarray, labels: Sequence[str | None], possible: np.ndarray, unique: bool, counting: bool
) -> tuple[Plan, np.ndarray]:
    """The plan, and for each root the mask that selects its members from `possible`."""
    size = len(relations)
    masks, counts = np.unique(possible[possible != 0], return_counts=True)
    holds = masks & BITS[:size, None] != 0  # by pattern vertex and distinct mask
    order = _order(adjacency(relations), holds @ counts)
    relations, holds = relations[np.ix_(order, order)], holds[order]
    joined = adjacency(relations)
    bounds = symmetry.orbits(relations, [labels[u] for u in order]) if unique else np.zeros_like(joined)

    kinds = [row.tobytes() for row in holds]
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
                definition = SetDefinition(
                    level, int(choices[later]), row[later], tuple(bounds[later, : level + 1].tolist())
                )
                choices[later] = set_for(definition, later)
            elif row[later] != ANY:
                anti_edges[later, level] = set_for(SetDefinition(level, len(roots) - 1, JOINED & ~row[later], None), -1)
        first_set.append(len(users))

    made_at, parents, wanted = np.array(
        [(-1, NO_SET, 0)] * len(roots) + [definition[:3] for definition in numbers]
    ).T.copy()
    last_use, marked = np.full(len(users), -1), np.zeros(len(users), bool)
    has_anti_edge = np.nonzero(anti_edges != NO_SET)
    for tested, levels in (
        (parents[len(roots) :], made_at[len(roots) :]),
        (anti_edges[has_anti_edge], has_anti_edge[0]),
    ):
        marked[tested] = True
        np.maximum.at(last_use, tested, levels)
    np.maximum.at(last_use, choices, np.arange(size))

    may_collide = np.tril((holds @ holds.T) & ~joined & ~bounds, -1)
    depth = _first_equivalent(choices, bounds, anti_edges) if counting else size
    # Going up keeps a clique's sets small. Otherwise it is better to mark the hub's neighbours and scan the others'.
    ascending = bool(joined.sum() == size * (size - 1))
    by_level, by_set = (choices, bounds, may_collide, anti_edges), (parents, wanted, np.array(users), last_use, marked)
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
