"""One source or many, as a sorted array, so that a vertex finds itself among any number of them quickly."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

import bsp

Sources = bsp.VertexId | Sequence[bsp.VertexId]


def is_single(source: Sources) -> bool:
    return isinstance(source, str | Integral)


def source_numbers(graph: bsp.Graph, source: Sources) -> np.ndarray:
    numbers = graph.numbers_of([source] if is_single(source) else source)
    if not len(numbers):
        raise bsp.InputError("give at least one source")
    return np.unique(numbers)


def is_among(number: int, sources: np.ndarray) -> bool:
    return sources[0] <= number <= sources[-1] and sources[np.searchsorted(sources, number)] == number
