"""The layout of edges for dense supersteps.

A plain loop over rows waits on cache misses and on mispredicted row ends. Here the edges are cut into tiles of up to
2**16 slots by 2**16 sources, as in compressed sparse blocks (Buluc and others, 2009). A block of slots stays in the
cache while its tiles are read, sources come in ascending order, and an edge is one word, so there is no loop for each
row. Within a block, slots are ranked by their edges, so that the busiest share cache lines. The blocks of slots span
the host, and each partition tiles its own sources. Neither those nor the size of a block change the order of a sum.

The edges into hubs are kept apart, as rows. Added one after another, millions of floats lose enough digits to keep
an iteration from converging, so these are combined in pairs.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bsp import thresholds
from bsp.graph.edges.adjacency import Adjacency
from bsp.graph.edges.host_edges import HostEdges, Parts, SlotSpace
from bsp.graph.edges.rows import counter_type
from bsp.jit import kernel
from bsp.jit.primitives import borrow, prefetch
from bsp.vertex.compiled.bitmaps import as_bitmap

SOURCE_SHIFT = 16
RANK_MASK = (1 << SOURCE_SHIFT) - 1
PADDING = 512
"""How far past its last edge a list may be read."""
_BLOCKS_PER_THREAD = 4


class EdgeRuns(NamedTuple):
    """Runs of edges, with gaps between them."""

    starts: np.ndarray
    ends: np.ndarray
    edges: np.ndarray
    weights: np.ndarray | None


class SlotBlocks(NamedTuple):
    """The host's slots, in blocks."""

    first_hubs: np.ndarray
    """Block t has the hubs `first_hubs[t]:first_hubs[t + 1]`, which are its first ranks."""
    ranks: np.ndarray
    """Each slot's rank in its block."""
    reached: np.ndarray
    """A bitmap of the slots that have any edge."""
    order: np.ndarray
    """The blocks with the most edges first, so that the threads end together."""
    slot_bits: int
    source_bits: int
    """A block has 2**slot_bits slots, or 2**source_bits sources."""


class TiledPart(NamedTuple):
    """One partition's edges."""

    tiles: EdgeRuns
    """Row `t * source_blocks + s` leads from source block s to slot block t.

    An edge is `source << SOURCE_SHIFT | rank`, with both relative to their blocks.
    """
    hubs: EdgeRuns
    """A row of sources for each hub."""
    source_blocks: int


class TiledEdges(NamedTuple):
    blocks: SlotBlocks
    parts: list[TiledPart]


Filler = Callable[[Adjacency, SlotSpace, SlotBlocks, TiledPart, np.ndarray | None], None]
"""Copies a partition's rows, and any weights, into its empty tiles."""


def tile(edges: HostEdges, parts: Parts, weighted: bool, threads: int, fill_part: Filler) -> TiledEdges:
    """`parts` may be those of one direction after those of the other."""
    space, source_bits = edges.space, thresholds.TILE_BITS
    slot_bits = max(min((space.slot_count // (_BLOCKS_PER_THREAD * threads)).bit_length() - 1, source_bits), 6)
    counted = edges.in_parallel(lambda part: _count_part(part, space, slot_bits, source_bits), parts)
    degrees = np.zeros(space.slot_count, counter_type(sum(part.count for part in parts)))
    for part, (own, _) in zip(parts, counted, strict=True):
        _add_at(degrees, space.slots_of(part.slot_numbers), own)
    blocks, hubs = _ranked(edges, degrees, slot_bits, source_bits)
    del degrees

    def tile_part(part: Adjacency, position: int) -> TiledPart:
        (own, sizes), counted[position] = counted[position], None
        hub_ends = np.cumsum(_values_for(space.numbers_of(hubs), part.slot_numbers, own), dtype=np.int64)
        del own
        # They lie in the order of filling, so that their memory is taken no faster than that of the rows is freed.
        tile_ends, weights = np.cumsum(sizes).reshape(sizes.shape).T.ravel(), part.weights if weighted else None
        tiled = TiledPart(_allocate(part, tile_ends, weights), _allocate(part, hub_ends, weights), len(sizes))
        fill_part(part, space, blocks, tiled, weights)
        return tiled

    return TiledEdges(blocks, edges.in_parallel(tile_part, parts, range(len(parts))))


def fill_all(
    part: Adjacency, space: SlotSpace, blocks: SlotBlocks, tiled: TiledPart, weights: np.ndarray | None
) -> None:
    rows_left = np.array([len(part.offsets) - 1])
    fill(part.offsets, part.slots, weights, places_of(part.slot_numbers, space, blocks), blocks, tiled, rows_left, 0)


def reordered(
    part: Adjacency, space: SlotSpace, blocks: SlotBlocks, tiled: TiledPart, values: np.ndarray
) -> tuple[Any, Any]:
    """From a value for each edge, those of the partition's tiles and of its hubs, in the places of their edges."""
    tiles, hubs = (_allocate(part, np.array(runs.ends), values) for runs in (tiled.tiles, tiled.hubs))
    fill_all(part, space, blocks, TiledPart(tiles, hubs, tiled.source_blocks), values)
    return tiles.weights, hubs.weights


def places_of(slot_numbers: np.ndarray, space: SlotSpace, blocks: SlotBlocks) -> np.ndarray:
    """For each of a partition's slots, `block << SOURCE_SHIFT | rank`."""
    places = space.slots_of(slot_numbers)
    ranks = blocks.ranks[places]
    places >>= blocks.slot_bits
    places <<= SOURCE_SHIFT
    places |= ranks
    return places


def block_count(size: int, bits: int) -> int:
    return -(-size >> bits)


def _count_part(part: Adjacency, space: SlotSpace, slot_bits: int, source_bits: int) -> Any:
    """The edges into each of its slots, and into each tile. Hubs are not known yet, so they leave gaps in the tiles."""
    degrees_and_blocks = np.zeros((len(part.slot_numbers), 2), counter_type(part.count))
    degrees_and_blocks[:, 1] = space.slots_of(part.slot_numbers) >> slot_bits
    sizes = np.zeros(
        (block_count(len(part.offsets) - 1, source_bits), block_count(space.slot_count, slot_bits)), np.int64
    )
    _count(part.offsets, part.slots, source_bits, sizes, degrees_and_blocks)
    return degrees_and_blocks[:, 0].copy(), sizes


def _ranked(edges: HostEdges, degrees: np.ndarray, slot_bits: int, source_bits: int) -> tuple[SlotBlocks, np.ndarray]:
    """Also returns the slot of each hub."""
    ranks = np.empty(len(degrees), np.uint16)

    def rank_block(first: int) -> tuple[np.ndarray, int]:
        own = degrees[first : first + (1 << slot_bits)]
        order = np.argsort(~own.clip(max=thresholds.HUB_EDGES + 1).astype(np.uint16), kind="stable")
        ranks[first:][order] = np.arange(len(order))
        return first + order[: np.count_nonzero(own > thresholds.HUB_EDGES)], int(own.sum())

    hubs, totals = zip(*edges.in_parallel(rank_block, range(0, len(degrees), 1 << slot_bits)), strict=True)
    first_hubs, order = np.cumsum([0, *map(len, hubs)]), np.argsort(np.negative(totals), kind="stable")
    return SlotBlocks(first_hubs, ranks, as_bitmap(degrees > 0), order, slot_bits, source_bits), np.concatenate(hubs)


def _values_for(wanted: np.ndarray, numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The values of those among the ascending `numbers`, and 0 for the others."""
    if not len(numbers):
        return np.zeros(len(wanted), values.dtype)
    found = np.searchsorted(numbers, wanted).clip(max=len(numbers) - 1)
    return np.where(numbers[found] == wanted, values[found], 0)


def _allocate(part: Adjacency, ends: np.ndarray, values: np.ndarray | None) -> EdgeRuns:
    total, empty = ends.max(initial=0), part._storage.empty
    weights = None if values is None else empty(total, values.dtype)
    return EdgeRuns(ends.copy(), ends, empty(total + PADDING, np.uint32), weights)


@kernel
def _add_at(totals: np.ndarray, positions: np.ndarray, terms: np.ndarray) -> None:
    for at, position in enumerate(positions):
        totals[position] += terms[at]


@kernel
def _count(offsets: np.ndarray, all_slots: np.ndarray, bits: int, tile_sizes: np.ndarray, by_slot: np.ndarray) -> None:
    slots, degrees_and_blocks, last = borrow(all_slots), borrow(by_slot), len(all_slots) - 1
    for block in range(len(tile_sizes)):
        sizes = borrow(tile_sizes[block])
        for edge in range(offsets[block << bits], offsets[min((block + 1) << bits, len(offsets) - 1)]):
            prefetch(degrees_and_blocks, 2 * slots[min(edge + 64, last)])
            at = 2 * slots[edge]
            degrees_and_blocks[at] += 1
            sizes[degrees_and_blocks[at + 1]] += 1


def _prepend(runs: Any, run: int, edge: int, weights: Any, position: int) -> None:
    start = runs.starts[run] - 1
    runs.starts[run], runs.edges[start] = start, edge
    prefetch(runs.edges, start - 32)
    if weights is not None:
        runs.weights[start] = weights[position]


@kernel
def fill(
    offsets: np.ndarray,
    all_slots: np.ndarray,
    all_weights: Any,
    all_places: np.ndarray,
    all_blocks: SlotBlocks,
    unfilled: TiledPart,
    rows_left: np.ndarray,
    stop: int,
) -> None:
    """Copy the rows from `rows_left[0]` down to `stop`, and note that. The last go first, so they can be freed."""
    slots, weights, places, blocks, tiled = borrow((all_slots, all_weights, all_places, all_blocks, unfilled))
    for source in range(rows_left[0] - 1, stop - 1, -1):
        source_block = source >> blocks.source_bits
        shifted = (source - (source_block << blocks.source_bits)) << SOURCE_SHIFT
        for edge in range(offsets[source + 1] - 1, offsets[source] - 1, -1):
            prefetch(places, slots[max(edge - 64, 0)])
            block, rank = places[slots[edge]] >> SOURCE_SHIFT, places[slots[edge]] & RANK_MASK
            hub = blocks.first_hubs[block] + rank
            if hub < blocks.first_hubs[block + 1]:
                _prepend(tiled.hubs, hub, source, weights, edge)
            else:
                _prepend(tiled.tiles, block * tiled.source_blocks + source_block, shifted | rank, weights, edge)
    rows_left[0] = stop
