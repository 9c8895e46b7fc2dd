"""Operations on compressed sparse rows, given as the `offsets` and the `slots` of an `Adjacency`."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from bsp import thresholds
from bsp.graph import arrays
from bsp.graph.budget.storage import Storage
from bsp.graph.building.batches import Columns
from bsp.graph.columns import edge_columns
from bsp.jit import kernel, prefetch

_ROW_SHIFT = np.uint64(32)


def edges_at(offsets: np.ndarray, row: Any) -> range:
    """In a kernel, go through the edges of a row. They are unsigned, which spares each use as an index a test.

    Args:
        offsets: As an `Adjacency` has them.
        row: A local index.

    Returns:
        The edges' positions.
    """
    return range(np.uint64(offsets[row]), np.uint64(offsets[row + 1]))


def counter_type(edges: int) -> type[np.unsignedinteger]:
    """The narrowest type that can count so many, since counters are written at random."""
    return np.uint32 if edges < 2**32 else np.uint64


def chunks(count: int, size: int) -> Iterator[slice]:
    """Ranges of at most `size` of `count` edges."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def rows_of(offsets: np.ndarray, part: slice) -> np.ndarray:
    """The row of each position in this range."""
    if part.start == part.stop:
        return np.empty(0, np.uint32)
    low, high = np.searchsorted(offsets, [part.start, part.stop - 1], "right") - 1
    counts = np.diff(offsets[low : high + 2].clip(part.start, part.stop))
    return np.arange(low, high + 1, dtype=np.uint32).repeat(counts)


def sums(weights: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The total of each row, from their weights end to end."""
    totals = np.zeros(len(degrees))
    with np.errstate(over="ignore"):
        totals[degrees > 0] = np.add.reduceat(weights, (np.cumsum(degrees) - degrees)[degrees > 0])
    return totals


def in_order(
    offsets: np.ndarray, slots: np.ndarray, weights: np.ndarray | None, columns: Columns, storage: Storage
) -> tuple[np.ndarray, np.ndarray | None, dict[str, Any]]:
    """The slots, weights and columns with each row sorted. It takes a few rows at a time, so they may be on disk."""
    count = len(slots)
    new_slots, new_weights = storage.empty(count, np.uint32), None
    if weights is not None:
        new_weights = storage.empty(count, weights.dtype)
    writers = {name: edge_columns.ColumnWriter(column, count, storage) for name, column in columns.items()}
    cuts = np.searchsorted(offsets, np.append(np.arange(0, count, thresholds.EDGES_AT_ONCE), count))
    for first, end in itertools.pairwise(cuts):
        part = slice(offsets[first], offsets[end])
        keys = np.repeat(np.arange(end - first, dtype=np.uint64) << _ROW_SHIFT, np.diff(offsets[first : end + 1]))
        keys |= slots[part]
        if weights is None and not columns:
            keys.sort()
            new_slots[part] = keys  # the lower half of each
            continue
        order = part.start + np.argsort(keys, kind="stable")
        new_slots[part] = slots[order]
        if weights is not None and new_weights is not None:
            new_weights[part] = weights[order]
        for name, column in edge_columns.codes(columns).items():
            writers[name].put(part, arrays.take(column, order))
    return new_slots, new_weights, {name: writer.finish() for name, writer in writers.items()}


def transposed(
    offsets: np.ndarray, slots: np.ndarray, values: np.ndarray | None, slot_count: int, storage: Storage
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """As `Adjacency.by_slot`, with any value for each edge in place of its weight."""
    sources, moved = storage.in_memory(len(slots), np.uint32, "turning the edges around"), None
    if values is not None:
        moved = storage.in_memory(len(slots), values.dtype, "turning the edges around")
    cursors = np.zeros(slot_count + 2, counter_type(len(slots)))
    count(slots, cursors[2:])
    np.cumsum(cursors, out=cursors)
    _transpose(offsets, slots, values, cursors[1:], sources, moved)
    return cursors[:-1].astype(np.int64), sources, moved


@kernel
def ascend(offsets: np.ndarray, slots: np.ndarray) -> bool:
    """Whether every descent in `slots` is at the start of a row."""
    descents = 0
    for edge in range(1, len(slots)):
        descents += slots[np.uint64(edge)] < slots[np.uint64(edge - 1)]
    for row in range(1, len(offsets) - 1):
        start = offsets[row]
        if 0 < start < offsets[row + 1]:
            descents -= slots[start] < slots[start - 1]
    return descents == 0


@kernel
def select(
    offsets: np.ndarray,
    slots: np.ndarray,
    weights: Any,
    kept: np.ndarray,
    new_offsets: np.ndarray,
    new_slots: np.ndarray,
    new_weights: Any,
) -> None:
    """The new arrays have room for one edge more than are kept."""
    count = new_offsets[0] = np.uint64(0)
    for row in range(len(offsets) - 1):
        for edge in edges_at(offsets, row):
            new_slots[count] = slots[edge]
            if weights is not None:
                new_weights[count] = weights[edge]
            count += np.uint64(kept[edge])
        new_offsets[row + 1] = count


@kernel
def count(slots: np.ndarray, counts: np.ndarray) -> None:
    """Add each edge to the count of its slot."""
    for edge in range(len(slots)):
        prefetch(counts, slots[np.uint64(min(edge + 64, len(slots) - 1))])
        counts[slots[edge]] += 1


@kernel
def _transpose(
    offsets: np.ndarray, slots: np.ndarray, values: Any, cursors: np.ndarray, sources: np.ndarray, moved: Any
) -> None:
    last = len(slots) - 1
    for source in range(len(offsets) - 1):
        for edge in range(offsets[source], offsets[source + 1]):
            prefetch(cursors, slots[np.uint64(min(edge + 64, last))])
            prefetch(sources, cursors[slots[np.uint64(min(edge + 24, last))]])
            slot = slots[np.uint64(edge)]
            at = cursors[slot]
            cursors[slot] = at + 1
            sources[at] = source
            if values is not None:
                moved[at] = values[np.uint64(edge)]
