"""`Result` and `Column`: the user's handles to a table that stays on the peers until it is exported."""

import collections
import dataclasses
import functools
import importlib
import itertools
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa

from bsp.api.arguments import checked_arguments
from bsp.api.conditions import filtering
from bsp.api.runs import programs
from bsp.api.tables import columns, counting, exporting
from bsp.api.tables.columns import Summary
from bsp.api.tables.page import Page
from bsp.api.tables.rows import ResultRows
from bsp.errors import InputError
from bsp.io.writing.folders import Folder
from bsp.io.writing.formats import GRAPH_FORMATS, PAGE, Format, writing
from bsp.io.writing.locations import require_shared
from bsp.io.writing.objects import OBJECTS, as_objects
from bsp.io.writing.outputs import File, open_output
from bsp.messages import quote
from bsp.runtime.lineage import DistributedValue
from bsp.vertex.stats import Superstep

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas


class ResultOwner(Protocol):
    """What a result needs of the `Graph` that made it."""

    undirected: bool

    def compute(self, program: Callable[..., Any], *arguments: Any) -> "Result[Any]": ...
    def stream(self, program: Callable[..., Any], *arguments: Any) -> "Result[Any]": ...
    def run_peers(self, program: Callable[..., Any], *arguments: Any) -> list[Any]: ...
    def _joined(self, values: Any, only_ids: bool) -> "Result[Any]": ...


GraphType = TypeVar("GraphType", bound=ResultOwner)
"""`Graph` makes results, so this module cannot name it. For type checkers, `bsp.Result` is `Result[Graph]`."""


@dataclass(frozen=True, eq=False, repr=False)
class Result(Generic[GraphType]):
    """The rows that a run left on the peers: usually one for each vertex, in order of id.

    Export them before the graph is closed; what is exported outlives it. `len(result)` counts the rows, `result[name]`
    is a `Column`, and `name in result` says whether there is one. It has Arrow's stream interface, so
    `polars.DataFrame(result)` and DuckDB take it as it is.

    Example:
        >>> result = bsp.algorithms.bfs(graph, source="a")
        >>> result.columns, len(result), result.converged
        (['id', 'depth'], 4, True)
    """

    graph: GraphType
    """The `Graph` that it belongs to, which is the changed graph if the program changed it."""
    _rows: ResultRows
    _per_vertex: bool = False
    converged: bool = True
    """False if the cap on supersteps came first."""
    history: list[Superstep] = field(default_factory=list)
    """A record of each superstep, with the fields of `--stats`; for a peer program, of each barrier."""
    aggregated: dict[str, Any] = field(default_factory=dict)
    """The aggregators after the last superstep."""
    edges: "Result[GraphType] | None" = None
    """A row for each edge, with the `edge_state` of a program that has one."""
    emitted: "Result[GraphType] | None" = field(default=None, kw_only=True)
    """For a program that declares `emits`, a row for each call of `emit`: in order of `id`, and then of the calls."""
    id_columns: tuple[str, ...] = ()
    """The columns that hold the rows' vertices, as for matches. If none is named, they are `source` and `target`, or
    else the first. `subgraph` takes those vertices, and GraphML, GEXF, GML and a page hold them."""

    @property
    def supersteps(self) -> int:
        """How many supersteps the run took."""
        return self.history[-1].superstep + 1 if self.history else 0

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return self._rows.schema.names

    def __len__(self) -> int:
        return self._rows.count()

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> "Column":
        return Column(self, self._require(name))

    @checked_arguments
    def top(self, count: int = 10, by: str | None = None) -> Self:
        """Keep the rows with the greatest values. Ties go by id.

        Args:
            count: How many rows.
            by: The column to compare. By default, the one after the id.

        Returns:
            Those rows, greatest first.

        Example:
            >>> bsp.algorithms.bfs(graph, source="a").top(2).to_dict()
            {'c': 2, 'b': 1}
        """
        by = self._require(by or self.columns[:2][-1])
        kind = self._rows.schema.field(by).type
        if pa.types.is_nested(kind) or kind == OBJECTS:
            raise InputError(f"rows cannot be ranked by {by!r}, which holds lists or objects")
        return self._leading(count, by)

    @checked_arguments
    def head(self, count: int = 10) -> Self:
        """Keep the first rows.

        Args:
            count: How many rows.

        Returns:
            Those rows.
        """
        return self._leading(count, None)

    def filter(self, condition: Any) -> Self:
        """Keep the rows that meet a condition.

        Args:
            condition: The text of a `Condition`, or an Arrow expression, on the columns.

        Returns:
            Those rows.

        Example:
            >>> graph.degrees.filter("in_degree > out_degree").to_dict()
            {'c': 2}
        """
        schema = self._rows.schema
        test = filtering.Test(condition, dict(zip(schema.names, schema.types, strict=True)))
        return self._transformed(test.rows, per_vertex=False)

    def keep(self) -> Self:
        """Compute streamed rows once, and keep them on the peers.

        Returns:
            The same rows, which are no longer computed each time that they are read.
        """
        return self._replaced(self._rows.table, self._per_vertex)

    def drop_nulls(self, *columns: str) -> Self:
        """Drop the rows that have an empty cell.

        Args:
            columns: If any are named, only their cells count.

        Returns:
            The other rows.

        Example:
            >>> bsp.algorithms.bfs(graph, source="a", parents=True).drop_nulls("depth").to_dict()
            {'a': 0, 'b': 1, 'c': 2}
        """
        names = [self._require(name) for name in columns] or self.columns
        return self._transformed(functools.partial(programs.without_nulls, names), per_vertex=False)

    def with_links(self) -> Self:
        """Add each vertex's out-neighbours, as a MapReduce job lists them.

        Returns:
            A row for each vertex, with a last column `links` of lists of ids.

        Example:
            >>> graph.vertices.with_links().to_dict("links")
            {'a': ['b'], 'b': ['c'], 'c': ['a'], 'd': ['c']}
        """
        columns = {name: self[name] for name in self.columns[1:]}
        return dataclasses.replace(self, _rows=self.graph.compute(programs.with_links, columns)._rows, id_columns=())

    def to_arrow(self) -> pa.Table:
        """Gather all rows on the driver.

        Returns:
            An Arrow table, in which objects are JSON text.
        """
        return self._rows.to_arrow()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        # Gathered at once: a reader may pull from any thread, and from several results in turn.
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> "pandas.DataFrame":
        """Gather all rows on the driver.

        Returns:
            A data frame. Integer columns with empty cells are pandas' nullable integers, never floats.
        """
        import pandas

        table = pa.Table.from_batches(self._rows.batches())

        def series(column: pa.ChunkedArray) -> pandas.Series:
            if column.type == OBJECTS:
                return pandas.Series(as_objects(column), dtype=object)
            nullable = {pa.int64(): pandas.Int64Dtype(), pa.uint64(): pandas.UInt64Dtype()}
            return column.to_pandas(types_mapper=nullable.get if column.null_count else None)

        return pandas.DataFrame({name: series(table[name]) for name in table.column_names})

    @checked_arguments
    def to_dict(self, column: str | None = None) -> dict[Any, Any]:
        """Gather one column on the driver. Rows that share an id are refused.

        Args:
            column: Its name. By default, the one after the id.

        Returns:
            A dict from each id to its value, which is None for an empty cell.

        Example:
            >>> bsp.algorithms.bfs(graph, source="a").to_dict()
            {'a': 0, 'b': 1, 'c': 2, 'd': None}
        """
        table = pa.Table.from_batches(self._rows.batches())
        values = table[self._require(column) if column else table.column_names[:2][-1]]
        keys = table[0].to_pylist()
        by_key = dict(zip(keys, as_objects(values), strict=True))
        if len(by_key) < len(keys):
            ((key, count),) = collections.Counter(keys).most_common(1)
            raise InputError(
                f"{count:,} rows have {key!r} in the column {table.column_names[0]!r}, so they cannot be a dict by it:"
                " use to_arrow().to_pylist() or to_pandas()"
            )
        return by_key

    def to_ray(self) -> Any:
        """Export the rows to Ray Data, without passing them through the driver.

        Returns:
            A Ray dataset with a block from each partition.
        """
        from bsp.runtime import datasets

        runner = self._rows.runner
        return datasets.from_blocks(runner.group.export(runner.keep(exporting.to_block, self._rows.table)))

    @checked_arguments
    def write(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the rows, as the command's `-o` does.

        Args:
            path: A `.tsv`, `.csv` or `.parquet` file, or a folder of parts. A `.graphml`, `.gexf` or `.gml` file gets
                the rows' vertices with their values, and the edges between them. An `.html` file gets the page of
                `explore`.
            overwrite: Whether a folder's earlier parts may be replaced.

        Example:
            >>> bsp.algorithms.wcc(graph).head(1).write("components.csv")
            >>> Path("components.csv").read_text().split()
            ['id,component', 'a,a']
        """
        output, format = open_output(path, overwrite)
        self._rows.runner.inputs.refuse_inside(output.location)
        if isinstance(output, Folder):
            require_shared(output.location, self._rows.runner.group)
        self._write(output, format)

    @checked_arguments
    def plot(self, path: str | os.PathLike[str] | None = None) -> "matplotlib.figure.Figure":
        """Draw the run and its result, as the command's `--plot` does. It needs the `plot` extra.

        Args:
            path: A `.png` or `.svg` file to save it in.

        Returns:
            The matplotlib figure.
        """
        plotting = importlib.import_module("bsp.plotting")  # it is built on this API, and is loaded only on demand
        figure = plotting.draw(self)
        if path is not None:
            plotting.save(figure, plotting.open_plot(path))
        return figure

    @checked_arguments
    def explore(
        self, path: str | os.PathLike[str] | None = None, *, size: str | None = None, color: str | None = None
    ) -> Page:
        """Make a page on which to explore the rows' vertices and the edges between them. It needs the `plot` extra.

        Rows of `source` and `target` are themselves its edges. [The manual](command-line.md#a-page-to-explore) has
        the limits.

        Args:
            path: An `.html` file to save it in.
            size: The column or vertex value, of numbers, that sizes the vertices. By default one such as `rank`.
            color: The one that colours them. By default one such as `community` or `depth`.

        Returns:
            The page, which a notebook shows. Its `html` is the text of the file.

        Example:
            >>> page = bsp.algorithms.pagerank(graph).explore("ranks.html", color="rank")
            >>> page
            <Page of 4 vertices and 4 edges>
        """
        plotting = importlib.import_module("bsp.plotting")
        if path is None:
            return plotting.page_of(self, size=size, color=color)
        output, format = plotting.open_page(path)
        self._rows.runner.inputs.refuse_inside(output.location)
        return plotting.write_page(self, output, format, size, color)

    def __repr__(self) -> str:
        if self._rows.runner.group.closed:
            return "<Result of a closed graph>"
        from bsp.api.tables import preview

        return f"{preview.aligned(self.head().to_arrow())}\n{self._caption()}"

    def _repr_html_(self) -> str | None:
        from bsp.api.tables import preview

        return None if self._rows.runner.group.closed else preview.as_html(self.head().to_arrow(), self._caption())

    def _write(self, output: File | Folder, format: Format) -> None:
        if isinstance(output, Folder) or format.name not in GRAPH_FORMATS:
            self._rows.write(output, format)
        elif format.name == PAGE:
            importlib.import_module("bsp.plotting").write_page(self, output, format)
        else:
            self._write_document(output, format)

    def _write_document(self, output: File, format: Format) -> None:
        from bsp.api.tables import documents  # It loads pyarrow.compute, which is slow to import.

        members = self._members()
        with output.open() as stream, writing(stream, format) as writer:
            for piece in documents.pieces(self.graph, members, self._vertex_values(), format.name):
                writer.write(piece)

    def _members(self) -> "Column":
        """A column that is empty for the graph's vertices that are not among the rows'."""
        first = self._rows.schema.field(0)
        is_walks, is_edges = pa.types.is_large_list(first.type), len(self._id_names()) > 1
        if not (first.name == "id" or self.id_columns or is_edges or is_walks):
            raise InputError(
                f"the rows start with the column {quote(first.name)}, and not with ids, so they make no graph;"
                " write them as .tsv, .csv or .parquet"
            )
        return self["id"] if self._per_vertex else self.graph._joined(self, only_ids=True)["member"]

    def _vertex_values(self) -> dict[str, "Column"]:
        return {name: self[name] for name in self.columns[1:]} if self.columns[0] == "id" else {}

    def _id_names(self) -> tuple[str, ...]:
        if self.id_columns:
            return tuple(map(self._require, self.id_columns))
        return ("source", "target") if self.columns[:2] == ["source", "target"] else (self.columns[0],)

    def _vertices(self) -> Self:
        """The ids of the rows' vertices, as one column. Several peers may hold the same one."""
        table = self._rows.keep(programs.distinct_ids, self._id_names())
        return dataclasses.replace(self._replaced(table, per_vertex=False), id_columns=())

    def _caption(self) -> str:
        if not self._rows.is_kept:
            return "rows are computed as they are read"
        size = f"{len(self):,} rows"
        outcome = "converged after" if self.converged else "NOT converged: stopped at the cap of"
        return f"{size}; {outcome} {self.supersteps:,} supersteps" if self.history else size

    def _require(self, name: str) -> str:
        if name not in self.columns:
            raise InputError(f"there is no column {name!r}; there are: {', '.join(self.columns)}")
        return name

    def _replaced(self, table: DistributedValue, per_vertex: bool) -> Self:
        return dataclasses.replace(self, _rows=ResultRows.kept(self._rows.runner, table), _per_vertex=per_vertex)

    def _transformed(self, transform: Callable[[pa.RecordBatch], pa.RecordBatch], per_vertex: bool) -> Self:
        return dataclasses.replace(self, _rows=self._rows.transformed(transform), _per_vertex=per_vertex)

    def _leading(self, count: int, by: str | None) -> Self:
        if count < 1:
            raise InputError(f"the count of rows must be at least 1, not {count}")
        return self._replaced(self._rows.keep(exporting.leading, count, by), per_vertex=False)


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a result. It can start a state field, or be an argument of a peer program."""

    result: Result[Any]
    """The result that it is part of."""
    name: str
    """Its name in that result."""

    def summary(self) -> Summary:
        """Sum up the cells that are not empty, on the peers.

        Returns:
            A named tuple of their `count`, `sum`, `min` and `max`. A sum of integers is exact.

        Example:
            >>> bsp.algorithms.bfs(graph, source="a")["depth"].summary()
            Summary(count=3, sum=3, min=0, max=2)
        """
        return columns.combined([part for own in self.result._rows.run(columns.summaries, self.name) for part in own])

    def value_counts(self) -> Result[Any]:
        """Count how often each value occurs, on the peers. Empty cells are left out.

        Returns:
            A row for each value, with its `count`. The most frequent come first, and ties go by value.

        Example:
            >>> bsp.algorithms.scc(graph)["component"].value_counts().to_dict()
            {'a': 3, 'd': 1}
        """
        counts = self.result._rows.keep(counting.value_counts, self.name, self._new_name("count"))
        return dataclasses.replace(self.result._replaced(counts, per_vertex=False), id_columns=())

    def group_sizes(self) -> "Column":
        """Count, for each row, the rows that have its value. Empty cells stay empty.

        Returns:
            The column `count` in a new result, which also has the other columns.

        Example:
            >>> bsp.algorithms.scc(graph)["component"].group_sizes().result.to_dict("count")
            {'a': 3, 'b': 3, 'c': 3, 'd': 1}
        """
        return self._for_each_row("count", numbered=False)

    def group_numbers(self) -> "Column":
        """Number the distinct values from 0, in an order that depends on the partitions. Empty cells stay empty.

        Returns:
            The column `group` in a new result, which also has the other columns.

        Example:
            >>> bsp.algorithms.scc(graph)["component"].group_numbers().summary().max
            1
        """
        return self._for_each_row("group", numbered=True)

    def _for_each_row(self, stem: str, numbered: bool) -> "Column":
        rows, name = self.result._rows, self._new_name(stem)
        table = rows.runner.keep(counting.for_each_row, self.name, name, numbered, rows.table)
        return self.result._replaced(table, self.result._per_vertex)[name]

    def _new_name(self, stem: str) -> str:
        """For a column of counts of this one's values."""
        if pa.types.is_nested(kind := self.result._rows.schema.field(self.name).type) or kind in (OBJECTS, pa.null()):
            raise InputError(f"the values of {self.name!r} cannot be counted: it holds lists, objects or nothing")
        return next(name for at in itertools.count() if (name := f"{stem}{at or ''}") not in self.result)

    @checked_arguments
    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> "Column":
        """Apply a function to the values, on the peers. Empty cells stay empty.

        Args:
            function: From one partition's values, as a NumPy array, to an array of the same length.

        Returns:
            The column in a new result, whose other columns are unchanged.

        Example:
            >>> depths = bsp.algorithms.bfs(graph, source="a")["depth"]
            >>> depths.map(lambda depth: 10 * depth).result.to_dict()
            {'a': 0, 'b': 10, 'c': 20, 'd': None}
        """
        transform = functools.partial(columns.mapped, self.name, function)
        return Column(self.result._transformed(transform, self.result._per_vertex), self.name)
