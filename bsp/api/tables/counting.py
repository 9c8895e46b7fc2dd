"""The peer programs that count the values of a column. Each value is added up on the peer that its hash names."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.api.runs.programs import KeptTable, as_batch, to_keep
from bsp.api.tables.exporting import RowProgram
from bsp.graph import arrays
from bsp.graph.budget.storage import Storage
from bsp.graph.columns.casting import is_bytes
from bsp.graph.ids.id_index import GOLDEN
from bsp.graph.ids.interning import Interner
from bsp.jit import kernel
from bsp.runtime import exchange
from bsp.runtime.exchange import Requests
from bsp.runtime.peer import Peer

_SAMPLES_PER_PEER, _COPIES_WHILE_SORTING, _PURPOSE = 64, 4, "counting the values"
_ROW_BYTES = 32
"""For its code, and its place in a hash table if its value is new."""
_NO_CODES = np.empty(0, np.int32)


class _Counts(NamedTuple):
    values: pa.Array
    """Each value once."""
    counts: np.ndarray
    codes: np.ndarray
    """For each value given that is not null, its place in `values`."""

    @classmethod
    def of(cls, peer: Peer, values: pa.Array, weights: np.ndarray | None = None) -> "_Counts":
        storage = Storage.of(peer)
        storage.require(_ROW_BYTES * len(values) + values.nbytes, _PURPOSE)
        present = values.drop_null() if values.null_count else values
        if arrays.is_text(values.type):  # several times as fast as Arrow's
            codes, distinct = (interner := Interner()).encode(present), interner.texts()
        else:
            codes, distinct = arrays.to_numpy((coded := present.dictionary_encode()).indices), coded.dictionary
        storage.charge(counts := cls(distinct, np.bincount(codes, weights, len(distinct)).astype(np.int64), codes))
        return counts


async def value_counts(peer: Peer, name: str, count_name: str, rows: RowProgram, *arguments: Any) -> KeptTable:
    """Streamed rows are never held together."""
    parts: list[_Counts] = []
    async for batch in rows(peer, *arguments):
        parts.append(_Counts.of(peer, batch.column(name))._replace(codes=_NO_CODES))
        if sum(len(part.values) for part in parts[1:]) > len(parts[0].values):
            parts = [_merged(peer, parts)]
    totals, _ = await _added_up(peer, _merged(peer, parts))
    del parts
    table = as_batch({name: totals.values, count_name: arrays.to_arrow(totals.counts)})
    Storage.of(peer).require(_COPIES_WHILE_SORTING * table.nbytes, _PURPOSE)
    return to_keep(await _sorted(peer, table, [(count_name, "descending"), (name, "ascending")]))


def _merged(peer: Peer, parts: list[_Counts]) -> _Counts:
    if len(parts) == 1:
        return parts[0]
    values, counts, _ = zip(*parts, strict=True)
    return _Counts.of(peer, pa.concat_arrays(values), np.concatenate(counts))._replace(codes=_NO_CODES)


async def for_each_row(peer: Peer, name: str, new_name: str, numbered: bool, table: pa.RecordBatch) -> KeptTable:
    """The table with one more column: the count of each row's value, or its place among all the values."""
    own = _Counts.of(peer, table.column(name))
    totals, received = await _added_up(peer, own)
    if numbered:
        answers = totals.codes.astype(np.int64) + sum((await peer.all_gather(len(totals.values)))[: peer.index])
    else:
        answers = totals.counts[totals.codes]
    (by_code,) = await received.reply(answers)
    column = arrays.scattered(arrays.to_arrow(by_code[own.codes]), arrays.presence(table.column(name)))
    return to_keep(as_batch({**dict(zip(table.schema.names, table.columns, strict=True)), new_name: column}))


async def _added_up(peer: Peer, own: _Counts) -> tuple[_Counts, Requests]:
    """The totals of the values that this peer adds up, and the rows that they came as."""
    received = await peer.request(_hashes(own.values) % peer.count, own.values, own.counts)
    return _Counts.of(peer, *received.columns), received


def _hashes(values: pa.Array) -> np.ndarray:
    if pa.types.is_integer(values.type):
        return arrays.to_numpy(values).astype(np.uint64) * GOLDEN >> np.uint64(40)
    texts = values.cast(pa.large_binary()).view(pa.large_string()) if is_bytes(values.type) else values
    texts, hashes = texts.cast(pa.large_string()), np.empty(len(values), np.uint64)
    _hash_texts(arrays.read_only(arrays.text_bytes(texts)), arrays.text_lengths(texts), hashes)
    return hashes


@kernel
def _hash_texts(data: np.ndarray, lengths: np.ndarray, hashes: np.ndarray) -> None:
    start = 0
    for at, length in enumerate(lengths):
        mixed = np.uint64(0)
        for byte in data[start : start + length]:
            mixed = (mixed + byte) * GOLDEN
        hashes[at], start = mixed >> np.uint64(40), start + length


async def _sorted(peer: Peer, rows: pa.RecordBatch, keys: list[tuple[str, str]]) -> pa.RecordBatch:
    """Sample sort. The splitters are sorted in among a peer's rows, which shows where to cut them."""
    import pyarrow.compute as pc

    picks = np.arange(0, len(rows), max(len(rows) // _SAMPLES_PER_PEER, 1))
    sample = arrays.concatenated(await peer.all_gather(rows.take(arrays.to_arrow(picks)))).sort_by(keys)
    if not len(sample):
        return rows
    splitters = sample.take(arrays.to_arrow(len(sample) * np.arange(1, peer.count) // peer.count))
    order = arrays.to_numpy(pc.sort_indices(arrays.concatenated([splitters, rows]), keys)).astype(np.int64)
    cuts = np.concatenate([[0], np.flatnonzero(order < len(splitters)) - np.arange(len(splitters)), [len(rows)]])
    rows = rows.take(arrays.to_arrow(order[order >= len(splitters)] - len(splitters)))
    received = await exchange.transfer(peer, cuts, rows.columns)
    return pa.RecordBatch.from_arrays(received.columns, schema=rows.schema).sort_by(keys)
