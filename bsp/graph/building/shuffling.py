"""Moves each edge to the peer that owns its source. A source's edges keep their order.

Where edges are kept on disk, they move a few batches at a time, and arrive sorted into ranges of sources. The rows of
one range are a small window of the file, so placing the edges then writes that file in order.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from bsp import thresholds
from bsp.graph.arrays import distinct
from bsp.graph.budget.storage import Storage
from bsp.graph.building.batches import EdgeBatch
from bsp.graph.building.coalescing import in_even_batches
from bsp.graph.building.splitters import owners, source_quantiles
from bsp.graph.columns import edge_columns
from bsp.runtime import codec, exchange
from bsp.runtime.peer import Peer

_MOST_RANGES = 1024
_NO_RUNS = np.empty(0, np.int32)
_NO_WEIGHTS = np.empty(0)
_NO_COLUMNS = np.empty(0, np.uint8)


def drain(items: list[Any]) -> Iterator[Any]:
    """Empty `items` from the front, so that each can be freed as soon as it has been used."""
    items.reverse()
    while items:
        yield items.pop()


async def send_to_owners(
    peer: Peer, batches: list[EdgeBatch], splitters: np.ndarray, storage: Storage
) -> list[EdgeBatch]:
    """Empties `batches`."""
    spills, sizes = zip(*await peer.all_gather((storage.spills, sum(len(b.targets) for b in batches))), strict=True)
    storage.spills, cuts, unsent = any(spills), splitters, drain(batches)
    if storage.spills:
        storage.close_file()
        count = min(sum(sizes) // thresholds.RANGE_EDGES + 1, _MOST_RANGES)
        cuts = distinct(np.append(splitters, await source_quantiles(peer, batches, sum(sizes), count)))
        unsent = in_even_batches(unsent)
    range_owners = np.append(0, np.searchsorted(splitters, cuts, "right")) if storage.spills else range(peer.count)
    arrived: list[tuple[int, int, EdgeBatch]] = []
    while True:
        outgoing: list[list[np.ndarray]] = [[] for _ in range(peer.count)]
        has_sent = False
        for batch in itertools.islice(unsent, 1 if storage.spills else None):
            for at, piece in _split(batch, cuts):
                if range_owners[at] == peer.index:
                    arrived.append((at, peer.index, storage.kept_batch(piece)))
                else:
                    outgoing[range_owners[at]] += np.array([at]), *_as_arrays(piece)
            has_sent = True
        for sender, arrays in enumerate(await exchange.transfer(peer, outgoing)):
            for (at,), *fields in zip(*[iter(arrays)] * (1 + len(EdgeBatch._fields)), strict=True):
                arrived.append((at, sender, storage.kept_batch(_from_arrays(*fields))))
        if not storage.spills or not await peer.total(has_sent):
            storage.close_file()
            return [batch for *_, batch in sorted(arrived, key=lambda item: item[:2])]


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
