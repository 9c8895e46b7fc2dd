"""The routine that runs one task's vertices. `compute` is inlined into it, so a vertex costs no call.

It is the only routine that every new program must compile. A plan has one for each step.
"""

from collections.abc import Callable
from typing import Any

from bsp.graph.arrays import owner_of
from bsp.jit import Routine
from bsp.jit.primitives import (
    advance,
    bit_count,
    borrow,
    either,
    first_bit,
    on_stack,
    pointer_like,
    pointers_like,
    prefetch,
    sequence,
    span,
    view,
)
from bsp.vertex.compiled import handle
from bsp.vertex.compiled.aggregators import flag_bytes
from bsp.vertex.compiled.frame import Frame, TaskCounts
from bsp.vertex.compiled.handle import FINISHED, REMOVED, VOTED, Keeping, Row, TaskTotals
from bsp.vertex.compiled.lists import values_in
from bsp.vertex.compiled.program import CompiledProgram
from bsp.vertex.compiled.values import copy_items
from bsp.vertex.values import ArrayType

_AHEAD = 24
"""How many words of the frontier ahead its vertices are prefetched."""


def vertex_loop(compiled: CompiledProgram, step: str, arriving: CompiledProgram | None) -> Routine:
    """`arriving` has the declaration of `incoming`, if the step takes that."""
    method, make_vertex = compiled.struct.attributes[step], handle.vertex_struct(compiled)
    compute = method if arriving else lambda self, v, incoming: method(self, v)
    make_program, unbox = compiled.struct, compiled.unboxer
    make_aggregated, no_totals = compiled.aggregated.struct, compiled.aggregated.scalars
    make_shared, no_shared = compiled.shared.struct, compiled.shared.scalars
    no_flags, no_errors = (False,) * (len(compiled.aggregators) + 1), _zeros(no_totals)
    totals_at = flag_bytes(len(compiled.aggregators))
    errors_at, has_totals = totals_at + compiled.aggregated.dtype.itemsize, bool(compiled.aggregators)
    state_items = tuple(field.type.dtype.type(0) for field in compiled.state_fields.values())
    read_items = tuple(compiled.state_fields[name].type.dtype.type(0) for name in getattr(compiled.reads, "fields", ()))
    unit, sends_scalars = compiled.operations.unit, bool(compiled.combiner and not compiled.array)
    take, arriving_unit = (_taking(arriving), arriving.operations.unit) if arriving else (_take_nothing, 0)
    takes_scalars = bool(arriving and arriving.combiner and not arriving.array)
    uses_parts, direction_count, has_state = compiled.uses_parts, len(compiled.directions), bool(state_items)
    is_unanimous, is_ordered = compiled.is_unanimous, compiled.is_ordered
    may_finish, may_remove = compiled.may_finish, compiled.may_remove

    @Routine
    def run_vertices(frame: Frame, task: int, thread: int) -> None:
        lane, frontier, inbox = frame.lanes[thread], frame.frontier, frame.inbox
        self, state = make_program(unbox(frame.parameters)), pointers_like(frame.state, state_items)
        values = frame.totals.aggregated
        aggregated = make_aggregated(pointer_like(values, no_totals)[0] + (values,))
        shared = make_shared(pointer_like(frame.shared, no_shared)[0] + (frame.shared,))
        row = advance(frame.totals.partials, task * frame.totals.row_bytes)
        totals = TaskTotals(row, on_stack(no_flags), on_stack(no_totals), on_stack(no_errors))
        senders = advance(frame.senders, direction_count * frontier.task_starts[task])
        outgoing, messages = pointer_like(frame.outgoing, unit), pointer_like(frame.arrived.values, arriving_unit)
        readable = pointers_like(frame.readable.columns, read_items), frame.readable
        kept = Keeping(outgoing, senders, frame.stride, on_stack(0), (on_stack(0), on_stack(0)))
        out = Row(frame.out_side.offsets, frame.out_side.parts[0])
        into = Row(frame.in_side.offsets, frame.in_side.parts[0])
        first, superstep, num_vertices, status = frame.first, frame.step.number, frame.num_vertices, on_stack(0)
        part_start = part_end = unvoted = lane.listed = 0
        first_entry, last = lane.outbox.used, frontier.length - 1

        for position in range(frontier.cuts[task], frontier.cuts[task + 1]):
            ahead = min(position + _AHEAD, last)
            ahead = 64 * frontier.words[ahead] + first_bit(frontier.due[ahead] | 1 << 62)
            prefetch(out.offsets, ahead)
            if takes_scalars:
                prefetch(messages, ahead)
            if sends_scalars:
                prefetch(outgoing, ahead)
            if has_state:
                prefetch(state[0], ahead)

            word, due = frontier.words[position], frontier.due[position]
            heard = unrun = due
            if not frontier.all_have_messages:
                heard &= inbox.present[word]
                inbox.present[word] ^= heard
            awake = finished = 0
            while unrun:
                bit = first_bit(unrun)
                unrun &= unrun - 1
                lane.vertex = index = 64 * word + bit
                if uses_parts and not part_start <= index < part_end:
                    part = owner_of(advance(frame.bounds, 1), frame.part_count, index)
                    part_start, part_end = frame.bounds[part], frame.bounds[part + 1]
                    out = Row(out.offsets, frame.out_side.parts[part])
                    into = Row(into.offsets, frame.in_side.parts[part])
                has_messages, status[0] = heard >> bit & 1 != 0, 0
                public = first + index, superstep, num_vertices, has_messages, aggregated, shared
                v = make_vertex(public + (index, state, out, into, lane, status, kept, totals, readable))  # noqa: RUF005
                compute(self, v, take(frame, messages, index, has_messages))
                awake |= (~status[0] & VOTED) << bit
                if may_finish:
                    finished |= (status[0] & FINISHED) // FINISHED << bit
                if may_remove:
                    frontier.removed[word] |= (status[0] & REMOVED) // REMOVED << bit
            unvoted += bit_count(awake)
            if is_ordered:
                if awake:
                    frontier.awake[word] |= awake
            elif not is_unanimous:
                frontier.awake[word] = awake
            if may_finish:
                frontier.finished[word] |= finished

        lane.vertex = -1
        sent = kept.count[0], kept.edges[0][0], kept.edges[1][0]
        counts = TaskCounts(unvoted, sent[0], sent[1], sent[2], thread, first_entry, lane.listed)
        pointer_like(frame.task_counts, counts)[task] = counts
        if has_totals:
            pointer_like(row, no_flags)[0] = totals.flags[0]
            pointer_like(advance(row, totals_at), no_totals)[0] = totals.values[0]
            pointer_like(advance(row, errors_at), no_errors)[0] = totals.errors[0]

    return run_vertices


def _zeros(example: Any) -> Any:
    if not isinstance(example, tuple):
        return type(example)(0)
    return getattr(example, "_make", tuple)(map(_zeros, example))


def _take_nothing(frame: Frame, messages: Any, index: int, has_messages: bool) -> int:
    return 0


def _taking(compiled: CompiledProgram) -> Callable[..., Any]:
    """How a vertex's `incoming` is taken from the inbox."""
    if compiled.array:
        return _taking_arrays(compiled, compiled.array)
    empty = compiled.operations.unit

    def take_combined(frame: Frame, messages: Any, index: int, has_messages: bool) -> Any:
        return either(has_messages, messages[index * has_messages], empty)

    def take_listed(frame: Frame, messages: Any, index: int, has_messages: bool) -> Any:
        start, stop = _range_of(frame, index, has_messages)
        return span(messages, start, stop)

    return take_combined if compiled.combiner else take_listed


def _taking_arrays(compiled: CompiledProgram, kind: ArrayType) -> Callable[..., Any]:
    shape, size, zero, empty = kind.shape, kind.size, kind.dtype.type(0), compiled.message.empty.ravel()
    no_extent = compiled.listed

    def lend_combined(frame: Frame, items: Any, index: int, has_messages: bool) -> Any:
        if not has_messages:
            copy_items(advance(items, index * size), borrow(empty), size)
        return view(advance(items, index * size), shape, True)

    def take_rows(frame: Frame, items: Any, index: int, has_messages: bool) -> Any:
        start, stop = _range_of(frame, index, has_messages)
        return view(advance(items, start * size), (stop - start,) + shape, False)  # noqa: RUF005

    def vector_at(source: Any, position: int) -> Any:
        extents, item_lists = source
        start, length, number = extents[position]
        return span(values_in(item_lists[number], zero), start, start + length)

    def take_vectors(frame: Frame, items: Any, index: int, has_messages: bool) -> Any:
        start, stop = _range_of(frame, index, has_messages)
        return sequence(vector_at, (advance(pointer_like(items, no_extent), start), frame.arrived_items), stop - start)

    return lend_combined if compiled.combiner else take_vectors if kind.is_ragged else take_rows


def _range_of(frame: Frame, index: int, has_messages: bool) -> tuple[int, int]:
    ranges = frame.arrived.ranges
    return (ranges[2 * index], ranges[2 * index + 1]) if has_messages else (0, 0)
