"""The first half of a push: from a segment's senders, a flat list of slots and of the messages that reach them.

Rows of all lengths end here, so the loops that follow have no branch to mispredict and can prefetch.
"""

from collections.abc import Callable
from typing import Any

from bsp.graph.arrays import owner_of
from bsp.jit import Routine
from bsp.jit.primitives import advance, call, has_bit, pointer_like, prefetch
from bsp.vertex.compiled.frame import Frame, Lane, TaskCounts
from bsp.vertex.compiled.lists import extend, values_in
from bsp.vertex.compiled.program import KEPT_ITEMS, CompiledProgram

_NO_TASK = TaskCounts()
_AHEAD = 24
"""How many senders ahead their rows are prefetched."""


def emitter(compiled: CompiledProgram, is_listed: bool, may_cross: bool = True) -> Routine:
    """For the messages that tasks listed, or for those that they kept."""
    make_program, unbox = compiled.edge_struct, compiled.edge_unboxer
    cross = _crossing_listed(compiled) if may_cross and compiled.has_edge_function else _unchanged
    example, is_array, size = compiled.listed, bool(compiled.array), getattr(compiled.array, "size", 1)
    crosses_weights, may_finish = compiled.crosses_weights, compiled.may_finish
    may_change = compiled.may_change and is_listed
    uses_parts = may_change or crosses_weights or bool(compiled.columns.crossing)
    both_ways = len(compiled.directions) == 2

    @Routine
    def emit(frame: Frame, lane: Lane, task: int, skipped: int, wanted: int) -> None:
        """Append the segment's messages from `skipped` up to `wanted` to the lane's piece."""
        counts, program = pointer_like(frame.task_counts, _NO_TASK)[task], make_program(unbox(frame.edge_parameters))
        slots, messages = lane.piece.slots, pointer_like(lane.piece.messages, example)
        filled = lane.piece.cuts[1]
        entries = advance(values_in(frame.lanes[counts.thread].outbox, (0, example)), counts.first_entry)
        senders = advance(frame.senders, frame.direction_count * frame.frontier.task_starts[task])
        outgoing, finished, stride = pointer_like(frame.outgoing, example), frame.frontier.finished, frame.stride
        side = frame.broadcasts[0]
        offsets, ends, part = side.offsets, side.ends, side.parts[0]
        splitters, part_count = advance(frame.bounds, 1), frame.part_count
        position, passed = lane.position, lane.passed
        share, shift, mask = lane.share, frame.pushing.stripe_shift, frame.pushing.stripe_mask
        while passed < wanted:
            if is_listed:
                address, message = entries[position]
                if address >= 0:
                    slots[filled] = slot = _slot_of(frame, address)
                    messages[filled], is_open = message, not (may_finish and has_bit(finished, slot))
                    filled += is_open & (slot >> shift & mask == share) & (passed >= skipped)
                    position, passed = position + 1, passed + 1
                    continue
                key = ~address
            else:
                key = senders[position] + 0
                message = (key * size, size, KEPT_ITEMS) if is_array else outgoing[key]
            index = key
            if both_ways:
                side = frame.broadcasts[1 if key >= stride else 0]
                index, offsets, ends = key - stride * (key >= stride), side.offsets, side.ends
            if uses_parts:  # each time, since a queue gives its senders in no order
                part = side.parts[owner_of(splitters, part_count, index)]
            if not (is_listed or both_ways):
                coming = senders[min(position + _AHEAD, counts.senders - 1)]
                ahead = offsets[coming]
                prefetch(ends, ahead)
                prefetch(ends, ahead + 16)
                later = senders[min(position + 2 * _AHEAD, counts.senders - 1)]
                prefetch(offsets, later)
                prefetch(outgoing, later)
                if crosses_weights:
                    its_part = side.parts[owner_of(splitters, part_count, coming)]
                    prefetch(its_part.weights, ahead - its_part.first_edge)
                    prefetch(its_part.weights, ahead - its_part.first_edge + 7)

            start, stop, first_edge = offsets[index], offsets[index + 1], part.first_edge
            is_changed = may_change and part.is_changed
            if is_changed:
                start, stop, first_edge = part.starts[index - part.first], part.stops[index - part.first], 0
            weights, columns = part.weights, part.columns
            has_weights = crosses_weights or (is_changed and part.has_weights)
            for edge in range(start + max(skipped - passed, 0), min(stop, start + wanted - passed)):
                slot = _slot_of(frame, part.targets[edge]) if is_changed else ends[edge] + 0
                weight = weights[edge - first_edge] if has_weights else 1.0
                slots[filled] = slot
                messages[filled] = cross(frame, lane, program, message, weight, columns, edge - first_edge)
                filled += (not (may_finish and has_bit(finished, slot))) & (slot >> shift & mask == share)
            if passed + stop - start > wanted:
                break
            position, passed = position + 1, passed + stop - start
        lane.position, lane.passed = position, passed
        lane.piece.cuts[1] = filled

    return emit


def _slot_of(frame: Frame, number: int) -> int:
    index = number - frame.first
    return index if 0 <= index < frame.size else call(frame.remote.slot_of, frame, number)


def _unchanged(frame: Frame, lane: Lane, program: Any, message: Any, weight: float, columns: Any, edge: int) -> Any:
    return message


def _crossing_listed(compiled: CompiledProgram) -> Callable[..., Any]:
    """`along_edge` for a message as a push holds it. The items of an array that it makes go to the lane's list."""
    cross, zero, is_ragged = compiled.cross, compiled.operations.unit, compiled.is_ragged

    def of_scalar(frame: Frame, lane: Lane, program: Any, message: Any, weight: float, columns: Any, edge: int) -> Any:
        return cross(program, message, 0, weight, columns, edge)

    def of_array(frame: Frame, lane: Lane, program: Any, extent: Any, weight: float, columns: Any, edge: int) -> Any:
        (start, length, number), crossed = extent, lane.crossed
        items, first = advance(values_in(frame.item_lists[number], zero), start), crossed.used
        if is_ragged:
            cross(program, (items, length), crossed, weight, columns, edge)
        else:
            cross(program, items, extend(crossed, length, zero), weight, columns, edge)
        return first, crossed.used - first, crossed.number

    return of_array if compiled.array else of_scalar
