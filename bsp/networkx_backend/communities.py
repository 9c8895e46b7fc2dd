"""NetworkX's Leiden and Louvain communities. Leiden's method is Louvain's with a step that keeps them connected."""

import random
from collections.abc import Hashable
from typing import Any

from bsp import algorithms
from bsp.networkx_backend.conversion import Converted, values_of


def leiden_communities(G: Converted, weight: Any, resolution: float, seed: random.Random) -> list[set[Hashable]]:
    if G.original.is_directed():
        raise NotImplementedError("NetworkX maximises a directed modularity, and bsp ignores direction")
    arrays = G.arrays()
    with arrays.loaded(arrays.weights(weight, "sum")) as graph:
        number = int(seed.random() * 2**53)
        result = algorithms.leiden(graph, resolution=float(resolution), seed=number, weighted=graph.weighted)
        return list(arrays.groups(values_of(result)))


louvain_communities = leiden_communities
