"""`Graph`: the user's handle to a loaded graph, which starts vertex and peer programs and wraps their results."""

import functools
import inspect
import logging
import os
import time
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from bsp.api import checksums, programs
from bsp.api.arguments import checked_arguments
from bsp.api.programs import Call, ColumnAt
from bsp.api.result import Column, Result
from bsp.api.rows import ResultRows
from bsp.api.runner import Runner
from bsp.api.sources import vertex_source
from bsp.errors import InputError, NotConvergedError, ProgramError
from bsp.graph import loading
from bsp.graph.batches import Source
from bsp.graph.ingest import Ingest
from bsp.graph.numbers import NO_VERTEX
from bsp.io.inputs import Inputs
from bsp.io.reading.options import IdKind, Options
from bsp.io.writing.locations import Location, rehearse, require_shared
from bsp.jit.dependencies import Dependencies
from bsp.messages import listing, no_such
from bsp.runtime.group import Group
from bsp.runtime.lineage import DistributedValue
from bsp.vertex.checkpoints import Checkpoints
from bsp.vertex.compiled.program import needs_weights
from bsp.vertex.coordinator import SuperstepCoordinator
from bsp.vertex.parameters import as_vertices_see_it
from bsp.vertex.program import VertexProgram, validate
from bsp.vertex.stats import Superstep
from bsp.vertex.supersteps import Mode, run_supersteps

LEAST_DEFAULT_CAP = 10_000
GraphResult: TypeAlias = Result["Graph"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunOptions:
    """What applies to every run on a graph, so that an algorithm need not pass it on."""

    interpreted: bool = False
    max_supersteps: int | None = None
    checkpoint_dir: str | os.PathLike[str] | None = None
    checkpoint_every: int | None = None
    progress: Callable[[Superstep], None] | None = None

    def __post_init__(self) -> None:
        _require_positive("max_supersteps", self.max_supersteps)
        _require_positive("checkpoint_every", self.checkpoint_every)
        if self.checkpoint_every and self.checkpoint_dir is None:
            raise InputError("--checkpoint-every needs --checkpoint-dir")


def _require_positive(name: str, count: int | None) -> None:
    if count is not None and count < 1:
        raise InputError(f"{name} must be at least 1, not {count}")


class Graph:
    """A graph that stays loaded on its peers for any number of runs. `bsp.read` makes one.

    It is for one thread at a time, and stays usable after an exception in a program. Close it, or use `with`.

    Example:
        >>> graph.num_vertices, graph.num_edges, graph.weighted
        (4, 4, False)
    """

    def __init__(self, source: Source, inputs: Inputs, reading: Options, group: Group, options: RunOptions) -> None:
        self._options, self._traits = options, (traits := source.traits)
        self._close_group = weakref.finalize(self, group.close)
        self._spent_checkpoints: list[Checkpoints] = []
        try:
            self._checkpoint_dir = None if options.checkpoint_dir is None else Location.of(options.checkpoint_dir)
            if self._checkpoint_dir:
                inputs.refuse_inside(self._checkpoint_dir)
                rehearse(self._checkpoint_dir, in_subfolder=True, copying=False)
                require_shared(self._checkpoint_dir, group)
            started, ingest = time.perf_counter(), Ingest(source)
            data = group.keep(
                loading.load,
                *(ingest.shipped, traits.weighted, traits.undirected),
                checksum=checksums.of_partition,
                coordinator=ingest.coordinate,
                name="the graph",
            )
        except BaseException:
            self._close_group()
            raise
        sizes = [loading.PartitionSize(*size) for size in data.results]
        self._runner = Runner(group, data, inputs, options.progress)
        self._negative_weight, self._may_mention_weights = ingest.validation.negative_weight, True
        ids: IdKind | None = "text" if any(size.has_text_ids for size in sizes) else None
        self._joining = Options(quotes=reading.quotes, comments=reading.comments, ids=ids)
        self._on_default_cap: Callable[[GraphResult], None] | None = None
        """Called in place of raising `NotConvergedError`. The command writes the partial result, and exits with 3."""
        self.num_vertices: int = sum(size.vertices for size in sizes)
        """How many vertices it has."""
        self.num_edges: int = sum(size.edges for size in sizes)
        """How many directed edges: an undirected one counts twice, unless it is a loop."""
        self.undirected: bool = traits.undirected
        """Whether each row of the input became an edge in both directions."""
        self.weighted: bool = traits.weighted
        """Whether weights were read."""
        self.ignores_weights: bool = traits.has_weights and not traits.weighted
        """Whether the input has weights that were left unread."""
        self.description: str = traits.description
        """How the input was read."""
        self.load_seconds: float = time.perf_counter() - started
        """How long that took."""
        self.partitions: int = group.count
        """How many peers there are."""
        self.inline: bool = group.inline
        """Whether they run in this process."""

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
    ) -> GraphResult:
        """Run a vertex program until it halts, or meets the cap on supersteps.

        Args:
            program: An instance of a `VertexProgram`.
            start: First values for state fields, by name: a column of any result, or a dict by id. A vertex without
                one starts as declared.
            weighted: If false, every edge weighs 1.
            interpreted: Whether to run it as plain Python. By default, as given to `read`.
            max_supersteps: A cap at which the run ends with `converged == False`. One given to `read` comes first.
            default_cap: Without either of those, the run raises `NotConvergedError` after this many supersteps. By
                default 10,000 or twice the vertex count, whichever is more.

        Returns:
            A row for each vertex, with the columns of the program's `output`.

        Example:
            >>> class Double(bsp.VertexProgram):
            ...     state = bsp.State(size=1)
            ...
            ...     def compute(self, v, incoming):
            ...         v.state.size *= 2
            ...         v.vote_to_halt()
            >>> graph.run(Double(), start={"size": {"a": 5}}, interpreted=True).to_dict()
            {'a': 10, 'b': 2, 'c': 2, 'd': 2}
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
        coordinator = SuperstepCoordinator(
            program, self.num_vertices, cap, checkpoints, options.progress, not self.inline
        )
        call, tables = self._call(run_supersteps, (program, mode, columns, self._checkpoint_dir))
        name = type(program).__name__
        table = self._runner.keep_per_vertex(
            call, tables, coordinator.coordinate, coordinator.replay, f"the result of {name}"
        )
        if checkpoints and coordinator.converged:
            self._spent_checkpoints.append(checkpoints)
        aggregated = {key: self._with_ids(program, key, value) for key, value in coordinator.aggregated.items()}
        result = self._result(
            table, converged=coordinator.converged, history=coordinator.history, aggregated=aggregated
        )
        if not result.converged and not given_cap:
            if not self._on_default_cap:
                advice = "Give max_supersteps to go further, or to accept a partial result; see this error's `result`"
                raise NotConvergedError(f"{name} did not converge in {cap:,} supersteps. {advice}", result)
            self._on_default_cap(result)
        return result

    def run_peers(self, program: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Run a peer program.

        Args:
            program: A coroutine function `program(peer, *arguments)`.
            arguments: Given to every peer. A `Column`, or a dict of them, arrives as the partition's Arrow array.

        Returns:
            What each peer returned, in order of peer.

        Example:
            >>> async def edges_here(peer):
            ...     return len(peer.partition.edges.slots)
            >>> sum(graph.run_peers(edges_here))
            4
        """
        programs.require_coroutine(program)
        with self._runner.recording([]):
            return self._runner.run(*self._call(program, arguments))

    def compute(self, program: Callable[..., Any], *arguments: Any) -> GraphResult:
        """Run a peer program that computes values for the vertices.

        Args:
            program: As for `run_peers`. It returns a dict of NumPy or Arrow arrays of shape `(partition.size, ...)`.
            arguments: As for `run_peers`.

        Returns:
            A row for each vertex, with the column `id` and those of the dict.

        Example:
            >>> async def degrees(peer):
            ...     return {"degree": peer.partition.edges.degrees}
            >>> graph.compute(degrees).to_dict()
            {'a': 1, 'b': 1, 'c': 1, 'd': 1}
        """
        programs.require_coroutine(program)
        if self.weighted and not Dependencies(program).names & {"weights", "total_weights", "by_slot"}:
            self._account_for_weights(used=False)
        with self._runner.recording([]) as history:
            return self._result(self._runner.keep_per_vertex(*self._call(program, arguments)), history=history)

    def stream(self, program: Callable[..., Any], *arguments: Any) -> GraphResult:
        """Describe rows that a peer program makes each time that they are read, so that they need not fit in memory.

        Args:
            program: As for `run_peers`, but it yields dicts of columns, which may be empty. Every peer must yield as
                often as the others, and at least once.
            arguments: As for `run_peers`.

        Returns:
            A result that runs the program whenever it is read, by `len` too. Its `history` is that of the latest time.

        Example:
            >>> async def twice(peer):
            ...     for _ in range(2):
            ...         yield {"vertex": peer.partition.ids}
            >>> len(graph.stream(twice))
            8
        """
        if not inspect.isasyncgenfunction(program):
            raise ProgramError("a streaming peer program must be an `async def` function that yields")
        call, tables = self._call(program, arguments)
        rows = ResultRows(self._runner, programs.row_batches, call, self._runner.data, *tables)
        return Result(self, rows, history=rows.history)

    @property
    def vertices(self) -> GraphResult:
        """A row for each vertex, with the values that the input gave it, such as `rank` or `label`."""
        return self._result(self._input_columns)

    def join(self, values: Any) -> GraphResult:
        """Line up values with this graph's vertices.

        Args:
            values: Another graph's result, a table or a file with an id column, or a dict by id.

        Returns:
            A row for each vertex. One without a value gets empty cells, and values for other ids are left out.

        Example:
            >>> graph.join({"b": 7, "z": 8}).to_dict()
            {'a': None, 'b': 7, 'c': None, 'd': None}
        """
        if isinstance(values, Result) and values.graph is self and values._per_vertex:
            return values
        ingest = Ingest(vertex_source(values, self._joining, copy=not self.inline))
        return self._result(
            self._runner.keep_per_vertex(Call(programs.joined, (ingest.shipped,)), (), ingest.coordinate)
        )

    @checked_arguments
    def numbers_of(self, ids: Iterable[Any]) -> np.ndarray:
        """Translate ids to the vertex numbers that programs see.

        Args:
            ids: Those of `n` vertices. An unknown one is an `InputError`.

        Returns:
            Shape `(n,)`: their numbers.

        Example:
            >>> graph.numbers_of(["d", "a"]).tolist()
            [3, 0]
        """
        numbers = self._runner.run(Call(programs.numbers_of, (ids := list(ids),)))[0].copy()
        for unknown in np.flatnonzero(numbers == NO_VERTEX):
            raise InputError(f"the graph has no vertex {ids[unknown]!r}")
        return numbers

    @checked_arguments
    def ids_of(self, numbers: Sequence[int]) -> list[Any]:
        """Translate vertex numbers to ids.

        Args:
            numbers: Those of any vertices.

        Returns:
            Their ids, with None where there is no such vertex.

        Example:
            >>> graph.ids_of([3, bsp.NO_VERTEX])
            ['d', None]
        """
        if (wanted := np.array(numbers)).size and (wanted.ndim != 1 or wanted.dtype.kind not in "iu"):
            raise InputError(f"numbers must be a list of integers, not {numbers!r:.60}")
        return self._runner.run(Call(programs.ids_of, (wanted.astype(np.int64),)))[0].to_pylist()

    def require_weights(self) -> None:
        """Raise `InputError` unless the graph has weights and none is negative."""
        self._account_for_weights(used=True)
        if not self.weighted:
            raise InputError("the graph was read without weights")
        if self._negative_weight:
            raise InputError(self._negative_weight)

    @property
    def closed(self) -> bool:
        """Whether `close` has been called."""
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
    def _input_columns(self) -> DistributedValue:
        return self._runner.keep_per_vertex(Call(programs.input_columns))

    def _result(self, table: DistributedValue, **outcome: Any) -> GraphResult:
        return Result(self, ResultRows.kept(self._runner, table), True, **outcome)

    def _call(self, program: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Call, list[DistributedValue]]:
        """Replaces each `Column` among the arguments by a reference to its table, which is already on the peers."""
        tables: list[DistributedValue] = []

        def reference(item: Any) -> Any:
            if type(item) is dict and any(isinstance(value, Column) for value in item.values()):
                return {key: reference(value) for key, value in item.items()}
            if not isinstance(item, Column):
                return item
            tables.append(self.join(item.result)._rows.table)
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
