"""A shortest path to one target: `sssp`, in which no vertex goes on once it is further away than the target.

The engine runs the nearest vertices first, so the search ends soon after the target is settled. Only the vertices that
it has visited get rows, so a short route costs little on any graph. The path is then read backwards from the target, by
each peer for as long as it stays in that peer's partition.
"""

import dataclasses
import logging
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

import bsp
from bsp.algorithms.paths import UNREACHED, ShortestPathTree, listed
from bsp.algorithms.sssp import ShortestPaths, require_finite, uses_weights

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ShortestPathTo(ShortestPaths):
    target: bsp.VertexId

    aggregators = bsp.Aggregators(to_target=bsp.Min(float, persistent=True))

    def compute(self, v: bsp.Vertex, incoming: float) -> None:
        offer = incoming if v.superstep else 0.0
        if offer < v.state.distance and offer <= v.aggregated.to_target:
            v.state.distance = offer
            v.send_to_neighbors(offer)
            if v.number == self.target:
                v.aggregate("to_target", offer)
        v.vote_to_halt()

    def output(self, state: Any) -> dict[str, Any]:
        """A vertex beyond the target may be too far, since it is not on the path."""
        return {"distance": state.distance}


class Parents(ShortestPathTree):
    state = bsp.State(distance=np.inf, nearest=0, hops=UNREACHED, parent=0, number=0)

    def compute(self, v: bsp.Vertex, incoming: Any) -> None:
        v.state.number = v.number
        ShortestPathTree.compute(self, v, incoming)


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
    options: dict[str, Any] = {
        "active": listed(source),
        "weighted": uses_weights(graph, weighted),
        "only_visited": True,
    }
    lengths = graph.run(ShortestPathTo(target), **options)
    require_finite(lengths.aggregated["to_target"])
    tree = graph.run(Parents(("number", "parent", "distance")), start={"distance": lengths["distance"]}, **options)
    converged, end = lengths.converged and tree.converged, int(graph.numbers_of([target])[0])
    found = converged and lengths.aggregated["to_target"] < np.inf
    if converged and not found:
        log.info("there is no path to %r", target)
    rows = graph.stream(_trace, tree, end if found else bsp.NO_VERTEX).keep()
    return dataclasses.replace(rows, history=lengths.history, converged=converged)


async def _trace(peer: bsp.Peer, tree: Any, vertex: int) -> AsyncIterator[dict[str, Any]]:
    """The first peer yields the path that ends at `vertex`."""
    numbers, parents, distances = (np.from_dlpack(tree[name]) for name in ("number", "parent", "distance"))
    ids, lengths, scratch = [tree["id"][:0]], [distances[:0]], np.empty(len(numbers), np.int64)
    while vertex != bsp.NO_VERTEX:
        rows = scratch[: _ancestors(numbers, parents, vertex, scratch)][::-1]
        own = [int(parents[rows[0]]), tree["id"].take(bsp.to_arrow(rows)), distances[rows]] if len(rows) else None
        vertex, some_ids, some_lengths = next(filter(None, await peer.all_gather(own)))
        if not peer.index:
            ids.append(some_ids)
            lengths.append(some_lengths)
    yield {"id": pa.concat_arrays(ids[::-1]), "distance": np.concatenate(lengths[::-1])}


@bsp.kernel
def _ancestors(numbers: np.ndarray, parents: np.ndarray, vertex: int, rows: np.ndarray) -> int:
    """Write the rows of `vertex` and its ancestors, as far as they are here. Returns how many they are."""
    count = 0
    while len(numbers) and numbers[0] <= vertex <= numbers[-1]:
        rows[count] = np.searchsorted(numbers, vertex)
        count, vertex = count + 1, parents[rows[count]]
    return count
