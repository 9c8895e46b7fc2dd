"""Checksums of what stays on a peer. After a loss they show whether a rebuilt value is the one that was lost."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from bsp import thresholds
from bsp.graph import arrays
from bsp.graph.columns import edge_columns
from bsp.graph.partition_data import PartitionData
from bsp.io.writing.objects import OBJECTS, as_objects
from bsp.runtime import codec


def of_partition(data: PartitionData) -> int:
    edges = data.edges
    weights = [] if edges.weights is None else [edges.weights]
    starts = range(0, len(edges.slots), thresholds.EDGES_AT_ONCE)
    codes = [
        column[at : at + thresholds.EDGES_AT_ONCE]
        for column in edge_columns.codes(edges.columns).values()
        for at in starts
    ]
    return _of_arrays(
        [edges.offsets, edges.slots, edges.slot_numbers, *weights, data.ids, *data.columns.values(), *codes]
    )


def of_rows(rows: pa.RecordBatch | pa.Table | np.ndarray | int | None) -> int:
    if isinstance(rows, pa.Table):
        return _of_arrays(chunk for column in rows.columns for chunk in column.chunks)
    return _of_arrays(rows.columns if isinstance(rows, pa.RecordBatch) else [np.asarray(0 if rows is None else rows)])


def of_pieces(pieces: list[Any]) -> int:
    """Of a report on the way to the driver."""
    return hash(tuple(map(of_rows, pieces)))


def _of_arrays(columns: Iterable[np.ndarray | pa.Array]) -> int:
    checksum = xxhash.xxh3_64()
    for column in columns:
        for piece in [column] if isinstance(column, np.ndarray) else _content(column):
            checksum.update(codec.raw_bytes(np.ascontiguousarray(piece)).data)
    return checksum.intdigest()


def _content(column: pa.Array) -> Iterator[np.ndarray]:
    """Bytes that depend on the values alone, and not on what lies under an empty cell."""
    if column.null_count:
        yield (present := arrays.presence(column))
    item = column.type.value_type if pa.types.is_fixed_size_list(column.type) else column.type
    if pa.types.is_integer(item) or pa.types.is_floating(item):
        yield arrays.to_numpy(column)[present] if column.null_count else arrays.to_numpy(column)
    elif pa.types.is_large_list(column.type) and not column.null_count:
        yield np.diff(arrays.to_numpy(column.offsets))
        yield from _content(column.flatten())
    elif column.type == OBJECTS:
        yield np.frombuffer(codec.dumps(_without_sets(as_objects(column))), np.uint8)
    else:
        yield np.frombuffer(codec.dumps(column.drop_null() if column.null_count else column), np.uint8)


def _without_sets(value: Any) -> Any:
    """The order of a set of texts differs between processes."""
    if isinstance(value, set):
        return sorted(map(repr, value))
    if isinstance(value, dict | list | tuple):
        return list(map(_without_sets, value.items() if isinstance(value, dict) else value))
    return value
