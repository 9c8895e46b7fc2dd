"""The peer programs behind `Graph`'s and `Result`'s methods. A table is one record batch on each peer."""

import inspect
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.errors import ProgramError
from bsp.graph import arrays, ingest, joining
from bsp.graph.batches import Source, VertexBatch
from bsp.graph.numbers import NO_VERTEX
from bsp.graph.partition import GraphPeer, Partition
from bsp.graph.partition_data import PartitionData
from bsp.vertex.state import as_columns


class TableShape(NamedTuple):
    """What the driver learns of a table that stays on a peer."""

    rows: int
    empty: pa.RecordBatch
    """Carries the schema."""


KeptTable = tuple[pa.RecordBatch, TableShape]


class ColumnAt(NamedTuple):
    """Stands, among a program's arguments, for a column of one of the tables passed along."""

    table: int
    name: str


class Call(NamedTuple):
    program: Callable[..., Any]
    arguments: tuple[Any, ...] = ()

    def start(self, peer: GraphPeer, data: PartitionData, tables: Sequence[pa.RecordBatch]) -> Any:
        def resolved(item: Any) -> Any:
            if type(item) is dict and any(isinstance(value, ColumnAt) for value in item.values()):
                return {key: resolved(value) for key, value in item.items()}
            return tables[item.table].column(item.name) if isinstance(item, ColumnAt) else item

        peer.partition = Partition(peer, data)
        return self.program(peer, *map(resolved, self.arguments))


def require_coroutine(program: Callable[..., Any]) -> None:
    if not inspect.iscoroutinefunction(program):
        raise ProgramError("a peer program must be an `async def` function that returns, and does not yield")


async def returning(peer: GraphPeer, call: Call, data: PartitionData, *tables: pa.RecordBatch) -> Any:
    return await call.start(peer, data, tables)


async def per_vertex(peer: GraphPeer, call: Call, data: PartitionData, *tables: pa.RecordBatch) -> KeptTable:
    columns = as_columns(await call.start(peer, data, tables), peer.partition.size)
    return to_keep(as_batch({"id": data.ids, **columns}))


async def row_batches(
    peer: GraphPeer, call: Call, data: PartitionData, *tables: pa.RecordBatch
) -> AsyncIterator[pa.RecordBatch]:
    async for columns in call.start(peer, data, tables):
        yield as_batch(as_columns(columns, None))


def as_batch(columns: dict[str, pa.Array]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))


def to_keep(table: pa.RecordBatch) -> KeptTable:
    empty = pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in table.schema], table.schema.names)
    return table, TableShape(len(table), empty)


async def transformed(
    peer: GraphPeer, transform: Callable[[pa.RecordBatch], pa.RecordBatch], table: pa.RecordBatch
) -> KeptTable:
    return to_keep(transform(table))


async def reduced(peer: GraphPeer, reduce: Callable[[pa.RecordBatch], Any], table: pa.RecordBatch) -> Any:
    return reduce(table)


async def input_columns(peer: GraphPeer) -> dict[str, pa.Array]:
    return peer.partition.columns


async def numbers_of(peer: GraphPeer, ids: Sequence[Any]) -> np.ndarray:
    return await peer.partition.numbers_of([] if peer.index else ids)


async def ids_of(peer: GraphPeer, numbers: np.ndarray) -> pa.Array:
    known = (numbers >= 0) & (numbers < peer.partition.num_vertices)
    return await peer.partition.ids_of(np.where(known, numbers, NO_VERTEX)[: 0 if peer.index else None])


async def joined(peer: GraphPeer, source: Source | None) -> dict[str, pa.Array]:
    batches: list[VertexBatch] = []
    await ingest.receive(peer, source, batches.append)  # type: ignore[arg-type]
    return await joining.join(peer, batches)


async def with_links(peer: GraphPeer, columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
    edges = peer.partition.edges
    links = (await peer.partition.ids_of(edges.slot_numbers)).take(arrays.to_arrow(edges.slots))
    return {**columns, "links": pa.LargeListArray.from_arrays(arrays.to_arrow(edges.offsets), links)}
