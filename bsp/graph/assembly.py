"""From batches of integer edges, anywhere, to each peer's range of vertices and their adjacency."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bsp.graph import edge_columns
from bsp.graph.adjacency import Adjacency
from bsp.graph.batches import Columns, EdgeBatch
from bsp.graph.id_index import index_for
from bsp.graph.splitters import owners
from bsp.jit import kernel, prefetch
from bsp.runtime import codec, exchange
from bsp.runtime.peer import Peer

_NO_RUNS = np.empty(0, np.int32)
_NO_WEIGHTS = np.empty(0)
_NO_COLUMNS = np.empty(0, np.uint8)


class Extent(NamedTuple):
    """Bounds on the ids of all peers."""

    lowest: int
    highest: int


class Assembled(NamedTuple):
    ids: np.ndarray
    """This peer's vertices, in order."""
    bounds: np.ndarray
    """Peer p's vertices are numbered `bounds[p]:bounds[p + 1]`."""
    edges: Adjacency


def drain(items: list[Any]) -> Iterator[Any]:
    """Empty `items` from the front, so that each can be freed as soon as it has been used."""
    items.reverse()
    while items:
        yield items.pop()


async def send_to_owners(peer: Peer, batches: list[EdgeBatch], splitters: np.ndarray) -> list[EdgeBatch]:
    """Move each edge to the owner of its source, emptying `batches`. A source's edges keep their order."""
    outgoing: list[list[np.ndarray]] = [[] for _ in range(peer.count)]
    staying = []
    for batch in drain(batches):
        for owner, piece in _split(batch, splitters):
            if owner == peer.index:
                staying.append(piece)
            else:
                outgoing[owner] += _as_arrays(piece)
    received = [
        [_from_arrays(*fields) for fields in zip(*[iter(arrays)] * len(EdgeBatch._fields), strict=True)]
        for arrays in await exchange.transfer(peer, outgoing)
    ]
    received[peer.index] = staying
    return [batch for from_one in received for batch in from_one]


def _as_arrays(batch: EdgeBatch) -> list[np.ndarray]:
    weights, runs = _NO_WEIGHTS if batch.weights is None else batch.weights, batch.runs
    columns = np.frombuffer(codec.dumps(batch.columns), np.uint8) if batch.columns else _NO_COLUMNS
    return [batch.sources, batch.targets, weights, _NO_RUNS if runs is None else runs, columns]


def _from_arrays(
    sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, runs: np.ndarray, columns: np.ndarray
) -> EdgeBatch:
    decoded = codec.loads(columns.tobytes()) if len(columns) else {}
    return EdgeBatch(sources, targets, weights if len(weights) else None, runs if len(runs) else None, decoded)


def _split(batch: EdgeBatch, splitters: np.ndarray) -> Iterator[tuple[int, EdgeBatch]]:
    if not len(batch.targets):
        return
    first, last = np.searchsorted(splitters, [batch.sources.min(), batch.sources.max()], "right")
    if first == last:
        yield int(first), batch
        return
    count, source_owners = len(splitters) + 1, owners(splitters, batch.sources)
    edge_owners = source_owners if batch.runs is None else np.repeat(source_owners, batch.runs)
    rows = np.arange(len(batch.targets)) if batch.columns else None
    fields = [
        [None] * count if column is None else [some for (some,) in exchange.split(by, count, column)]
        for column, by in zip(
            (*batch[:4], rows), (source_owners, edge_owners, edge_owners, source_owners, edge_owners), strict=True
        )
    ]
    for owner, (sources, targets, weights, runs, rows) in enumerate(zip(*fields, strict=True)):
        if targets is not None and len(targets):
            columns = {} if rows is None else edge_columns.take(batch.columns, rows)
            yield owner, EdgeBatch(sources, targets, weights, runs, columns)


def mirrored(batch: EdgeBatch) -> EdgeBatch:
    """The reverse of each edge that is not a loop."""
    sources = batch.sources if batch.runs is None else np.repeat(batch.sources, batch.runs)
    kept = sources != batch.targets
    weights = None if batch.weights is None else batch.weights[kept]
    return EdgeBatch(batch.targets[kept], sources[kept], weights, None, edge_columns.select(batch.columns, kept))


async def assemble(
    peer: Peer,
    batches: list[EdgeBatch],
    vertices: list[np.ndarray],
    splitters: np.ndarray,
    extent: Extent,
    weight_type: type | None,
    examples: Columns,
) -> Assembled:
    """Number the vertices and build the adjacency, from edges whose sources and `vertices` that this peer owns.

    `examples` are the edge columns as `edge_columns.settle` returns them.
    """
    index = index_for(*extent, sum(len(batch.targets) for batch in batches) + sum(map(len, vertices)))
    for ids in (*vertices, *(ids for batch in batches for ids in (batch.sources, batch.targets))):
        index.add(ids)

    # Tell each owner which of its ids are targets here. It may not know of those that have no out-edges.
    members = index.sort()
    mentions = np.split(members, np.searchsorted(members, splitters))
    mentions[peer.index] = np.empty(0, np.int64)
    mentioned = [ids for (ids,) in await exchange.transfer(peer, [[ids] for ids in mentions])]
    del mentions
    if any(map(len, mentioned)):
        for ids in mentioned:
            index.add(ids)
        members = index.sort()
    slot_bounds = np.concatenate([[0], np.searchsorted(members, splitters), [len(members)]])
    start, stop = map(int, slot_bounds[peer.index : peer.index + 2])
    own_ids = members[start:stop].copy()

    # Answer with their local indices, from which each peer works out the numbers of its slots.
    arrivals = [index.positions(ids) - np.uint32(start) for ids in drain(mentioned)]
    answers = await exchange.transfer(peer, [[np.array([stop - start]), indices] for indices in arrivals])
    bounds = np.cumsum([0, *(size[0] for size, _ in answers)])
    arrivals[peer.index] = answers[peer.index][1] = np.arange(stop - start, dtype=np.uint32)
    slot_numbers = members
    for owner, (_, indices) in enumerate(drain(answers)):
        np.add(indices, bounds[owner], out=slot_numbers[slot_bounds[owner] : slot_bounds[owner + 1]])

    offsets = np.zeros(stop - start + 2, np.int64)
    for position, batch in enumerate(batches):
        sources = index.positions(batch.sources)
        sources -= np.uint32(start)
        _count_edges(sources, batch.runs, offsets[2:])
        batches[position] = batch._replace(sources=sources)
    np.cumsum(offsets, out=offsets)
    columns = _in_row_order(batches, offsets, examples) if examples else {}
    slots = np.empty(offsets[-1], np.uint32)
    weights = np.empty(offsets[-1], weight_type) if weight_type else None
    # offsets[1:] holds each row's start and serves as its cursor, so after the fill it holds the row's end.
    for batch in drain(batches):
        _place(batch.sources, batch.runs, index.positions(batch.targets), batch.weights, offsets[1:], slots, weights)
    edges = Adjacency(offsets[:-1], slots, weights, slot_numbers, slot_bounds, arrivals, dict(columns))
    return Assembled(own_ids, bounds, edges)


def _in_row_order(batches: list[EdgeBatch], offsets: np.ndarray, examples: Columns) -> Columns:
    cursors, order, first = offsets[1:].copy(), np.empty(offsets[-1], np.int64), 0
    for batch in batches:
        _place(batch.sources, batch.runs, np.arange(first, first + len(batch.targets)), None, cursors, order, None)
        first += len(batch.targets)
    return edge_columns.restored(examples, [batch.columns for batch in batches], order)


@kernel
def _count_edges(sources: np.ndarray, runs: Any, counts: np.ndarray) -> None:
    for row in range(len(sources)):
        prefetch(counts, sources[np.uint64(min(row + 48, len(sources) - 1))])
        counts[sources[row]] += 1 if runs is None else runs[row]


@kernel
def _place(
    sources: np.ndarray,
    runs: Any,
    targets: np.ndarray,
    weights: Any,
    cursors: np.ndarray,
    slots: np.ndarray,
    placed: Any,
) -> None:
    edge, last = np.uint64(0), len(sources) - 1
    for row in range(len(sources)):
        prefetch(cursors, sources[np.uint64(min(row + 48, last))])
        prefetch(slots, cursors[sources[np.uint64(min(row + 16, last))]])
        at, length = np.uint64(cursors[sources[row]]), np.uint64(1 if runs is None else runs[row])
        cursors[sources[row]] = at + length
        for step in range(length):
            slots[at + step] = targets[edge + step]
            if weights is not None:
                placed[at + step] = weights[edge + step]
        edge += length
