"""Vertices that share a label, wherever they are.

Labels have the range of the vertex numbers, and their owners speak for the groups. A peer numbers the labels that
it sees from 0, so that kernels can keep a value for each group in a plain array, which shrinks as groups merge.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

import bsp


class LonePeer:
    """Stands in for the peer once one holds all that is left of a graph, so that the same code needs no barriers."""

    index, count = 0, 1

    async def all_to_all(self, values: Sequence[Any]) -> list[Any]:
        return list(values)

    async def total(self, value: Any) -> Any:
        return value


class Groups:
    """The groups of some `labels`, which it overwrites. Peer p owns the labels `bounds[p]:bounds[p + 1]`."""

    def __init__(self, peer: "bsp.Peer | LonePeer", bounds: np.ndarray, labels: np.ndarray) -> None:
        self.peer, self.first, self.size = peer, bounds[peer.index], bounds[peer.index + 1] - bounds[peer.index]
        self.labels, self.of = rank_in_place(labels, bounds[-1])
        """The label of each group, ascending; and the group of each of the given labels."""
        self.cuts = np.searchsorted(self.labels, bounds.astype(labels.dtype))
        """Peer p owns the groups `cuts[p]:cuts[p + 1]`."""

    def __len__(self) -> int:
        return len(self.labels)

    async def to_owners(self, *columns: np.ndarray) -> list[tuple[np.ndarray, ...]]:
        """Send each group's row to its owner. Returns, from each peer, the labels' local indices and the rows."""
        pieces = [
            [column[low:high] for column in (self.labels, *columns)]
            for low, high in zip(self.cuts[:-1], self.cuts[1:], strict=True)
        ]
        return [(labels - self.first, *rows) for labels, *rows in await self.peer.all_to_all(pieces)]

    async def from_owners(self, values: np.ndarray, received: list[tuple[np.ndarray, ...]]) -> np.ndarray:
        """The reply to `to_owners`: from a value for each label that this peer owns, one for each group."""
        return np.concatenate(await self.peer.all_to_all([values.take(indices) for indices, *_ in received]))

    async def fetch(self, values: np.ndarray) -> np.ndarray:
        return await self.from_owners(values, await self.to_owners())

    async def sums(self, members: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each group, the sum on all peers of the `values` whose entry in `members` is that group."""
        partial = np.zeros(len(self))
        add_at(partial, members, values)
        if self.peer.count == 1:
            return partial
        received = await self.to_owners(partial)
        return await self.from_owners(self.added_up(received), received)

    def added_up(self, received: list[tuple[np.ndarray, ...]]) -> np.ndarray:
        """For each label that this peer owns, the sum of what `to_owners` brought."""
        totals = np.zeros(self.size)
        for indices, part in received:
            totals[indices] += part
        return totals

    async def least(self, members: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Like `sums`, for the least of some integers."""
        partial, least = (np.full(size, np.iinfo(values.dtype).max, values.dtype) for size in (len(self), self.size))
        np.minimum.at(partial, members, values)
        received = await self.to_owners(partial)
        for indices, part in received:
            np.minimum.at(least, indices, part)
        return await self.from_owners(least, received)


def number_type(count: int) -> type:
    return np.int32 if count < 2**31 else np.int64


def edges_at(offsets: np.ndarray, row: Any) -> range:
    """For kernels. It is unsigned, which spares each use as an index a test for being negative."""
    return range(np.uint64(offsets[row]), np.uint64(offsets[row + 1]))


def rank_in_place(numbers: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, for numbers below `limit`. It overwrites `numbers`."""
    distinct = _rank(numbers, limit)
    return distinct, numbers.view(np.uint32) if numbers.itemsize == 4 else numbers.astype(np.uint32)


@bsp.kernel
def _rank(numbers: np.ndarray, limit: int) -> np.ndarray:
    """By a bitmap with running counts, which is many times as quick as sorting."""
    one = np.uint64(1)
    bits, before = np.zeros((limit >> 6) + 1, np.uint64), np.empty((limit >> 6) + 1, np.uint32)
    for number in numbers:
        bits[np.uint64(number >> 6)] |= one << np.uint64(number & 63)
    distinct, count = np.empty(min(len(numbers), limit), numbers.dtype), 0
    for at, rest in enumerate(bits):
        before[at] = count
        while rest:
            distinct[count] = 64 * at + np.int64(bsp.count_ones(~rest & (rest - one)))
            rest, count = rest & (rest - one), count + 1
    for at in range(len(numbers)):
        word, bit = np.uint64(numbers[at] >> 6), one << np.uint64(numbers[at] & 63)
        numbers[at] = before[word] + np.uint32(bsp.count_ones(bits[word] & (bit - one)))
    return distinct[:count]


@bsp.kernel
def add_at(totals: np.ndarray, indices: np.ndarray, values: np.ndarray) -> None:
    """`np.add.at`, without the GIL."""
    for at, index in enumerate(indices):
        totals[index] += values[at]


@bsp.kernel
def joins_equals(offsets: np.ndarray, slots: np.ndarray, first_slot: int, labels: np.ndarray) -> np.ndarray:
    """For each edge, whether the slots at its ends have the same label."""
    equal = np.empty(len(slots), np.bool_)
    for row in range(len(offsets) - 1):
        label = labels[first_slot + row]
        for edge in edges_at(offsets, row):
            equal[edge] = labels[slots[edge]] == label
    return equal
