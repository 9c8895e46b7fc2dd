"""A flag for each slot, as the int64 words that the compiled loop reads."""

import numpy as np

from bsp.jit import kernel
from bsp.jit.primitives import bit_count, first_bit


def as_bitmap(flags: np.ndarray, words: int | None = None) -> np.ndarray:
    bitmap = np.zeros(-(-len(flags) // 64) if words is None else words, np.int64)
    packed = np.packbits(flags, bitorder="little")
    bitmap.view(np.uint8)[: len(packed)] = packed
    return bitmap


def as_flags(bitmap: np.ndarray, count: int) -> np.ndarray:
    return np.unpackbits(bitmap.view(np.uint8), count=count, bitorder="little").view(bool)


@kernel
def bits_of(bitmap: np.ndarray) -> np.ndarray:
    """The positions of its bits that are set, as uint32."""
    count = 0
    for bits in bitmap:
        count += bit_count(bits)
    positions, count = np.empty(count, np.uint32), 0
    for word, bits in enumerate(bitmap):
        while bits:
            positions[count] = 64 * word + first_bit(bits)
            bits, count = bits & bits - 1, count + 1
    return positions
