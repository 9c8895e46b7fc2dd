"""Edge batches from which a partition builds its other adjacencies: the in-edges, and the simple undirected graph."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from bsp import thresholds
from bsp.graph.arrays import gathered, read_only
from bsp.graph.building.batches import Columns, EdgeBatch, run_type
from bsp.graph.columns import edge_columns
from bsp.graph.edges.adjacency import Adjacency, transposed
from bsp.jit import kernel, prefetch

OUT, IN = 1, 2
"""Bits that say in which directions two neighbours are joined."""


def transposed_with(edges: Adjacency, columns: Columns) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, Columns]:
    """`edges.by_slot()`, and the columns in that order."""
    if not columns:
        return *edges.by_slot(), {}
    edges._require_memory(28 + sum(map(edge_columns.width, columns.values())), "turning the edges around")
    starts, rows, order = transposed(edges.offsets, edges.slots, np.arange(len(edges.slots)), len(edges.slot_numbers))
    assert order is not None
    return starts, rows, None if edges.weights is None else edges.weights[order], edge_columns.take(columns, order)


def reversed_batches(first: int, edges: Adjacency, number_type: type) -> list[EdgeBatch]:
    """The edges by target, which sorts them by the peer that they must go to."""
    starts, sources, weights, columns = transposed_with(edges, edge_columns.codes(edges.columns))
    counts = np.diff(starts).astype(run_type(starts[-1]))
    sources = sources.view(np.int32).astype(number_type, copy=False)
    sources += first
    batches = []
    for low, high in zip(edges.slot_bounds[:-1], edges.slot_bounds[1:], strict=True):
        used = low + np.flatnonzero(counts[low:high])
        rows = slice(starts[low], starts[high])
        heads, runs = edges.slot_numbers[used].astype(number_type), counts[used]
        values = {name: column[rows] for name, column in columns.items()}
        batches.append(EdgeBatch(heads, sources[rows], None if weights is None else weights[rows], runs, values))
    return batches


def mirrored_batches(first: int, edges: Adjacency, number_type: type) -> Iterator[EdgeBatch]:
    """The reverse of each edge, in the order of the rows, so that a file is read once from end to end."""
    numbers: np.ndarray = edges.slot_numbers.astype(number_type)
    columns = edge_columns.codes(edges.columns)
    for part, rows in edge_chunks(edges, thresholds.BATCH_EDGES):
        weights, values = (
            None if edges.weights is None else edges.weights[part],
            {n: c[part] for n, c in columns.items()},
        )
        yield EdgeBatch(
            gathered(numbers, edges.slots[part]),
            np.add(rows(), first, dtype=number_type, casting="unsafe"),
            weights,
            None,
            values,
        )


def edge_chunks(edges: Adjacency, size: int) -> Iterator[tuple[slice, Callable[[], np.ndarray]]]:
    """Ranges of at most `size` edges, each with a function that gives the row of each of its edges."""
    for start in range(0, len(edges.slots), size):
        yield (
            (part := slice(start, min(start + size, len(edges.slots)))),
            functools.partial(rows_of, edges.offsets, part),
        )


def rows_of(offsets: np.ndarray, part: slice) -> np.ndarray:
    """The row of each position in this range."""
    if part.start == part.stop:
        return np.empty(0, np.uint32)
    low, high = np.searchsorted(offsets, [part.start, part.stop - 1], "right") - 1
    return np.arange(low, high + 1, dtype=np.uint32).repeat(
        np.diff(offsets[low : high + 2].clip(part.start, part.stop))
    )


def simple_batch(first: int, out: Adjacency, into: Adjacency, number_type: type) -> EdgeBatch:
    """Each vertex's distinct neighbours in order, without itself. The weights are direction bits."""
    room = len(out.slots) + (0 if into is out else len(into.slots))
    targets: np.ndarray = np.empty(room, number_type)
    directions = np.empty(room, np.uint8)
    degrees = np.empty(len(out.degrees), np.int32)
    forward = _side(out, number_type)
    count = _merge_rows(
        first, forward, forward if into is out else _side(into, number_type), targets, directions, degrees
    )
    sources = np.flatnonzero(degrees)
    return EdgeBatch((sources + first).astype(number_type), targets[:count], directions[:count], degrees[sources])


def _side(edges: Adjacency, number_type: type) -> tuple[np.ndarray, ...]:
    return edges.offsets, _sorted_rows(edges), edges.slot_numbers.astype(number_type)


def _sorted_rows(edges: Adjacency) -> np.ndarray:
    if rows_ascend(edges.offsets, edges.slots):
        return edges.slots
    keys = np.repeat(np.arange(len(edges.degrees), dtype=np.uint64) << np.uint64(32), edges.degrees)
    keys |= edges.slots
    keys.sort()
    return read_only(keys.astype(np.uint32))


@kernel
def rows_ascend(offsets: np.ndarray, slots: np.ndarray) -> bool:
    """Whether every descent in `slots` is at the start of a row."""
    descents = 0
    for edge in range(1, len(slots)):
        descents += slots[np.uint64(edge)] < slots[np.uint64(edge - 1)]
    for row in range(1, len(offsets) - 1):
        start = offsets[row]
        if 0 < start < offsets[row + 1]:
            descents -= slots[start] < slots[start - 1]
    return descents == 0


def _number_at(side: tuple[np.ndarray, ...], edge: int, end: int) -> int:
    _, slots, numbers = side
    if edge == end:
        return 2**63 - 1
    prefetch(numbers, slots[np.uint64(min(edge + 48, len(slots) - 1))])
    return numbers[slots[np.uint64(edge)]]


@kernel
def _merge_rows(
    first: int,
    out: tuple[np.ndarray, ...],
    into: tuple[np.ndarray, ...],
    targets: np.ndarray,
    directions: np.ndarray,
    degrees: np.ndarray,
) -> int:
    count = 0
    for row in range(len(degrees)):
        i, i_end, j, j_end = out[0][row], out[0][row + 1], into[0][row], into[0][row + 1]
        start, previous = count, -1
        while i < i_end or j < j_end:
            a, b = _number_at(out, i, i_end), _number_at(into, j, j_end)
            least = min(a, b)
            i, j = i + (a == least), j + (b == least)
            if least != previous and least != first + row:
                targets[np.uint64(count)] = previous = least
                directions[np.uint64(count)] = OUT * (a == least) + IN * (b == least)
                count += 1
        degrees[row] = count - start
    return count
