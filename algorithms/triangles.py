"""Triangles at each vertex of the simple undirected graph.

Each edge is pointed at its end of greater degree (Schank and Wagner, 2005), which leaves no vertex more than
sqrt(2E) out-edges, however large a hub it is. A triangle u -> v -> w, u -> w is found once, by the owner of u, when
the row of v arrives there; the row of u is in order of degree, so only its part after v is read. Rows travel in batches
of bounded size.
"""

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
    edges, (up, wanted, wanted_edges) = await peer.partition.simple_edges(), await peer.partition.derived(pointed_up)
    mirrors, own, slot_count = edges.mirrors(peer), peer.partition.own_slots(edges), len(edges.slot_numbers)
    totals, marks = np.zeros(slot_count, np.int64), np.zeros(slot_count, np.uint8)
    count_closed_wedges(up, directed, marks, totals, np.arange(own.start, own.stop), up.offsets, up.slots, up.bits)

    # Every few slots make a round, so that each round asks all owners alike.
    rounds = max(await peer.all_gather(wanted_edges // EDGES_IN_FLIGHT + 1)) if peer.count > 1 else 0
    numbers = edges.slot_numbers.astype(peer.partition.number_type)
    for turn in range(rounds):
        asked = await mirrors.send(slots := wanted[turn::rounds].copy())
        offsets, targets, bits = rows_of(up, numbers, asked.columns[0])
        targets, bits = await asked.reply(bsp.to_lists(targets, offsets), bsp.to_lists(bits, offsets))
        rows = bsp.to_numpy(targets.offsets), edges.slots_of(bsp.to_numpy(targets)), bsp.to_numpy(bits)
        count_closed_wedges(up, directed, marks, totals, slots, *rows)
    return await mirrors.reduce(totals, "sum")


async def pointed_up(peer: bsp.Peer) -> tuple[Upward, np.ndarray, int]:
    """Also the slots whose rows other peers must send, and how many edges those have."""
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
    degrees[own] = 0
    wanted = np.flatnonzero((degrees > 0) & (in_offsets[1:] > in_offsets[:-1]))
    return up, wanted, int(degrees[wanted].sum())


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
    directed: bool,
    marks: np.ndarray,
    totals: np.ndarray,
    heads: np.ndarray,
    v_offsets: np.ndarray,
    v_slots: np.ndarray,
    v_bits: np.ndarray,
) -> None:
    """Given the row of each slot v in `heads`, credit each corner of a triangle with its opposite edge."""
    offsets, slots, bits, in_offsets, in_sources, in_places, first_own = up
    hits, last = np.empty(len(marks) + 1, np.uint64), np.uint64(len(in_sources) - 1)
    for row, v in enumerate(heads):
        v_edges = bsp.edges_at(v_offsets, row)
        if not len(v_edges) or in_offsets[v] == in_offsets[v + 1]:
            continue
        for edge in v_edges:
            if v_slots[edge] >= 0:
                marks[v_slots[edge]] = weight(v_bits[edge], directed)
        for arriving in bsp.edges_at(in_offsets, v):
            bsp.prefetch(offsets, in_sources[min(arriving + np.uint64(8), last)])
            ahead = min(arriving + np.uint64(4), last)
            bsp.prefetch(slots, offsets[in_sources[ahead]] + in_places[ahead])
            u, found = in_sources[arriving], np.uint64(0)
            to_v = np.uint64(offsets[u] + in_places[arriving])
            for edge in range(to_v + np.uint64(1), np.uint64(offsets[u + 1])):  # without a branch to mispredict
                hits[found] = edge
                found += np.uint64(marks[slots[edge]] != 0)
            if not found:
                continue
            at_u = at_v = np.int64(found)
            at_w = weight(bits[to_v], directed)
            for edge in hits[:found]:
                totals[slots[edge]] += at_w
                if directed:
                    at_u, at_v = at_u + marks[slots[edge]] - 1, at_v + (bits[edge] == BOTH_WAYS)
            totals[first_own + u] += at_u
            totals[v] += at_v
        for edge in v_edges:
            if v_slots[edge] >= 0:
                marks[v_slots[edge]] = 0
