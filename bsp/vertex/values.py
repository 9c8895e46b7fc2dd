"""The types that a message, a state field or an aggregator can have."""

import math
import typing
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bsp.errors import ProgramError
from bsp.graph.arrays import read_only
from bsp.graph.numbers import NO_VERTEX, VertexId

_SCALARS: dict[Any, Any] = {float: np.float64, int: np.int64, bool: np.bool_, VertexId: np.int64}
_KINDS = "bif"
"""NumPy's kinds, each of which converts to those after it."""


@dataclass(frozen=True)
class ValueType:
    """A scalar; a record, declared as a NamedTuple of scalars; or, in an interpreted program, any object."""

    declared: Any
    dtype: np.dtype
    fields: tuple["ValueType", ...] = ()

    @classmethod
    def of(cls, declared: Any) -> "ValueType":
        if isinstance(declared, np.ndarray) or typing.get_origin(declared) is list:
            return ArrayType.of(declared)
        if isinstance(declared, type) and issubclass(declared, tuple) and hasattr(declared, "_fields"):
            hints = typing.get_type_hints(declared, include_extras=True)
            rule = f"each field of the record {declared.__name__} must be a float, int, bool, VertexId or NumPy number"
            if wrong := [name for name in declared._fields if not _is_scalar(hints.get(name))]:
                raise ProgramError(f"{rule}, which {wrong[0]!r} is not")
            if not declared._fields:
                raise ProgramError(f"the record {declared.__name__} has no fields")
            fields = tuple(cls.of(hints[name]) for name in declared._fields)
            layout = [(name, field.dtype) for name, field in zip(declared._fields, fields, strict=True)]
            return cls(declared, np.dtype(layout, align=True), fields)
        if _is_scalar(declared):
            return cls(declared, np.dtype(_SCALARS.get(declared, declared)))
        if declared in (object, str, bytes, list, dict, set, tuple):
            return cls(declared, np.dtype(object))
        if np.ndarray in (declared, typing.get_origin(declared)):
            raise ProgramError("an array is declared by an example of its shape and dtype, such as np.zeros(8)")
        raise ProgramError(
            f"{declared!r} is not float, int, bool, VertexId, a NumPy number, a NamedTuple, an array or object"
        )

    @property
    def is_object(self) -> bool:
        return self.dtype.hasobject

    @property
    def is_id(self) -> bool:
        return self.declared == VertexId

    @property
    def zero(self) -> Any:
        if self.fields:
            return self.declared(*(field.zero for field in self.fields))
        return None if self.is_object else self.dtype.type(NO_VERTEX if self.is_id else 0).item()

    def extreme(self, sign: int) -> Any:
        """The greatest value if `sign` is positive, else the least."""
        if self.fields:
            return self.declared(*(field.extreme(sign) for field in self.fields))
        if self.dtype.kind in "iu":
            return int(np.iinfo(self.dtype).max if sign > 0 else np.iinfo(self.dtype).min)
        return sign * np.inf if self.dtype.kind == "f" else sign > 0

    def accepts(self, dtype: np.dtype) -> bool:
        """Whether values of `dtype` convert to this scalar without changing their kind."""
        given, own = (kind.replace("u", "i") for kind in (dtype.kind, self.dtype.kind))
        return self.is_object or given in _KINDS[: _KINDS.index(own) + 1]

    def checked(self, value: Any, label: str) -> Any:
        """`value` as a plain Python value of this type."""
        if (type(value) is float and self.declared is float) or self.is_object:
            return value
        if self.fields:
            names = self.declared._fields
            if isinstance(value, tuple) and len(value) == len(names) and getattr(value, "_fields", names) == names:
                return self.declared(
                    *(field.checked(item, label) for field, item in zip(self.fields, value, strict=True))
                )
        elif isinstance(value, int | float | np.generic) and self.accepts(np.result_type(type(value))):
            if self.dtype.kind in "iu" and not _fits(int(value), self.dtype):  # NumPy may wrap it
                raise OverflowError(f"Python integer {value} out of bounds for {self.dtype.name}")
            return self.dtype.type(value).item()
        name = self.declared.__name__ if self.fields else self.dtype.name
        raise TypeError(f"{label} is declared {name}, but is given {type(value).__name__}")

    def exact(self, value: Any) -> Any:
        """`value` in NumPy scalars, from which Numba takes its exact type."""
        if self.fields:
            return self.declared(*(field.exact(item) for field, item in zip(self.fields, value, strict=True)))
        return self.dtype.type(value)


@dataclass(frozen=True)
class ArrayType(ValueType):
    """Arrays like an example, such as `np.zeros(64)`; or vectors of any length, declared like `list[int]`."""

    shape: tuple[int, ...] = (-1,)

    @classmethod
    def of(cls, declared: Any) -> "ArrayType":
        is_example = isinstance(declared, np.ndarray)
        item = ValueType.of(declared.dtype.type if is_example else typing.get_args(declared)[0])
        if item.is_object or item.fields or isinstance(item, ArrayType):
            raise ProgramError(f"an array holds floats, integers or bools; for {declared!r:.40} declare `object`")
        if is_example and not (declared.ndim and declared.size):
            raise ProgramError(f"an array must have a dimension and an item, and this has the shape {declared.shape}")
        return cls(np.ndarray, item.dtype, (), declared.shape if is_example else (-1,))

    @property
    def item(self) -> ValueType:
        return ValueType.of(self.dtype.type)

    @property
    def is_ragged(self) -> bool:
        return self.shape == (-1,)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def zero(self) -> np.ndarray:
        return self.full(0)

    def extreme(self, sign: int) -> np.ndarray:
        return self.full(self.item.extreme(sign))

    def full(self, value: Any) -> np.ndarray:
        return read_only(np.full(0 if self.is_ragged else self.shape, value, self.dtype))

    def checked(self, value: Any, label: str) -> np.ndarray:
        """`value` in a new array of this type."""
        array = np.asarray(value)
        if array.ndim != len(self.shape) or (array.size and not self.accepts(array.dtype)):
            given = f"{array.dtype} with shape {array.shape}" if array.ndim else type(value).__name__
            raise TypeError(f"{label} is declared an array of {self.dtype}, but is given {given}")
        if not self.is_ragged and array.shape != self.shape:
            raise ValueError(self.wrong_shape(label))
        if array.size and self.dtype.kind in "iu" and array.dtype != self.dtype:
            self.item.checked(array.min(), label), self.item.checked(array.max(), label)
        return array.astype(self.dtype, order="C")

    def exact(self, value: Any) -> np.ndarray:
        return read_only(np.ascontiguousarray(value, self.dtype))

    def wrong_shape(self, label: str) -> str:
        return f"{label} must be an array with shape {self.shape}"


def _is_scalar(declared: Any) -> bool:
    if isinstance(declared, type) and issubclass(declared, np.integer | np.float32 | np.float64 | np.bool_):
        return True
    return isinstance(declared, Hashable) and declared in _SCALARS


def _fits(integer: int, dtype: np.dtype) -> bool:
    bits = 8 * dtype.itemsize
    return 0 <= integer + (1 << bits - 1) * (dtype.kind == "i") < 1 << bits
