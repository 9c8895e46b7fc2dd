"""Declared fields, and a view of them as attributes for plain Python, which is checked as compiled code is."""

import copy
import typing
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import ProgramError
from bsp.graph.numbers import VertexId
from bsp.messages import no_such
from bsp.vertex.values import ValueType

READ_ONLY_STATE = "of a vertex that is read cannot be assigned"


class Field(NamedTuple):
    """One declared name of a `State`, `Shared` or `Aggregators`."""

    type: ValueType
    initial: Any

    @classmethod
    def of(cls, name: str, declared: Any) -> "Field":
        if isinstance(declared, np.ndarray):
            return cls(ValueType.of(declared.dtype.type), declared)
        if typing.get_origin(declared) is list:
            raise ProgramError(f"{name!r} cannot vary in length: declare an array such as np.zeros(8), or `object`")
        is_type = isinstance(declared, type) or declared is VertexId
        kind = ValueType.of(declared if is_type else type(declared) if _is_number(declared) else object)
        if kind.fields:
            raise ProgramError(f"{name!r} cannot be a record: declare each of its fields instead")
        return cls(kind, kind.zero if is_type else declared)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.initial.shape if isinstance(self.initial, np.ndarray) else ()

    @property
    def starts_at_zero(self) -> bool:
        """Pages of zeros cost nothing until they are written."""
        return not any(np.asarray(self.initial, self.type.dtype).tobytes())

    def filled(self, count: int) -> np.ndarray:
        """The initial values of this many vertices or edges."""
        if self.type.is_object:
            return np.fromiter((copy.deepcopy(self.initial) for _ in range(count)), object)
        if self.starts_at_zero:
            return np.zeros((count, *self.shape), self.type.dtype)
        return np.full((count, *self.shape), self.initial, self.type.dtype)


def _is_number(value: Any) -> bool:
    return type(value) in (bool, int, float) or isinstance(value, np.number | np.bool_)


class FieldView:
    """`cells[name][index]` as the attribute `name`."""

    __slots__ = ("_cells", "_declared", "_index", "_noun", "_refusal")

    def __init__(
        self, label: str, declared: Mapping[str, Field], cells: Mapping[str, Any], index: int = 0, refusal: str = ""
    ) -> None:
        """With a `refusal` it is read-only, and that ends the message."""
        for name, value in zip(self.__slots__, (cells, declared, index, label, refusal), strict=True):
            object.__setattr__(self, name, value)

    def __getattr__(self, name: str) -> Any:
        if name not in self._declared:
            raise AttributeError(no_such(self._noun, name, self._declared))
        value = self._cells[name][self._index]
        return value.item() if isinstance(value, np.generic) else value

    def __setattr__(self, name: str, value: Any) -> None:
        current, field, label = getattr(self, name), self._declared[name], f"{self._noun} {name!r}"
        if self._refusal:
            raise AttributeError(f"{label} {self._refusal}")
        if not field.shape:
            self._cells[name][self._index] = field.type.checked(value, label)
        elif np.shape(value) != field.shape or not field.type.accepts(np.asarray(value).dtype):
            raise ValueError(f"{label} is an array of {field.type.dtype} with shape {field.shape}")
        else:
            current[...] = value

    def __repr__(self) -> str:
        return "(" + ", ".join(f"{name}={getattr(self, name)!r}" for name in self._declared) + ")"
