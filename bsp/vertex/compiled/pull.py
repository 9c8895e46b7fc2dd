"""Dense supersteps: each block of slots pulls from each block of vertices in turn.

A plain loop over rows waits on cache misses and on mispredicted row ends. Here the edges are cut into tiles of 2**15
slots by 2**17 sources, as in compressed sparse blocks (Buluc and others, 2009). A block of slots stays in the cache
while its tiles are read, sources come in ascending order, and an edge is one word with no row to end. Each slot still
combines in order of source, so a pull gives the same bits as a push.
"""

from typing import Any, NamedTuple

import numpy as np

from bsp.graph.adjacency import Adjacency
from bsp.jit import Kernel, kernel
from bsp.jit.primitives import borrow, on_stack, pointer_like, prefetch, unowned
from bsp.vertex.compiled.specialisation import Specialisation, combining, folding

SLOT_BITS = 15
SOURCE_BITS = 32 - SLOT_BITS
SLOT_BLOCK, SOURCE_BLOCK = 1 << SLOT_BITS, 1 << SOURCE_BITS
_GROUP = 8
"""Edges whose loads are issued before any of their stores."""
_AHEAD = 96
"""How many edges ahead a sparse tile prefetches its sources."""
_SPARSE_TILE = SOURCE_BLOCK // 4


class Tiles(NamedTuple):
    bounds: np.ndarray
    """The edges from source block s to slot block t are `bounds[t, s]:bounds[t, s + 1]`."""
    edges: np.ndarray
    """Within its tile, an edge's source in the high bits and its slot in the low ones."""
    weights: np.ndarray | None
    reached: np.ndarray
    """Whether each slot has any edge."""


def lay_out(edges: Adjacency, weighted: bool) -> Tiles:
    slot_blocks, source_blocks = -(-len(edges.slot_numbers) // SLOT_BLOCK), -(-(len(edges.offsets) - 1) // SOURCE_BLOCK)
    counts, reached = np.zeros((source_blocks + 1, slot_blocks), np.int64), np.zeros(len(edges.slot_numbers), bool)
    _count_by_tile(edges.offsets, edges.slots, counts[1:], reached)
    bounds = np.cumsum(counts.T).reshape(slot_blocks, source_blocks + 1)
    words = np.empty(len(edges.slots) + _AHEAD + _GROUP, np.uint32)
    weights = np.empty(len(edges.slots)) if weighted else None
    _fill_tiles(edges.offsets, edges.slots, edges.weights if weighted else None, bounds.T.copy(), words, weights)
    return Tiles(bounds, words, weights, reached)


@kernel
def _count_by_tile(offsets: np.ndarray, all_slots: np.ndarray, counts: np.ndarray, reached: np.ndarray) -> None:
    slots, marks = borrow(all_slots), borrow(reached)
    for block in range(len(counts)):
        tile_counts = borrow(counts[block])
        for edge in range(offsets[block * SOURCE_BLOCK], offsets[min((block + 1) * SOURCE_BLOCK, len(offsets) - 1)]):
            slot = slots[edge]
            tile_counts[slot >> SLOT_BITS] += 1
            marks[slot] = True


@kernel
def _fill_tiles(
    offsets: np.ndarray, all_slots: np.ndarray, weights: Any, all_cursors: np.ndarray, words: np.ndarray, moved: Any
) -> None:
    slots, cursors = borrow(all_slots), borrow(all_cursors)
    for source in range(len(offsets) - 1):
        row, high = (source >> SOURCE_BITS) * all_cursors.shape[1], (source % SOURCE_BLOCK) << SLOT_BITS
        for edge in range(offsets[source], offsets[source + 1]):
            slot = np.int64(slots[edge])
            at = np.uint64(cursors[row + (slot >> SLOT_BITS)])
            cursors[row + (slot >> SLOT_BITS)] = at + np.uint64(1)
            prefetch(words, at + np.uint64(32))
            words[at] = high | (slot & (SLOT_BLOCK - 1))
            if weights is not None:
                moved[at] = weights[np.uint64(edge)]


def _weight(weights: Any, edge: int) -> float:
    if weights is None:
        return 1.0
    return weights[edge]


def full_pull_kernel(special: Specialisation) -> Kernel:
    """For a superstep in which every edge carries a message, and a combiner that can start from `empty`."""
    assert special.combiner
    combine, arriving, empty, make_program = (
        combining(special.combiner),
        special.arriving,
        special.empty,
        special.struct,
    )
    no_messages, no_words = (empty,) * _GROUP, (0,) * _GROUP

    @kernel
    def pull_all(layout: Tiles, sent_values: np.ndarray, slot_values: np.ndarray, parameters: Any) -> None:
        program, words, weights = make_program(unowned(parameters)), borrow(layout.edges), borrow(layout.weights)
        outgoing, values = pointer_like(sent_values, empty), pointer_like(slot_values, empty)
        messages, slots = pointer_like(on_stack(no_messages), empty), pointer_like(on_stack(no_words), 0)
        for slot_block in range(layout.bounds.shape[0]):
            first_slot = slot_block * SLOT_BLOCK
            for slot in range(first_slot, min(first_slot + SLOT_BLOCK, len(layout.reached))):
                values[slot] = empty
            for source_block in range(layout.bounds.shape[1] - 1):
                first_source = source_block * SOURCE_BLOCK
                edge, end = layout.bounds[slot_block, source_block], layout.bounds[slot_block, source_block + 1]
                is_sparse = end - edge < _SPARSE_TILE
                while edge + _GROUP <= end:
                    prefetch(words, edge + 8 * _AHEAD)
                    prefetch(outgoing, first_source + (words[edge + _AHEAD] >> SLOT_BITS))
                    if is_sparse:
                        for step in range(1, _GROUP):
                            prefetch(outgoing, first_source + (words[edge + _AHEAD + step] >> SLOT_BITS))
                    for step in range(_GROUP):
                        word = words[edge + step]
                        slots[step] = first_slot + (word & (SLOT_BLOCK - 1))
                        messages[step] = arriving(
                            program, outgoing[first_source + (word >> SLOT_BITS)], _weight(weights, edge + step)
                        )
                    for step in range(_GROUP):
                        values[slots[step]] = combine(values[slots[step]], messages[step])
                    edge += _GROUP
                for last in range(edge, end):
                    slot, source = (
                        first_slot + (words[last] & (SLOT_BLOCK - 1)),
                        first_source + (words[last] >> SLOT_BITS),
                    )
                    values[slot] = combine(values[slot], arriving(program, outgoing[source], _weight(weights, last)))

    return pull_all


def masked_pull_kernel(special: Specialisation) -> Kernel:
    """For any other dense superstep. Neither the hook nor the combiner sees a vertex that did not send."""
    assert special.combiner
    fold, arriving, empty, make_program = folding(special.combiner), special.arriving, special.empty, special.struct

    @kernel
    def pull_sent(
        layout: Tiles,
        flags: tuple[np.ndarray, np.ndarray],
        sent_values: np.ndarray,
        slot_values: np.ndarray,
        parameters: Any,
    ) -> None:
        program, words, weights = make_program(unowned(parameters)), borrow(layout.edges), borrow(layout.weights)
        outgoing, values = pointer_like(sent_values, empty), pointer_like(slot_values, empty)
        sent, present = borrow(flags)
        for slot_block in range(layout.bounds.shape[0]):
            for source_block in range(layout.bounds.shape[1] - 1):
                first_slot, first_source = slot_block * SLOT_BLOCK, source_block * SOURCE_BLOCK
                for edge in range(layout.bounds[slot_block, source_block], layout.bounds[slot_block, source_block + 1]):
                    prefetch(outgoing, first_source + (words[edge + _AHEAD] >> SLOT_BITS))
                    slot, source = (
                        first_slot + (words[edge] & (SLOT_BLOCK - 1)),
                        first_source + (words[edge] >> SLOT_BITS),
                    )
                    if sent[source]:
                        fold(values, present, slot, arriving(program, outgoing[source], _weight(weights, edge)))

    return pull_sent
