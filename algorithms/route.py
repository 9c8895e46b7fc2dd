"""A shortest path to one target: `sssp`, in which no vertex goes on once it is further away than the target.

The engine runs the nearest vertices first, so the search ends soon after the target is settled. The path is then read
backwards from the target, by each peer for as long as it stays in that peer's partition.
"""

import dataclasses
import logging
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import bsp
from bsp.algorithms.paths import ShortestPathTree, is_among, source_numbers
from bsp.algorithms.sssp import ShortestPaths, require_finite, uses_weights

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class ShortestPathTo(ShortestPaths):
    target: bsp.VertexId

    aggregators = bsp.Aggregators(to_target=bsp.Min(float, persistent=True))

    def compute(self, v: bsp.Vertex, incoming: float) -> None:
        offer = 0.0 if v.superstep == 0 and is_among(v.number, self.sources) else incoming
        if offer < v.state.distance and offer <= v.aggregated.to_target:
            v.state.distance = offer
            v.send_to_neighbors(offer)
            if v.number == self.target:
                v.aggregate("to_target", offer)
        v.vote_to_halt()

    def output(self, state: Any) -> dict[str, Any]:
        """A vertex beyond the target may be too far, since it is not on the path."""
        return {"distance": np.ma.masked_equal(state.distance, np.inf, copy=False)}


@bsp.algorithm(weights=False)
def route(
    graph: bsp.Graph,
    *,
    source: bsp.VertexId | Sequence[bsp.VertexId],
    target: bsp.VertexId,
    weighted: bool | None = None,
) -> bsp.Result:
    """Find a shortest path from a source to a target, without searching further than that.

    Args:
        source: The vertex to start from. Of several, the path starts from the nearest.
        target: The vertex to reach.
        weighted: Whether an edge is as long as its weight, or as 1. By default, weights count if there are any.

    Returns:
        A row for each vertex of the path, in order, with its `distance` from the source. Without a path, no rows.

    Example:
        >>> route(graph, source="d", target="a").to_dict()
        {'d': 0.0, 'c': 1.0, 'a': 2.0}
    """
    sources, weighted = source_numbers(graph, source), uses_weights(graph, weighted)
    lengths = graph.run(ShortestPathTo(sources, target), weighted=weighted)
    require_finite(lengths.aggregated["to_target"])
    tree = graph.run(
        ShortestPathTree(sources, ("parent_number",)), start={"distance": lengths["distance"]}, weighted=weighted
    )
    converged, end = lengths.converged and tree.converged, int(graph.numbers_of([target])[0])
    found = converged and lengths.aggregated["to_target"] < np.inf
    if converged and not found:
        log.info("there is no path to %r", target)
    rows = graph.stream(_trace, lengths["distance"], tree["parent_number"], end if found else bsp.NO_VERTEX).keep()
    return dataclasses.replace(rows, history=lengths.history, converged=converged)


async def _trace(peer: bsp.Peer, distances: Any, parents: Any, vertex: int) -> AsyncIterator[dict[str, Any]]:
    """The first peer yields the path that ends at `vertex`."""
    partition, parents = peer.partition, parents.to_numpy()
    pieces, scratch = [np.empty(0, np.int64)], np.empty(partition.size + 1, np.int64)
    while vertex != bsp.NO_VERTEX:
        count = _ancestors(parents, partition.first, vertex, scratch)
        piece = max(await peer.all_gather(scratch[: count + 1].copy()), key=len)
        pieces.append(piece[: 0 if peer.index else -1])
        vertex = int(piece[-1])
    path = np.concatenate(pieces)[::-1]
    distances = await partition.fetch(distances.to_numpy(zero_copy_only=False), path)
    yield {"id": await partition.ids_of(path), "distance": distances}


@bsp.kernel
def _ancestors(parents: np.ndarray, first: int, vertex: int, path: np.ndarray) -> int:
    """Write `vertex` and its ancestors, up to the first that is not here. Returns how many are here."""
    count, path[0] = 0, vertex
    while first <= path[count] < first + len(parents):
        path[count + 1] = parents[path[count] - first]
        count += 1
    return count
