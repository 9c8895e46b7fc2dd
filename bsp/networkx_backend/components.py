"""NetworkX's components. NetworkX itself refuses a graph of the wrong direction before it dispatches."""

from collections.abc import Hashable, Iterator

import networkx as nx
import numpy as np

import bsp
from bsp import algorithms
from bsp.networkx_backend.conversion import Converted


def connected_components(G: Converted) -> Iterator[set[Hashable]]:
    arrays = G.arrays()
    return arrays.groups(arrays.run(algorithms.wcc))


def number_connected_components(G: Converted) -> int:
    return _count(G.arrays().run(algorithms.wcc))


def is_connected(G: Converted) -> bool:
    return _is_one(number_connected_components(G))


def node_connected_component(G: Converted, n: Hashable) -> set[Hashable]:
    arrays = G.arrays()
    position, labels = arrays.positions[n], arrays.run(algorithms.wcc)
    return set(arrays.nodes_at(np.flatnonzero(labels == labels[position])))


weakly_connected_components = connected_components
number_weakly_connected_components = number_connected_components
is_weakly_connected = is_connected


def strongly_connected_components(G: Converted) -> Iterator[set[Hashable]]:
    arrays = G.arrays()
    labels, last = arrays.run(algorithms.scc), np.zeros(len(arrays.nodes), np.int64)
    # Tarjan's algorithm yields a component when its last node is finished, and `nx.condensation` numbers them so.
    np.maximum.at(
        last, labels, _finishing_times(arrays.sources.searchsorted(np.arange(len(labels) + 1)), arrays.targets)
    )
    return arrays.groups(last[labels])


def number_strongly_connected_components(G: Converted) -> int:
    return _count(G.arrays().run(algorithms.scc))


def is_strongly_connected(G: Converted) -> bool:
    return _is_one(number_strongly_connected_components(G))


@bsp.kernel
def _finishing_times(offsets: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each node's place in the postorder of a depth-first search that takes nodes and edges in order."""
    count = len(offsets) - 1
    times, next_edges, path, clock = np.empty(count, np.int64), np.full(count, -1), np.empty(count, np.int64), 0
    for root in range(count):
        if next_edges[root] >= 0:
            continue
        path[0], next_edges[root], depth = root, offsets[root], 0
        while depth >= 0:
            node = path[depth]
            if next_edges[node] == offsets[node + 1]:
                times[node], clock, depth = clock, clock + 1, depth - 1
                continue
            target = targets[next_edges[node]]
            next_edges[node] += 1
            if next_edges[target] < 0:
                depth += 1
                path[depth], next_edges[target] = target, offsets[target]
    return times


def _count(labels: np.ndarray) -> int:
    """A component's label is its least member."""
    return int(np.count_nonzero(labels == np.arange(len(labels))))


def _is_one(components: int) -> bool:
    if not components:
        raise nx.NetworkXPointlessConcept("Connectivity is undefined for the null graph.")
    return components == 1
