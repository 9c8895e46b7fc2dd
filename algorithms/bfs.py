"""Breadth-first search: a vertex that learns of a smaller depth tells its neighbours.

The program is `ordered`, so a host goes through many depths between two barriers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import bsp
from bsp.algorithms.paths import check_max_depth, listed, with_tree

UNREACHED = np.iinfo(np.int32).max


class BreadthFirstSearch(bsp.VertexProgram):
    """Run it with the sources active."""

    state = bsp.State(depth=np.int32(UNREACHED))
    message = bsp.Min(np.int32)
    ordered = True

    def compute(self, v: bsp.Vertex, incoming: int) -> None:
        offer = incoming if v.superstep else 0
        if offer < v.state.depth:
            v.state.depth = offer
            v.send_to_neighbors(offer + 1)
        v.vote_to_halt()

    def output(self, state: Any) -> dict[str, Any]:
        return {"depth": bsp.to_arrow(state.depth.astype(np.int64), state.depth != UNREACHED)}


@dataclass(frozen=True)
class SearchToDepth(BreadthFirstSearch):
    """The last level sends nothing, so no vertex beyond it is visited."""

    max_depth: int

    def compute(self, v: bsp.Vertex, incoming: int) -> None:
        offer = incoming if v.superstep else 0
        if offer < v.state.depth:
            v.state.depth = offer
            if offer < self.max_depth:
                v.send_to_neighbors(offer + 1)
        v.vote_to_halt()


@bsp.algorithm(weights=False, prepare=check_max_depth)
def bfs(
    graph: bsp.Graph,
    *,
    source: bsp.VertexId | Sequence[bsp.VertexId],
    max_depth: int | None = None,
    parents: bool = False,
) -> bsp.Result:
    """Count the edges on a shortest path from a source to each vertex.

    Args:
        source: The vertex to start from, or several. A vertex that none can reach has no value.
        max_depth: Follow at most this many edges, and give rows only for the vertices that are reached.
        parents: Also give the vertex before each on such a path.

    Returns:
        The column `depth`; for a list of sources, the `nearest` of them; and any `parent`.

    Example:
        >>> bfs(graph, source="d").to_dict()
        {'a': 2, 'b': 3, 'c': 1, 'd': 0}
        >>> bfs(graph, source="d", parents=True).to_dict("parent")
        {'a': 'c', 'b': 'a', 'c': 'd', 'd': None}
        >>> bfs(graph, source="d", max_depth=1).to_dict()
        {'c': 1, 'd': 0}
    """
    search = BreadthFirstSearch() if max_depth is None else SearchToDepth(max_depth)
    depths = graph.run(search, active=listed(source), only_visited=max_depth is not None)
    return with_tree(depths, source, parents, weighted=False, bound=max_depth)
