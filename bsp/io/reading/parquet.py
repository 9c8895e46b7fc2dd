"""Parquet files of edges or of vertices, shared out by row group."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from bsp.graph.batches import Batch, Traits
from bsp.io.reading.cells import Context
from bsp.io.reading.columnar import Chunk, EdgeTable, column_names
from bsp.io.reading.files import InputFile
from bsp.io.reading.options import Options
from bsp.io.reading.source import require_alike
from bsp.io.reading.tally import Tally

_BATCH_ROWS, _SAMPLE_ROWS = 1 << 18, 4000


@dataclass(frozen=True)
class ParquetReader:
    options: Options
    traits: Traits = Traits("Parquet vertex table")  # noqa: RUF009 (it is a tuple)
    lists_vertices: bool = True

    @classmethod
    def of_edges(cls, file: InputFile, options: Options) -> "ParquetReader":
        with _open(file) as parquet:
            table, types = EdgeTable.of(file, parquet.schema_arrow, options), []
            if table.columns and table.columns.type is not None and parquet.metadata.num_rows:
                first = next(parquet.iter_batches(_SAMPLE_ROWS, columns=[table.names[table.columns.type]]))
                types = first[0].to_pylist()
            traits = EdgeTable.of(file, parquet.schema_arrow, options, list(map(str, types))).traits
        return cls(options, traits._replace(description=f"Parquet, {traits.description}"), lists_vertices=False)

    def read(self, file: InputFile, span: range, weighted: bool, tally: Tally) -> Iterator[Batch]:
        with _open(file) as parquet:
            context = Context(file, tally, self.options.ids == "text")
            if self.lists_vertices:
                names = column_names(parquet.schema_arrow)
                yield from (Chunk(context, *rows).vertices(names) for rows in _batches(file, parquet, span, names))
                return
            table = EdgeTable.of(file, parquet.schema_arrow, self.options, ["undirected"] * self.traits.undirected)
            undirected = table.traits.undirected and table.columns is not None and table.columns.type is not None
            require_alike(file, table.traits._replace(undirected=undirected), self.traits, weighted)
            for rows in _batches(file, parquet, span, table.needed(weighted)):
                yield from table.read(Chunk(context, *rows), weighted)


@contextmanager
def _open(file: InputFile) -> Iterator[Any]:
    import pyarrow.parquet as pq

    with file.open_raw("cannot be read as Parquet") as stream:
        yield pq.ParquetFile(stream)


def _batches(file: InputFile, parquet: Any, span: range, names: Sequence[str]) -> Iterator[tuple]:
    """The first row and the rows of each batch, from the row groups whose middles fall in the span."""
    total, first_row = parquet.metadata.num_rows, 0
    for group in range(parquet.num_row_groups):
        rows = parquet.metadata.row_group(group).num_rows
        if rows and file.size * (first_row + rows // 2) // total in span:
            at = first_row
            for batch in parquet.iter_batches(_BATCH_ROWS, row_groups=[group], columns=list(names), use_threads=False):
                yield at, batch
                at += len(batch)
        first_row += rows
