"""Dense supersteps: each block of slots collects the senders' values, tile by tile. `tiles` explains the layout."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bsp.jit import Kernel, kernel
from bsp.jit.primitives import advance, borrow, on_stack, pointer_like, prefetch, unowned
from bsp.vertex.compiled.program import CompiledProgram, combine_function, folding, weight_at
from bsp.vertex.compiled.tiles import RANK_MASK, SOURCE_SHIFT, TiledEdges

_GROUP = 8
"""Edges whose loads are issued before any of their stores."""
_AHEAD = 256
"""How many edges ahead sources are prefetched."""
_SPARSE_TILE = 1 << 15
"""With fewer edges than this, a tile skips so many sources that each needs its own prefetch."""


def pull_kernel(compiled: CompiledProgram) -> Kernel:
    empty, make_program = compiled.empty, compiled.struct
    pull_tile, pull_hub = _tile_puller(compiled), _hub_puller(compiled)

    @kernel
    def pull(
        whole_layout: TiledEdges,
        sent_flags: Any,
        sent_values: np.ndarray,
        slot_values: np.ndarray,
        slot_present: np.ndarray,
        scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
        parameters: Any,
        both_columns: tuple[Any, Any],
    ) -> None:
        """Overwrite every slot. `sent_flags` may be None if all sent and the combiner can start from `empty`."""
        program, (layout, sent) = make_program(unowned(parameters)), borrow((whole_layout, sent_flags))
        tile_columns, hub_columns = borrow(both_columns)
        outgoing, values = pointer_like(sent_values, empty), pointer_like(slot_values, empty)
        ranked, pairs, present = pointer_like(scratch[0], empty), pointer_like(scratch[1], empty), borrow(scratch[2])
        block_size = 1 << layout.block_bits
        for block in range(len(whole_layout.first_hubs) - 1):
            first, size = block * block_size, min(block_size, len(slot_present) - block * block_size)
            for rank in range(size):
                ranked[rank] = empty
            scratch[2][:] = False
            for source_block in range(layout.source_blocks):
                tile, first_source = block * layout.source_blocks + source_block, source_block * block_size
                pull_tile(program, layout.tiles, tile_columns, tile, sent, outgoing, first_source, ranked, present)
            for rank, hub in enumerate(range(layout.first_hubs[block], layout.first_hubs[block + 1])):
                if pull_hub(program, layout.hubs, hub_columns, hub, sent, outgoing, pairs):
                    ranked[rank], present[rank] = pairs[0], True
            for slot in range(first, first + size):
                values[slot] = ranked[layout.ranks[slot]]
                if sent_flags is not None:
                    slot_present[np.uint64(slot)] = present[layout.ranks[slot]]

    return pull


def _has_sent(sent: Any, source: int) -> bool:
    if sent is None:
        return True
    return sent[source]


def _tile_puller(compiled: CompiledProgram) -> Callable[..., None]:
    assert compiled.combiner
    combine, fold = combine_function(compiled.combiner), folding(compiled.combiner)
    along_edge, empty = compiled.along_edge, compiled.empty
    no_messages, no_ranks = (empty,) * _GROUP, (0,) * _GROUP

    def pull_groups(program: Any, tiles: Any, columns: Any, edge: int, end: int, outgoing: Any, ranked: Any) -> int:
        messages, ranks = pointer_like(on_stack(no_messages), empty), pointer_like(on_stack(no_ranks), 0)
        is_sparse, groups = end - edge < _SPARSE_TILE, (end - edge) // _GROUP
        for group in range(groups):
            words = advance(tiles.edges, edge + group * _GROUP)
            prefetch(words, 4 * _AHEAD)
            for step in range(_GROUP):
                if is_sparse or step % 4 == 0:
                    prefetch(outgoing, words[_AHEAD + step] >> SOURCE_SHIFT)
            for step in range(_GROUP):
                at = edge + group * _GROUP + step
                ranks[step] = words[step] & RANK_MASK
                messages[step] = along_edge(
                    program, outgoing[words[step] >> SOURCE_SHIFT], weight_at(tiles.weights, at), columns, at
                )
            for step in range(_GROUP):
                ranked[ranks[step]] = combine(ranked[ranks[step]], messages[step])
        return edge + groups * _GROUP

    def pull_tile(
        program: Any,
        tiles: Any,
        columns: Any,
        tile: int,
        sent: Any,
        outgoing: Any,
        first_source: int,
        ranked: Any,
        present: Any,
    ) -> None:
        start, end = tiles.starts[tile], tiles.ends[tile]
        if sent is None:
            start = pull_groups(program, tiles, columns, start, end, advance(outgoing, first_source), ranked)
        for edge in range(start, end):
            prefetch(outgoing, first_source + (tiles.edges[edge + _AHEAD] >> SOURCE_SHIFT))
            source, rank = first_source + (tiles.edges[edge] >> SOURCE_SHIFT), tiles.edges[edge] & RANK_MASK
            if _has_sent(sent, source):
                message = along_edge(program, outgoing[source], weight_at(tiles.weights, edge), columns, edge)
                fold(ranked, present, rank, message)

    return pull_tile


def _hub_puller(compiled: CompiledProgram) -> Callable[..., bool]:
    assert compiled.combiner
    combine, along_edge = combine_function(compiled.combiner), compiled.along_edge
    empty, neutral = compiled.empty, compiled.combiner.empty_is_neutral

    def pull_hub(program: Any, hubs: Any, columns: Any, hub: int, sent: Any, outgoing: Any, pairs: Any) -> bool:
        """Combine the hub's messages into `pairs[0]`. Returns whether it has any."""
        count = 0
        for edge in range(hubs.starts[hub], hubs.ends[hub]):
            prefetch(outgoing, hubs.edges[edge + _AHEAD])
            if _has_sent(sent, hubs.edges[edge]):
                message = along_edge(program, outgoing[hubs.edges[edge]], weight_at(hubs.weights, edge), columns, edge)
                pairs[count] = combine(empty, message) if neutral else message  # as in a push, Min drops a NaN
                count += 1
        while count > 1:
            half = count // 2
            count -= half
            for position in range(half):
                pairs[position] = combine(pairs[position], pairs[count + position])
        return count > 0

    return pull_hub
