"""The driver's part: find the files, sample a few, and choose their reader."""

from collections.abc import Sequence
from typing import IO

from bsp.errors import InputError
from bsp.io.reading.files import InputFile
from bsp.io.reading.guessing.graphs import guess_graph
from bsp.io.reading.guessing.vertices import IdHints, guess_vertex_table
from bsp.io.reading.listing import list_files
from bsp.io.reading.options import Options
from bsp.io.reading.source import FileSource, Part, Reader
from bsp.io.reading.text.reader import TextReader
from bsp.io.reading.text.sample import HEAD_LINES, SAMPLE_BYTES, SAMPLE_LINES, Sample, take_sample
from bsp.io.reading.traits import Traits

_MAX_SAMPLES = 16
_EMPTY = Traits("empty")


def plan_graph(inputs: Sequence[str], vertices: str | None, options: Options) -> FileSource:
    if not inputs:
        raise InputError("no input is given")
    if [*inputs, vertices].count("-") > 1:
        raise InputError("standard input can be read only once")
    spools: list[IO[bytes]] = []
    files = list_files(inputs, options.encoding, spools)
    reader, hints = _graph_reader(files, options)
    parts = [Part(file, reader) for file in files] if reader else []
    if vertices is not None:
        parts += _vertex_parts(list_files([vertices], options.encoding, spools), hints)
    return FileSource(parts, reader.traits if reader else _EMPTY, options, spools)


def plan_vertex_table(inputs: Sequence[str], options: Options) -> FileSource:
    spools: list[IO[bytes]] = []
    parts = _vertex_parts(list_files(inputs, options.encoding, spools), IdHints())
    return FileSource(parts, parts[0].reader.traits if parts else _EMPTY, options, spools)


def _graph_reader(files: list[InputFile], options: Options) -> tuple[Reader | None, IdHints]:
    """The reader, unless there is nothing to read, and what the files say about ids."""
    reader: Reader
    if files and (options.format == "parquet" or (files[0].is_parquet and not options.format)):
        from bsp.io.reading.parquet import ParquetEdges

        reader, hints, is_empty = ParquetEdges.like(files[0], options), IdHints(), False
    elif samples := _sample(files):
        layout_of = guess_graph(samples, options)
        layout = layout_of(samples[0])
        reader, hints = TextReader(layout_of, layout.traits), IdHints.of(samples[0], layout.dialect)
        is_empty = not _count_rows(samples[0])
    else:
        return None, IdHints()
    if options.weighted and not reader.traits.has_weights and not is_empty:
        raise files[0].error(
            f"has no weights ({reader.traits.description}); "
            "name a column of weights with --columns SOURCE,TARGET,WEIGHT, or leave out --weighted"
        )
    return None if is_empty else reader, hints


def _vertex_parts(files: list[InputFile], hints: IdHints) -> list[Part]:
    reader: Reader
    if files and files[0].is_parquet:
        from bsp.io.reading.parquet import ParquetVertices

        reader = ParquetVertices()
    elif samples := _sample(files):
        layout_of = guess_vertex_table(samples, hints)
        reader = TextReader(layout_of, layout_of(samples[0]).traits)
    else:
        return []
    return [Part(file, reader, lists_vertices=True) for file in files]


def _sample(files: list[InputFile]) -> list[Sample]:
    """The start of the input, through several files if they are short. One that holds more than a header leads."""
    samples: list[Sample] = []
    wanted = SAMPLE_LINES
    for file in files:
        if wanted < HEAD_LINES or (len(samples) >= _MAX_SAMPLES and any(_count_rows(sample) for sample in samples)):
            break
        if (sample := take_sample(file, wanted)).lines:
            samples.append(sample)
            wanted -= _count_rows(sample) if len(sample.data) < SAMPLE_BYTES else wanted
    return sorted(samples, key=lambda sample: -min(_count_rows(sample), 2))


def _count_rows(sample: Sample) -> int:
    return sum(not line.is_comment for line in sample.lines)
