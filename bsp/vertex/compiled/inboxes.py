"""Where messages wait for their vertices: combined into one value each, or listed."""

from typing import Any

import numpy as np

from bsp.jit import Kernel, kernel
from bsp.jit.primitives import borrow, pointer_like, prefetch
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled.specialisation import Specialisation, folding
from bsp.vertex.worker import Mail

_NO_RANGES = np.zeros(0, np.int64)


def filled(size: int, special: Specialisation) -> np.ndarray:
    """`size` empty messages."""
    empty = np.array(special.empty, special.dtype)
    return np.full(size, empty) if any(empty.tobytes()) else np.zeros(size, special.dtype)


class CombinedInbox:
    def __init__(self, special: Specialisation, messages: np.ndarray, present: np.ndarray) -> None:
        self.messages, self.present, self.ranges = messages, present, _NO_RANGES
        self._fold_in = _fold_kernel(special)

    def accept(self, mails: list[Mail]) -> None:
        for indices, messages in mails:
            self._fold_in(_frozen(indices), _frozen(raw_bytes(messages)), raw_bytes(self.messages), self.present)

    def waiting(self) -> Mail:
        indices = np.flatnonzero(self.present)
        return indices, self.messages[indices]


class ListedInbox:
    def __init__(self, special: Specialisation, size: int) -> None:
        self.present, self.ranges = np.zeros(size, bool), np.zeros(2 * size, np.int64)
        self.messages = np.empty(0, special.dtype)
        self._group = _group_kernel(special)

    def accept(self, mails: list[Mail]) -> None:
        self.messages = np.empty(sum(len(indices) for indices, _ in mails), self.messages.dtype)
        for indices, _ in mails:
            _count(_frozen(indices), self.ranges)
        placed = 0
        for indices, messages in mails:
            arguments = _frozen(indices), _frozen(raw_bytes(messages)), raw_bytes(self.messages)
            placed = self._group(*arguments, self.ranges, self.present, placed)

    def waiting(self) -> Mail:
        indices = np.flatnonzero(self.present)
        indices = indices[np.argsort(self.ranges[2 * indices])]
        return np.repeat(indices, self.ranges[2 * indices + 1] - self.ranges[2 * indices]), self.messages[
            : None if len(indices) else 0
        ]


def _frozen(array: np.ndarray) -> np.ndarray:
    """Read-only like all that arrives from other peers, so that Numba sees one type."""
    view = array.view()
    view.flags.writeable = False
    return view


def _fold_kernel(special: Specialisation) -> Kernel:
    assert special.combiner
    fold, empty = folding(special.combiner), special.empty

    @kernel
    def fold_in(indices: np.ndarray, arrived: np.ndarray, inbox: np.ndarray, present: np.ndarray) -> None:
        messages, values = pointer_like(arrived, empty), pointer_like(inbox, empty)
        for position in range(len(indices)):
            fold(values, borrow(present), indices[position], messages[position])

    return fold_in


@kernel
def _count(indices: np.ndarray, ranges: np.ndarray) -> None:
    for position, index in enumerate(indices):
        prefetch(ranges, 2 * indices[min(position + 32, len(indices) - 1)])
        ranges[2 * index + 1] += 1


def _group_kernel(special: Specialisation) -> Kernel:
    empty = special.empty

    @kernel
    def group(
        indices: np.ndarray, arrived: Any, inbox: Any, ranges: np.ndarray, present: np.ndarray, placed: int
    ) -> int:
        """A stable counting sort that touches only the vertices addressed. Each gets its room at its first message."""
        messages, values = pointer_like(arrived, empty), pointer_like(inbox, empty)
        for position in range(len(indices)):
            prefetch(ranges, 2 * indices[min(position + 48, len(indices) - 1)])
            prefetch(values, ranges[2 * indices[min(position + 16, len(indices) - 1)] + 1])
            index = np.int64(indices[position])
            if not present[index]:
                present[index] = True
                count = ranges[2 * index + 1]
                ranges[2 * index] = ranges[2 * index + 1] = placed
                placed += count
            values[ranges[2 * index + 1]] = messages[position]
            ranges[2 * index + 1] += 1
        return placed

    return group
