"""The arithmetic behind `Column.summary` and `Column.map`, which each peer does on its own rows."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.api.tables.exporting import RowProgram
from bsp.errors import InputError
from bsp.graph import arrays
from bsp.runtime.peer import Peer


class Summary(NamedTuple):
    """Of the cells that are not empty."""

    count: int  # type: ignore[assignment]
    sum: float
    min: float
    max: float


def _numbers(name: str, table: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
    column = table.column(name)
    if pa.types.is_null(column.type):
        column = column.cast(pa.float64())
    if not pa.types.is_primitive(column.type) or pa.types.is_temporal(column.type):
        raise InputError(f"the column {name!r} does not hold numbers")
    present = arrays.presence(column)
    return arrays.to_numpy(column)[present], present


async def summaries(peer: Peer, name: str, rows: RowProgram, *arguments: Any) -> list[Any]:
    return [_summarised(name, batch) async for batch in rows(peer, *arguments)]


def _summarised(name: str, table: pa.RecordBatch) -> tuple[int, tuple[int, float], float, float]:
    """Integers are summed in two halves of 32 bits, neither of which can overflow within a partition."""
    values, _ = _numbers(name, table)
    if values.dtype.kind == "f":
        halves = 0, values.sum(dtype=np.float64)
    else:
        wide = values if values.itemsize == 8 else values.astype(np.int64)
        halves = (wide >> 32).sum(), (wide & 0xFFFFFFFF).sum()
    least, greatest = (values.min(), values.max()) if len(values) else (np.inf, -np.inf)
    return len(values), halves, least, greatest


def mapped(name: str, function: Callable[[np.ndarray], np.ndarray], table: pa.RecordBatch) -> pa.RecordBatch:
    values, present = _numbers(name, table)
    results = np.asarray(function(values))
    if results.dtype.kind not in "biuf":
        raise InputError(f"the function must return numbers or bools for the column {name!r}, not {results.dtype}")
    column = np.zeros(len(table), results.dtype)
    column[present] = results
    return table.set_column(table.schema.get_field_index(name), name, arrays.to_arrow(column, present))


def combined(parts: list[tuple[int, tuple[int, float], float, float]]) -> Summary:
    """From the `summaries` of all peers."""
    counts, sums, lows, highs = zip(*parts, strict=True)
    total = sum(high * 2**32 + low if high else low for high, low in sums)
    extremes = (math.nan, math.nan) if any(map(math.isnan, lows)) else (min(lows), max(highs))
    return Summary(sum(counts), total, *extremes)
