"""The driver's part: find the files, sample a few, and choose their reader."""

import re
from collections.abc import Sequence
from typing import IO
from urllib.parse import unquote

from bsp.errors import InputError
from bsp.graph.building.batches import Traits
from bsp.io.reading.columns import DIRECTIONS, KNOWN_NAMES, folded
from bsp.io.reading.files import InputFile
from bsp.io.reading.guessing.graphs import guess_graph
from bsp.io.reading.guessing.vertices import guess_vertex_table
from bsp.io.reading.listing import list_files
from bsp.io.reading.options import Options
from bsp.io.reading.parquet import ParquetReader
from bsp.io.reading.source import FileSource, Part, Reader, with_options
from bsp.io.reading.text.reader import TextReader
from bsp.io.reading.text.sample import HEAD_LINES, SAMPLE_BYTES, SAMPLE_LINES, Sample, take_sample

_MAX_SAMPLES = 16
_HIVE_FOLDER = re.compile(r"/([^/=]+)=([^/]*)(?=/)")


def plan(files: list[InputFile], vertices: str | None, options: Options, spools: list[IO[bytes]]) -> FileSource:
    """Decide how to read a graph's files, and a table of its vertices, or raise `InputError`."""
    _refuse_hive_columns(
        files, {*KNOWN_NAMES, *folded([*options.columns, options.weight or "", *options.edge_columns])}
    )
    reader: Reader | None = None
    ids_hold_blanks = True
    if files and (options.format == "parquet" or (files[0].is_parquet and not options.format)):
        reader = ParquetReader.of_edges(files[0], options)
    elif samples := _sample(files, options):
        layout = (layout_of := guess_graph(samples, options))(samples[0])
        reader = TextReader(layout_of, layout.traits, options) if samples[0].rows else None
        ids_hold_blanks = not layout.dialect.collapses
    parts = [Part(file, reader) for file in files] if reader else []
    if vertices is not None:
        parts += plan_vertices(vertices, options, spools, ids_hold_blanks).parts
    empty = Traits("empty", undirected=options.undirected, weighted=bool(options.weighted))
    empty = empty._replace(edge_columns=options.edge_columns)
    return FileSource(parts, with_options(files[0], reader.traits, options) if reader else empty, options, spools)


def plan_vertices(given: str, options: Options, spools: list[IO[bytes]], ids_hold_blanks: bool = True) -> FileSource:
    """Decide how to read a table of vertices and their values, such as an earlier result."""
    files = list_files([given], options.encoding, spools)
    _refuse_hive_columns(files, {"id", "label"})
    reader: Reader
    if files and files[0].is_parquet:
        reader = ParquetReader(options)
    elif samples := _sample(files, options):
        layout_of = guess_vertex_table(samples, options, ids_hold_blanks)
        reader = TextReader(layout_of, layout_of(samples[0]).traits, options)
    else:
        return FileSource([], Traits("empty"), options, spools)
    return FileSource([Part(file, reader, lists_vertices=True) for file in files], reader.traits, options, spools)


def _refuse_hive_columns(files: list[InputFile], needed: set[str]) -> None:
    """A writer that partitions by a column moves it from the files into folder names, such as `weight=2/`."""
    for file in files:
        for name, value in map(folded, _HIVE_FOLDER.findall(unquote(file.name))):
            if name in needed or (name == "type" and value in DIRECTIONS):
                advice = "write the data without that partitioning, or pass pyarrow.parquet.read_table(...) to bsp.read"
                raise InputError(f"{file.name} has its column {name!r} in a folder's name, as Hive does; {advice}")


def _sample(files: Sequence[InputFile], options: Options) -> list[Sample]:
    """The start of the input, through several files if they are short. One that holds more than a header leads."""
    samples: list[Sample] = []
    wanted = SAMPLE_LINES
    for file in files:
        if wanted < HEAD_LINES or (len(samples) >= _MAX_SAMPLES and any(sample.rows for sample in samples)):
            break
        if (sample := take_sample(file, options, wanted)).lines:
            samples.append(sample)
            wanted -= len(sample.rows) if len(sample.data) < SAMPLE_BYTES else wanted
    return sorted(samples, key=lambda sample: -min(len(sample.rows), 2))
