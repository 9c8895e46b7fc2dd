"""`Graph`, the user's handle. Each method checks its arguments, and hands the work to a peer program."""

import dataclasses
import logging
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa

from bsp.api.arguments import checked_arguments
from bsp.api.conditions import filtering
from bsp.api.graphs import saving, transformations
from bsp.api.graphs.change_sources import change_source
from bsp.api.graphs.sources import load, vertex_source
from bsp.api.graphs.to_networkx import to_networkx
from bsp.api.runs import checksums, programs, vertex_runs
from bsp.api.runs.context import GraphContext
from bsp.api.runs.programs import Call, ColumnAt
from bsp.api.runs.runner import Runner
from bsp.api.tables.result import Column, Result
from bsp.api.tables.rows import ResultRows
from bsp.errors import InputError
from bsp.graph import arrays
from bsp.graph.building.batches import Source, Traits
from bsp.graph.building.ingest import Ingest
from bsp.graph.edges.repeats import Merge
from bsp.graph.numbers import NO_VERTEX
from bsp.graph.partition_data import PartitionSummary
from bsp.io.reading.options import FormatName, IdKind, Options, Whether
from bsp.io.writing.folders import Folder
from bsp.io.writing.locations import Location
from bsp.jit.dependencies import Dependencies
from bsp.lazy import cached_property
from bsp.messages import listing, unknown_ids
from bsp.runtime.lineage import DistributedValue
from bsp.vertex.program import VertexProgram

GraphResult: TypeAlias = Result["Graph"]
_FEW_IDS = 16
_BRIEF_INTEGER_IDS = 1 << 14

log = logging.getLogger(__name__)


class Graph:
    """A graph that stays loaded on its peers for any number of runs. `bsp.read` makes one.

    It never changes: methods such as `filter_edges` derive a new graph on the same peers, and leave this one as it is.
    It is for one thread at a time, and stays usable after an exception in a program. Close it, or use `with`.

    Example:
        >>> graph.num_vertices, graph.num_edges, graph.weighted
        (4, 4, False)
    """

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
        self.hosts: int = context.group.host_count
        """How many processes they run in: Ray's actors, or this one."""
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
        apply_options: bool = True,
        done: Callable[[dict[str, Any]], float] | None = None,
    ) -> GraphResult:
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
            apply_options: If false, the `interpreted`, `max_supersteps` and checkpoints of `read` do not apply. That
                suits a run that is a mere step of an algorithm.
            done: From a superstep's aggregators, the fraction of the work that is finished. It is that record's `done`,
                from which the command works out the time left.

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
        settings = vertex_runs.RunArguments(
            start or {}, active, only_visited, weighted, interpreted, max_supersteps, default_cap, apply_options, done
        )
        return vertex_runs.run(self, program, settings)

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

    def compute(self, program: Callable[..., Any], *arguments: Any) -> GraphResult:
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
        programs.require_generator(program, "streaming")
        call, tables = self._call(program, arguments)
        rows = ResultRows(self._runner, programs.row_batches, call, self._runner.data, *tables)
        return Result(self, rows, history=rows.history)

    def join(self, values: Any) -> GraphResult:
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
            ids: Those of `n` vertices. If any are unknown, an `InputError` counts them and names the first few.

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
            is_brief = len(ids) <= _BRIEF_INTEGER_IDS and not arrays.is_text(self._id_type)
            numbers = self._runner.run(Call(programs.numbers_of, (ids,)), is_brief=is_brief)[0].copy()
        if (is_unknown := numbers == NO_VERTEX).any():
            raise InputError(unknown_ids([ids[at] for at in np.flatnonzero(is_unknown)]))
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
    def vertices(self) -> GraphResult:
        """A row for each vertex, with the values that the input gave it, such as `rank` or `label`."""
        return self._result(self._input_columns)

    @property
    def edges(self) -> GraphResult:
        """A row for each edge, in order of source: `source`, `target`, any `weight`, and the edge columns. An
        undirected edge has one row."""
        return self.stream(programs.edge_rows)

    @property
    def degrees(self) -> GraphResult:
        """A row for each vertex, with its `in_degree` and `out_degree`."""
        return self._result(self._degrees)

    def table(self, **columns: Any) -> GraphResult:
        """Put columns side by side, on the peers.

        Args:
            columns: By their new names: each a `Column`, a NumPy array with a row for each vertex in order of id, or
                anything that `join` takes and that has one column of values.
                They may come from other graphs, and are matched by id.

        Returns:
            A row for each vertex.

        Example:
            >>> depths = bsp.algorithms.bfs(graph, source="a")
            >>> graph.table(depth=depths["depth"], links=graph.degrees["in_degree"]).head(1).to_arrow().to_pylist()
            [{'id': 'a', 'depth': 0, 'links': 1}]
        """
        columns = {name: self._column(values, name) for name, values in columns.items()}
        return self._result(self._runner.keep_per_vertex(*self._call(programs.as_given, (columns,))))

    def to_networkx(self, result: GraphResult | None = None) -> Any:
        """Gather the graph on the driver, with its weights and edge columns.

        Args:
            result: Its columns become attributes of the nodes, beside the values that the input gave them.

        Returns:
            A NetworkX graph, which is a multigraph only if an edge is repeated.

        Example:
            >>> graph.to_networkx(graph.degrees).nodes["c"]
            {'in_degree': 2, 'out_degree': 1}
        """
        results = [self.vertices] if result is None else [self.vertices, self.join(result)]
        return to_networkx(self._runner, *(rows.to_arrow() for rows in results))

    @checked_arguments
    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the graph, with its weights, edge columns and vertex values, so that `read` opens it without parsing.

        Args:
            path: A folder, such as `crawl.bsp`, on a disk or in any [storage](cluster.md#storage).
            overwrite: Whether what was saved there before may be replaced.

        Example:
            >>> graph.save("small.bsp")
            >>> with bsp.read("small.bsp", inline=True) as again:
            ...     again.num_edges
            4
        """
        saving.save(self._runner, Folder(Location.of(path), overwrite))

    def derive(
        self, program: Callable[..., Any], *arguments: Any, undirected: bool = False, renamed: bool = False
    ) -> "Graph":
        """Make a new graph, on the same peers, of the edges and vertices that a peer program yields.

        It has the vertices that are yielded or that an edge names, with their ids and values. A vertex is given by its
        number in a NumPy array, or by its id in an Arrow array, and an id may be new. If only some edges have weights
        the others weigh 1, and if only some have a column the others get empty cells.

        Args:
            program: As for `run_peers`, but any number of times it yields one of these:
                `{"vertex": vertices}`;
                `{"source": vertices, "target": vertices}`, with any `weight` and edge columns;
                an `Adjacency` of its partition, such as `partition.edges.filtered(kept)`, which is the quickest.
            arguments: As for `run_peers`.
            undirected: Whether the new graph is undirected. The program must then yield each edge both ways.
            renamed: Whether its ids have nothing to do with this graph's, so that no vertex keeps its values.

        Returns:
            The new graph. Its memory is freed when it is closed or dropped.

        Example:
            >>> async def upward(peer):
            ...     edges = peer.partition.edges
            ...     yield edges.filtered(edges.targets > peer.partition.numbers.repeat(edges.degrees))
            >>> graph.derive(upward).edges.to_dict()
            {'a': 'b', 'b': 'c'}
        """
        programs.require_generator(program, "deriving")
        started, (call, tables) = time.perf_counter(), self._call(program, arguments)
        data = self._runner.group.keep(
            programs.derived,
            *(call, undirected, renamed, self._runner.data, *tables),
            checksum=checksums.of_partition,
            name="a derived graph",
        )
        return Graph(self._runner.context, data, self._traits, started)

    def filter_edges(self, condition: Any) -> "Graph":
        """Keep every vertex, and the edges that meet a condition. An undirected one may meet it in either direction.

        Args:
            condition: The text of a `Condition`, or an Arrow expression, on `source`, `target`, `weight` and the edge
                columns.

        Returns:
            A new graph.

        Example:
            >>> graph.filter_edges("target == 'c'").edges.to_dict()
            {'b': 'c', 'd': 'c'}
        """
        return self._filtered(condition, keep_weights=True)

    def subgraph(self, vertices: Any) -> "Graph":
        """Keep some vertices, and the edges between them.

        Args:
            vertices: A list, array or series of ids, each of which must be known; or the rows of a result, a table or
                a file with an id column, whose other ids are left out. A result's edges, matches and walks give all
                their vertices. A row with empty cells counts too: a search reached `bfs(...).drop_nulls("depth")`.

        Returns:
            A new graph.

        Example:
            >>> graph.subgraph(graph.degrees.filter("in_degree > 0")).edges.to_dict()
            {'a': 'b', 'b': 'c', 'c': 'a'}
        """
        return self.derive(transformations.induced, self._members(vertices), undirected=self.undirected)

    @checked_arguments
    def simple(self, weights: Merge = "sum") -> "Graph":
        """Drop loops, and merge the edges that have the same source and target. The first gives the edge columns.

        Args:
            weights: How the weights of repeats are merged, if there are weights. With 'count', an edge always weighs
                as much as it has copies.

        Returns:
            A new graph.

        Example:
            >>> with bsp.read([(1, 2, 0.5), (1, 2, 2.0), (2, 2, 1.0)], inline=True) as calls:
            ...     calls.simple().edges.to_arrow().to_pylist()
            [{'source': 1, 'target': 2, 'weight': 2.5}]
        """
        return self.derive(transformations.simple, weights, undirected=self.undirected)

    def sort_edges(self) -> "Graph":
        """Put each vertex's out-edges in ascending order of target, so that two lists of neighbours can be merged.

        Repeated edges keep their order. Filters, subgraphs, `simple` and saving keep the new one.

        Returns:
            A new graph.

        Example:
            >>> with bsp.read([(1, 3), (1, 2)], inline=True) as fork:
            ...     fork.sort_edges().edges.to_arrow()["target"].to_pylist()
            [2, 3]
        """
        return self.derive(transformations.sorted_edges, undirected=self.undirected)

    def reverse(self) -> "Graph":
        """Turn every edge around.

        Returns:
            A new graph.

        Example:
            >>> graph.reverse().degrees.to_dict("out_degree")
            {'a': 1, 'b': 1, 'c': 2, 'd': 0}
        """
        return self.derive(transformations.reverse, undirected=self.undirected)

    def to_undirected(self) -> "Graph":
        """Make each edge go both ways, as `read` does with `undirected`. Opposite edges stay two; `simple` merges them.

        Returns:
            A new graph.

        Example:
            >>> graph.to_undirected().num_edges
            8
        """
        return self.derive(transformations.reverse if self.undirected else transformations.both_ways, undirected=True)

    def contract(self, column: Any) -> "Graph":
        """Merge the vertices that have the same value into one, whose id is that value.

        Every edge stays, so those within a group become loops; `simple` drops them and merges the repeats. The new
        vertices have no values. A vertex with an empty cell is dropped, with its edges.

        Args:
            column: Integers or text, such as each vertex's component, given as for `table`.

        Returns:
            A new graph.

        Example:
            >>> graph.contract(bsp.algorithms.scc(graph)["component"]).simple().edges.to_dict()
            {'d': 'a'}
        """
        column = self._column(column, "the column")
        if not (
            pa.types.is_integer(kind := column.result._rows.schema.field(column.name).type) or arrays.is_text(kind)
        ):
            raise InputError(f"the column {column.name!r} holds {kind}, and ids are integers or text")
        return self.derive(transformations.contracted, column, undirected=self.undirected, renamed=True)

    def with_vertices(self, **columns: Any) -> "Graph":
        """Give the vertices values, which `vertices` lists and `save` keeps. The edges are shared, and not copied.

        Args:
            columns: By their new names, each as for `table`. One replaces a value of the same name, and others stay.

        Returns:
            A new graph.

        Example:
            >>> graph.with_vertices(links=graph.degrees["in_degree"]).vertices.to_dict("links")
            {'a': 1, 'b': 1, 'c': 2, 'd': 0}
        """
        if "id" in columns:
            raise InputError("a vertex value cannot be called 'id'; to change the ids, use contract")
        started, table = time.perf_counter(), self.table(**columns)._rows.table
        data = self._runner.group.keep(
            programs.with_values, self._runner.data, table, checksum=checksums.of_partition, name="a derived graph"
        )
        return Graph(self._runner.context, data, self._traits, started, self._negative_weight)

    @checked_arguments
    def with_edges(
        self,
        *,
        add: Any = None,
        remove: Any = None,
        format: FormatName | None = None,
        columns: Sequence[str] | None = None,
        header: bool | None = None,
        encoding: str | None = None,
        quotes: Whether | None = None,
        comments: Whether | None = None,
        ids: IdKind | None = None,
        undirected: bool = False,
        directed: bool = False,
        bipartite: bool | None = None,
        weighted: bool | None = None,
        weight: str | None = None,
        edge_columns: Sequence[str] | None = None,
    ) -> "Graph":
        """Remove some edges, and then add some. Every vertex stays. In an undirected graph both directions change.

        Files and tables are read [as the graph's own input was](graphs.md#adding-and-removing-edges), also after it has
        been saved. An option that is given here comes first, and applies to both `add` and `remove`.

        Args:
            add: Anything that `read` takes, with this graph's weights and edge columns. Its ids may be new. In a
                list, a row is the source, the target, the weight if the graph has weights, and then the edge columns.
            remove: The same, but only the ends count. Every copy of such an edge goes, and there need be none.
            format: As for `read`.
            columns: As for `read`.
            header: As for `read`.
            encoding: As for `read`.
            quotes: As for `read`.
            comments: As for `read`.
            ids: As for `read`.
            undirected: As for `read`. A directed graph stays one.
            directed: As for `read`, in a directed graph.
            bipartite: As for `read`, but an id that names its side already stays as it is.
            weighted: If false, any weights are left unread, and a new edge of a weighted graph weighs 1.
            weight: As for `read`.
            edge_columns: Those to read, if not the graph's. An edge gets empty cells in the columns that it lacks.

        Returns:
            A new graph.

        Example:
            >>> graph.with_edges(add=[("e", "a")], remove=[("d", "c")]).edges.to_dict()
            {'a': 'b', 'b': 'c', 'c': 'a', 'e': 'a'}
        """
        if directed and self.undirected:
            raise InputError("the graph is undirected, so --directed does not apply")
        own = self._joining
        options = Options(
            format=format,
            columns=tuple(columns or ()),
            header=header,
            encoding=encoding,
            quotes=quotes or own.quotes,
            comments=comments or own.comments,
            ids=ids or own.ids,
            undirected=undirected or self.undirected,
            directed=directed,
            bipartite=own.bipartite if bipartite is None else bipartite,
            weighted=weighted,
            weight=weight,
            edge_columns=tuple(dict.fromkeys(self.edge_columns if edge_columns is None else edge_columns)),
        )
        added = None if add is None else self._added(add, options)
        removed = None if remove is None else self._removed(remove, options)
        return self.derive(transformations.changed, added, removed, undirected=self.undirected)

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
        ids: IdKind | None = "text" if is_text else None
        return Options(
            quotes=reading.quotes, comments=reading.comments, ids=ids, bipartite=reading.bipartite and is_text
        )

    def _members(self, vertices: Any) -> Column:
        """A column with a value for each of these vertices, which are given as for `subgraph`."""
        from bsp.io.adapters import listed_ids

        listed = listed_ids(vertices)
        members = self._joined(vertices if listed is None else listed, only_ids=True)["member"]
        if listed is not None and members.summary().count < len(listed):
            self.numbers_of(listed.tolist() if isinstance(listed, np.ndarray) else listed)
        return members

    def _joined(self, values: Any, only_ids: bool) -> GraphResult:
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

    def _result(self, table: DistributedValue, **outcome: Any) -> GraphResult:
        return Result(self, ResultRows.kept(self._runner, table), True, **outcome)

    def _call(self, program: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Call, list[DistributedValue]]:
        """Replaces each `Column` among the arguments by a reference to its table, which is already on the peers."""
        tables: list[DistributedValue] = []
        places: dict[GraphResult, int] = {}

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

    @cached_property
    def _input_columns(self) -> DistributedValue:
        return self._runner.keep_per_vertex(Call(programs.input_columns))

    @cached_property
    def _degrees(self) -> DistributedValue:
        return self._runner.keep_per_vertex(Call(programs.degrees))

    def _column(self, values: Any, name: str) -> Column:
        if isinstance(values, Column):
            return values
        if isinstance(values, np.ndarray) and values.shape[:1] == (self.num_vertices,) and not values.dtype.names:
            return self._result(self._runner.keep_per_vertex(Call(programs.own_rows, (values.copy(),))))["value"]
        if len(names := (joined := self.join(values)).columns[1:]) != 1:
            has = f"the columns {listing(names)}" if names else "only ids"
            raise InputError(f"{name} must be one column, such as result['rank'] or a dict by id, and it has {has}")
        return joined[names[0]]

    def _added(self, edges: Any, options: Options) -> DistributedValue:
        context, may_weigh = self._runner.context, options.weighted is not False
        wanted = dataclasses.replace(options, weighted=self.weighted and may_weigh)
        source = change_source(edges, context.reading, wanted, context.spools, copy=not self.inline)
        ignores_weights = self.ignores_weights or context.reading.ignores_weights
        asks_for_weights = options.weighted or options.weight or len(options.columns) == 3
        brings_weights = asks_for_weights or (source.traits.has_weights and not ignores_weights)
        if brings_weights and may_weigh and not self.weighted:
            raise InputError("the edges to add have weights, and the graph has none; --no-weighted leaves them unread")
        return self._changes(source, options.undirected)

    def _removed(self, edges: Any, options: Options) -> DistributedValue:
        context, ends_only = self._runner.context, dataclasses.replace(options, weighted=False, edge_columns=())
        source = change_source(edges, context.reading, ends_only, context.spools, copy=not self.inline)
        return self._changes(source, options.undirected)

    def _changes(self, source: Source, undirected: bool) -> DistributedValue:
        context = self._runner.context
        data, _ = load(context, source)
        if undirected and not source.traits.undirected:  # a saved graph opens as it was saved
            return Graph(context, data, source.traits, time.perf_counter()).to_undirected()._runner.data
        return data

    def _filtered(self, condition: Any, keep_weights: bool) -> "Graph":
        weight = {"weight": pa.float64()} if self.weighted else {}
        test = filtering.Test(
            condition, {"source": self._id_type, "target": self._id_type} | weight | self.edge_columns
        )
        return self.derive(transformations.filtered, test, keep_weights, undirected=self.undirected)
