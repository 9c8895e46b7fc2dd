"""Sets of integers that give each member its position in sorted order."""

import math
from typing import Protocol

import numpy as np

from bsp.errors import InputError
from bsp.graph.budget.memory import SLOT_BYTES, Budget
from bsp.jit import count_ones, kernel, prefetch, trailing_zeros

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""Multiplying by this spreads neighbouring integers over the high bits."""

_ONE = np.uint64(1)
_CHUNK = 1 << 16
_GROUP = 256
_FREE = np.uint32(2**32 - 1)
_BUCKETS_PER_MEMBER = 4
"""So that few probes collide: each that does is a mispredicted branch."""


class IdIndex(Protocol):
    def add(self, ids: np.ndarray) -> None: ...

    def sort(self) -> np.ndarray:
        """The members in order. `positions` refers to the latest call."""

    def positions(self, ids: np.ndarray) -> np.ndarray:
        """The uint32 position of each id, which must be a member. Overwrites `ids` if that saves memory."""


def index_for(lowest: int, highest: int, additions: int, budget: Budget | None = None) -> IdIndex:
    """A bitmap if that is smaller than the ids to be added, so that memory never depends on how large an id is.

    With a `budget`, more members than could be a graph's vertices are refused.
    """
    is_dense = highest - lowest < min(16 * additions, budget.room if budget else math.inf) + (1 << 20)
    return _Bitmap(lowest, highest, budget) if is_dense else _HashTable(budget, additions)


def _room_for_positions(ids: np.ndarray) -> np.ndarray:
    return ids.view(np.uint32) if ids.itemsize == 4 and ids.flags.writeable else np.empty(len(ids), np.uint32)


def _require_32_bits(count: int) -> None:
    if count >= 2**31:
        raise InputError(f"one partition would refer to {count:,} vertices, and at most 2**31 fit: raise --partitions")


class _Bitmap:
    def __init__(self, lowest: int, highest: int, budget: Budget | None) -> None:
        self._lowest, self._budget = lowest, budget
        self._words = np.zeros((highest - lowest) // 64 + 1, np.uint64)

    def add(self, ids: np.ndarray) -> None:
        _set_bits(self._words, self._lowest, ids)

    def sort(self) -> np.ndarray:
        self._before = np.empty(len(self._words), np.uint32)
        _require_32_bits(total := _count_bits(self._words, self._before))
        if self._budget:
            self._budget.require(SLOT_BYTES * total, "the vertices alone")
        members = np.empty(total, np.int64)
        _list_bits(self._words, self._lowest, members)
        return members

    def positions(self, ids: np.ndarray) -> np.ndarray:
        out = _room_for_positions(ids)
        _positions_of_bits(self._words, self._before, self._lowest, ids, out)
        return out


@kernel
def _count_bits(words: np.ndarray, before: np.ndarray) -> int:
    total = np.int64(0)
    for at, word in enumerate(words):
        before[at] = total
        total += np.int64(count_ones(word))
    return int(total)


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
def _positions_of_bits(words: np.ndarray, before: np.ndarray, lowest: int, ids: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(ids)):
        bit = np.uint64(ids[i] - lowest)
        word = bit >> np.uint64(6)
        out[i] = before[word] + count_ones(words[word] & ((_ONE << (bit & np.uint64(63))) - _ONE))


class _HashTable:
    """Open addressing. A bucket holds a place in `_members`, which are in order after `sort`."""

    def __init__(self, budget: Budget | None, additions: int) -> None:
        self._budget = budget
        self._members, self._count = np.empty(0, np.int64), 0
        self._scratch = np.empty(_CHUNK, np.uint32)
        self._grow(min(2 << additions.bit_length(), 2 * _CHUNK))

    def add(self, ids: np.ndarray) -> None:
        for start in range(0, len(ids), _CHUNK):
            while self._count + min(len(ids) - start, _CHUNK) > len(self._members):
                _require_32_bits(self._count)
                if self._budget:
                    self._budget.require(2 * (self._members.nbytes + self._buckets.nbytes), "the vertices alone")
                self._grow(2 * len(self._members))
            self._probe(ids[start : start + _CHUNK], self._scratch)

    def sort(self) -> np.ndarray:
        _require_32_bits(self._count)
        members = np.sort(self._members[: self._count])
        self._refill(members)
        return members

    def positions(self, ids: np.ndarray) -> np.ndarray:
        out = _room_for_positions(ids)
        self._probe(ids, out)
        return out

    def _grow(self, capacity: int) -> None:
        members = self._members[: self._count]
        self._members, self._buckets = np.empty(capacity, np.int64), np.empty(_BUCKETS_PER_MEMBER * capacity, np.uint32)
        self._refill(members)

    def _refill(self, members: np.ndarray) -> None:
        self._buckets[:], self._count = _FREE, 0
        self._probe(members, np.empty(len(members), np.uint32))

    def _probe(self, ids: np.ndarray, out: np.ndarray) -> None:
        shift = np.uint64(65 - len(self._buckets).bit_length())
        self._count = _find_or_insert(self._buckets, shift, self._members, self._count, ids, out)


@kernel
def _find_or_insert(
    buckets: np.ndarray, shift: np.uint64, members: np.ndarray, count: int, ids: np.ndarray, out: np.ndarray
) -> int:
    """Ids are taken in groups, so that the cache misses of a group overlap."""
    homes = np.empty(_GROUP, np.uint64)
    for first in range(0, len(ids), _GROUP):
        group, found = ids[first : first + _GROUP], out[first : first + _GROUP]
        for i in range(len(group)):
            mixed = np.uint64(group[i]) * GOLDEN
            homes[i] = (mixed ^ mixed >> np.uint64(32)) * GOLDEN >> shift
            prefetch(buckets, homes[i])
        for i in range(len(group)):
            prefetch(members, buckets[homes[i]])
        for i in range(len(group)):
            bucket = homes[i]
            while buckets[bucket] != _FREE and members[buckets[bucket]] != group[i]:
                bucket = (bucket + _ONE) & np.uint64(len(buckets) - 1)
            if buckets[bucket] == _FREE:
                buckets[bucket], members[count] = count, group[i]
                count += 1
            found[i] = buckets[bucket]
    return count
