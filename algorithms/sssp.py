"""Single-source shortest paths, as in the Pregel paper: a vertex that finds a shorter path tells its neighbours.

The program is `ordered`, so the engine runs the nearest vertices first, and the work is close to that of Dijkstra's.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import bsp
from bsp.algorithms.paths import TOO_FAR, check_max_distance, listed, with_tree


class ShortestPaths(bsp.VertexProgram):
    """Run it with the sources active."""

    state = bsp.State(distance=math.inf)
    message = bsp.Min(float)
    ordered = True

    def compute(self, v: bsp.Vertex, incoming: float) -> None:
        offer = incoming if v.superstep else 0.0
        if offer < v.state.distance:
            v.state.distance = offer
            v.send_to_neighbors(offer)
        v.vote_to_halt()

    def along_edge(self, message: float, weight: float) -> float:
        return min(message + weight, TOO_FAR)

    def output(self, state: Any) -> dict[str, Any]:
        require_finite(state.distance)
        return {"distance": bsp.to_arrow(state.distance, state.distance != math.inf)}


@dataclass(frozen=True)
class ShortestPathsWithin(ShortestPaths):
    """No offer beyond the bound is sent, so no vertex there is visited."""

    max_distance: float

    def compute(self, v: bsp.Vertex, incoming: float) -> None:
        offer = incoming if v.superstep else 0.0
        if offer < v.state.distance:
            v.state.distance = offer
            for edge, target in enumerate(v.out_neighbors):
                if (further := self.along_edge(offer, v.out_weights[edge])) <= self.max_distance:
                    v.send(target, further)
        v.vote_to_halt()


@bsp.algorithm(weights=False, prepare=check_max_distance)
def sssp(
    graph: bsp.Graph,
    *,
    source: bsp.VertexId | Sequence[bsp.VertexId],
    max_distance: float | None = None,
    weighted: bool | None = None,
    parents: bool = False,
) -> bsp.Result:
    """Find the length of a shortest path from a source to each vertex.

    Args:
        source: The vertex to start from, or several. A vertex that none can reach has no value.
        max_distance: Go at most this far, and give rows only for the vertices that are reached.
        weighted: Whether an edge is as long as its weight, or as 1. By default, weights count if there are any.
        parents: Also give the vertex before each on such a path.

    Returns:
        The column `distance`; for a list of sources, the `nearest` of them; and any `parent`.

    Example:
        >>> sssp(graph, source="d").to_dict()
        {'a': 2.0, 'b': 3.0, 'c': 1.0, 'd': 0.0}
        >>> sssp(graph, source=["d", "a"]).to_dict("nearest")
        {'a': 'a', 'b': 'a', 'c': 'd', 'd': 'd'}
        >>> sssp(graph, source="d", max_distance=2).to_dict()
        {'a': 2.0, 'c': 1.0, 'd': 0.0}
    """
    sources, weighted = listed(source), uses_weights(graph, weighted)
    search = ShortestPaths() if max_distance is None else ShortestPathsWithin(max_distance)
    lengths = graph.run(search, active=sources, weighted=weighted, only_visited=max_distance is not None)
    return with_tree(lengths, source, parents, weighted, bound=max_distance)


def require_finite(distances: np.ndarray | float) -> None:
    if np.any(distances == TOO_FAR):
        raise bsp.InputError("a shortest path is longer than a float can hold: scale the weights down")


def uses_weights(graph: bsp.Graph, weighted: bool | None) -> bool:
    if uses := weighted is None or bool(weighted):
        graph.require_weights(optional=weighted is None)
    return uses
