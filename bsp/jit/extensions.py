"""The Numba extensions behind the primitives, pointers, structs and rows.

None of these types is reference counted, which is what lets a vertex handle compile away to nothing
while the code around it remains free to allocate.
"""

import inspect
import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.datamodel import models
from numba.core.typing import templates
from numba.extending import intrinsic, overload_attribute, overload_method, register_model

from bsp.jit.arithmetic import Arithmetic, Number, complaint
from bsp.jit.declarations import Row, Struct, Switch, no_such

_INT32, _INT64, _BYTES = ir.IntType(32), ir.IntType(64), cgutils.voidptr_t


def _generated(result: Any, *arguments: Any) -> Callable[[Any], Any]:
    """Turn `emit(context, builder, *values)` into what an intrinsic returns."""
    return lambda emit: (result(*arguments), lambda context, builder, _, values: emit(context, builder, *values))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return array if isinstance(kind, Pointer) else cgutils.create_struct_proxy(kind)(context, builder, array).data


def _array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    from numba.np.arrayobj import populate_array

    size = context.get_constant(types.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [size]
    for extent in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], extent))
    array = context.make_array(kind)(context, builder)
    return populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)._getvalue()


# Words


@intrinsic
def load_word(typing: Any, data: Any, offset: Any) -> Any:
    @_generated(types.uint64, data, types.intp)
    def emit(context: Any, builder: Any, array: Any, position: Any) -> Any:
        address = builder.gep(_data(context, builder, data, array), [position])
        return builder.load(builder.bitcast(address, _INT64.as_pointer()), align=1)

    return emit


@intrinsic
def store_word(typing: Any, data: Any, offset: Any, word: Any) -> Any:
    @_generated(types.none, data, types.intp, types.uint64)
    def emit(context: Any, builder: Any, array: Any, position: Any, value: Any) -> Any:
        address = builder.gep(_data(context, builder, data, array), [position])
        builder.store(value, builder.bitcast(address, _INT64.as_pointer()), align=1)
        return context.get_dummy_value()

    return emit


@intrinsic
def trailing_zeros(typing: Any, word: Any) -> Any:
    return _generated(types.uint64, types.uint64)(lambda _, builder, value: builder.cttz(value, cgutils.false_bit))


@intrinsic
def count_ones(typing: Any, word: Any) -> Any:
    return _generated(types.uint64, types.uint64)(lambda _, builder, value: builder.ctpop(value))


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    @_generated(types.none, array, types.intp)
    def emit(context: Any, builder: Any, value: Any, position: Any) -> Any:
        address = builder.bitcast(builder.gep(_data(context, builder, array, value), [position]), _BYTES)
        for_reading, keep_close, as_data = _INT32(0), _INT32(3), _INT32(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, keep_close, as_data)
        return context.get_dummy_value()

    return emit


# Conversion


def _fits(source: Any, target: Any) -> bool:
    if isinstance(target, types.BaseTuple):
        return (
            isinstance(source, types.BaseTuple)
            and getattr(source, "fields", None) in (None, getattr(target, "fields", None))
            and len(source) == len(target)
            and all(map(_fits, source, target))
        )
    ladder = (types.Boolean, types.Integer, types.Float)
    return any(isinstance(source, ladder[: step + 1]) and isinstance(target, ladder[step]) for step in range(3))


def _require_fit(source: Any, target: Any, noun: str) -> None:
    if not _fits(source, target):
        raise complaint(f"{noun} is declared {target}, but is given {types.unliteral(source)}")


def _cast(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    if isinstance(source, types.Integer) and isinstance(target, types.Integer) and source != target:
        kind = types.unliteral(source)
        return Arithmetic(context, builder).converted(Number(context.cast(builder, value, source, kind), kind), target)
    if not isinstance(target, types.BaseTuple):
        return context.cast(builder, value, source, target)
    items = zip(cgutils.unpack_tuple(builder, value, len(source)), source, target, strict=True)
    return context.make_tuple(builder, target, [_cast(context, builder, *item) for item in items])


@intrinsic(prefer_literal=True)
def convert(typing: Any, value: Any, example: Any, noun: Any) -> Any:
    if not isinstance(noun, types.StringLiteral):
        return None
    target = types.unliteral(example)
    _require_fit(value, target, noun.literal_value)
    return _generated(target, value, example, noun)(lambda c, b, given, *_: _cast(c, b, given, value, target))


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

    return _generated(left, name, left, left)(
        lambda context, builder, _, *values: emit(context, builder, left, *values)
    )


# Pointers


class Pointer(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = types.unliteral(dtype)
        super().__init__(f"Pointer({self.dtype})")

    @property
    def key(self) -> Any:
        return self.dtype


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
        if isinstance(pointer, Pointer) and isinstance(index, types.Integer) and _fits(value, pointer.dtype):
            return types.none(pointer, types.intp, value)


@imputils.lower_builtin(operator.getitem, Pointer, types.Integer)
def _read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.unpack_value(builder, signature.return_type, builder.gep(values[0], [values[1]]))


@imputils.lower_builtin(operator.setitem, Pointer, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    (pointer, _, given), (address, index, value) = signature.args, values
    value = _cast(context, builder, value, given, pointer.dtype)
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

    return _generated(retyped(root), root)(emit)


@intrinsic
def borrow(typing: Any, value: Any) -> Any:
    return _for_each_array(value, lambda array: Pointer(array.dtype), _data)


@intrinsic
def unowned(typing: Any, value: Any) -> Any:
    def disown(context: Any, builder: Any, kind: Any, array: Any) -> Any:
        fields = cgutils.create_struct_proxy(kind)(context, builder, array)
        fields.meminfo, fields.parent = fields.meminfo.type(None), fields.parent.type(None)
        return fields._getvalue()

    return _for_each_array(value, lambda array: array, disown)


@intrinsic
def pointer_like(typing: Any, memory: Any, example: Any) -> Any:
    @_generated(Pointer(example), memory, example)
    def emit(context: Any, builder: Any, value: Any, _: Any) -> Any:
        pointer = context.get_value_type(Pointer(example))
        if isinstance(memory, types.Integer):
            return builder.inttoptr(value, pointer)
        return builder.bitcast(_data(context, builder, memory, value), pointer)

    return emit


@intrinsic
def advance(typing: Any, pointer: Any, count: Any) -> Any:
    return _generated(pointer, pointer, types.intp)(lambda _, builder, base, steps: builder.gep(base, [steps]))


@intrinsic
def on_stack(typing: Any, value: Any) -> Any:
    @_generated(Pointer(value), value)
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
    return _generated(result, pointer, position)(lambda _, builder, base, __: cgutils.gep(builder, base, 0, at))


@intrinsic
def span(typing: Any, pointer: Any, start: Any, stop: Any) -> Any:
    result = types.Array(pointer.dtype, 1, "C", readonly=True)

    @_generated(result, pointer, types.intp, types.intp)
    def emit(context: Any, builder: Any, base: Any, first: Any, end: Any) -> Any:
        return _array_at(context, builder, result, builder.gep(base, [first]), [builder.sub(end, first)])

    return emit


@intrinsic
def reallocate(typing: Any, address: Any, count: Any, example: Any) -> Any:
    @_generated(types.int64, types.int64, types.int64, example)
    def emit(context: Any, builder: Any, old: Any, items: Any, _: Any) -> Any:
        size = builder.mul(items, _INT64(context.get_abi_sizeof(context.get_data_type(example))))
        return builder.ptrtoint(_call(builder, "PyMem_RawRealloc", _BYTES, builder.inttoptr(old, _BYTES), size), _INT64)

    return emit


# Structs and rows


class _Wrapper(types.Type):
    """A tuple under another type, which has attributes of its own."""

    def __init__(self, name: str, declaration: Any, inner: Any) -> None:
        self.declaration = declaration
        self.inner = inner
        super().__init__(name)

    @property
    def key(self) -> Any:
        return self.name, self.inner

    @property
    def mangling_args(self) -> Any:
        return self.name, (self.inner,)


class _WrapperModel(models.ProxyModel):
    def __init__(self, manager: Any, kind: _Wrapper) -> None:
        super().__init__(manager, kind)
        self._proxied_model = manager.lookup(kind.inner)

    def traverse(self, builder: Any) -> Any:
        return [(self.fe_type.inner, lambda value: value)]

    def inner_models(self) -> Any:
        return [self._proxied_model]


class _StructType(_Wrapper):
    def __str__(self) -> str:
        return self.declaration.name


@templates.infer_getattr
class _StructMembers(templates.AttributeTemplate):
    key = _StructType

    def generic_resolve(self, struct: _StructType, name: str) -> Any:
        declared = struct.declaration
        if name in declared.members:
            return struct.inner[declared.members.index(name)]
        if name not in declared.attributes:
            raise complaint(declared.refusals.get(name, f"{declared.name} has no attribute {name!r}"))


@imputils.lower_getattr_generic(_StructType)
def _struct_member(context: Any, builder: Any, struct: _StructType, value: Any, name: str) -> Any:
    position = struct.declaration.members.index(name)
    return imputils.impl_ret_borrowed(context, builder, struct.inner[position], builder.extract_value(value, position))


_struct_constructors: dict[str, Any] = {}


def struct_constructor(declaration: Struct, digest: str, attributes: dict[str, Any]) -> Any:
    """The intrinsic that builds `declaration`, whose `attributes` are already compiled functions."""
    if digest in _struct_constructors:
        return _struct_constructors[digest]
    kind = type(f"Struct_{digest}", (_StructType,), {})
    register_model(kind)(_WrapperModel)
    for name, attribute in attributes.items():
        _attach(kind, name, attribute)

    @intrinsic
    def construct(typing: Any, members: Any) -> Any:
        result = kind(kind.__name__, declaration, members)
        return _generated(result, members)(lambda c, b, value: imputils.impl_ret_borrowed(c, b, members, value))

    return _struct_constructors.setdefault(digest, construct)


def _attach(kind: type, name: str, attribute: Any) -> None:
    if isinstance(attribute, Switch):

        @overload_method(kind, name, prefer_literal=True, jit_options={"forceinline": True})
        def select(self, key, value):  # type: ignore[no-untyped-def]  # Numba compares annotations
            if not isinstance(key, types.StringLiteral):
                raise complaint(f"the {attribute.noun} must be named by a constant string")
            if (case := attribute.cases.get(key.literal_value)) is None:
                raise complaint(no_such(attribute.noun, key.literal_value, attribute.cases))
            return lambda self, key, value: case(self, value)

        return
    compiled: Any = attribute.fget if isinstance(attribute, property) else attribute

    def implementation(*arguments: Any, **keywords: Any) -> Any:
        return compiled.py_func

    implementation.__signature__ = inspect.signature(compiled.py_func)  # type: ignore[attr-defined]
    options = {**compiled.targetoptions, "pipeline_class": compiled._compiler.pipeline_class}
    register = overload_attribute if isinstance(attribute, property) else overload_method
    register(kind, name, jit_options=options)(implementation)


class _RowType(_Wrapper):
    def column(self, name: str) -> tuple[int, Any, tuple[int, ...]]:
        row = self.declaration
        if name not in row.columns:
            raise complaint(no_such(row.noun, name, row.columns))
        position = row.columns.index(name)
        dtype, shape = self.inner[0][position].dtype, row.shapes[position]
        return position, types.Array(dtype, len(shape), "C") if shape else dtype, shape

    def address(self, builder: Any, value: Any, name: str) -> Any:
        position, _, shape = self.column(name)
        index = builder.mul(builder.extract_value(value, 1), _INT64(math.prod(shape)))
        return builder.gep(builder.extract_value(value, [0, position]), [index])


register_model(_RowType)(_WrapperModel)


def row_constructor(declaration: Row) -> Any:
    @intrinsic
    def construct(typing: Any, pointers: Any, index: Any) -> Any:
        inner = types.Tuple([pointers, types.intp])
        result = _RowType(f"Row{declaration.columns}{declaration.shapes}", declaration, inner)
        return _generated(result, *inner)(lambda context, builder, *parts: context.make_tuple(builder, inner, parts))

    return construct


@templates.infer_getattr
class _RowColumns(templates.AttributeTemplate):
    key = _RowType

    def generic_resolve(self, row: _RowType, name: str) -> Any:
        return row.column(name)[1]


@imputils.lower_getattr_generic(_RowType)
def _row_read(context: Any, builder: Any, row: _RowType, value: Any, name: str) -> Any:
    _, kind, shape = row.column(name)
    address = row.address(builder, value, name)
    if shape:
        return _array_at(context, builder, kind, address, [_INT64(extent) for extent in shape])
    return context.unpack_value(builder, kind, address)


def is_struct_or_row(kind: Any) -> bool:
    return isinstance(kind, _Wrapper)


def assign(context: Any, builder: Any, row: Any, place: Any, name: str, given: Any, value: Any) -> None:
    """Emit `place.name = value`."""
    if isinstance(row, _StructType):
        raise complaint(f"{row.declaration.name}.{name} cannot be assigned")
    _, kind, shape = row.column(name)
    noun = f"{row.declaration.noun} {name!r}"
    if not shape:
        _require_fit(given, kind, noun)
        return context.pack_value(
            builder, kind, _cast(context, builder, value, given, kind), row.address(builder, place, name)
        )
    declared = f"{noun} is an array of {kind.dtype} with shape {shape}"
    if not isinstance(given, types.Array) or given.ndim != kind.ndim or not _fits(given.dtype, kind.dtype):
        raise complaint(declared)

    def copy(target: Any, source: Any) -> None:
        if target.shape != source.shape:
            raise ValueError(declared)
        for index in range(target.size):
            target.flat[index] = source.flat[index]

    context.compile_internal(
        builder, copy, types.none(kind, given), [_row_read(context, builder, row, place, name), value]
    )
