"""The kernel that runs the active vertices. `compute` is inlined into it, so a vertex costs no call."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bsp.jit import Kernel, Struct, kernel
from bsp.jit.primitives import advance, borrow, on_stack, pointer_like, prefetch, sequence, span, unowned, view
from bsp.vertex.compiled.array_values import copy_items
from bsp.vertex.compiled.handle import CURRENT_SUPERSTEP, CURRENT_VERTEX, Broadcasts, Direction, vertex_struct
from bsp.vertex.compiled.program import OUT, CompiledProgram
from bsp.vertex.program import Halting
from bsp.vertex.values import ArrayType


class Frame(NamedTuple):
    """The arrays that the loop works on."""

    first: int
    num_vertices: int
    state: tuple[np.ndarray, ...]
    awake: np.ndarray
    still_awake: np.ndarray
    present: np.ndarray
    """Whether each vertex has messages."""
    ranges: np.ndarray
    """Without a combiner, where each vertex's messages begin and end."""
    out_side: Any
    in_side: Any
    outbox: np.ndarray
    fault: np.ndarray
    totals: np.ndarray
    """The aggregators as a record, followed by a record of their rounding errors."""
    contributed: np.ndarray
    array_totals: tuple[np.ndarray, ...]
    """For each aggregator that is an array: its total, its rounding errors, and room for a contribution."""
    changes: np.ndarray
    removed: np.ndarray


class LoopOutcome(NamedTuple):
    """What `run_vertices` returns, as a plain tuple."""

    unfinished: int
    """How many vertices did not vote to halt."""
    out_senders: int
    out_edges: int
    in_senders: int
    in_edges: int

    def broadcasts(self, direction: int) -> tuple[int, int]:
        """How many vertices sent one value to all their neighbours in this direction, and over how many edges."""
        return (self.out_senders, self.out_edges) if direction == OUT else (self.in_senders, self.in_edges)


def vertex_loop(compiled: CompiledProgram) -> Kernel:
    program = compiled.program
    compute, empty, combined = compiled.compute, compiled.empty, compiled.combiner is not None
    everyone_runs, has_state = program.halting is Halting.UNANIMOUS, bool(program.state.fields)
    ordered, may_remove = compiled.ordered, compiled.usage.removes_vertices
    is_in_place, (take, finish) = combined and not compiled.array, _taking(compiled)
    make_program, make_vertex = compiled.struct, vertex_struct(compiled)
    make_aggregated = Struct("v.aggregated", tuple(program.aggregators.fields))
    make_shared = Struct("v.shared", tuple(program.shared.fields))
    # The extra item keeps these tuples from being empty.
    no_totals = (
        *(
            field.type.exact(field.initial) if not field.shape else False
            for field in program.aggregators.fields.values()
        ),
        False,
    )
    no_contributions = (False,) * len(no_totals)

    def typed(side: Any) -> Any:
        return Direction(*side[:-1], pointer_like(side.outgoing, empty))  # type: ignore[call-arg]

    def prefetch_vertex(frame: Any, messages: Any, side: Any, index: Any) -> None:
        prefetch(side.starts, index)
        if is_in_place:
            prefetch(messages, index)
            prefetch(frame.present, index) if ordered else prefetch(side.outgoing, index)
        if has_state:
            prefetch(frame.state[0], index)

    @kernel
    def run_vertices(
        arrays: Frame, inbox: np.ndarray, frontier: np.ndarray, count: int, superstep: int, constants: Any
    ) -> tuple[int, ...]:
        """Run the `frontier`, or if that is empty all `count` vertices."""
        frame, messages, listed = borrow(arrays), pointer_like(inbox, empty), borrow(frontier)
        parameters, aggregated_values, shared_values = unowned(constants)
        self, aggregated, shared = (
            make_program(parameters),
            make_aggregated(aggregated_values),
            make_shared(shared_values),
        )
        forward, backward = (
            Broadcasts(on_stack(0), on_stack(0), on_stack(False)),
            Broadcasts(on_stack(0), on_stack(0), on_stack(False)),
        )
        out, into = (typed(frame.out_side), forward), (typed(frame.in_side), backward)
        sums, flags = pointer_like(frame.totals, no_totals), pointer_like(frame.contributed, no_contributions)
        voted, contributed, totals, errors = on_stack(False), on_stack(flags[0]), on_stack(sums[0]), on_stack(sums[1])
        frame.fault[CURRENT_SUPERSTEP], unfinished = superstep, 0
        for position in range(count):
            index = np.int64(listed[position]) if len(frontier) else position
            ahead = np.int64(listed[min(position + 12, count - 1)]) if len(frontier) else position + 192
            prefetch_vertex(frame, messages, out[0], ahead)
            has_messages = frame.present[index]
            frame.fault[CURRENT_VERTEX] = index
            frame.present[index] = voted[0] = forward.by_this_vertex[0] = backward.by_this_vertex[0] = False
            incoming = take(messages, frame.ranges, index, has_messages)
            public = frame.first + index, superstep, frame.num_vertices, has_messages, aggregated, shared
            private = index, frame.state, out, into, frame.outbox, frame.fault, voted, totals, errors, contributed
            if may_remove and frame.removed[index]:
                voted[0] = True
            else:
                compute(self, make_vertex(public + private + (frame.array_totals, frame.changes)), incoming)
            finish(messages, index)
            if ordered:  # its worker clears the flags beforehand, which spares a cache miss here
                if not voted[0]:
                    frame.awake[index] = True
            elif not everyone_runs:
                frame.awake[index] = not voted[0]
                frame.still_awake[unfinished] = index
            unfinished += not voted[0]
        frame.fault[CURRENT_VERTEX] = -1
        sums[0], sums[1], flags[0] = totals[0], errors[0], contributed[0]
        return unfinished, forward.senders[0], forward.edges[0], backward.senders[0], backward.edges[0]

    return run_vertices


def _taking(compiled: CompiledProgram) -> tuple[Callable[..., Any], Callable[..., None]]:
    """How a vertex's `incoming` is taken from the inbox, and what is left to do when `compute` has returned."""
    if compiled.array:
        return _taking_arrays(compiled, compiled.array)
    empty = compiled.empty

    def take_combined(messages: Any, ranges: Any, index: int, has_messages: bool) -> Any:
        message = messages[index]
        messages[index] = empty
        return message

    def take_listed(messages: Any, ranges: Any, index: int, has_messages: bool) -> Any:
        start, stop = _take_range(ranges, index)
        return span(messages, start, stop)

    def read_best(messages: Any, ranges: Any, index: int, has_messages: bool) -> Any:
        return messages[index] if has_messages else empty

    return read_best if compiled.ordered else take_combined if compiled.combiner else take_listed, _nothing


def _taking_arrays(compiled: CompiledProgram, kind: ArrayType) -> tuple[Callable[..., Any], Callable[..., None]]:
    shape, size, zero, blank = kind.shape, kind.size, kind.dtype.type(0), compiled.program.message.empty.ravel()

    def lend_combined(inbox: Any, ranges: Any, index: int, has_messages: bool) -> Any:
        return view(advance(pointer_like(inbox, zero), index * size), shape, True)

    def reset(inbox: Any, index: int) -> None:
        copy_items(advance(pointer_like(inbox, zero), index * size), borrow(blank), size)

    def take_rows(inbox: Any, ranges: Any, index: int, has_messages: bool) -> Any:
        start, stop = _take_range(ranges, index)
        return view(advance(pointer_like(inbox, zero), start * size), (stop - start,) + shape, False)  # noqa: RUF005

    def take_ragged(inbox: Any, ranges: Any, index: int, has_messages: bool) -> Any:
        start, stop = _take_range(ranges, index)
        return sequence(_vector_at, (advance(inbox, start), pointer_like(inbox, zero)), stop - start)

    return (lend_combined, reset) if compiled.combiner else (take_ragged if kind.is_ragged else take_rows, _nothing)


def _take_range(ranges: Any, index: int) -> tuple[int, int]:
    start, stop = ranges[2 * index], ranges[2 * index + 1]
    ranges[2 * index] = ranges[2 * index + 1] = 0
    return start, stop


def _vector_at(source: Any, position: int) -> np.ndarray:
    extents, items = source
    start, length, _ = extents[position]
    return span(items, start, start + length)


def _nothing(messages: Any, index: int) -> None:
    pass
