"""The undirected graphs of a multilevel method: the input, and what contracting groups of vertices makes of it.

A contracted vertex stays with the owner of its group. Each peer merges the edges of its own members before it sends
them there, so an edge is repeated at most once for each peer. A level that is small enough goes to peer 0 as a whole.

Weights are float32, as fractions of the input's greatest, which halves their memory and rules out overflow.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

import bsp
from bsp.algorithms.grouping import Groups, LonePeer, add_at, edges_at, number_type, rank_in_place

UNIT_WEIGHTS = np.empty(0, np.float32)
"""Stands for weights that are all 1. With None instead, each kernel would be compiled twice."""
UNIT_WEIGHTS.flags.writeable = False  # as an adjacency's are


class Level(NamedTuple):
    peer: "bsp.Peer | LonePeer"
    bounds: np.ndarray
    """Peer p owns the vertices `bounds[p]:bounds[p + 1]`."""
    edges: bsp.Adjacency
    """Each edge is there in both directions."""
    strengths: np.ndarray
    """The weight of all edges at each vertex here, in which those inside it count twice."""

    @property
    def own(self) -> slice:
        return self.edges.slots_owned_by(self.peer.index)

    @property
    def numbers(self) -> np.ndarray:
        return np.arange(*self.bounds[self.peer.index : self.peer.index + 2], dtype=number_type(self.bounds[-1]))

    @property
    def rows(self) -> tuple[np.ndarray, np.ndarray, Any]:
        return rows_of(self.edges)

    @property
    def is_gathered(self) -> bool:
        return self.peer.count > 1 and self.bounds[1] == self.bounds[-1]

    def alone(self) -> "Level":
        """A gathered level, as peer 0 works on it without the others."""
        bounds = self.bounds[[0, -1]]
        edges = bsp.Adjacency(self.edges.offsets, self.edges.slots, self.edges.weights, self.numbers, bounds, [])
        return Level(LonePeer(), bounds, edges, self.strengths)

    async def per_slot(self, values: np.ndarray) -> np.ndarray:
        if isinstance(self.peer, LonePeer):
            return values.copy()
        return await self.peer.partition.per_slot(self.edges, values)

    async def share(self, labels: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """`per_slot` for `labels`. At the same barrier, what `sums` holds for others' slots moves to their owners."""
        outgoing: list[Any] = [(labels, [], sums[:0])] * self.peer.count
        for to, rows in enumerate(self.edges.arrivals):
            if to != self.peer.index:
                part = sums[self.edges.slots_owned_by(to)]
                places = np.flatnonzero(part != 0)
                outgoing[to], part[places] = (labels.take(rows), places, part[places]), 0
        received = await self.peer.all_to_all(outgoing)
        for rows, (_, places, amounts) in zip(self.edges.arrivals, received, strict=False):
            sums[self.own][rows[places]] += amounts
        return np.concatenate([part for part, *_ in received])


class Fragment(NamedTuple):
    """Some edges of some of a peer's vertices."""

    heads: np.ndarray
    """The vertices' numbers."""
    offsets: np.ndarray
    targets: np.ndarray
    """The number at each edge's far end."""
    weights: np.ndarray


def rows_of(edges: bsp.Adjacency) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For kernels."""
    return edges.offsets, edges.slots, UNIT_WEIGHTS if edges.weights is None else edges.weights


def weight_at(weights: np.ndarray, edge: Any) -> np.float32:
    return weights[edge] if len(weights) else np.float32(1)


async def first_level(peer: bsp.Peer, weighted: bool) -> Level:
    """The input without direction. It shares the rows of an undirected graph."""
    partition, out = peer.partition, peer.partition.edges
    unit = await greatest_weight(peer) if weighted else 1.0

    def weights(edges: Any) -> np.ndarray:
        return np.divide(edges.weights, unit, out=np.empty(len(edges.slots), np.float32)) if weighted else UNIT_WEIGHTS

    if partition.undirected:
        scaled = weights(out) if weighted else None
        edges = bsp.Adjacency(out.offsets, out.slots, scaled, out.slot_numbers, out.slot_bounds, out.arrivals)
    else:
        kind = number_type(partition.num_vertices)
        heads: np.ndarray = partition.numbers.astype(kind)
        sides = out, await partition.in_edges()
        fragments = [Fragment(heads, s.offsets, s.slot_numbers.astype(kind)[s.slots], weights(s)) for s in sides]
        edges = await assembled(peer, partition.bounds, fragments)
    rows, first = rows_of(edges), edges.slot_bounds[peer.index]
    return Level(peer, partition.bounds, edges, row_strengths(rows, first, partition.undirected))


async def greatest_weight(peer: bsp.Peer) -> float:
    """Or 1, if all are 0."""
    assert peer.partition.edges.weights is not None
    return max(await peer.all_gather(peer.partition.edges.weights.max(initial=0))) or 1.0


async def contracted(level: Level, labels: np.ndarray, fits: int) -> tuple[Level, np.ndarray]:
    """Merge the vertices whose slots share a label, which must be the number of one of them. Overwrites `labels`.

    Returns the new level, and the number there of each vertex here. If the level has up to `fits` vertices and edges,
    it is all on peer 0.
    """
    is_root, groups = labels[level.own] == level.numbers, Groups(level.peer, level.bounds, labels)
    peer, members = level.peer, groups.of[level.own]
    bounds = np.cumsum([0, *await peer.all_to_all([np.count_nonzero(is_root)] * peer.count)])
    numbers = await groups.fetch((bounds[peer.index] - 1 + np.cumsum(is_root)).astype(number_type(bounds[-1])))
    offsets, room = np.zeros(len(groups) + 1, np.int64), len(level.edges.slots)
    targets, weights = np.empty(room, numbers.dtype), np.empty(room, np.float32)  # only what is written takes memory
    merge_rows(level.rows, members, groups.of, numbers, (offsets, targets, weights))
    if await peer.total(offsets[-1]) + bounds[-1] <= fits:
        bounds[1:] = bounds[-1]

    strengths, pieces = np.zeros(len(groups)), []
    add_at(strengths, members, level.strengths)
    for low, high in itertools.pairwise(np.searchsorted(numbers, bounds)):
        rows, span = low + np.flatnonzero(strengths[low:high]), slice(offsets[low], offsets[high])
        starts = np.append(offsets[rows], offsets[high]) - offsets[low]
        pieces.append((strengths[rows], numbers[rows], starts, targets[span], weights[span]))
    pieces = await peer.all_to_all(pieces)
    strengths = np.zeros(bounds[peer.index + 1] - bounds[peer.index])
    for part, heads, *_ in pieces:
        strengths[heads - bounds[peer.index]] += part
    edges = await assembled(peer, bounds, [Fragment(*piece[1:]) for piece in pieces])
    return Level(peer, bounds, edges, strengths), numbers[members]


async def assembled(peer: "bsp.Peer | LonePeer", bounds: np.ndarray, fragments: list[Fragment]) -> bsp.Adjacency:
    """Join the fragments of each row, give the targets slots, and tell their owners."""
    first, end = bounds[peer.index : peer.index + 2]
    offsets = np.zeros(end - first + 1, np.int64)
    for fragment in fragments:
        offsets[fragment.heads - first + 1] += np.diff(fragment.offsets)
    cursors = np.cumsum(offsets, out=offsets).copy()
    # The vertices here come last among the targets, so that each has a slot.
    targets = np.empty(offsets[-1] + end - first, number_type(bounds[-1]))
    targets[offsets[-1] :] = np.arange(first, end)
    weights = np.empty(sum(len(fragment.weights) for fragment in fragments), np.float32)
    for fragment in fragments:
        for array in fragment:  # as are those that arrive, since Numba would compile anew for each mixture
            array.flags.writeable = False
        append_rows(tuple(fragment), first, cursors, targets, weights)
    numbers, slots = rank_in_place(targets, bounds[-1])
    slot_bounds = np.searchsorted(numbers, bounds)
    arrivals = [wanted - first for wanted in await peer.all_to_all(np.split(numbers, slot_bounds[1:-1]))]
    return bsp.Adjacency(
        offsets, slots[: offsets[-1]], weights if len(weights) else None, numbers, slot_bounds, arrivals
    )


@bsp.kernel
def merge_rows(rows: Any, row_groups: np.ndarray, slot_groups: np.ndarray, numbers: np.ndarray, out: Any) -> None:
    """A row for each group, with the total weight from its members here to each other group."""
    (offsets, slots, weights), (out_offsets, out_targets, out_weights) = bsp.unowned(rows), out
    firsts: Any = np.full(len(numbers), -1, np.int32)  # with `nexts`, a linked list of each group's rows
    nexts: Any = np.empty(len(row_groups), np.int32)
    for row in range(len(row_groups) - 1, -1, -1):
        nexts[row], firsts[row_groups[row]] = firsts[row_groups[row]], row
    sums, touched, end = np.zeros(len(numbers)), np.empty(len(numbers) + 1, np.uint32), np.uint64(0)
    for group, row in enumerate(firsts):
        count, sums[group] = np.uint64(0), 1.0  # so that a loop is never new
        while row >= 0:
            bsp.prefetch(slots, offsets[max(nexts[row], 0)])
            for edge in edges_at(offsets, row):
                other, weight = slot_groups[slots[edge]], weight_at(weights, edge)
                touched[count] = other
                count += np.uint64((sums[other] == 0) & (weight > 0))
                sums[other] += weight
            row = nexts[row]
        for other in touched[:count]:
            out_targets[end], out_weights[end], sums[other] = numbers[other], sums[other], 0.0
            end += np.uint64(1)
        out_offsets[group + 1], sums[group] = end, 0.0


@bsp.kernel
def append_rows(fragment: Any, first: int, cursors: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
    heads, offsets, new_targets, new_weights = bsp.unowned(fragment)
    for row, head in enumerate(heads):
        shift = np.uint64(cursors[head - first] - offsets[row])
        for edge in edges_at(offsets, row):
            targets[edge + shift] = new_targets[edge]
            if len(weights):
                weights[edge + shift] = new_weights[edge]
        cursors[head - first] += offsets[row + 1] - offsets[row]


@bsp.kernel
def row_strengths(rows: Any, first_slot: int, loops_are_single: bool) -> np.ndarray:
    offsets, slots, weights = bsp.unowned(rows)
    strengths = np.zeros(len(offsets) - 1)
    for row in range(len(strengths)):
        loop, total = first_slot + row if loops_are_single else -1, 0.0
        for edge in edges_at(offsets, row):
            total += weight_at(weights, edge) * (1 + (slots[edge] == loop))
        strengths[row] = total
    return strengths
