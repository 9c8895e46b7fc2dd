"""A flag for each slot, as the int64 words that the compiled loop reads."""

import numpy as np


def as_bitmap(flags: np.ndarray, words: int | None = None) -> np.ndarray:
    bitmap, packed = (
        np.zeros(-(-len(flags) // 64) if words is None else words, np.int64),
        np.packbits(flags, bitorder="little"),
    )
    bitmap.view(np.uint8)[: len(packed)] = packed
    return bitmap


def as_flags(bitmap: np.ndarray, count: int) -> np.ndarray:
    return np.unpackbits(bitmap.view(np.uint8), count=count, bitorder="little").view(bool)


def bits_of(bitmap: np.ndarray) -> np.ndarray:
    """The positions of its bits that are set, at little cost for its words that have none."""
    words = np.flatnonzero(bitmap)
    found = np.flatnonzero(as_flags(bitmap[words], 64 * len(words)))
    return 64 * words[found >> 6] + (found & 63)
