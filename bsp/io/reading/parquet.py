"""Parquet files of edges or of vertices, shared out by row group."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bsp.errors import InputError
from bsp.graph.arrays import to_numpy
from bsp.graph.batches import Batch, EdgeBatch, Ids, VertexBatch
from bsp.io.reading import gephi
from bsp.io.reading.columns import edge_columns, id_column, value_columns
from bsp.io.reading.files import InputFile
from bsp.io.reading.limits import LONG_ID, MAX_ID_BYTES
from bsp.io.reading.messages import quote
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
                sources, targets = (
                    chunk.ids(names[columns.source], "source"),
                    chunk.ids(names[columns.target], "target"),
                )
                if isinstance(sources, np.ndarray) != isinstance(targets, np.ndarray):
                    sources, targets = (chunk.column(names[at]).cast(pa.large_string()) for at in columns[:2])
                weights = None if columns.weight is None else chunk.weights(names[columns.weight], tally)
                batch = EdgeBatch(sources, targets, weights)
                if columns.type is not None and _is_text((types := chunk.column(names[columns.type])).type):
                    batch = gephi.apply(batch, types, undirected, chunk.error)
                yield batch


@dataclass(frozen=True)
class ParquetVertices:
    traits: Traits = Traits("Parquet vertex table")  # noqa: RUF009 (it is a tuple)

    def read(self, file: InputFile, span: Span, weighted: bool, tally: Tally) -> Iterator[Batch]:
        with _open(file) as table:
            names = _names(table)
            key, values = names[id_column(names) or 0], value_columns(names)
            for chunk in _chunks(file, table, span, [key, *(names[at] for at in values.values())]):
                yield VertexBatch(chunk.ids(key, "id"), {name: chunk.values(names[at]) for name, at in values.items()})


@dataclass(frozen=True)
class _Chunk:
    file: InputFile
    first_row: int
    batch: pa.RecordBatch

    def error(self, row: int, problem: str) -> InputError:
        return self.file.error(problem, self.first_row + row)

    def column(self, name: str) -> pa.Array:
        column = self.batch.column(name)
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column

    def ids(self, name: str, role: str) -> Ids:
        ids = self._complete(name, role)
        if pa.types.is_integer(ids.type):
            numbers = to_numpy(ids)
            for width in np.iinfo(np.int32), np.iinfo(np.int64):
                if width.min <= int(numbers.min()) and int(numbers.max()) <= width.max:
                    return numbers.astype(width.dtype)
        elif not _is_text(ids.type):
            raise self.file.error(f"holds {ids.type} in its column {quote(name)}; ids are integers or text")
        ids = ids.cast(pa.large_string())
        ids.validate(full=True)
        lengths = to_numpy(pc.binary_length(ids))
        self._refuse(lengths == 0, lambda row: f"the {role} is empty")
        self._refuse(lengths > MAX_ID_BYTES, lambda row: LONG_ID)
        return ids

    def weights(self, name: str, tally: Tally) -> np.ndarray:
        weights = to_numpy(self._complete(name, "weight").cast(pa.float64(), safe=False)).copy()
        self._refuse(~np.isfinite(weights), lambda row: f"the weight {weights[row]} is not finite")
        if (negative := weights < 0).any():
            tally.note("negative weight", self.first_row + int(negative.argmax()), str(weights[negative.argmax()]))
        return weights

    def values(self, name: str) -> pa.Array:
        column = self.column(name)
        if pa.types.is_integer(column.type):
            return column.cast(pa.int64())
        is_decimal = pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)
        return column.cast(pa.float64() if is_decimal else pa.string())

    def _complete(self, name: str, role: str) -> pa.Array:
        column = self.column(name)
        if column.null_count:
            self._refuse(to_numpy(column.is_null()), lambda row: f"the {role} is missing")
        return column

    def _refuse(self, faulty: np.ndarray, problem: Callable[[int], str]) -> None:
        if faulty.any():
            raise self.error(int(faulty.argmax()), problem(int(faulty.argmax())))


@contextmanager
def _open(file: InputFile) -> Iterator[pq.ParquetFile]:
    with file.open_raw("cannot be read as Parquet") as stream:
        yield pq.ParquetFile(stream)


def _names(table: pq.ParquetFile) -> list[str]:
    return [name for name in table.schema_arrow.names if not name.startswith("__index_level_")]  # pandas adds those


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


def _chunks(file: InputFile, table: pq.ParquetFile, span: Span, names: Sequence[str]) -> Iterator[_Chunk]:
    """The row groups whose middles, measured in rows, fall in the span."""
    total, first_row = table.metadata.num_rows, 0
    for group in range(table.num_row_groups):
        rows = table.metadata.row_group(group).num_rows
        if rows and file.size * (first_row + rows // 2) // total in span:
            at = first_row
            for batch in table.iter_batches(_BATCH_ROWS, row_groups=[group], columns=list(names), use_threads=False):
                yield _Chunk(file, at, batch)
                at += len(batch)
        first_row += rows
