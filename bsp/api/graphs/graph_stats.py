"""Counts that describe a graph, taken on the peers."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from bsp.graph import arrays
from bsp.graph.partition import GraphPeer
from bsp.jit import kernel


class DegreeHistogram(NamedTuple):
    counts: Counter[int]
    """How many vertices have each degree."""
    hub: Any
    """The least id among those of the greatest degree."""

    def quantile(self, share: float) -> int:
        """The least degree that this share of the vertices do not exceed."""
        degrees = sorted(self.counts)
        covered = np.cumsum([self.counts[degree] for degree in degrees])
        return degrees[np.searchsorted(covered, share * covered[-1])]


class GraphStats(NamedTuple):
    loops: int
    duplicates: int
    isolated: int
    slots: int
    text_bytes: int
    """The size of the ids, if they are text."""
    out_degrees: DegreeHistogram
    in_degrees: DegreeHistogram


class _RunsPeers(Protocol):
    def run_peers(self, program: Callable[..., Any], *arguments: Any) -> list[Any]: ...


def graph_stats(graph: _RunsPeers) -> GraphStats:
    totals, out_degrees, in_degrees = zip(*graph.run_peers(_count), strict=True)
    loops, duplicates, isolated, slots, text_bytes = map(sum, zip(*totals, strict=True))
    return GraphStats(loops, duplicates, isolated, slots, text_bytes, _merged(out_degrees), _merged(in_degrees))


def _merged(reports: tuple[tuple[list[tuple[int, int]], Any], ...]) -> DegreeHistogram:
    spreads = [DegreeHistogram(Counter(dict(counts)), hub) for counts, hub in reports]
    widest = max(spreads, key=lambda histogram: max(histogram.counts, default=-1))
    return DegreeHistogram(sum((histogram.counts for histogram in spreads), Counter()), widest.hub)


async def _count(peer: GraphPeer) -> tuple[Any, ...]:
    partition, edges = peer.partition, peer.partition.edges
    arriving = np.zeros(len(edges.slot_numbers), np.int64)
    loops, duplicates = _scan(edges.offsets, edges.slots, partition.own_slots(edges).start, arriving)
    in_degrees = await partition.sum_slots(edges, arriving)
    isolated = int(np.count_nonzero(edges.degrees + in_degrees == 0))
    text_bytes = partition.ids.nbytes if arrays.is_text(partition.ids.type) else 0

    def histogram(degrees: np.ndarray) -> tuple[list[tuple[int, int]], Any]:
        distinct, counts = np.unique(degrees, return_counts=True)
        hub = partition.ids[int(degrees.argmax())].as_py() if len(degrees) else None
        return list(zip(distinct.tolist(), counts.tolist(), strict=True)), hub

    return (loops, duplicates, isolated, len(arriving), text_bytes), histogram(edges.degrees), histogram(in_degrees)


@kernel
def _scan(offsets: np.ndarray, slots: np.ndarray, first_own_slot: int, arriving: np.ndarray) -> tuple[int, int]:
    """Count the edges to each slot. Returns the numbers of loops and of duplicates."""
    latest_source = np.full(len(arriving), -1, np.int32)
    loops = duplicates = 0
    for source in range(len(offsets) - 1):
        for slot in slots[offsets[source] : offsets[source + 1]]:
            loops += slot == first_own_slot + source
            duplicates += latest_source[slot] == source
            latest_source[slot] = source
            arriving[slot] += 1
    return loops, duplicates
