"""What the intrinsics and the struct types share: checked casts, and small pieces of LLVM code."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from bsp.jit.arithmetic import Arithmetic, Number, mistake

INT32, INT64, BYTES = ir.IntType(32), ir.IntType(64), cgutils.voidptr_t


def generated(result: Any, *arguments: Any) -> Callable[[Any], Any]:
    """Turn `emit(context, builder, *values)` into what an intrinsic returns."""
    return lambda emit: (result(*arguments), lambda context, builder, _, values: emit(context, builder, *values))


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def fits(source: Any, target: Any) -> bool:
    if isinstance(target, types.BaseTuple):
        return (
            isinstance(source, types.BaseTuple)
            and getattr(source, "fields", None) in (None, getattr(target, "fields", None))
            and len(source) == len(target)
            and all(map(fits, source, target))
        )
    ladder = (types.Boolean, types.Integer, types.Float)
    widens = any(isinstance(source, ladder[: step + 1]) and isinstance(target, ladder[step]) for step in range(3))
    return widens or source == target


def require_fit(source: Any, target: Any, label: str) -> None:
    if not fits(source, target):
        raise mistake(f"{label} is declared {target}, but is given {types.unliteral(source)}")


def cast(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    if isinstance(source, types.Integer) and isinstance(target, types.Integer) and source != target:
        kind = types.unliteral(source)
        return Arithmetic(context, builder).converted(Number(context.cast(builder, value, source, kind), kind), target)
    if not isinstance(target, types.BaseTuple):
        return context.cast(builder, value, source, target)
    items = zip(cgutils.unpack_tuple(builder, value, len(source)), source, target, strict=True)
    return context.make_tuple(builder, target, [cast(context, builder, *item) for item in items])
