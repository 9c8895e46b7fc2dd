"""A pattern's automorphisms, as a chain of orbits (Grochow and Kellis, 2007).

Of the symmetric copies of a match, just one has each vertex ranked before the rest of its orbit. The orbits are found
by individualising and refining colours, so no automorphisms are listed: a 64-clique has 64! of them.
"""

from collections.abc import Hashable, Sequence

import numpy as np


def orbits(relations: np.ndarray, labels: Sequence[Hashable]) -> np.ndarray:
    """Entry (w, u), for w > u, says whether an automorphism that fixes all vertices before u takes u to w."""
    kinds = np.array([labels.index(label) for label in labels], np.uint64)
    weights, colours = _scrambled(relations.astype(np.uint64)), _scrambled(kinds)

    def preserves(mapping: np.ndarray) -> bool:
        return np.array_equal(kinds[mapping], kinds) and np.array_equal(relations[np.ix_(mapping, mapping)], relations)

    def can_map(before: np.ndarray, u: int, after: np.ndarray, w: int) -> bool:
        before, after = _refined(weights, _singled_out(before, u)), _refined(weights, _singled_out(after, w))
        if not np.array_equal(np.sort(before), np.sort(after)):
            return False
        mapping = np.empty(len(before), np.int64)
        mapping[np.argsort(before, kind="stable")] = np.argsort(after, kind="stable")
        if preserves(mapping):
            return True
        tied = np.flatnonzero((before == before[:, None]).sum(axis=1) > 1)
        images = np.flatnonzero(after == before[tied[0]]).tolist() if len(tied) else []
        return any(can_map(before, tied[0], after, image) for image in images)

    chain = np.zeros(relations.shape, bool)
    for u in range(len(labels)):
        colours = _refined(weights, colours)
        if len(set(colours.tolist())) == len(colours):
            break
        for w in range(u + 1, len(labels)):
            chain[w, u] = colours[w] == colours[u] and can_map(colours, u, colours, w)
        colours = _singled_out(colours, u)
    return chain


def _refined(weights: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Mix into each colour those of the other vertices, by relation, until that tells no more of them apart."""
    while True:
        mixed = _scrambled(colours + (_scrambled(weights ^ colours)).sum(axis=1))
        if len(set(mixed.tolist())) <= len(set(colours.tolist())):
            return mixed
        colours = mixed


def _singled_out(colours: np.ndarray, vertex: int) -> np.ndarray:
    return colours + (np.arange(len(colours)) == vertex)


def _scrambled(words: np.ndarray) -> np.ndarray:
    words = (words ^ 0x9E3779B97F4A7C15) * 0xBF58476D1CE4E5B9
    words = (words ^ words >> 29) * 0x94D049BB133111EB
    return words ^ words >> 32
