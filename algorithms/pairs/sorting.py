"""Sorts distinct vertex numbers by setting their bits, in a time that follows their count and not the graph's size.

Each bit of an upper bitmap says whether a word of the one below it has any.
"""

from typing import NamedTuple

import numpy as np

import bsp


class Bitmaps(NamedTuple):
    """All zeros between two sorts."""

    low: np.ndarray
    middle: np.ndarray
    top: np.ndarray


def new_bitmaps(vertices: int) -> Bitmaps:
    return Bitmaps(*(np.zeros((vertices >> bits) + 1, np.uint64) for bits in (6, 12, 18)))


def sort_distinct(numbers: np.ndarray, bitmaps: Bitmaps) -> None:
    low, middle, top = bitmaps
    for number in numbers:
        set_bit(top, set_bit(middle, set_bit(low, np.uint64(number))))
    count = np.uint64(0)
    for group in range(len(top)):
        while top[group]:
            block = take_least(top, np.uint64(group))
            while middle[block]:
                word = take_least(middle, block)
                while low[word]:
                    numbers[count] = take_least(low, word)
                    count += np.uint64(1)


def set_bit(words: np.ndarray, position: np.uint64) -> np.uint64:
    """Returns which word has it."""
    words[position >> np.uint64(6)] |= np.uint64(1) << (position & np.uint64(63))
    return position >> np.uint64(6)


def take_least(words: np.ndarray, at: np.uint64) -> np.uint64:
    """Clear the least bit of one word, and return its position among all the words' bits."""
    word = words[at]
    words[at] = word & (word - np.uint64(1))
    return (at << np.uint64(6)) + np.uint64(bsp.trailing_zeros(word))
