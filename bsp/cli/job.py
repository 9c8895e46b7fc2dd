"""One run of the command: check the outputs, load, compute, write."""

import contextlib
import csv
import dataclasses
import json
import logging
import math
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bsp.api.graph import Graph, RunOptions
from bsp.api.result import Result
from bsp.api.sources import graph_source
from bsp.cli.catalog import Algorithm
from bsp.cli.progress import Progress
from bsp.cli.signals import interrupt_on_termination
from bsp.errors import BspError, InputError
from bsp.io.reading.options import NETWORKX_FORMATS, Options
from bsp.io.writing.folders import Folder
from bsp.io.writing.formats import Format
from bsp.io.writing.outputs import File, open_output
from bsp.io.writing.places import Place, require_shared
from bsp.runtime import session
from bsp.runtime.group import Group
from bsp.vertex.master import Superstep

NOT_CONVERGED = 3
ROWS_ON_A_TERMINAL = 20
LARGEST_INLINE_BYTES = 256 << 20
"""Less text than this is done before Ray would have repaid its start."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    """The options that all commands share."""

    inputs: tuple[str, ...]
    format: str | None
    columns: str | None
    header: bool | None
    encoding: str | None
    undirected: bool
    vertices: str | None
    partitions: int | None
    address: str | None
    cpus_per_partition: float
    inline: bool
    interpreted: bool
    max_supersteps: int | None
    checkpoint_dir: str | None
    checkpoint_every: int | None
    output: str | None
    overwrite: bool
    top: int | None
    stats: str | None
    plot: str | None
    weight: str | None = None
    weighted: bool | None = None
    quotes: str | None = None
    comments: str | None = None
    ids: str | None = None
    directed: bool = False
    threads: int | None = None


def run_job(name: str, algorithm: Algorithm, arguments: dict[str, Any], settings: Settings) -> int:
    started = time.perf_counter()
    interrupt_on_termination()
    outputs = _Outputs(settings)
    sys.stdout = sys.stderr  # what programs and Ray print is no part of the result
    if settings.weight and arguments.get("weighted") is False and algorithm.default_of("weighted") is False:
        arguments["weighted"] = True  # to name the weights is to ask for them
    weighted = arguments.get("weighted", algorithm.reads_weights if settings.weighted is None else settings.weighted)
    if outputs.writes_the_graph and weighted is False:
        weighted = None
    cut_short: list[Result] = []
    with Progress() as progress, contextlib.ExitStack() as cleanup:
        s = settings
        options = RunOptions(
            s.interpreted, s.max_supersteps, s.checkpoint_dir, s.checkpoint_every, progress.superstep, cut_short.append
        )

        def load(graph: Graph) -> None:
            _load(graph, settings, options, weighted, outputs.output, progress, quiet=name == "info")
            cleanup.enter_context(graph)

        graph = _LoadedAtFirstUse(load)
        result = algorithm.function(graph, **arguments)
        if isinstance(result, Result):
            progress.show("writing")
            outputs.write(result, progress, result.converged and not cut_short)
            log.info("%s: %s, %.2f s", name, _outcome(next(iter(cut_short), result)), time.perf_counter() - started)
            return 0 if result.converged and not cut_short else NOT_CONVERGED
        progress.stop()
        outputs.write_answer(result)
        outputs.write_statistics(graph, progress.history, converged=not cut_short)
        if cut_short:
            log.info("%s: %s", name, _outcome(cut_short[0]))
        return NOT_CONVERGED if cut_short else 0


class _LoadedAtFirstUse(Graph):
    """Lets an algorithm refuse bad arguments before any work starts."""

    def __init__(self, load: Callable[[Graph], None]) -> None:
        self._load = load

    def __getattr__(self, name: str) -> Any:
        if load := vars(self).pop("_load", None):
            load(self)
        return object.__getattribute__(self, name)


def _load(
    graph: Graph,
    settings: Settings,
    options: RunOptions,
    weighted: bool | None,
    output: File | Folder | None,
    progress: Progress,
    quiet: bool,
) -> None:
    s = settings
    columns = () if s.columns is None else tuple(next(csv.reader([s.columns])) or [""])
    reading = Options(
        s.format,
        columns,
        s.header,
        s.encoding,
        s.quotes,
        s.comments,
        s.ids,
        s.undirected,
        s.directed,
        weighted,
        s.weight,
    )
    source, inputs = graph_source(s.inputs, s.vertices, reading, copy=False)
    for path in filter(None, (s.output if s.output != "-" else None, s.stats, s.plot)):
        inputs.refuse_inside(Place.of(path))
    progress.show("loading")
    asks_for_ray = s.address or s.threads or s.cpus_per_partition or session.is_provided()
    is_small = not (s.inline or asks_for_ray) and inputs.text_bytes(LARGEST_INLINE_BYTES) < LARGEST_INLINE_BYTES
    group = Group(
        s.partitions,
        inline=s.inline or is_small,
        address=s.address,
        cpus_per_partition=s.cpus_per_partition,
        threads=s.threads,
        interpreted=s.interpreted,
    )
    interrupt_on_termination()  # Ray sets a handler of its own when it starts
    try:
        if isinstance(output, Folder):
            require_shared(output.place, group)
    except BaseException:
        group.close()
        raise
    Graph.__init__(graph, source, inputs, reading, group, options)
    if is_small and not quiet:
        log.info("the input is small, so it runs in this process (--address local starts Ray)")
    if not quiet:
        ignored = "; its weights are ignored" if graph.ignores_weights else ""
        log.info(
            "%s: %s vertices, %s edges%s",
            graph.description,
            f"{graph.num_vertices:,}",
            f"{graph.num_edges:,}",
            ignored,
        )
    progress.show("computing")


def _outcome(result: Result) -> str:
    if not result.converged:
        return f"NOT converged at the cap of {result.supersteps:,} supersteps (see --max-supersteps)"
    return f"finished after {result.supersteps:,} supersteps" if result.history else "finished"


class _Outputs:
    """Everything that the run writes. Making this checks that all of it can be written."""

    def __init__(self, settings: Settings) -> None:
        self._top = settings.top
        named = [path for path in (settings.output, settings.stats, settings.plot) if path is not None]
        if len({os.path.realpath(path) for path in named}) < len(named):
            raise InputError("-o, --stats and --plot must name different files")
        self.output: File | Folder | None = None
        if settings.output not in (None, "-"):
            self.output, self._format = open_output(settings.output or "", settings.overwrite)
        self.writes_the_graph = self.output is not None and self._format.name in NETWORKX_FORMATS
        self._as_table = settings.output is None and sys.stdout.isatty()
        self._stats = None if settings.stats is None else File(Place.of(settings.stats))
        self._picture = None
        if settings.plot is not None:
            from bsp.api import plotting

            self._picture = plotting.open_picture(settings.plot)

    def write(self, result: Result, progress: Progress, converged: bool) -> None:
        figure = result.plot() if self._picture else None
        rows = result.top(self._top) if self._top else result
        if self.output:
            rows._write(self.output, self._format)
        elif self._as_table:
            self._show(rows, progress)
        else:
            with _standard_output() as stream:
                rows._write_stream(stream, Format())
        self.write_statistics(result.graph, result.history, converged)
        if self._picture and figure:
            from bsp.api import plotting

            plotting.save(figure, self._picture)

    def write_answer(self, answer: Any) -> None:
        """For an algorithm whose result is one value."""
        if isinstance(self.output, Folder):
            raise InputError(f"the result is the single value {answer}, so {self.output.place.name} must be a file")
        with self.output.open() if self.output else _standard_output() as stream:
            stream.write(f"{answer}\n".encode())
        if self._picture or self._top:
            log.warning("the result is a single value, so --plot and --top do nothing")

    def write_statistics(self, graph: Graph, history: list[Superstep], converged: bool) -> None:
        if self._stats:
            account = json.dumps(_finite(_statistics(graph, history, converged)), default=repr)
            with self._stats.open() as stream:
                stream.write(f"{account}\n".encode())

    def _show(self, rows: Result, progress: Progress) -> None:
        from bsp.api.preview import aligned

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


def _statistics(graph: Graph, history: list[Superstep], converged: bool) -> dict[str, Any]:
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
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
