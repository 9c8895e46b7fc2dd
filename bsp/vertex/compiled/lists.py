"""Lists in raw memory, to which compiled code appends without the GIL or a reference count. They grow by `realloc`."""

import ctypes
import weakref
from typing import Any

import numpy as np

from bsp.jit import Routine
from bsp.jit.primitives import advance, atomic_add, call, pointer_at, reallocate
from bsp.jit.records import Ints, Record

_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_RawFree", ctypes.pythonapi))


class ListFullError(Exception):
    """A list would outgrow the memory budget."""


class RawList(Record):
    used: int
    capacity: int
    item_bytes: int
    memory: Ints
    """The address of the values. It is an array, so that it can be freed once the list has gone."""
    allowance: Ints
    """The bytes by which all the lists that share it may still grow."""
    grow: int
    number: int
    """By which an array's extent names the list that holds its items."""

    @classmethod
    def growing(cls, item_bytes: int, allowance: np.ndarray, number: int = 0) -> "RawList":
        new = cls(item_bytes=item_bytes, memory=np.zeros(1, np.int64), allowance=allowance, number=number)
        new.grow = _grow.address
        weakref.finalize(new, _release, new.memory).atexit = False
        return new

    def lend(self, items: np.ndarray) -> None:
        """Make a list that does not grow stand for these items."""
        self.memory, self.used = np.array([items.ctypes.data]), len(items)
        self.keep(items)

    def viewed(self, dtype: np.dtype) -> np.ndarray:
        """The values where they lie, until the list next grows."""
        if not self.used:
            return np.empty(0, dtype)
        memory = (ctypes.c_uint8 * (self.used * dtype.itemsize)).from_address(int(self.memory[0]))
        return np.frombuffer(memoryview(memory), dtype)


def values_in(values: RawList, like: Any) -> Any:
    """A pointer to the list's values, which have the type of `like`."""
    return pointer_at(values.memory[0], values.used, like)


def extend(values: RawList, count: int, like: Any) -> Any:
    """Add room for `count` values of the type of `like`, and return a pointer to it. Earlier pointers become void."""
    used = values.used + count
    if used > values.capacity:
        call(values.grow, values, used)
    values.used = used
    return advance(pointer_at(values.memory[0], used, like), used - count)


@Routine
def _grow(values: RawList, needed: int) -> None:
    capacity = needed + needed // 2 + 1024
    more = (capacity - values.capacity) * values.item_bytes
    if atomic_add(values.allowance, 0, -more) < more:
        raise ListFullError
    memory = reallocate(values.memory[0], capacity * values.item_bytes)
    if memory == 0:
        raise MemoryError
    values.memory[0], values.capacity = memory, capacity


def _release(memory: np.ndarray) -> None:
    _free(int(memory[0]))
