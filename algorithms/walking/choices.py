"""A host's edges as a walker sees them.

Rows are sorted by target. So a walk does not depend on the order in which the edges were read, and a binary search
tells whether an edge exists. Each edge of a row covers a stretch of a line, as long as its weight.
"""

from typing import Any, NamedTuple

import numpy as np

import bsp


class Choices(NamedTuple):
    offsets: np.ndarray
    slots: np.ndarray
    first: int
    first_mirror: int
    mirrored: np.ndarray
    """The number of each of other hosts' vertices, whose slots begin at `first_mirror`."""
    reach: np.ndarray
    """Where each edge's stretch ends, in units of its row's greatest weight. Empty if every edge weighs 1."""


async def choices_of(peer: bsp.Peer, weighted: bool) -> Choices:
    """A host's peers share them, so a walker moves to another peer only when it leaves the host."""
    return await peer.partition.on_host(choices_on_host, peer.partition.edges.bare(weights=weighted).sorted())


async def choices_on_host(host: bsp.HostPartition) -> Choices:
    offsets, reach = host.offsets, np.empty(0)
    if host.parts[0].weights is not None:
        reach = host.empty(offsets[-1], np.float64, "choosing edges by weight")
        pieces = [reach[offsets[rows.start] : offsets[rows.stop]] for rows in host.part_rows]
        host.parallel(lambda part, out: accumulate(part.offsets, part.weights, out), host.parts, pieces)
    return Choices(offsets, host.slots, host.first, host.first_mirror, (await host.mirrors()).numbers, reach)


@bsp.kernel
def accumulate(offsets: np.ndarray, weights: np.ndarray, reach: np.ndarray) -> None:
    for row in range(len(offsets) - 1):
        greatest = total = 0.0
        for edge in bsp.edges_at(offsets, row):
            greatest = max(greatest, weights[edge])
        for edge in bsp.edges_at(offsets, row):
            total += weights[edge] / greatest if greatest else 0.0
            reach[edge] = total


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
    slot = choices.slots[np.uint64(edge)]
    return choices.first + slot if slot < choices.first_mirror else choices.mirrored[slot - choices.first_mirror]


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
