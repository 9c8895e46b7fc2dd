"""The layout for a pull: for each slot, the vertices of this host that have an edge to it, ascending."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bsp.graph.edges.host_edges import HostEdges, Parts, edge_bounds
from bsp.graph.edges.rows import ascend, count, counter_type
from bsp.jit import kernel
from bsp.jit.primitives import borrow, prefetch
from bsp.vertex.compiled.bitmaps import as_bitmap
from bsp.vertex.compiled.choice import SLOT_COST

_WANTED_TASKS = 512


class Transposed(NamedTuple):
    offsets: np.ndarray
    senders: np.ndarray
    """With two directions, those of the second are `stride` more, and follow the same vertex's first."""
    weights: np.ndarray | None
    edges: np.ndarray | None
    reached: np.ndarray
    """A bitmap of the slots that have any."""
    cuts: np.ndarray
    """The words at which tasks of about equal work begin, and the end."""


def own_rows(edges: HostEdges, parts: Parts, must_ascend: bool) -> Transposed | None:
    """In an undirected graph that is all on this host, a vertex's senders are its row."""
    offsets, ends = edges.offsets(parts), edges.ends(parts)
    if must_ascend and not edges.cached("ascends", [parts], lambda: ascend(offsets, ends)):
        return None
    return Transposed(offsets, ends, None, None, *edges.cached("tasks", [parts], lambda: _tasks(offsets)))


def bytes_per_edge(weighted: bool, with_edges: bool) -> int:
    return 4 + 8 * (weighted or with_edges) + 8 * weighted


def transposed(edges: HostEdges, sides: Sequence[Parts], weighted: bool, with_edges: bool, threads: int) -> Transposed:
    """Each thread places the edges of a range of senders. Its cursors take the room of a few edges for each slot."""
    rows = tuple((edges.offsets(parts), edges.ends(parts)) for parts in sides)
    slot_count, total = edges.space.slot_count, sum(len(ends) for _, ends in rows)
    tasks = max(min(threads, total // (2 * slot_count)), 1)
    cuts = np.searchsorted(rows[0][0], np.arange(1, tasks) * len(rows[0][1]) // tasks).tolist()
    firsts, stops = [0, *cuts], [*cuts, edges.space.size]
    cursors = [np.zeros(slot_count, counter_type(total)) for _ in firsts]

    def count_edges(first: int, stop: int, counts: np.ndarray) -> None:
        for offsets, ends in rows:
            count(ends[offsets[first] : offsets[stop]], counts)

    edges.in_parallel(count_edges, firsts, stops, cursors)
    offsets = np.zeros(slot_count + 1, np.int64)
    np.cumsum(sum(cursors), out=offsets[1:])
    ends = offsets[1:].astype(cursors[0].dtype)
    for own in reversed(cursors):
        ends -= own
        own[:] = ends
    senders, positions = np.empty(total, np.uint32), np.empty(total, np.int64) if weighted or with_edges else None

    def place(first: int, stop: int, own: np.ndarray) -> None:
        _place(rows, edges.space.stride, first, stop, own, senders, positions)

    edges.in_parallel(place, firsts, stops, cursors)
    weights = _weights_at(sides, positions, senders >= edges.space.stride) if weighted else None
    return Transposed(offsets, senders, weights, positions if with_edges else None, *_tasks(offsets))


def _weights_at(sides: Sequence[Parts], positions: Any, is_second: np.ndarray) -> np.ndarray:
    weights = np.concatenate([part.weights for parts in sides for part in parts])
    return weights[positions + edge_bounds(sides[0])[-1] * is_second if len(sides) == 2 else positions]


def _tasks(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    reached, work = as_bitmap(offsets[1:] > offsets[:-1]), offsets[:-1:64]
    work = work + 64 * SLOT_COST * np.arange(len(work))
    cuts = np.unique(np.searchsorted(work, np.arange(_WANTED_TASKS) * work[-1] // _WANTED_TASKS))
    return reached, np.append(cuts, len(work))


@kernel
def _place(
    sides: Any, stride: int, first: int, stop: int, all_cursors: np.ndarray, all_senders: np.ndarray, positions: Any
) -> None:
    rows, cursors, senders = borrow((sides, all_cursors, all_senders))
    for index in range(first, stop):
        for direction in range(len(sides)):
            offsets, ends = rows[direction]
            last = offsets[stop] - 1
            for edge in range(offsets[index], offsets[index + 1]):
                prefetch(cursors, ends[min(edge + 64, last)])
                prefetch(senders, cursors[ends[min(edge + 24, last)]])
                at = cursors[ends[edge]]
                cursors[ends[edge]], senders[at] = at + 1, direction * stride + index
                if positions is not None:
                    positions[at] = edge
