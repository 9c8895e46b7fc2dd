"""Memory that the peers of one machine share, for large parcels.

To store an object in Ray and pass its reference on takes several milliseconds, on top of the copy. Here a sender copies
into its own stretch of the arena, and the receiver clears a flag there once it has dropped the last view.
"""

import bisect
import contextlib
import itertools
import mmap
import os
import weakref
from collections.abc import Iterator, Sequence

import numpy as np

BYTES_PER_PEER = 256 << 20
"""Only the pages that are written take memory."""
_ALIGNMENT = 64
_FREE, _POSTED, _OPENED = range(3)


@contextlib.contextmanager
def create(count: int) -> Iterator[int]:
    """A file descriptor of an arena for `count` peers. It has no name, so it ends with the last process to map it."""
    descriptor = os.memfd_create("bsp-arena")
    try:
        os.ftruncate(descriptor, count * BYTES_PER_PEER)
        yield descriptor
    finally:
        os.close(descriptor)


class Arena:
    def __init__(self, descriptor: int, peer: int = 0) -> None:
        self._memory = memoryview(mmap.mmap(descriptor, 0))
        self._low, self._high = peer * BYTES_PER_PEER, (peer + 1) * BYTES_PER_PEER
        self._taken: list[tuple[int, int, int]] = []
        """The start, the end and the run of each stretch in use."""

    def put(self, buffers: Sequence[np.ndarray], run: int = -1) -> list[int] | None:
        """Copy `buffers` into the lowest gap that holds them. Returns what `get` needs, or None if there is no room."""
        sizes = [len(buffer) for buffer in buffers]
        *offsets, length = _offsets(sizes)
        self._taken = [stretch for stretch in self._taken if self._memory[stretch[0]]]
        gaps = itertools.pairwise([(0, self._low, run), *self._taken, (self._high, 0, run)])
        start = next((end for (_, end, _), (following, _, _) in gaps if following - end >= length), None)
        if start is None:
            return None
        bisect.insort(self._taken, (start, start + length, run))
        self._memory[start] = _POSTED
        for offset, buffer in zip(offsets, buffers, strict=True):
            self._memory[start + offset : start + offset + len(buffer)] = buffer.data
        return [start, *sizes]

    def get(self, start: int, *sizes: int) -> list[np.ndarray]:
        """Views of the buffers. Their room is free once they, and all views of them, are gone."""
        *offsets, length = _offsets(sizes)
        whole = np.frombuffer(self._memory[start : start + length].toreadonly(), np.uint8)
        weakref.finalize(whole, self._memory.__setitem__, start, _FREE)
        self._memory[start] = _OPENED
        return [whole[offset : offset + size] for offset, size in zip(offsets, sizes, strict=True)]

    def discard(self, runs: Sequence[int]) -> None:
        """Free what these abandoned runs posted, and no receiver will now open."""
        for start, _, run in self._taken:
            if run in runs and self._memory[start] == _POSTED:
                self._memory[start] = _FREE


def _offsets(sizes: Sequence[int]) -> list[int]:
    """Where each buffer begins, after the flag, and where the last ends."""
    return list(itertools.accumulate((size + -size % _ALIGNMENT for size in sizes), initial=_ALIGNMENT))
