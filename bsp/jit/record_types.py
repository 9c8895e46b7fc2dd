"""The Numba type of a `Record`: the address of its words, with an attribute for each field."""

import functools
import hashlib
import typing
from typing import Any

import numpy as np
from numba import from_dtype
from numba.core import imputils, pythonapi, types
from numba.core.datamodel import models
from numba.core.typing import templates
from numba.extending import register_model

from bsp.jit.codegen import INT64
from bsp.jit.pointers import Pointer
from bsp.jit.records import Record


class RecordType(types.Type):
    def __init__(self, record: type[Record]) -> None:
        self.members = {name: (field.word, type_of(field.annotation)) for name, field in record.fields.items()}
        # The name is part of the cache's key, so it must change with the layout.
        layout = hashlib.blake2b(repr(self.members).encode(), digest_size=6).hexdigest()
        super().__init__(f"{record.__name__}_{layout}")


@functools.cache
def type_of(annotation: Any) -> Any:
    """Of a record's field, or of a routine's parameter."""
    if annotation in (int, bool, float):
        return {int: types.int64, bool: types.boolean, float: types.float64}[annotation]
    if isinstance(annotation, type):
        return RecordType(annotation)
    item = typing.get_args(annotation)[-1]
    return Pointer(type_of(item) if typing.get_origin(annotation) is list else from_dtype(np.dtype(item)))


@register_model(RecordType)
class _RecordModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: RecordType) -> None:
        super().__init__(manager, kind, INT64.as_pointer())


@pythonapi.unbox(RecordType)
def _unbox(kind: RecordType, record: Any, python: Any) -> Any:
    number = python.pyapi.object_getattr_string(record, "address")
    address = python.pyapi.long_as_longlong(number)
    python.pyapi.decref(number)
    return pythonapi.NativeValue(python.builder.inttoptr(address, INT64.as_pointer()), python.pyapi.c_api_error())


@templates.infer_getattr
class _RecordFields(templates.AttributeTemplate):
    key = RecordType

    def generic_resolve(self, record: RecordType, name: str) -> Any:
        return record.members[name][1] if name in record.members else None


def _field(context: Any, builder: Any, record: RecordType, value: Any, name: str) -> tuple[Any, Any]:
    word, kind = record.members[name]
    return kind, builder.bitcast(builder.gep(value, [INT64(word)]), context.get_data_type(kind).as_pointer())


@imputils.lower_getattr_generic(RecordType)
def _read_field(context: Any, builder: Any, record: RecordType, value: Any, name: str) -> Any:
    return context.unpack_value(builder, *_field(context, builder, record, value, name))


@imputils.lower_setattr_generic(RecordType)
def _write_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    kind, address = _field(context, builder, signature.args[0], values[0], name)
    context.pack_value(builder, kind, context.cast(builder, values[1], signature.args[1], kind), address)
