"""Kernels that copy chosen fields out of a block. `picks` always holds indices of fields, as uint32."""

import numpy as np

from bsp.io.reading.text import words
from bsp.io.reading.text.tokenizer import QUOTE, Fields, extent
from bsp.io.reading.text.words import NOT_INTEGER, byte, count_digits, signed, unsigned, value_of_digits
from bsp.jit import kernel, load_word
from bsp.jit.primitives import store_word, unowned

_POINT = ord(".")
_POWERS_OF_TEN = 10.0 ** np.arange(9)


@kernel
def gather_int32(integers: np.ndarray, picks: np.ndarray, out: np.ndarray) -> bool:
    """Copy the fields' integers; returns whether all were integers that fit."""
    misfits = 0
    for i in range(len(picks)):
        integer = integers[picks[i]]
        out[i] = integer
        misfits |= (integer + 2**31) >> 32
    return misfits == 0


@kernel
def gather_text(fields: Fields, picks: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """Lay the fields end to end, as Arrow does, with doubled quotes made single."""
    fields = unowned(fields)
    data = fields.data
    filled = offsets[0] = 0
    for i in range(len(picks)):
        at, end = extent(fields, picks[i])
        is_quoted = at > 0 and byte(data, at - 1) == QUOTE
        while at < end:
            word = load_word(data, at)
            store_word(out, filled, word)  # both buffers have room for the last word
            quotes = words.bytes_equal(word, QUOTE) if is_quoted else unsigned(0)
            if quotes:
                count = words.first_mark(quotes) + 1
                filled += min(count, end - at)
                at += count + 1
            else:
                filled += min(8, end - at)
                at += 8
        offsets[i + 1] = filled


@kernel
def read_short_decimals(fields: Fields, picks: np.ndarray, points: bool, out: np.ndarray) -> None:
    """Integers, and if `points` decimals that fit in one word. Any other field is NaN, for Arrow to read."""
    fields = unowned(fields)
    for i in range(len(picks)):
        start, end = extent(fields, picks[i])
        out[i] = np.nan if fields.integers[picks[i]] == NOT_INTEGER else fields.integers[picks[i]]
        if fields.integers[picks[i]] == NOT_INTEGER and points and 1 < end - start <= 8:
            word = load_word(fields.data, start)
            whole, count = count_digits(word), end - start - 1
            low = (unsigned(1) << unsigned(8 * min(whole, 7))) - unsigned(1)
            digits = word & low | word >> unsigned(8) & ~low  # the point is squeezed out
            if whole <= count and byte(fields.data, start + whole) == _POINT and count_digits(digits) == count:
                # Both operands are exact, so the quotient is rounded only once.
                out[i] = signed(value_of_digits(digits, count)) / _POWERS_OF_TEN[unsigned(count - whole)]


@kernel
def find_runs(fields: Fields, picks: np.ndarray, heads: np.ndarray, lengths: np.ndarray) -> int:
    """Group equal neighbours among one or more fields: the first of each run, and its length. Returns how many."""
    fields = unowned(fields)
    run, start = unsigned(0), 0
    previous = picks[0]
    for i in range(1, len(picks)):
        field = picks[i]
        same = fields.integers[field] == fields.integers[previous]
        if fields.integers[field] == NOT_INTEGER:
            same = same and _same_text(fields, field, previous)
        # Written every time and kept only if the run ends, because its end cannot be predicted.
        heads[run], lengths[run] = previous, i - start
        run += unsigned(not same)
        start = start if same else i
        previous = field
    heads[run], lengths[run] = previous, len(picks) - start
    return signed(run) + 1


@kernel
def match_text(fields: Fields, picks: np.ndarray, text: np.ndarray, out: np.ndarray) -> None:
    """Which of the fields are spelled as `text`."""
    for i in range(len(picks)):
        start = fields.starts[picks[i]]
        same = fields.ends[picks[i]] - start == len(text)
        for k in range(len(text) if same else 0):
            same &= byte(fields.data, start + k) == text[k]
        out[i] = same


def _same_text(fields: Fields, one: int, other: int) -> bool:
    (at, end), (other_at, other_end) = extent(fields, one), extent(fields, other)
    left = end - at
    same = left == other_end - other_at and (fields.data[at - 1] == QUOTE) == (fields.data[other_at - 1] == QUOTE)
    while same and left > 0:
        difference = load_word(fields.data, at) ^ load_word(fields.data, other_at)
        same = difference << unsigned(8 * max(8 - left, 0)) == 0
        at, other_at, left = at + 8, other_at + 8, left - 8
    return same
