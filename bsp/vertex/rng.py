"""A counter-based random number generator, whose numbers do not depend on the partitions or on the order of work."""

import numpy as np

from bsp.graph.ids.id_index import GOLDEN


def mix(word: np.uint64) -> np.uint64:
    """SplitMix64's output function."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


def hash_combine(digest: np.uint64, value: int) -> np.uint64:
    return mix(digest + GOLDEN + np.uint64(np.int64(value)))


def uniform(seed: int, superstep: int, vertex: int, draw: int) -> float:
    """A random number for kernels, which depends on its arguments alone and so not on the order of work.

    Args:
        seed: Any 64-bit integer.
        superstep: The first of three counters. Each combination gives an independent number.
        vertex: The second.
        draw: The third.

    Returns:
        A float that is at least 0 and less than 1.
    """
    digest = hash_combine(hash_combine(hash_combine(hash_combine(np.uint64(0), seed), superstep), vertex), draw)
    return float(digest >> np.uint64(11)) / 2.0**53
