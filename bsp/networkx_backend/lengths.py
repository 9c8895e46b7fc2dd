"""NetworkX's shortest path lengths from one source, or from the nearest of several. Nearer nodes come first."""

import math
import sys
from collections.abc import Collection, Hashable
from typing import Any

import networkx as nx
import numpy as np

import bsp
from bsp import algorithms
from bsp.networkx_backend.conversion import Converted, values_of


def single_source_shortest_path_length(G: Converted, source: Hashable, cutoff: float | None = None) -> dict[Any, int]:
    if source not in G.original:
        raise nx.NodeNotFound(f"Source {source} is not in G")
    return _lengths(G, [source], _last_level(cutoff), None)


def single_target_shortest_path_length(G: Converted, target: Hashable, cutoff: float | None = None) -> dict[Any, int]:
    if target not in G.original:
        raise nx.NodeNotFound(f"Target {target} is not in G")
    return _lengths(G, [target], _last_level(cutoff), None, reverse=True)


def single_source_dijkstra_path_length(
    G: Converted, source: Hashable, cutoff: float | None = None, weight: Any = "weight"
) -> dict[Any, float]:
    return multi_source_dijkstra_path_length(G, {source}, cutoff, weight)


def multi_source_dijkstra_path_length(
    G: Converted, sources: Collection[Hashable], cutoff: float | None = None, weight: Any = "weight"
) -> dict[Any, float]:
    if not sources:
        raise ValueError("sources must not be empty")
    for source in (sources := list(sources)):
        if source not in G.original:
            raise nx.NodeNotFound(f"Node {source} not found in graph")
    return _lengths(G, sources, cutoff, weight)


def distances_from(graph: bsp.Graph, sources: list[int], cutoff: float = math.inf) -> np.ndarray:
    """For each node, its distance from the nearest source, or NaN. With a cutoff the search goes no further."""
    source = sources[0] if len(sources) == 1 else sources
    if cutoff == math.inf:
        return values_of((algorithms.sssp if graph.weighted else algorithms.bfs)(graph, source=source))
    if graph.weighted:
        return values_of(graph.join(algorithms.sssp(graph, source=source, max_distance=cutoff)))
    return values_of(graph.join(algorithms.bfs(graph, source=source, max_depth=math.floor(cutoff))))


def _last_level(cutoff: float | None) -> float | None:
    """NetworkX's breadth-first search goes on from each level that is below the cutoff."""
    return None if cutoff is None else float(np.ceil(float(cutoff)))


def _lengths(
    G: Converted, sources: list[Hashable], cutoff: float | None, weight: Any, reverse: bool = False
) -> dict[Any, Any]:
    arrays, bound = G.arrays(), cutoff if cutoff is not None and cutoff < sys.float_info.max else math.inf
    weights, starts = arrays.weights(weight, "least"), arrays.positions_of(dict.fromkeys(sources))
    with arrays.loaded(weights, reverse=reverse) as graph:
        distances = distances_from(graph, starts.tolist(), float(max(bound, 0)))
    is_listed = distances <= bound
    is_listed[starts] = False
    others = np.flatnonzero(is_listed)
    order = np.concatenate([starts, others[np.argsort(distances[others], kind="stable")]])
    whole = weights is None or weights.dtype.kind == "i"
    return arrays.by_node(np.nan_to_num(distances).astype(np.int64) if whole else distances, order)
