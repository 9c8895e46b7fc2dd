"""Breadth-first search: a vertex that learns of a smaller depth tells its neighbours.

The program is `ordered`, so a host goes through many depths between two barriers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

import bsp
from bsp.algorithms.paths import listed, with_tree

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


@bsp.algorithm(weights=False)
def bfs(graph: bsp.Graph, *, source: bsp.VertexId | Sequence[bsp.VertexId], parents: bool = False) -> bsp.Result:
    """Count the edges on a shortest path from a source to each vertex.

    Args:
        source: The vertex to start from, or several. A vertex that none can reach has no value.
        parents: Also give the vertex before each on such a path.

    Returns:
        The column `depth`; for a list of sources, the `nearest` of them; and any `parent`.

    Example:
        >>> bfs(graph, source="d").to_dict()
        {'a': 2, 'b': 3, 'c': 1, 'd': 0}
        >>> bfs(graph, source="d", parents=True).to_dict("parent")
        {'a': 'c', 'b': 'a', 'c': 'd', 'd': None}
    """
    return with_tree(graph.run(BreadthFirstSearch(), active=listed(source)), source, parents, weighted=False)
