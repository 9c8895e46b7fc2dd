"""Leiden's two phases on one level: local moving, and refinement.

A peer moves its vertices one after another, in place, and sees those of other peers as they were at the last exchange.
A sweep is cut into turns with an exchange between them, so that few neighbours move without seeing each other.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import bsp
from bsp.algorithms.communities.levels import Level, weight_at

MOST_TURNS = 4
MOST_SWEEPS = 32
TOLERANCE = 0.001
"""Moving ends with a sweep that adds less than this fraction to all that has been gained."""
GROWTH = 2.0
"""After the first sweep, no community may outgrow the largest by more than this factor in one sweep. Otherwise one
that has formed around hubs takes in whole regions before they have formed their own, which no later move undoes."""
HARMLESS_SHARE = 0.01
"""Up to this share of all strength, a community may grow freely."""
BLOCKS, LARGEST_BLOCK = 4096, 256
"""Vertices are shuffled in blocks, since in a wholly random order the rows of a large graph take twice as long."""


class Visit(NamedTuple):
    """What a kernel needs to visit some vertices of a level."""

    rows: tuple[Any, ...]
    first_slot: int
    strengths: np.ndarray
    order: np.ndarray
    price: float
    """Joining a group costs this times the strengths of the vertex and the group, and gains the edges between them."""
    touched: np.ndarray
    """Room for a value for each edge of a row."""


@dataclass
class Mover:
    """The state of one peer's search, across levels."""

    resolution: float
    total: float
    """The sum of all strengths."""
    seed: int
    shuffles: int = 0
    gained: float = 0.0

    async def move(self, level: Level, labels: np.ndarray) -> np.ndarray:
        """Move vertices to their best neighbouring communities. Returns the community of each slot.

        A vertex keeps the margin by which its community beat the next. Each neighbour that moves may use up twice the
        weight of its edge, and the vertex is visited again only once the margin is gone.
        """
        turns, limit = self._turns(level, self._order(level), await _turns_needed(level)), np.inf
        labels = await level.per_slot(labels)
        margins = np.zeros(len(labels), np.float32)
        margins[level.own] = -1
        for sweep in range(MOST_SWEEPS):
            gain = 0.0
            for visit in turns:
                names, groups, totals = await _groups_and_totals(level, labels)
                if sweep and visit is turns[0]:
                    limit = max(GROWTH * totals.max(initial=0), HARMLESS_SHARE * self.total)
                gain += move_vertices(visit, groups, totals, limit, margins)
                labels = await level.per_slot(names.take(groups[level.own]))
                await level.move_to_owners(margins)
            self.gained += (gain := await level.peer.total(gain))
            if gain <= TOLERANCE * self.gained:
                break
        return labels

    async def refine(self, level: Level, communities: np.ndarray) -> np.ndarray | None:
        """Cut the communities into connected parts, each labelled by a member; None if no two vertices gain by merging.

        Every vertex starts alone, and may join a neighbour's part once, if nobody has joined it before. Both the
        communities and the parts are given for each slot.
        """
        parts, willing = level.edges.slot_numbers.astype(communities.dtype), 0
        merged = np.zeros(len(parts), bool)
        # Hubs go first. Otherwise small neighbours would pin each of them, and contraction would merge few edges.
        order, degrees, count = self._order(level), level.edges.degrees, min(level.peer.count, 2)
        is_hub = degrees[order] * len(degrees) > 2 * len(level.edges.slots)
        for visit in self._turns(level, order[is_hub], count) + self._turns(level, order[~is_hub], count):
            leaving = np.zeros(len(level.strengths), bool)
            leaving[visit.order] = True
            unsettled = await level.per_slot(leaving & ~merged[level.own])  # these may leave as they are joined
            unsettled[level.own] = False
            names, groups, totals = await _groups_and_totals(level, parts)
            willing += merge_singles(visit, groups, totals, communities, unsettled, merged)
            parts = await level.per_slot(names.take(groups[level.own]))
            await level.move_to_owners(merged)
        return parts if await level.peer.total(willing) else None

    def _order(self, level: Level) -> np.ndarray:
        size = len(level.strengths)
        block = min(size // BLOCKS + 1, LARGEST_BLOCK)
        order = (self._permutation(level, -(-size // block))[:, None] * block + np.arange(block)).ravel()
        return order[order < size]

    def _turns(self, level: Level, order: np.ndarray, count: int) -> list[Visit]:
        """They are shuffled too, or two peers with one vertex each would always move them together."""
        turns, touched = np.array_split(order, count), np.empty(level.edges.degrees.max(initial=0) + 1, np.uint32)
        return [
            Visit(level.rows, level.own.start, level.strengths, turns[turn], self.resolution / self.total, touched)
            for turn in self._permutation(level, count)
        ]

    def _permutation(self, level: Level, count: int) -> np.ndarray:
        self.shuffles += 1
        return np.argsort(random_keys(self.seed, self.shuffles, level.peer.index, count))


async def _turns_needed(level: Level) -> int:
    """One for each tenth of the edges that join two peers, going by a sample."""
    sample = level.edges.slots[:: len(level.edges.slots) // 10_000 + 1]
    cut = np.count_nonzero((sample < level.own.start) | (sample >= level.own.stop))
    cut, sampled = await level.peer.total(np.array([cut, len(sample)]))
    return min(1 + 10 * cut // max(sampled, 1), MOST_TURNS)


async def _groups_and_totals(level: Level, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct labels that this peer sees, the group of each slot among them, and each one's total strength."""
    mirrors, groups = await bsp.Mirrors.of(level.peer, labels, level.bounds)
    totals = await mirrors.broadcast(await mirrors.reduce(level.strengths, "sum", groups[level.own]))
    return mirrors.numbers.astype(labels.dtype), groups, totals


@bsp.kernel
def random_keys(seed: int, shuffle: int, peer: int, count: int) -> np.ndarray:
    keys = np.empty(count)
    for at in range(count):
        keys[at] = bsp.uniform(seed, shuffle, peer, at)
    return keys


def _table(totals: np.ndarray) -> np.ndarray:
    """For each group and one more, the weight of a vertex's edges to it, and its total: both in one cache line."""
    table = np.zeros((len(totals) + 1, 2), np.float32)
    for group, total in enumerate(totals):
        table[group, 1] = total
    return table


@bsp.kernel
def move_vertices(visit: Visit, groups: np.ndarray, totals: np.ndarray, limit: float, margins: np.ndarray) -> float:
    """Updates the group and the margin of each slot. Returns the gain."""
    (offsets, slots, weights), touched = bsp.unowned(visit.rows), visit.touched
    table, nowhere, gained = _table(totals), len(totals), 0.0
    for row in visit.order:
        slot = visit.first_slot + row
        if margins[slot] >= 0:
            continue
        current, count = groups[slot], np.uint64(0)
        groups[slot], table[nowhere, 0] = nowhere, 1.0  # so that a loop touches no group
        if offsets[row + 1] - offsets[row] > len(totals):  # then it is quicker to list the groups afterwards
            for edge in bsp.edges_at(offsets, row):
                table[groups[slots[edge]], 0] += weight_at(weights, edge)
            for group in range(len(totals)):
                touched[count] = group
                count += np.uint64(table[group, 0] != 0)
        else:
            for edge in bsp.edges_at(offsets, row):
                touched[count] = group = groups[slots[edge]]
                count += np.uint64(table[group, 0] == 0)
                table[group, 0] += weight_at(weights, edge)
        strength, price = np.float32(visit.strengths[row]), np.float32(visit.price * visit.strengths[row])
        table[current, 1] -= strength
        most = staying = table[current, 0] - price * table[current, 1]
        best, second = current, min(most, np.float32(0))
        for group in touched[:count]:
            gain, table[group, 0] = table[group, 0] - price * table[group, 1], 0.0
            if gain > second and group != current:
                second = min(gain, most)
                if gain > most and table[group, 1] < limit:
                    best, most = group, gain
        groups[slot] = best
        table[best, 1] += strength
        if best != current:
            gained += most - staying
            for edge in bsp.edges_at(offsets, row):
                margins[slots[edge]] -= (
                    np.float32(2) * weight_at(weights, edge) * np.float32(groups[slots[edge]] != best)
                )
        margins[slot] = max(most - second, np.float32(0))
    return gained


@bsp.kernel
def merge_singles(
    visit: Visit,
    groups: np.ndarray,
    totals: np.ndarray,
    communities: np.ndarray,
    unsettled: np.ndarray,
    merged: np.ndarray,
) -> int:
    """Updates the group of each slot, and whether it has company. Returns how many vertices could gain by merging."""
    (offsets, slots, weights), touched = bsp.unowned(visit.rows), visit.touched
    table, willing = _table(totals), 0
    for row in visit.order:
        slot = visit.first_slot + row
        if merged[slot]:
            continue
        start, inside, count = np.uint64(offsets[row]), np.uint64(0), np.uint64(0)
        for edge in bsp.edges_at(offsets, row):
            touched[inside] = edge - start
            inside += np.uint64((communities[slots[edge]] == communities[slot]) & (slots[edge] != slot))
        for place in touched[:inside]:
            touched[count] = neighbour = slots[start + place]
            count += np.uint64(table[groups[neighbour], 0] == 0)
            table[groups[neighbour], 0] += weight_at(weights, start + place)
        price, best, most, could_gain = np.float32(visit.price * visit.strengths[row]), -1, np.float32(0), False
        for neighbour in touched[:count]:
            group = groups[neighbour]
            gain, table[group, 0] = table[group, 0] - price * table[group, 1], 0.0
            could_gain |= gain > 0
            if gain > most and not unsettled[neighbour]:
                best, most = neighbour, gain
        willing += could_gain
        if best >= 0:
            groups[slot], merged[slot], merged[best] = groups[best], True, True
            table[groups[best], 1] += visit.strengths[row]
    return willing
