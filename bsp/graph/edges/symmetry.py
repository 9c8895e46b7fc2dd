"""Tests whether every edge has a like one in the other direction, without moving any edge.

Each edge adds a hash to a sum, and its reverse takes the same hash away. So over all partitions the sum is 0, modulo
2**64, if the graph is symmetric, and almost surely not otherwise.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from bsp import thresholds
from bsp.graph import arrays
from bsp.graph.columns import edge_columns
from bsp.graph.edges.adjacency import Adjacency
from bsp.graph.ids.id_index import GOLDEN
from bsp.jit import kernel

_EMPTY_CELL = np.uint64(0x7FF8_0000_0000_0001)
"""The bits of a NaN that no arithmetic gives."""


def asymmetry(first: int, edges: Adjacency, with_values: bool = True) -> int:
    """One partition's share of the sum. `with_values`, the two directions must have the same weight and columns."""
    values: list[np.ndarray | pa.Array] = []
    if with_values:
        values += [] if edges.weights is None else [edges.weights]
        values += edge_columns.codes(edges.columns).values()
    return asymmetry_of_rows(first, edges.offsets, edges.slots, edges.slot_numbers, values)


def asymmetry_of_rows(
    first: int, offsets: np.ndarray, ends: np.ndarray, numbers: np.ndarray | None, values: Sequence[Any]
) -> int:
    """An edge leads to the vertex `numbers[end]`, or without `numbers` to `end`. Each of `values` has one for it."""
    cuts = np.searchsorted(offsets, np.arange(0, offsets[-1], thresholds.EDGES_AT_ONCE), "right") - 1
    total = 0
    for low, high in zip(cuts.tolist(), [*cuts[1:].tolist(), len(offsets) - 1], strict=False):
        tags = None
        for column in values:
            bits = _bits(column[int(offsets[low]) : int(offsets[high])])
            tags = bits if tags is None else _mixed(tags) + bits
        total += int(_sum_of_hashes(first + low, offsets[low : high + 1], ends, numbers, tags))
    return total % 2**64


def _bits(values: np.ndarray | pa.Array) -> np.ndarray:
    """64 for each value, which are the same for equal ones."""
    if isinstance(values, np.ndarray):
        is_float = values.dtype.kind == "f"
        return np.add(values, 0.0, dtype=np.float64).view(np.uint64) if is_float else values.astype(np.uint64)  # -0.0
    if values.null_count == len(values):
        return np.full(len(values), _EMPTY_CELL)
    with np.errstate(invalid="ignore"):  # an empty cell may hold anything
        bits = _bits(arrays.to_numpy(values.view(pa.int64()) if pa.types.is_timestamp(values.type) else values))
    return np.where(arrays.presence(values), bits, _EMPTY_CELL) if values.null_count else bits


def _mixed(bits: Any) -> Any:
    product = (bits ^ bits >> np.uint64(32)) * GOLDEN
    return product ^ product >> np.uint64(32)


@kernel
def _sum_of_hashes(first: int, offsets: np.ndarray, ends: np.ndarray, numbers: Any, tags: Any) -> np.uint64:
    total = np.uint64(0)
    for row in range(len(offsets) - 1):
        for edge in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            source, target = first + row, ends[edge] if numbers is None else numbers[ends[edge]]
            pair = np.uint64(min(source, target)) * GOLDEN ^ np.uint64(max(source, target))
            if tags is not None:
                pair = _mixed(pair) + tags[edge - np.uint64(offsets[0])]
            total += _mixed(pair) * np.uint64(np.sign(target - source))
    return total
