"""The list of messages that are not combined into slots: those of `v.send`, and any without a combiner.

An entry is addressed to one vertex, or to all its sender's neighbours in one direction. Compiled code appends entries
to raw memory. The front buffer is a NumPy array sized for the last superstep's entries, whose huge pages save page
faults. What does not fit there goes to an overflow buffer that grows by `realloc`.
"""

import ctypes
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from bsp.graph.splitters import owner_of
from bsp.jit import Kernel, kernel
from bsp.jit.primitives import advance, borrow, pointer_like, reallocate, unowned
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled.inboxes import Delivery
from bsp.vertex.compiled.program import CompiledProgram

ENTRIES, MESSAGES, _FRONT, _FRONT_CAPACITY, _OVERFLOW, _OVERFLOW_CAPACITY = _FIELDS = range(6)
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_RawFree", ctypes.pythonapi))


def append(header: Any, address: int, message: Any, copies: int) -> None:
    """`address` is a vertex number, or `~(2 * index + direction)` for the neighbours of a vertex here."""
    entry = (address, message)
    if header[ENTRIES] - header[_FRONT_CAPACITY] == header[_OVERFLOW_CAPACITY]:
        capacity = 2 * header[_OVERFLOW_CAPACITY] + 1024
        memory = reallocate(header[_OVERFLOW], capacity, entry)
        if memory == 0:
            raise MemoryError
        header[_OVERFLOW], header[_OVERFLOW_CAPACITY] = memory, capacity
    address_of(header, header[ENTRIES], entry)[0] = entry
    header[ENTRIES] += 1
    header[MESSAGES] += copies


def address_of(header: Any, position: int, like: Any) -> Any:
    if position < header[_FRONT_CAPACITY]:
        return advance(pointer_like(header[_FRONT], like), position)
    return advance(pointer_like(header[_OVERFLOW], like), position - header[_FRONT_CAPACITY])


class Outbox:
    def __init__(self, compiled: CompiledProgram, bounds: np.ndarray) -> None:
        self.header = np.zeros(len(_FIELDS), np.int64)
        self._compiled, self._bounds = compiled, bounds
        self._sort_by_owner = _sorting_kernel(compiled)
        weakref.finalize(self, _release, self.header)

    @property
    def entries(self) -> int:
        return int(self.header[ENTRIES])

    @property
    def messages(self) -> int:
        return int(self.header[MESSAGES])

    def by_owner(self, sides: tuple[Any, Any]) -> Iterator[tuple[int, Delivery]]:
        """Each owner's messages, in the order sent."""
        indices, messages = np.empty(self.messages, np.uint32), np.empty(self.messages, self._compiled.dtype)
        cuts = np.zeros(len(self._bounds) + 1, np.int64)
        arguments = self.header, sides, self._compiled.parameters, self._bounds
        self._sort_by_owner(*arguments, cuts[2:], indices, raw_bytes(messages), False)
        np.cumsum(cuts, out=cuts)
        self._sort_by_owner(*arguments, cuts[1:], indices, raw_bytes(messages), True)
        for owner in np.flatnonzero(np.diff(cuts[:-1])).tolist():
            rows = slice(cuts[owner], cuts[owner + 1])
            yield owner, Delivery(indices[rows], messages[rows])

    def clear(self) -> None:
        entry = np.dtype([("address", np.int64), ("message", self._compiled.dtype)], align=True)
        self._front = np.empty(self.entries, entry)  # takes no memory until it is written
        _release(self.header)
        self.header[[_FRONT, _FRONT_CAPACITY]] = self._front.ctypes.data, len(self._front)


def _release(header: np.ndarray) -> None:
    _free(int(header[_OVERFLOW]))
    header[:] = 0


def _sorting_kernel(compiled: CompiledProgram) -> Kernel:
    empty, along_edge, make_program = compiled.empty, compiled.along_edge, compiled.struct

    @kernel
    def sort_by_owner(
        outbox: np.ndarray,
        both_sides: Any,
        parameters: Any,
        bounds: np.ndarray,
        owner_cursors: np.ndarray,
        local_indices: np.ndarray,
        buffer: np.ndarray,
        writing: bool,
    ) -> None:
        """Advance each owner's cursor by its messages, and if `writing` put them there."""
        header, sides, firsts, cursors, indices = borrow((outbox, both_sides, bounds, owner_cursors, local_indices))
        program, messages, peers = make_program(unowned(parameters)), pointer_like(buffer, empty), len(bounds) - 1
        for position in range(header[ENTRIES]):
            address, message = address_of(header, position, (0, empty))[0]
            to_neighbors, side, sender = address < 0, sides[~address & 1], ~address >> 1
            start, stop = (side.offsets[sender], side.offsets[sender + 1]) if to_neighbors else (0, 1)
            for edge in range(start, stop):
                target = side.slot_numbers[side.slots[edge]] if to_neighbors else address
                owner = owner_of(advance(firsts, 1), peers, target)
                at = cursors[owner]
                cursors[owner] = at + 1
                if writing:
                    indices[at], messages[at] = target - firsts[owner], message
                    if to_neighbors:
                        messages[at] = along_edge(program, message, side.weights[edge] if side.weighted else 1.0)

    return sort_by_owner
