"""What the intrinsics and the struct types share: the pointer type, checked casts, and small pieces of LLVM code."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from bsp.jit.arithmetic import Arithmetic, Number, compile_error

INT32, INT64, BYTES = ir.IntType(32), ir.IntType(64), cgutils.voidptr_t


def generated(result: Any, *arguments: Any) -> Callable[[Any], Any]:
    """Turn `emit(context, builder, *values)` into what an intrinsic returns."""
    return lambda emit: (result(*arguments), lambda context, builder, _, values: emit(context, builder, *values))


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


class Pointer(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = types.unliteral(dtype)
        super().__init__(f"Pointer({self.dtype})")

    @property
    def key(self) -> Any:
        return self.dtype


def data_of(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return array if isinstance(kind, Pointer) else cgutils.create_struct_proxy(kind)(context, builder, array).data


def array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    from numba.np.arrayobj import populate_array

    size = context.get_constant(types.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [size]
    for extent in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], extent))
    array = context.make_array(kind)(context, builder)
    return populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)._getvalue()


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
        raise compile_error(f"{label} is declared {target}, but is given {types.unliteral(source)}")


def cast(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    if isinstance(source, types.Integer) and isinstance(target, types.Integer) and source != target:
        kind = types.unliteral(source)
        return Arithmetic(context, builder).converted(Number(context.cast(builder, value, source, kind), kind), target)
    if not isinstance(target, types.BaseTuple):
        return context.cast(builder, value, source, target)
    items = zip(cgutils.unpack_tuple(builder, value, len(source)), source, target, strict=True)
    return context.make_tuple(builder, target, [cast(context, builder, *item) for item in items])
