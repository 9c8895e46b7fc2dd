"""From batches of integer edges, anywhere, to each peer's range of vertices and their adjacency."""

from typing import Any, NamedTuple

import numpy as np

from bsp.graph.budget.storage import Storage
from bsp.graph.building.batches import Columns, EdgeBatch
from bsp.graph.building.shuffling import drain
from bsp.graph.columns import edge_columns
from bsp.graph.edges.adjacency import Adjacency
from bsp.graph.ids.id_index import index_for
from bsp.graph.mirrors import Arrivals
from bsp.jit import kernel, prefetch
from bsp.runtime import exchange
from bsp.runtime.peer import Peer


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


async def assemble(
    peer: Peer,
    batches: list[EdgeBatch],
    vertices: list[np.ndarray],
    splitters: np.ndarray,
    extent: Extent,
    weight_type: type | None,
    examples: Columns,
    storage: Storage,
    id_bytes: int | None = None,
) -> Assembled:
    """Number the vertices and build the adjacency, from edges whose sources and `vertices` that this peer owns.

    `examples` are the edge columns as `edge_columns.settle` returns them. `id_bytes` is given for a new graph, whose
    place in memory or on disk is then decided here.
    """
    count = sum(len(batch.targets) for batch in batches)
    index = index_for(*extent, count + sum(map(len, vertices)), storage.budget)
    for ids in (*vertices, *(ids for batch in batches for ids in (batch.sources, batch.targets))):
        index.add(ids)

    # Tell each owner which of its ids are targets here. It may not know of those that have no out-edges.
    members = index.sort()
    cuts = np.concatenate([[0], np.searchsorted(members, splitters), [len(members)]])
    mentions = await exchange.transfer(peer, cuts, [members])
    (mentioned,) = mentions.columns
    if len(mentioned) > cuts[peer.index + 1] - cuts[peer.index]:
        index.add(mentioned)
        members = index.sort()
    slot_bounds = np.concatenate([[0], np.searchsorted(members, splitters), [len(members)]])
    start, stop = map(int, slot_bounds[peer.index : peer.index + 2])
    if id_bytes is not None:
        widths = [4, 8 if weight_type else 0, *(edge_columns.width(column) for column in examples.values())]
        await storage.plan(peer, stop - start, len(members), count * sum(widths), id_bytes)
        for position, batch in enumerate(batches):
            batches[position] = storage.stored_batch(batch) if batch.targets.flags.writeable else batch
        storage.close_file()
    own_ids = storage.stored(members[start:stop]) if storage.spills else members[start:stop].copy()

    # Answer with their numbers. Those that it did not mention itself are its own, and have slots too.
    bounds = np.cumsum([0, *await peer.all_gather(stop - start)])
    arrivals = index.positions(mentioned) - np.uint32(start)
    del mentioned, mentions.columns[:], members
    (indices,) = await mentions.reply(arrivals)
    own, own_rows = slice(*cuts[peer.index : peer.index + 2]), np.arange(stop - start, dtype=np.uint32)
    slot_numbers = np.concatenate([indices[: own.start], own_rows, indices[own.stop :]], dtype=np.int64)
    _add_firsts(slot_bounds, bounds, slot_numbers)
    own, counts = slice(*mentions.cuts[peer.index : peer.index + 2]), np.diff(mentions.cuts)
    counts[peer.index] = stop - start
    arrivals = storage.stored(np.concatenate([arrivals[: own.start], own_rows, arrivals[own.stop :]]))
    routes = storage.stored(slot_numbers), slot_bounds, Arrivals(arrivals, np.append(0, np.cumsum(counts)))
    del indices, own_rows, slot_numbers, arrivals

    def rows_of(batch: EdgeBatch) -> np.ndarray:
        rows = index.positions(batch.sources)
        rows -= np.uint32(start)
        return rows

    offsets, on_disk = np.zeros(stop - start + 2, np.int64), [not batch.sources.flags.writeable for batch in batches]
    for position, batch in enumerate(batches):
        _count_edges(rows := rows_of(batch), batch.runs, offsets[2:])
        batches[position] = batch if on_disk[position] else batch._replace(sources=rows)
    np.cumsum(offsets, out=offsets)
    slots, weights = storage.empty(count, np.uint32), storage.empty(count, weight_type) if weight_type else None
    writers = {name: edge_columns.ColumnWriter(example, count, storage) for name, example in examples.items()}
    # offsets[1:] holds each row's start and serves as its cursor, so after the fill it holds the row's end.
    for batch, has_ids in zip(drain(batches), on_disk, strict=True):
        rows, targets = rows_of(batch) if has_ids else batch.sources, index.positions(batch.targets)
        _place(
            rows,
            batch.runs,
            targets,
            batch.weights,
            offsets[1:],
            slots,
            weights,
            places := np.empty(len(targets), np.int64) if writers else None,
        )
        for name, writer in writers.items():
            writer.put(places, batch.columns[name])  # type: ignore[arg-type]
    columns = {name: writer.finish() for name, writer in writers.items()}
    edges = Adjacency(storage.stored(offsets[:-1]), slots, weights, *routes, columns, storage, _is_checked=True)
    storage.close_file()
    return Assembled(own_ids, bounds, edges)


@kernel
def _add_firsts(slot_bounds: np.ndarray, bounds: np.ndarray, indices: np.ndarray) -> None:
    """From each slot's local index at its owner to its number."""
    for owner in range(len(bounds) - 1):
        for slot in range(slot_bounds[owner], slot_bounds[owner + 1]):
            indices[slot] += bounds[owner]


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
    places: Any,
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
            if places is not None:
                places[edge + step] = at + step
        edge += length
