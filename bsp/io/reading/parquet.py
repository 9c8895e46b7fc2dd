"""Parquet files of edges or of vertices, shared out by row group."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow.parquet as pq

from bsp.graph.batches import Batch
from bsp.io.reading import gephi
from bsp.io.reading.columnar import Chunk
from bsp.io.reading.columns import edge_columns
from bsp.io.reading.files import InputFile
from bsp.io.reading.options import Options
from bsp.io.reading.shares import Span
from bsp.io.reading.tally import Tally
from bsp.io.reading.traits import Traits

_BATCH_ROWS = 1 << 18
_SAMPLE_ROWS = 4000


@dataclass(frozen=True)
class ParquetEdges:
    options: Options
    traits: Traits

    @classmethod
    def like(cls, file: InputFile, options: Options) -> "ParquetEdges":
        with _open(file) as table:
            names = _names(table)
            columns, types = edge_columns(file, names, options.columns), []
            if columns.type is not None:
                for batch in table.iter_batches(_SAMPLE_ROWS, columns=[names[columns.type]]):
                    types = [str(kind) for kind in batch.column(0).to_pylist()]
                    break
        _, undirected = gephi.settle(columns, types, options.undirected)
        return cls(options, Traits(f"Parquet, {columns.describe(names)}", columns.weight is not None, undirected))

    def read(self, file: InputFile, span: Span, weighted: bool, tally: Tally) -> Iterator[Batch]:
        with _open(file) as table:
            names = _names(table)
            columns = edge_columns(file, names, self.options.columns)
            undirected = self.traits.undirected and columns.type is not None
            self.traits.require_of(file, Traits("", columns.weight is not None, undirected), weighted)
            if not weighted:
                columns = columns._replace(weight=None)
            if self.options.undirected:
                columns = columns._replace(type=None)
            for chunk in _chunks(file, table, span, [names[at] for at in columns if at is not None]):
                yield chunk.edges(names, columns, undirected, tally)


@dataclass(frozen=True)
class ParquetVertices:
    traits: Traits = Traits("Parquet vertex table")  # noqa: RUF009 (it is a tuple)

    def read(self, file: InputFile, span: Span, weighted: bool, tally: Tally) -> Iterator[Batch]:
        with _open(file) as table:
            names = _names(table)
            for chunk in _chunks(file, table, span, names):
                yield chunk.vertices(names)


@contextmanager
def _open(file: InputFile) -> Iterator[pq.ParquetFile]:
    with file.open_raw("cannot be read as Parquet") as stream:
        yield pq.ParquetFile(stream)


def _names(table: pq.ParquetFile) -> list[str]:
    return [name for name in table.schema_arrow.names if not name.startswith("__index_level_")]  # pandas adds those


def _chunks(file: InputFile, table: pq.ParquetFile, span: Span, names: Sequence[str]) -> Iterator[Chunk]:
    """The row groups whose middles, measured in rows, fall in the span."""
    total, first_row = table.metadata.num_rows, 0
    for group in range(table.num_row_groups):
        rows = table.metadata.row_group(group).num_rows
        if rows and file.size * (first_row + rows // 2) // total in span:
            at = first_row
            for batch in table.iter_batches(_BATCH_ROWS, row_groups=[group], columns=list(names), use_threads=False):
                yield Chunk(file, at, batch)
                at += len(batch)
        first_row += rows
