"""The peer programs behind `Graph`'s and `Result`'s methods. A table is one record batch on each peer."""

import dataclasses
import inspect
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp import thresholds
from bsp.errors import InputError, ProgramError
from bsp.graph import arrays
from bsp.graph.budget.storage import Storage
from bsp.graph.building import derivation, ingest
from bsp.graph.building.batches import Source, VertexBatch
from bsp.graph.columns import edge_columns, joining
from bsp.graph.edges.rows import rows_of
from bsp.graph.numbers import NO_VERTEX
from bsp.graph.partition import GraphPeer, Partition
from bsp.graph.partition_data import PartitionData, PartitionSummary, summarised
from bsp.messages import quote
from bsp.runtime.copying import private_copy
from bsp.runtime.peer import Peer
from bsp.vertex.state import as_columns

_COPIES_OF_A_ROW, _BYTES_IN_A_TURN = 4, 12 << 20


class TableShape(NamedTuple):
    """What the driver learns of a table that stays on a peer."""

    rows: int
    bytes: int
    empty: pa.RecordBatch
    """A table without rows, which carries the schema. Only the first peer's is sent."""


KeptTable = tuple[pa.RecordBatch, TableShape]


class ColumnAt(NamedTuple):
    """Stands, among a program's arguments, for a column of one of the tables passed along."""

    table: int
    name: str | None
    """None for the whole value."""

    def of(self, tables: Sequence[Any]) -> Any:
        return tables[self.table] if self.name is None else tables[self.table].column(self.name)


class Call(NamedTuple):
    program: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    copies_arguments: bool = False
    """For a caller's arguments to inline peers."""

    def start(self, peer: GraphPeer, data: PartitionData, tables: Sequence[pa.RecordBatch]) -> Any:
        peer.partition = Partition(peer, data)
        own = tuple(map(private_copy, self.arguments)) if self.copies_arguments else self.arguments
        arguments = replaced(own, lambda item: item.of(tables) if type(item) is ColumnAt else item, ColumnAt)
        return self.program(peer, *arguments)


def replaced(arguments: tuple[Any, ...], replace: Callable[[Any], Any], kind: type) -> tuple[Any, ...]:
    """`replace` of each argument; or of each of its values, if it is a dict that holds something of this `kind`."""
    return tuple(
        {key: replace(value) for key, value in item.items()}
        if type(item) is dict and any(isinstance(value, kind) for value in item.values())
        else replace(item)
        for item in arguments
    )


def require_coroutine(program: Callable[..., Any]) -> None:
    if not inspect.iscoroutinefunction(program):
        raise ProgramError("a peer program must be an `async def` function that returns, and does not yield")


def require_generator(program: Callable[..., Any], purpose: str) -> None:
    if not inspect.isasyncgenfunction(program):
        raise ProgramError(f"a {purpose} peer program must be an `async def` function that yields")


async def derived(
    peer: GraphPeer, call: Call, undirected: bool, renamed: bool, data: PartitionData, *tables: Any
) -> tuple[PartitionData, PartitionSummary]:
    new = await derivation.derive(peer, data, call.start(peer, data, tables), undirected, renamed)
    return new, summarised(peer, new)


async def with_values(peer: Peer, data: PartitionData, table: pa.RecordBatch) -> tuple[PartitionData, PartitionSummary]:
    """`table` has the ids and then the values, with a row for each vertex. The edges are shared, and not copied."""
    values = dict(zip(table.schema.names[1:], table.columns[1:], strict=True))
    new = dataclasses.replace(data, columns=data.columns | values)
    return new, summarised(peer, new)


async def with_private_copies(peer: Peer, program: Callable[..., Any], *arguments: Any) -> Any:
    return await program(peer, *map(private_copy, arguments))


async def charged(peer: Peer, program: Callable[..., Any], *arguments: Any) -> KeptTable:
    """Run a program that makes a table, which then counts against the memory budget."""
    table, shape = await program(peer, *arguments)
    Storage.of(peer).charge(table)
    return table, shape._replace(empty=None) if peer.index else shape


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
    return table, TableShape(len(table), table.get_total_buffer_size(), empty)


async def transformed(
    peer: GraphPeer, transform: Callable[[pa.RecordBatch], pa.RecordBatch], table: pa.RecordBatch
) -> KeptTable:
    return to_keep(transform(table))


async def input_columns(peer: GraphPeer) -> dict[str, pa.Array]:
    return peer.partition.columns


async def numbers_of(peer: GraphPeer, ids: Sequence[Any]) -> np.ndarray:
    return await peer.partition.numbers_of([] if peer.index else ids)


async def numbers_here(peer: GraphPeer, data: PartitionData, ids: Sequence[Any]) -> list[int]:
    """For a few ids, which each peer can look for by itself."""
    first = int(data.bounds[peer.index])
    return [NO_VERTEX if (index := data.index_of(one)) is None else first + index for one in ids]


async def ids_of(peer: GraphPeer, numbers: np.ndarray) -> pa.Array:
    known = (numbers >= 0) & (numbers < peer.partition.num_vertices)
    return await peer.partition.ids_of(np.where(known, numbers, NO_VERTEX)[: 0 if peer.index else None])


async def joined(peer: GraphPeer, given: Source | pa.RecordBatch | None, only_ids: bool) -> dict[str, pa.Array]:
    """`given` is a table that is already on the peers, or else an argument for `ingest.receive`."""
    batches: list[VertexBatch] = []
    if isinstance(given, pa.RecordBatch):
        batches.append(vertex_batch(given))
    else:
        await ingest.receive(peer, given, batches.append)  # type: ignore[arg-type]
        if only_ids and any("target" in batch.columns for batch in batches):
            raise InputError("these rows are edges: give the ids of the vertices, or use filter_edges or with_edges")
    if only_ids:
        batches = [VertexBatch(ids, {"member": arrays.to_arrow(np.ones(len(ids), bool))}) for ids, _ in batches]
        batches.append(VertexBatch(np.empty(0, np.int64), {"member": pa.nulls(0, pa.bool_())}))
    elif isinstance(given, pa.RecordBatch) and all(await peer.all_gather(given[0].equals(peer.partition.ids))):
        return batches[0].columns
    return await joining.join(peer, batches)


def vertex_batch(rows: pa.RecordBatch) -> VertexBatch:
    ids, *columns = rows.columns
    if ids.null_count or not (pa.types.is_integer(ids.type) or arrays.is_text(ids.type)):
        raise InputError(f"the first column, {rows.schema.names[0]!r}, must hold an id in every row")
    return VertexBatch(arrays.as_ids(ids), dict(zip(rows.schema.names[1:], columns, strict=True)))


async def distinct_ids(peer: GraphPeer, names: Sequence[str], rows: Callable[..., Any], *arguments: Any) -> KeptTable:
    """The ids in some columns of this peer's rows, or in their lists. Streamed rows are never held together."""
    found: list[pa.Array] = []
    async for batch in rows(peer, *arguments):
        found += [_ids_in(name, batch.column(name)).unique() for name in names]
        if sum(map(len, found[1:])) > len(found[0]):
            found = [pa.concat_arrays(found).unique()]
    return to_keep(as_batch({"id": pa.concat_arrays(found).unique()}))


def _ids_in(name: str, column: pa.Array) -> pa.Array:
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = column.flatten()
    if not (pa.types.is_integer(column.type) or arrays.is_text(column.type)):
        raise InputError(f"the column {quote(name)} holds {column.type}, and ids are integers or text")
    return column.drop_null()


def without_nulls(names: Sequence[str], rows: pa.RecordBatch) -> pa.RecordBatch:
    """The rows that have a value in each of these columns."""
    is_whole = np.logical_and.reduce([arrays.presence(rows.column(name)) for name in names])
    return rows.filter(arrays.to_arrow(is_whole))


async def own_rows(peer: GraphPeer, values: np.ndarray) -> dict[str, np.ndarray]:
    return {"value": values[peer.partition.first :][: peer.partition.size]}


async def as_given(peer: GraphPeer, columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
    return columns


async def degrees(peer: GraphPeer) -> dict[str, np.ndarray]:
    edges = peer.partition.edges
    return {"in_degree": await peer.partition.sum_slots(edges, edges.slot_degrees), "out_degree": edges.degrees}


async def in_turns(peer: GraphPeer, count: int, row_bytes: float) -> list[slice]:
    """Which of its `count` rows this peer is to yield each time.

    All peers yield theirs at once if there is room. Otherwise one follows another, in pieces, which keeps their order.
    """
    room = Storage.of(peer).budget.room
    own_size = count, row_bytes, _COPIES_OF_A_ROW * row_bytes * count > room
    counts, widths, are_large = zip(*await peer.all_gather(own_size), strict=True)
    if not any(are_large):
        return [slice(0, count)]
    size = max(min(thresholds.ROWS_IN_A_TURN, int(_BYTES_IN_A_TURN // max(widths))), 1)
    turns = [-(-rows // size) for rows in counts]
    own = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    idle = [slice(0, 0)]
    return idle * sum(turns[: peer.index]) + own + idle * sum(turns[peer.index + 1 :]) or idle


async def edge_rows(peer: GraphPeer, names: pa.Array | None = None) -> AsyncIterator[dict[str, pa.Array]]:
    """`names` are what the vertices here are called, if not by their ids. An edge to or from a null is left out."""
    partition, edges = peer.partition, peer.partition.edges
    ids = partition.ids if names is None else names
    slot_ids, first_own_slot = await partition.per_slot(edges, ids), partition.own_slots(edges).start
    is_named = arrays.presence(slot_ids)

    def table(part: slice, rows: np.ndarray) -> dict[str, pa.Array]:
        slots = edges.slots[part]
        values = {} if edges.weights is None else {"weight": arrays.to_arrow(edges.weights[part])}
        values |= {name: column[part] for name, column in edges.columns.items()}
        if partition.undirected or slot_ids.null_count:
            own_slots = rows + first_own_slot
            is_listed = is_named[slots] & is_named[own_slots]
            if partition.undirected:
                is_listed &= slots >= own_slots
            listed = np.flatnonzero(is_listed)
            rows, slots, values = rows[listed], slots[listed], dict(edge_columns.take(values, listed))
        ends = {"source": arrays.take(ids, rows), "target": arrays.take(slot_ids, slots)}
        return ends | {name: edge_columns.decoded(column) for name, column in values.items()}

    row_bytes = 2 * slot_ids.nbytes / max(len(slot_ids), 1) + 8 * (1 + len(edges.columns))
    for part in await in_turns(peer, len(edges.slots), row_bytes):
        yield table(part, rows_of(edges.offsets, part))


async def transformed_rows(
    peer: GraphPeer, transform: Callable[[pa.RecordBatch], pa.RecordBatch], rows: Callable[..., Any], *arguments: Any
) -> AsyncIterator[pa.RecordBatch]:
    async for batch in rows(peer, *arguments):
        yield transform(batch)


async def with_links(peer: GraphPeer, columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
    edges = peer.partition.edges
    links = peer.partition._spread(
        await peer.partition.per_slot(edges, peer.partition.ids), edges.slots, "the lists of links"
    )
    return {**columns, "links": arrays.to_lists(links, edges.offsets)}
