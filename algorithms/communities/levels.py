"""The undirected graphs of a multilevel method: the input, and what contracting groups of vertices makes of it.

A contracted vertex stays with the owner of its group. Each peer merges the edges of its own members before it sends
them there, so an edge is repeated at most once for each peer. A level that is small enough goes to peer 0 as a whole.

Weights are float32, as fractions of the input's greatest, which halves their memory and rules out overflow.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

import bsp

PURPOSE = "Leiden's levels"
UNIT_WEIGHTS = np.empty(0, np.float32)
"""Stands for weights that are all 1. With None instead, each kernel would be compiled twice."""
UNIT_WEIGHTS.flags.writeable = False  # as an adjacency's are


class Level(NamedTuple):
    peer: bsp.Peer
    partition: bsp.Partition
    """The input's, which has the memory budget."""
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
        return np.arange(*self.bounds[self.peer.index : self.peer.index + 2], dtype=self.partition.number_type)

    @property
    def rows(self) -> tuple[np.ndarray, np.ndarray, Any]:
        return rows_of(self.edges)

    @property
    def is_gathered(self) -> bool:
        return self.peer.count > 1 and self.bounds[1] == self.bounds[-1]

    def alone(self) -> "Level":
        """A gathered level, as peer 0 works on it without the others."""
        bounds, rows = self.bounds[[0, -1]], np.arange(len(self.strengths))
        edges = dataclasses.replace(self.edges, slot_bounds=bounds, arrivals=[rows])
        return Level(self.peer.alone(), self.partition, bounds, edges, self.strengths)

    async def per_slot(self, values: np.ndarray) -> np.ndarray:
        return await self.edges.mirrors(self.peer).broadcast(values)

    async def move_to_owners(self, sums: np.ndarray) -> None:
        """Add what `sums` holds for others' slots to their owners' own."""
        if self.peer.count > 1:
            totals = await self.edges.mirrors(self.peer).reduce(sums, "sum")
            sums.fill(0)
            sums[self.own] = totals


class Fragment(NamedTuple):
    """Some edges of some of a peer's vertices."""

    heads: np.ndarray
    """The vertices' numbers, with any repeats."""
    offsets: np.ndarray
    targets: np.ndarray
    """The number at each edge's far end."""
    weights: np.ndarray


def rows_of(edges: bsp.Adjacency) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arrays of some edges, as the kernels take them."""
    return edges.offsets, edges.slots, UNIT_WEIGHTS if edges.weights is None else edges.weights


def weight_at(weights: np.ndarray, edge: Any) -> np.float32:
    return weights[edge] if len(weights) else np.float32(1)


async def first_level(peer: bsp.Peer, weighted: bool) -> Level:
    """The input without direction. It shares the rows of an undirected graph."""
    partition, out = peer.partition, peer.partition.edges
    unit = await greatest_weight(peer) if weighted else 1.0

    def weights(edges: Any) -> np.ndarray:
        if not weighted:
            return UNIT_WEIGHTS
        return np.divide(edges.weights, unit, out=partition.empty(edges.count, np.float32, PURPOSE))

    def fragment(side: bsp.Adjacency) -> Fragment:
        numbers, targets = side.slot_numbers.astype(kind), partition.empty(side.count, kind, PURPOSE)
        return Fragment(
            partition.numbers.astype(kind), side.offsets, looked_up(numbers, side.slots, targets), weights(side)
        )

    if partition.undirected:
        edges = dataclasses.replace(out.bare(), weights=weights(out)) if weighted else out.bare()
    else:
        kind = partition.number_type
        edges = await assembled(
            peer, partition, partition.bounds, [fragment(out), fragment(await partition.in_edges())]
        )
    rows, first = rows_of(edges), edges.slot_bounds[peer.index]
    return Level(peer, partition, partition.bounds, edges, row_strengths(rows, first, partition.undirected))


async def greatest_weight(peer: bsp.Peer) -> float:
    """Or 1, if all are 0."""
    assert peer.partition.edges.weights is not None
    return max(await peer.all_gather(peer.partition.edges.weights.max(initial=0))) or 1.0


async def contracted(level: Level, labels: np.ndarray, fits: int) -> tuple[Level, np.ndarray]:
    """Merge the vertices whose slots share a label, which must be the number of one of them.

    Returns the new level, and the number there of each vertex here. If the level has up to `fits` vertices and edges,
    it is all on peer 0.
    """
    peer, partition, is_root = level.peer, level.partition, labels[level.own] == level.numbers
    groups, group_of = await bsp.Mirrors.of(peer, labels, level.bounds)
    bounds, members = np.cumsum([0, *await peer.all_gather(np.count_nonzero(is_root))]), group_of[level.own]
    numbers = await groups.broadcast((bounds[peer.index] - 1 + np.cumsum(is_root)).astype(partition.number_type))
    offsets, room = np.zeros(len(groups) + 1, np.int64), level.edges.count
    targets, weights = partition.empty(room, numbers.dtype, PURPOSE), partition.empty(room, np.float32, PURPOSE)
    merge_rows(level.rows, members, group_of, numbers, (offsets, targets, weights))
    if await peer.total(offsets[-1]) + bounds[-1] <= fits:
        bounds[1:] = bounds[-1]

    strengths = np.bincount(members, level.strengths, len(groups))
    rows = np.flatnonzero(strengths != 0)  # the others have no edges
    starts, heads = np.append(offsets[rows], offsets[-1]), numbers[rows]
    lists = [bsp.to_lists(values[: offsets[-1]], starts) for values in (targets, weights)]
    owners = bounds.searchsorted(heads, "right") - 1
    heads, strengths, *lists = await peer.exchange(owners, heads, strengths[rows], *lists)
    fragments = [Fragment(heads, bsp.to_numpy(lists[0].offsets), *map(bsp.to_numpy, lists))]
    del targets, weights, lists
    first, end = bounds[peer.index : peer.index + 2]
    strengths = np.bincount(heads - first, strengths, end - first).astype(np.float64, copy=False)
    return Level(peer, partition, bounds, await assembled(peer, partition, bounds, fragments), strengths), numbers[
        members
    ]


async def assembled(
    peer: bsp.Peer, partition: bsp.Partition, bounds: np.ndarray, fragments: list[Fragment]
) -> bsp.Adjacency:
    """Join the fragments of each row, give the targets slots, and tell their owners. It empties `fragments`."""
    first, end = bounds[peer.index : peer.index + 2]
    offsets = np.zeros(end - first + 1, np.int64)
    for fragment in fragments:
        for array in fragment:  # as are those that arrive, since Numba would compile anew for each mixture
            array.flags.writeable = False
        count_edges(tuple(fragment), first, offsets[1:])
    cursors = np.cumsum(offsets, out=offsets).copy()
    # The vertices here come last among the targets, so that each has a slot.
    targets = partition.empty(offsets[-1] + end - first, partition.number_type, PURPOSE)
    targets[offsets[-1] :] = np.arange(first, end)
    weights = partition.empty(sum(len(fragment.weights) for fragment in fragments), np.float32, PURPOSE)
    while fragments:
        fragment = fragments.pop(0)
        append_rows(tuple(fragment), first, cursors, targets, weights)
    del fragment
    mirrors, slots = await bsp.Mirrors.of(peer, targets, bounds)
    routes = mirrors.numbers, mirrors.cuts, mirrors.arrivals
    return bsp.Adjacency(offsets, slots[: offsets[-1]], weights if len(weights) else None, *routes)


@bsp.kernel
def looked_up(table: np.ndarray, indices: np.ndarray, out: np.ndarray) -> np.ndarray:
    """`np.take`, without its copy of the indices as 64 bits."""
    for at, index in enumerate(indices):
        out[at] = table[index]
    return out


@bsp.kernel
def count_edges(fragment: Any, first: int, counts: np.ndarray) -> None:
    heads, offsets, _, _ = fragment
    for row, head in enumerate(heads):
        counts[head - first] += offsets[row + 1] - offsets[row]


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
            for edge in bsp.edges_at(offsets, row):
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
        for edge in bsp.edges_at(offsets, row):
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
        for edge in bsp.edges_at(offsets, row):
            total += weight_at(weights, edge) * (1 + (slots[edge] == loop))
        strengths[row] = total
    return strengths
