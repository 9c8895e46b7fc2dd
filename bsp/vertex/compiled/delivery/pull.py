"""Dense supersteps: each slot that is not finished reads the kept broadcasts of its senders, from a list.

It stops at the first sender if the combiner is `First`. If the combiner keeps the least or the greatest value, or is
bitwise, it stops once the slot is *saturated*: once it holds what all the superstep's messages come to. In ordered work
a slot that has had such a message is skipped. So a search works bottom-up without saying so.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from bsp.graph.arrays import owner_of
from bsp.jit import Routine
from bsp.jit.primitives import advance, bit_count, either, first_bit, has_bit, on_stack, pointer_like, prefetch, set_bit
from bsp.vertex.combiners import First
from bsp.vertex.compiled.delivery.accepting import is_better_function
from bsp.vertex.compiled.frame import Frame, TaskCounts
from bsp.vertex.compiled.program import CompiledProgram
from bsp.vertex.compiled.values import combine_function, prefetching

_NO_TASK, _NO_STARTS = TaskCounts(), (0,) * 64
SAMPLES, _LONGEST_SAMPLE = 64, 128
CLEARED_AT_ONCE = 256
"""How many words of the bitmap of senders one task covers."""
_GROUP_BITS = 2
_GROUP = 1 << _GROUP_BITS
_AHEAD = 192
"""How many edges ahead their senders' numbers are prefetched."""


class SlotReader(NamedTuple):
    """What a task reads each slot's messages from. Pointers by key are advanced to the lists' first."""

    senders: Any
    last: Any
    sent: Any
    all_sent: Any
    outgoing: Any
    saturated: Any


def marking(compiled: CompiledProgram) -> Routine:
    """Sets the bits of a task's senders. If slots may saturate, it also combines their messages."""
    may_saturate, combine, notes_empty = compiled.may_saturate, _saturating_combiner(compiled), reads_all(compiled)
    empty = compiled.operations.unit if may_saturate or notes_empty else None

    @Routine
    def mark(frame: Frame, task: int, thread: int) -> None:
        senders, sent = advance(frame.senders, frame.direction_count * frame.frontier.task_starts[task]), frame.sent
        count = pointer_like(frame.task_counts, _NO_TASK)[task].senders
        total, has_empty = empty, False
        for position in range(count):
            set_bit(sent, senders[position])
            if may_saturate or notes_empty:
                message = pointer_like(frame.outgoing, empty)[senders[position]]
                has_empty |= message == empty
                if may_saturate:
                    total = combine(total, message)
        if has_empty:
            frame.step.has_empty_message = True
        if may_saturate:
            pointer_like(frame.saturated, empty)[1 + task] = total

    return mark


def reads_all(compiled: CompiledProgram) -> bool:
    """Whether a pull reads a message from every vertex, as an empty one changes nothing. It then needs `clearing`."""
    is_plain = not compiled.array and not compiled.has_edge_function
    return bool(is_plain and compiled.combiner and compiled.combiner.empty_is_neutral)


def clearing(compiled: CompiledProgram) -> Routine:
    """Gives an empty message to each vertex that has not sent one."""
    empty = compiled.operations.unit

    @Routine
    def clear_unsent(frame: Frame, task: int, thread: int) -> None:
        outgoing, words = pointer_like(frame.outgoing, empty), frame.direction_count * frame.stride // 64
        for word in range(task * CLEARED_AT_ONCE, min((task + 1) * CLEARED_AT_ONCE, words)):
            own, unsent = advance(outgoing, 64 * word), ~frame.sent[word]
            for bit in range(64 if unsent else 0):
                own[bit] = either(unsent >> bit & 1 != 0, empty, own[bit])

    return clear_unsent


def sampling(compiled: CompiledProgram) -> Routine:
    """For a pull that may stop early. How soon it does depends on where the senders lie, so a sample must tell."""
    empty, may_saturate, open_slots = compiled.operations.unit, compiled.may_saturate, _opening(compiled)
    combine = _saturating_combiner(compiled)

    @Routine
    def sample_pull(frame: Frame) -> None:
        """Combine the tasks' messages, and estimate the shares of the edges that are open and that would be read."""
        step, saturated, open_edges, read_edges = frame.step, empty, 0, 0
        if may_saturate:
            totals = pointer_like(frame.saturated, empty)
            for task in range(frame.frontier.tasks):
                saturated = combine(saturated, totals[1 + task])
            totals[0] = saturated
        lists = frame.lists[step.directions]
        for sample in range(SAMPLES):
            edge = (2 * sample + 1) * lists.count // (2 * SAMPLES)
            slot = owner_of(advance(lists.offsets, 1), frame.slot_count, edge)
            if open_slots(frame, lists, slot >> 6, saturated) >> (slot & 63) & 1:
                earlier, has_stopped = max(lists.offsets[slot], edge - _LONGEST_SAMPLE), False
                while earlier < edge and not has_stopped:
                    key, earlier = lists.first_key + lists.senders[earlier], earlier + 1
                    has_stopped = step.all_sent or has_bit(frame.sent, key)
                    if may_saturate:
                        has_stopped = has_stopped and pointer_like(frame.outgoing, empty)[key] == saturated
                open_edges, read_edges = open_edges + 1, read_edges + (not has_stopped)
        step.open_share, step.read_share = (open_edges + 0.5) / SAMPLES, (read_edges + 0.5) / SAMPLES

    return sample_pull


def _saturating_combiner(compiled: CompiledProgram) -> Any:
    """None for any other program, so that all those share one routine."""
    return combine_function(compiled.combiner) if compiled.combiner and compiled.may_saturate else None


def puller(compiled: CompiledProgram) -> Routine:
    make_program, unbox, unit = compiled.edge_struct, compiled.edge_unboxer, compiled.operations.unit
    read_row, at, is_combined = _row_reader(compiled), compiled.operations.at, bool(compiled.combiner)
    is_ordered, is_better, may_saturate = compiled.is_ordered, is_better_function(compiled), compiled.may_saturate
    is_array, size = bool(compiled.array), getattr(compiled.array, "size", 1)
    stops_at_first, open_slots = isinstance(compiled.combiner, First), _opening(compiled)
    find_first_senders = _first_sender_finder(compiled)

    @Routine
    def pull(frame: Frame, task: int, thread: int) -> None:
        lists, inbox, lane = frame.lists[frame.step.directions], frame.inbox, frame.lanes[thread]
        program, values = make_program(unbox(frame.edge_parameters)), pointer_like(inbox.values, unit)
        saturated = pointer_like(frame.saturated, unit)[0] if may_saturate else unit
        reading = SlotReader(
            lists.senders,
            lists.count - 1,
            advance(frame.sent, lists.first_key // 64),
            frame.step.all_sent,
            advance(pointer_like(frame.outgoing, unit), lists.first_key * size),
            saturated,
        )
        offsets, total, repeats, delivered = lists.offsets, on_stack(unit), 0, 0
        starts, filled = pointer_like(on_stack(_NO_STARTS), 0), offsets[64 * lists.cuts[task]]
        stops_early, end = 2 * frame.step.read_share < frame.step.open_share, lists.cuts[task + 1]
        is_bottom_up = stops_at_first or (may_saturate and stops_early)
        following = open_slots(frame, lists, lists.cuts[task], saturated)
        for word in range(lists.cuts[task], end):
            unread, heard = following, 0
            following = open_slots(frame, lists, word + 1, saturated) if word + 1 < end else 0
            if is_bottom_up:
                unread = find_first_senders(reading, advance(offsets, 64 * word), unread, following, starts)
            while unread:
                bit = first_bit(unread)
                unread &= unread - 1
                slot = 64 * word + bit
                row = starts[bit] if is_bottom_up else offsets[slot], offsets[slot + 1]
                if is_ordered:
                    count = read_row(frame, lane, program, reading, row, total)
                    if count and is_better(total[0], values[slot] if has_bit(inbox.seen, slot) else unit):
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


def _opening(compiled: CompiledProgram) -> Callable[..., int]:
    """A function that gives the slots of a word that the superstep's messages could change."""
    is_better, empty = is_better_function(compiled), compiled.operations.unit

    def unfinished(frame: Frame, lists: Any, word: int, saturated: Any) -> int:
        return lists.reached[word] & ~frame.frontier.finished[word]

    def improvable(frame: Frame, lists: Any, word: int, saturated: Any) -> int:
        best, settled = advance(pointer_like(frame.inbox.values, empty), 64 * word), 0
        for bit in range(64 if frame.inbox.seen[word] else 0):
            settled |= (not is_better(saturated, best[bit])) << bit
        return lists.reached[word] & ~(settled & frame.inbox.seen[word])

    return improvable if compiled.is_ordered and compiled.may_saturate else unfinished


def _first_sender_finder(compiled: CompiledProgram) -> Callable[..., int]:
    prefetch_value = prefetching(compiled.message.type)

    def find_first_senders(reading: SlotReader, offsets: Any, unread: int, following: int, starts: Any) -> int:
        """Note where each of a word's rows first has a message, and return those that have any.

        Rows that end early follow no pattern, so the next word's rows and this one's messages are prefetched.
        """
        while following:
            start = offsets[64 + first_bit(following)]
            following &= following - 1
            prefetch(reading.senders, start)
            prefetch(reading.senders, start + 16)
        found = 0
        while unread:
            bit = first_bit(unread)
            unread &= unread - 1
            for edge in range(offsets[bit], offsets[bit + 1]):
                if reading.all_sent or has_bit(reading.sent, reading.senders[edge]):
                    prefetch_value(reading.outgoing, reading.senders[edge])
                    starts[bit], found = edge, found | 1 << bit
                    break
        return found

    return find_first_senders


def _row_reader(compiled: CompiledProgram) -> Callable[..., int]:
    """A function that combines or lists one slot's messages at a pointer. It returns 0 if there are none; and
    otherwise, without a combiner, their count."""
    (empty, at, put, fold), crossed = compiled.operations, _crossing_in_lists(compiled)
    is_combined, stops_at_first = bool(compiled.combiner), isinstance(compiled.combiner, First)
    prefetch_value, ahead = prefetching(compiled.message.type), 8 if compiled.array else _AHEAD
    may_saturate, is_array, is_ordered = compiled.may_saturate, bool(compiled.array), compiled.is_ordered

    def read_any(frame: Frame, lane: Any, program: Any, reading: SlotReader, row: Any, into: Any) -> int:
        count = 0
        for edge in range(row[0], row[1]):
            if not stops_at_first:
                later = reading.senders[min(edge + ahead, reading.last)]
                if not is_array or reading.all_sent or has_bit(reading.sent, later):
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

    def read_all(frame: Frame, lane: Any, program: Any, reading: SlotReader, row: Any, into: Any) -> int:
        """Which vertices have sent cannot be predicted, so the others' empty messages are read too. Nor can a row's
        length, so it is read in groups, and the last is padded."""
        senders, outgoing, into[0], is_heard = reading.senders, reading.outgoing, empty, is_ordered or reading.all_sent
        later, (start, end) = advance(senders, _AHEAD if row[1] + _AHEAD <= reading.last else 0), row
        for group in range((end - start) >> _GROUP_BITS):
            for edge in range(_GROUP):
                prefetch(outgoing, later[start + _GROUP * group + edge])
                message = outgoing[senders[start + _GROUP * group + edge]]
                fold(into, 0, True, message)
                is_heard |= message != empty
            if may_saturate and is_heard and into[0] == reading.saturated:
                return 1
        rest = end - (end - start & _GROUP - 1)
        for step in range(_GROUP - 1):
            edge = min(rest + step, end - 1)
            prefetch(outgoing, later[edge])
            message = either(rest + step < end, outgoing[senders[edge]], empty)
            fold(into, 0, True, message)
            is_heard |= message != empty
        if frame.step.has_empty_message and not is_heard:
            for edge in range(start, end):
                is_heard |= has_bit(reading.sent, senders[edge])
        return 1 if is_heard else 0

    return read_all if reads_all(compiled) else read_any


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
