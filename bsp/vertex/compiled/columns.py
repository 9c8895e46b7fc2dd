"""Edge columns and edge state in compiled code: `v.out_edges`, `v.in_edges`, and the `edge` of `along_edge`.

Each is a struct with a property for each column, so a column that is not read costs nothing.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bsp.graph.arrays import read_only
from bsp.jit import Struct
from bsp.jit.primitives import advance, sequence, view
from bsp.messages import no_such
from bsp.vertex.edges import ProgramEdges
from bsp.vertex.texts import text_of
from bsp.vertex.worker import Job


class EdgeValues(NamedTuple):
    """The same types in both directions, so an array is empty where it does not apply."""

    columns: tuple[np.ndarray, ...]
    texts: tuple[np.ndarray, ...]
    """For each column, what its codes stand for, as `Texts.packed`."""


class CompiledColumns:
    def __init__(self, job: Job) -> None:
        self._out = edges = job.out_edges
        self.crossing = tuple(name for name in edges.columns if name in job.usage.edge_function_names)
        """Those that `along_edge` mentions."""
        self.numbers = {
            name for name, values in edges.columns.items() if values.ndim == 1 and not _is_text(edges, name)
        }
        self.reads_state = any(name in edges.state for name in self.crossing)
        everything = [*edges.adjacency.columns, *edges.state]
        missing = {
            name: no_such("edge column", name, everything)
            for name in job.usage.names
            if job.usage.reads_columns and name not in everything
        }
        refused = {name: column.refusal for name, column in edges.graph_columns.items() if column.refusal}
        positions = {name: position for position, name in enumerate(edges.columns) if name not in refused}

        def struct(title: str, members: tuple[str, ...], reader: Callable[..., Any], has_state: bool) -> Struct:
            hidden = {name: f"in-edges have no edge_state, such as {name!r}" for name in edges.state if not has_state}
            readers = {name: property(reader(edges, name, at)) for name, at in positions.items() if name not in hidden}
            return Struct(title, members, readers, dict(sorted((missing | refused | hidden).items())))

        self.of_out_edges = struct("v.out_edges", ("_values", "_start", "_stop"), _row_reader, True)
        self.of_in_edges = struct("v.in_edges", ("_values", "_start", "_stop"), _row_reader, False)
        self.of_edge = struct("edge", ("_values", "_edge"), _edge_reader, True)

    def values(self, own: dict[str, np.ndarray]) -> EdgeValues:
        """From one direction's arrays, by name."""
        columns = [read_only(own.get(name, values[:0])) for name, values in self._out.columns.items()]
        texts = [getattr(self._out.graph_columns.get(name), "texts", None) for name in self._out.columns]
        return EdgeValues(tuple(columns), tuple(some.packed if some else _NO_TEXTS for some in texts))


_NO_TEXTS = read_only(np.empty(0, np.uint8))


def _text_at(source: Any, position: int) -> Any:
    codes, texts = source
    return text_of(texts, codes[position])


def _is_text(edges: ProgramEdges, name: str) -> bool:
    return name in edges.graph_columns and edges.graph_columns[name].texts is not None


def _row_reader(edges: ProgramEdges, name: str, at: int) -> Callable[[Any], Any]:
    shape, is_state = edges.columns[name].shape[1:], name in edges.state
    size = math.prod(shape)

    def numbers(row: Any) -> Any:
        return view(advance(row._values.columns[at], row._start * size), (row._stop - row._start,) + shape, is_state)  # noqa: RUF005

    def texts(row: Any) -> Any:
        source = advance(row._values.columns[at], row._start), row._values.texts[at]
        return sequence(_text_at, source, row._stop - row._start)

    return texts if _is_text(edges, name) else numbers


def _edge_reader(edges: ProgramEdges, name: str, at: int) -> Callable[[Any], Any]:
    if _is_text(edges, name):
        return lambda edge: _text_at((edge._values.columns[at], edge._values.texts[at]), edge._edge)
    if shape := edges.columns[name].shape[1:]:
        size = math.prod(shape)
        return lambda edge: view(advance(edge._values.columns[at], edge._edge * size), shape, False)
    return lambda edge: edge._values.columns[at][edge._edge]
