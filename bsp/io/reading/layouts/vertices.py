"""A table of vertices: ids, and any values of theirs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bsp.graph.building.batches import VertexBatch
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.text.rows import TextRows
from bsp.io.reading.values import ValueColumn
from bsp.messages import counted


@dataclass(frozen=True, kw_only=True)
class VertexTable(Layout):
    id_column: int
    values: tuple[ValueColumn, ...]
    width: int

    def parse(self, rows: TextRows, weighted: bool) -> Iterator[VertexBatch]:
        rows.require_widths(1, self.width, f"at most {counted(self.width, 'field')}")
        ids = (cells := rows.column(self.id_column)).ids()
        rows.tally_ids(isinstance(ids, np.ndarray), cells)
        yield VertexBatch(ids, {column.name: column.read(rows.column(column.position)) for column in self.values})
