"""Triangles at each vertex of the simple undirected graph.

Each edge is pointed at its end of greater degree (Schank and Wagner, 2005), which leaves no vertex more than
sqrt(2E) out-edges, however large a hub it is. A triangle u -> v -> w, u -> w is found once, by the owner of u, when
the row of v arrives there. Rows travel in batches of bounded size.
"""

from typing import Any, NamedTuple

import numpy as np

import bsp

EDGES_IN_FLIGHT = 1 << 21
"""About how many edges a peer gets in one round. A row is never split."""


class Wanted(NamedTuple):
    slots: np.ndarray
    edges: int
    """How many their rows have."""


class Counting(NamedTuple):
    """What a peer has while it counts."""

    forward: Any
    backward: Any
    multiplicity: np.ndarray
    first_own: int
    marks: np.ndarray
    totals: np.ndarray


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
    partition = peer.partition
    edges, backward, wanted = await partition.derived(pointed_up)
    mirrors, own, slot_count = edges.mirrors(peer), partition.own_slots(edges), len(edges.slot_numbers)
    multiplicity = np.array([0, 1, 1, 1 + directed], np.uint8)  # by direction bits
    totals, marks = np.zeros(slot_count, np.int64), np.zeros(slot_count, np.uint8)
    counting = Counting((edges.offsets, edges.slots, edges.weights), backward, multiplicity, own.start, marks, totals)
    count_closed_wedges(counting, np.arange(own.start, own.stop), *counting.forward)

    # Every few slots make a round, so that each round asks all owners alike.
    rounds = max(await peer.all_gather(wanted.edges // EDGES_IN_FLIGHT + 1)) if peer.count > 1 else 0
    for turn in range(rounds):
        asked = await mirrors.send(slots := wanted.slots[turn::rounds].copy())
        targets, bits = await asked.reply(*rows(edges, asked.columns[0]))
        ends = edges.slots_of(bsp.to_numpy(targets))
        count_closed_wedges(counting, slots, bsp.to_numpy(targets.offsets), ends, bsp.to_numpy(bits))
    return await mirrors.reduce(totals, "sum")


async def pointed_up(peer: bsp.Peer) -> tuple[bsp.Adjacency, Any, Wanted]:
    """The edges to the ends of greater degree; the same by those ends; and the rows that other peers must send."""
    partition = peer.partition
    simple = await partition.simple_edges()
    own, degrees = partition.own_slots(simple), await partition.per_slot(simple, simple.degrees.astype(np.int32))
    up = partition.empty(simple.count, bool, "counting triangles")
    edges = simple.filtered(points_up(simple.offsets, simple.slots, own.start, degrees, up))
    backward, degrees = edges.by_slot(), await partition.per_slot(edges, edges.degrees.astype(np.int32))
    degrees[own] = 0
    slots = np.flatnonzero((degrees > 0) & (backward[0][1:] > backward[0][:-1]))
    return edges, backward, Wanted(slots, int(degrees[slots].sum()))


def rows(edges: bsp.Adjacency, indices: np.ndarray) -> tuple[Any, Any]:
    """For each, the list of its targets, and of their direction bits."""
    assert edges.weights is not None
    positions, offsets = edges.edges_of(indices), np.append(0, np.cumsum(edges.degrees[indices]))
    targets = edges.slot_numbers.take(edges.slots.take(positions))
    return bsp.to_arrow(targets, offsets=offsets), bsp.to_arrow(edges.weights.take(positions), offsets=offsets)


@bsp.kernel
def points_up(
    offsets: np.ndarray, slots: np.ndarray, first_own: int, degrees: np.ndarray, up: np.ndarray
) -> np.ndarray:
    for index in range(len(offsets) - 1):
        own = np.int64(degrees[first_own + index]) << 32 | (first_own + index)
        for edge in bsp.edges_at(offsets, index):
            up[edge] = np.int64(degrees[slots[edge]]) << 32 | slots[edge] > own
    return up


@bsp.kernel
def count_closed_wedges(
    counting: Counting, heads: np.ndarray, v_offsets: np.ndarray, v_slots: np.ndarray, v_bits: np.ndarray
) -> None:
    """Given the row of each slot v in `heads`, credit each corner of a triangle with its opposite edge."""
    (offsets, slots, bits), (in_offsets, in_sources, in_bits), multiplicity, first_own, marks, totals = counting
    hits = np.empty(len(marks) + 1, np.uint64)
    for row, v in enumerate(heads):
        v_edges = range(v_offsets[row], v_offsets[row + 1])
        if not len(v_edges) or in_offsets[v] == in_offsets[v + 1]:
            continue
        for edge in v_edges:
            if v_slots[edge] >= 0:
                marks[v_slots[edge]] = multiplicity[v_bits[edge]]
        for arriving in range(in_offsets[v], in_offsets[v + 1]):
            u, found, at_u, at_v = in_sources[arriving], np.uint64(0), 0, 0
            for edge in bsp.edges_at(offsets, u):  # without a branch to mispredict
                hits[found] = edge
                found += np.uint64(marks[slots[edge]] != 0)
            at_w = multiplicity[in_bits[arriving]]
            for edge in hits[:found]:
                at_u, at_v = at_u + marks[slots[edge]], at_v + multiplicity[bits[edge]]
                totals[slots[edge]] += at_w
            totals[first_own + u] += at_u
            totals[v] += at_v
        for edge in v_edges:
            if v_slots[edge] >= 0:
                marks[v_slots[edge]] = 0
