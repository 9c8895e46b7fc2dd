"""Vertex state as arrays: from starting columns before a run, to result columns after it."""

from collections.abc import Collection, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa

from bsp.errors import InputError, ProgramError
from bsp.graph import arrays
from bsp.graph.numbers import NO_VERTEX
from bsp.graph.partition import Partition
from bsp.io.writing.objects import as_objects, from_objects
from bsp.vertex.faults import explained
from bsp.vertex.fields import Field
from bsp.vertex.program import VertexProgram


def of_host(program: VertexProgram, size: int, unfilled: Collection[str]) -> dict[str, np.ndarray]:
    """Arrays for all a host's vertices. They take no memory until they are written."""
    return {
        name: (np.empty if name in unfilled else np.zeros)((size, *field.shape), field.type.dtype)
        for name, field in program.state.fields.items()
    }


async def initialise(
    partition: Partition, fields: Mapping[str, Field], start: dict[str, Any], state: dict[str, np.ndarray]
) -> None:
    """Fill a partition's rows of these fields, which hold zeros.

    A start is this partition's column, or an array with a row for each of the whole graph's vertices.
    """
    for name, field in fields.items():
        if field.type.is_object:
            state[name][:] = field.filled(partition.size)
        elif not field.starts_at_zero:
            state[name][:] = field.initial
        if (column := start.get(name)) is None:
            continue
        if isinstance(column, np.ndarray):
            column = as_column(name, column[partition.first : partition.first + partition.size])
        given, values = (arrays.presence(column), column.drop_null()) if column.null_count else (slice(None), column)
        state[name][given] = await _as_state(partition, name, field, values)


async def sparse_start(
    partition: Partition, name: str, field: Field, rows: pa.RecordBatch, column: str
) -> tuple[np.ndarray, np.ndarray]:
    """From rows for some of the partition's vertices, their local indices and their values."""
    indices, values = partition._data.numbers_here(rows.column(0), 0), rows.column(column)
    if values.null_count:
        indices, values = indices[arrays.presence(values)], values.drop_null()
    return indices, await _as_state(partition, name, field, values)


async def _as_state(partition: Partition, name: str, field: Field, values: pa.Array) -> np.ndarray:
    return await _numbers(partition, name, values) if field.type.is_id else _fit(name, field, values)


async def final(
    partition: Partition, program: VertexProgram, state: dict[str, np.ndarray], size: int
) -> dict[str, pa.Array]:
    """The result's columns, from the state of `size` vertices."""
    with explained("in the program's output"):
        columns = dict(program.output(SimpleNamespace(**state)))
    return as_columns(await with_ids(partition, program.state.fields, columns), size, state.values())


async def with_ids(partition: Partition, fields: Mapping[str, Field], columns: Mapping[str, Any]) -> dict[str, Any]:
    """Translate those columns that are named after a field of vertex ids."""
    translated = dict(columns)
    for name, values in columns.items():
        if name in fields and fields[name].type.is_id:
            translated[name] = await partition.ids_of(np.ma.filled(values, NO_VERTEX))
    return translated


def as_columns(columns: Mapping[str, Any], size: int | None, spent: Collection[np.ndarray] = ()) -> dict[str, pa.Array]:
    """Result columns from NumPy or Arrow arrays, which must have `size` rows if that is given.

    The program may use a NumPy array again, so it is copied, unless it lies in one of the `spent` arrays.
    """
    if not isinstance(columns, Mapping):
        raise ProgramError(f"the columns must be a dict of arrays, not {type(columns).__name__}")
    converted = {name: as_column(name, _detached(values, spent)) for name, values in columns.items()}
    for name, column in converted.items():
        if size is not None and name == "id":
            raise ProgramError("a result column cannot be called 'id', which is the vertices' own")
        if size not in (None, len(column)):
            raise ProgramError(f"the column {name!r} has {len(column)} rows for a partition of {size} vertices")
    return converted


def as_column(name: str, values: Any) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    missing: Any = getattr(values, "mask", False)
    values = np.asarray(values)
    if missing is False and values.dtype.kind in "biuf" and values.ndim:
        return arrays.to_arrow(values)
    present: Any = np.full(len(values), not missing) if not np.ndim(missing) else ~missing
    if present.ndim > 1:
        present = present.all(axis=tuple(range(1, values.ndim)))
    if values.dtype.kind in "biuf":
        return arrays.to_arrow(values, present)
    with explained(f"in the result column {name!r}"):
        if values.dtype.kind in "Mm" and values.ndim == 1:  # as Python's values, nanoseconds would be bare integers
            return pa.array(values, mask=~present | np.isnat(values))
        objects = [value if keep else None for value, keep in zip(values.tolist(), present, strict=True)]
        if values.dtype.kind == "U":
            return pa.array(objects, pa.large_string())
        return from_objects(objects)


def _detached(values: Any, spent: Collection[np.ndarray]) -> Any:
    if isinstance(values, np.ndarray):
        return values if any(np.may_share_memory(values, array) for array in spent) else values.copy()
    return values if isinstance(values, pa.Array) else np.array(values)


def _fit(name: str, field: Field, values: pa.Array) -> np.ndarray:
    if field.type.is_object:
        return np.fromiter(as_objects(values), object)
    if not len(values):
        return np.empty((0, *field.shape), field.type.dtype)
    if pa.types.is_list(values.type) or pa.types.is_large_list(values.type):
        numbers = np.array(values.to_pylist())
    else:
        is_number = pa.types.is_primitive(values.type) or pa.types.is_fixed_size_list(values.type)
        numbers = arrays.to_numpy(values) if is_number else np.empty(0, object)
    if numbers.dtype.hasobject or numbers.shape[1:] != field.shape:
        raise InputError(
            f"the state field {name!r} is {field.type.dtype}{field.shape or ''}, but its start is {values.type}"
        )
    with np.errstate(invalid="ignore", over="ignore"):
        fitted = numbers.astype(field.type.dtype, copy=False)
    altered = np.isinf(fitted) & ~np.isinf(numbers) if field.type.dtype.kind == "f" else fitted != numbers
    if altered.any():
        raise InputError(f"the state field {name!r} is {field.type.dtype}, and cannot start at {numbers[altered][0]}")
    return fitted


async def _numbers(partition: Partition, name: str, ids: pa.Array) -> np.ndarray:
    numbers = await partition.numbers_of(ids)
    if (unknown := np.flatnonzero(numbers == NO_VERTEX)).size:
        raise InputError(f"the state field {name!r} cannot start at {ids[unknown[0]].as_py()!r}, which is not a vertex")
    return numbers
