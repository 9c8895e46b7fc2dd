"""The part of `Graph` that holds a graph on the peers, runs programs on it and wraps their results."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa

from bsp.api.arguments import checked_arguments
from bsp.api.graphs.sources import vertex_source
from bsp.api.runs import programs, vertex_runs
from bsp.api.runs.context import GraphContext
from bsp.api.runs.programs import Call, ColumnAt
from bsp.api.runs.runner import Runner
from bsp.api.tables.result import Column, Result
from bsp.api.tables.rows import ResultRows
from bsp.errors import InputError
from bsp.graph import arrays
from bsp.graph.building.batches import Traits
from bsp.graph.building.ingest import Ingest
from bsp.graph.numbers import NO_VERTEX
from bsp.graph.partition_data import PartitionSummary
from bsp.io.reading.options import Options
from bsp.jit.dependencies import Dependencies
from bsp.messages import listing
from bsp.runtime.lineage import DistributedValue
from bsp.vertex.program import VertexProgram

_FEW_IDS = 16

log = logging.getLogger(__name__)


class LoadedGraph:
    def __init__(
        self, context: GraphContext, data: DistributedValue, traits: Traits, started: float, negative: str | None = None
    ) -> None:
        parts = [PartitionSummary(*summary) for summary in data.results]
        self._runner, self._traits, self._owns_peers = Runner(context, data), traits, False
        self._negative_weight = negative or next(filter(None, (part.negative_weight for part in parts)), None)
        self._id_type = parts[0].ids.type
        context.open_graphs.add(self)
        self.num_vertices: int = sum(part.vertices for part in parts)
        """How many vertices it has."""
        self.num_edges: int = sum(part.edges for part in parts)
        """How many directed edges: an undirected one counts twice, unless it is a loop."""
        self.undirected: bool = parts[0].undirected
        """Whether each edge goes in both directions."""
        self.weighted: bool = parts[0].weighted
        """Whether the edges have weights."""
        self.ignores_weights: bool = traits.has_weights and not self.weighted
        """Whether the input has weights that were left unread."""
        self.edge_columns: dict[str, pa.DataType] = {name: empty.type for name, empty in parts[0].edge_columns.items()}
        """The Arrow type of each edge column, by name."""
        self.spilled: bool = any(part.spilled for part in parts)
        """Whether its edges are kept on disk, because they do not fit in memory."""
        if self.spilled and not context.has_mentioned_spilling:
            context.has_mentioned_spilling = True
            log.warning("%s", next(part.spilled for part in parts if part.spilled))
        self.description: str = traits.description
        """How the input was read."""
        self.load_seconds: float = time.perf_counter() - started
        """How long it took to read or to derive."""
        self.partitions: int = context.group.count
        """How many peers there are."""
        self.inline: bool = context.group.inline
        """Whether they run in this process."""

    @checked_arguments
    def run(
        self,
        program: "VertexProgram",
        *,
        start: Mapping[str, "Column | np.ndarray | Mapping[Any, Any]"] | None = None,
        active: Any = None,
        only_visited: bool = False,
        weighted: bool = True,
        interpreted: bool | None = None,
        max_supersteps: int | None = None,
        default_cap: int | None = None,
    ) -> Result[Self]:
        """Run a vertex program until it halts, or meets the cap on supersteps.

        Args:
            program: An instance of a `VertexProgram`.
            start: First values for state fields, by name: a column of any result, a dict by id, or an array with a row
                for each vertex, in order of id. A vertex without a value starts as declared.
            active: The vertices that run in superstep 0, given as for `subgraph`. The others start as if they had
                voted to halt. By default, all run.
            only_visited: Whether the result has rows only for the vertices that ran. `output` then gets those alone.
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
        return vertex_runs.run(
            self, program, start or {}, active, only_visited, weighted, interpreted, max_supersteps, default_cap
        )

    def run_peers(self, program: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Run a peer program.

        Args:
            program: A coroutine function `program(peer, *arguments)`.
            arguments: Given to every peer. A `Column`, or a dict of them, arrives as the partition's Arrow array,
                and a `Result` as an Arrow record batch of the rows that this peer holds.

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

    def compute(self, program: Callable[..., Any], *arguments: Any) -> Result[Self]:
        """Run a peer program that computes values for the vertices.

        Args:
            program: As for `run_peers`. It returns a dict of NumPy or Arrow arrays of shape `(partition.size, ...)`.
            arguments: As for `run_peers`.

        Returns:
            A row for each vertex, with the column `id` and those of the dict.

        Example:
            >>> async def out_degrees(peer):
            ...     return {"degree": peer.partition.edges.degrees}
            >>> graph.compute(out_degrees).to_dict()
            {'a': 1, 'b': 1, 'c': 1, 'd': 1}
        """
        programs.require_coroutine(program)
        if self.weighted and not Dependencies(program).names & {"weights", "total_weights", "by_slot"}:
            self._account_for_weights(used=False)
        with self._runner.recording([]) as history:
            return self._result(self._runner.keep_per_vertex(*self._call(program, arguments)), history=history)

    def stream(self, program: Callable[..., Any], *arguments: Any) -> Result[Self]:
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
        programs.require_generator(program, "streaming")
        call, tables = self._call(program, arguments)
        rows = ResultRows(self._runner, programs.row_batches, call, self._runner.data, *tables)
        return Result(self, rows, history=rows.history)

    def join(self, values: Any) -> Result[Self]:
        """Line up values with this graph's vertices.

        Args:
            values: Another graph's result, a table, a dict of columns or a file with an id column, or a dict by id.

        Returns:
            A row for each vertex. One without a value gets empty cells, and values for other ids are left out.

        Example:
            >>> graph.join({"b": 7, "z": 8}).to_dict()
            {'a': None, 'b': 7, 'c': None, 'd': None}
        """
        if isinstance(values, Result) and values.graph is self and values._per_vertex:
            return values
        return self._joined(values, only_ids=False)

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
        if len(ids := list(ids)) <= _FEW_IDS:
            found = self._runner.group.run(programs.numbers_here, self._runner.data, list(map(str, ids)), is_brief=True)
            numbers = np.array([max(each) for each in zip(*found, strict=True)], np.int64)
        else:
            numbers = self._runner.run(Call(programs.numbers_of, (ids,)))[0].copy()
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
        call = Call(programs.ids_of, (wanted.astype(np.int64),))
        return self._runner.run(call, is_brief=len(wanted) <= _FEW_IDS)[0].to_pylist()

    def require_weights(self, *, optional: bool = False, signed: bool = False) -> None:
        """Raise `InputError` unless the graph has weights and none is negative.

        Args:
            optional: Accept a graph without weights, unless a column of its input may have been meant as such.
            signed: Accept negative weights.
        """
        self._account_for_weights(used=True)
        if not self.weighted and not optional:
            raise InputError("the graph was read without weights")
        if self._negative_weight and not signed:
            raise InputError(self._negative_weight)

    @property
    def closed(self) -> bool:
        """Whether it has been closed, or the graph that `read` made and that it derives from."""
        return self._runner.closed

    def close(self) -> None:
        """Free its memory. If `read` made it, or it is the last one open on its peers, also free the actors, close the
        graphs that derive from it, and delete the checkpoints of the runs that converged."""
        context = self._runner.context
        context.open_graphs.discard(self)
        if self._owns_peers or not context.open_graphs:
            context.close()
        self._runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:  # the results may not have been written, so the next attempt should still resume
            self._runner.context.spent_checkpoints.clear()
        self.close()

    def __repr__(self) -> str:
        state = "closed" if self.closed else f"{self.partitions} partitions"
        return f"<Graph: {self.num_vertices:,} vertices, {self.num_edges:,} edges, {state}>"

    def _account_for_weights(self, used: bool) -> None:
        """Refuse to count each edge as 1 where a column may have been meant as weights; say once if any go unused."""
        if used and not self.weighted and (names := self._traits.unused_numbers):
            raise InputError(
                f"the run reads weights and the input has none, but it has numbers in {listing(names)}. Pass --weight"
                " NAME to use them, or --no-weighted to count each edge as 1"
            )
        if not used and self.weighted and self._runner.context.may_mention_weights:
            self._runner.context.may_mention_weights = False
            log.warning("the graph has weights, and this run ignores them")

    @property
    def _joining(self) -> Options:
        """How a further file is read, so that its ids are spelled as the graph's."""
        reading, is_text = self._runner.context.reading, arrays.is_text(self._id_type)
        return Options(quotes=reading.quotes, comments=reading.comments, ids="text" if is_text else None)

    def _members(self, vertices: Any) -> Column:
        """A column with a value for each of these vertices, which are given as for `subgraph`."""
        from bsp.io.adapters import listed_ids

        listed = listed_ids(vertices)
        members = self._joined(vertices if listed is None else listed, only_ids=True)["member"]
        if listed is not None and members.summary().count < len(listed):
            self.numbers_of(listed.tolist() if isinstance(listed, np.ndarray) else listed)
        return members

    def _joined(self, values: Any, only_ids: bool) -> Result[Self]:
        if isinstance(values, Result) and only_ids:
            values = values._vertices()
        if isinstance(values, Result) and values._rows.runner.group is self._runner.group:
            call = Call(programs.joined, (ColumnAt(0, None), only_ids))
            return self._result(self._runner.keep_per_vertex(call, [values._rows.table]))
        ingest = Ingest(vertex_source(values, self._joining, copy=not self.inline))
        call = Call(programs.joined, (ingest.shipped, only_ids))
        joined = self._result(self._runner.keep_per_vertex(call, (), ingest.coordinate))
        from bsp.io import adapters

        if adapters.may_hold_columns(values) and not len(joined.filter(f"{joined.columns[1]} is not None")):
            raise InputError(f"no key of the dict is a vertex; {adapters.NAME_THE_IDS}")
        return joined

    def _result(self, table: DistributedValue, **outcome: Any) -> Result[Self]:
        return Result(self, ResultRows.kept(self._runner, table), True, **outcome)

    def _call(self, program: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Call, list[DistributedValue]]:
        """Replaces each `Column` among the arguments by a reference to its table, which is already on the peers."""
        tables: list[DistributedValue] = []
        places: dict[Result[Self], int] = {}

        def reference(item: Any) -> Any:
            if isinstance(item, Result) and item._rows.runner.group is self._runner.group:
                item = item._rows.table
            if isinstance(item, DistributedValue):
                tables.append(item)
                return ColumnAt(len(tables) - 1, None)
            if not isinstance(item, Column):
                return item
            if item.result not in places:
                places[item.result] = len(tables)
                tables.append(self.join(item.result)._rows.table)
            return ColumnAt(places[item.result], item.name)

        return Call(program, programs.replaced(arguments, reference, Column), self.inline), tables
