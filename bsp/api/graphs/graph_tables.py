"""The part of `Graph` that gives a graph out: as tables, to NetworkX, and to disk."""

import os
from typing import Any, Self

import numpy as np

from bsp.api.arguments import checked_arguments
from bsp.api.graphs import saving
from bsp.api.graphs.loaded_graph import LoadedGraph
from bsp.api.graphs.to_networkx import to_networkx
from bsp.api.runs import programs
from bsp.api.runs.programs import Call
from bsp.api.tables.result import Column, Result
from bsp.errors import InputError
from bsp.io.writing.folders import Folder
from bsp.io.writing.locations import Location
from bsp.lazy import cached_property
from bsp.messages import listing
from bsp.runtime.lineage import DistributedValue


class GraphTables(LoadedGraph):
    @property
    def vertices(self) -> Result[Self]:
        """A row for each vertex, with the values that the input gave it, such as `rank` or `label`."""
        return self._result(self._input_columns)

    @property
    def edges(self) -> Result[Self]:
        """A row for each edge, in order of source: `source`, `target`, any `weight`, and the edge columns. An
        undirected edge has one row."""
        return self.stream(programs.edge_rows)

    @property
    def degrees(self) -> Result[Self]:
        """A row for each vertex, with its `in_degree` and `out_degree`."""
        return self._result(self._degrees)

    def table(self, **columns: Any) -> Result[Self]:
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

    def to_networkx(self, result: Result[Self] | None = None) -> Any:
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
