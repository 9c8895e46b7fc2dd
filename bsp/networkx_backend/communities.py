"""NetworkX's Leiden and Louvain communities. Leiden's method is Louvain's with a step that keeps them connected."""

import random
from collections.abc import Hashable
from typing import Any

from bsp import algorithms
from bsp.networkx_backend.conversion import Converted, values_of

DEFAULT_THRESHOLD = 1e-7


def leiden_communities(
    G: Converted,
    weight: Any = "weight",
    resolution: float = 1,
    max_level: int | None = None,
    seed: random.Random | None = None,
) -> list[set[Hashable]]:
    if max_level is not None:
        if max_level <= 0:
            raise ValueError("max_level argument must be a positive integer or None")
        raise NotImplementedError("bsp returns only the last level")
    assert seed is not None  # NetworkX has made a generator of whatever was passed
    arrays = G.arrays()
    with arrays.loaded(arrays.weights(weight, "sum")) as graph:
        number = int(seed.random() * 2**53)
        result = algorithms.leiden(graph, resolution=float(resolution), seed=number, weighted=graph.weighted)
        return list(arrays.groups(values_of(result)))


def louvain_communities(
    G: Converted,
    weight: Any = "weight",
    resolution: float = 1,
    threshold: float = DEFAULT_THRESHOLD,
    max_level: int | None = None,
    seed: random.Random | None = None,
) -> list[set[Hashable]]:
    if G.original.is_directed():
        raise NotImplementedError("NetworkX maximises a directed modularity, and bsp ignores direction")
    if threshold != DEFAULT_THRESHOLD:
        raise NotImplementedError("bsp has its own rule for when to stop")
    return leiden_communities(G, weight, resolution, max_level, seed)
