"""Operations on NumPy vectors that several layers need."""

from collections.abc import Sequence

import numpy as np


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written. Arrays from other peers are such, and Numba compiles anew for each kind."""
    view = array.view()
    view.flags.writeable = False
    return view


def joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Any number of integer vectors, end to end."""
    return np.concatenate([np.empty(0, np.int64), *arrays])


def distinct(values: np.ndarray) -> np.ndarray:
    """`np.unique`, which hashes before it sorts and is several times slower for it."""
    values = np.sort(values)
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])
