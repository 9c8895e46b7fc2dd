"""The user's `along_edge`, as the kernels of delivery call it: `cross(program, message, spare, weight, columns, edge)`.

`columns` is a record's list that `edge` indexes. For an array, `message` is a pointer to items that serve the sender's
other edges too. What arrives is then written at `spare`, which is returned.
"""

import dis
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from bsp.jit.primitives import as_item, convert, from_item, span, view
from bsp.vertex.combiners import Messages
from bsp.vertex.compiled.columns import CompiledColumns
from bsp.vertex.compiled.lists import extend
from bsp.vertex.compiled.values import checking, storing
from bsp.vertex.program import VertexProgram, overrides, takes_edge
from bsp.vertex.values import ArrayType

_ARITHMETIC = "RESUME", "COPY_FREE_VARS", "LOAD_FAST", "LOAD_SMALL_INT", "UNARY_NEGATIVE", "RETURN_VALUE"
_RESULT = "what along_edge returns"


def crossing(
    program: VertexProgram, message: Messages, along_edge: Any, columns: CompiledColumns
) -> Callable[..., Any]:
    """For vectors of any length, `message` is a pointer and a length, and `spare` a list that is extended."""
    if not overrides(program, "along_edge"):
        return _unchanged
    kind, function = message.type, _with_edge(along_edge, columns.of_edge if takes_edge(program) else None)
    if not isinstance(kind, ArrayType):
        return _of_scalars(function, kind.exact(message.empty))
    if kind.is_ragged:
        return _of_vectors(function, kind)
    return _of_arrays(function, kind, _is_itemwise(program, kind, columns))


def _unchanged(program: Any, message: Any, spare: Any, weight: float, columns: Any, edge: int) -> Any:
    return message


def _with_edge(function: Any, edge_at: Any) -> Callable[..., Any]:
    def with_edge(program: Any, message: Any, weight: float, columns: Any, edge: int) -> Any:
        return function(program, message, weight, edge_at((columns, edge)))

    def without_edge(program: Any, message: Any, weight: float, columns: Any, edge: int) -> Any:
        return function(program, message, weight)

    return with_edge if edge_at else without_edge


def _of_scalars(function: Any, empty: Any) -> Callable[..., Any]:
    def cross(program: Any, message: Any, spare: Any, weight: float, columns: Any, edge: int) -> Any:
        return convert(function(program, message, weight, columns, edge), empty, _RESULT)

    return cross


def _of_vectors(function: Any, kind: ArrayType) -> Callable[..., Any]:
    checked, store, zero = checking(kind, _RESULT), storing(kind, _RESULT), kind.dtype.type(0)

    def cross(program: Any, vector: Any, spare: Any, weight: float, columns: Any, edge: int) -> None:
        arriving = checked(function(program, span(vector[0], 0, vector[1]).copy(), weight, columns, edge))
        store(extend(spare, len(arriving), zero), arriving)

    return cross


def _of_arrays(function: Any, kind: ArrayType, is_itemwise: bool) -> Callable[..., Any]:
    store, shape, size, zero = storing(kind, _RESULT), kind.shape, kind.size, kind.dtype.type(0)

    def by_item(program: Any, array: Any, spare: Any, weight: float, columns: Any, edge: int) -> Any:
        for position in range(size):
            item = function(program, as_item(array[position]), weight, columns, edge)
            spare[position] = convert(from_item(item, _RESULT), zero, "an item")
        return spare

    def whole(program: Any, array: Any, spare: Any, weight: float, columns: Any, edge: int) -> Any:
        store(spare, function(program, view(array, shape, False).copy(), weight, columns, edge))
        return spare

    return by_item if is_itemwise else whole


def _is_itemwise(program: VertexProgram, kind: ArrayType, columns: CompiledColumns) -> bool:
    """Whether `along_edge` is only arithmetic with numbers, like `message * weight`, and needs no temporary array."""
    function = type(program).along_edge
    if kind.dtype.kind != "f" or not hasattr(function, "__code__"):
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
                return _is_number(getattr(program, step.argval, None))
            case "LOAD_ATTR":
                return _last_name(before) in edge and step.argval in columns.numbers
        return step.opname.startswith(_ARITHMETIC)

    return all(itertools.starmap(is_harmless, itertools.pairwise(dis.get_instructions(function))))


def _last_name(load: dis.Instruction) -> Any:
    """From Python 3.13, one instruction may load two variables."""
    return load.argval[-1] if isinstance(load.argval, tuple) else load.argval


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number)
