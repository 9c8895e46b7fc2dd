"""Dense supersteps: each slot that is not finished reads the kept broadcasts of its senders, from a list.

It stops at the first sender if the combiner is `First`. If the combiner keeps the least or the greatest value, or is
bitwise, it stops once the slot is *saturated*: once it holds what all the superstep's messages come to. In ordered work
a slot that has had such a message is skipped. So a search works bottom-up without saying so.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from bsp.graph.splitters import owner_of
from bsp.jit import Routine
from bsp.jit.primitives import advance, bit_count, first_bit, has_bit, on_stack, pointer_like, set_bit
from bsp.vertex.combiners import First
from bsp.vertex.compiled.delivery.accepting import is_better_function
from bsp.vertex.compiled.frame import Frame, TaskCounts
from bsp.vertex.compiled.program import CompiledProgram
from bsp.vertex.compiled.values import combine_function, prefetching

_NO_TASK = TaskCounts()


class Reading(NamedTuple):
    """What a task reads each slot's messages from. Pointers by key are advanced to the lists' first."""

    senders: Any
    last: Any
    sent: Any
    all_sent: Any
    outgoing: Any
    no_sender: Any
    """The key of an empty message."""
    saturated: Any


def marking(compiled: CompiledProgram) -> Routine:
    """Sets the bits of a task's senders. If slots may saturate, it also combines their messages."""
    may_saturate = compiled.may_saturate
    no_total = (compiled.operations.unit, 0) if may_saturate else None
    combine = combine_function(compiled.combiner) if compiled.combiner and may_saturate else None

    @Routine
    def mark(frame: Frame, task: int, thread: int) -> None:
        senders, sent = advance(frame.senders, frame.direction_count * frame.frontier.task_starts[task]), frame.sent
        count = pointer_like(frame.task_counts, _NO_TASK)[task].senders
        for position in range(count):
            set_bit(sent, senders[position])
        if may_saturate:
            (total, equals), outgoing = no_total, pointer_like(frame.outgoing, no_total[0])
            for position in range(count):
                total = combine(total, outgoing[senders[position]])
            for position in range(count):
                equals += outgoing[senders[position]] == total
            pointer_like(frame.saturated, no_total)[1 + task] = total, equals

    return mark


def saturating(compiled: CompiledProgram) -> Routine:
    assert compiled.combiner
    combine, no_total = combine_function(compiled.combiner), (compiled.operations.unit, 0)

    @Routine
    def saturate(frame: Frame) -> int:
        """Combine the tasks' totals. Returns about how many edges carry a message that saturates a slot by itself."""
        totals, (total, edges) = pointer_like(frame.saturated, no_total), no_total
        for task in range(frame.frontier.tasks):
            total = combine(total, totals[1 + task][0])
        for task in range(frame.frontier.tasks):
            counts = pointer_like(frame.task_counts, _NO_TASK)[task]
            if totals[1 + task][0] == total:
                edges += (counts.first_edges + counts.second_edges) * totals[1 + task][1] // max(counts.senders, 1)
        totals[0] = total, edges
        return edges

    return saturate


def puller(compiled: CompiledProgram) -> Routine:
    make_program, unbox, unit = compiled.edge_struct, compiled.edge_unboxer, compiled.operations.unit
    read_row, at, is_combined = _row_reader(compiled), compiled.operations.at, bool(compiled.combiner)
    is_ordered, is_better, may_saturate = compiled.is_ordered, is_better_function(compiled), compiled.may_saturate
    is_array, size = bool(compiled.array), getattr(compiled.array, "size", 1)

    @Routine
    def pull(frame: Frame, task: int, thread: int) -> None:
        lists, inbox, lane = frame.lists[frame.step.directions], frame.inbox, frame.lanes[thread]
        program, values = make_program(unbox(frame.edge_parameters)), pointer_like(inbox.values, unit)
        saturated = pointer_like(frame.saturated, unit)[0] if may_saturate else unit
        reading = Reading(
            lists.senders,
            lists.count - 1,
            advance(frame.sent, lists.first_key // 64),
            frame.step.all_sent,
            advance(pointer_like(frame.outgoing, unit), lists.first_key * size),
            frame.direction_count * frame.stride - lists.first_key,
            saturated,
        )
        offsets, total, repeats, delivered = lists.offsets, on_stack(unit), 0, 0
        filled = offsets[64 * lists.cuts[task]]
        for word in range(lists.cuts[task], lists.cuts[task + 1]):
            unread, heard = lists.reached[word] & ~frame.frontier.finished[word], 0
            while unread:
                bit = first_bit(unread)
                unread &= unread - 1
                slot = 64 * word + bit
                row = offsets[slot], offsets[slot + 1]
                if is_ordered:
                    best = values[slot] if has_bit(inbox.seen, slot) else unit
                    if may_saturate and not is_better(saturated, best):
                        continue
                    count = read_row(frame, lane, program, reading, row, total)
                    if count and is_better(total[0], best):
                        values[slot], heard = total[0], heard | 1 << bit
                    continue
                if not is_combined:
                    count = read_row(frame, lane, program, reading, row, advance(values, filled * size))
                    inbox.ranges[2 * slot], inbox.ranges[2 * slot + 1], filled = filled, filled + count, filled + count
                elif is_array:
                    count = read_row(frame, lane, program, reading, row, at(values, slot))
                else:
                    count = read_row(frame, lane, program, reading, row, total)
                    values[slot] = total[0]
                heard |= (count > 0) << bit
            if is_ordered:
                repeats += bit_count(heard & inbox.seen[word] & ~inbox.present[word]) * (64 * word < frame.size)
                inbox.seen[word] |= heard
            inbox.present[word] |= heard
            delivered += heard != 0
        lane.delivered, lane.repeats = lane.delivered + delivered, lane.repeats + repeats

    return pull


def _row_reader(compiled: CompiledProgram) -> Callable[..., int]:
    """A function that combines or lists one slot's messages at a pointer. It returns 0 if there are none; and
    otherwise, without a combiner, their count."""
    (empty, at, put, fold), crossed = compiled.operations, _crossing_in_lists(compiled)
    is_combined, stops_at_first = bool(compiled.combiner), isinstance(compiled.combiner, First)
    prefetch_value, ahead = prefetching(compiled.message.type), 8 if compiled.array else 48
    may_saturate, is_plain = compiled.may_saturate, not compiled.array and not compiled.has_edge_function
    is_neutral = bool(compiled.combiner and compiled.combiner.empty_is_neutral)

    def read_any(frame: Frame, lane: Any, program: Any, reading: Reading, row: Any, into: Any) -> int:
        count = 0
        for edge in range(row[0], row[1]):
            if not stops_at_first:
                later = reading.senders[min(edge + ahead, reading.last)]
                if reading.all_sent or has_bit(reading.sent, later):
                    prefetch_value(reading.outgoing, later)
            sender = reading.senders[edge]
            if reading.all_sent or has_bit(reading.sent, sender):
                message = crossed(frame, lane, program, at(reading.outgoing, sender), edge)
                if is_combined:
                    fold(into, 0, count > 0, message)
                else:
                    put(into, count, message)
                count += 1
                if stops_at_first:
                    break
        return count

    def read_without_branch(frame: Frame, lane: Any, program: Any, reading: Reading, row: Any, into: Any) -> int:
        """Which senders have sent cannot be predicted, so the others are read as an empty message."""
        count, into[0] = 0, empty
        for edge in range(row[0], row[1]):
            sender = reading.senders[edge] + 0
            has_sent = reading.all_sent or has_bit(reading.sent, sender)
            fold(into, 0, True, reading.outgoing[reading.no_sender ^ (reading.no_sender ^ sender) & -int(has_sent)])
            count += has_sent
            if may_saturate and into[0] == reading.saturated and count:
                break
        return count

    return read_without_branch if is_plain and is_neutral else read_any


def _crossing_in_lists(compiled: CompiledProgram) -> Callable[..., Any]:
    cross, unit, crosses_weights = compiled.cross, compiled.operations.unit, compiled.crosses_weights
    reads_columns = bool(compiled.columns.crossing)

    def crossed(frame: Frame, lane: Any, program: Any, message: Any, position: int) -> Any:
        lists, part, edge = frame.lists[frame.step.directions], frame.broadcasts[0].parts[0], 0
        if reads_columns:
            key = lists.first_key + lists.senders[position]
            direction = key // frame.stride
            owner = owner_of(advance(frame.bounds, 1), frame.part_count, key - direction * frame.stride)
            part = frame.broadcasts[direction].parts[owner]
            edge = lists.edges[position] - part.first_edge
        weight = lists.weights[position] if crosses_weights else 1.0
        return cross(program, message, pointer_like(lane.spare, unit), weight, part.columns, edge)

    return crossed if compiled.has_edge_function else lambda frame, lane, program, message, position: message
