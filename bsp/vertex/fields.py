"""Declared fields as attributes, for plain Python: checked as compiled code checks them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bsp.jit.declarations import no_such
from bsp.vertex.program import Field


class Fields:
    """`cells[name][index]` as the attribute `name`."""

    __slots__ = ("_cells", "_declared", "_index", "_noun", "_writable")

    def __init__(
        self, noun: str, declared: Mapping[str, Field], cells: Mapping[str, Any], index: int = 0, writable: bool = True
    ) -> None:
        for name, value in zip(self.__slots__, (cells, declared, index, noun, writable), strict=True):
            object.__setattr__(self, name, value)

    def __getattr__(self, name: str) -> Any:
        if name not in self._declared:
            raise AttributeError(no_such(self._noun, name, self._declared))
        value = self._cells[name][self._index]
        return value.item() if isinstance(value, np.generic) else value

    def __setattr__(self, name: str, value: Any) -> None:
        current, field, noun = getattr(self, name), self._declared[name], f"{self._noun} {name!r}"
        if not self._writable:
            raise AttributeError(f"{noun} cannot be assigned by a vertex")
        if not field.shape:
            self._cells[name][self._index] = field.type.checked(value, noun)
        elif np.shape(value) != field.shape or not field.type.accepts(np.asarray(value).dtype):
            raise ValueError(f"{noun} is an array of {field.type.dtype} with shape {field.shape}")
        else:
            current[...] = value

    def __repr__(self) -> str:
        return "(" + ", ".join(f"{name}={getattr(self, name)!r}" for name in self._declared) + ")"
