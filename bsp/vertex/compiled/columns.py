"""Edge columns and edge state in compiled code: `v.out_edges`, `v.in_edges`, and the `edge` of `along_edge`.

Each is a struct with a property for each column, so a column that is not read costs nothing. They lie in a record's
list, which has each column's values and then what its codes stand for, as `Texts.packed`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bsp.jit import Struct
from bsp.jit.primitives import advance, pointer_like, sequence, view
from bsp.messages import no_such
from bsp.vertex.edges import ProgramEdges
from bsp.vertex.texts import text_of
from bsp.vertex.usage import Usage


class ColumnKind(NamedTuple):
    """All that the code for a column depends on."""

    name: str
    dtype: np.dtype
    shape: tuple[int, ...]
    is_text: bool
    is_state: bool
    refusal: str | None


def kinds_of(parts: Sequence[ProgramEdges]) -> tuple[ColumnKind, ...]:
    """Of the columns that a program may read in these partitions' out-edges."""
    kinds = []
    for name, values in parts[0].columns.items():
        given = [part.graph_columns[name] for part in parts if name in part.graph_columns]
        refusal = next((column.refusal for column in given if column.refusal), None)
        is_text = bool(given) and given[0].texts is not None
        kinds.append(ColumnKind(name, values.dtype, values.shape[1:], is_text, not given, refusal))
    return tuple(kinds)


def column_list(out_edges: ProgramEdges, own: Mapping[str, np.ndarray]) -> list[np.ndarray | None]:
    """From some arrays by name, such as those of the in-edges."""
    arrays: list[np.ndarray | None] = []
    for name in out_edges.columns:
        texts = getattr(out_edges.graph_columns.get(name), "texts", None)
        arrays += own.get(name), texts and texts.packed
    return arrays


class CompiledColumns:
    def __init__(self, kinds: Sequence[ColumnKind], all_names: Sequence[str], usage: Usage) -> None:
        self.crossing = tuple(kind.name for kind in kinds if kind.name in usage.edge_function_names)
        """Those that `along_edge` mentions."""
        self.numbers = {kind.name for kind in kinds if not kind.shape and not kind.is_text}
        self.reads_state = any(kind.is_state and kind.name in self.crossing for kind in kinds)
        refused = {kind.name: kind.refusal for kind in kinds if kind.refusal}

        def struct(title: str, members: tuple[str, ...], reader: Any, names: set[str], has_state: bool) -> Struct:
            unavailable = {name: no_such("edge column", name, all_names) for name in names - set(all_names)} | refused
            for kind in kinds:
                if kind.is_state and not has_state:
                    unavailable[kind.name] = f"in-edges have no edge_state, such as {kind.name!r}"
            usable = {kind.name: reader(kind, 2 * at) for at, kind in enumerate(kinds) if kind.name not in unavailable}
            readers = {name: property(function) for name, function in usable.items()}
            return Struct(title, members, readers, dict(sorted(unavailable.items())))

        names, row = usage.names if usage.reads_columns else set(), ("_columns", "_start", "_stop")
        self.of_out_edges = struct("v.out_edges", row, _row_reader, names, True)
        self.of_in_edges = struct("v.in_edges", row, _row_reader, names, False)
        self.of_edge = struct("edge", ("_columns", "_edge"), _edge_reader, usage.edge_function_names, True)


def _text_at(source: Any, position: int) -> Any:
    codes, texts = source
    return text_of(texts, codes[position])


def _row_reader(kind: ColumnKind, at: int) -> Callable[[Any], Any]:
    shape, size, is_state, zero = kind.shape, math.prod(kind.shape), kind.is_state, kind.dtype.type(0)

    def numbers(row: Any) -> Any:
        first = advance(pointer_like(row._columns[at], zero), row._start * size)
        return view(first, (row._stop - row._start,) + shape, is_state)  # noqa: RUF005

    def texts(row: Any) -> Any:
        source = advance(pointer_like(row._columns[at], zero), row._start), row._columns[at + 1]
        return sequence(_text_at, source, row._stop - row._start)

    return texts if kind.is_text else numbers


def _edge_reader(kind: ColumnKind, at: int) -> Callable[[Any], Any]:
    shape, size, zero = kind.shape, math.prod(kind.shape), kind.dtype.type(0)
    if kind.is_text:
        return lambda edge: text_of(edge._columns[at + 1], pointer_like(edge._columns[at], zero)[edge._edge])
    if shape:
        return lambda edge: view(advance(pointer_like(edge._columns[at], zero), edge._edge * size), shape, False)
    return lambda edge: pointer_like(edge._columns[at], zero)[edge._edge]
