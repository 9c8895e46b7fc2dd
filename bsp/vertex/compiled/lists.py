"""Lists in raw memory, to which compiled code appends without the GIL or a reference count. They grow by `realloc`."""

import ctypes
import weakref
from typing import Any

import numpy as np

from bsp.jit.primitives import advance, pointer_like, reallocate

USED, ADDRESS, CAPACITY = range(3)
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_RawFree", ctypes.pythonapi))


def extend(header: Any, count: int, like: Any) -> Any:
    """Add room for `count` values of the type of `like`, and return a pointer to it. Earlier pointers become void."""
    if header[USED] + count > header[CAPACITY]:
        capacity = 2 * header[CAPACITY] + count + 1024
        memory = reallocate(header[ADDRESS], capacity, like)
        if memory == 0:
            raise MemoryError
        header[ADDRESS], header[CAPACITY] = memory, capacity
    header[USED] += count
    return advance(pointer_like(header[ADDRESS], like), header[USED] - count)


class RawList:
    def __init__(self, header: np.ndarray | None = None) -> None:
        self.header = np.zeros(3, np.int64) if header is None else header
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
    header[:] = 0
