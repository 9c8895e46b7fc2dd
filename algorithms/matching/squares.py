"""Counts plain 4-cycles without visiting them (Chiba and Nishizeki, 1985).

A cycle is two paths from its top-ranked corner to the opposite one, so n such paths make (n choose 2) cycles. Each
vertex's lower neighbours are shown to all peers, in bounded batches, and each counts the paths that end with it.
"""

import numpy as np

import bsp
from bsp.algorithms.matching.pattern import ANY, JOINED
from bsp.algorithms.matching.ranking import Ranked, ranked

SYMMETRIES = 8
EDGES_IN_FLIGHT = 1 << 21
"""About how much a peer sends in one round. A row is never split."""


def is_square(relations: np.ndarray) -> bool:
    rows = enumerate(relations.tolist())
    return all(row[u] == ANY and sorted(row) == [JOINED, JOINED, ANY, ANY] for u, row in rows)


async def count_squares(peer: bsp.Peer) -> int:
    """The cycles whose corner opposite the top one is here."""
    graph = await ranked(peer)
    starts = np.zeros(len(graph.numbers) + 2, np.int64)
    starts[2:] = np.bincount(graph.neighbors, minlength=len(graph.numbers)).cumsum()
    ends = np.empty_like(graph.neighbors)
    _transpose(graph, starts[1:], ends)

    share, paths, count = max(EDGES_IN_FLIGHT // peer.count, 1), np.zeros(len(graph.numbers), np.uint32), 0
    batch, top = np.empty(share + graph.degrees.max(initial=0) + 2, np.uint32), 0
    while True:
        top, words = _lower_rows(graph, top, share, batch)
        batches = await peer.all_gather(batch[:words].copy())
        if not any(map(len, batches)):
            return count
        count += sum(_pairs_of_paths(np.array(rows), starts, ends, paths) for rows in batches)


@bsp.kernel
def _transpose(graph: Ranked, cursors: np.ndarray, ends: np.ndarray) -> None:
    """For every vertex of the graph, its neighbours that are here, in order."""
    for v in range(len(graph.numbers)):
        for neighbor in graph.neighbors[graph.offsets[v] : graph.offsets[v + 1]]:
            ends[cursors[neighbor]] = v
            cursors[neighbor] += 1


@bsp.kernel
def _lower_rows(graph: Ranked, top: int, share: int, batch: np.ndarray) -> tuple[int, int]:
    """From rank `top` on, write each vertex, a count, and its lower neighbours. Returns the next rank and the size."""
    words = 0
    while top < len(graph.numbers) and words < share:
        count, first = 0, graph.offsets[top]
        while first + count < graph.offsets[top + 1] and graph.neighbors[first + count] < top:
            batch[words + 2 + count] = graph.neighbors[first + count]
            count += 1
        if count > 1:
            batch[words], batch[words + 1] = top, count
            words += 2 + count
        top += 1
    return top, words


@bsp.kernel
def _pairs_of_paths(rows: np.ndarray, starts: np.ndarray, ends: np.ndarray, paths: np.ndarray) -> int:
    reached = np.empty(len(paths) + 1, np.uint32)
    at, pairs = 0, 0
    while at < len(rows):
        top, middles, count = rows[at], rows[at + 2 : at + 2 + rows[at + 1]], np.uint64(0)
        for middle in middles:
            for edge in range(np.uint64(starts[middle]), np.uint64(starts[middle + 1])):
                end = ends[edge]
                if end >= top:
                    break
                reached[count], earlier = end, paths[end]
                count += np.uint64(earlier == 0)
                pairs += earlier
                paths[end] = earlier + 1
        for position in range(count):
            paths[reached[position]] = 0
        at += 2 + len(middles)
    return pairs
