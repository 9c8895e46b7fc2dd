"""Chooses the source for whatever a user passes as a graph or as vertex values, and loads it."""

import math
import os
from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import IO, Any

from bsp.api.graphs import saving
from bsp.api.runs import checksums
from bsp.api.runs.context import GraphContext
from bsp.api.runs.programs import vertex_batch
from bsp.api.tables.result import Result
from bsp.errors import InputError
from bsp.graph.building import loading
from bsp.graph.building.batches import Batch, Source, Traits, Validation
from bsp.graph.building.ingest import Ingest
from bsp.io import saved_graphs, sides
from bsp.io.documents.reading import recognition
from bsp.io.inputs import Inputs
from bsp.io.reading import planning
from bsp.io.reading.listing import list_files
from bsp.io.reading.options import DOCUMENT_FORMATS, Options
from bsp.runtime.lineage import DistributedValue

_TEXT_BYTES_OF_AN_EDGE = 12
_SMALL_INPUT_EDGES = 1 << 15
"""An input of n * n times so many gets n partitions, since each adds its own time to a barrier and divides the work."""
_ENOUGH_EDGES = 1 << 20
"""So many are always worth a partition."""


def graph_source(
    graph: Any, vertices: Any, options: Options, copy: bool, bipartite: bool = False
) -> tuple[Source, Inputs]:
    """With `copy`, a table is read from a copy, so that recovery does not see the caller's later edits.

    With `bipartite`, the graph's ids get their sides' names. Those of `vertices` have them already.
    """
    paths, vertex_paths = paths_in(graph), paths_in(vertices, several=False)
    if [*paths, *vertex_paths].count("-") > 1:
        raise InputError("standard input can be read only once")
    spools: list[IO[bytes]] = []
    files = list_files(paths, options.encoding, spools)
    inputs = Inputs(paths, files)
    source: Source | None = None
    if saved_graphs.is_among(files):
        source = saved_graphs.SavedGraph.of(files, options, vertices is not None)
        return sides.bipartite(source) if bipartite else source, inputs
    format = options.format or (recognition.format_of(files[0]) if files else None)
    if files and format in DOCUMENT_FORMATS:
        if len(files) > 1:
            raise InputError(f"a graph in {format} is one file, not {len(files)}")
        from bsp.io.documents.reading.source import DocumentSource  # It loads pyarrow.compute, which is slow to import.

        source = DocumentSource(files[0], format, options, spools)
    elif paths and vertex_paths and not bipartite:
        planned = planning.plan(files, vertex_paths[0], options, spools)
        return planned, inputs._replace(vertex_files=[part.file for part in planned.parts if part.lists_vertices])
    elif paths:
        source = planning.plan(files, None, options, spools)
    elif options.format or options.header is not None or (options.encoding and not vertex_paths):
        raise InputError("format, header and encoding apply only to files")
    source = source or _table_source(graph, options, copy)
    if bipartite:
        source = sides.bipartite(source)
    if vertices is not None:
        from bsp.io.tables import WithVertices

        source = WithVertices(source, vertex_source(vertices, options, copy))
    return source, inputs


def useful_partitions(source: Source, inputs: Inputs) -> int:
    """The most that repay their barriers. A saved graph keeps those that it has, so that it can be mapped."""
    edges = inputs.text_bytes(_TEXT_BYTES_OF_AN_EDGE << 32) / _TEXT_BYTES_OF_AN_EDGE + getattr(source, "rows", 0)
    count = max(round(math.sqrt(edges / _SMALL_INPUT_EDGES)), int(edges // _ENOUGH_EDGES), 1)
    return max(count, len(source.files)) if isinstance(source, saved_graphs.SavedGraph) else count


def load(context: GraphContext, source: Source, least_edges: int = 0) -> tuple[DistributedValue, Validation]:
    """The partitions of the graph that `source` holds."""
    ingest, memory = Ingest(source), context.options.memory_options(on_ray=not context.group.inline)
    if isinstance(source, saved_graphs.SavedGraph):
        call: tuple[Any, ...] = saving.open_saved, source, memory
    else:
        call = loading.load, ingest.shipped, source.traits, memory, least_edges
    data = context.group.keep(*call, checksum=checksums.of_partition, coordinator=ingest.coordinate, name="the graph")
    return data, ingest.validation


def _table_source(graph: Any, options: Options, copy: bool) -> Source:
    from bsp.io import adapters, tables

    edges, vertices, undirected, matrix = adapters.adapt_graph(graph, options)
    source = tables.TableSource.of_edges(edges.copied() if copy else edges, options, undirected=undirected)
    source = replace(source, traits=source.traits._replace(matrix=matrix, lists_vertices=bool(vertices and not matrix)))
    return tables.WithVertices(source, tables.TableSource(vertices, options)) if vertices else source


def vertex_source(values: Any, options: Options, copy: bool) -> Source:
    if paths := paths_in(values, several=False):
        return planning.plan_vertices(paths[0], options, [])
    if isinstance(values, Result):
        return _ResultSource(values)
    from bsp.io import adapters, tables

    blocks = adapters.adapt_vertices(values)
    return tables.TableSource(blocks.copied() if copy else blocks, options)


def paths_in(given: Any, several: bool = True) -> list[str]:
    items = given if several and isinstance(given, list | tuple) else [given]
    return [os.fspath(item) for item in items] if all(isinstance(item, str | os.PathLike) for item in items) else []


@dataclass(frozen=True)
class _ResultSource:
    """Another graph's result, which the driver passes on a piece at a time."""

    result: Result
    traits = Traits("earlier result")
    driver_only = True

    def reachable(self, share: int, shares: int) -> bool:
        return False

    def read(self, share: int, shares: int) -> Generator[Batch, None, None]:
        for batch in self.result._rows.batches(range(share, self.result._rows.runner.group.count, shares)):
            yield vertex_batch(batch)

    def conclude(self, tallies: list[Any]) -> Validation:
        return Validation()
