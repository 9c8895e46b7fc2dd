"""A program's routines, each of which is made and compiled when a run first needs it.

They are kept for later runs of the same code, since finding them again by their digests takes longer than a small run.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from bsp.jit import Routine
from bsp.jit.dependencies import Dependencies
from bsp.lazy import cached_property
from bsp.vertex.combiners import Combine, Messages
from bsp.vertex.compiled import aggregators, columns, frontier, loop
from bsp.vertex.compiled.columns import CompiledColumns
from bsp.vertex.compiled.ordered import batches
from bsp.vertex.compiled.program import BothParameters, CompiledProgram
from bsp.vertex.compiled.vertex_loop import vertex_loop
from bsp.vertex.program import cannot_emit, edge_fields, emitted_fields, is_ordered
from bsp.vertex.steps import COMPUTE
from bsp.vertex.worker import Job

_MOST_KEPT = 64
_kept: dict[tuple[Any, ...], "Routines"] = {}


class Routines:
    """For the steps that send one declaration of messages."""

    def __init__(self, compiled: CompiledProgram) -> None:
        self.compiled, self._declared = compiled, declared(compiled.message)
        self._made: dict[tuple[Any, ...], Routine] = {}

    def of(self, make: Callable[..., Routine], **options: bool) -> Routine:
        """`make(compiled, **options)`, which is called once."""
        if (key := (make, *options.items())) not in self._made:
            self._made[key] = make(self.compiled, **options)
        return self._made[key]

    @cached_property
    def always_needed(self) -> list[Routine]:
        """Those that take longest to compile come first."""
        own = [self.run_vertices(COMPUTE, self)] if COMPUTE in self.compiled.steps else []
        ordered = self.batches if self.compiled.is_ordered else ()
        return [*own, loop.run_supersteps, *ordered, *self.merges, frontier.find, frontier.cut_tasks]

    def run_vertices(self, step: str, arriving: "Routines | None") -> Routine:
        """`arriving` are those of the messages that the step takes, if it takes any."""
        if (key := (step, arriving and arriving._declared)) not in self._made:
            self._made[key] = vertex_loop(self.compiled, step, arriving.compiled if arriving else None)
        return self._made[key]

    @cached_property
    def merges(self) -> list[Routine]:
        return [aggregators.merging(combiner) for combiner in self.compiled.aggregators.values()]

    @cached_property
    def batches(self) -> batches.BatchRoutines:
        kind = self.compiled.message.type
        return _batch_routines((kind.fields[0] if kind.fields else kind).dtype)


_batch_routines = functools.cache(batches.batch_routines)


def routines_for(jobs: Sequence[Job], given: BothParameters, message: Messages) -> Routines:
    (program, _, usage, edges, *_), kinds = jobs[0], columns.kinds_of([job.out_edges for job in jobs])
    all_columns, weighted = (*edges.adjacency.columns, *edges.state), edges.weights is not None
    fields = program.state.fields, program.shared.fields, edge_fields(program), emitted_fields(program) or {}
    key = (
        (type(program), usage.digest, program.halting, is_ordered(program), given.of_compute.signature),
        tuple(tuple((name, field.type, field.shape) for name, field in some.items()) for some in fields),
        tuple((name, declared(each)) for name, each in program.aggregators.combiners.items()),
        (declared(message), cannot_emit(program), kinds, all_columns, weighted),
    )
    if (routines := _kept.pop(key, None)) is None:
        own_columns = CompiledColumns(kinds, all_columns, usage)
        routines = Routines(CompiledProgram(program, usage, given, own_columns, message, weighted))
    _kept[key] = routines  # as the latest
    for old in list(_kept)[:-_MOST_KEPT]:
        _kept.pop(old, None)
    return routines


def declared(messages: Messages) -> tuple[Any, ...]:
    """Equal for two declarations that mean the same."""
    operation = Dependencies((messages.operation, messages.empty)).digest if isinstance(messages, Combine) else None
    return type(messages), messages.type, operation
