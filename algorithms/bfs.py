"""Breadth-first search. A vertex first hears from a neighbour in the superstep that equals its depth."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import bsp

UNREACHED = -1


@dataclass(frozen=True)
class BreadthFirstSearch(bsp.VertexProgram):
    source: bsp.VertexId

    state = bsp.State(depth=UNREACHED)
    message = bsp.Or(bool)

    def compute(self, v: bsp.Vertex, incoming: bool) -> None:
        if (incoming or v.number == self.source) and v.state.depth == UNREACHED:
            v.state.depth = v.superstep
            v.send_to_neighbors(True)
        v.vote_to_halt()

    def output(self, state: Any) -> dict[str, Any]:
        return {"depth": np.ma.masked_equal(state.depth, UNREACHED, copy=False)}


@bsp.algorithm(weights=False)
def bfs(graph: bsp.Graph, *, source: bsp.VertexId) -> bsp.Result:
    """Count the edges on a shortest path from a source to each vertex.

    Args:
        source: The vertex to start from. A vertex that it cannot reach has no value.

    Returns:
        The column `depth`.

    Example:
        >>> bfs(graph, source="d").to_dict()
        {'a': 2, 'b': 3, 'c': 1, 'd': 0}
    """
    return graph.run(BreadthFirstSearch(source))
