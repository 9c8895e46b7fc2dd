"""Moves each edge to the peer that owns its source. A source's edges keep their order.

Where edges are kept on disk, they move a few batches at a time, and arrive sorted into ranges of sources. The rows of
one range are a small window of the file, so placing the edges then writes that file in order.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bsp import thresholds
from bsp.graph.arrays import distinct, owners
from bsp.graph.budget.storage import Storage
from bsp.graph.building.batches import EdgeBatch, own_copy
from bsp.graph.building.coalescing import in_even_batches
from bsp.graph.building.splitters import source_quantiles
from bsp.graph.columns import edge_columns
from bsp.runtime.exchange import Grouping
from bsp.runtime.peer import Peer

_MOST_RANGES = 1024


def drain(items: list[Any]) -> Iterator[Any]:
    """Empty `items` from the front, so that each can be freed as soon as it has been used."""
    items.reverse()
    while items:
        yield items.pop()


async def send_to_owners(
    peer: Peer, batches: list[EdgeBatch], splitters: np.ndarray, storage: Storage
) -> list[EdgeBatch]:
    """Returns the edges that this peer owns. It empties `batches`, so that each is freed once it has gone."""
    spills, sizes = zip(*await peer.all_gather((storage.spills, sum(len(b.targets) for b in batches))), strict=True)
    storage.spills, cuts, unsent = any(spills), splitters, drain(batches)
    if storage.spills:
        storage.close_file()
        count = min(sum(sizes) // thresholds.RANGE_EDGES + 1, _MOST_RANGES)
        cuts = distinct(np.append(splitters, await source_quantiles(peer, batches, sum(sizes), count)))
        unsent = in_even_batches(unsent)
    range_owners = np.append(0, np.searchsorted(splitters, cuts, "right")) if storage.spills else range(peer.count)
    arrived: list[tuple[int, int, EdgeBatch]] = []
    is_sending = True
    while is_sending:
        is_sending = False
        for batch in unsent:
            for at, piece in _split(batch, cuts):
                if range_owners[at] == peer.index:
                    arrived.append((at, peer.index, storage.stored_batch(piece)))
                else:
                    peer._give(int(range_owners[at]), [at, peer.index, *piece[:4], dict(piece.columns)])
            if peer.bytes_posted >= thresholds.ROUND_BYTES:
                is_sending = True
                break
        for at, sender, *fields in drain(await peer.sync()):
            piece = EdgeBatch(*fields)
            arrived.append((at, sender, storage.stored_batch(piece) if storage.spills else own_copy(piece)))
        is_sending = bool(await peer.total(is_sending))
    storage.close_file()
    return [batch for *_, batch in sorted(arrived, key=lambda item: item[:2])]


def _split(batch: EdgeBatch, splitters: np.ndarray) -> Iterator[tuple[int, EdgeBatch]]:
    if not len(batch.targets):
        return
    first, last = np.searchsorted(splitters, [batch.sources.min(), batch.sources.max()], "right")
    if first == last:
        yield int(first), batch
        return
    count, source_owners = len(splitters) + 1, owners(splitters, batch.sources)
    by_source = by_edge = Grouping(source_owners, count)
    if batch.runs is not None:
        by_edge = Grouping(source_owners, count, batch.runs)
    sources, runs = (None if column is None else by_source.sorted(column) for column in (batch.sources, batch.runs))
    targets, weights = (None if column is None else by_edge.sorted(column) for column in (batch.targets, batch.weights))
    columns = {name: by_edge.sorted(column) for name, column in batch.columns.items()}
    for owner in np.flatnonzero(np.diff(by_edge.cuts)).tolist():
        heads, edges = slice(*by_source.cuts[owner : owner + 2]), slice(*by_edge.cuts[owner : owner + 2])
        ends = _part(sources, heads), _part(targets, edges)
        values = {name: column[edges] for name, column in columns.items()}
        yield owner, EdgeBatch(*ends, _part(weights, edges), _part(runs, heads), values)


def _part(column: Any, rows: slice) -> Any:
    return None if column is None else column[rows]


def mirrored(batch: EdgeBatch) -> EdgeBatch:
    """The reverse of each edge that is not a loop."""
    sources = batch.sources if batch.runs is None else np.repeat(batch.sources, batch.runs)
    kept = sources != batch.targets
    weights = None if batch.weights is None else batch.weights[kept]
    return EdgeBatch(batch.targets[kept], sources[kept], weights, None, edge_columns.select(batch.columns, kept))
