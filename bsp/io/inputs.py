"""The files that a graph is read from: how much they hold, and where an output would be taken for one of them."""

import glob
import os
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from bsp.errors import InputError
from bsp.io.locations import finds, locate, without_credentials
from bsp.io.reading.files import InputFile
from bsp.io.writing.locations import Location

_SAMPLED_FILES, _SAMPLED_BYTES, _BYTES_PER_VALUE = 4, 1 << 20, 8


class Inputs(NamedTuple):
    given: Sequence[str] = ()
    files: Sequence[InputFile] = ()
    vertex_files: Sequence[InputFile] = ()

    def text_bytes(self, enough: int) -> float:
        """An estimate of their size as plain text, which stops at `enough`. The largest speak for the others."""
        files = sorted([*self.files, *self.vertex_files], key=lambda file: -file.size)
        if (stored := sum(file.size for file in files)) >= enough or not files:
            return stored
        sampled = [(file.size, _text_bytes(file, enough)) for file in files[:_SAMPLED_FILES]]
        return sum(text for _, text in sampled) * stored / sum(size for size, _ in sampled)

    def least_edges(self) -> int:
        """An estimate of their rows, from the largest. It is 0 for files that any memory holds."""
        if (stored := sum(file.size for file in self.files)) < _SAMPLED_BYTES << 4:
            return 0
        largest = max(self.files, key=lambda file: file.size)
        return int(_rows_per_byte(largest) * stored)

    def refuse_inside(self, output: Location) -> None:
        """An output may replace the whole input, or a file that was named outright."""
        resolve = os.path.realpath if output.is_local else str
        target = resolve(output.path)
        if all(f"{resolve(file.path)}/".startswith(f"{target}/") for file in self.files):
            return
        for given in self.given:
            filesystem, path = locate(given)
            is_elsewhere = filesystem.type_name != output.filesystem.type_name or (path := resolve(path)) == target
            written = () if is_elsewhere else (target, f"{target}/part-00000.tsv")
            if any(finds(pattern, file) for pattern in (path, glob.escape(path)) for file in written):
                raise InputError(
                    f"{output.name} is inside the input {without_credentials(given)}, so the next run would read"
                    " it as part of the graph; write it elsewhere"
                )


def _rows_per_byte(file: InputFile) -> float:
    if file.is_parquet:
        import pyarrow.parquet as pq

        with file.open_raw() as stored:
            return pq.read_metadata(stored).num_rows / file.size
    if not file.is_seekable:
        return 0
    with file.open_raw() as stored:  # sorted ids are shortest at the start and longest at the end
        sample = stored.read_at(_SAMPLED_BYTES >> 4, max(file.size - (_SAMPLED_BYTES >> 4), 0))
    return sample.count(b"\n") / len(sample)


def _text_bytes(file: InputFile, enough: int) -> float:
    if not file.kind:
        return file.size
    with file.open_raw(f"is a damaged {file.kind} file") as stored:
        if not file.is_parquet:  # the ratio at its start is taken for that of the whole
            text, size = pa.CompressedInputStream(stored, file.kind), 0
            while more := len(text.read(_SAMPLED_BYTES)):
                if (size := size + more) >= enough or stored.tell() >= _SAMPLED_BYTES:
                    return size * file.size / stored.tell()
            return size
        import pyarrow.parquet as pq

        table = pq.read_metadata(stored)
        groups = [table.row_group(at) for at in range(table.num_row_groups)]
        return sum(
            max(group.total_byte_size, _BYTES_PER_VALUE * group.num_rows * table.num_columns) for group in groups
        )
