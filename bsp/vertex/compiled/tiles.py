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

from bsp.graph.adjacency import Adjacency, counter_type
from bsp.jit import kernel
from bsp.jit.primitives import borrow, prefetch

BITS = 16
BLOCK = 1 << BITS
HUB_EDGES = 1 << 13
"""A slot with more edges is a hub."""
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

    An edge is `source << BITS | rank`, with both relative to their blocks.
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


def tile(edges: Adjacency, weighted: bool) -> TiledEdges:
    return _tiled(edges, edges.weights if weighted else None)


def reordered(edges: Adjacency, values: np.ndarray) -> tuple[Any, Any]:
    """A value for each edge, in the order of the tiles and of the hubs."""
    layout = _tiled(edges, values)
    return layout.tiles.weights, layout.hubs.weights


def _tiled(edges: Adjacency, weights: np.ndarray | None) -> TiledEdges:
    kind = None if weights is None else weights.dtype
    degrees = np.zeros(len(edges.slot_numbers), counter_type(edges.slots))
    source_blocks = -(-(len(edges.offsets) - 1) // BLOCK)
    blocks = [degrees[start : start + BLOCK] for start in range(0, len(degrees), BLOCK)]
    tile_sizes = np.zeros((source_blocks, len(blocks)), np.int64)
    _count(edges.offsets, edges.slots, tile_sizes, degrees)

    ranks, hub_sizes = np.empty(len(degrees), np.uint16), [degrees[:0]]
    for number, block in enumerate(blocks):
        order = np.argsort(~block.clip(max=HUB_EDGES + 1).astype(np.uint16), kind="stable")
        ranks[number * BLOCK :][order] = np.arange(len(order))
        hub_sizes.append(block[order[: np.count_nonzero(block > HUB_EDGES)]])
    tiles, hubs = (
        _allocate(edges, tile_sizes.T.ravel(), kind),
        _allocate(edges, np.concatenate(hub_sizes, dtype=np.int64), kind),
    )
    layout = TiledEdges(tiles, hubs, np.cumsum(list(map(len, hub_sizes))), ranks, degrees > 0, source_blocks)
    _fill(edges.offsets, edges.slots, weights, layout)
    return layout


def _allocate(edges: Adjacency, sizes: np.ndarray, weight_type: np.dtype | None) -> EdgeRuns:
    starts, total, empty = np.cumsum(sizes) - sizes, sizes.sum(), edges._storage.empty
    weights = None if weight_type is None else empty(total, weight_type)
    return EdgeRuns(starts, starts.copy(), empty(total + PADDING, np.uint32), weights)


@kernel
def _count(offsets: np.ndarray, all_slots: np.ndarray, tile_sizes: np.ndarray, slot_degrees: np.ndarray) -> None:
    slots, degrees, last = borrow(all_slots), borrow(slot_degrees), len(all_slots) - 1
    for block in range(len(tile_sizes)):
        sizes = borrow(tile_sizes[block])
        for edge in range(offsets[block * BLOCK], offsets[min((block + 1) * BLOCK, len(offsets) - 1)]):
            prefetch(degrees, slots[min(edge + 64, last)])
            slot = slots[edge]
            sizes[slot >> BITS] += 1
            degrees[slot] += 1


def _append(rows: Any, row: int, edge: int, weights: Any, position: int) -> None:
    end = rows.ends[row]
    rows.ends[row], rows.edges[end] = end + 1, edge
    prefetch(rows.edges, end + 32)
    if weights is not None:
        rows.weights[end] = weights[position]


@kernel
def _fill(offsets: np.ndarray, all_slots: np.ndarray, all_weights: Any, empty_layout: TiledEdges) -> None:
    slots, weights, layout = borrow((all_slots, all_weights, empty_layout))
    last = len(all_slots) - 1
    for source in range(len(offsets) - 1):
        for edge in range(offsets[source], offsets[source + 1]):
            prefetch(layout.ranks, slots[min(edge + 64, last)])
            block, rank = np.int64(slots[edge] >> BITS), layout.ranks[slots[edge]]
            hub = layout.first_hubs[block] + rank
            if hub < layout.first_hubs[block + 1]:
                _append(layout.hubs, hub, source, weights, edge)
            else:
                tile = block * layout.source_blocks + (source >> BITS)
                _append(layout.tiles, tile, (source % BLOCK) << BITS | rank, weights, edge)
