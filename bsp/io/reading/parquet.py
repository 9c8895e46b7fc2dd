"""Parquet files of edges or of vertices, shared out by row group."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bsp.graph.arrays import presence, to_arrow, to_numpy
from bsp.graph.building.batches import Batch, Traits
from bsp.io.reading.cells import Context
from bsp.io.reading.columnar import Chunk, EdgeTable, column_names
from bsp.io.reading.files import InputFile
from bsp.io.reading.options import Options
from bsp.io.reading.source import require_alike
from bsp.io.reading.tally import Tally
from bsp.messages import quote

_BATCH_ROWS, _SAMPLE_ROWS = 1 << 18, 4000
_NANOS_IN_A_MICRO = 1000
_MICROS_THAT_FIT = 2**63 // _NANOS_IN_A_MICRO
"""How far from 1970 a count of nanoseconds reaches: back to 1677, and on to 2262."""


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
            table = EdgeTable.of(
                file, parquet.schema_arrow, self.options, ["undirected"] if self.traits.undirected else []
            )
            undirected = table.traits.undirected and table.columns is not None and table.columns.type is not None
            require_alike(file, table.traits._replace(undirected=undirected), self.traits, weighted)
            for rows in _batches(file, parquet, span, table.needed(weighted)):
                yield from table.read(Chunk(context, *rows), weighted)


@contextmanager
def _open(file: InputFile, int96_unit: str = "us") -> Iterator[Any]:
    import pyarrow.parquet as pq

    with file.open_raw("cannot be read as Parquet") as stream:
        yield pq.ParquetFile(stream, coerce_int96_timestamp_unit=int96_unit)


def _batches(file: InputFile, parquet: Any, span: range, names: Sequence[str]) -> Iterator[tuple]:
    """The first row and the rows of each batch, from the row groups whose middles fall in the span."""
    total, first_row = parquet.metadata.num_rows, 0
    int96 = [column.path for column in parquet.schema if column.physical_type == "INT96" and column.path in names]
    for group in range(parquet.num_row_groups):
        rows = parquet.metadata.row_group(group).num_rows
        if rows and file.size * (first_row + rows // 2) // total in span:
            at, nanos = first_row, _in_nanoseconds(file, group, int96)
            for batch in parquet.iter_batches(_BATCH_ROWS, row_groups=[group], columns=list(names), use_threads=False):
                for name, times in nanos.items():
                    exact = _exact_times(file, name, batch.column(name), times.slice(at - first_row, len(batch)))
                    batch = batch.set_column(batch.schema.get_field_index(name), name, exact)
                yield at, batch
                at += len(batch)
        first_row += rows


def _in_nanoseconds(file: InputFile, group: int, names: list[str]) -> dict[str, pa.Array]:
    if not names:
        return {}
    with _open(file, "ns") as parquet:
        table = parquet.read_row_group(group, names, use_threads=False)
    return {name: table[name].combine_chunks() for name in names}


def _exact_times(file: InputFile, name: str, in_micros: pa.Array, in_nanos: pa.Array) -> pa.Array:
    """Spark's INT96 times, which Arrow reads either cut to microseconds, or in nanoseconds that wrap around."""
    present = presence(in_micros)
    micros, nanos = (to_numpy(times.view(pa.int64())) * present for times in (in_micros, in_nanos))
    is_cut = nanos != micros * _NANOS_IN_A_MICRO  # both sides wrap alike
    # Arrow used to write a time before 1970 so that it is right only if it wraps, once.
    is_arrows = is_cut & (micros > 0) & (micros <= 2 * _MICROS_THAT_FIT + 1)
    is_far = (np.abs(micros) > _MICROS_THAT_FIT) & ~is_arrows
    if not is_far.any():
        return in_nanos
    if np.where(is_far, is_cut, nanos % _NANOS_IN_A_MICRO).any():
        raise file.error(
            f"has both nanoseconds and years outside 1677 to 2262 in its column {quote(name)}; to cut the times short,"
            " pass pyarrow.parquet.read_table(..., coerce_int96_timestamp_unit='us') to bsp.read"
        )
    return to_arrow(np.where(is_far, micros, nanos // _NANOS_IN_A_MICRO), present).view(in_micros.type)
