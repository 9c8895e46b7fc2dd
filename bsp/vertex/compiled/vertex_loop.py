"""The kernel that runs the active vertices. `compute` is inlined into it, so a vertex costs no call."""

from typing import Any, NamedTuple

import numpy as np

from bsp.jit import Kernel, Struct, kernel
from bsp.jit.primitives import borrow, on_stack, pointer_like, prefetch, span, unowned
from bsp.vertex.compiled.handle import CURRENT_SUPERSTEP, CURRENT_VERTEX, Broadcasts, Direction, vertex_struct
from bsp.vertex.compiled.program import OUT, CompiledProgram
from bsp.vertex.program import Halting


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
    ordered = compiled.ordered
    make_program, make_vertex = compiled.struct, vertex_struct(compiled)
    make_aggregated = Struct("v.aggregated", tuple(program.aggregators.fields))
    make_shared = Struct("v.shared", tuple(program.shared.fields))
    # The extra item keeps these tuples from being empty.
    no_totals = (*(field.type.exact(field.initial) for field in program.aggregators.fields.values()), False)
    no_contributions = (False,) * len(no_totals)

    def take_combined(messages: Any, ranges: Any, index: Any, has_messages: bool) -> Any:
        message = messages[index]
        messages[index] = empty
        return message

    def take_listed(messages: Any, ranges: Any, index: Any, has_messages: bool) -> Any:
        listed = span(messages, ranges[2 * index], ranges[2 * index + 1])
        ranges[2 * index] = ranges[2 * index + 1] = 0
        return listed

    def read_best(messages: Any, ranges: Any, index: Any, has_messages: bool) -> Any:
        return messages[index] if has_messages else empty

    take = read_best if ordered else take_combined if combined else take_listed

    def typed(side: Any) -> Any:
        return Direction(*side[:-1], pointer_like(side.outgoing, empty))  # type: ignore[call-arg]

    def prefetch_vertex(frame: Any, messages: Any, side: Any, index: Any) -> None:
        prefetch(side.offsets, index)
        if combined:
            prefetch(messages, index)
            prefetch(side.outgoing, index)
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
            public = frame.first + index, superstep, frame.num_vertices, has_messages, aggregated, shared
            private = index, frame.state, out, into, frame.outbox, frame.fault, voted, totals, errors, contributed
            compute(self, make_vertex(public + private), take(messages, frame.ranges, index, has_messages))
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
