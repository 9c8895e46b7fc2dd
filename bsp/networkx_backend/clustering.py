"""NetworkX's triangles, clustering coefficients and core numbers."""

from typing import Any

import networkx as nx
import numpy as np

import bsp
from bsp import algorithms
from bsp.networkx_backend.conversion import Arrays, Converted, values_of


def triangles(G: Converted, nodes: Any = None) -> Any:
    if nodes is not None:
        _refuse_multigraph(G)
    arrays = G.arrays()
    return _selected(arrays, arrays.run(algorithms.triangles), nodes)


def clustering(G: Converted, nodes: Any = None) -> Any:
    arrays, closed, wedges = _wedges(G)
    return _selected(arrays, closed / np.maximum(wedges, 1), nodes)


def average_clustering(G: Converted, nodes: Any = None, count_zeros: bool = True) -> float:
    counted = [value for value in clustering(G, nodes).values() if count_zeros or value]
    return sum(counted) / len(counted)


def transitivity(G: Converted) -> float:
    _, closed, wedges = _wedges(G)
    return int(closed.sum()) / int(wedges.sum()) if closed.any() else 0


def core_number(G: Converted) -> dict[Any, int]:
    arrays = G.arrays()
    if (arrays.sources == arrays.targets).any():
        raise nx.NetworkXNotImplemented(
            "Input graph has self loops, which is not permitted: use G.remove_edges_from(nx.selfloop_edges(G))"
        )
    with arrays.loaded() as graph:
        if arrays.directed and sum(graph.run_peers(_neighbors)) < 2 * graph.num_edges:
            raise NotImplementedError("NetworkX counts a neighbour twice if edges lead both ways, and bsp once")
        return arrays.by_node(values_of(algorithms.kcore(graph)))


async def _neighbors(peer: bsp.Peer) -> int:
    return len((await peer.partition.simple_edges()).slots)


def _wedges(G: Converted) -> tuple[Arrays, np.ndarray, np.ndarray]:
    """For each node, how many pairs of its neighbours are joined, and how many pairs there are."""
    _refuse_multigraph(G)
    if G.original.is_directed():
        raise NotImplementedError("NetworkX's directed clustering coefficients are not the one that bsp has")
    arrays = G.arrays()
    degrees = np.bincount(arrays.sources[arrays.sources != arrays.targets], minlength=len(arrays.nodes))
    return arrays, arrays.run(algorithms.triangles), degrees * (degrees - 1) // 2


def _refuse_multigraph(G: Converted) -> None:
    if G.original.is_multigraph():
        raise nx.NetworkXNotImplemented("not implemented for multigraph type")


def _selected(arrays: Arrays, values: np.ndarray, nodes: Any) -> Any:
    """The values of all nodes, or of some; or for a single node, its bare value."""
    if nodes is None:
        return arrays.by_node(values)
    if nodes in arrays.graph:
        return values[arrays.positions[nodes]].item()
    return arrays.by_node(values, arrays.positions_of(arrays.graph.nbunch_iter(nodes)))
