"""The second half of a push: one bin of messages goes into the inbox. No other thread has any of that bin's slots."""

from collections.abc import Callable
from typing import Any

from bsp.jit import Routine
from bsp.jit.primitives import advance, either, has_bit, pointer_like, prefetch, set_bit
from bsp.vertex.combiners import Min
from bsp.vertex.compiled.frame import Frame, Lane
from bsp.vertex.compiled.frontier import summarise
from bsp.vertex.compiled.lists import values_in
from bsp.vertex.compiled.program import CompiledProgram
from bsp.vertex.compiled.values import prefetching

_AHEAD = 96
"""How many messages ahead their slots are prefetched."""


def accepter(compiled: CompiledProgram) -> Routine:
    if not compiled.combiner:
        return _grouping(compiled)
    return _improving(compiled) if compiled.is_ordered else _combining(compiled)


def is_better_function(compiled: CompiledProgram) -> Callable[[Any, Any], bool]:
    """The test of ordered work for whether one message is better than another."""
    return (lambda a, b: a < b) if isinstance(compiled.combiner, Min) else (lambda a, b: a > b)


def _opening(compiled: CompiledProgram) -> Callable[[Frame, Any], Any]:
    """From a message as a push holds it to one as the inbox takes it."""
    zero = compiled.operations.unit

    def items_of(frame: Frame, extent: Any) -> Any:
        return advance(values_in(frame.item_lists[extent[2]], zero), extent[0])

    return items_of if compiled.array and not compiled.is_ragged else lambda frame, message: message


def _combining(compiled: CompiledProgram) -> Routine:
    (unit, _, _, fold), example, opened = compiled.operations, compiled.listed, _opening(compiled)
    prefetch_value, ahead = prefetching(compiled.message.type), 2 if compiled.array else _AHEAD

    @Routine
    def combine_bin(frame: Frame, number: int, thread: int) -> None:
        binned, inbox = frame.lanes[thread].binned, frame.inbox
        slots, messages, values = binned.slots, pointer_like(binned.messages, example), pointer_like(inbox.values, unit)
        present, summary, block_bits, is_dense = inbox.present, inbox.summary, inbox.block_bits, inbox.is_dense
        for piece in range(binned.pieces):
            cuts = advance(binned.cuts, piece * (binned.bins + 1) + number)
            last = cuts[1] - 1
            for position in range(cuts[0], cuts[1]):
                prefetch_value(values, slots[min(position + ahead, last)])
                slot = slots[position]
                fold(values, slot, has_bit(present, slot), opened(frame, messages[position]))
                set_bit(present, slot)
                if not is_dense:
                    summarise(summary, block_bits, slot)

    return combine_bin


def _improving(compiled: CompiledProgram) -> Routine:
    empty, is_better = compiled.listed, is_better_function(compiled)

    @Routine
    def improve_bin(frame: Frame, number: int, thread: int) -> None:
        """A message that is the best so far makes its vertex wait to run. Any other changes nothing."""
        binned, inbox, size, repeats = frame.lanes[thread].binned, frame.inbox, frame.size, 0
        slots, messages, best = binned.slots, pointer_like(binned.messages, empty), pointer_like(inbox.values, empty)
        present, seen, summary, block_bits = inbox.present, inbox.seen, inbox.summary, inbox.block_bits
        for piece in range(binned.pieces):
            cuts = advance(binned.cuts, piece * (binned.bins + 1) + number)
            last = cuts[1] - 1
            for position in range(cuts[0], cuts[1]):
                prefetch(best, slots[min(position + _AHEAD, last)])
                slot, message = slots[position], messages[position]
                was_seen = has_bit(seen, slot)
                if is_better(message, either(was_seen, best[slot], empty)):
                    repeats += was_seen & (not has_bit(present, slot)) & (slot < size)
                    best[slot] = message
                    set_bit(seen, slot)
                    set_bit(present, slot)
                    summarise(summary, block_bits, slot)
        frame.lanes[thread].repeats += repeats

    return improve_bin


def dropping_worse(compiled: CompiledProgram) -> Routine:
    """In ordered work most messages are no better than their slot's. They are dropped first, without a branch."""
    empty, is_better = compiled.listed, is_better_function(compiled)

    @Routine
    def drop_worse(frame: Frame, lane: Lane) -> None:
        slots, messages, last = lane.piece.slots, pointer_like(lane.piece.messages, empty), lane.piece.cuts[1] - 1
        best, seen, kept = pointer_like(frame.inbox.values, empty), frame.inbox.seen, 0
        for position in range(last + 1):
            prefetch(best, slots[min(position + _AHEAD, last)])
            slot, message = slots[position], messages[position]
            slots[kept], messages[kept] = slot, message
            kept += is_better(message, best[slot]) | (not has_bit(seen, slot))
        lane.piece.cuts[1] = kept

    return drop_worse


def _grouping(compiled: CompiledProgram) -> Routine:
    example, opened = compiled.listed, _opening(compiled)
    unit, put = (example, _put_extent) if compiled.is_ragged else (compiled.operations.unit, compiled.operations.put)

    @Routine
    def group_bin(frame: Frame, number: int, thread: int) -> None:
        """A stable counting sort that touches only the slots addressed. Each gets its room at its first message."""
        binned, inbox, placed = frame.lanes[thread].binned, frame.inbox, 0
        slots, messages, values = binned.slots, pointer_like(binned.messages, example), pointer_like(inbox.values, unit)
        ranges, present, summary, block_bits = inbox.ranges, inbox.present, inbox.summary, inbox.block_bits
        for piece in range(binned.pieces):
            cuts = advance(binned.cuts, piece * (binned.bins + 1))
            placed += cuts[number] - cuts[0]
            for position in range(cuts[number], cuts[number + 1]):
                prefetch(ranges, 2 * slots[min(position + _AHEAD, cuts[number + 1] - 1)])
                slot = slots[position]
                ranges[2 * slot], ranges[2 * slot + 1] = -1, ranges[2 * slot + 1] * has_bit(present, slot) + 1
                set_bit(present, slot)
                summarise(summary, block_bits, slot)
        for piece in range(binned.pieces):
            cuts = advance(binned.cuts, piece * (binned.bins + 1))
            for position in range(cuts[number], cuts[number + 1]):
                own = advance(ranges, 2 * slots[position])
                if own[0] < 0:
                    own[0], own[1], placed = placed, placed, placed + own[1]
                put(values, own[1], opened(frame, messages[position]))
                own[1] += 1

    return group_bin


def _put_extent(extents: Any, at: int, extent: Any) -> None:
    extents[at] = extent
