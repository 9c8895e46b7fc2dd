"""The rows of a result, and the driver's side of reading and writing them. `exporting` has the peers' side."""

import contextlib
import itertools
import logging
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from bsp.api.runs import checksums, programs
from bsp.api.runs.programs import TableShape
from bsp.api.runs.runner import Runner
from bsp.api.tables import exporting
from bsp.api.tables.exporting import RowProgram, WrittenPart
from bsp.io.manifests import Content, Manifest
from bsp.io.writing.folders import Folder
from bsp.io.writing.formats import Format, portable, writing
from bsp.io.writing.locations import Location
from bsp.io.writing.outputs import File
from bsp.lazy import cached_property
from bsp.messages import counted
from bsp.runtime.lineage import DistributedValue
from bsp.vertex.stats import Superstep

_FEW_BYTES = 1 << 20
"""A table of this size comes to the driver at once, since a stream's barriers would take longer than its rows."""

log = logging.getLogger(__name__)


class ResultRows:
    """Either a table that the peers keep, or a program that streams them each time that they are read."""

    def __init__(self, runner: Runner, program: RowProgram, *arguments: Any) -> None:
        self.runner, self.call = runner, (program, *arguments)
        self.is_kept = False
        self.are_visited = False
        """Whether each peer has rows for some of its own vertices, in order."""
        self.history: list[Superstep] = []
        """For streamed rows, the barriers of the latest reading."""

    @classmethod
    def kept(cls, runner: Runner, table: DistributedValue) -> "ResultRows":
        rows = cls(runner, exporting.kept_rows, table)
        rows.is_kept, rows.table = True, table
        return rows

    @cached_property
    def table(self) -> DistributedValue:
        return self.keep(exporting.to_table)

    @cached_property
    def schema(self) -> pa.Schema:
        if self.is_kept:
            return self._shapes()[0].empty.schema
        return self.runner.group.run(exporting.no_rows, *self.call)[0].schema

    def count(self) -> int:
        if self.is_kept:
            return sum(shape.rows for shape in self._shapes())
        return sum(self.run(exporting.row_count))

    def run(self, program: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Run a peer program whose last arguments are a `RowProgram` for these rows and its own arguments."""
        with self._reading():
            return self.runner.group.run(program, *arguments, *self.call)

    def keep(self, program: Callable[..., Any], *arguments: Any) -> DistributedValue:
        """Like `run`, for a program that makes a table."""
        with self._reading():
            return self.runner.keep(program, *arguments, *self.call)

    def transformed(self, transform: Callable[[pa.RecordBatch], pa.RecordBatch]) -> "ResultRows":
        """Streamed rows stay streamed."""
        if self.is_kept:
            return self.kept(self.runner, self.runner.keep(programs.transformed, transform, self.table))
        return ResultRows(self.runner, programs.transformed_rows, transform, *self.call)

    def batches(self, peers: range | None = None) -> Iterator[pa.RecordBatch]:
        if self.is_kept and peers is None and sum(shape.bytes for shape in self._shapes()) <= _FEW_BYTES:
            return itertools.chain(*self.runner.group.run(exporting.whole, self.table, is_brief=True))
        return (report for report in self._reports(None, peers) if not isinstance(report, int))

    def to_arrow(self) -> pa.Table:
        return pa.Table.from_batches([portable(batch) for batch in self.batches()])

    def write(self, output: File | Folder, format: Format) -> None:
        if isinstance(output, File):
            with output.open() as stream:
                return self.write_stream(stream, format)

        parts = write_folder(self.runner, output, format.suffix, lambda into: self.run(exporting.to_part, into, format))
        _mention_guarded(sum(part.guarded_cells for part in parts))

    def write_stream(self, stream: Any, format: Format) -> None:
        guarded = 0
        with writing(stream, format) as writer:
            for report in self._reports(format):
                if isinstance(report, int):
                    guarded += report
                else:
                    writer.write(report)
        _mention_guarded(guarded)

    def _shapes(self) -> list[TableShape]:
        return [TableShape(*shape) for shape in self.table.results]

    def _reading(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext() if self.is_kept else self.runner.recording(self.history)

    def _reports(self, format: Format | None, peers: range | None = None) -> Iterator[Any]:
        checksum = None if self.is_kept else checksums.of_pieces  # a kept table is checked when it is rebuilt
        with self._reading():
            for reports in self.runner.group.stream(exporting.to_driver, format, peers, *self.call, checksum=checksum):
                yield from itertools.chain.from_iterable(reports)


def write_folder(
    runner: Runner, folder: Folder, suffix: str, write: Callable[[Location], list[Any]]
) -> list[WrittenPart]:
    """`write` has each peer put a part into a staging folder. They then replace the folder's parts."""

    def holds_parts(manifest: Manifest) -> bool:
        return all(runner.group.run(exporting.holds_parts, folder.location, manifest))

    with folder.staging() as staging:
        parts = [WrittenPart(*part) for part in write(staging)]
        folder.commit(staging, {part.name: Content(*part.content) for part in parts}, suffix, holds_parts)
    return parts


def _mention_guarded(count: int) -> None:
    if count:
        log.warning("put a ' before %s that a spreadsheet would run as a formula", counted(count, "cell"))
