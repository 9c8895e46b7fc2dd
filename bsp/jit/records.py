"""Memory with named fields, which Python and compiled code both read and write.

A subclass of `Record` declares its fields by annotation: `int`, `bool`, `float`, an array such as `Ints`, another
record, or a list of records or of `Bytes`. Compiled code sees an array or a list as a pointer. A record is one address
there, however many fields it has, so it is cheap to pass and to compile. `record_types` has Numba's side.
"""

import ctypes
import inspect
import typing
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np

from bsp.jit.declarations import CHECKS_BOUNDS

Ints = Annotated[Any, np.int64]
Floats = Annotated[Any, np.float64]
Indices = Annotated[Any, np.uint32]
Shorts = Annotated[Any, np.uint16]
Bytes = Annotated[Any, np.uint8]
"""Takes a contiguous array of any type."""

POINTER_WORDS = 3 if CHECKS_BOUNDS else 1
_LINE_WORDS = 8


class RecordField(NamedTuple):
    word: int
    annotation: Any


class Record:
    """A field that was never set is zero. Python sees only the arrays and records that Python put there."""

    fields: ClassVar[dict[str, RecordField]]
    _size: ClassVar[int]

    def __init_subclass__(cls) -> None:
        cls.fields, cls._size = {}, 0
        for name, annotation in inspect.get_annotations(cls).items():
            cls.fields[name] = RecordField(cls._size, annotation)
            setattr(cls, name, _property(name, cls._size, annotation))
            cls._size += 1 if isinstance(annotation, type) else POINTER_WORDS

    def __init__(self, **values: Any) -> None:
        # The padding keeps two threads' records out of one cache line.
        self._words: Any = (ctypes.c_int64 * (self._size + _LINE_WORDS))()
        self._held: dict[str, Any] = {}
        """What the addresses lead to, which must live as long as the record."""
        self.address = ctypes.addressof(self._words)
        for name, value in values.items():
            if name not in self.fields:
                raise TypeError(f"{type(self).__name__} has no field {name!r}")
            setattr(self, name, value)

    def keep(self, *objects: Any) -> None:
        """Keep these alive too, in place of any that were given before."""
        self._held["objects"] = objects


def _pointer_words(array: np.ndarray | None) -> tuple[int, ...]:
    if array is None:
        return (0,) * POINTER_WORDS
    if not array.flags.c_contiguous:
        raise TypeError("a pointer needs a contiguous array")
    address = array.ctypes.data
    return (address, address, address + array.nbytes)[:POINTER_WORDS]


def _property(name: str, word: int, annotation: Any) -> property:
    def get_number(self: Record) -> int:
        return self._words[word]

    def set_number(self: Record, value: int) -> None:
        self._words[word] = value

    def get_float(self: Record) -> float:
        return ctypes.c_double.from_buffer(self._words, 8 * word).value

    def set_float(self: Record, value: float) -> None:
        ctypes.c_double.from_buffer(self._words, 8 * word).value = value

    def get_held(self: Record) -> Any:
        return self._held.get(name)

    def set_record(self: Record, record: Record) -> None:
        self._held[name], self._words[word] = record, record.address

    def set_array(self: Record, array: np.ndarray | None) -> None:
        if array is not None and item not in (np.uint8, array.dtype):
            raise TypeError(f"{name} holds {np.dtype(item)}, and is given {array.dtype}")
        self._words[word : word + POINTER_WORDS], self._held[name] = _pointer_words(array), array

    def set_list(self: Record, items: list[Any]) -> None:
        words = [each.address for each in items] if item is not Bytes else [w for a in items for w in _pointer_words(a)]
        table = np.array(words, np.int64)
        self._words[word : word + POINTER_WORDS] = _pointer_words(table)
        self._held[name], self._held[f"table of {name}"] = items, table

    if annotation is float:
        return property(get_float, set_float)
    if isinstance(annotation, type):
        return property(get_held, set_record) if issubclass(annotation, Record) else property(get_number, set_number)
    item = typing.get_args(annotation)[-1]
    return property(get_held, set_list if typing.get_origin(annotation) is list else set_array)
