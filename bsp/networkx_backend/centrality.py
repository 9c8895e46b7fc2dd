"""NetworkX's betweenness, closeness and harmonic centrality."""

import math
import random
from collections.abc import Hashable, Iterator
from typing import Any

import networkx as nx
import numpy as np

from bsp import algorithms
from bsp.networkx_backend.conversion import Arrays, Converted, values_of
from bsp.networkx_backend.lengths import distances_from

SEARCHES_PER_PASS = 16
"""About how many searches of a batch take as long as one that runs alone."""


def betweenness_centrality(
    G: Converted,
    k: int | None = None,
    normalized: bool = True,
    weight: Any = None,
    endpoints: bool = False,
    seed: random.Random | None = None,
) -> dict[Any, float]:
    arrays = G.arrays()
    count, sources = len(arrays.nodes), None
    weights = arrays.weights(weight, "least")
    if k is not None and k != count:
        assert seed is not None  # NetworkX has made a generator of whatever was passed
        sources = list(map(int, seed.sample(range(count), k)))  # the draw that NetworkX makes
    with arrays.loaded(weights, passes=(k or count) // SEARCHES_PER_PASS) as graph:
        options = {"weighted": graph.weighted, "normalize": bool(normalized), "endpoints": bool(endpoints)}
        scores = arrays.by_node(values_of(algorithms.betweenness(graph, source=sources, **options)))
    if sources and k == 1 and not endpoints and count > 2:
        scores[arrays.nodes[sources[0]]] = math.nan  # no other source to estimate it from
    return scores


def closeness_centrality(G: Converted, u: Hashable = None, distance: Any = None, wf_improved: bool = True) -> Any:
    arrays = G.arrays()
    weights = arrays.weights(distance, "least")
    if u is None:
        with arrays.loaded(weights, passes=len(arrays.nodes) // SEARCHES_PER_PASS) as graph:
            result = algorithms.closeness(graph, weighted=graph.weighted, wasserman_faust=bool(wf_improved))
            return arrays.by_node(values_of(result))
    if u not in G.original:
        raise nx.NodeNotFound(f"Source {u} is not in G")
    (distances,) = _distances_to(arrays, weights, [arrays.positions[u]])
    others, total = int(np.isfinite(distances).sum()) - 1, float(np.nansum(distances))
    return others / total * (others / (len(distances) - 1) if wf_improved else 1) if total else 0.0


def harmonic_centrality(
    G: Converted, nbunch: Any = None, distance: Any = None, sources: Any = None
) -> dict[Any, float]:
    arrays = G.arrays()
    count, weights = len(arrays.nodes), arrays.weights(distance, "least")
    wanted, starts = (np.unique(arrays.positions_of(G.original.nbunch_iter(some))) for some in (nbunch, sources))
    scores = np.zeros(count)
    if len(wanted) * SEARCHES_PER_PASS < len(starts):
        for position, distances in zip(wanted, _distances_to(arrays, weights, wanted.tolist()), strict=True):
            scores[position] = (1 / distances[starts][distances[starts] > 0]).sum()
    elif len(starts):
        with arrays.loaded(weights, passes=len(starts) // SEARCHES_PER_PASS) as graph:
            named = None if len(starts) == count else starts.tolist()
            scores = values_of(algorithms.closeness(graph, harmonic=True, source=named, weighted=graph.weighted))
        if named:  # bsp has scaled the sum to an estimate for all sources
            scores = scores * (len(starts) - np.isin(np.arange(count), starts)) / (count - 1)
    return arrays.by_node(scores, wanted)


def _distances_to(arrays: Arrays, weights: np.ndarray | None, targets: list[int]) -> Iterator[np.ndarray]:
    with arrays.loaded(weights, reverse=True) as graph:
        for target in targets:
            yield distances_from(graph, [target])
