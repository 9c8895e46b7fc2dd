"""A program's routines, each of which is made and compiled when a run first needs it.

They are kept for later runs of the same code, since finding them again by their digests takes longer than a small run.
"""

import functools
from collections.abc import Sequence
from typing import Any

from bsp.jit import Routine
from bsp.jit.dependencies import Dependencies
from bsp.lazy import cached_property
from bsp.vertex.combiners import Combine, Messages
from bsp.vertex.compiled import aggregators, columns, frontier, loop
from bsp.vertex.compiled.columns import CompiledColumns
from bsp.vertex.compiled.delivery import accepting, emitting, pull, push, tiled
from bsp.vertex.compiled.ordered import batches
from bsp.vertex.compiled.program import BothParameters, CompiledProgram
from bsp.vertex.compiled.vertex_loop import vertex_loop
from bsp.vertex.program import edge_fields, is_ordered
from bsp.vertex.worker import Job

_MOST_KEPT = 64
_kept: dict[tuple[Any, ...], "Routines"] = {}


class Routines:
    def __init__(self, compiled: CompiledProgram) -> None:
        self.compiled = compiled

    @cached_property
    def always_needed(self) -> list[Routine]:
        """Those that take longest to compile come first."""
        ordered = self.batches if self.compiled.is_ordered else ()
        return [self.run_vertices, loop.run_supersteps, *ordered, *self.merges, frontier.find, frontier.cut_tasks]

    @cached_property
    def run_vertices(self) -> Routine:
        return vertex_loop(self.compiled)

    @cached_property
    def merges(self) -> list[Routine]:
        return [aggregators.merging(combiner) for combiner in self.compiled.aggregators.values()]

    @cached_property
    def emit_kept(self) -> Routine:
        return emitting.emitter(self.compiled, is_listed=False)

    @cached_property
    def emit_listed(self) -> Routine:
        return emitting.emitter(self.compiled, is_listed=True)

    @cached_property
    def sort_piece(self) -> Routine:
        return push.piece_sorter(self.compiled.listed)

    @cached_property
    def accept(self) -> Routine:
        return accepting.accepter(self.compiled)

    @cached_property
    def drop_worse(self) -> Routine:
        return accepting.dropping_worse(self.compiled)

    @cached_property
    def mark(self) -> Routine:
        return pull.marking(self.compiled)

    @cached_property
    def clear_unsent(self) -> Routine | None:
        return pull.clearing(self.compiled) if pull.reads_all(self.compiled) else None

    @cached_property
    def sample_pull(self) -> Routine:
        return pull.sampling(self.compiled)

    @cached_property
    def pull(self) -> Routine:
        return pull.puller(self.compiled)

    @cached_property
    def pull_tiles(self) -> Routine:
        return tiled.tile_puller(self.compiled)

    @cached_property
    def batches(self) -> batches.BatchRoutines:
        kind = self.compiled.message.type
        return _batch_routines((kind.fields[0] if kind.fields else kind).dtype)


_batch_routines = functools.cache(batches.batch_routines)


def routines_for(jobs: Sequence[Job], given: BothParameters) -> Routines:
    (program, _, usage, edges, *_), kinds = jobs[0], columns.kinds_of([job.out_edges for job in jobs])
    all_columns, weighted = (*edges.adjacency.columns, *edges.state), edges.weights is not None
    fields = program.state.fields, program.shared.fields, edge_fields(program)
    key = (
        (type(program), usage.digest, program.halting, is_ordered(program), given.of_compute.signature),
        tuple(tuple((name, field.type, field.shape) for name, field in some.items()) for some in fields),
        (
            _declared(program.message),
            *((name, _declared(each)) for name, each in program.aggregators.combiners.items()),
        ),
        (kinds, all_columns, weighted),
    )
    if (routines := _kept.pop(key, None)) is None:
        compiled = CompiledProgram(program, usage, given, CompiledColumns(kinds, all_columns, usage), weighted)
        routines = Routines(compiled)
    _kept[key] = routines  # as the latest
    for old in list(_kept)[:-_MOST_KEPT]:
        _kept.pop(old, None)
    return routines


def _declared(messages: Messages) -> tuple[Any, ...]:
    operation = Dependencies((messages.operation, messages.empty)).digest if isinstance(messages, Combine) else None
    return type(messages), messages.type, operation
