"""Messages with one address each, in a buffer that compiled code can grow without reference counting."""

import ctypes
import weakref
from typing import Any

import numpy as np

from bsp.jit.primitives import pointer_like, reallocate

_ADDRESS, _SIZE, _CAPACITY = range(3)
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_RawFree", ctypes.pythonapi))


def append(header: Any, target: int, message: Any) -> None:
    letter = (target, message)
    if header[_SIZE] == header[_CAPACITY]:
        capacity = 2 * header[_CAPACITY] + 1024
        address = reallocate(header[_ADDRESS], capacity, letter)
        if address == 0:
            raise MemoryError
        header[_ADDRESS] = address
        header[_CAPACITY] = capacity
    pointer_like(header[_ADDRESS], letter)[header[_SIZE]] = letter
    header[_SIZE] += 1


class Outbox:
    def __init__(self, message: np.dtype) -> None:
        self.header = np.zeros(3, np.int64)
        self._letter = np.dtype([("target", np.int64), ("message", message)], align=True)
        weakref.finalize(self, _release, self.header)

    def __len__(self) -> int:
        return int(self.header[_SIZE])

    def take(self) -> tuple[np.ndarray, np.ndarray]:
        """The targets and the messages, leaving the outbox empty."""
        memory = (ctypes.c_char * (len(self) * self._letter.itemsize)).from_address(int(self.header[_ADDRESS]))
        letters = np.frombuffer(memoryview(memory), self._letter)
        taken = letters["target"].copy(), letters["message"].copy()
        _release(self.header)
        return taken


def _release(header: np.ndarray) -> None:
    _free(int(header[_ADDRESS]))
    header[:] = 0
