"""Decimal numbers to the nearest float64, by the method of Lemire, "Number Parsing at a Gigabyte per Second" (2021).

The kernel takes numbers of up to 19 digits. It leaves the rest, and the rare one whose rounding it cannot prove, as
NaN for Arrow to read.
"""

import math

import numpy as np

from bsp.io.reading.text.tokenizer import Fields, extent
from bsp.io.reading.text.words import (
    NOT_INTEGER,
    Word,
    byte,
    count_digits,
    read_digits,
    signed,
    unsigned,
    value_of_digits,
)
from bsp.jit import count_ones, kernel, load_word
from bsp.jit.primitives import unowned

POINT, COMMA, _PLUS, _MINUS, _ZERO, _LOWER_E, _UPPER_E = b".,+-0eE"
_MAX_DIGITS = 19
_MAX_EXPONENT = 250
"""Keeps every result and intermediate value clear of overflow and of subnormal numbers."""

_EXACT_DIGITS = unsigned(10**14)
_EXACT_POWERS = np.array([float(10**exponent) for exponent in range(23)])
_HALF, _LOW_HALF = unsigned(32), unsigned(2**32 - 1)


def _power_of_ten(exponent: int) -> tuple[int, float]:
    """`10 ** exponent` as its leading 64 bits, rounded down, and the power of two that scales them."""
    scaled = (10 ** max(exponent, 0) << 1024) // 10 ** max(-exponent, 0)
    excess = scaled.bit_length() - 64
    return scaled >> excess, math.ldexp(1.0, excess - 1024)


_POWERS = [_power_of_ten(exponent) for exponent in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1)]
_LEADING_BITS = np.array([bits for bits, _ in _POWERS], np.uint64)
_SCALES = np.array([scale for _, scale in _POWERS])
_SHIFT_SCALES = np.array([math.ldexp(1.0, 64 - shift) for shift in range(64)])


@kernel
def read_decimals(fields: Fields, picks: np.ndarray, commas: bool, out: np.ndarray, marks: np.ndarray) -> None:
    """Each field's value or NaN, and its decimal mark or 0."""
    fields = unowned(fields)
    for i in range(len(picks)):
        if fields.integers[picks[i]] != NOT_INTEGER:
            out[i], marks[i] = fields.integers[picks[i]], 0
        else:
            start, end = extent(fields, picks[i])
            out[i], marks[i] = _read_decimal(fields.data, start, end, commas)


def _read_decimal(data: np.ndarray, start: int, end: int, commas: bool) -> tuple[float, int]:
    word = load_word(data, start)
    whole = count_digits(word)
    if 1 < end - start <= 8 and byte(data, start + whole) == POINT:
        # A short number fits one word, from which the point is squeezed out.
        low = (unsigned(1) << unsigned(8 * whole)) - unsigned(1)
        word = word & low | word >> unsigned(8) & ~low
        count = end - start - 1
        if count_digits(word) == count:
            return signed(value_of_digits(word, count)) / _EXACT_POWERS[unsigned(count - whole)], POINT
    return _read_any_decimal(data, start, end, commas)


def _read_any_decimal(data: np.ndarray, start: int, end: int, commas: bool) -> tuple[float, int]:
    negative = byte(data, start) == _MINUS
    first = start + (negative or byte(data, start) == _PLUS)
    at, digits = read_digits(data, first, unsigned(0))
    count, exponent, mark = at - first, 0, 0
    if at < end and (byte(data, at) == POINT or (commas and byte(data, at) == COMMA)):
        mark, fraction = byte(data, at), at + 1
        at, digits = read_digits(data, fraction, digits)
        count, exponent = count + at - fraction, fraction - at
    if at < end and (byte(data, at) == _LOWER_E or byte(data, at) == _UPPER_E):
        sign = byte(data, at + 1)
        power_start = at + 1 + ((sign == _MINUS) | (sign == _PLUS))
        at, power = read_digits(data, power_start, unsigned(0))
        if not 0 < at - power_start < 5:
            return math.nan, mark
        exponent += -signed(power) if sign == _MINUS else signed(power)
    while count > _MAX_DIGITS and (byte(data, first) == _ZERO or byte(data, first) == mark):
        count -= byte(data, first) == _ZERO
        first += 1
    if at != end or not 0 < count <= _MAX_DIGITS or abs(exponent) > _MAX_EXPONENT:
        return math.nan, mark
    value = _scale(digits, exponent)
    return -value if negative else value, mark


def _scale(digits: Word, exponent: int) -> float:
    """`digits * 10 ** exponent`, correctly rounded, or NaN."""
    if digits < _EXACT_DIGITS and abs(exponent) < len(_EXACT_POWERS):
        # Both operands are exact, so the result is rounded only once.
        exact = float(signed(digits))
        return exact / _EXACT_POWERS[unsigned(-exponent)] if exponent < 0 else exact * _EXACT_POWERS[unsigned(exponent)]
    if not digits:
        return 0.0
    shift, power = _leading_zeros(digits), unsigned(exponent + _MAX_EXPONENT)
    product = _high_product(digits << shift, _LEADING_BITS[power])
    # The true product is less than 2 above this one, so they round alike unless a halfway point is as near.
    half = unsigned(512) << (product >> unsigned(63))
    dropped = product & (half + half - unsigned(1))
    if dropped == half or dropped + unsigned(1) == half:
        return math.nan
    return float(product) * _SHIFT_SCALES[shift] * _SCALES[power]


def _leading_zeros(word: Word) -> Word:
    for step in range(6):
        word |= word >> unsigned(1 << step)
    return unsigned(count_ones(~word))


def _high_product(a: Word, b: Word) -> Word:
    """The upper 64 bits of `a * b`."""
    a_high, a_low, b_high, b_low = a >> _HALF, a & _LOW_HALF, b >> _HALF, b & _LOW_HALF
    middle = a_high * b_low + (a_low * b_low >> _HALF)
    return a_high * b_high + (middle >> _HALF) + (a_low * b_high + (middle & _LOW_HALF) >> _HALF)
