"""Typed columns, from Parquet or from memory, as batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bsp.graph.arrays import is_text, presence, to_numpy
from bsp.graph.building.batches import Batch, Traits, VertexBatch
from bsp.graph.columns import casting
from bsp.io.reading.cells import ArrowCells, Context, edges
from bsp.io.reading.columns import EdgeColumns, edge_columns, folded, further_columns, id_column, value_columns
from bsp.io.reading.options import Options
from bsp.messages import Origin, quote


@dataclass(frozen=True)
class Chunk:
    context: Context
    first_row: int
    batch: pa.RecordBatch

    def column(self, name: str) -> pa.Array:
        return casting.unwrapped(self.batch.column(name))

    def cells(self, name: str, role: str, column: pa.Array | None = None, rows: np.ndarray | None = None) -> ArrowCells:
        """A column as ids, weights or directions; or the items of its lists, and the row of each."""
        column = self.column(name) if column is None else casting.unwrapped(column)
        kind, is_whole = column.type, pa.types.is_decimal(column.type) and column.type.scale == 0
        if role == "weight" and (_is_number(kind) or kind == pa.bool_()):
            column = casting.nearest_floats(column)
        elif role == "type":
            texts = casting.first_exact(column, [pa.large_string()])
            column = pa.nulls(len(column), pa.large_string()) if texts is None else texts  # such hold no directions
        elif is_whole or is_text(kind) or casting.is_bytes(kind) or kind == pa.null():
            column = casting.first_exact(column, [pa.large_string()])
            if column is None:
                problem = f"holds bytes that are not UTF-8 in its column {quote(name)}; give them as text, such as hex"
                raise self.context.origin.error(problem)
        elif not pa.types.is_integer(kind):
            expected = "weights are numbers" if role == "weight" else "ids are integers or text"
            raise self.context.origin.error(f"holds {kind} in its column {quote(name)}; {expected}")
        column = column.fill_null("") if role == "type" else column
        numbers = range(len(column)) if rows is None else rows
        cells = ArrowCells(self.context, column, lambda at: self.first_row + int(numbers[at]), is_whole)
        cells.refuse(~presence(column), f"the {role} is missing")
        return cells

    def vertices(self, names: Sequence[str]) -> VertexBatch:
        ids = self.cells(names[id_column(names) or 0], "id").ids()
        return VertexBatch(ids, {name: self._values(name) for name in value_columns(names)})

    def _values(self, name: str) -> pa.Array:
        kind = (column := self.column(name)).type
        if pa.types.is_nested(kind) or pa.types.is_duration(kind) or kind in (pa.bool_(), pa.uint64(), pa.null()):
            return column
        if pa.types.is_decimal(kind):
            numbers = casting.from_decimals(column)
            return column.cast(pa.string()) if numbers is None else numbers
        if _is_number(kind):
            return column.cast(pa.int64() if pa.types.is_integer(kind) else pa.float64())
        # Older writers of Parquet do not mark their text as such.
        if (values := casting.first_exact(column, [pa.string(), pa.binary()])) is None:
            raise self.context.origin.error(f"holds {kind} in its column {quote(name)}, which vertices cannot have")
        return values


class EdgeTable(NamedTuple):
    """A row for each edge; or, without `columns`, for each vertex, with its `links` in a list as `--links` writes."""

    names: list[str]
    columns: EdgeColumns | None
    traits: Traits
    further: dict[str, int]
    """The positions of the edge columns."""

    @classmethod
    def of(cls, origin: Origin, schema: pa.Schema, options: Options, types: Sequence[str] | None = None) -> "EdgeTable":
        """`types` are the first cells of a column of directions. Without them, any row may have either."""
        names = column_names(schema)
        if folded(names[:1] + names[-1:]) == ("id", "links") and pa.types.is_nested(schema.field(names[-1]).type):
            return cls(names, None, Traits("a list of links for each vertex"), {})
        columns, undirected = edge_columns(origin, names, options), False
        if types is not None:
            _, undirected = columns.settled(types)
        numeric = [at for at, name in enumerate(names) if _is_number(schema.field(name).type)]
        traits = Traits(columns.describe(names), columns.weight is not None, undirected, columns.unused(names, numeric))
        traits = traits._replace(names=tuple(names), chosen=columns.chosen)
        further = further_columns(origin, names, options)
        return cls(names, columns, traits._replace(edge_columns=tuple(further)), further)

    def needed(self, weighted: bool) -> list[str]:
        if self.columns is None:
            return self.names
        roles = [at for at in self.columns if at is not None and (weighted or at != self.columns.weight)]
        return [self.names[at] for at in dict.fromkeys([*roles, *self.further.values()])]

    def read(self, chunk: Chunk, weighted: bool) -> Iterator[Batch]:
        if self.columns is not None:
            roles = dict(zip(self.columns, self.columns._fields, strict=True))
            values = {name: chunk.batch.column(self.names[at]) for name, at in self.further.items()}
            yield self.columns.read(
                lambda at: chunk.cells(self.names[at], roles[at]), values, weighted, self.traits.undirected
            )
            return
        yield chunk.vertices(self.names[:-1])
        links = chunk.column(self.names[-1])
        degrees = to_numpy(links.value_lengths().fill_null(0)).astype(np.int32)
        targets = chunk.cells(self.names[-1], "target", links.flatten(), np.arange(len(links)).repeat(degrees))
        yield edges(chunk.cells(self.names[0], "id")[np.flatnonzero(degrees)], targets, None, degrees[degrees > 0])


def column_names(schema: pa.Schema) -> list[str]:
    return [name for name in schema.names if not name.startswith("__index_level_")]  # pandas adds those


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
