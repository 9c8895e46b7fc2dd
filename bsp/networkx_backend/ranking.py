"""NetworkX's PageRank, update for update.

`bsp.algorithms.pagerank` goes on until every rank is still. NetworkX stops far sooner, once the changes add up to less
than `tol` times the node count, and its users' numbers depend on that. So this program has NetworkX's rule.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np

import bsp
from bsp.networkx_backend.conversion import Arrays, Converted, values_of

USUAL_UPDATES = 8


@dataclass(frozen=True)
class PowerIteration(bsp.VertexProgram):
    alpha: float
    tol: float

    state = bsp.State(rank=0.0, teleport_share=0.0, dangling_share=0.0)
    message = bsp.Sum(float)
    aggregators = bsp.Aggregators(change=bsp.Sum(float), dangling=bsp.Sum(float))

    def compute(self, v: bsp.Vertex, incoming: float) -> None:
        if v.superstep > 0:
            followed = incoming + v.aggregated.dangling * v.state.dangling_share
            rank = self.alpha * followed + (1 - self.alpha) * v.state.teleport_share
            v.aggregate("change", abs(rank - v.state.rank))
            v.state.rank = rank
        if v.weighted_degree > 0:
            v.send_to_neighbors(v.state.rank / v.weighted_degree)
        else:
            v.aggregate("dangling", v.state.rank)

    def along_edge(self, message: float, weight: float) -> float:
        return message * weight

    def master(self, m: bsp.Master) -> None:
        if m.superstep > 0 and m.aggregated.change < m.num_vertices * self.tol:
            m.halt()


def pagerank(
    G: Converted,
    alpha: float = 0.85,
    personalization: Mapping[Any, float] | None = None,
    max_iter: int = 100,
    tol: float = 1e-6,
    nstart: Mapping[Any, float] | None = None,
    weight: Any = "weight",
    dangling: Mapping[Any, float] | None = None,
) -> dict[Any, float]:
    arrays = G.arrays()
    if not arrays.nodes:
        return {}
    first = {
        "rank": _shares(arrays, nstart),
        "teleport_share": _shares(arrays, personalization, ZeroDivisionError),
        "dangling_share": _shares(arrays, personalization if dangling is None else dangling),
    }
    with arrays.loaded(arrays.weights(weight, "sum"), passes=USUAL_UPDATES) as graph:
        program = PowerIteration(float(alpha), float(tol))
        result = graph.run(program, start=first, max_supersteps=max(max_iter, 0) + 1)
        if not result.converged:
            raise nx.PowerIterationFailedConvergence(max_iter)
        return arrays.by_node(values_of(result))


def _shares(
    arrays: Arrays, given: Mapping[Any, float] | None, if_none: type[Exception] = NotImplementedError
) -> np.ndarray:
    values = np.ones(len(arrays.nodes)) if given is None else np.array([given.get(n, 0) for n in arrays.nodes], float)
    if not values.sum():
        raise if_none("the values for the graph's nodes add up to 0")
    return values / values.sum()
