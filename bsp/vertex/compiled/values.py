"""How compiled code reads, writes and combines the values of one type, so that one kernel serves every type.

A number or a record is held by value. An array is a pointer to its items, and is combined in place without allocating.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bsp.jit import kernel
from bsp.jit.primitives import advance, as_array, by_field, convert, either, prefetch, view
from bsp.vertex.combiners import Combine, Combiner, FieldwiseCombiner, First, Messages
from bsp.vertex.values import ArrayType, ValueType

LINE_BYTES, _MOST_PREFETCHED_BYTES = 64, 1024


class Operations(NamedTuple):
    """Each takes a pointer to values like `unit`, and the position of a whole value there."""

    unit: Any
    """The empty number or record; or an item of an array."""
    at: Callable[[Any, int], Any]
    put: Callable[[Any, int, Any], None]
    fold: Callable[[Any, int, bool, Any], None]
    """Combines a value into that place, whose contents count only if it is said to be present."""


def operations_on(declared: Messages) -> Operations:
    kind = declared.type
    return _on_arrays(declared, kind) if isinstance(kind, ArrayType) else _on_scalars(declared)


def checked_kernel(function: Any) -> Any:
    return kernel(function, checked=True)


def combine_function(combiner: Combiner) -> Callable[[Any, Any], Any]:
    """For two numbers or records; or for two items, if a built-in combiner has arrays."""
    if isinstance(combiner, FieldwiseCombiner):
        name = combiner.operator_name
        return lambda a, b: by_field(name, a, b)
    if not isinstance(combiner, Combine):
        return combiner.operation
    operation, empty = checked_kernel(combiner.operation), combiner.type.exact(combiner.type.zero)
    return lambda a, b: convert(operation(a, b), empty, "the combiner's result")


def _on_scalars(declared: Messages) -> Operations:
    empty = declared.type.exact(declared.empty)
    if not isinstance(declared, Combiner):
        return Operations(empty, _scalar_at, _put_scalar, _no_fold)
    combine = combine_function(declared)

    def fold_from_empty(values: Any, at: int, is_present: bool, value: Any) -> None:
        values[at] = combine(either(is_present, values[at], empty), value)

    def fold_from_first(values: Any, at: int, is_present: bool, value: Any) -> None:
        values[at] = combine(values[at], value) if is_present else value

    def keep_first(values: Any, at: int, is_present: bool, value: Any) -> None:
        values[at] = either(is_present, values[at], value)

    otherwise = keep_first if isinstance(declared, First) else fold_from_first
    return Operations(empty, _scalar_at, _put_scalar, fold_from_empty if declared.empty_is_neutral else otherwise)


def _scalar_at(values: Any, at: int) -> Any:
    return values[at]


def _put_scalar(values: Any, at: int, value: Any) -> None:
    values[at] = value


def _no_fold(values: Any, at: int, is_present: bool, value: Any) -> None:
    """Stands for the fold in a program without a combiner."""


def _on_arrays(declared: Messages, kind: ArrayType) -> Operations:
    size, zero = kind.size, kind.dtype.type(0)

    def array_at(items: Any, at: int) -> Any:
        return advance(items, at * size)

    def put_array(items: Any, at: int, array: Any) -> None:
        copy_items(advance(items, at * size), array, size)

    fold = _array_folding(declared, kind) if isinstance(declared, Combiner) else _no_fold
    return Operations(zero, array_at, put_array, fold)


def _array_folding(combiner: Combiner, kind: ArrayType) -> Callable[[Any, int, bool, Any], None]:
    shape, size = kind.shape, kind.size
    if isinstance(combiner, Combine):
        operation, store = checked_kernel(combiner.operation), storing(kind, "the combiner's result")

        def fold_whole(items: Any, at: int, is_present: bool, array: Any) -> None:
            total = advance(items, at * size)
            if is_present:
                store(total, operation(view(total, shape, True), view(array, shape, False)))
            else:
                copy_items(total, array, size)

        return fold_whole
    combine, empty, is_neutral = combine_function(combiner), combiner.empty.flat[0], combiner.empty_is_neutral

    def fold_items(items: Any, at: int, is_present: bool, array: Any) -> None:
        total = advance(items, at * size)
        if is_present:
            for position in range(size):
                total[position] = combine(total[position], array[position])
        else:
            for position in range(size):
                total[position] = combine(empty, array[position]) if is_neutral else array[position]

    return fold_items


def prefetching(kind: ValueType) -> Callable[[Any, int], None]:
    """A function that starts to load the value at a position."""
    size, itemsize = getattr(kind, "size", 1), kind.dtype.itemsize
    stop, step = min(size, max(_MOST_PREFETCHED_BYTES // itemsize, 1)), max(LINE_BYTES // itemsize, 1)

    def prefetch_value(values: Any, at: int) -> None:
        for position in range(0, stop, step):
            prefetch(values, at * size + position)

    return prefetch_value


class NoSuchVertexError(Exception):
    """Its argument says what the number was for. The number itself is left in the thread's lane."""


def checking_numbers(purpose: str, least: int = 0) -> Callable[[Any, Any], int]:
    """A function from the running vertex and a user's value to the number of a vertex."""

    def checked(v: Any, value: Any) -> int:
        number = convert(value, 0, "a vertex number")
        if not least <= number < v.num_vertices:
            v._lane.wrong_target = number
            raise NoSuchVertexError(purpose)
        return number

    return checked


def checking(kind: ArrayType, label: str) -> Callable[[Any], Any]:
    """A function from a user's value to an array of the right shape."""
    shape, is_ragged, complaint = kind.shape, kind.is_ragged, kind.wrong_shape(label)

    def checked(value: Any) -> Any:
        array = as_array(value, shape, label)
        if not is_ragged and array.shape != shape:
            raise ValueError(complaint)
        return array

    return checked


def storing(kind: ArrayType, label: str) -> Callable[[Any, Any], None]:
    """A function that writes a user's array at a pointer."""
    checked, zero, item = checking(kind, label), kind.dtype.type(0), f"an item of {label}"

    def store(destination: Any, value: Any) -> None:
        array = checked(value)
        for position in range(array.size):
            destination[position] = convert(array.flat[position], zero, item)

    return store


def copy_items(destination: Any, source: Any, count: int) -> None:
    for position in range(count):
        destination[position] = source[position]


def aligned(size: int, dtype: np.dtype) -> np.ndarray:
    """From the start of a cache line, so that a value which is an array spans no more lines than it must."""
    memory = np.empty(size * dtype.itemsize + LINE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % LINE_BYTES :][: size * dtype.itemsize].view(dtype)
