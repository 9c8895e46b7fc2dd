"""The LLVM code for each operation that `primitives` declares, under the same name."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.extending import intrinsic

from bsp.jit import codegen, pointers, sequences
from bsp.jit.arithmetic import Arithmetic, Number, mistake
from bsp.jit.array_items import ArrayItem
from bsp.jit.codegen import BYTES, INT32, INT64, cast, generated, require_fit
from bsp.jit.pointers import Pointer


def _word_address(context: Any, builder: Any, kind: Any, data: Any, position: Any) -> Any:
    address = pointers.access(context, builder, pointers.into(context, builder, kind, data), position, INT64(8))
    return builder.bitcast(address, INT64.as_pointer())


@intrinsic
def load_word(typing: Any, data: Any, offset: Any) -> Any:
    pointers.require_contiguous(data)

    @generated(types.uint64, data, types.intp)
    def emit(context: Any, builder: Any, array: Any, position: Any) -> Any:
        return builder.load(_word_address(context, builder, data, array, position), align=1)

    return emit


@intrinsic
def store_word(typing: Any, data: Any, offset: Any, word: Any) -> Any:
    pointers.require_contiguous(data)

    @generated(types.none, data, types.intp, types.uint64)
    def emit(context: Any, builder: Any, array: Any, position: Any, value: Any) -> None:
        builder.store(value, _word_address(context, builder, data, array, position), align=1)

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
    def emit(context: Any, builder: Any, value: Any, position: Any) -> None:
        start = pointers.address_of(builder, pointers.into(context, builder, array, value))
        address = builder.bitcast(builder.gep(start, [position]), BYTES)
        for_reading, keep_close, as_data = INT32(0), INT32(3), INT32(1)
        codegen.call(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, keep_close, as_data)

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


def _for_each(root: Any, wanted: Any, retype: Callable[[Any], Any], emit_one: Callable[..., Any]) -> Any:
    """An intrinsic that replaces the values of the `wanted` types in `root`, through any depth of tuples."""

    def retyped(kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return types.BaseTuple.from_types([retyped(item) for item in kind], getattr(kind, "instance_class", None))
        return retype(kind) if isinstance(kind, wanted) else kind

    def emit(context: Any, builder: Any, value: Any, kind: Any = root) -> Any:
        if isinstance(kind, types.BaseTuple):
            items = zip(cgutils.unpack_tuple(builder, value, len(kind)), kind, strict=True)
            return context.make_tuple(builder, retyped(kind), [emit(context, builder, *item) for item in items])
        if isinstance(kind, wanted):
            return emit_one(context, builder, kind, value)
        return imputils.impl_ret_borrowed(context, builder, kind, value)

    return generated(retyped(root), root)(emit)


@intrinsic
def borrow(typing: Any, value: Any) -> Any:
    def retype(array: Any) -> Pointer:
        pointers.require_contiguous(array)
        return Pointer(array.dtype)

    return _for_each(value, types.Array, retype, pointers.into)


@intrinsic
def unowned(typing: Any, value: Any) -> Any:
    def disown(context: Any, builder: Any, kind: Any, array: Any) -> Any:
        fields = cgutils.create_struct_proxy(kind)(context, builder, array)
        fields.meminfo, fields.parent = fields.meminfo.type(None), fields.parent.type(None)
        return fields._getvalue()

    return _for_each(value, types.Array | types.UnicodeType, lambda kind: kind, disown)


def _address_type(context: Any, example: Any) -> Any:
    return context.get_data_type(types.unliteral(example)).as_pointer()


@intrinsic
def pointer_like(typing: Any, memory: Any, example: Any) -> Any:
    pointers.require_contiguous(memory)

    @generated(Pointer(example), memory, example)
    def emit(context: Any, builder: Any, value: Any, _: Any) -> Any:
        pointer = pointers.into(context, builder, memory, value)
        address = builder.bitcast(pointers.address_of(builder, pointer), _address_type(context, example))
        return pointers.moved(builder, pointer, address)

    return emit


@intrinsic
def pointer_at(typing: Any, address: Any, count: Any, example: Any) -> Any:
    @generated(Pointer(example), types.int64, types.int64, example)
    def emit(context: Any, builder: Any, start: Any, items: Any, _: Any) -> Any:
        size = builder.mul(items, pointers.size_of(context, types.unliteral(example)))
        return pointers.make(builder, builder.inttoptr(start, _address_type(context, example)), size)

    return emit


@intrinsic
def advance(typing: Any, pointer: Any, count: Any) -> Any:
    @generated(pointer, pointer, types.intp)
    def emit(context: Any, builder: Any, base: Any, steps: Any) -> Any:
        return pointers.moved(builder, base, builder.gep(pointers.address_of(builder, base), [steps]))

    return emit


@intrinsic
def on_stack(typing: Any, value: Any) -> Any:
    @generated(Pointer(value), value)
    def emit(context: Any, builder: Any, initial: Any) -> Any:
        slot = cgutils.alloca_once(builder, context.get_data_type(value))
        context.pack_value(builder, value, initial, slot)
        return pointers.make(builder, slot, pointers.size_of(context, value))

    return emit


@intrinsic(prefer_literal=True)
def member(typing: Any, pointer: Any, position: Any) -> Any:
    if not isinstance(position, types.IntegerLiteral):
        return None
    at = position.literal_value

    @generated(Pointer(pointer.dtype[at]), pointer, position)
    def emit(context: Any, builder: Any, base: Any, _: Any) -> Any:
        return pointers.moved(builder, base, cgutils.gep(builder, pointers.address_of(builder, base), 0, at))

    return emit


@intrinsic
def span(typing: Any, pointer: Any, start: Any, stop: Any) -> Any:
    result = types.Array(pointer.dtype, 1, "C", readonly=True)

    @generated(result, pointer, types.intp, types.intp)
    def emit(context: Any, builder: Any, base: Any, first: Any, end: Any) -> Any:
        return pointers.array_over(context, builder, result, base, first, [builder.sub(end, first)])

    return emit


@intrinsic
def reallocate(typing: Any, address: Any, size: Any) -> Any:
    @generated(types.int64, types.int64, types.int64)
    def emit(context: Any, builder: Any, old: Any, size: Any) -> Any:
        moved = codegen.call(builder, "PyMem_RawRealloc", BYTES, builder.inttoptr(old, BYTES), size)
        return builder.ptrtoint(moved, INT64)

    return emit


@intrinsic(prefer_literal=True)
def view(typing: Any, pointer: Any, shape: Any, writable: Any) -> Any:
    if not isinstance(writable, types.BooleanLiteral):
        return None
    result = types.Array(pointer.dtype, len(shape), "C", readonly=not writable.literal_value)

    @generated(result, pointer, types.UniTuple(types.intp, len(shape)), writable)
    def emit(context: Any, builder: Any, data: Any, extents: Any, _: Any) -> Any:
        return pointers.array_over(context, builder, result, data, INT64(0), cgutils.unpack_tuple(builder, extents))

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
        raise mistake(f"{label.literal_value} is declared an array of {len(shape)} dimension(s), but is given {given}")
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


@intrinsic
def as_item(typing: Any, number: Any) -> Any:
    return generated(ArrayItem(number), number)(lambda context, builder, value: value)


@intrinsic(prefer_literal=True)
def from_item(typing: Any, item: Any, label: Any) -> Any:
    if not isinstance(label, types.StringLiteral):
        return None
    if not isinstance(item, ArrayItem):
        raise mistake(f"{label.literal_value} is declared an array, but is given {types.unliteral(item)}")
    return generated(item.dtype, item, label)(lambda context, builder, value, _: value)


@intrinsic
def text_at(typing: Any, pointer: Any, length: Any, width: Any, is_ascii: Any) -> Any:
    @generated(types.unicode_type, pointer, types.intp, types.intp, types.boolean)
    def emit(context: Any, builder: Any, start: Any, count: Any, size: Any, flag: Any) -> Any:
        text = cgutils.create_struct_proxy(types.unicode_type)(context, builder)  # all zeros, so it has no owner
        text.data = builder.bitcast(pointers.access(context, builder, start, INT64(0), builder.mul(count, size)), BYTES)
        text.length, text.kind, text.is_ascii = count, builder.trunc(size, INT32), builder.zext(flag, INT32)
        text.hash = text.hash.type(-1)  # not yet computed
        return text._getvalue()

    return emit


@intrinsic
def address_of(typing: Any, pointer: Any) -> Any:
    return generated(types.int64, pointer)(lambda _, b, value: b.ptrtoint(pointers.address_of(b, value), INT64))


@intrinsic
def pointers_like(typing: Any, table: Any, examples: Any) -> Any:
    result = types.BaseTuple.from_types([Pointer(example) for example in examples])

    @generated(result, table, examples)
    def emit(context: Any, builder: Any, entries: Any, _: Any) -> Any:
        size, typed = pointers.size_of(context, table.dtype), []
        for position, example in enumerate(examples):
            pointer = builder.load(pointers.access(context, builder, entries, INT64(position), size))
            address = builder.bitcast(pointers.address_of(builder, pointer), _address_type(context, example))
            typed.append(pointers.moved(builder, pointer, address))
        return context.make_tuple(builder, result, typed)

    return emit


def unboxing(boxed_type: Any) -> Any:
    """The intrinsic behind an `Unboxer`."""

    @intrinsic
    def unbox(typing: Any, memory: Any) -> Any:
        @generated(boxed_type, memory)
        def emit(context: Any, builder: Any, pointer: Any) -> Any:
            address = builder.bitcast(pointers.address_of(builder, pointer), _address_type(context, boxed_type))
            return context.unpack_value(builder, boxed_type, address)

        return emit

    return unbox


def _word_and_bit(context: Any, builder: Any, words: Any, position: Any) -> tuple[Any, Any]:
    word = pointers.access(context, builder, words, builder.lshr(position, INT64(6)), INT64(8))
    return word, builder.shl(INT64(1), builder.and_(position, INT64(63)))


@intrinsic
def has_bit(typing: Any, words: Any, position: Any) -> Any:
    @generated(types.boolean, Pointer(types.int64), types.int64)
    def emit(context: Any, builder: Any, *arguments: Any) -> Any:
        word, bit = _word_and_bit(context, builder, *arguments)
        return cgutils.is_not_null(builder, builder.and_(builder.load(word), bit))

    return emit


@intrinsic
def set_bit(typing: Any, words: Any, position: Any) -> Any:
    @generated(types.none, Pointer(types.int64), types.int64)
    def emit(context: Any, builder: Any, *arguments: Any) -> None:
        word, bit = _word_and_bit(context, builder, *arguments)
        builder.store(builder.or_(builder.load(word), bit), word)

    return emit


@intrinsic
def first_bit(typing: Any, word: Any) -> Any:
    return generated(types.int64, types.int64)(lambda _, builder, value: builder.cttz(value, cgutils.true_bit))


@intrinsic
def bit_count(typing: Any, word: Any) -> Any:
    return generated(types.int64, types.int64)(lambda _, builder, value: builder.ctpop(value))


@intrinsic
def either(typing: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def select(builder: Any, flag: Any, kind: Any, one: Any, other: Any) -> Any:
        if isinstance(kind, types.Float):  # x86 has no conditional move for floats, so LLVM would branch
            word = ir.IntType(kind.bitwidth)
            mask = builder.sext(flag, word)
            one_bits, other_bits = builder.bitcast(one, word), builder.bitcast(other, word)
            return builder.bitcast(
                builder.xor(other_bits, builder.and_(mask, builder.xor(one_bits, other_bits))), one.type
            )
        if not isinstance(kind, types.BaseTuple):
            chosen = builder.select(flag, one, other)
            chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
            return chosen
        for position, item in enumerate(kind):
            items = builder.extract_value(one, position), builder.extract_value(other, position)
            one = builder.insert_value(one, select(builder, flag, item, *items), position)
        return one

    kind = types.unliteral(if_true)
    return generated(kind, types.boolean, kind, kind)(lambda _, b, flag, *values: select(b, flag, kind, *values))


def _with_integers(arguments: Any) -> Any:
    """A tuple's type, in which numbers of any kind are int64."""
    kinds = [types.int64 if isinstance(kind, types.Integer | types.Boolean) else kind for kind in arguments]
    return types.StarArgTuple.from_types(kinds)


@intrinsic
def call(typing: Any, address: Any, *arguments: Any) -> Any:
    given = _with_integers(arguments)

    @generated(types.int64, types.int64, given)
    def emit(context: Any, builder: Any, start: Any, packed: Any) -> Any:
        convention, values = context.call_conv, cgutils.unpack_tuple(builder, packed, len(given))
        function = builder.inttoptr(start, convention.get_function_type(types.int64, given.types).as_pointer())
        function.args = [ir.Constant(kind, None) for kind in function.type.pointee.args]  # for the type of the result
        status, result = convention.call_function(builder, function, types.int64, given.types, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return emit


@intrinsic(prefer_literal=True)
def call_c(typing: Any, name: Any, *arguments: Any) -> Any:
    if not isinstance(name, types.StringLiteral):
        return None

    @generated(types.int64, name, _with_integers(arguments))
    def emit(context: Any, builder: Any, _: Any, packed: Any) -> Any:
        values = cgutils.unpack_tuple(builder, packed, len(arguments))
        return builder.sext(codegen.call(builder, name.literal_value, INT32, *values), INT64)

    return emit


def _atomic(memory: Any, operands: int, emit_operation: Callable[..., Any]) -> Any:
    """On an item of an array of integers, or of a pointer to them."""
    if not isinstance(kind := getattr(memory, "dtype", None), types.Integer):
        return None
    if isinstance(memory, types.Array) and not memory.mutable:
        return None
    pointers.require_contiguous(memory)

    @generated(kind, memory, types.int64, *[kind] * operands)
    def emit(context: Any, builder: Any, items: Any, position: Any, *values: Any) -> Any:
        start = pointers.into(context, builder, memory, items)
        item = pointers.access(context, builder, start, position, pointers.size_of(context, kind))
        return emit_operation(builder, item, *values)

    return emit


@intrinsic
def atomic_read(typing: Any, words: Any, position: Any) -> Any:
    return _atomic(words, 0, lambda builder, word: builder.load_atomic(word, "seq_cst", words.dtype.bitwidth // 8))


@intrinsic
def atomic_add(typing: Any, array: Any, index: Any, term: Any) -> Any:
    return _atomic(array, 1, lambda builder, item, value: builder.atomic_rmw("add", item, value, "seq_cst"))


@intrinsic
def atomic_swap(typing: Any, words: Any, position: Any, value: Any) -> Any:
    return _atomic(words, 1, lambda builder, word, new: builder.atomic_rmw("xchg", word, new, "seq_cst"))


@intrinsic
def compare_and_swap(typing: Any, array: Any, index: Any, expected: Any, value: Any) -> Any:
    def swap(builder: Any, item: Any, old: Any, new: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(item, old, new, "seq_cst", "seq_cst"), 0)

    return _atomic(array, 2, swap)
