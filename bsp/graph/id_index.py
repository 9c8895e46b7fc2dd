"""Sets of integers that give each member its position in sorted order."""

from typing import Protocol

import numpy as np

from bsp.errors import InputError
from bsp.jit import count_ones, kernel, prefetch, trailing_zeros

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""Multiplying by this spreads neighbouring integers over the high bits."""

_ONE = np.uint64(1)
_CHUNK = 1 << 16


class IdIndex(Protocol):
    def add(self, ids: np.ndarray) -> None: ...

    def sort(self) -> np.ndarray:
        """The members in order. `positions` refers to the latest call."""

    def positions(self, ids: np.ndarray) -> np.ndarray:
        """The uint32 position of each id, which must be a member. Overwrites `ids` if that saves memory."""


def index_for(lowest: int, highest: int, additions: int) -> IdIndex:
    """A bitmap if that is smaller than the ids to be added, so that memory never depends on how large an id is."""
    return _Bitmap(lowest, highest) if highest - lowest < 16 * additions + (1 << 20) else _HashTable()


def _room_for_positions(ids: np.ndarray) -> np.ndarray:
    return ids.view(np.uint32) if ids.itemsize == 4 and ids.flags.writeable else np.empty(len(ids), np.uint32)


def _require_32_bits(count: int) -> None:
    if count >= 2**31:
        raise InputError(f"one partition would refer to {count:,} vertices, and at most 2**31 fit: raise --partitions")


class _Bitmap:
    def __init__(self, lowest: int, highest: int) -> None:
        self._lowest = lowest
        self._words = np.zeros((highest - lowest) // 64 + 1, np.uint64)

    def add(self, ids: np.ndarray) -> None:
        _set_bits(self._words, self._lowest, ids)

    def sort(self) -> np.ndarray:
        counts = np.bitwise_count(self._words)
        _require_32_bits(total := int(counts.sum()))
        self._before = np.cumsum(counts, dtype=np.uint32) - counts
        members = np.empty(total, np.int64)
        _list_bits(self._words, self._lowest, members)
        return members

    def positions(self, ids: np.ndarray) -> np.ndarray:
        out = _room_for_positions(ids)
        _rank_bits(self._words, self._before, self._lowest, ids, out)
        return out


@kernel
def _set_bits(words: np.ndarray, lowest: int, ids: np.ndarray) -> None:
    for value in ids:
        bit = np.uint64(value - lowest)
        words[bit >> np.uint64(6)] |= _ONE << (bit & np.uint64(63))


@kernel
def _list_bits(words: np.ndarray, lowest: int, members: np.ndarray) -> None:
    count = 0
    for position, word in enumerate(words):
        while word:
            members[np.uint64(count)] = lowest + 64 * position + np.int64(trailing_zeros(word))
            word &= word - _ONE
            count += 1


@kernel
def _rank_bits(words: np.ndarray, before: np.ndarray, lowest: int, ids: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(ids)):
        bit = np.uint64(ids[i] - lowest)
        word = bit >> np.uint64(6)
        out[i] = before[word] + count_ones(words[word] & ((_ONE << (bit & np.uint64(63))) - _ONE))


class _HashTable:
    """Open addressing. A row is an id and its position plus one; 0 there marks a free row."""

    def __init__(self) -> None:
        self._rows = np.zeros((4 * _CHUNK, 2), np.int64)
        self._count = 0
        self._scratch = np.empty(_CHUNK, np.uint32)

    def add(self, ids: np.ndarray) -> None:
        for start in range(0, len(ids), _CHUNK):
            if 2 * (self._count + _CHUNK) > len(self._rows):
                members, self._rows, self._count = self._members(), np.zeros((2 * len(self._rows), 2), np.int64), 0
                self._probe(members, np.empty(len(members), np.uint32))
            self._probe(ids[start : start + _CHUNK], self._scratch)

    def sort(self) -> np.ndarray:
        _require_32_bits(self._count)
        members = np.sort(self._members())
        self._rows[:], self._count = 0, 0
        self._probe(members, np.empty(len(members), np.uint32))
        return members

    def positions(self, ids: np.ndarray) -> np.ndarray:
        out = _room_for_positions(ids)
        self._probe(ids, out)
        return out

    def _members(self) -> np.ndarray:
        return self._rows[:, 0][self._rows[:, 1] != 0]

    def _probe(self, ids: np.ndarray, out: np.ndarray) -> None:
        self._count = _find_or_insert(self._rows, 65 - len(self._rows).bit_length(), self._count, ids, out)


def _home_row(value: int, shift: int) -> np.uint64:
    mixed = np.uint64(value) * GOLDEN
    return ((mixed ^ (mixed >> np.uint64(32))) * GOLDEN) >> np.uint64(shift)


@kernel
def _find_or_insert(rows: np.ndarray, shift: int, count: int, ids: np.ndarray, out: np.ndarray) -> int:
    for i in range(len(ids)):
        prefetch(rows, 2 * _home_row(ids[min(i + 24, len(ids) - 1)], shift))
        row = _home_row(ids[i], shift)
        while rows[row, 1] and rows[row, 0] != ids[i]:
            row = (row + _ONE) & np.uint64(len(rows) - 1)
        if not rows[row, 1]:
            count += 1
            rows[row, 0], rows[row, 1] = ids[i], count
        out[i] = rows[row, 1] - 1
    return count
