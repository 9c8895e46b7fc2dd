"""The list of messages that are not combined into slots: those of `v.send`, and any without a combiner.

An entry is addressed to one vertex, or to all its sender's neighbours in one direction. Compiled code appends entries
to raw memory. The front buffer is a NumPy array sized for the last superstep's entries, whose huge pages save page
faults. What does not fit there goes to an overflow buffer that grows. An array is stored once in a further list, and
its entry holds its extent there.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bsp.graph.arrays import read_only
from bsp.graph.splitters import owner_of
from bsp.jit import Kernel, kernel
from bsp.jit.primitives import advance, borrow, pointer_at, pointer_like, unowned
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled import array_messages
from bsp.vertex.compiled.inboxes import Delivery
from bsp.vertex.compiled.lists import USED, RawList, extend, values_in
from bsp.vertex.compiled.program import CompiledProgram
from bsp.vertex.worker import Job

ENTRIES, MESSAGES, _BROADCASTS, _FRONT, _FRONT_CAPACITY, _OVERFLOW, ITEMS, _END = 0, 1, 2, 3, 4, 5, 9, 13
"""Positions in the header. `_OVERFLOW` and `ITEMS` each begin that of a `RawList`."""
_NO_SLOTS = read_only(np.empty(0, np.uint32))


def append(header: Any, address: int, message: Any, copies: int) -> None:
    """`address` is a vertex number, or `~(2 * index + direction)` for the neighbours of a vertex here."""
    entry = (address, message)
    if header[ENTRIES] >= header[_FRONT_CAPACITY]:
        header[_OVERFLOW + USED] = header[ENTRIES] - header[_FRONT_CAPACITY]
        extend(advance(header, _OVERFLOW), 1, entry)
    address_of(header, header[ENTRIES], entry)[0] = entry
    header[ENTRIES] += 1
    header[MESSAGES] += copies
    header[_BROADCASTS] += address < 0


def address_of(header: Any, position: int, like: Any) -> Any:
    if position < header[_FRONT_CAPACITY]:
        return advance(pointer_at(header[_FRONT], header[_FRONT_CAPACITY], like), position)
    return advance(values_in(advance(header, _OVERFLOW), like), position - header[_FRONT_CAPACITY])


class Outbox:
    def __init__(self, compiled: CompiledProgram, job: Job) -> None:
        self.header = np.zeros(_END, np.int64)
        self._compiled, self._partition, self._bounds = compiled, job.partition, job.partition.bounds
        self._edges = job.out_edges.adjacency, (job.in_edges or job.out_edges).adjacency
        self._entry = np.dtype([("address", np.int64), ("message", compiled.listed_dtype)], align=True)
        self._sort_by_owner = _sorting_kernel(compiled)
        self._overflow = RawList(job.room / self._entry.itemsize, self.header[_OVERFLOW:ITEMS])
        self._items = RawList(job.room / compiled.program.message.type.dtype.itemsize, self.header[ITEMS:])
        self._pack = compiled.array and array_messages.Packer(compiled)

    @property
    def entries(self) -> int:
        return int(self.header[ENTRIES])

    @property
    def messages(self) -> int:
        return int(self.header[MESSAGES])

    def require_memory(self) -> None:
        """For the entries, and for each message both sorted by owner and in an inbox."""
        array, copies = self._compiled.array, 1 if self._compiled.combiner else 2
        size = self._compiled.listed_dtype.itemsize + (
            array.size * array.dtype.itemsize if array and not array.is_ragged else 0
        )
        needed = self.entries * self._entry.itemsize + self.messages * (4 + copies * size)
        self._partition.require_memory(needed, "the messages that are not combined by their sender")

    def by_owner(self, sides: tuple[Any, Any]) -> Iterator[tuple[int, Delivery]]:
        """Each owner's messages, in the order sent."""
        indices, messages = np.empty(self.messages, np.uint32), np.empty(self.messages, self._compiled.listed_dtype)
        cuts = np.zeros(len(self._bounds) + 1, np.int64)
        # Asking for the slots may make the rows again from the tiles, and only a broadcast reads them.
        slots = tuple(edges.slots if self.header[_BROADCASTS] else _NO_SLOTS for edges in self._edges)
        arguments = self.header, sides, slots, self._compiled.parameters, self._bounds
        self._sort_by_owner(*arguments, cuts[2:], indices, raw_bytes(messages), False)
        np.cumsum(cuts, out=cuts)
        self._sort_by_owner(*arguments, cuts[1:], indices, raw_bytes(messages), True)
        for owner in np.flatnonzero(np.diff(cuts[:-1])).tolist():
            rows = slice(cuts[owner], cuts[owner + 1])
            if self._pack:
                yield owner, Delivery(indices[rows], *self._pack(messages[rows], self._items, sides))
            else:
                yield owner, Delivery(indices[rows], messages[rows])

    def clear(self) -> None:
        self._front = np.empty(self.entries, self._entry)  # takes no memory until it is written
        self._overflow.clear()
        self._items.clear()
        self.header[:_OVERFLOW] = 0, 0, 0, self._front.ctypes.data, len(self._front)


def _crossing(compiled: CompiledProgram) -> Callable[..., Any]:
    along_edge = compiled.along_edge

    def cross(program: Any, message: Any, side: Any, direction: int, edge: int) -> Any:
        return along_edge(program, message, side.weights[edge] if side.weighted else 1.0, side.values, edge)

    def note_edge(program: Any, extent: Any, side: Any, direction: int, edge: int) -> Any:
        return extent[0], extent[1], 2 * edge + direction

    return note_edge if compiled.array else cross


def _sorting_kernel(compiled: CompiledProgram) -> Kernel:
    empty, cross, make_program = compiled.empty, _crossing(compiled), compiled.struct
    may_change = compiled.usage.changes_graph

    @kernel
    def sort_by_owner(
        outbox: np.ndarray,
        both_sides: Any,
        both_slots: Any,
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
            slots = borrow(both_slots)[~address & 1]
            start, stop = (side.starts[sender], side.stops[sender]) if to_neighbors else (0, 1)
            for edge in range(start, stop):
                target = address
                if to_neighbors:
                    target = side.targets[edge] if may_change and side.is_changed else side.slot_numbers[slots[edge]]
                owner = owner_of(advance(firsts, 1), peers, target)
                at = cursors[owner]
                cursors[owner] = at + 1
                if writing:
                    indices[at], messages[at] = target - firsts[owner], message
                    if to_neighbors:
                        messages[at] = cross(program, message, side, ~address & 1, edge)

    return sort_by_owner
