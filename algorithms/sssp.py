"""Single-source shortest paths, as in the Pregel paper: a vertex that finds a shorter path tells its neighbours."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import bsp


@dataclass(frozen=True)
class ShortestPaths(bsp.VertexProgram):
    source: bsp.VertexId

    state = bsp.State(distance=math.inf)
    message = bsp.Min(float)

    def compute(self, v: bsp.Vertex, incoming: float) -> None:
        offer = 0.0 if v.number == self.source else incoming
        if offer < v.state.distance:
            v.state.distance = offer
            v.send_to_neighbors(offer)
        v.vote_to_halt()

    def along_edge(self, message: float, weight: float) -> float:
        return message + weight

    def output(self, state: Any) -> dict[str, Any]:
        return {"distance": np.ma.masked_equal(state.distance, math.inf, copy=False)}


@bsp.algorithm(weights=False)
def sssp(graph: bsp.Graph, *, source: bsp.VertexId, weighted: bool | None = None) -> bsp.Result:
    """Find the length of a shortest path from a source to each vertex.

    Args:
        source: The vertex to start from. A vertex that it cannot reach has no value.
        weighted: Whether an edge is as long as its weight, or as 1. By default, weights count if there are any.

    Returns:
        The column `distance`.

    Example:
        >>> sssp(graph, source="d").to_dict()
        {'a': 2.0, 'b': 3.0, 'c': 1.0, 'd': 0.0}
    """
    if weighted or (weighted is None and graph.weighted):
        graph.require_weights()
    return graph.run(ShortestPaths(source), weighted=weighted is not False)
