"""Lists in raw memory, to which compiled code appends without the GIL or a reference count. They grow by `realloc`."""

import ctypes
import weakref
from typing import Any

import numpy as np

from bsp.jit.primitives import advance, pointer_at, reallocate

USED, ADDRESS, CAPACITY, LIMIT, HEADER_SIZE = range(5)
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_RawFree", ctypes.pythonapi))


class ListFullError(Exception):
    """A list would outgrow the memory budget."""


def values_in(header: Any, like: Any) -> Any:
    """A pointer to the list's values, which have the type of `like`."""
    return pointer_at(header[ADDRESS], header[USED], like)


def extend(header: Any, count: int, like: Any) -> Any:
    """Add room for `count` values of the type of `like`, and return a pointer to it. Earlier pointers become void."""
    if header[USED] + count > header[CAPACITY]:
        if header[USED] + count > header[LIMIT]:
            raise ListFullError
        capacity = min(2 * header[CAPACITY] + count + 1024, header[LIMIT])
        memory = reallocate(header[ADDRESS], capacity, like)
        if memory == 0:
            raise MemoryError
        header[ADDRESS], header[CAPACITY] = memory, capacity
    header[USED] += count
    return advance(values_in(header, like), header[USED] - count)


class RawList:
    def __init__(self, limit: float = 2**62, header: np.ndarray | None = None) -> None:
        """`limit` is the most values that it may hold."""
        self.header = np.zeros(HEADER_SIZE, np.int64) if header is None else header
        self.header[LIMIT] = limit
        weakref.finalize(self, _release, self.header)

    def take(self, dtype: np.dtype) -> np.ndarray:
        """Move the values to an array."""
        values = np.empty(self.header[USED], dtype)
        if len(values):
            ctypes.memmove(values.ctypes.data, int(self.header[ADDRESS]), values.nbytes)
        self.clear()
        return values

    def clear(self) -> None:
        _release(self.header)


def _release(header: np.ndarray) -> None:
    _free(int(header[ADDRESS]))
    header[:LIMIT] = 0
