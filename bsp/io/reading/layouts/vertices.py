"""A table of vertices: ids, and any values of theirs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.graph.arrays import scattered, to_arrow
from bsp.graph.batches import Batch, VertexBatch
from bsp.io.reading.cells import Cells, count_rows
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.text.rows import Table
from bsp.messages import counted, printable

ValueType = Literal["integer", "decimal", "text"]


class ValueColumn(NamedTuple):
    name: str
    position: int
    type: ValueType

    def read(self, cells: Cells) -> pa.Array:
        """An empty or absent cell is null. Where integers turn to decimals, the builder widens the other batches."""
        cells = cells[np.flatnonzero(present := cells.lengths() > 0)]
        if self.type == "text":
            return scattered(cells.texts(), present)
        values = cells.integers() if self.type == "integer" else None
        numbers = cells.numbers(printable(self.name), finite=False) if values is None else values.astype(np.int64)
        return scattered(to_arrow(numbers), present)


@dataclass(frozen=True, kw_only=True)
class VertexTable(Layout):
    id_column: int
    values: tuple[ValueColumn, ...]
    width: int

    def parse(self, rows: Table, weighted: bool) -> Iterator[Batch]:
        rows.require_widths(1, self.width, f"at most {counted(self.width, 'field')}")
        ids = (cells := rows.column(self.id_column)).ids()
        count_rows(len(ids), isinstance(ids, np.ndarray), cells)
        yield VertexBatch(ids, {column.name: column.read(rows.column(column.position)) for column in self.values})
