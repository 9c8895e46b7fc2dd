"""Whether a call would be quicker here than in NetworkX, conversion included.

The costs are in microseconds, from both run side by side on sparse, dense, grid and power-law graphs: NetworkX's are
near the least that was measured, and ours near the most. `python -m benchmarks networkx_backend` checks the outcome.
"""

import itertools
import sys
from collections.abc import Sized
from typing import Any, NamedTuple

import networkx as nx


class Cost(NamedTuple):
    per_node: float
    per_neighbor: float

    def of(self, nodes: int, neighbors: int) -> float:
        return self.per_node * nodes + self.per_neighbor * neighbors


START = 700_000
"""Importing NumPy, Arrow and Numba, and loading the kernels: once in a process."""
CALL = 12_000
CONVERSION, WEIGHTS = Cost(0.6, 0.13), Cost(0, 0.1)
SAVED = {
    "average_clustering": Cost(1.8, 0.7),
    "clustering": Cost(1.8, 0.7),
    "core_number": Cost(0.8, 0.15),
    "leiden_communities": Cost(20, 2),
    "louvain_communities": Cost(20, 2),
    "number_strongly_connected_components": Cost(1.3, 0.17),
    "pagerank": Cost(0.6, 0.33),
    "strongly_connected_components": Cost(1.3, 0.17),
    "transitivity": Cost(1.8, 0.7),
    "triangles": Cost(1, 0.3),
}
"""NetworkX's time less that of our algorithm. What is in neither table is a single search, which may end at once."""
SAVED_PER_SOURCE = {
    "betweenness_centrality": Cost(1, 0.05),
    "closeness_centrality": Cost(0.2, 0),
    "harmonic_centrality": Cost(0.25, 0),
}
"""The same, for what one search reaches."""
LEVEL, BATCH = 250, 64
"""A level of a batch of searches, out and back; and the sources in a batch."""
PROBES = 3


def why_slower(name: str, arguments: dict[str, Any]) -> str | None:
    """If NetworkX has no code of its own for a function, it calls ours whatever the answer."""
    if name not in SAVED and name not in SAVED_PER_SOURCE:
        return "NetworkX's one search takes no longer than converting the graph"
    graph, weight = arguments["G"], arguments.get("weight", arguments.get("distance"))
    if callable(weight) or any(arguments.get(few) is not None for few in ("nodes", "u", "nbunch")):
        return "NetworkX looks only at the nodes and edges that it is asked about"
    size = len(graph), sum(len(neighbors) for _, neighbors in graph.adjacency())
    cost = CALL + CONVERSION.of(*size) + (weight is not None) * WEIGHTS.of(*size)
    cost += START * (f"{__package__}.conversion" not in sys.modules)
    if name in SAVED:
        repays = SAVED[name].of(*size) > cost
    else:
        sources = arguments.get("k") or len(graph)
        if (named := arguments.get("sources")) is not None:
            sources = len(named) if isinstance(named, Sized) and named not in graph else 1
        repays = _searches_repay(graph, sources, SAVED_PER_SOURCE[name], cost)
    return None if repays else "the work is too little to repay converting the graph"


def _searches_repay(graph: nx.Graph, sources: int, saved: Cost, cost: float) -> bool:
    """What searches save depends on how far they reach and in how many levels, so a few are begun."""
    gain, batches = 0.0, -(-sources // BATCH)
    for start in itertools.islice(graph, len(graph) // (2 * PROBES), None, len(graph) // PROBES + 1):
        seen, level = {start}, {start}
        while level and abs(gain) <= cost:
            rows = [list(graph.neighbors(node)) for node in level]
            gain += (sources * saved.of(len(rows), sum(map(len, rows))) - batches * LEVEL) / PROBES
            level = set().union(*rows) - seen
            seen |= level
    return gain > cost
