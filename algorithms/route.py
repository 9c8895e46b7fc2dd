"""A shortest path to one target: a search in which no vertex goes on once it is further away than the target.

The engine runs the nearest vertices first, so the search ends soon after the target is settled. Only the vertices that
it has visited get rows, so a short route costs little on any graph. The path is then read backwards from the target, by
each peer for as long as it stays in that peer's partition.

The search finds lengths and parents at once. Rounding can leave a vertex with the source or the count of edges of a
path that its parent has since bettered, which would make ties depend on the order of messages. If the path has such a
vertex, the search is repeated from the known lengths.
"""

import dataclasses
import logging
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

import bsp
from bsp.algorithms.paths import UNREACHED, Path, ShortestPathTree, listed
from bsp.algorithms.sssp import require_finite, uses_weights

log = logging.getLogger(__name__)


class Tree(NamedTuple):
    """The visited vertices of a partition, as columns."""

    number: np.ndarray
    distance: np.ndarray
    nearest: np.ndarray
    hops: np.ndarray
    parent: np.ndarray


@dataclass(frozen=True)
class ShortestPathTo(ShortestPathTree):
    target: bsp.VertexId

    state = bsp.State(number=0, distance=np.inf, nearest=0, hops=UNREACHED, parent=0)
    aggregators = bsp.Aggregators(to_target=bsp.Min(float, persistent=True))

    def compute(self, v: bsp.Vertex, incoming: Path) -> None:
        v.state.number = v.number
        ShortestPathTree.compute(self, v, incoming)
        if v.number == self.target and v.state.hops != UNREACHED:
            v.aggregate("to_target", v.state.distance)

    def accepts(self, v: bsp.Vertex, offer: Path) -> bool:
        if offer.distance > v.aggregated.to_target:
            return False
        return offer.distance < v.state.distance or ShortestPathTree.accepts(self, v, offer)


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
    program, end = ShortestPathTo(Tree._fields, target), int(graph.numbers_of([target])[0])
    search = graph.run(program, **options)
    require_finite(search.aggregated["to_target"])
    converged = search.converged
    found = converged and search.aggregated["to_target"] < np.inf
    if converged and not found:
        log.info("there is no path to %r", target)
    rows = graph.stream(_trace, search, end if found else bsp.NO_VERTEX).keep()
    if found and not len(rows):
        repeated = graph.run(program, start={"distance": search["distance"]}, **options)
        converged = repeated.converged
        rows = graph.stream(_trace, repeated, end if converged else bsp.NO_VERTEX).keep()
    return dataclasses.replace(rows, history=search.history, converged=converged)


async def _trace(peer: bsp.Peer, visited: Any, vertex: int) -> AsyncIterator[dict[str, Any]]:
    """The first peer yields the path that ends at `vertex`; or no rows, if a vertex on it disagrees with its parent."""
    tree = Tree(*(np.from_dlpack(visited[name]) for name in Tree._fields))
    ids, scratch = [visited["id"][:0]], np.empty(len(tree.number), np.int64)
    pieces = [Tree(*(column[:0] for column in tree))]
    while vertex != bsp.NO_VERTEX:
        rows = scratch[: _ancestors(tree.number, tree.parent, vertex, scratch)][::-1]
        own = [visited["id"].take(bsp.to_arrow(rows)), *(column[rows] for column in tree)] if len(rows) else None
        some_ids, *columns = next(filter(None, await peer.all_gather(own)))
        ids.append(some_ids)
        pieces.append(Tree(*columns))
        vertex = int(pieces[-1].parent[0])
    path = Tree(*map(np.concatenate, zip(*pieces[::-1], strict=True)))
    agrees = np.array_equal(path.hops, np.arange(len(path.hops))) and (path.nearest == path.nearest[:1]).all()
    count = len(path.hops) if agrees and not peer.index else 0
    yield {"id": pa.concat_arrays(ids[::-1])[:count], "distance": path.distance[:count]}


@bsp.kernel
def _ancestors(numbers: np.ndarray, parents: np.ndarray, vertex: int, rows: np.ndarray) -> int:
    """Write the rows of `vertex` and its ancestors, as far as they are here. Returns how many they are."""
    count = 0
    while len(numbers) and numbers[0] <= vertex <= numbers[-1]:
        rows[count] = np.searchsorted(numbers, vertex)
        count, vertex = count + 1, parents[rows[count]]
    return count
