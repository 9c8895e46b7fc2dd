"""Sequences of Python's and NumPy's values as Arrow arrays, where `pyarrow.array` alone would alter or refuse some."""

import datetime
import math
import operator
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.graph.arrays import to_arrow
from bsp.messages import printable


def as_array(values: Any, noun: str) -> pa.Array:
    """`values` are a list, an array or a series. `noun` is what a message calls them."""
    try:
        return _converted(values)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{noun} must all be of one type: {printable(str(error))}") from error


def as_texts(values: Any) -> pa.Array:
    """For values that have no one type."""
    if hasattr(values, "isna"):  # pandas has several marks for an empty cell
        values = values.astype(object).where(~values.isna(), None)
    return pa.array([None if _is_empty(value) else str(value) for value in values], pa.large_string())


def as_ids(values: Sequence[Any] | np.ndarray) -> pa.Array:
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":  # beside weights, in one array
        bits = min(np.finfo(values.dtype).nmant + 1, 63)
        if not (np.abs(values) < 2.0**bits).all() or (values != np.trunc(values)).any():
            raise InputError(f"ids that are {values.dtype} must be whole numbers below 2**{bits}")
        values = values.astype(np.int64)
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu":
        return to_arrow(values)
    if not len(values):
        return pa.nulls(0, pa.int64())
    try:
        return _converted(values)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        if all(isinstance(value, int | np.integer) for value in values):
            return as_texts(values)
        raise InputError(f"ids must be all integers or all text: {printable(str(error))}") from error


def _converted(values: Any) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, np.ndarray) and not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    holds_objects = str(getattr(values, "dtype", "object")).lower() == "object"
    if not holds_objects:
        return values.to_arrow() if hasattr(values, "to_arrow") else pa.array(values)
    if not isinstance(values, list | tuple | np.ndarray) and not hasattr(values, "isna"):
        values = list(values)
    if isinstance(next((value for value in values if not _is_empty(value)), None), uuid.UUID):
        return as_texts(values)
    try:
        array = pa.array(values)
    except OverflowError:
        return pa.array([None if value is None else operator.index(value) for value in values], pa.uint64())
    if pa.types.is_date(array.type) or pa.types.is_timestamp(array.type):
        return _times(values, array)
    return array


def _times(values: Any, guessed: pa.Array) -> pa.Array:
    """Arrow gives all the type of the first: it would cut a time to a date, and drop a zone or nanoseconds."""
    cells = [value if is_valid else None for value, is_valid in zip(values, guessed.is_valid().tolist(), strict=True)]
    times = [cell for cell in cells if isinstance(cell, datetime.datetime)]
    if not times:
        return guessed
    zone = getattr(guessed.type, "tz", None)
    if any((time.tzinfo is None) != (zone is None) for time in times):
        raise ValueError("some times have a zone, and others have none")
    unit = "ns" if any(getattr(time, "nanosecond", 0) for time in times) else "us"
    midnight = datetime.time()
    cells = [datetime.datetime.combine(cell, midnight) if type(cell) is datetime.date else cell for cell in cells]
    return pa.array(cells, pa.timestamp(unit, zone))


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))
