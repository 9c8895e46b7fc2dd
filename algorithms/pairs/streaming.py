"""Shares out the sources, and yields their rows in order of source, a bounded batch at a time.

How many rows a source has is known only once they are made. So a peer stops when its batch is full, or when it has
worked for long. The rows of the peers after it would be out of order, and are made again. The first round shares out
all the sources, which ends a small job. Each later round's shares are sized from the last round's.
"""

import math
from collections.abc import AsyncIterator, Callable
from typing import Any, NamedTuple

import numpy as np

import bsp

ROWS_IN_BATCH = 1 << 20
"""A peer starts no further source once it has so many rows. Its share is sized to give half as many."""
WORK_IN_ROUND, WORK_IN_FIRST_ROUND = 1 << 27, 1 << 23
"""The same for the edges that it has followed. The first round is short, since most of it may be done again."""
GROWTH = 64
PURPOSE = "a batch of rows"


class PairRows(NamedTuple):
    """What a kernel fills, for one source after another, while it `has_room`."""

    sources: np.ndarray
    targets: np.ndarray
    values: np.ndarray
    full: int
    most_work: int = WORK_IN_FIRST_ROUND


def has_room(batch: PairRows, rows: int, work: int) -> bool:
    return rows < batch.full and work < batch.most_work


Fill = Callable[[np.ndarray, PairRows], tuple[int, int, int]]
"""From some sources: how many of them it has taken, how many rows they have, and how many edges it has followed."""


def new_batch(partition: bsp.Partition, sources: int, rows_of_one: int, value_type: type, full: int) -> PairRows:
    room = min(full + rows_of_one, sources * rows_of_one)
    ends = partition.empty((2, room), partition.number_type, PURPOSE)
    return PairRows(ends[0], ends[1], partition.empty(room, value_type, PURPOSE), full)


def no_rows(partition: bsp.Partition, name: str, value_type: type) -> dict[str, Any]:
    """Yielded first, so that the columns are known without any work."""
    return {"source": partition.ids[:0], "target": partition.ids[:0], name: np.empty(0, value_type)}


async def by_source(
    peer: bsp.Peer, sources: np.ndarray, costs: np.ndarray, fill: Fill, batch: PairRows, name: str
) -> AsyncIterator[dict[str, Any]]:
    """`costs` are in proportion to the work that each source is expected to take, and positive."""
    before = np.concatenate([[0], np.cumsum(costs, dtype=np.int64)])
    first, share = 0, math.inf
    while first < len(sources):
        share = min(share, (before[-1] - before[first]) / peer.count)
        cuts = before.searchsorted(np.round(before[first] + share * np.arange(peer.count + 1)).astype(np.int64))
        cuts[1:] = cuts[1:].clip(first + 1, len(sources))
        own = sources[cuts[peer.index] : cuts[peer.index + 1]]
        taken, rows, work = np.array(await peer.all_gather(fill(own, batch))).T
        last = min(np.flatnonzero(taken < np.diff(cuts)), default=peer.count - 1)
        count, first = rows[peer.index] if peer.index <= last else 0, cuts[last] + taken[last]
        peer.report_progress(before[first] / before[-1])
        yield {
            "source": await peer.partition.ids_of(batch.sources[:count]),
            "target": await peer.partition.ids_of(batch.targets[:count]),
            name: batch.values[:count],
        }
        batch = batch._replace(most_work=WORK_IN_ROUND)
        load = 2 * np.maximum(rows / batch.full, work / batch.most_work)
        costs_taken = before[cuts[:-1] + taken] - before[cuts[:-1]]
        share = min(GROWTH * share, costs_taken.sum() / max(load.sum(), 1e-9))
