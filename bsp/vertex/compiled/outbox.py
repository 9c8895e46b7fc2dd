"""Messages with one address each. Compiled code appends to raw memory, which needs no reference counting.

The front buffer is NumPy's, and as long as the last superstep needed: its huge pages fill several times as quickly.
What does not fit there goes to an overflow that grows by `realloc`.
"""

import ctypes
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from bsp.graph.splitters import owner_of
from bsp.jit import Kernel, kernel
from bsp.jit.primitives import advance, borrow, pointer_like, reallocate
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled.specialisation import Specialisation
from bsp.vertex.worker import Mail

_SIZE, _FRONT, _FRONT_CAPACITY, _OVERFLOW, _OVERFLOW_CAPACITY = range(5)
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_RawFree", ctypes.pythonapi))


def append(header: Any, target: int, message: Any) -> None:
    letter = (target, message)
    if header[_SIZE] - header[_FRONT_CAPACITY] == header[_OVERFLOW_CAPACITY]:
        capacity = 2 * header[_OVERFLOW_CAPACITY] + 1024
        address = reallocate(header[_OVERFLOW], capacity, letter)
        if address == 0:
            raise MemoryError
        header[_OVERFLOW], header[_OVERFLOW_CAPACITY] = address, capacity
    _place(header, header[_SIZE], letter)[0] = letter
    header[_SIZE] += 1


def _place(header: Any, position: int, like: Any) -> Any:
    if position < header[_FRONT_CAPACITY]:
        return advance(pointer_like(header[_FRONT], like), position)
    return advance(pointer_like(header[_OVERFLOW], like), position - header[_FRONT_CAPACITY])


class Outbox:
    def __init__(self, special: Specialisation, bounds: np.ndarray) -> None:
        self.header = np.zeros(5, np.int64)
        self._letter = np.dtype([("target", np.int64), ("message", special.dtype)], align=True)
        self._bounds = bounds
        self._sort_by_owner = _sorting_kernel(special)
        weakref.finalize(self, _release, self.header)

    def __len__(self) -> int:
        return int(self.header[_SIZE])

    def take(self) -> Iterator[tuple[int, Mail]]:
        """Each owner's mail, in the order sent. Empties the outbox."""
        indices, messages = np.empty(len(self), np.uint32), np.empty(len(self), self._letter["message"])
        cuts = np.zeros(len(self._bounds) + 1, np.int64)
        self._sort_by_owner(self.header, self._bounds, cuts, indices, raw_bytes(messages))
        _release(self.header)
        self._front = np.empty(len(indices), self._letter)  # takes no memory until it is written
        self.header[[_FRONT, _FRONT_CAPACITY]] = self._front.ctypes.data, len(self._front)
        for owner in np.flatnonzero(np.diff(cuts[:-1])).tolist():
            yield owner, (indices[cuts[owner] : cuts[owner + 1]], messages[cuts[owner] : cuts[owner + 1]])


def _release(header: np.ndarray) -> None:
    _free(int(header[_OVERFLOW]))
    header[:] = 0


def _sorting_kernel(special: Specialisation) -> Kernel:
    empty = special.empty

    @kernel
    def sort_by_owner(
        outbox: np.ndarray, bounds: np.ndarray, cuts: np.ndarray, indices: np.ndarray, room: np.ndarray
    ) -> None:
        header, messages, like = borrow(outbox), pointer_like(room, empty), (0, empty)
        firsts, cursors, peers = borrow(bounds), borrow(cuts), len(bounds) - 1
        for position in range(len(indices)):
            cursors[owner_of(advance(firsts, 1), peers, _place(header, position, like)[0][0]) + 2] += 1
        for peer in range(peers):
            cursors[peer + 2] += cursors[peer + 1]
        for position in range(len(indices)):
            target, message = _place(header, position, like)[0]
            owner = owner_of(advance(firsts, 1), peers, target)
            at = cursors[owner + 1]
            indices[np.uint64(at)], messages[at], cursors[owner + 1] = target - firsts[owner], message, at + 1

    return sort_by_owner
