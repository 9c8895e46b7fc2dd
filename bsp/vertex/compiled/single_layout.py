"""Holds each edge once in a run that only pulls: the rows become tiles, and are freed as they are copied.

If anything asks for the rows later, they are made again from the tiles. The tiles keep no order within a row, so this
is done only where each row ascends, as it does in an input that is sorted.
"""

import contextlib
import sys
import threading

import numpy as np

from bsp import thresholds
from bsp.graph.adjacency import Adjacency
from bsp.graph.derived_edges import rows_ascend
from bsp.jit import kernel
from bsp.vertex.compiled import tiles
from bsp.vertex.compiled.tiles import RANK_MASK, SOURCE_SHIFT, TiledEdges

_STEPS = 16


def tiles_in_place_of_rows(edges: Adjacency, weighted: bool) -> TiledEdges:
    """What `edges._cached(tiles.tile, weighted)` gives."""
    key = tiles.tile, (weighted,)
    is_worth_it = (
        key not in edges._derived and edges.count >= thresholds.LEAST_SINGLE_LAYOUT_EDGES and not edges._rebuild_slots
    )
    if is_worth_it and edges.slots.flags.owndata and rows_ascend(edges.offsets, edges.slots):
        conversion = _Conversion(edges, weighted)
        edges._give_up_slots(conversion.rows)
        edges._derived[key] = conversion.finished()
    return edges._cached(tiles.tile, weighted)


class _Conversion:
    """It can be taken up again after Ctrl-C, so the edges are never lost."""

    def __init__(self, edges: Adjacency, weighted: bool) -> None:
        self._offsets, self._slots, self._weights = edges.offsets, edges.slots, edges.weights if weighted else None
        self._layout = tiles.empty_layout(edges, None if self._weights is None else self._weights.dtype, by_source=True)
        self._rows_left, self._lock = np.array([len(edges.offsets) - 1]), threading.Lock()

    def finished(self) -> TiledEdges:
        offsets, step = self._offsets, self._offsets[-1] // _STEPS + 1
        with self._lock:
            while left := self._rows_left[0]:
                stop = min(int(np.searchsorted(offsets, offsets[left] - step)), left - 1)
                tiles.fill(offsets, self._slots, self._weights, self._layout, self._rows_left, stop)
                # The two references are the attribute and the argument. On Python 3.14, NumPy's check allows only one.
                if sys.getrefcount(self._slots) == 2:
                    with contextlib.suppress(ValueError):  # NumPy still refuses if there is a weak reference
                        self._slots.resize(offsets[stop], refcheck=False)
        return self._layout

    def rows(self) -> np.ndarray:
        layout = self.finished()
        if len(self._slots) == self._offsets[-1]:
            return self._slots
        _untile(layout, self._offsets, self._offsets[:-1].copy(), slots := np.empty(self._offsets[-1], np.uint32))
        return slots


@kernel
def _untile(layout: TiledEdges, offsets: np.ndarray, cursors: np.ndarray, slots: np.ndarray) -> None:
    """Each block of slots in turn adds to the rows. Its tiles are in order, and its hubs are sorted in among them."""
    block_size = 1 << layout.block_bits
    ranked = np.empty(block_size, np.uint32)
    for block in range(len(layout.first_hubs) - 1):
        for slot in range(block * block_size, min((block + 1) * block_size, len(layout.ranks))):
            ranked[layout.ranks[slot]] = slot
        for source_block in range(layout.source_blocks):
            tile = block * layout.source_blocks + source_block
            for edge in layout.tiles.edges[layout.tiles.starts[tile] : layout.tiles.ends[tile]]:
                source = np.uint64(source_block * block_size + (edge >> SOURCE_SHIFT))
                slots[np.uint64(cursors[source])] = ranked[edge & RANK_MASK]
                cursors[source] += 1
        for rank, hub in enumerate(range(layout.first_hubs[block], layout.first_hubs[block + 1])):
            for row in layout.hubs.edges[layout.hubs.starts[hub] : layout.hubs.ends[hub]]:
                at = cursors[row]
                while at > offsets[row] and slots[at - 1] > ranked[rank]:
                    slots[at], at = slots[at - 1], at - 1
                slots[at] = ranked[rank]
                cursors[row] += 1
