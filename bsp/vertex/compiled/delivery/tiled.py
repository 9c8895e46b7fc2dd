"""Supersteps in which nearly every edge carries a number or a record: each block of slots collects the senders' values,
tile by tile. `layouts.tiles` explains the layout."""

from collections.abc import Callable
from typing import Any

from bsp.jit import Routine
from bsp.jit.primitives import advance, has_bit, on_stack, pointer_like, prefetch
from bsp.vertex.compiled.frame import Frame
from bsp.vertex.compiled.layouts.tiles import RANK_MASK, SOURCE_SHIFT
from bsp.vertex.compiled.program import CompiledProgram
from bsp.vertex.compiled.values import combine_function

_GROUP = 8
"""Edges whose loads are issued before any of their stores."""
_AHEAD = 256
"""How many edges ahead sources are prefetched."""
_SPARSE_TILE = 1 << 15
"""With fewer edges than this, a tile skips so many sources that each needs its own prefetch."""


def tile_puller(compiled: CompiledProgram) -> Routine:
    assert compiled.combiner
    empty, make_program, unbox = compiled.operations.unit, compiled.edge_struct, compiled.edge_unboxer
    pull_tile, pull_hub = _tile_reader(compiled), _hub_reader(compiled)
    is_neutral = compiled.combiner.empty_is_neutral

    @Routine
    def pull_tiles(frame: Frame, task: int, thread: int) -> None:
        """Overwrite every slot of a block."""
        layout, lane, inbox = frame.tiles[frame.step.directions], frame.lanes[thread], frame.inbox
        program, block = make_program(unbox(frame.edge_parameters)), layout.order[task]
        ranked, flags = pointer_like(lane.block_values, empty), pointer_like(lane.block_flags, False)
        first = block << layout.slot_bits
        size, needs_flags = (
            min(1 << layout.slot_bits, layout.slot_count - first),
            not (is_neutral and frame.step.all_sent),
        )
        for rank in range(size):
            ranked[rank] = empty
        for rank in range(size if needs_flags else 0):
            flags[rank] = False

        for number in range(layout.part_count):
            part = layout.parts[number]
            for source_block in range(part.source_blocks):
                tile, first_key = block * part.source_blocks + source_block, source_block << layout.source_bits
                pull_tile(frame, program, part.tiles, tile, part.first_key + first_key, ranked, flags, needs_flags)
        pairs = pointer_like(lane.spare, empty)
        for rank in range(layout.first_hubs[block + 1] - layout.first_hubs[block]):
            if pull_hub(frame, program, layout, layout.first_hubs[block] + rank, pairs):
                ranked[rank], flags[rank] = pairs[0], True

        values, ranks = advance(pointer_like(inbox.values, empty), first), advance(layout.ranks, first)
        for slot in range(size):
            values[slot] = ranked[ranks[slot]]
        for word in range((size + 63) // 64):
            heard = 0 if needs_flags else layout.reached[first // 64 + word]
            for bit in range(min(64, size - 64 * word) if needs_flags else 0):
                heard |= flags[ranks[64 * word + bit]] << bit
            inbox.present[first // 64 + word] = heard
        lane.delivered += 1

    return pull_tiles


def _tile_reader(compiled: CompiledProgram) -> Callable[..., None]:
    assert compiled.combiner
    combine, (empty, _, _, fold), cross = combine_function(compiled.combiner), compiled.operations, compiled.cross
    no_messages, no_ranks = (empty,) * _GROUP, (0,) * _GROUP
    crosses_weights, is_neutral = compiled.crosses_weights, compiled.combiner.empty_is_neutral

    def pull_tile(
        frame: Frame, program: Any, runs: Any, tile: int, first_key: int, ranked: Any, flags: Any, needs_flags: bool
    ) -> None:
        edges, weights, columns, start, end = runs.edges, runs.weights, runs.columns, runs.starts[tile], runs.ends[tile]
        outgoing, sent, all_sent = (
            advance(pointer_like(frame.outgoing, empty), first_key),
            frame.sent,
            frame.step.all_sent,
        )
        messages, ranks = pointer_like(on_stack(no_messages), empty), pointer_like(on_stack(no_ranks), 0)
        is_sparse, groups = end - start < _SPARSE_TILE, 0 if needs_flags else (end - start) // _GROUP
        for group in range(groups):
            words = advance(edges, start + group * _GROUP)
            prefetch(words, 4 * _AHEAD)
            for step in range(_GROUP):
                if is_sparse or step % 4 == 0:
                    prefetch(outgoing, words[_AHEAD + step] >> SOURCE_SHIFT)
            for step in range(_GROUP):
                edge = start + group * _GROUP + step
                weight, ranks[step] = weights[edge] if crosses_weights else 1.0, words[step] & RANK_MASK
                messages[step] = cross(program, outgoing[words[step] >> SOURCE_SHIFT], 0, weight, columns, edge)
            for step in range(_GROUP):
                ranked[ranks[step]] = combine(ranked[ranks[step]], messages[step])
        for edge in range(start + groups * _GROUP, end):
            prefetch(outgoing, edges[edge + _AHEAD] >> SOURCE_SHIFT)
            source, rank = edges[edge] >> SOURCE_SHIFT, edges[edge] & RANK_MASK
            if all_sent or has_bit(sent, first_key + source):
                message = cross(program, outgoing[source], 0, weights[edge] if crosses_weights else 1.0, columns, edge)
                fold(ranked, rank, is_neutral or flags[rank], message)
                flags[rank] = True

    return pull_tile


def _hub_reader(compiled: CompiledProgram) -> Callable[..., bool]:
    assert compiled.combiner
    combine, (empty, _, _, fold), cross = combine_function(compiled.combiner), compiled.operations, compiled.cross
    crosses_weights = compiled.crosses_weights

    def pull_hub(frame: Frame, program: Any, layout: Any, hub: int, pairs: Any) -> bool:
        """Combine the hub's messages into `pairs[0]`. Returns whether it has any."""
        count, sent, all_sent = 0, frame.sent, frame.step.all_sent
        for number in range(layout.part_count):
            runs, first_key = layout.parts[number].hubs, layout.parts[number].first_key
            edges, weights, columns = runs.edges, runs.weights, runs.columns
            outgoing = advance(pointer_like(frame.outgoing, empty), first_key)
            for edge in range(runs.starts[hub], runs.ends[hub]):
                prefetch(outgoing, edges[edge + _AHEAD])
                if all_sent or has_bit(sent, first_key + edges[edge]):
                    weight = weights[edge] if crosses_weights else 1.0
                    # As in a push, so that Min drops a NaN.
                    fold(pairs, count, False, cross(program, outgoing[edges[edge]], 0, weight, columns, edge))
                    count += 1
        while count > 1:
            half = count // 2
            count -= half
            for position in range(half):
                pairs[position] = combine(pairs[position], pairs[count + position])
        return count > 0

    return pull_hub
