"""Between NumPy and Arrow, without copies. Arrow's own conversions import pandas, which outlasts a small run."""

import numpy as np
import pyarrow as pa


def to_arrow(values: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [_validity(present), _buffer(values)])


def to_strings(offsets: np.ndarray, data: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, [_validity(present), _buffer(offsets), _buffer(data)])


def to_numpy(numbers: pa.Array) -> np.ndarray:
    """A read-only view of numbers without nulls."""
    return np.from_dlpack(numbers)


def to_mask(truths: pa.Array) -> np.ndarray:
    return to_numpy(truths.cast(pa.uint8())).view(bool)


def _buffer(values: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.ascontiguousarray(values))


def _validity(present: np.ndarray | None) -> pa.Buffer | None:
    return None if present is None or present.all() else _buffer(np.packbits(present, bitorder="little"))
