"""The LLVM code for each operation that `primitives` declares, under the same name; and indexing of pointers."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.datamodel import models
from numba.core.typing import templates
from numba.extending import intrinsic, register_model

from bsp.jit import sequences
from bsp.jit.arithmetic import Arithmetic, Number, compile_error
from bsp.jit.codegen import BYTES, INT32, INT64, Pointer, array_at, call, cast, data_of, fits, generated, require_fit


@intrinsic
def load_word(typing: Any, data: Any, offset: Any) -> Any:
    @generated(types.uint64, data, types.intp)
    def emit(context: Any, builder: Any, array: Any, position: Any) -> Any:
        address = builder.gep(data_of(context, builder, data, array), [position])
        return builder.load(builder.bitcast(address, INT64.as_pointer()), align=1)

    return emit


@intrinsic
def store_word(typing: Any, data: Any, offset: Any, word: Any) -> Any:
    @generated(types.none, data, types.intp, types.uint64)
    def emit(context: Any, builder: Any, array: Any, position: Any, value: Any) -> Any:
        address = builder.gep(data_of(context, builder, data, array), [position])
        builder.store(value, builder.bitcast(address, INT64.as_pointer()), align=1)
        return context.get_dummy_value()

    return emit


@intrinsic
def trailing_zeros(typing: Any, word: Any) -> Any:
    return generated(types.uint64, types.uint64)(lambda _, builder, value: builder.cttz(value, cgutils.false_bit))


@intrinsic
def count_ones(typing: Any, word: Any) -> Any:
    return generated(types.uint64, types.uint64)(lambda _, builder, value: builder.ctpop(value))


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    @generated(types.none, array, types.intp)
    def emit(context: Any, builder: Any, value: Any, position: Any) -> Any:
        address = builder.bitcast(builder.gep(data_of(context, builder, array, value), [position]), BYTES)
        for_reading, keep_close, as_data = INT32(0), INT32(3), INT32(1)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, keep_close, as_data)
        return context.get_dummy_value()

    return emit


@intrinsic(prefer_literal=True)
def convert(typing: Any, value: Any, example: Any, label: Any) -> Any:
    if not isinstance(label, types.StringLiteral):
        return None
    target = types.unliteral(example)
    require_fit(value, target, label.literal_value)
    return generated(target, value, example, label)(lambda c, b, given, *_: cast(c, b, given, value, target))


@intrinsic(prefer_literal=True)
def by_field(typing: Any, name: Any, left: Any, right: Any) -> Any:
    if not isinstance(name, types.StringLiteral):
        return None
    operation = getattr(operator, name.literal_value)

    def emit(context: Any, builder: Any, kind: Any, *values: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            fields = zip(kind, *(cgutils.unpack_tuple(builder, value, len(kind)) for value in values), strict=True)
            return context.make_tuple(builder, kind, [emit(context, builder, *field) for field in fields])
        if operation is not operator.add or kind == types.uint64:
            return getattr(builder, name.literal_value)(*values)
        if isinstance(kind, types.Float):
            return builder.fadd(*values)
        return Arithmetic(context, builder).sum(Number(values[0], kind), Number(values[1], kind), kind)

    return generated(left, name, left, left)(lambda context, builder, _, *values: emit(context, builder, left, *values))


@register_model(Pointer)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Pointer) -> None:
        super().__init__(manager, kind, manager.lookup(kind.dtype).get_data_type().as_pointer())


@templates.infer_global(operator.getitem)
class _PointerRead(templates.AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        pointer, index = arguments
        if isinstance(pointer, Pointer) and isinstance(index, types.Integer):
            return pointer.dtype(pointer, types.intp)


@templates.infer_global(operator.setitem)
class _PointerWrite(templates.AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        pointer, index, value = arguments
        if isinstance(pointer, Pointer) and isinstance(index, types.Integer) and fits(value, pointer.dtype):
            return types.none(pointer, types.intp, value)


@imputils.lower_builtin(operator.getitem, Pointer, types.Integer)
def _read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.unpack_value(builder, signature.return_type, builder.gep(values[0], [values[1]]))


@imputils.lower_builtin(operator.setitem, Pointer, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    (pointer, _, given), (address, index, value) = signature.args, values
    value = cast(context, builder, value, given, pointer.dtype)
    context.pack_value(builder, pointer.dtype, value, builder.gep(address, [index]))
    return context.get_dummy_value()


def _for_each_array(root: Any, retype: Callable[[Any], Any], emit_array: Callable[..., Any]) -> Any:
    """An intrinsic that replaces the arrays in `root`, through any depth of tuples."""

    def retyped(kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return types.BaseTuple.from_types([retyped(item) for item in kind], getattr(kind, "instance_class", None))
        return retype(kind) if isinstance(kind, types.Array) else kind

    def emit(context: Any, builder: Any, value: Any, kind: Any = root) -> Any:
        if isinstance(kind, types.BaseTuple):
            items = zip(cgutils.unpack_tuple(builder, value, len(kind)), kind, strict=True)
            return context.make_tuple(builder, retyped(kind), [emit(context, builder, *item) for item in items])
        if isinstance(kind, types.Array):
            return emit_array(context, builder, kind, value)
        return imputils.impl_ret_borrowed(context, builder, kind, value)

    return generated(retyped(root), root)(emit)


@intrinsic
def borrow(typing: Any, value: Any) -> Any:
    return _for_each_array(value, lambda array: Pointer(array.dtype), data_of)


@intrinsic
def unowned(typing: Any, value: Any) -> Any:
    def disown(context: Any, builder: Any, kind: Any, array: Any) -> Any:
        fields = cgutils.create_struct_proxy(kind)(context, builder, array)
        fields.meminfo, fields.parent = fields.meminfo.type(None), fields.parent.type(None)
        return fields._getvalue()

    return _for_each_array(value, lambda array: array, disown)


@intrinsic
def pointer_like(typing: Any, memory: Any, example: Any) -> Any:
    @generated(Pointer(example), memory, example)
    def emit(context: Any, builder: Any, value: Any, _: Any) -> Any:
        pointer = context.get_value_type(Pointer(example))
        if isinstance(memory, types.Integer):
            return builder.inttoptr(value, pointer)
        return builder.bitcast(data_of(context, builder, memory, value), pointer)

    return emit


@intrinsic
def advance(typing: Any, pointer: Any, count: Any) -> Any:
    return generated(pointer, pointer, types.intp)(lambda _, builder, base, steps: builder.gep(base, [steps]))


@intrinsic
def on_stack(typing: Any, value: Any) -> Any:
    @generated(Pointer(value), value)
    def emit(context: Any, builder: Any, initial: Any) -> Any:
        slot = cgutils.alloca_once(builder, context.get_data_type(value))
        context.pack_value(builder, value, initial, slot)
        return slot

    return emit


@intrinsic(prefer_literal=True)
def member(typing: Any, pointer: Any, position: Any) -> Any:
    if not isinstance(position, types.IntegerLiteral):
        return None
    at = position.literal_value
    result = Pointer(pointer.dtype[at])
    return generated(result, pointer, position)(lambda _, builder, base, __: cgutils.gep(builder, base, 0, at))


@intrinsic
def span(typing: Any, pointer: Any, start: Any, stop: Any) -> Any:
    result = types.Array(pointer.dtype, 1, "C", readonly=True)

    @generated(result, pointer, types.intp, types.intp)
    def emit(context: Any, builder: Any, base: Any, first: Any, end: Any) -> Any:
        return array_at(context, builder, result, builder.gep(base, [first]), [builder.sub(end, first)])

    return emit


@intrinsic
def reallocate(typing: Any, address: Any, count: Any, example: Any) -> Any:
    @generated(types.int64, types.int64, types.int64, example)
    def emit(context: Any, builder: Any, old: Any, items: Any, _: Any) -> Any:
        size = builder.mul(items, INT64(context.get_abi_sizeof(context.get_data_type(example))))
        return builder.ptrtoint(call(builder, "PyMem_RawRealloc", BYTES, builder.inttoptr(old, BYTES), size), INT64)

    return emit


@intrinsic(prefer_literal=True)
def view(typing: Any, pointer: Any, shape: Any, writable: Any) -> Any:
    if not isinstance(writable, types.BooleanLiteral):
        return None
    result = types.Array(pointer.dtype, len(shape), "C", readonly=not writable.literal_value)

    @generated(result, pointer, types.UniTuple(types.intp, len(shape)), writable)
    def emit(context: Any, builder: Any, data: Any, extents: Any, _: Any) -> Any:
        return array_at(context, builder, result, data, cgutils.unpack_tuple(builder, extents))

    return emit


@intrinsic(prefer_literal=True)
def as_array(typing: Any, value: Any, shape: Any, label: Any) -> Any:
    if not isinstance(label, types.StringLiteral):
        return None
    given = types.unliteral(value)
    if isinstance(given, types.Array) and given.ndim == len(shape):
        return generated(given, given, shape, label)(
            lambda c, b, array, *_: imputils.impl_ret_borrowed(c, b, given, array)
        )
    if (
        not isinstance(given, types.List | types.UniTuple)
        or len(shape) > 1
        or given.dtype not in types.number_domain | {types.boolean}
    ):
        raise compile_error(
            f"{label.literal_value} is declared an array of {len(shape)} dimension(s), but is given {given}"
        )
    result = types.Array(given.dtype, 1, "C")

    @generated(result, given, shape, label)
    def emit(context: Any, builder: Any, items: Any, *_: Any) -> Any:
        return context.compile_internal(builder, _array_of, result(given), [items])

    return emit


def _array_of(items: Any) -> Any:
    return np.array(items)


@intrinsic
def sequence(typing: Any, item: Any, source: Any, length: Any) -> Any:
    result = sequences.SequenceType(item, source, typing.resolve_function_type(item, (source, types.intp), {}))

    @generated(result, item, source, types.intp)
    def emit(context: Any, builder: Any, _: Any, *members: Any) -> Any:
        value = cgutils.create_struct_proxy(result)(context, builder)
        value.source, value.length = members
        return value._getvalue()

    return emit
