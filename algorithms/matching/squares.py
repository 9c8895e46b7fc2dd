"""Counts plain 4-cycles without visiting them (Chiba and Nishizeki, 1985).

A cycle is two paths from its top-ranked corner to the opposite one, so n such paths make (n choose 2) cycles. Each
vertex's lower neighbours are shown to all peers, in bounded batches, and each counts the paths that end with it.
"""

import numpy as np

import bsp
from bsp.algorithms.matching.pattern import ANY, JOINED
from bsp.algorithms.matching.ranking import NUMBER, Ranked, ranked
from bsp.algorithms.matching.sets import seek

SYMMETRIES = 8
STRIDE = 8
"""How many paths are counted for one test of their ends."""
EDGES_IN_FLIGHT = 1 << 21
"""About how much a peer sends in one round. A row is never split."""


def is_square(relations: np.ndarray) -> bool:
    rows = enumerate(relations.tolist())
    return all(row[u] == ANY and sorted(row) == [JOINED, JOINED, ANY, ANY] for u, row in rows)


async def count_squares(peer: bsp.Peer) -> int:
    """The cycles whose corner opposite the top one is here."""
    edges, graph = await ranked(peer)
    in_flight = 4 * EDGES_IN_FLIGHT // peer.count + 20 * min(EDGES_IN_FLIGHT, peer.count * len(edges.slots) // 2)
    transposed = 4 * len(edges.slots) + 32 * len(graph.keys)
    peer.partition.require_memory(transposed + in_flight, "counting 4-cycles")
    spans, ends = _transposed(graph)

    share, count = max(EDGES_IN_FLIGHT // peer.count, 1), 0
    batch, top = np.empty(share + edges.degrees.max(initial=0) + 3, np.uint32), 0
    while True:
        top, words = _lower_rows(graph, top, share, batch)
        rows = np.concatenate(await peer.all_gather(batch[:words].copy()))
        if not len(rows):
            return count
        count += _pairs_of_paths(graph.keys, rows, edges.slots_of(rows), spans, ends)


@bsp.kernel
def _transposed(graph: Ranked) -> tuple[np.ndarray, np.ndarray]:
    """For each slot, the span of its neighbours that are here, which ascend. The last span, for `NO_SLOT`, is empty."""
    graph = bsp.unowned(graph)
    counts = np.zeros(len(graph.keys) + 1, np.int64)
    for neighbor in graph.neighbors:
        counts[neighbor + np.uint64(1)] += 1
    cursors, ends = counts.cumsum(), np.empty(len(graph.neighbors), np.uint32)
    for v in range(len(graph.keys)):
        for edge in range(np.uint64(graph.offsets[v]), np.uint64(graph.offsets[v + 1])):
            neighbor = graph.neighbors[edge]
            ends[np.uint64(cursors[neighbor])] = v
            cursors[neighbor] += 1
    spans = np.zeros((len(graph.ranks) + 1, 2), np.int64)
    for slot, rank in enumerate(graph.ranks):
        spans[slot, 0], spans[slot, 1] = cursors[rank] - counts[rank + 1], cursors[rank]
    return spans, ends


@bsp.kernel
def _lower_rows(graph: Ranked, top: int, share: int, batch: np.ndarray) -> tuple[int, int]:
    """From rank `top` on, write the halves of each key, a count, and the numbers of its lower neighbours.

    Returns the next rank, and the size.
    """
    graph, words = bsp.unowned(graph), 0
    while top < len(graph.keys) and words < share:
        count, first = 0, graph.offsets[top]
        while first + count < graph.offsets[top + 1] and graph.neighbors[first + count] < top:
            batch[words + 3 + count] = graph.keys[graph.neighbors[first + count]] & NUMBER
            count += 1
        if count > 1:
            batch[words], batch[words + 1], batch[words + 2] = graph.keys[top] >> 32, graph.keys[top] & NUMBER, count
            words += 3 + count
        top += 1
    return top, words


@bsp.kernel
def _pairs_of_paths(keys: np.ndarray, rows: np.ndarray, slots: np.ndarray, spans: np.ndarray, ends: np.ndarray) -> int:
    """Each row counts the paths to an end from a `base` above all earlier counts, so that none need be cleared."""
    paths = np.zeros(len(keys), np.uint32)
    at, top, base, pairs = 0, len(keys), np.uint32(0), np.uint64(0)
    while at < len(rows):
        key, count = np.int64(rows[at]) << 32 | rows[at + 1], rows[at + 2]
        if top and keys[top - 1] >= key:  # the keys ascend, until the rows of the next peer
            top = seek(keys, 0, top, key)
        while top < len(keys) and keys[top] < key:
            top += 1
        for position in range(at + 3, at + 3 + count):
            bsp.prefetch(ends, spans[slots[min(position + 4, len(slots) - 1)], 0])
            edge, stop = spans[slots[position], 0], spans[slots[position], 1]
            while edge + STRIDE <= stop and ends[np.uint64(edge + STRIDE - 1)] < top:
                for offset in range(STRIDE):
                    pairs += _count_path(paths, ends[np.uint64(edge + offset)], base)
                edge += STRIDE
            while edge < stop and ends[np.uint64(edge)] < top:
                pairs += _count_path(paths, ends[np.uint64(edge)], base)
                edge += 1
        at, base = at + 3 + count, np.uint32(base + count)
    return int(np.int64(pairs))


def _count_path(paths: np.ndarray, end: int, base: np.uint32) -> np.uint64:
    earlier = max(paths[end], base)
    paths[end] = earlier + np.uint32(1)
    return np.uint64(earlier - base)
