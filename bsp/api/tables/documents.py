"""Writes some of a graph's vertices, with values, and the edges between them as GraphML, GEXF or GML."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from bsp.api.graphs.graph_stats import graph_stats
from bsp.api.runs import programs
from bsp.graph import arrays
from bsp.graph.partition import GraphPeer
from bsp.io.documents.writing.encoder import DocumentEncoder, LinkBatch, NodeBatch, Outline
from bsp.io.documents.writing.gexf import GexfEncoder
from bsp.io.documents.writing.gml import GmlEncoder
from bsp.io.documents.writing.graphml import GraphmlEncoder

_ENCODERS: dict[str, type[DocumentEncoder]] = {"graphml": GraphmlEncoder, "gexf": GexfEncoder, "gml": GmlEncoder}
NUMBER = ""
"""The name of the column of vertex numbers, which no value has."""


class _Streaming(Protocol):
    undirected: bool

    def run_peers(self, program: Callable[..., Any], *arguments: Any) -> list[Any]: ...
    def stream(self, program: Callable[..., Any], *arguments: Any) -> Any: ...


def pieces(graph: _Streaming, members: object, values: Mapping[str, object], format: str) -> Iterator[np.ndarray]:
    """The document's bytes.

    `members` is a `Column` that is empty for the vertices to leave out. `values` are columns to add to the graph's own.
    """
    encoder = _ENCODERS[format]
    nodes = graph.stream(node_rows, members, values)._rows
    edges = graph.stream(edges_between, members, encoder.is_numbered)._rows
    has_repeats = encoder is GmlEncoder and graph_stats(graph).duplicates > 0
    outline = Outline(graph.undirected, has_repeats, _value_types(nodes.schema), _value_types(edges.schema))
    return encoder(outline).pieces(
        (NodeBatch(*_split(batch)) for batch in nodes.batches()),
        (LinkBatch(*_split(batch)) for batch in edges.batches()),
    )


def _value_types(schema: pa.Schema) -> dict[str, pa.DataType]:
    return dict(zip(schema.names[2:], schema.types[2:], strict=True))


def _split(batch: pa.RecordBatch) -> tuple[pa.Array, pa.Array, dict[str, pa.Array]]:
    first, second, *values = batch.columns
    return first, second, dict(zip(batch.schema.names[2:], values, strict=True))


async def node_rows(
    peer: GraphPeer, members: pa.Array, values: dict[str, pa.Array]
) -> AsyncIterator[dict[str, pa.Array]]:
    columns = {NUMBER: arrays.to_arrow(peer.partition.numbers), "id": peer.partition.ids}
    columns |= peer.partition.columns | values
    rows = np.flatnonzero(arrays.presence(members))
    yield {name: arrays.take(column, rows) for name, column in columns.items()}


async def edges_between(peer: GraphPeer, members: pa.Array, numbered: bool) -> AsyncIterator[dict[str, pa.Array]]:
    partition = peer.partition
    names = arrays.to_arrow(partition.numbers) if numbered else partition.ids
    inside = arrays.presence(members)
    async for rows in programs.edge_rows(peer, arrays.scattered(arrays.take(names, np.flatnonzero(inside)), inside)):
        yield rows
