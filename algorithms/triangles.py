"""Triangles at each vertex of the simple undirected graph.

Each edge is pointed at its end of greater degree (Schank and Wagner, 2005), which leaves no vertex more than
sqrt(2E) out-edges, however large a hub it is. A triangle u -> v -> w, u -> w is found once, by the owner of u, from
the row of v; the row of u is in order of degree, so only its part after v is read. A host's peers read each other's
rows where they are, and other hosts' rows travel in batches of bounded size.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import bsp

EDGES_IN_FLIGHT = 1 << 21
"""About how many edges a peer gets in one round. A row is never split."""
BOTH_WAYS, PURPOSE = 3, "counting triangles"


class Upward(NamedTuple):
    """A partition's edges to the ends of greater degree, as rows in order of that degree, and by those ends."""

    offsets: np.ndarray
    slots: np.ndarray
    bits: np.ndarray
    """The directions in which the two ends are joined."""
    in_offsets: np.ndarray
    in_sources: np.ndarray
    in_places: np.ndarray
    """Where each edge stands in its source's row."""
    first_own: int


class UpwardRows(NamedTuple):
    """Upward edges whose ends are the host's slots, or -1 where it has none."""

    offsets: np.ndarray
    ends: np.ndarray
    bits: np.ndarray


class Prepared(NamedTuple):
    up: Upward
    host_rows: UpwardRows
    host_slots: np.ndarray
    """For each of the partition's slots."""
    slot_count: int
    """The host's."""
    near: np.ndarray
    far: np.ndarray
    """The slots whose rows are needed: on this host, and on others."""
    rounds: int
    """How many it takes to get the far rows."""


@bsp.algorithm(weights=False)
def triangles(graph: bsp.Graph) -> bsp.Result:
    """Count the triangles that each vertex is part of, ignoring direction, loops and repeated edges.

    Returns:
        The column `triangles`.

    Example:
        >>> triangles(graph).to_dict()
        {'a': 1, 'b': 1, 'c': 1, 'd': 0}
    """
    return graph.compute(count)


async def count(peer: bsp.Peer) -> dict[str, Any]:
    return {"triangles": await edges_among_neighbors(peer, directed=False)}


async def edges_among_neighbors(peer: bsp.Peer, directed: bool) -> np.ndarray:
    """For each vertex here, the pairs of its neighbours that are joined; if `directed`, twice when both ways."""
    edges = await peer.partition.simple_edges()
    return await edges.mirrors(peer).reduce(await count_at_slots(peer, edges, directed), "sum")


async def count_at_slots(peer: bsp.Peer, edges: bsp.Adjacency, directed: bool) -> np.ndarray:
    partition = peer.partition
    up, host_rows, host_slots, slot_count, near, far, rounds = await partition.derived(pointed_up)
    own_ends = host_rows.ends[host_rows.offsets[partition.host_rows.start] :]
    marks, totals = np.zeros(slot_count, np.uint8), np.zeros(len(host_slots), np.int64)
    count_closed_wedges(up, own_ends, directed, marks, totals, near, host_slots[near], host_rows)
    if not rounds:
        return totals

    mirrors, numbers = edges.mirrors(peer), edges.slot_numbers.astype(partition.number_type)
    for turn in range(rounds):
        # Every few slots make a round, so that each round asks all owners alike.
        asked = await mirrors.send(heads := far[turn::rounds].copy())
        offsets, targets, bits = rows_of(up, numbers, asked.columns[0])
        targets, bits = await asked.reply(bsp.to_lists(targets, offsets), bsp.to_lists(bits, offsets))
        slots = edges.slots_of(bsp.to_numpy(targets))
        ends = np.where(slots < 0, slots, host_slots.view(np.int32)[slots])
        rows = UpwardRows(bsp.to_numpy(targets.offsets), ends, bsp.to_numpy(bits))
        count_closed_wedges(up, own_ends, directed, marks, totals, heads, np.arange(len(heads)), rows)
    return totals


async def pointed_up(peer: bsp.Peer) -> Prepared:
    partition = peer.partition
    simple = await partition.simple_edges()
    own, degrees = partition.own_slots(simple), await partition.per_slot(simple, simple.degrees)
    keys = degrees << 32 | np.arange(len(degrees))
    flags = partition.empty(simple.count, bool, PURPOSE)
    edges = simple.filtered(points_up(simple.offsets, simple.slots, own.start, keys, flags))
    offsets, (in_offsets, in_sources, in_bits) = edges.offsets, edges.by_slot()
    degrees = await partition.per_slot(edges, edges.degrees)
    del edges, flags
    slots, bits, in_places = (partition.empty(len(in_sources), kind, PURPOSE) for kind in ("uint32", "uint8", "uint32"))
    up = Upward(offsets, slots, bits, in_offsets, in_sources, in_places, own.start)
    keys.sort()
    fill_rows(up, in_bits, keys)
    edges = dataclasses.replace(simple, offsets=offsets, slots=slots, weights=bits)
    host_rows, slot_count, slots_of = await partition.on_host(rows_on_host, edges)
    host_slots, is_needed = slots_of(edges), (degrees > 0) & (in_offsets[1:] > in_offsets[:-1])
    is_near = host_slots < len(host_rows.offsets) - 1
    near, far = np.flatnonzero(is_needed & is_near), np.flatnonzero(is_needed & ~is_near)
    rounds = max(await peer.all_gather(math.ceil(degrees[far].sum() / EDGES_IN_FLIGHT)))
    return Prepared(up, host_rows, host_slots, slot_count, near, far, rounds)


async def rows_on_host(host: bsp.HostPartition) -> tuple[UpwardRows, int, Callable[[bsp.Adjacency], np.ndarray]]:
    bits = host.empty(host.offsets[-1], np.uint8, PURPOSE)
    np.concatenate([np.asarray(part.weights) for part in host.parts], out=bits)
    return UpwardRows(host.offsets, host.slots, bits), host.slot_count, host.slots_of


@bsp.kernel
def points_up(offsets: np.ndarray, slots: np.ndarray, first_own: int, keys: np.ndarray, up: np.ndarray) -> np.ndarray:
    for index in range(len(offsets) - 1):
        for edge in bsp.edges_at(offsets, index):
            up[edge] = keys[slots[edge]] > keys[first_own + index]
    return up


@bsp.kernel
def fill_rows(up: Upward, in_bits: np.ndarray, keys: np.ndarray) -> None:
    """The lower half of each key is a slot. Taking them in order sorts every row."""
    filled = np.zeros(len(up.offsets), np.uint32)
    for key in keys:
        for arriving in bsp.edges_at(up.in_offsets, key & 0xFFFFFFFF):
            u = up.in_sources[arriving]
            edge, up.in_places[arriving] = np.uint64(up.offsets[u] + filled[u]), filled[u]
            up.slots[edge], up.bits[edge], filled[u] = key & 0xFFFFFFFF, in_bits[arriving], filled[u] + 1


@bsp.kernel
def rows_of(up: Upward, numbers: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The offsets, targets and bits of these rows."""
    offsets = np.zeros(len(rows) + 1, np.int64)
    for at, row in enumerate(rows):
        offsets[at + 1] = offsets[at] + up.offsets[row + 1] - up.offsets[row]
    targets, bits = np.empty(offsets[-1], numbers.dtype), np.empty(offsets[-1], np.uint8)
    for at, row in enumerate(rows):
        for place, edge in enumerate(bsp.edges_at(up.offsets, row)):
            targets[offsets[at] + place], bits[offsets[at] + place] = numbers[up.slots[edge]], up.bits[edge]
    return offsets, targets, bits


def weight(bits: int, directed: bool) -> int:
    return 1 + (directed & (bits == BOTH_WAYS))


@bsp.kernel
def count_closed_wedges(
    up: Upward,
    ends: np.ndarray,
    directed: bool,
    marks: np.ndarray,
    totals: np.ndarray,
    heads: np.ndarray,
    places: np.ndarray,
    rows: UpwardRows,
) -> None:
    """Credit each corner of a triangle with its opposite edge. The row of each slot v in `heads` is at its place.

    `ends` are `up.slots` as the host's slots, by which `marks` goes.
    """
    v_offsets, v_slots, v_bits = rows
    offsets, slots, bits, in_offsets, in_sources, in_places, first_own = up
    hits, last = np.empty(len(totals) + 1, np.uint64), np.uint64(len(in_sources) - 1)
    for at, v in enumerate(heads):
        v_edges = bsp.edges_at(v_offsets, places[at])
        for edge in v_edges:
            if v_slots[edge] >= 0:
                marks[v_slots[edge]] = weight(v_bits[edge], directed)
        for arriving in bsp.edges_at(in_offsets, v):
            bsp.prefetch(offsets, in_sources[min(arriving + np.uint64(8), last)])
            ahead = min(arriving + np.uint64(4), last)
            bsp.prefetch(ends, offsets[in_sources[ahead]] + in_places[ahead])
            u, found = in_sources[arriving], np.uint64(0)
            to_v = np.uint64(offsets[u] + in_places[arriving])
            for edge in range(to_v + np.uint64(1), np.uint64(offsets[u + 1])):  # without a branch to mispredict
                hits[found] = edge
                found += np.uint64(marks[ends[edge]] != 0)
            if not found:
                continue
            at_u = at_v = np.int64(found)
            at_w = weight(bits[to_v], directed)
            for edge in hits[:found]:
                totals[slots[edge]] += at_w
                if directed:
                    at_u, at_v = at_u + marks[ends[edge]] - 1, at_v + (bits[edge] == BOTH_WAYS)
            totals[first_own + u] += at_u
            totals[v] += at_v
        for edge in v_edges:
            if v_slots[edge] >= 0:
                marks[v_slots[edge]] = 0
