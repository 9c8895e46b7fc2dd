"""One partition's edges in one direction, and the routes that they imply between partitions."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from bsp.jit import kernel, prefetch

T = TypeVar("T")


@dataclass(eq=False)
class Adjacency:
    """Compressed sparse rows. The edges of local vertex i are `offsets[i]:offsets[i + 1]`.

    An edge names its far end by *slot*. There is one slot for each vertex that this partition owns or has an edge
    to, in order of vertex number, so each peer's slots are a range and a value per slot can travel without ids.
    """

    offsets: np.ndarray
    slots: np.ndarray
    weights: np.ndarray | None
    slot_numbers: np.ndarray
    """The vertex number of each slot."""
    slot_bounds: np.ndarray
    """Peer p owns the vertices of slots `slot_bounds[p]:slot_bounds[p + 1]`."""
    arrivals: list[np.ndarray]
    """For each peer, the local indices of the vertices here that it has slots for."""
    _derived: dict[Any, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        for array in (self.offsets, self.slots, self.weights, self.slot_numbers, self.slot_bounds, *self.arrivals):
            if array is not None:
                read_only(array)

    @functools.cached_property
    def degrees(self) -> np.ndarray:
        return read_only(np.diff(self.offsets))

    @functools.cached_property
    def targets(self) -> np.ndarray:
        """The vertex number at the far end of each edge. Takes twice the memory of `slots`."""
        return read_only(self.slot_numbers[self.slots])

    @functools.cached_property
    def total_weights(self) -> np.ndarray:
        """The sum of each vertex's edge weights, each of which is 1 in a graph without weights."""
        totals = self.degrees.astype(np.float64)
        if self.weights is not None and len(self.weights):
            totals[self.degrees > 0] = np.add.reduceat(self.weights, self.offsets[:-1][self.degrees > 0])
        return read_only(totals)

    @functools.cached_property
    def slot_counts(self) -> np.ndarray:
        """How many edges end in each slot."""
        counts = np.zeros(len(self.slot_numbers), np.uint32 if len(self.slots) < 2**32 else np.uint64)
        _count(self.slots, counts)
        return read_only(counts)

    def derived(self, build: Callable[..., T], *arguments: Any) -> T:
        """`build(self, *arguments)`, computed once."""
        if (key := (build, arguments)) not in self._derived:
            self._derived[key] = build(self, *arguments)
        return self._derived[key]

    def transposed(self, starts: np.ndarray, weighted: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """Each edge's local source, and its weight, regrouped so that the edges into slot s begin at `starts[s]`."""
        cursors = starts.astype(self.slot_counts.dtype)
        sources = np.empty(len(self.slots), np.uint32)
        weights = np.empty(len(self.slots)) if weighted and self.weights is not None else None
        _transpose(self.offsets, self.slots, None if weights is None else self.weights, cursors, sources, weights)
        return sources, weights


def read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


@kernel
def _count(slots: np.ndarray, counts: np.ndarray) -> None:
    for edge in range(len(slots)):
        prefetch(counts, slots[np.uint64(min(edge + 64, len(slots) - 1))])
        counts[slots[edge]] += 1


@kernel
def _transpose(
    offsets: np.ndarray, slots: np.ndarray, weights: Any, cursors: np.ndarray, sources: np.ndarray, moved_weights: Any
) -> None:
    last = len(slots) - 1
    for source in range(len(offsets) - 1):
        for edge in range(offsets[source], offsets[source + 1]):
            prefetch(cursors, slots[np.uint64(min(edge + 64, last))])
            prefetch(sources, cursors[slots[np.uint64(min(edge + 24, last))]])
            slot = slots[np.uint64(edge)]
            at = cursors[slot]
            cursors[slot] = at + 1
            sources[at] = source
            if weights is not None:
                moved_weights[at] = weights[np.uint64(edge)]
