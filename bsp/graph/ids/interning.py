"""Dense codes for text ids.

An open-addressing table points into an arena of records, one per distinct text: a word that holds its length and
code, then its bytes, padded to whole words. A look-up therefore misses the cache twice, once for the bucket and once
for the record. Texts are taken in groups so that both misses are prefetched.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.graph.arrays import read_only, to_numpy, to_strings
from bsp.graph.ids.id_index import GOLDEN
from bsp.jit import kernel, load_word, prefetch

_GROUP = 64
_MAX_CODES = 2**31 - 1

# A bucket holds the top bits of the text's hash above the place of its record. 0 is a free bucket.
_PLACE = np.uint64(2**40 - 1)
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(2**32 - 1)
_ONE = np.uint64(1)
_WORD = np.uint64(8)


class _Table(NamedTuple):
    buckets: np.ndarray
    arena: np.ndarray


class Interner:
    """Numbers texts from 0 in the order in which they are first seen. Memory follows the distinct texts."""

    def __init__(self) -> None:
        self._table = _Table(buckets=np.zeros(1 << 10, np.uint64), arena=np.empty(1 << 10, np.uint64))
        self._count = 0
        self._arena_end = 1  # No record starts at 0, so no bucket in use is 0.

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        return self._table.buckets.nbytes + 8 * self._arena_end

    def encode(self, texts: pa.Array) -> np.ndarray:
        """The int32 code of each text, in a string, large string or dictionary array without nulls."""
        if len(texts) == 0:
            return np.empty(0, np.int32)
        if pa.types.is_dictionary(texts.type):
            return self._encode_dictionary(texts)
        offsets, data = _buffers(texts)
        codes = np.empty(len(texts), np.int32)
        done = 0
        while done < len(texts):
            self._make_room(int(offsets[done + 1] - offsets[done]))
            encoded, self._count, self._arena_end = _encode(
                self._table, self._count, self._arena_end, offsets[done:], data, codes[done:]
            )
            done += encoded
        return codes

    def texts(self) -> pa.LargeStringArray:
        """The distinct texts, in the order of their codes."""
        offsets = np.zeros(self._count + 1, np.int64)
        data = np.empty(8 * (self._arena_end - self._count), np.uint8)
        if self._count:
            _unpack(self._table.arena, self._table.arena.view(np.uint8), offsets, data)
        return to_strings(offsets, data[: offsets[-1]])

    def _encode_dictionary(self, texts: pa.DictionaryArray) -> np.ndarray:
        # A dictionary may hold entries that no row uses, and in any order.
        used = texts.indices.unique()
        codes = np.empty(len(texts.dictionary), np.int32)
        codes[to_numpy(used)] = self.encode(texts.dictionary.take(used))
        return codes[to_numpy(texts.indices)]

    def _make_room(self, length: int) -> None:
        """Grow until one more text of this length fits."""
        if self._count == _MAX_CODES:
            raise InputError(f"one partition met more than {_MAX_CODES:,} distinct ids; raise --partitions")
        buckets, arena = self._table
        needed = self._arena_end + 2 + length // 8
        if needed > len(arena):
            arena = np.empty(2 * needed, np.uint64)
            arena[: self._arena_end] = self._table.arena[: self._arena_end]
        if 2 * self._count >= len(buckets):
            buckets = np.zeros(4 * len(buckets), np.uint64)
            _refill(_Table(buckets, arena), self._arena_end)
        self._table = _Table(buckets, arena)


def _buffers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Offsets and bytes, always of the same NumPy types, so that the kernels compile once."""
    _, offsets, data = texts.buffers()
    width = np.int64 if pa.types.is_large_string(texts.type) else np.int32
    bounds = np.frombuffer(offsets, width, texts.offset + len(texts) + 1)[texts.offset :]
    return bounds.astype(np.uint64), read_only(np.frombuffer(data or b"", np.uint8))


@kernel
def _encode(
    table: _Table, count: int, arena_end: int, offsets: np.ndarray, data: np.ndarray, codes: np.ndarray
) -> tuple[int, int, int]:
    """Encode texts until the table is full. Returns how many, and the new `count` and `arena_end`."""
    buckets, arena = table
    mask = np.uint64(len(buckets) - 1)
    max_count = min(len(buckets) // 2, _MAX_CODES)
    hashes = np.empty(_GROUP, np.uint64)
    for first in range(0, len(codes), _GROUP):
        size = min(_GROUP, len(codes) - first)
        for i in range(size):
            hashes[i] = _hash(data, offsets[first + i], offsets[first + i + 1])
            prefetch(buckets, hashes[i] & mask)
        for i in range(size):
            place = buckets[hashes[i] & mask] & _PLACE
            prefetch(arena, place)
            prefetch(arena, min(place + np.uint64(7), np.uint64(len(arena) - 1)))  # Most records span two cache lines.
        for i in range(size):
            start, end = offsets[first + i], offsets[first + i + 1]
            tag, bucket = hashes[i] & ~_PLACE, hashes[i] & mask
            while buckets[bucket] and not (
                buckets[bucket] & ~_PLACE == tag and _holds(arena, buckets[bucket] & _PLACE, data, start, end)
            ):
                bucket = (bucket + _ONE) & mask
            if not buckets[bucket]:
                record_end = arena_end + _record_words(end - start)
                if count == max_count or record_end > len(arena):
                    return first + i, count, arena_end
                buckets[bucket] = tag | np.uint64(arena_end)
                arena[arena_end] = (end - start) << _HALF | np.uint64(count)
                for word in range(record_end - arena_end - 1):
                    arena[arena_end + 1 + word] = _word(data, start + _WORD * np.uint64(word), end)
                count, arena_end = count + 1, record_end
            codes[first + i] = arena[buckets[bucket] & _PLACE] & _LOW_HALF
    return len(codes), count, arena_end


@kernel
def _refill(table: _Table, arena_end: int) -> None:
    """Point empty buckets at the arena's records."""
    buckets, arena = table
    mask = np.uint64(len(buckets) - 1)
    place = 1
    while place < arena_end:
        hashed = length = arena[place] >> _HALF
        for word in range(place + 1, place + _record_words(length)):
            hashed = _mix(hashed, arena[word])
        hashed = _mix(hashed, length)
        bucket = hashed & mask
        while buckets[bucket]:
            bucket = (bucket + _ONE) & mask
        buckets[bucket] = hashed & ~_PLACE | np.uint64(place)
        place += _record_words(length)


@kernel
def _unpack(arena: np.ndarray, arena_bytes: np.ndarray, offsets: np.ndarray, data: np.ndarray) -> None:
    place = 1
    for code in range(len(offsets) - 1):
        length = arena[place] >> _HALF
        source, destination = np.uint64(8 * (place + 1)), np.uint64(offsets[code])
        for i in range(length):
            data[destination + np.uint64(i)] = arena_bytes[source + np.uint64(i)]
        offsets[code + 1] = destination + length
        place += _record_words(length)


def _record_words(length: np.uint64) -> int:
    return 1 + (int(np.int64(length)) + 7) // 8


def _word(data: np.ndarray, at: np.uint64, end: np.uint64) -> np.uint64:
    """Up to eight bytes of `data[at:end]`, padded with zeros."""
    if at + _WORD <= end:
        return load_word(data, at)
    if at + _WORD <= np.uint64(len(data)):
        return load_word(data, at) & ((_ONE << _WORD * (end - at)) - _ONE)
    word = np.uint64(0)
    while end > at:
        end -= _ONE
        word = word << _WORD | np.uint64(data[end])
    return word


def _mix(hashed: np.uint64, word: np.uint64) -> np.uint64:
    product = (hashed ^ word) * GOLDEN
    return product ^ product >> _HALF


def _hash(data: np.ndarray, at: np.uint64, end: np.uint64) -> np.uint64:
    hashed = length = end - at
    while at < end:
        hashed = _mix(hashed, _word(data, at, end))
        at += _WORD
    return _mix(hashed, length)


def _holds(arena: np.ndarray, place: np.uint64, data: np.ndarray, at: np.uint64, end: np.uint64) -> bool:
    """Whether the record at `place` is that of `data[at:end]`."""
    same = arena[place] >> _HALF == end - at
    while same and at < end:
        place += _ONE
        same = arena[place] == _word(data, at, end)
        at += _WORD
    return same
