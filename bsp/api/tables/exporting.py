"""The peer programs that get rows out: to the driver, a piece at a time, or to a part file each."""

import secrets
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.api.runs.programs import KeptTable, TableShape, to_keep
from bsp.graph import arrays
from bsp.graph.budget.storage import Storage
from bsp.io.manifests import PART, ChecksummedStream, Content, Manifest, content_of
from bsp.io.writing.formats import Encoder, Format, portable, writing
from bsp.io.writing.locations import Location
from bsp.runtime import exchange
from bsp.runtime.peer import Peer

PIECE_BYTES = 4 << 20
"""About how much of a table is encoded at a time."""
PIECES_AT_ONCE = 8
"""How many the driver gets at a barrier."""

RowProgram = Callable[..., AsyncIterator[pa.RecordBatch]]
"""Given a peer and arguments, yields its rows: at least one batch, and as many as every other peer."""


class WrittenPart(NamedTuple):
    name: str
    content: Content
    guarded_cells: int
    """How many cells got a `'` in front, so that a spreadsheet does not run them."""


async def kept_rows(peer: Peer, table: pa.RecordBatch) -> AsyncIterator[pa.RecordBatch]:
    yield table


async def whole(peer: Peer, table: pa.RecordBatch) -> list[pa.RecordBatch]:
    """The first peer's batch comes even if it is empty, to carry the schema."""
    return [table] if len(table) or not peer.index else []


def _pieces(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    rows = max(len(batch) * PIECE_BYTES // max(batch.nbytes, 1), 1)
    return (batch.slice(start, rows) for start in range(0, len(batch), rows))


async def to_driver(peer: Peer, format: Format | None, peers: range | None, rows: RowProgram, *arguments: Any) -> None:
    """Report a header, the pieces of all or some `peers`, and a count of guarded cells. Peers encode together."""
    encoder = Encoder(format) if format else None
    started = False
    async for batch in rows(peer, *arguments):
        pieces = [
            encoder(piece) if encoder else piece for piece in _pieces(batch) if peers is None or peer.index in peers
        ]
        if not started and not peer.index:
            pieces.insert(0, encoder.header(batch.slice(0, 0)) if encoder else batch.slice(0, 0))
        started = True
        counts = await peer.all_gather(len(pieces))
        for start in range(-sum(counts[: peer.index]), sum(counts[peer.index :]), PIECES_AT_ONCE):
            await peer.consult(pieces[max(start, 0) : max(start + PIECES_AT_ONCE, 0)])
    await peer.consult([encoder.guarded if encoder else 0])


def open_part(peer: Peer, staging: Location, suffix: str) -> tuple[str, ChecksummedStream]:
    # A peer that was given up for lost may still be writing, so each attempt has a name of its own.
    name = f"{PART}{peer.index:05}-{secrets.token_hex(4)}{suffix}"
    return name, ChecksummedStream(staging.filesystem.open_output_stream((staging / name).path, compression=None))


async def to_part(peer: Peer, staging: Location, format: Format, rows: RowProgram, *arguments: Any) -> WrittenPart:
    encoder, started = Encoder(format), False
    with staging.writing():
        name, stream = open_part(peer, staging, format.suffix)
        with writing(pa.PythonFile(stream, "w"), format) as writer:
            async for batch in rows(peer, *arguments):
                if not started:
                    writer.write(encoder.header(batch.slice(0, 0)))
                started = True
                for piece in _pieces(batch):
                    writer.write(encoder(piece))
    return WrittenPart(name, stream.content, encoder.guarded)


async def holds_parts(peer: Peer, folder: Location, manifest: Manifest) -> bool:
    """Whether this peer's share of the listed parts read back as they were written."""
    with folder.writing():
        own = list(manifest.items())[peer.index :: peer.count]
        return all(content_of(folder.filesystem, (folder / name).path) == content for name, content in own)


async def to_table(peer: Peer, rows: RowProgram, *arguments: Any) -> KeptTable:
    storage, batches, purpose = Storage.of(peer), [], "keeping these rows"
    async for batch in rows(peer, *arguments):
        batches.append(batch)
        storage.charge(batch)
        storage.require(0, purpose)
    if len(batches) == 1:
        return to_keep(batches[0])
    return to_keep(storage.made(sum(batch.nbytes for batch in batches), purpose, lambda: arrays.concatenated(batches)))


async def no_rows(peer: Peer, rows: RowProgram, *arguments: Any) -> pa.RecordBatch:
    """Only the columns' names and types, for which the first batch is enough."""
    return (await anext(rows(peer, *arguments))).slice(0, 0)


async def row_count(peer: Peer, rows: RowProgram, *arguments: Any) -> int:
    return sum([len(batch) async for batch in rows(peer, *arguments)])


async def to_block(peer: Peer, table: pa.RecordBatch) -> tuple[pa.Table, TableShape]:
    block, shape = to_keep(portable(table))
    return pa.Table.from_batches([block]), shape


async def leading(peer: Peer, count: int, by: str | None, rows: RowProgram, *arguments: Any) -> KeptTable:
    """The first `count` rows, or those greatest `by` a column, gathered on peer 0."""
    best: list[pa.RecordBatch] = []
    async for batch in rows(peer, *arguments):
        best = [_leading(arrays.concatenated([*best, _leading(batch, count, by)]), count, by)]
        if by is None and rows is not kept_rows and await peer.total(len(best[0])) >= count:
            break
    gathered = await exchange.transfer(peer, np.append(0, np.full(peer.count, len(best[0]))), best[0].columns)
    return to_keep(_leading(pa.RecordBatch.from_arrays(gathered.columns, schema=best[0].schema), count, by))


def _leading(batch: pa.RecordBatch, count: int, by: str | None) -> pa.RecordBatch:
    if by is None or not len(batch):
        return batch.slice(0, count)
    import pyarrow.compute as pc

    if len(batch) > count and batch.column(by).null_count < len(batch) - count:
        best = batch.column(by).take(pc.select_k_unstable(batch.column(by), count, [("", "descending")]))
        if len(best) == count and best[-1].as_py() == best[-1].as_py():  # NaN has no place in the order
            batch = batch.filter(pc.greater_equal(batch.column(by), best[-1]))
    order = arrays.to_numpy(pc.array_sort_indices(batch.column(by), order="descending"))[:count]
    return batch.take(arrays.to_arrow(order.astype(np.int64)))
