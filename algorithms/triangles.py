"""Triangles at each vertex of the simple undirected graph.

Each edge is pointed at its end of greater degree (Schank and Wagner, 2005), which leaves no vertex more than
sqrt(2E) out-edges, however large a hub it is. A triangle u -> v -> w, u -> w is found once, by the owner of u, when
the row of v arrives there. Rows travel in batches of bounded size.
"""

from typing import Any

import numpy as np

import bsp

EDGES_IN_FLIGHT = 1 << 21
"""About how many edges a peer sends in one round. A row is never split."""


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
    simple = await partition.simple_edges()
    partition.require_memory(4 * len(simple.slots) + 24 * len(simple.slot_numbers), "counting triangles")
    first_own = partition.own_slots(simple).start
    degrees = await partition.per_slot(simple, simple.degrees.astype(np.int32))
    edges = simple.filtered(
        points_up(simple.offsets, simple.slots, first_own, degrees, np.empty(len(simple.slots), bool))
    )
    multiplicity = np.array([0, 1, 1, 1 + directed], np.uint8)  # by direction bits
    forward, backward = (edges.offsets, edges.slots, edges.weights), edges.by_slot()
    totals, marks = np.zeros(len(degrees), np.int64), np.zeros(len(degrees), np.uint8)
    count_closed_wedges(
        forward, backward, multiplicity, first_own, marks, totals, first_own, edges.offsets, edges.slots, edges.weights
    )

    # Each other peer gets the rows of the vertices here that it has slots for, in the order of those slots.
    edges_per_peer = max(EDGES_IN_FLIGHT // peer.count, 1)
    needed = [indices[:0] if to == peer.index else indices for to, indices in enumerate(edges.arrivals)]
    sizes = [np.cumsum(edges.degrees[indices] + 1) for indices in needed]
    rounds = max(await peer.all_gather(max(int(size.max(initial=0)) for size in sizes) // edges_per_peer + 1))
    next_slots = edges.slot_bounds.tolist()
    for turn in range(rounds):
        batches = [
            rows(edges, indices[slice(*np.searchsorted(size, [turn * edges_per_peer, (turn + 1) * edges_per_peer]))])
            for indices, size in zip(needed, sizes, strict=True)
        ]
        for sender, (offsets, targets, bits) in enumerate(await peer.all_to_all(batches)):
            count_closed_wedges(
                forward,
                backward,
                multiplicity,
                first_own,
                marks,
                totals,
                next_slots[sender],
                offsets,
                edges.slots_of(targets),
                bits,
            )
            next_slots[sender] += len(offsets) - 1
    return await partition.sum_slots(edges, totals)


def rows(edges: bsp.Adjacency, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    assert edges.weights is not None
    positions = edges.edges_of(indices)
    offsets = np.append(0, np.cumsum(edges.degrees[indices]))
    return offsets, edges.slot_numbers[edges.slots[positions]], edges.weights[positions]


@bsp.kernel
def points_up(
    offsets: np.ndarray, slots: np.ndarray, first_own: int, degrees: np.ndarray, up: np.ndarray
) -> np.ndarray:
    for index in range(len(offsets) - 1):
        own = np.int64(degrees[first_own + index]) << 32 | (first_own + index)
        for edge in range(np.uint64(offsets[index]), np.uint64(offsets[index + 1])):
            up[edge] = np.int64(degrees[slots[edge]]) << 32 | slots[edge] > own
    return up


@bsp.kernel
def count_closed_wedges(
    forward: Any,
    backward: Any,
    multiplicity: np.ndarray,
    first_own: int,
    marks: np.ndarray,
    totals: np.ndarray,
    first_v: int,
    v_offsets: np.ndarray,
    v_slots: np.ndarray,
    v_bits: np.ndarray,
) -> None:
    """Given the rows of the slots v from `first_v` on, credit each corner of a triangle with its opposite edge."""
    (offsets, slots, bits), (in_offsets, in_sources, in_bits) = forward, backward
    hits = np.empty(len(marks) + 1, np.uint64)
    for row in range(len(v_offsets) - 1):
        v, v_edges = first_v + row, range(v_offsets[row], v_offsets[row + 1])
        if not len(v_edges) or in_offsets[v] == in_offsets[v + 1]:
            continue
        for edge in v_edges:
            if v_slots[edge] >= 0:
                marks[v_slots[edge]] = multiplicity[v_bits[edge]]
        for arriving in range(in_offsets[v], in_offsets[v + 1]):
            u, found, at_u, at_v = in_sources[arriving], np.uint64(0), 0, 0
            for edge in range(np.uint64(offsets[u]), np.uint64(offsets[u + 1])):  # without a branch to mispredict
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
