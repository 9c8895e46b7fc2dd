"""Chooses the source for whatever a user passes as a graph or as vertex values."""

import os
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

from bsp.api.result import Result
from bsp.errors import InputError
from bsp.graph import arrays
from bsp.graph.batches import Batch, Findings, Source, VertexBatch
from bsp.io import reading
from bsp.io.reading.options import Options


def graph_source(graph: Any, vertices: Any, options: Options, copy: bool) -> Source:
    """With `copy`, a table is read from a copy, so that recovery does not see the caller's later edits."""
    paths, vertex_paths = _paths(graph), _paths(vertices, several=False)
    if paths and (vertices is None or vertex_paths):
        return reading.plan(paths, vertices=vertex_paths[0] if vertex_paths else None, **vars(options))
    from bsp.io import adapters, tables

    source: Source
    if paths:
        source = reading.plan(paths, **vars(options))
    else:
        if options.format or options.encoding or options.header is not None:
            raise InputError("format, header and encoding apply only to files")
        adapted = adapters.adapt_graph(graph)
        options = Options(
            columns=options.columns, undirected=options.undirected or adapted.undirected, weighted=options.weighted
        )
        source = tables.TableSource.of_edges(adapted.edges.copied() if copy else adapted.edges, options)
        if adapted.vertices:
            source = tables.WithVertices(source, tables.TableSource(adapted.vertices))
    return source if vertices is None else tables.WithVertices(source, vertex_source(vertices, copy))


def vertex_source(values: Any, copy: bool) -> Source:
    if paths := _paths(values, several=False):
        return reading.plan_vertices(paths)
    if isinstance(values, Result):
        return _ResultSource(values)
    from bsp.io import adapters, tables

    blocks = adapters.adapt_vertices(values)
    return tables.TableSource(blocks.copied() if copy else blocks)


def _paths(given: Any, several: bool = True) -> list[str] | None:
    items = given if several and isinstance(given, list | tuple) else [given]
    return [os.fspath(item) for item in items] if all(isinstance(item, str | os.PathLike) for item in items) else None


@dataclass(frozen=True)
class _ResultSource:
    """Another graph's result, which the driver passes on a piece at a time."""

    result: Result
    description = "earlier result"
    weighted = ignores_weights = undirected = False
    driver_only = True

    def identity(self) -> str:
        return ""

    def reachable(self) -> bool:
        return False

    def read(self, share: int, shares: int) -> Generator[Batch, None, None]:
        for batch in self.result._batches(range(share, self.result.graph.partitions, shares)):
            ids, *columns = batch.columns
            named = dict(zip(batch.schema.names[1:], columns, strict=True))
            yield VertexBatch(ids if arrays.is_text(ids.type) else arrays.to_numpy(ids), named)

    def conclude(self, tallies: list[Any]) -> Findings:
        return Findings()
