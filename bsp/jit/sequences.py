"""The Numba type behind `primitives.sequence`: a length, and a function that makes each item when it is asked for.

It can be indexed, iterated over, and given to `len` and `bool`. Nothing is allocated or reference counted.
"""

import operator
from typing import Any

from numba.core import cgutils, imputils, types
from numba.core.datamodel import models
from numba.extending import intrinsic, make_attribute_wrapper, overload, register_model

from bsp.jit.codegen import INT64, generated


class SequenceType(types.IterableType):
    def __init__(self, item: Any, source: Any, signature: Any) -> None:
        self.item, self.source, self.signature, self.dtype = item, source, signature, signature.return_type
        super().__init__(f"sequence of {self.dtype}")

    @property
    def key(self) -> Any:
        return self.item, self.source

    @property
    def mangling_args(self) -> Any:
        return self.item.dispatcher.py_func.__qualname__, (self.source,)

    @property
    def iterator_type(self) -> Any:
        return _SequenceIterator(self)

    def emit_item(self, context: Any, builder: Any, value: Any, position: Any) -> Any:
        source = cgutils.create_struct_proxy(self)(context, builder, value).source
        made = self.item.dispatcher.overloads[self.signature.args]
        context.add_linking_libs([made.library])
        return context.call_internal(builder, made.fndesc, made.signature, [source, position])


class _SequenceIterator(types.SimpleIteratorType):
    def __init__(self, sequence: SequenceType) -> None:
        self.sequence = sequence
        super().__init__(f"iter({sequence})", sequence.dtype)

    @property
    def key(self) -> Any:
        return self.sequence


@register_model(SequenceType)
class _SequenceModel(models.StructModel):
    def __init__(self, manager: Any, kind: SequenceType) -> None:
        super().__init__(manager, kind, [("source", kind.source), ("length", types.intp)])


@register_model(_SequenceIterator)
class _IteratorModel(models.StructModel):
    def __init__(self, manager: Any, kind: _SequenceIterator) -> None:
        super().__init__(manager, kind, [("sequence", kind.sequence), ("position", types.EphemeralPointer(types.intp))])


make_attribute_wrapper(SequenceType, "length", "_length")


@imputils.lower_builtin("getiter", SequenceType)
def _iterate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    iterator = cgutils.create_struct_proxy(signature.return_type)(context, builder)
    iterator.sequence, iterator.position = values[0], cgutils.alloca_once_value(builder, INT64(0))
    return iterator._getvalue()


@imputils.lower_builtin("iternext", _SequenceIterator)
@imputils.iternext_impl(imputils.RefType.NEW)
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    kind = signature.args[0]
    iterator = cgutils.create_struct_proxy(kind)(context, builder, values[0])
    length = cgutils.create_struct_proxy(kind.sequence)(context, builder, iterator.sequence).length
    position = builder.load(iterator.position)
    result.set_valid(is_valid := builder.icmp_signed("<", position, length))
    with builder.if_then(is_valid):
        result.yield_(kind.sequence.emit_item(context, builder, iterator.sequence, position))
        builder.store(builder.add(position, INT64(1)), iterator.position)


@intrinsic
def _item_at(typing: Any, sequence: Any, position: Any) -> Any:
    return generated(sequence.dtype, sequence, types.intp)(sequence.emit_item)


@overload(operator.getitem, jit_options={"forceinline": True})
def _getitem(sequence, index):  # type: ignore[no-untyped-def]  # Numba compares annotations
    def getitem(sequence, index):  # type: ignore[no-untyped-def]
        position = types.intp(index) + (sequence._length if index < 0 else 0)
        if not 0 <= position < sequence._length:
            raise IndexError("index is out of bounds")
        return _item_at(sequence, position)

    return getitem if isinstance(sequence, SequenceType) and isinstance(index, types.Integer) else None


@overload(len)
def _len(sequence):  # type: ignore[no-untyped-def]
    return (lambda sequence: sequence._length) if isinstance(sequence, SequenceType) else None


@overload(bool)
def _bool(sequence):  # type: ignore[no-untyped-def]
    return (lambda sequence: sequence._length > 0) if isinstance(sequence, SequenceType) else None
