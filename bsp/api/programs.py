"""The peer programs behind `Graph`'s and `Result`'s methods. A table is one record batch on each peer."""

import inspect
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.errors import ProgramError
from bsp.graph import arrays, feeding, joining
from bsp.graph.batches import Source, VertexBatch
from bsp.graph.numbers import NO_VERTEX
from bsp.graph.partition import Partition, Resident
from bsp.runtime.peer import Peer
from bsp.vertex.state import as_columns

Kept = tuple[pa.RecordBatch, tuple[int, pa.RecordBatch]]
"""A table to keep; and for the driver its row count and its schema."""


class ColumnAt(NamedTuple):
    """Stands, among a program's arguments, for a column of one of the tables passed along."""

    table: int
    name: str


class Call(NamedTuple):
    program: Callable[..., Any]
    arguments: tuple[Any, ...] = ()

    def start(self, peer: Peer, resident: Resident, tables: Sequence[pa.RecordBatch]) -> Any:
        def resolved(item: Any) -> Any:
            if type(item) is dict and any(isinstance(value, ColumnAt) for value in item.values()):
                return {key: resolved(value) for key, value in item.items()}
            return tables[item.table].column(item.name) if isinstance(item, ColumnAt) else item

        peer.partition = Partition(peer, resident)
        return self.program(peer, *map(resolved, self.arguments))


def require_coroutine(program: Callable[..., Any]) -> None:
    if not inspect.iscoroutinefunction(program):
        raise ProgramError("a peer program must be an `async def` function that returns, and does not yield")


async def returning(peer: Peer, call: Call, resident: Resident, *tables: pa.RecordBatch) -> Any:
    return await call.start(peer, resident, tables)


async def per_vertex(peer: Peer, call: Call, resident: Resident, *tables: pa.RecordBatch) -> Kept:
    columns = as_columns(await call.start(peer, resident, tables), peer.partition.size)
    return to_keep(as_batch({"id": resident.ids, **columns}))


async def row_batches(
    peer: Peer, call: Call, resident: Resident, *tables: pa.RecordBatch
) -> AsyncIterator[pa.RecordBatch]:
    async for columns in call.start(peer, resident, tables):
        yield as_batch(as_columns(columns, None))


def as_batch(columns: dict[str, pa.Array]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))


def to_keep(table: pa.RecordBatch) -> Kept:
    return table, (
        len(table),
        pa.RecordBatch.from_arrays([pa.nulls(0, f.type) for f in table.schema], table.schema.names),
    )


async def transformed(peer: Peer, transform: Callable[[pa.RecordBatch], pa.RecordBatch], table: pa.RecordBatch) -> Kept:
    return to_keep(transform(table))


async def reduced(peer: Peer, reduce: Callable[[pa.RecordBatch], Any], table: pa.RecordBatch) -> Any:
    return reduce(table)


async def input_columns(peer: Peer) -> dict[str, pa.Array]:
    return peer.partition.columns


async def numbers_of(peer: Peer, ids: Sequence[Any]) -> np.ndarray:
    return await peer.partition.numbers_of([] if peer.index else ids)


async def ids_of(peer: Peer, numbers: np.ndarray) -> pa.Array:
    known = (numbers >= 0) & (numbers < peer.partition.num_vertices)
    return await peer.partition.ids_of(np.where(known, numbers, NO_VERTEX)[: 0 if peer.index else None])


async def joined(peer: Peer, source: Source | None) -> dict[str, pa.Array]:
    batches: list[VertexBatch] = []
    await feeding.receive(peer, source, batches.append)  # type: ignore[arg-type]
    return await joining.join(peer, batches)


async def with_links(peer: Peer, columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
    edges = peer.partition.edges
    links = (await peer.partition.ids_of(edges.slot_numbers)).take(arrays.to_arrow(edges.slots))
    return {**columns, "links": pa.LargeListArray.from_arrays(arrays.to_arrow(edges.offsets), links)}
