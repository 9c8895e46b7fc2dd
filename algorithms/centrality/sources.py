"""The vertices that the searches start from: all, a random sample, or those that the caller names."""

from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

import numpy as np

import bsp
from bsp.algorithms.paths import listed

EDGES_IN_A_ROUND = 1 << 27
LEAST_IN_A_ROUND = 16
"""Some searches reach far more than others, so a peer makes at least so many between two barriers."""


class Sources(NamedTuple):
    total: int
    sample: np.ndarray | None
    """Their numbers, ascending; None for all vertices."""

    async def in_rounds(self, peer: bsp.Peer, edges: bsp.Adjacency) -> AsyncIterator[np.ndarray]:
        """This peer's share, a few at a time. A barrier after each reports the progress."""
        size = peer.count * max(EDGES_IN_A_ROUND // (edges.count + len(edges.offsets)), LEAST_IN_A_ROUND)
        for start in range(0, self.total, size):
            peer.report_progress(start / self.total)
            await peer.sync()
            own = np.arange(start + peer.index, min(start + size, self.total), peer.count)
            yield own if self.sample is None else self.sample[own]

    def here(self, partition: bsp.Partition) -> np.ndarray:
        """For each vertex here, whether it is a source."""
        return np.ones(partition.size, bool) if self.sample is None else np.isin(partition.numbers, self.sample)

    def scale(self, partition: bsp.Partition) -> np.ndarray:
        """For each vertex here, the factor from a sum over the other sources to an estimate over all other vertices."""
        return (partition.num_vertices - 1) / np.maximum(self.total - self.here(partition), 1)


def check_sampling(samples: int | None, seed: int, source: object) -> None:
    if samples is not None and samples < 1:
        raise bsp.InputError(f"samples must be at least 1, not {samples}")
    if seed < 0:
        raise bsp.InputError(f"seed must be at least 0, not {seed}")
    if samples is not None and source is not None:
        raise bsp.InputError("give samples or source, not both: each chooses where the searches start")


def choose_sources(
    graph: bsp.Graph, samples: int | None, seed: int, source: bsp.VertexId | Sequence[bsp.VertexId] | None
) -> Sources:
    """A sample depends on the seed and the vertex count alone, so it is the same for any partition count."""
    if source is not None:
        sample = bsp.distinct(graph.numbers_of(listed(source)))
    elif samples is not None and samples < graph.num_vertices:
        sample = np.sort(np.random.default_rng(seed).choice(graph.num_vertices, samples, replace=False))
    else:
        return Sources(graph.num_vertices, None)
    return Sources(len(sample), sample)


async def add_up(peer: bsp.Peer, values: np.ndarray) -> np.ndarray:
    """From each peer's value for every vertex of the graph, the sum for each vertex here."""
    owners = np.arange(peer.count, dtype=np.int32).repeat(np.diff(peer.partition.bounds))
    (received,) = await peer.exchange(owners, values)
    return received.reshape(peer.count, peer.partition.size).sum(axis=0)
