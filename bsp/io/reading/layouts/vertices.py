"""A table of vertices: ids, and any values of theirs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.graph.arrays import to_arrow
from bsp.graph.batches import Batch, VertexBatch
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.messages import counted, printable
from bsp.io.reading.text.rows import Rows
from bsp.io.reading.text.words import NOT_INTEGER

ValueType = Literal["integer", "decimal", "text"]


class ValueColumn(NamedTuple):
    name: str
    position: int
    type: ValueType


@dataclass(frozen=True, kw_only=True)
class VertexTable(Layout):
    id_column: int
    values: tuple[ValueColumn, ...]
    width: int | None
    """No row may be wider."""

    def parse(self, rows: Rows, weighted: bool) -> Iterator[Batch]:
        rows.refuse(rows.firsts, rows.widths <= self.id_column, "the id is missing")
        if self.width:
            rows.require_widths(1, self.width, f"at most {counted(self.width, 'field')}")
        ids = rows.ids(rows.firsts + self.id_column)
        yield VertexBatch(ids, {column.name: _read_column(rows, column) for column in self.values})


def _read_column(rows: Rows, column: ValueColumn) -> pa.Array:
    """An empty or absent cell is null."""
    picks = rows.firsts + (rows.widths - 1).clip(max=column.position)
    present = (rows.widths > column.position) & (rows.lengths(picks) > 0)
    if column.type == "text":
        return rows.texts(picks, present)
    values = rows.fields.integers[picks]
    if column.type == "decimal" or (values[present] == NOT_INTEGER).any():  # The builder widens the other batches.
        values = np.zeros(len(picks))
        values[present] = rows.decimals(picks[present], printable(column.name), finite=column.name == "rank")
    return to_arrow(values, present)
