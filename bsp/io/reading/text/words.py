"""Looking at eight bytes of text at once, in kernels. Buffers end in `PADDING` spare bytes, so that this is safe."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from bsp.jit import load_word, trailing_zeros

Word: TypeAlias = int
"""A uint64. Numba may widen a mix of signed and unsigned integers to a float, so kernels convert explicitly."""
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
unsigned: Callable[[Any], Word] = np.uint64  # type: ignore[assignment]

PADDING = 40
NOT_INTEGER = -(2**63)

_POWERS_OF_TEN = 10 ** np.arange(9, dtype=np.uint64)
_ONES = unsigned(0x0101010101010101)
_HIGH_BITS = unsigned(0x8080808080808080)
_ZEROS = unsigned(0x3030303030303030)
_PAST_NINE = unsigned(0x7676767676767676)
_ZERO, _MINUS = b"0-"


def byte(data: np.ndarray, at: int) -> int:
    return data[unsigned(at)]  # An unsigned index spares the test for a negative one.


def bytes_below(word: Word, limit: int) -> Word:
    """Marks, by their high bits, the bytes less than `limit` (at most 128). Only the first mark is sure."""
    return (word - _ONES * unsigned(limit)) & ~word & _HIGH_BITS


def bytes_equal(word: Word, value: int) -> Word:
    return bytes_below(word ^ _ONES * unsigned(value), 1)


def first_mark(marks: Word) -> int:
    """The index of the first marked byte, or 8."""
    return signed(trailing_zeros(marks)) >> 3


def count_digits(word: Word) -> int:
    """How many of a word's first bytes are decimal digits."""
    digits = word ^ _ZEROS
    return first_mark((digits + _PAST_NINE | digits) & _HIGH_BITS)


def value_of_digits(word: Word, count: int) -> Word:
    """The number that a word's first 0 to 8 digits spell: pairs, then fours, then all, in three multiplications."""
    word = (word ^ _ZEROS) << unsigned(32 - 4 * count) << unsigned(32 - 4 * count)  # One shift by 64 is undefined.
    word = (word * unsigned(10 << 8 | 1) >> unsigned(8)) & unsigned(0x00FF00FF00FF00FF)
    word = (word * unsigned(100 << 16 | 1) >> unsigned(16)) & unsigned(0x0000FFFF0000FFFF)
    return word * unsigned(10_000 << 32 | 1) >> unsigned(32)


def read_leading_digits(data: np.ndarray, at: int) -> tuple[int, Word]:
    """How many digits stand at `at`, up to 16, and their value."""
    word = load_word(data, at)
    count = count_digits(word)
    if count < 8:
        return count, value_of_digits(word, count)
    second = load_word(data, at + 8)
    count = count_digits(second)
    return 8 + count, value_of_digits(word, 8) * _POWERS_OF_TEN[unsigned(count)] + value_of_digits(second, count)


def read_integer(data: np.ndarray, start: int, end: int) -> int:
    """The int64 whose one canonical spelling is `data[start:end]`, or `NOT_INTEGER`."""
    negative = byte(data, start) == _MINUS
    first = start + negative
    count, leading = read_leading_digits(data, first)
    more, rest = read_leading_digits(data, first + count)
    value = signed(leading * _POWERS_OF_TEN[unsigned(min(more, 4))] + rest)
    if first + count + more != end or not 0 < end - first <= 19 or value < 0:
        return NOT_INTEGER
    return NOT_INTEGER if byte(data, first) == _ZERO and end - start > 1 else -value if negative else value
