"""The formats that rows are written in, chosen by a path's suffix."""

import contextlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.io.reading.options import DOCUMENT_FORMATS
from bsp.io.writing.objects import OBJECTS

PAGE = "html"
GRAPH_FORMATS = *DOCUMENT_FORMATS, PAGE
"""Those that hold the rows' vertices and the edges between them, in one file."""

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_OTHER_FORMATS = (
    "json jsonl ndjson geojson yaml yml toml xml htm md sql",
    "xlsx xlsm xls ods arrow arrows ipc feather orc avro pq npy npz h5 hdf5 mat rds pkl pickle db sqlite duckdb",
    "dot gv net pajek mtx gr dimacs metis sif xgmml cx cx2 cyjs gdf gephi graphmlz gt tgf lgl ncol g6 ttl rdf",
    "png svg pdf jpg jpeg zip tar tgz xz 7z rar snappy deflate",
)
"""Of text, tables, graphs, pictures and archives. A TSV under such a suffix would fail only in the next program."""
_NOT_WRITTEN = {f".{name}" for names in _OTHER_FORMATS for name in names.split()}
_SAVED_GRAPH = ".bsp"

Piece: TypeAlias = np.ndarray | pa.RecordBatch
"""Encoded rows: bytes of text, or a batch for Parquet."""


class Format(NamedTuple):
    name: str = "tsv"
    compression: str = ""
    """The suffix that names the compression, or none."""

    @classmethod
    def of(cls, path: str) -> "Format":
        name = PurePosixPath(path.lower())
        compression = name.suffix if name.suffix in _COMPRESSIONS else ""
        suffix = name.with_suffix("").suffix if compression else name.suffix
        if suffix in _NOT_WRITTEN or (compression and suffix == ".parquet"):
            raise InputError(
                f"cannot write {path}: an output is .tsv, .csv, .parquet, .graphml, .gexf, .gml, .html or a folder"
            )
        if suffix == _SAVED_GRAPH:
            raise InputError(
                f"cannot write {path}: {suffix} names a saved graph, which `bsp save` and graph.save() write;"
                " rows go to .tsv, .csv or .parquet"
            )
        return cls(suffix[1:] if suffix[1:] in ("csv", "parquet", *GRAPH_FORMATS) else "tsv", compression)

    @classmethod
    def is_named_by(cls, path: str) -> bool:
        """Whether the path's suffix asks for a format, and does not just leave it to the default."""
        path = path.partition("?")[0]
        if PurePosixPath(path.lower()).suffix == _SAVED_GRAPH:
            return False
        return cls.of(path) != cls() or path.lower().endswith((".tsv", ".txt"))

    @property
    def suffix(self) -> str:
        return f".{self.name}{self.compression}"


class Encoder:
    """The part of writing that peers do side by side."""

    def __init__(self, format: Format) -> None:
        from bsp.io.writing import text

        self.text = (
            None if format.name == "parquet" else text.TextEncoder(text.CSV if format.name == "csv" else text.TSV)
        )

    @property
    def guarded(self) -> int:
        return self.text.guarded if self.text else 0

    def __call__(self, batch: pa.RecordBatch) -> Piece:
        return self.text.rows(batch) if self.text else portable(batch)

    def header(self, empty: pa.RecordBatch) -> Piece:
        return np.frombuffer(self.text.header(empty.schema.names), np.uint8) if self.text else portable(empty)


def portable(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The batch with its objects as JSON text, which other programs can read."""
    if OBJECTS not in batch.schema.types:
        return batch
    from bsp.io.writing.text import as_texts

    columns = [as_texts(column) if column.type == OBJECTS else column for column in batch.columns]
    return pa.RecordBatch.from_arrays(columns, batch.schema.names)


class Writer:
    """Writes pieces to a stream. The first is the header."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._parquet: Any = None

    def write(self, piece: Piece) -> None:
        if isinstance(piece, np.ndarray):
            self._stream.write(piece.data)
        elif self._parquet is None:
            import pyarrow.parquet

            self._parquet = pyarrow.parquet.ParquetWriter(self._stream, piece.schema, use_dictionary=False)
        else:
            self._parquet.write_batch(piece)

    def close(self) -> None:
        if self._parquet is not None:
            self._parquet.close()


@contextlib.contextmanager
def writing(stream: Any, format: Format) -> Iterator[Writer]:
    """A writer that closes `stream`."""
    if format.compression:
        stream = pa.CompressedOutputStream(stream, _COMPRESSIONS[format.compression])
    with stream, contextlib.closing(Writer(stream)) as writer:
        yield writer
