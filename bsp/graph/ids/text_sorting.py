"""Sorts texts by code point, several times as fast as by comparing them.

Each round takes the texts that are still tied, skips the bytes that a tied group shares, and packs the group's number
and the next bytes into one integer, which NumPy sorts with vector instructions. It is a most-significant-digit radix
sort whose digits are up to seven bytes wide.
"""

import numpy as np
import pyarrow as pa

from bsp.graph.arrays import read_only, text_bytes, text_lengths
from bsp.jit import kernel, prefetch

_LENGTH_BITS = 3
"""A key ends in how many bytes it holds, which puts a text before those that it is a prefix of."""


def sort_indices(texts: pa.Array) -> np.ndarray:
    """For large strings without nulls. Equal ones come in any order."""
    data, ends = read_only(text_bytes(texts)), np.cumsum(lengths := text_lengths(texts))
    order, cursors = np.arange(len(texts)), ends - lengths
    places, bounds = np.arange(len(texts)), np.array([0, len(texts)])
    while len(places):
        width = (64 - _LENGTH_BITS - (len(bounds) - 2).bit_length()) // 8
        tied, keys = order[places], np.empty(len(places), np.uint64)
        _next_keys(data, cursors, ends, tied, bounds, width, keys)
        by_key = np.argsort(keys)
        order[places] = tied[by_key]
        places, bounds = _still_tied(keys[by_key], width, places)
    return order


@kernel
def _next_keys(
    data: np.ndarray,
    cursors: np.ndarray,
    ends: np.ndarray,
    tied: np.ndarray,
    bounds: np.ndarray,
    width: int,
    keys: np.ndarray,
) -> None:
    """Group g is the texts `tied[bounds[g]:bounds[g + 1]]`. Each one's cursor moves past the bytes in its key."""
    for group in range(len(bounds) - 1):
        first = cursors[tied[bounds[group]]]
        shared = ends[tied[bounds[group]]] - first
        for at in range(bounds[group] + 1, bounds[group + 1]):
            prefetch(data, cursors[tied[min(at + 8, len(tied) - 1)]])
            start, same = cursors[tied[at]], 0
            shared = min(shared, ends[tied[at]] - start)
            while same < shared and data[np.uint64(start + same)] == data[np.uint64(first + same)]:
                same += 1
            shared = same
        for at in range(bounds[group], bounds[group + 1]):
            start, key = cursors[tied[at]] + shared, np.uint64(group)
            taken = min(ends[tied[at]] - start, width)
            for step in range(width):
                key = key << np.uint64(8) | np.uint64(data[np.uint64(start + step)] if step < taken else 0)
            keys[at], cursors[tied[at]] = key << np.uint64(_LENGTH_BITS) | np.uint64(taken), start + taken


@kernel
def _still_tied(keys: np.ndarray, width: int, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of the runs of equal keys whose texts go on, and the bounds of those runs."""
    bounds, groups, count, start = np.zeros(len(keys) // 2 + 1, np.int64), 0, 0, 0
    for end in range(1, len(keys) + 1):
        if end == len(keys) or keys[end] != keys[start]:
            if end - start > 1 and keys[start] % np.uint64(1 << _LENGTH_BITS) == width:
                for at in range(start, end):
                    places[count + at - start] = places[at]
                count, groups = count + end - start, groups + 1
                bounds[groups] = count
            start = end
    return places[:count], bounds[: groups + 1]
