"""A partition's edges as a walker sees them.

Rows are sorted by target. So a walk does not depend on the order in which the edges were read, and a binary search
tells whether an edge exists. Each edge of a row covers a stretch of a line, as long as its weight.
"""

from typing import Any, NamedTuple

import numpy as np

import bsp
from bsp.algorithms.grouping import edges_at


class Choices(NamedTuple):
    offsets: np.ndarray
    slots: np.ndarray
    numbers: np.ndarray
    """Of the slots."""
    reach: np.ndarray
    """Where each edge's stretch ends, in units of its row's greatest weight. Empty if every edge weighs 1."""


def choices_of(edges: bsp.Adjacency, weighted: bool, kind: type) -> Choices:
    slots, weights = edges.slots, edges.weights if weighted else None
    if not edges.derived(rows_ascend):
        keys = np.repeat(np.arange(len(edges.degrees)) << 32, edges.degrees)
        keys |= slots
        if weights is None:
            keys.sort()
        else:
            keys, weights = keys[order := np.argsort(keys)], weights[order]
        slots = keys.astype(np.uint32)
        slots.flags.writeable = False
    reach = np.empty(0) if weights is None else accumulated(edges.offsets, weights.copy())
    return Choices(edges.offsets, slots, edges.slot_numbers.astype(kind), reach)


def bytes_to_build(edges: bsp.Adjacency, weighted: bool) -> int:
    return len(edges.slots) * (8 * weighted if edges.derived(rows_ascend) else 32 if weighted else 12)


def rows_ascend(edges: bsp.Adjacency) -> bool:
    descends = np.append(False, edges.slots[1:] < edges.slots[:-1])
    descends[edges.offsets[edges.offsets < len(descends)]] = False
    return not descends.any()


@bsp.kernel
def accumulated(offsets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    for row in range(len(offsets) - 1):
        greatest = total = 0.0
        for edge in edges_at(offsets, row):
            greatest = max(greatest, weights[edge])
        for edge in edges_at(offsets, row):
            total += weights[edge] / greatest if greatest else 0.0
            weights[edge] = total
    return weights


def edges_to(choices: Choices, start: int, end: int, target: int) -> tuple[int, int]:
    """The range of a row's edges that lead to `target`, or else the empty range where they would be."""
    low, high = start, end
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if target_of(choices, middle) < target else (low, middle)
    while high < end and target_of(choices, high) == target:
        high += 1
    return low, high


def target_of(choices: Choices, edge: Any) -> Any:
    return choices.numbers[choices.slots[np.uint64(edge)]]


def weight_before(choices: Choices, start: int, edge: int) -> float:
    """The weight of the edges `start:edge`, where `start` is the first of a row."""
    if not len(choices.reach):
        return float(edge - start)
    return choices.reach[edge - 1] if edge > start else 0.0


def edge_at(choices: Choices, start: int, low: int, high: int, fraction: float) -> int:
    """The edge at some fraction of the weight of the edges `low:high`, in the row that begins at `start`."""
    if not len(choices.reach):
        return low + int(fraction * (high - low))
    before, end = weight_before(choices, start, low), choices.reach[high - 1]
    point = min(before + fraction * (end - before), np.nextafter(end, 0.0))
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if choices.reach[np.uint64(middle)] > point else (middle + 1, high)
    return low
