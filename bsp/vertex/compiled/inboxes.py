"""Where messages wait for the next superstep: combined into one value for each vertex, or else listed by vertex."""

from typing import Any, NamedTuple

import numpy as np

from bsp.errors import BspError
from bsp.graph.arrays import read_only
from bsp.jit import Kernel, kernel
from bsp.jit.primitives import borrow, pointer_like, prefetch
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled.array_messages import LINE_BYTES, array_fold_kernel
from bsp.vertex.compiled.program import EXTENT, CompiledProgram, folding
from bsp.vertex.worker import PendingMessages

_NO_RANGES = np.zeros(0, np.int64)


class Delivery(NamedTuple):
    """What one peer sent to the vertices at these local indices."""

    indices: np.ndarray
    messages: np.ndarray
    runs: np.ndarray | None = None
    """Without a combiner, how many messages each index has, if not one."""
    items: np.ndarray | None = None
    """For arrays without a combiner, what the messages' extents refer to."""

    def checked(self, compiled: CompiledProgram, size: int) -> "Delivery":
        """For one that came over the network or from a file, since the kernels that take it do not test bounds."""
        count = len(self.indices) if self.runs is None else int(self.runs.sum())
        is_sound = self.indices.dtype == np.uint32 and (not len(self.indices) or self.indices.max() < size)
        is_sound &= self.messages.nbytes == count * compiled.dtype.itemsize
        if self.runs is not None:
            is_sound &= len(self.runs) == len(self.indices) and self.runs.min(initial=0) >= 0
        if is_sound and compiled.array and not compiled.combiner:
            extents, item_count = raw_bytes(self.messages).view(EXTENT), 0 if self.items is None else len(self.items)
            starts, lengths = extents["start"], extents["length"]
            is_sound = ((starts >= 0) & (lengths >= 0) & (lengths <= item_count - starts)).all()
        if not is_sound:
            raise BspError(f"messages arrived that do not fit a partition of {size:,} vertices, so they are damaged")
        return self


def aligned(size: int, dtype: np.dtype, allocate: Any = np.empty) -> np.ndarray:
    """From the start of a cache line, so that a message which is an array spans no more lines than it must."""
    memory = allocate(size * dtype.itemsize + LINE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % LINE_BYTES :][: size * dtype.itemsize].view(dtype)


def filled(size: int, compiled: CompiledProgram) -> np.ndarray:
    """`size` empty messages."""
    messages = aligned(size, compiled.dtype, np.zeros)
    if any(compiled.blank.tobytes()):
        messages[:] = compiled.blank
    return messages


class CombinedInbox:
    def __init__(self, compiled: CompiledProgram, messages: np.ndarray, present: np.ndarray) -> None:
        self.messages, self.present, self.ranges = messages, present, _NO_RANGES
        self.buffer, self._fold_in = raw_bytes(messages), fold_kernel(compiled)

    def accept(self, deliveries: list[Delivery]) -> None:
        for indices, messages, *_ in deliveries:
            self._fold_in(read_only(indices), read_only(raw_bytes(messages)), self.buffer, self.present)

    def waiting(self) -> PendingMessages:
        indices = np.flatnonzero(self.present)
        return PendingMessages(indices, self.messages[indices])


class ListedInbox:
    def __init__(self, compiled: CompiledProgram, size: int) -> None:
        self.present, self.ranges = np.zeros(size, bool), np.zeros(2 * size, np.int64)
        self.messages: Any = np.empty(0, compiled.dtype)
        self._group = _group_kernel(compiled)

    @property
    def buffer(self) -> np.ndarray:
        """What the vertex loop reads."""
        return raw_bytes(self.messages)

    def accept(self, deliveries: list[Delivery]) -> None:
        dtype, placed = self.messages.dtype, 0
        del self.messages  # first, so that its pages serve again
        self.messages = np.empty(sum(delivery.messages.nbytes for delivery in deliveries) // dtype.itemsize, dtype)
        addresses = [
            (read_only(indices), None if runs is None else read_only(runs)) for indices, _, runs, _ in deliveries
        ]
        for address in addresses:
            _count(*address, self.ranges)
        for address, delivery in zip(addresses, deliveries, strict=True):
            arrived = read_only(raw_bytes(delivery.messages))
            placed = self._group(*address, arrived, raw_bytes(self.messages), self.ranges, self.present, placed)

    def waiting(self) -> PendingMessages:
        starts, ends = self.ranges[::2], self.ranges[1::2]
        indices = np.flatnonzero(self.present)
        indices = indices[np.argsort(starts[indices])]
        addresses = np.repeat(indices, ends[indices] - starts[indices])
        return PendingMessages(addresses, self.messages[: len(addresses)])


class ListedArrayInbox(ListedInbox):
    """Groups the arrays' extents. Arrays of one shape are then put in that order; others are read where they lie."""

    def __init__(self, compiled: CompiledProgram, size: int) -> None:
        super().__init__(compiled, size)
        assert compiled.array
        self._kind, self._items, self._buffer = compiled.array, np.empty(0, compiled.array.dtype), np.empty(0, np.uint8)

    @property
    def buffer(self) -> np.ndarray:
        return self._buffer

    def accept(self, deliveries: list[Delivery]) -> None:
        parts = [
            PendingMessages(indices, raw_bytes(extents).view(EXTENT), items)
            for indices, extents, _, items in deliveries
        ]
        if not parts:
            return
        indices, extents, items = PendingMessages.joined(parts)
        super().accept([Delivery(indices, extents)])
        assert items is not None
        size, extents = self._kind.size, self.messages
        if self._kind.is_ragged:  # one buffer, with the items after the extents
            extents["start"] += extents.nbytes // items.itemsize
            self._buffer = np.concatenate([raw_bytes(extents), raw_bytes(items)])
        else:
            self._buffer = raw_bytes(items.reshape(-1, size).take(extents["start"] // size, axis=0))
            extents["start"] = size * np.arange(len(extents))
        self._items = self._buffer.view(items.dtype)

    def waiting(self) -> PendingMessages:
        return super().waiting()._replace(items=self._items)


def fold_kernel(compiled: CompiledProgram) -> Kernel:
    if compiled.array:
        return array_fold_kernel(compiled)
    assert compiled.combiner
    fold, empty = folding(compiled.combiner), compiled.empty

    @kernel
    def fold_in(indices: np.ndarray, arrived: np.ndarray, inbox: np.ndarray, present: np.ndarray) -> None:
        messages, values = pointer_like(arrived, empty), pointer_like(inbox, empty)
        for position in range(len(indices)):
            fold(values, borrow(present), indices[position], messages[position])

    return fold_in


@kernel
def _count(indices: np.ndarray, runs: Any, ranges: np.ndarray) -> None:
    for position, index in enumerate(indices):
        prefetch(ranges, 2 * indices[min(position + 32, len(indices) - 1)])
        ranges[2 * index + 1] += 1 if runs is None else runs[position]


def _group_kernel(compiled: CompiledProgram) -> Kernel:
    empty = compiled.empty

    @kernel
    def group(
        indices: np.ndarray, runs: Any, arrived: Any, inbox: Any, ranges: np.ndarray, present: np.ndarray, placed: int
    ) -> int:
        """A stable counting sort that touches only the vertices addressed. Each gets its room at its first message."""
        messages, values, taken = pointer_like(arrived, empty), pointer_like(inbox, empty), 0
        for position in range(len(indices)):
            prefetch(ranges, 2 * indices[min(position + 48, len(indices) - 1)])
            prefetch(values, ranges[2 * indices[min(position + 16, len(indices) - 1)] + 1])
            index = np.int64(indices[position])
            if not present[index]:
                present[index] = True
                count = ranges[2 * index + 1]
                ranges[2 * index] = ranges[2 * index + 1] = placed
                placed += count
            end, length = ranges[2 * index + 1], 1 if runs is None else runs[position]
            for step in range(length):
                values[end + step] = messages[taken + step]
            ranges[2 * index + 1], taken = end + length, taken + length
        return placed

    return group
