"""What the command writes: the rows or a single value, the statistics, and the plot."""

import contextlib
import dataclasses
import json
import logging
import math
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import bsp
from bsp import plotting
from bsp.api.graphs import saving
from bsp.cli.progress import Progress
from bsp.errors import BspError, InputError
from bsp.io.writing.folders import Folder
from bsp.io.writing.formats import GRAPH_FORMATS, PAGE, Format, writing
from bsp.io.writing.locations import Location
from bsp.io.writing.outputs import File, open_output
from bsp.plotting.page import limits
from bsp.vertex.stats import Superstep

ROWS_ON_A_TERMINAL = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OutputOptions:
    """The command's options for writing.

    Args:
        output: A .tsv, .csv, .parquet, .graphml, .gexf or .gml file, an .html page to explore, or a folder of parts.
        overwrite: Replace the parts in the output folder.
        top: Only this many rows, with the greatest values.
        stats: Write an account of the run as JSON.
        plot: Draw the run and its result, as .png or .svg.
    """

    output: Path | None = None
    overwrite: bool = False
    top: int | None = None
    stats: Path | None = None
    plot: Path | None = None

    def __post_init__(self) -> None:
        if self.top is not None and self.top < 1:
            raise InputError(f"--top must be at least 1, not {self.top}")


class Outputs:
    """Everything that the run writes. Making this checks that all of it can be written."""

    def __init__(self, options: OutputOptions, of_a_graph: bool = False) -> None:
        self._top = options.top
        named = [path for path in (options.output, options.stats, options.plot) if path is not None]
        if len({os.path.realpath(path) for path in named}) < len(named):
            raise InputError("-o, --stats and --plot must name different files")
        self.output: File | Folder | None = None
        is_named, self._format = options.output not in (None, "-"), Format()
        self.saves_a_graph = of_a_graph and is_named and not Format.is_named_by(os.fspath(options.output or ""))
        if self.saves_a_graph and (options.top or options.plot):
            raise InputError("--top and --plot do not apply to saving a graph")
        if self.saves_a_graph:
            self.output = Folder(Location.of(options.output or ""), options.overwrite)
        elif is_named:
            self.output, self._format = open_output(options.output or "", options.overwrite)
        self.writes_the_graph = self._format.name in GRAPH_FORMATS
        if self._format.name == PAGE:
            plotting.require_bokeh()
        self._as_table = options.output is None and sys.stdout.isatty()
        self._stats = None if options.stats is None else File(Location.of(options.stats))
        self._plot = None if options.plot is None else plotting.open_plot(options.plot)

    @property
    def files(self) -> list[File | Folder]:
        return [file for file in (self.output, self._stats, self._plot) if file]

    def require_room_for_all(self, graph: bsp.Graph) -> None:
        """Before a run that will give a row for each vertex, refuse a page that cannot hold them."""
        if self._format.name == PAGE:
            shown = min(self._top or graph.num_vertices, graph.num_vertices)
            limits.require_vertices(shown)
            if shown == graph.num_vertices:
                limits.require_edges(graph.num_edges)

    def write(self, result: bsp.Result, progress: Progress, converged: bool) -> None:
        figure = result.plot() if self._plot else None
        rows = result.top(self._top) if self._top else result
        if self.output:
            rows._write(self.output, self._format)
        elif self._as_table:
            self._show(rows, progress)
        else:
            with _standard_output() as stream:
                rows._rows.write_stream(stream, Format())
        self.write_statistics(result.graph, result.history, converged)
        if self._plot and figure:
            plotting.save(figure, self._plot)

    def save(self, graph: bsp.Graph, progress: Progress, converged: bool) -> None:
        assert isinstance(self.output, Folder)
        saving.save(graph._runner, self.output)
        self.write_statistics(graph, progress.history, converged)

    def write_answer(self, answer: Any) -> None:
        """For an algorithm whose result is one value."""
        if isinstance(self.output, Folder):
            raise InputError(f"the result is the single value {answer}, so {self.output.location.name} must be a file")
        if self.output and self._format.name not in ("tsv", "csv"):
            name = self.output.location.name
            raise InputError(f"the result is the single value {answer}, so {name} must be text, such as a .txt file")
        with (
            self.output.open() if self.output else _standard_output() as stream,
            writing(stream, self._format) as writer,
        ):
            writer.write(np.frombuffer(f"{answer}\n".encode(), np.uint8))
        if self._plot or self._top:
            log.warning("the result is a single value, so --plot and --top do nothing")

    def write_statistics(self, graph: bsp.Graph, history: list[Superstep], converged: bool) -> None:
        if self._stats:
            account = json.dumps(_finite(_statistics(graph, history, converged)), default=repr)
            with self._stats.open() as stream:
                stream.write(f"{account}\n".encode())

    def _show(self, rows: bsp.Result, progress: Progress) -> None:
        from bsp.api.tables.preview import aligned

        table = rows.head(self._top or ROWS_ON_A_TERMINAL + 1).to_arrow()
        progress.stop()
        print(aligned(table[: self._top or ROWS_ON_A_TERMINAL]), file=sys.__stdout__, flush=True)
        if not self._top and len(table) > ROWS_ON_A_TERMINAL:
            log.info("these are the first %d rows: use -o FILE or a pipe for all, or --top N", ROWS_ON_A_TERMINAL)


@contextlib.contextmanager
def _standard_output() -> Any:
    """A stream of its own, so that when the reader has gone nothing is left to flush at exit."""
    try:
        with open(1, "wb", closefd=False) as stream:
            yield stream
    except BrokenPipeError:
        pass
    except OSError as error:
        raise BspError(f"cannot write standard output: {error.strerror}") from error


def _statistics(graph: bsp.Graph, history: list[Superstep], converged: bool) -> dict[str, Any]:
    return {
        "vertices": graph.num_vertices,
        "edges": graph.num_edges,
        "partitions": graph.partitions,
        "converged": converged,
        "load_seconds": graph.load_seconds,
        "supersteps": [
            {field.name: getattr(step, field.name) for field in dataclasses.fields(step)} for step in history
        ],
    }


def _finite(value: Any) -> Any:
    """JSON has no infinity, which is what an aggregator of minima holds until it is given a value."""
    if hasattr(value, "tolist"):
        return _finite(value.tolist())
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
