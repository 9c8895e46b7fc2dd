"""The layout of edges for dense supersteps.

A plain loop over rows waits on cache misses and on mispredicted row ends. Here the edges are cut into tiles of 2**16
slots by 2**16 sources, as in compressed sparse blocks (Buluc and others, 2009). A block of slots stays in the cache
while its tiles are read, sources come in ascending order, and an edge is one word, so there is no loop for each row.
Within a block, slots are ranked by their edges, so that the busiest share cache lines.

The edges into hubs are kept apart, as rows. Added one after another, millions of floats lose enough digits to keep
an iteration from converging, so these are combined in pairs.
"""

from typing import Any, NamedTuple

import numpy as np

from bsp import thresholds
from bsp.graph.adjacency import Adjacency, counter_type
from bsp.jit import kernel
from bsp.jit.primitives import borrow, prefetch

SOURCE_SHIFT = 16
RANK_MASK = (1 << SOURCE_SHIFT) - 1
PADDING = 512
"""How far past its last edge a list may be read."""


class EdgeRuns(NamedTuple):
    """Runs of edges, with gaps between them."""

    starts: np.ndarray
    ends: np.ndarray
    edges: np.ndarray
    weights: np.ndarray | None


class TiledEdges(NamedTuple):
    tiles: EdgeRuns
    """Row `t * source_blocks + s` leads from source block s to slot block t.

    An edge is `source << SOURCE_SHIFT | rank`, with both relative to their blocks.
    """
    hubs: EdgeRuns
    """A row of sources for each hub."""
    first_hubs: np.ndarray
    """Slot block t has the hubs `first_hubs[t]:first_hubs[t + 1]`, which are its first ranks."""
    ranks: np.ndarray
    """Each slot's rank in its block."""
    reached: np.ndarray
    """Whether each slot has any edge."""
    source_blocks: int
    block_bits: int
    """A block has 2**block_bits sources, or slots."""


def tile(edges: Adjacency, weighted: bool) -> TiledEdges:
    weights = edges.weights if weighted else None
    layout = empty_layout(edges, None if weights is None else weights.dtype, by_source=False)
    _fill_all(edges, weights, layout)
    return layout


def reordered(edges: Adjacency, layout: TiledEdges, values: np.ndarray) -> tuple[Any, Any]:
    """From a value for each edge, those of this layout's tiles and of its hubs, in the places of their edges."""
    tiles, hubs = (_allocate(edges, np.array(runs.ends), values.dtype) for runs in (layout.tiles, layout.hubs))
    _fill_all(edges, values, layout._replace(tiles=tiles, hubs=hubs))
    return tiles.weights, hubs.weights


def _fill_all(edges: Adjacency, weights: np.ndarray | None, layout: TiledEdges) -> None:
    fill(edges.offsets, edges.slots, weights, layout, np.array([len(edges.offsets) - 1]), 0)


def empty_layout(edges: Adjacency, weight_type: np.dtype | None, by_source: bool) -> TiledEdges:
    """With `by_source`, the tiles lie in the order in which they are filled, and not that in which they are read."""
    degrees = np.zeros(len(edges.slot_numbers), counter_type(edges.slots))
    bits = thresholds.TILE_BITS
    source_blocks = block_count(len(edges.offsets) - 1, bits)
    blocks = [degrees[start : start + (1 << bits)] for start in range(0, len(degrees), 1 << bits)]
    tile_sizes = np.zeros((source_blocks, len(blocks)), np.int64)
    _count(edges.offsets, edges.slots, bits, tile_sizes, degrees)

    ranks, hub_sizes = np.empty(len(degrees), np.uint16), [degrees[:0]]
    for number, block in enumerate(blocks):
        order = np.argsort(~block.clip(max=thresholds.HUB_EDGES + 1).astype(np.uint16), kind="stable")
        ranks[number << bits :][order] = np.arange(len(order))
        hub_sizes.append(block[order[: np.count_nonzero(block > thresholds.HUB_EDGES)]])
    tile_ends = np.cumsum(tile_sizes).reshape(tile_sizes.shape).T.ravel() if by_source else np.cumsum(tile_sizes.T)
    hub_ends = np.cumsum(np.concatenate(hub_sizes, dtype=np.int64))
    tiles, hubs = (_allocate(edges, ends, weight_type) for ends in (tile_ends, hub_ends))
    return TiledEdges(tiles, hubs, np.cumsum(list(map(len, hub_sizes))), ranks, degrees > 0, source_blocks, bits)


def block_count(size: int, bits: int) -> int:
    return -(-size >> bits)


def _allocate(edges: Adjacency, ends: np.ndarray, weight_type: np.dtype | None) -> EdgeRuns:
    total, empty = ends.max(initial=0), edges._storage.empty
    weights = None if weight_type is None else empty(total, weight_type)
    return EdgeRuns(ends.copy(), ends, empty(total + PADDING, np.uint32), weights)


@kernel
def _count(
    offsets: np.ndarray, all_slots: np.ndarray, bits: int, tile_sizes: np.ndarray, slot_degrees: np.ndarray
) -> None:
    slots, degrees, last = borrow(all_slots), borrow(slot_degrees), len(all_slots) - 1
    for block in range(len(tile_sizes)):
        sizes = borrow(tile_sizes[block])
        for edge in range(offsets[block << bits], offsets[min((block + 1) << bits, len(offsets) - 1)]):
            prefetch(degrees, slots[min(edge + 64, last)])
            slot = slots[edge]
            sizes[np.int64(slot) >> bits] += 1
            degrees[slot] += 1


def _prepend(runs: Any, run: int, edge: int, weights: Any, position: int) -> None:
    start = runs.starts[run] - 1
    runs.starts[run], runs.edges[start] = start, edge
    prefetch(runs.edges, start - 32)
    if weights is not None:
        runs.weights[start] = weights[position]


@kernel
def fill(
    offsets: np.ndarray, all_slots: np.ndarray, all_weights: Any, unfilled: TiledEdges, rows_left: np.ndarray, stop: int
) -> None:
    """Copy the rows from `rows_left[0]` down to `stop`, and note that. The last go first, so they can be freed."""
    slots, weights, layout = borrow((all_slots, all_weights, unfilled))
    for source in range(rows_left[0] - 1, stop - 1, -1):
        source_block = source >> layout.block_bits
        shifted = (source - (source_block << layout.block_bits)) << SOURCE_SHIFT
        for edge in range(offsets[source + 1] - 1, offsets[source] - 1, -1):
            prefetch(layout.ranks, slots[max(edge - 64, 0)])
            block, rank = np.int64(slots[edge]) >> layout.block_bits, layout.ranks[slots[edge]]
            hub = layout.first_hubs[block] + rank
            if hub < layout.first_hubs[block + 1]:
                _prepend(layout.hubs, hub, source, weights, edge)
            else:
                tile = block * layout.source_blocks + source_block
                _prepend(layout.tiles, tile, shifted | rank, weights, edge)
    rows_left[0] = stop
