"""The local clustering coefficient, as LDBC Graphalytics defines it.

A vertex's neighbours are those in either direction. Its coefficient is the number of directed edges between them,
divided by the number that there could be.
"""

from typing import Any

import numpy as np

import bsp
from bsp.algorithms.triangles import edges_among_neighbors


@bsp.algorithm(weights=False)
def lcc(graph: bsp.Graph) -> bsp.Result:
    """Measure how closely each vertex's neighbours are joined to one another, from 0 to 1.

    Returns:
        The column `lcc`.

    Example:
        >>> lcc(graph).to_dict()["a"]
        0.5
    """
    return graph.compute(coefficients)


async def coefficients(peer: bsp.Peer) -> dict[str, Any]:
    degrees = (await peer.partition.simple_edges()).degrees
    return {"lcc": await edges_among_neighbors(peer, directed=True) / np.maximum(degrees * (degrees - 1), 1)}
