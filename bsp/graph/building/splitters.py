"""Cuts the integers into one range per peer, so that each gets about the same share of edges and vertices."""

import numpy as np

from bsp.graph.arrays import distinct, joined
from bsp.graph.building.batches import EdgeBatch
from bsp.graph.ids.id_index import GOLDEN
from bsp.jit import kernel
from bsp.runtime.peer import Peer

SAMPLES_PER_PEER, _SAMPLES_PER_RANGE = 4096, 256
VERTEX_COST = 4
"""A vertex takes about as long in a superstep as this many edges."""
TOLERATED_SHARE = 1.15


async def choose_splitters(
    peer: Peer, edges: list[EdgeBatch], vertices: list[np.ndarray], total: int, current: np.ndarray | None = None
) -> np.ndarray:
    """The first id of each peer but the first. `total` counts the edges and declared vertices of all peers.

    `current` splitters stay if they are nearly as even, since no edge need then move.
    """
    if peer.count == 1:
        return np.empty(0, np.int64)
    stride = max(total // (SAMPLES_PER_PEER * peer.count), 1)
    sources = joined([_every_nth_source(batch, stride) for batch in edges])
    # Sampling by hash picks the same vertices on every peer, however often each is named.
    threshold = np.uint64((2**64 - 1) // stride)
    named = [*vertices, *(ids for batch in edges for ids in (batch.sources, batch.targets))]
    room = np.empty(max(map(len, named), default=0), np.int64)
    sample = distinct(joined([room[: _hash_sample(ids, threshold, room)].copy() for ids in named]))

    all_sources, samples = zip(*await peer.all_gather((sources, sample)), strict=True)
    work = np.sort(joined([*all_sources, np.repeat(distinct(joined(samples)), VERTEX_COST)]))
    if current is not None:
        shares = np.diff(np.searchsorted(work, current), prepend=0, append=len(work))
        if shares.max() <= TOLERATED_SHARE * len(work) / peer.count:
            return current
    return work[len(work) * np.arange(1, peer.count) // peer.count] if len(work) else np.zeros(peer.count - 1, np.int64)


async def source_quantiles(peer: Peer, edges: list[EdgeBatch], total: int, count: int) -> np.ndarray:
    """Ids that cut the `total` edges of all peers into `count` ranges of sources of about one size."""
    stride = max(total // (_SAMPLES_PER_RANGE * count), 1)
    sample = np.sort(
        joined(
            await peer.all_gather(
                joined([_every_nth_source(batch, min(stride, len(batch.targets) + 1)) for batch in edges])
            )
        )
    )
    return sample[len(sample) * np.arange(1, count) // count] if len(sample) else sample


def _every_nth_source(batch: EdgeBatch, stride: int) -> np.ndarray:
    picks = np.arange(stride // 2, len(batch.targets), stride)
    return batch.sources[picks if batch.runs is None else np.searchsorted(np.cumsum(batch.runs), picks, "right")]


@kernel
def _hash_sample(ids: np.ndarray, threshold: np.uint64, out: np.ndarray) -> int:
    count = 0
    for value in ids:
        if np.uint64(value + 1) * GOLDEN <= threshold:
            out[count] = value
            count += 1
    return count
