"""Arrays as values in compiled code. Each is a pointer to its items and is combined in place, without allocating."""

import dis
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from bsp.jit.primitives import as_array, as_item, convert, from_item, view
from bsp.vertex.combiners import Combine, Combiner
from bsp.vertex.compiled.program import CompiledProgram, checked_kernel, combine_function
from bsp.vertex.values import ArrayType

_ARITHMETIC = "RESUME", "COPY_FREE_VARS", "LOAD_FAST", "LOAD_SMALL_INT", "UNARY_NEGATIVE", "RETURN_VALUE"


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
    """A function that writes a user's value at a pointer."""
    checked, zero, item = checking(kind, label), kind.dtype.type(0), f"an item of {label}"

    def store(destination: Any, value: Any) -> None:
        array = checked(value)
        for position in range(array.size):
            destination[position] = convert(array.flat[position], zero, item)

    return store


def copy_items(destination: Any, source: Any, count: int) -> None:
    for position in range(count):
        destination[position] = source[position]


def array_folding(combiner: Combiner) -> Callable[[Any, bool, Any], None]:
    """A function that combines one array into a total, which holds `empty` unless it `is_present`."""
    kind = combiner.type
    assert isinstance(kind, ArrayType)
    shape, size = kind.shape, kind.size
    if isinstance(combiner, Combine):
        operation, store = checked_kernel(combiner.operation), storing(kind, "the combiner's result")

        def fold_whole(total: Any, is_present: bool, array: Any) -> None:
            if is_present:
                store(total, operation(view(total, shape, True), view(array, shape, False)))
            else:
                copy_items(total, array, size)

        return fold_whole
    combine = combine_function(combiner)

    def fold_items(total: Any, is_present: bool, array: Any) -> None:
        for position in range(size):
            total[position] = combine(total[position], array[position])

    return fold_items


def array_crossing(compiled: CompiledProgram) -> Callable[..., Any]:
    """`along_edge` for a pointer to an array of fixed shape. It returns that pointer, or fills and returns `spare`.

    The array serves the sender's other edges too, so `along_edge` gets a copy, which it may change.
    """
    assert compiled.array
    function, shape, size = compiled.edge_function, compiled.array.shape, compiled.array.size
    store, zero = storing(compiled.array, "what along_edge returns"), compiled.array.dtype.type(0)

    def unchanged(program: Any, array: Any, spare: Any, weight: float, columns: Any, edge: int) -> Any:
        return array

    def by_item(program: Any, array: Any, spare: Any, weight: float, columns: Any, edge: int) -> Any:
        for position in range(size):
            item = function(program, as_item(array[position]), weight, columns, edge)
            spare[position] = convert(from_item(item, "what along_edge returns"), zero, "an item")
        return spare

    def whole(program: Any, array: Any, spare: Any, weight: float, columns: Any, edge: int) -> Any:
        store(spare, function(program, view(array, shape, False).copy(), weight, columns, edge))
        return spare

    return unchanged if not compiled.has_edge_function else by_item if _is_itemwise(compiled) else whole


def _is_itemwise(compiled: CompiledProgram) -> bool:
    """Whether `along_edge` is only arithmetic with numbers, like `message * weight`, and needs no temporary array."""
    assert compiled.array
    function = type(compiled.program).along_edge
    if compiled.array.dtype.kind != "f" or not hasattr(function, "__code__"):
        return False
    own, _, _, *edge = function.__code__.co_varnames[: function.__code__.co_argcount]

    def is_harmless(before: dis.Instruction, step: dis.Instruction) -> bool:
        match step.opname:
            case "BINARY_OP":
                return step.argrepr.removesuffix("=") in ("+", "-", "*", "/", "**")
            case "STORE_FAST" | "STORE_FAST_LOAD_FAST":  # but no second name for an array, which `*=` would change too
                return "FAST" not in before.opname
            case "LOAD_CONST":
                return _is_number(step.argval)
            case "LOAD_GLOBAL":
                return _is_number(function.__globals__.get(step.argval))
            case "LOAD_ATTR" if _last_name(before) == own:
                return _is_number(getattr(compiled.program, step.argval, None))
            case "LOAD_ATTR":
                return _last_name(before) in edge and step.argval in compiled.columns.numbers
        return step.opname.startswith(_ARITHMETIC)

    return all(itertools.starmap(is_harmless, itertools.pairwise(dis.get_instructions(function))))


def _last_name(load: dis.Instruction) -> Any:
    """From Python 3.13, one instruction may load two variables."""
    return load.argval[-1] if isinstance(load.argval, tuple) else load.argval


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number)
