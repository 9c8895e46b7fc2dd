"""A table that stays on the peers until it is exported."""

import collections
import contextlib
import dataclasses
import functools
import html
import io
import logging
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.api import checksums, exporting, programs
from bsp.api.arguments import checked_arguments
from bsp.errors import InputError
from bsp.graph import arrays
from bsp.io import networkx_files
from bsp.io.manifests import Content
from bsp.io.reading.options import NETWORKX_FORMATS
from bsp.io.writing.folders import Folder
from bsp.io.writing.formats import Format, portable, writing
from bsp.io.writing.objects import OBJECTS, as_objects
from bsp.io.writing.outputs import File, open_output
from bsp.io.writing.places import require_shared
from bsp.messages import counted
from bsp.runtime.lineage import Kept
from bsp.vertex.master import Superstep

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas

    from bsp.api.graph import Graph

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Rows that a run left on the peers: usually one for each vertex, in order of id. Export them before closing."""

    graph: "Graph"
    _rows: tuple[Any, ...]
    """An `exporting.Rows` and its arguments."""
    _per_vertex: bool = False
    converged: bool = True
    """False if the cap on supersteps came first."""
    history: list[Superstep] = field(default_factory=list)
    """Each superstep; for a peer program, each barrier. Streamed rows have that of their latest reading."""
    aggregated: dict[str, Any] = field(default_factory=dict)
    """The aggregators after the last superstep."""

    @property
    def supersteps(self) -> int:
        return self.history[-1].superstep + 1 if self.history else 0

    @property
    def columns(self) -> list[str]:
        return self._schema.names

    def __len__(self) -> int:
        if self._is_kept:
            return sum(count for count, _ in self._table.results)
        with self._reading():
            return sum(self.graph._group.run(exporting.row_count, *self._rows))

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> "Column":
        return Column(self, self._require(name))

    @checked_arguments
    def top(self, count: int = 10, by: str | None = None) -> "Result":
        """The rows with the greatest values in the column `by`, or else in the one after the id. Ties go by id."""
        by = self._require(by or self.columns[:2][-1])
        kind = self._schema.field(by).type
        if pa.types.is_nested(kind) or kind == OBJECTS:
            raise InputError(f"rows cannot be ranked by {by!r}, which holds lists or objects")
        return self._leading(count, by)

    @checked_arguments
    def head(self, count: int = 10) -> "Result":
        return self._leading(count, None)

    def drop_nulls(self) -> "Result":
        """The rows without an empty cell."""
        return self._replaced(self._keep(programs.transformed, pa.RecordBatch.drop_null, self._table))

    def with_links(self) -> "Result":
        """This result and a column `links`: each vertex's out-neighbours, as a MapReduce job lists them."""
        columns = {name: self[name] for name in self.columns[1:]}
        return dataclasses.replace(self, _rows=self.graph.compute(programs.with_links, columns)._rows)

    def to_arrow(self) -> pa.Table:
        """All rows, gathered on the driver. Objects become JSON text."""
        return pa.Table.from_batches([portable(batch) for batch in self._batches()])

    def to_pandas(self) -> "pandas.DataFrame":
        """All rows. Integer columns with empty cells become pandas' nullable integers, never floats."""
        import pandas

        table = pa.Table.from_batches(self._batches())

        def series(column: pa.ChunkedArray) -> Any:
            if column.type == OBJECTS:
                return pandas.Series(as_objects(column), dtype=object)
            nullable = {pa.int64(): pandas.Int64Dtype(), pa.uint64(): pandas.UInt64Dtype()}
            return column.to_pandas(types_mapper=nullable.get if column.null_count else None)

        return pandas.DataFrame({name: series(table[name]) for name in table.column_names})

    @checked_arguments
    def to_dict(self, column: str | None = None) -> dict[Any, Any]:
        """From each id to its value in `column`, or else in the column after the id."""
        table = pa.Table.from_batches(self._batches())
        values = table[self._require(column) if column else table.column_names[:2][-1]]
        keys = table[0].to_pylist()
        by_key = dict(zip(keys, as_objects(values), strict=True))
        if len(by_key) < len(keys):
            ((key, count),) = collections.Counter(keys).most_common(1)
            raise InputError(
                f"{count:,} rows have {key!r} in the column {table.column_names[0]!r}, so they cannot be a dict by it:"
                " use to_arrow().to_pylist() or to_pandas()"
            )
        return by_key

    def to_ray(self) -> Any:
        """A Ray dataset with a block from each partition. Nothing passes through the driver."""
        from bsp.runtime import datasets

        return datasets.from_blocks(self.graph._group.export(self._keep(exporting.to_block, self._table)))

    @checked_arguments
    def write(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `.tsv`, `.csv`, `.parquet`, or a folder of parts. `overwrite` lets a folder's old parts be replaced."""
        output, format = open_output(path, overwrite)
        self.graph._inputs.refuse_inside(output.place)
        if isinstance(output, Folder):
            require_shared(output.place, self.graph._group)
        self._write(output, format)

    @checked_arguments
    def plot(self, path: str | os.PathLike[str] | None = None) -> "matplotlib.figure.Figure":
        """Draw the run and its result, and save that as PNG or SVG if `path` is given. Needs the `plot` extra."""
        from bsp.api import plotting

        figure = plotting.draw(self)
        if path is not None:
            plotting.save(figure, plotting.open_picture(path))
        return figure

    def __repr__(self) -> str:
        if self.graph.closed:
            return "<Result of a closed graph>"
        from bsp.api.preview import aligned

        return f"{aligned(self.head().to_arrow())}\n{self._summary()}"

    def _repr_html_(self) -> str | None:
        if self.graph.closed:
            return None
        from bsp.api.preview import cells

        rows = ["".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in cells(self.head().to_arrow())]
        header = rows[0].replace("td>", "th>")
        return f"<table><tr>{'</tr><tr>'.join([header, *rows[1:]])}</tr></table><p>{self._summary()}</p>"

    def _summary(self) -> str:
        if not self._is_kept:
            return "rows are computed as they are read"
        size = f"{len(self):,} rows"
        outcome = "converged after" if self.converged else "NOT converged: stopped at the cap of"
        return f"{size}; {outcome} {self.supersteps:,} supersteps" if self.history else size

    @property
    def _is_kept(self) -> bool:
        return self._rows[0] is exporting.kept_rows

    @functools.cached_property
    def _table(self) -> Kept:
        with self._reading():
            return self._rows[1] if self._is_kept else self._keep(exporting.to_table, *self._rows)

    @functools.cached_property
    def _schema(self) -> pa.Schema:
        if self._is_kept:
            return self._table.results[0][1].schema
        return self.graph._group.run(exporting.no_rows, *self._rows)[0].schema

    def _keep(self, program: Callable[..., Any], *arguments: Any) -> Kept:
        return self.graph._group.keep(program, *arguments, checksum=checksums.of_rows)

    def _reading(self) -> contextlib.AbstractContextManager[Any]:
        """Reading streamed rows is what runs their program, so that is when its barriers are recorded."""
        return contextlib.nullcontext() if self._is_kept else self.graph._recording(self.history)

    def _require(self, name: str) -> str:
        if name not in self.columns:
            raise InputError(f"there is no column {name!r}; there are: {', '.join(self.columns)}")
        return name

    def _replaced(self, table: Kept, per_vertex: bool = False) -> "Result":
        return dataclasses.replace(self, _rows=(exporting.kept_rows, table), _per_vertex=per_vertex)

    def _leading(self, count: int, by: str | None) -> "Result":
        if count < 1:
            raise InputError(f"the count of rows must be at least 1, not {count}")
        with self._reading():
            return self._replaced(self._keep(exporting.leading, count, by, *self._rows))

    def _reports(self, format: Format | None, peers: range | None = None) -> Iterator[Any]:
        checksum = None if self._is_kept else checksums.of_rows  # a kept table is checked as it is rebuilt
        with self._reading():
            for reports in self.graph._group.stream(exporting.to_driver, format, peers, *self._rows, checksum=checksum):
                yield from (report for report in reports if report is not None)

    def _batches(self, peers: range | None = None) -> Iterator[pa.RecordBatch]:
        return (report for report in self._reports(None, peers) if not isinstance(report, int))

    def _write(self, output: File | Folder, format: Format) -> None:
        if isinstance(output, File):
            with output.open() as stream:
                self._write_stream(stream, format)
            return
        group = self.graph._group
        with output.staging() as staging:
            with self._reading():
                names, contents, guarded = zip(*group.run(exporting.to_part, staging, format, *self._rows), strict=True)
            staged = dict(zip(names, map(Content._make, contents), strict=True))
            output.commit(
                staging, staged, format, lambda parts: all(group.run(exporting.holds_parts, output.place, parts))
            )
        _mention_guarded(sum(guarded))

    def _write_stream(self, stream: Any, format: Format) -> None:
        if format.name in NETWORKX_FORMATS:
            from bsp.api.to_networkx import to_networkx

            networkx_files.write(to_networkx(self.graph, self.to_arrow()), document := io.BytesIO(), format.name)
            with writing(stream, format) as writer:
                return writer.write(np.frombuffer(document.getbuffer(), np.uint8))
        guarded = 0
        with writing(stream, format) as writer:
            for report in self._reports(format):
                if isinstance(report, int):
                    guarded += report
                else:
                    writer.write(report)
        _mention_guarded(guarded)


def _mention_guarded(count: int) -> None:
    if count:
        log.warning("put a ' before %s that a spreadsheet would run as a formula", counted(count, "cell"))


class Summary(NamedTuple):
    """Of the cells that are not empty."""

    count: int  # type: ignore[assignment]
    sum: float
    min: float
    max: float


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a result: a starting value for a state field, or an argument for a peer program."""

    result: Result
    name: str

    def summary(self) -> Summary:
        parts = self.result.graph._group.run(
            programs.reduced, functools.partial(_summary, self.name), self.result._table
        )
        counts, sums, lows, highs = zip(*parts, strict=True)
        total = sum(high * 2**32 + low if high else low for high, low in sums)
        extremes = (math.nan, math.nan) if any(map(math.isnan, lows)) else (min(lows), max(highs))
        return Summary(sum(counts), total, *extremes)

    @checked_arguments
    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> "Column":
        """`function` of each partition's values, as a NumPy array. Empty cells stay empty."""
        transform = functools.partial(_mapped, self.name, function)
        table = self.result._keep(programs.transformed, transform, self.result._table)
        return Column(self.result._replaced(table, self.result._per_vertex), self.name)


def _numbers(name: str, table: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
    column = table.column(name)
    if pa.types.is_null(column.type):
        column = column.cast(pa.float64())
    if not pa.types.is_primitive(column.type) or pa.types.is_temporal(column.type):
        raise InputError(f"the column {name!r} does not hold numbers")
    present = arrays.presence(column)
    return arrays.to_numpy(column)[present], present


def _summary(name: str, table: pa.RecordBatch) -> tuple[int, tuple[int, float], float, float]:
    """Integers are summed in two halves of 32 bits, neither of which can overflow within a partition."""
    values, _ = _numbers(name, table)
    if values.dtype.kind == "f":
        halves = 0, values.sum(dtype=np.float64)
    else:
        wide = values if values.itemsize == 8 else values.astype(np.int64)
        halves = (wide >> 32).sum(), (wide & 0xFFFFFFFF).sum()
    least, greatest = (values.min(), values.max()) if len(values) else (np.inf, -np.inf)
    return len(values), halves, least, greatest


def _mapped(name: str, function: Callable[[np.ndarray], np.ndarray], table: pa.RecordBatch) -> pa.RecordBatch:
    values, present = _numbers(name, table)
    mapped = np.asarray(function(values))
    column = np.zeros(len(table), mapped.dtype)
    column[present] = mapped
    return table.set_column(table.schema.get_field_index(name), name, arrays.to_arrow(column, present))
