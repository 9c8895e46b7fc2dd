"""Columns of Python objects, which interpreted programs may leave: each cell is packed by the codec."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from bsp.runtime import codec

OBJECTS = pa.large_binary()


def from_objects(values: Iterable[Any]) -> pa.Array:
    return pa.array([None if value is None else codec.dumps(value) for value in values], OBJECTS)


def as_objects(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Any column as Python values."""
    values = column.to_pylist()
    return [packed and codec.loads(packed) for packed in values] if column.type == OBJECTS else values
