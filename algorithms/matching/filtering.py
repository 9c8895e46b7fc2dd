"""Tests a condition on one peer, each conjunct as early as it can be.

A conjunct on one vertex or one edge is tested on the whole graph, and rules out candidates before the search starts.
Any other is tested at the first level by which its vertices are chosen, on batches of partial matches, by Arrow. Where
edges are repeated, that is a join: one choice of edges has to satisfy all the conjuncts together.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

import bsp
from bsp.algorithms.matching import tables
from bsp.algorithms.matching.conditions import Conjunct, Having, Variable
from bsp.algorithms.matching.pattern import BITS
from bsp.algorithms.matching.tables import Fetched, PairTable

CHUNK = 1 << 16
"""About how many choices of edges are held at once, for each variable."""


class Combinations(NamedTuple):
    """Ways to satisfy the condition."""

    matches: np.ndarray
    """The position of each one's match in the batch."""
    rows: dict[str, np.ndarray]
    """For each variable so far, the row of its fetched values."""

    def taken(self, positions: np.ndarray) -> "Combinations":
        return Combinations(self.matches[positions], {name: rows[positions] for name, rows in self.rows.items()})


class Filter:
    def __init__(self, peer: bsp.Peer, having: Having, own: dict[str, PairTable], allowed: np.ndarray) -> None:
        self._peer, self._having, self._tables = peer, having, own
        self._joint = [conjunct for conjunct in having.conjuncts if len(conjunct.variables) > 1]
        self.allowed = allowed
        """For each vertex here, a mask of the pattern vertices that the condition leaves it."""

    @classmethod
    async def prepare(cls, peer: bsp.Peer, having: Having, of_vertices: Mapping[str, Any]) -> Self:
        partition, variables = peer.partition, having.variables.values()
        plain = {name: tables.decoded(column) for name, column in of_vertices.items()}
        whole: dict[bool | None, PairTable] = {None: PairTable(partition.numbers << 32, plain)}
        for directed in sorted({variable.directed for variable in variables if variable.is_edge}):
            whole[directed] = await tables.edge_table(partition, having.columns(of_edges=True), directed)

        own, allowed = {}, np.full(partition.size, -1)
        for variable in variables:
            pairs, columns = whole[variable.directed if variable.is_edge else None]
            table = PairTable(pairs, {name: columns[column] for name, column in variable.columns.items()})
            alone = [conjunct.condition for conjunct in having.conjuncts if conjunct.variables == {variable.name}]
            for condition in alone:
                table = table.taken(np.flatnonzero(condition.evaluate(table.columns)))
            if alone:
                for u, fits in zip(variable.ends, await _at_ends(partition, variable, table), strict=False):
                    allowed[~fits] &= ~BITS[u]
            own[variable.name] = table
        return cls(peer, having, own, allowed)

    @property
    def nbytes(self) -> int:
        """Variables without a condition of their own share their arrays."""
        arrays = {
            id(array): array for table in self._tables.values() for array in (table.pairs, *table.columns.values())
        }
        return sum(array.nbytes for array in arrays.values())

    def tested(self, order: np.ndarray) -> np.ndarray:
        """Whether each level of a search in this order has something to test."""
        tested = np.zeros(len(order), bool)
        tested[[self._level(c, order) for c in self._having.conjuncts if c in self._joint or self._has_edge(c)]] = True
        return tested

    async def passing(self, order: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Whether each row passes. A row has the numbers of the vertices chosen at the first levels."""
        level, passes = chosen.shape[1] - 1, np.zeros(len(chosen), bool)
        # An earlier conjunct is tested again if it has an edge, since it bears on the choice among repeated ones.
        due = [
            conjunct
            for conjunct in self._having.conjuncts
            if (self._level(conjunct, order) <= level and self._has_edge(conjunct))
            or (self._level(conjunct, order) == level and conjunct in self._joint)
        ]
        names = [name for name in self._tables if any(name in conjunct.variables for conjunct in due)]
        for choices in _join(passes, await self._fetch(names, order, chosen), due):
            passes[choices.matches] = True
        return passes

    async def with_edges(self, order: np.ndarray, chosen: np.ndarray) -> Iterator[tuple[np.ndarray, dict[str, Any]]]:
        """Batches of whole matches, one for each choice of edges that passes, with the columns of those edges."""
        fetched = await self._fetch(list(self._tables), order, chosen)
        edges = {name: values for name, values in fetched.items() if self._having.variables[name].is_edge}
        return (
            (
                chosen.take(choices.matches, axis=0),
                _values(edges, choices, [name for e in edges.values() for name in e.columns]),
            )
            for choices in _join(np.zeros(len(chosen), bool), fetched, self._joint)
        )

    def _has_edge(self, conjunct: Conjunct) -> bool:
        return any(self._having.variables[name].is_edge for name in conjunct.variables)

    def _level(self, conjunct: Conjunct, order: np.ndarray) -> int:
        """The first level's choices are never held for a test, unless it is the only level."""
        levels = order.tolist()
        last = max(levels.index(u) for name in conjunct.variables for u in self._having.variables[name].ends)
        return max(last, min(1, len(levels) - 1))

    async def _fetch(self, names: Sequence[str], order: np.ndarray, chosen: np.ndarray) -> dict[str, Fetched]:
        levels, fetched = np.argsort(order), {}
        for name in names:
            first, *second = (chosen[:, levels[u]] for u in self._having.variables[name].ends)
            wanted = first << 32 | second[0] if second else first << 32
            fetched[name] = await tables.fetch(self._peer, self._tables[name], wanted)
        return fetched


async def _at_ends(partition: bsp.Partition, variable: Variable, table: PairTable) -> tuple[np.ndarray, np.ndarray]:
    """Whether each vertex here is the first of a pair in some peer's table, and whether it is the second."""
    is_first = np.zeros(partition.size, bool)
    is_first[(table.pairs >> 32) - partition.first] = True
    if not variable.is_edge or not variable.directed:
        return is_first, is_first
    edges = partition.edges
    is_second = np.zeros(len(edges.slot_numbers), bool)
    is_second[edges.slots_of(table.pairs.astype(np.uint32))] = True
    return is_first, await partition.sum_slots(edges, is_second)


def _join(settled: np.ndarray, fetched: Mapping[str, Fetched], conjuncts: Sequence[Conjunct]) -> Iterator[Combinations]:
    """Choose a row for one variable after another, and test each conjunct once its variables have theirs.

    `settled` has a flag for each match, which the caller sets once it needs no more combinations of that one.
    """
    names = list(fetched)

    def extended(choices: Combinations) -> Iterator[Combinations]:
        if len(choices.rows) == len(names):
            yield choices
            return
        name = names[len(choices.rows)]
        for part in _with_each_row(choices, name, fetched[name], settled):
            for condition, variables in conjuncts:
                if len(variables) > 1 and name in variables and variables <= part.rows.keys():
                    part = part.taken(np.flatnonzero(condition.evaluate(_values(fetched, part, condition.names))))
            yield from extended(part)

    return extended(Combinations(np.arange(len(settled)), {}))


def _with_each_row(choices: Combinations, name: str, values: Fetched, settled: np.ndarray) -> Iterator[Combinations]:
    starts = values.starts[choices.matches]
    if values.counts is None or not len(starts):
        yield Combinations(choices.matches, {**choices.rows, name: starts})
        return
    counts = values.counts[choices.matches]
    ends = counts.cumsum()
    cuts = np.unique(ends.searchsorted(np.arange(CHUNK, ends[-1], CHUNK))).tolist()
    for start, stop in itertools.pairwise([0, *cuts, len(counts)]):
        if not len(part := start + np.flatnonzero(~settled[choices.matches[start:stop]])):
            continue
        matches, rows = choices.taken(part.repeat(counts[part]))
        yield Combinations(matches, {**rows, name: bsp.ranges(starts[part], counts[part])})


def _values(fetched: Mapping[str, Fetched], choices: Combinations, names: Any) -> dict[str, Any]:
    return {
        name: tables.take(column, choices.rows[variable])
        for variable, values in fetched.items()
        for name, column in values.columns.items()
        if name in names
    }
