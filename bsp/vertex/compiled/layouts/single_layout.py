"""Holds each edge once in a run that only pulls: the rows become tiles, and are freed as they are copied.

If anything asks for the rows later, they are made again from the tiles. The tiles keep no order within a row, so this
is done only where each row ascends, as it does in an input that is sorted.
"""

import contextlib
import functools
import sys
import threading

import numpy as np

from bsp import thresholds
from bsp.graph.edges.adjacency import Adjacency
from bsp.graph.edges.host_edges import SlotSpace
from bsp.graph.edges.rows import ascend
from bsp.jit import kernel
from bsp.vertex.compiled.layouts import tiles
from bsp.vertex.compiled.layouts.tiles import RANK_MASK, SOURCE_SHIFT, SlotBlocks, TiledPart

_STEPS = 16
_ELSEWHERE = -1


def fill_and_free(
    part: Adjacency, space: SlotSpace, blocks: SlotBlocks, tiled: TiledPart, weights: np.ndarray | None
) -> None:
    """Fill the tiles as `tiles.fill_all` does, and free the rows where that is worth it."""
    is_worth_it = part.count >= thresholds.LEAST_SINGLE_LAYOUT_EDGES and not part._rebuild_slots
    if not (is_worth_it and part.slots.flags.owndata and ascend(part.offsets, part.slots)):
        return tiles.fill_all(part, space, blocks, tiled, weights)
    conversion = _Conversion(part, space, blocks, tiled, weights)
    part._give_up_slots(conversion.rows)
    conversion.finish()


class _Conversion:
    """It can be taken up again after Ctrl-C, so the edges are never lost."""

    def __init__(
        self, part: Adjacency, space: SlotSpace, blocks: SlotBlocks, tiled: TiledPart, weights: np.ndarray | None
    ) -> None:
        self._offsets, self._slots, self._weights = part.offsets, part.slots, weights
        self._places = functools.partial(tiles.places_of, part.slot_numbers, space, blocks)
        self._layout = blocks, tiled
        self._rows_left, self._lock = np.array([len(part.offsets) - 1]), threading.Lock()

    def finish(self) -> None:
        offsets, step, places = self._offsets, self._offsets[-1] // _STEPS + 1, self._places()
        with self._lock:
            while left := self._rows_left[0]:
                stop = min(int(np.searchsorted(offsets, offsets[left] - step)), left - 1)
                tiles.fill(offsets, self._slots, self._weights, places, *self._layout, self._rows_left, stop)
                # The two references are the attribute and the argument. On Python 3.14, NumPy's check allows only one.
                if sys.getrefcount(self._slots) == 2:
                    with contextlib.suppress(ValueError):  # NumPy still refuses if there is a weak reference
                        self._slots.resize(offsets[stop], refcheck=False)

    def rows(self) -> np.ndarray:
        self.finish()
        if len(self._slots) == self._offsets[-1]:
            return self._slots
        slots = np.empty(self._offsets[-1], np.uint32)
        _untile(self._places(), *self._layout, self._offsets, self._offsets[:-1].copy(), slots)
        return slots


@kernel
def _untile(
    places: np.ndarray,
    blocks: SlotBlocks,
    tiled: TiledPart,
    offsets: np.ndarray,
    cursors: np.ndarray,
    slots: np.ndarray,
) -> None:
    """Each run of slots that share a block adds to the rows in turn. Its tiles are in order, and its hubs are sorted in
    among them. A block has two such runs if it has slots of both an earlier and a later host."""
    ranked, end = np.empty(1 << blocks.slot_bits, np.int64), 0
    while end < len(places):
        block, ranked[:] = places[end] >> SOURCE_SHIFT, _ELSEWHERE
        while end < len(places) and places[end] >> SOURCE_SHIFT == block:
            ranked[places[end] & RANK_MASK] = end
            end += 1
        for source_block in range(tiled.source_blocks):
            tile = block * tiled.source_blocks + source_block
            for edge in tiled.tiles.edges[tiled.tiles.starts[tile] : tiled.tiles.ends[tile]]:
                source, slot = (source_block << blocks.source_bits) + (edge >> SOURCE_SHIFT), ranked[edge & RANK_MASK]
                if slot != _ELSEWHERE:
                    slots[cursors[source]] = slot
                    cursors[source] += 1
        for rank, hub in enumerate(range(blocks.first_hubs[block], blocks.first_hubs[block + 1])):
            slot = ranked[rank]
            for row in tiled.hubs.edges[tiled.hubs.starts[hub] : tiled.hubs.ends[hub] * (slot != _ELSEWHERE)]:
                at = cursors[row]
                while at > offsets[row] and slots[at - 1] > slot:
                    slots[at], at = slots[at - 1], at - 1
                slots[at] = slot
                cursors[row] += 1
