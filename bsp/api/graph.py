"""A graph that stays loaded on its peers for any number of runs."""

import contextlib
import functools
import inspect
import logging
import os
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bsp.api import checksums, exporting, programs
from bsp.api.arguments import checked_arguments
from bsp.api.programs import Call, ColumnAt
from bsp.api.result import Column, Result
from bsp.api.sources import vertex_source
from bsp.errors import InputError, NotConvergedError, ProgramError
from bsp.graph import loading
from bsp.graph.batches import Source
from bsp.graph.feeding import Feed
from bsp.graph.numbers import NO_VERTEX
from bsp.io.inputs import Inputs
from bsp.io.reading.options import Options
from bsp.io.writing.places import Place, rehearse, require_shared
from bsp.jit.declarations import no_such
from bsp.jit.reach import Reach
from bsp.messages import listing
from bsp.runtime.group import Group
from bsp.runtime.lineage import Coordinator, Kept
from bsp.vertex.checkpoints import Checkpoints
from bsp.vertex.compiled.specialisation import needs_weights
from bsp.vertex.master import Conductor, Superstep
from bsp.vertex.parameters import as_vertices_see_it
from bsp.vertex.program import VertexProgram, validate
from bsp.vertex.supersteps import Mode, run_supersteps

LEAST_DEFAULT_CAP = 10_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunOptions:
    """What applies to every run on a graph, so that an algorithm need not pass it on."""

    interpreted: bool = False
    max_supersteps: int | None = None
    checkpoint_dir: str | os.PathLike[str] | None = None
    checkpoint_every: int | None = None
    progress: Callable[[Superstep], None] | None = None
    at_default_cap: Callable[[Result], None] | None = None
    """Called in place of raising `NotConvergedError`. The command writes the partial result, and exits with 3."""

    def __post_init__(self) -> None:
        _require_positive("max_supersteps", self.max_supersteps)
        _require_positive("checkpoint_every", self.checkpoint_every)
        if self.checkpoint_every and self.checkpoint_dir is None:
            raise InputError("--checkpoint-every needs --checkpoint-dir")


def _require_positive(name: str, count: int | None) -> None:
    if count is not None and count < 1:
        raise InputError(f"{name} must be at least 1, not {count}")


class Graph:
    """Made by `bsp.read`. Close it, or use `with`, to free its actors."""

    def __init__(self, source: Source, inputs: Inputs, reading: Options, group: Group, options: RunOptions) -> None:
        self._inputs, self._group, self._options = inputs, group, options
        self._traits = traits = source.traits
        self._close_group = weakref.finalize(self, group.close)
        self._spent_checkpoints: list[Checkpoints] = []
        try:
            self._checkpoint_dir = None if options.checkpoint_dir is None else Place.of(options.checkpoint_dir)
            if self._checkpoint_dir:
                inputs.refuse_inside(self._checkpoint_dir)
                rehearse(self._checkpoint_dir, in_subfolder=True, copying=False)
                require_shared(self._checkpoint_dir, group)
            started, feed = time.perf_counter(), Feed(source)
            self._resident = group.keep(
                loading.load,
                *(feed.shipped, traits.weighted, traits.undirected),
                checksum=checksums.of_partition,
                coordinator=feed.coordinate,
                name="the graph",
            )
        except BaseException:
            self._close_group()
            raise
        self._negative_weight = feed.findings.negative_weight
        self.load_seconds = time.perf_counter() - started
        self.description = traits.description
        """How the input was read."""
        self.partitions, self.inline = group.count, group.inline
        self.num_vertices: int = sum(part["vertices"] for part in self._resident.results)
        self.num_edges: int = sum(part["edges"] for part in self._resident.results)
        """Directed edges: an undirected one counts twice, unless it is a loop."""
        self.weighted = traits.weighted
        self.ignores_weights = traits.has_weights and not traits.weighted
        """Whether the input has weights that were left unread."""
        self.undirected = traits.undirected
        has_text_ids = any(part["has_text_ids"] for part in self._resident.results)
        self._joining = Options(quotes=reading.quotes, comments=reading.comments, ids="text" if has_text_ids else None)
        self._may_mention_weights = True

    @checked_arguments
    def run(
        self,
        program: "VertexProgram",
        *,
        start: Mapping[str, "Column | Mapping[Any, Any]"] | None = None,
        weighted: bool = True,
        interpreted: bool | None = None,
        max_supersteps: int | None = None,
        default_cap: int | None = None,
    ) -> Result:
        """Run a vertex program until it halts, or meets the cap on supersteps.

        `start` gives state fields their first values, from a column of any result or from a dict by id; a vertex
        without one starts as declared. With `weighted=False` every edge weighs 1.

        A run that meets `max_supersteps`, or the one given to `bsp.read`, which comes first, has `converged == False`.
        Without either, a run that meets `default_cap` raises `NotConvergedError`. That is 10,000 or twice the vertex
        count, whichever is more, unless an algorithm knows better.
        """
        validate(program)
        program, options = as_vertices_see_it(program, self.numbers_of), self._options
        _require_positive("max_supersteps", max_supersteps)
        _require_positive("default_cap", default_cap)
        given_cap = options.max_supersteps or max_supersteps
        cap = given_cap or default_cap or max(LEAST_DEFAULT_CAP, 2 * self.num_vertices)
        self._account_for_weights(used=weighted and needs_weights(type(program)))
        mode = Mode(options.interpreted if interpreted is None else interpreted, weighted and self.weighted)
        columns = {name: self._starting_column(program, name, values) for name, values in (start or {}).items()}
        checkpoints = self._checkpoint_dir and Checkpoints(
            self._checkpoint_dir, options.checkpoint_every, program, mode
        )
        conductor = Conductor(program, self.num_vertices, cap, checkpoints, options.progress, not self.inline)
        arguments, name = (program, mode, columns, self._checkpoint_dir), type(program).__name__
        table = self._keep(run_supersteps, arguments, conductor.coordinate, conductor.replay, f"the result of {name}")
        if checkpoints and conductor.converged:
            self._spent_checkpoints.append(checkpoints)
        aggregated = {key: self._with_ids(program, key, value) for key, value in conductor.aggregated.items()}
        result = Result(self, (exporting.kept_rows, table), True, conductor.converged, conductor.history, aggregated)
        if not result.converged and not given_cap:
            if not options.at_default_cap:
                advice = "Give max_supersteps to go further, or to accept a partial result; see this error's `result`"
                raise NotConvergedError(f"{name} did not converge in {cap:,} supersteps. {advice}", result)
            options.at_default_cap(result)
        return result

    def run_peers(self, program: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Run the peer program `async def program(peer, *arguments)`, and return what each peer returns.

        An argument that is a `Column`, or a dict of them, reaches each peer as its partition's Arrow array.
        """
        programs.require_coroutine(program)
        with self._recording([]):
            return self._run_peers(program, *arguments)

    def compute(self, program: Callable[..., Any], *arguments: Any) -> Result:
        """Like `run_peers`, for a program that returns a dict of columns, with a row for each of its vertices."""
        programs.require_coroutine(program)
        if self.weighted and not Reach(program).names & {"weights", "total_weights", "by_slot"}:
            self._account_for_weights(used=False)
        with self._recording([]) as history:
            table = self._keep(program, arguments)
        return Result(self, (exporting.kept_rows, table), True, history=history)

    def stream(self, program: Callable[..., Any], *arguments: Any) -> Result:
        """Like `run_peers`, for a program that yields dicts of columns. It runs each time that the result is read.

        Every peer must yield as often as the others, and at least once; the columns may be empty.
        """
        if not inspect.isasyncgenfunction(program):
            raise ProgramError("a streaming peer program must be an `async def` function that yields")
        call, tables = self._call(program, arguments)
        return Result(self, (programs.row_batches, call, self._resident, *tables))

    @property
    def vertices(self) -> Result:
        """Each vertex with the values that the input gave it, such as `rank` or `label`."""
        return Result(self, (exporting.kept_rows, self._input_columns), True)

    def join(self, values: Any) -> Result:
        """Line up values with this graph's vertices: a result, a table or file with an id column, or a dict by id.

        Rows for other ids are left out, and a vertex without a row gets empty cells.
        """
        if isinstance(values, Result) and values.graph is self and values._per_vertex:
            return values
        feed = Feed(vertex_source(values, self._joining, copy=not self.inline))
        return Result(self, (exporting.kept_rows, self._keep(programs.joined, (feed.shipped,), feed.coordinate)), True)

    @checked_arguments
    def numbers_of(self, ids: Iterable[Any]) -> np.ndarray:
        """The vertex number of each id. An unknown id is an `InputError`."""
        numbers = self._run_peers(programs.numbers_of, ids := list(ids))[0].copy()
        for unknown in np.flatnonzero(numbers == NO_VERTEX):
            raise InputError(f"the graph has no vertex {ids[unknown]!r}")
        return numbers

    @checked_arguments
    def ids_of(self, numbers: Sequence[int]) -> list[Any]:
        """The id of each vertex number, or None where there is no such vertex."""
        if (wanted := np.array(numbers)).size and (wanted.ndim != 1 or wanted.dtype.kind not in "iu"):
            raise InputError(f"numbers must be a list of integers, not {numbers!r:.60}")
        return self._run_peers(programs.ids_of, wanted.astype(np.int64))[0].to_pylist()

    def require_weights(self) -> None:
        """Raise `InputError` unless the graph has weights and none is negative."""
        self._account_for_weights(used=True)
        if not self.weighted:
            raise InputError("the graph was read without weights")
        if self._negative_weight:
            raise InputError(self._negative_weight)

    @property
    def closed(self) -> bool:
        return not self._close_group.alive

    def close(self) -> None:
        """Free the actors, and delete the checkpoints of the runs that converged."""
        self._close_group()
        while self._spent_checkpoints:
            self._spent_checkpoints.pop().delete()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:  # the results may not have been written, so the next attempt should still resume
            self._spent_checkpoints.clear()
        self.close()

    def __repr__(self) -> str:
        state = "closed" if self.closed else f"{self.partitions} partitions"
        return f"<Graph: {self.num_vertices:,} vertices, {self.num_edges:,} edges, {state}>"

    def _account_for_weights(self, used: bool) -> None:
        """Refuse to count each edge as 1 where a column may have been meant as weights; say once if any go unused."""
        if used and (names := self._traits.unused_numbers):
            raise InputError(
                f"the run reads weights and the input has none, but it has numbers in {listing(names)}. Pass --weight"
                " NAME to use them, or --no-weighted to count each edge as 1 (in Python, weight= or weighted=False)"
            )
        if not used and self.weighted and self._may_mention_weights:
            self._may_mention_weights = False
            log.warning("the graph has weights, and this run ignores them")

    @functools.cached_property
    def _input_columns(self) -> Kept:
        return self._keep(programs.input_columns, ())

    def _run_peers(self, program: Callable[..., Any], *arguments: Any) -> list[Any]:
        call, tables = self._call(program, arguments)
        return self._group.run(programs.returning, call, self._resident, *tables)

    def _keep(
        self,
        program: Callable[..., Any],
        arguments: tuple[Any, ...],
        coordinator: Coordinator | None = None,
        replay: Coordinator | None = None,
        name: str = "a result",
    ) -> Kept:
        call, tables = self._call(program, arguments)
        return self._group.keep(
            programs.per_vertex,
            *(call, self._resident, *tables),
            checksum=checksums.of_rows,
            coordinator=coordinator,
            replay=replay,
            name=name,
        )

    def _call(self, program: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Call, list[Kept]]:
        tables: list[Kept] = []

        def reference(item: Any) -> Any:
            if type(item) is dict and any(isinstance(value, Column) for value in item.values()):
                return {key: reference(value) for key, value in item.items()}
            if not isinstance(item, Column):
                return item
            tables.append(self.join(item.result)._table)
            return ColumnAt(len(tables) - 1, item.name)

        return Call(program, tuple(map(reference, arguments))), tables

    def _starting_column(self, program: VertexProgram, name: str, values: Any) -> Column:
        if name not in program.state.fields:
            raise InputError(no_such("state field", name, program.state.fields))
        if isinstance(values, Column):
            return values
        if not isinstance(values, Mapping):
            raise InputError(f"the start of {name!r} must be a column, such as result['rank'], or a dict by id")
        self.numbers_of(list(values))
        return self.join(values)["value"]

    def _with_ids(self, program: VertexProgram, aggregator: str, value: Any) -> Any:
        kind = program.aggregators.fields[aggregator].type
        if kind.fields:
            items = zip(kind.fields, value, strict=True)
            return kind.declared(*(self.ids_of([item])[0] if field.is_id else item for field, item in items))
        return self.ids_of([value])[0] if kind.is_id else value

    @contextlib.contextmanager
    def _recording(self, history: list[Superstep]) -> Iterator[list[Superstep]]:
        """Account for a peer program's barriers as supersteps, in place of what `history` held."""
        history.clear()
        last = time.perf_counter()

        def record(efforts: list[list[Any]]) -> None:
            nonlocal last
            messages, sizes, seconds = zip(*efforts, strict=True)
            started, last = last, time.perf_counter()
            history.append(Superstep(len(history), 0, 0, sum(messages), sum(sizes), last - started, list(seconds), {}))
            if self._options.progress:
                self._options.progress(history[-1])

        self._group.observer = record
        try:
            yield history
        finally:
            self._group.observer = None
