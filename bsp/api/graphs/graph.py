"""`Graph`, the user's handle. Here it derives other graphs; its base classes run programs and make tables."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import pyarrow as pa

from bsp.api.arguments import checked_arguments
from bsp.api.conditions import filtering
from bsp.api.graphs import transformations, vertex_values
from bsp.api.graphs.change_sources import change_source
from bsp.api.graphs.graph_tables import GraphTables
from bsp.api.graphs.sources import load
from bsp.api.runs import checksums, programs
from bsp.api.tables.result import Result
from bsp.errors import InputError
from bsp.graph import arrays
from bsp.graph.building.batches import Source
from bsp.graph.edges.repeats import Merge
from bsp.io.reading.options import FormatName, IdKind, Options, Whether
from bsp.runtime.lineage import DistributedValue

GraphResult: TypeAlias = Result["Graph"]


class Graph(GraphTables):
    """A graph that stays loaded on its peers for any number of runs. `bsp.read` makes one.

    It never changes: methods such as `filter_edges` derive a new graph on the same peers, and leave this one as it is.
    It is for one thread at a time, and stays usable after an exception in a program. Close it, or use `with`.

    Example:
        >>> graph.num_vertices, graph.num_edges, graph.weighted
        (4, 4, False)
    """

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
            vertex_values.with_values, self._runner.data, table, checksum=checksums.of_partition, name="a derived graph"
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
            weighted=weighted,
            weight=weight,
            edge_columns=tuple(dict.fromkeys(self.edge_columns if edge_columns is None else edge_columns)),
        )
        added = None if add is None else self._added(add, options)
        removed = None if remove is None else self._removed(remove, options)
        return self.derive(transformations.changed, added, removed, undirected=self.undirected)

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
