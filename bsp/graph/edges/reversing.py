"""Edge batches from which a partition builds its other adjacencies: the in-edges, and the simple undirected graph."""

from collections.abc import Iterator

import numpy as np

from bsp import thresholds
from bsp.graph.arrays import gathered
from bsp.graph.building.batches import Columns, EdgeBatch, run_type
from bsp.graph.columns import edge_columns
from bsp.graph.edges import rows
from bsp.graph.edges.adjacency import Adjacency
from bsp.jit import kernel, prefetch

OUT_BIT, IN_BIT = 1, 2
"""Bits that say in which directions two neighbours are joined."""


def transposed_with(edges: Adjacency, columns: Columns) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, Columns]:
    """`edges.by_slot()`, and the columns in that order."""
    if not columns:
        return *edges.by_slot(), {}
    storage, purpose = edges._storage, "turning the edges around"
    positions = storage.made(8 * edges.count, purpose, lambda: np.arange(edges.count))
    starts, sources, order = rows.transposed(edges.offsets, edges.slots, positions, len(edges.slot_numbers), storage)
    del positions

    def reordered() -> tuple[np.ndarray | None, Columns]:
        assert order is not None
        return None if edges.weights is None else edges.weights[order], edge_columns.take(columns, order)

    width = sum(map(edge_columns.width, columns.values())) + (0 if edges.weights is None else 8)
    return starts, sources, *storage.made(width * edges.count, purpose, reordered)


def reversed_batches(first: int, edges: Adjacency, number_type: str) -> list[EdgeBatch]:
    """The edges by target, which sorts them by the peer that they must go to."""
    starts, sources, weights, columns = transposed_with(edges, edge_columns.codes(edges.columns))
    counts = np.diff(starts).astype(run_type(starts[-1]))
    sources = sources.view(np.int32).astype(number_type, copy=False)
    sources += first
    batches = []
    for low, high in zip(edges.slot_bounds[:-1], edges.slot_bounds[1:], strict=True):
        used = low + np.flatnonzero(counts[low:high])
        part = slice(starts[low], starts[high])
        heads, runs = edges.slot_numbers[used].astype(number_type), counts[used]
        values = {name: column[part] for name, column in columns.items()}
        batches.append(EdgeBatch(heads, sources[part], None if weights is None else weights[part], runs, values))
    return batches


def mirrored_batches(first: int, edges: Adjacency, number_type: str) -> Iterator[EdgeBatch]:
    """The reverse of each edge, in the order of the rows, so that a file is read once from end to end."""
    numbers: np.ndarray = edges.slot_numbers.astype(number_type)
    columns = edge_columns.codes(edges.columns)
    for part in rows.chunks(edges.count, thresholds.BATCH_EDGES):
        sources = np.add(rows.rows_of(edges.offsets, part), first, dtype=number_type, casting="unsafe")
        weights = None if edges.weights is None else edges.weights[part]
        values = {name: column[part] for name, column in columns.items()}
        yield EdgeBatch(gathered(numbers, edges.slots[part]), sources, weights, None, values)


def simple_batch(first: int, out: Adjacency, into: Adjacency, number_type: str) -> EdgeBatch:
    """Each vertex's distinct neighbours in order, without itself. The weights are direction bits."""
    room = len(out.slots) + (0 if into is out else len(into.slots))
    targets = out._storage.in_memory(room, number_type, "each vertex's distinct neighbours")
    directions = out._storage.in_memory(room, np.uint8, "each vertex's distinct neighbours")
    degrees = np.empty(len(out.degrees), np.int32)
    forward = _side(out, number_type)
    count = _merge_rows(
        first, forward, forward if into is out else _side(into, number_type), targets, directions, degrees
    )
    sources = np.flatnonzero(degrees)
    return EdgeBatch((sources + first).astype(number_type), targets[:count], directions[:count], degrees[sources])


def _side(edges: Adjacency, number_type: str) -> tuple[np.ndarray, ...]:
    return edges.offsets, edges.bare().sorted().slots, edges.slot_numbers.astype(number_type)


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
                directions[np.uint64(count)] = OUT_BIT * (a == least) + IN_BIT * (b == least)
                count += 1
        degrees[row] = count - start
    return count
