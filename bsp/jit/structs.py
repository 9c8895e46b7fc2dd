"""The Numba types behind `Struct` and `RowView`, which give compiled code `v`, `self` and `v.state`.

None of them is reference counted. That lets LLVM remove the vertex object entirely once `compute` is inlined, while the
code around it remains free to allocate.
"""

import inspect
import math
from typing import Any

from numba.core import imputils, types
from numba.core.datamodel import models
from numba.core.typing import templates
from numba.extending import intrinsic, overload_attribute, overload_method, register_model

from bsp.jit import pointers
from bsp.jit.arithmetic import compile_error, mistake
from bsp.jit.codegen import INT64, cast, fits, generated, require_fit
from bsp.jit.declarations import RowView, Struct, Switch
from bsp.messages import no_such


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
        if name in declared.uncompilable:
            raise compile_error(declared.uncompilable[name])
        if name not in declared.attributes:
            raise mistake(declared.unavailable.get(name, f"{declared.name} has no attribute {name!r}"))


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
        return generated(result, members)(lambda c, b, value: imputils.impl_ret_borrowed(c, b, members, value))

    return _struct_constructors.setdefault(digest, construct)


def _attach(kind: type, name: str, attribute: Any) -> None:
    if isinstance(attribute, Switch):

        @overload_method(kind, name, prefer_literal=True, jit_options={"forceinline": True})
        def select(self, key, value):  # type: ignore[no-untyped-def]  # Numba compares annotations
            if not isinstance(key, types.StringLiteral):
                raise compile_error(f"the {attribute.label} must be named by a constant string")
            if (case := attribute.cases.get(key.literal_value)) is None:
                raise mistake(no_such(attribute.label, key.literal_value, attribute.cases))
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
            raise mistake(no_such(row.label, name, row.columns))
        position = row.columns.index(name)
        dtype, shape = self.inner[0][position].dtype, row.shapes[position]
        return position, types.Array(dtype, len(shape), "C", readonly=bool(row.refusal)) if shape else dtype, shape

    def place(self, builder: Any, value: Any, name: str) -> tuple[Any, Any]:
        """The column's pointer, and the index there of this row's first item."""
        position, _, shape = self.column(name)
        index = builder.mul(builder.extract_value(value, 1), INT64(math.prod(shape)))
        return builder.extract_value(value, [0, position]), index

    def address(self, context: Any, builder: Any, value: Any, name: str) -> Any:
        """Of a column that holds one number in each row."""
        size = pointers.size_of(context, self.column(name)[1])
        return pointers.access(context, builder, *self.place(builder, value, name), size)


register_model(_RowType)(_WrapperModel)


def row_constructor(declaration: RowView) -> Any:
    @intrinsic
    def construct(typing: Any, columns: Any, index: Any) -> Any:
        inner = types.Tuple([columns, types.intp])
        result = _RowType(f"Row{declaration.columns}{declaration.shapes}{declaration.refusal}", declaration, inner)
        return generated(result, *inner)(lambda context, builder, *parts: context.make_tuple(builder, inner, parts))

    return construct


@templates.infer_getattr
class _RowColumns(templates.AttributeTemplate):
    key = _RowType

    def generic_resolve(self, row: _RowType, name: str) -> Any:
        return row.column(name)[1]


@imputils.lower_getattr_generic(_RowType)
def _row_read(context: Any, builder: Any, row: _RowType, value: Any, name: str) -> Any:
    _, kind, shape = row.column(name)
    if shape:
        return pointers.array_over(context, builder, kind, *row.place(builder, value, name), list(map(INT64, shape)))
    return context.unpack_value(builder, kind, row.address(context, builder, value, name))


def is_struct_or_row(kind: Any) -> bool:
    return isinstance(kind, _Wrapper)


def assign(context: Any, builder: Any, row: Any, place: Any, name: str, given: Any, value: Any) -> None:
    """Emit `place.name = value`."""
    if isinstance(row, _StructType):
        refusal = compile_error if row.declaration.is_mutable_in_python else mistake
        raise refusal(f"{row.declaration.name}.{name} cannot be assigned")
    _, kind, shape = row.column(name)
    label = f"{row.declaration.label} {name!r}"
    if row.declaration.refusal:
        raise mistake(f"{label} {row.declaration.refusal}")
    if not shape:
        require_fit(given, kind, label)
        return context.pack_value(
            builder, kind, cast(context, builder, value, given, kind), row.address(context, builder, place, name)
        )
    declared = f"{label} is an array of {kind.dtype} with shape {shape}"
    if not isinstance(given, types.Array) or given.ndim != kind.ndim or not fits(given.dtype, kind.dtype):
        # Plain Python also takes a list or a tuple.
        raise mistake(declared) if isinstance(given, types.Array | types.Number) else compile_error(declared)

    def copy(target: Any, source: Any) -> None:
        if target.shape != source.shape:
            raise ValueError(declared)
        for index in range(target.size):
            target.flat[index] = source.flat[index]

    context.compile_internal(
        builder, copy, types.none(kind, given), [_row_read(context, builder, row, place, name), value]
    )
