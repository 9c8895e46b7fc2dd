"""Betweenness centrality (Freeman, 1977): how many of the shortest paths between other vertices pass through each.

It is Brandes' algorithm, with 64 or more searches at once that share each look at an edge and each barrier: see
`centrality/brandes.py`. From a sample of sources it is the unbiased estimate of Brandes and Pich (2007).
"""

import functools
from collections.abc import Sequence
from typing import Any

import bsp
from bsp.algorithms.centrality.batch import CellLayout, batch_size
from bsp.algorithms.centrality.brandes import dependencies, footprint
from bsp.algorithms.centrality.sources import Sources, check_sampling, choose_sources


@bsp.algorithm(prepare=check_sampling)
def betweenness(
    graph: bsp.Graph,
    *,
    samples: int | None = None,
    seed: int = 0,
    source: bsp.VertexId | Sequence[bsp.VertexId] | None = None,
    weighted: bool = False,
    normalize: bool = False,
    endpoints: bool = False,
) -> bsp.Result:
    """Add up, over all pairs of other vertices, the fraction of their shortest paths that pass through each vertex.

    A repeated edge counts once, at its least weight. In an undirected graph, so does each pair.

    Args:
        samples: Estimate it from this many random sources. By default it is exact: every vertex is a source.
        seed: Chooses the sample.
        source: Estimate it from these sources, in place of random ones.
        weighted: An edge is as long as its weight, which must be positive.
        normalize: Divide by the number of pairs.
        endpoints: A path also counts for the vertices at its ends.

    Returns:
        The column `betweenness`.

    Example:
        >>> betweenness(graph).to_dict()
        {'a': 2.0, 'b': 1.0, 'c': 3.0, 'd': 0.0}
    """
    if weighted:
        graph.require_weights()
    ends = graph.num_vertices - (not endpoints)
    pairs = max(ends * (ends - 1), 1) if normalize else 1 + graph.undirected
    sources = choose_sources(graph, samples, seed, source)
    searches = batch_size(graph, sources, functools.partial(footprint, weighted=weighted))
    return graph.compute(scores, sources, searches, weighted, endpoints, pairs)


async def scores(
    peer: bsp.Peer, sources: Sources, searches: int, weighted: bool, endpoints: bool, divisor: int
) -> dict[str, Any]:
    partition = peer.partition
    edges = partition.without_repeats(partition.edges.bare(weights=weighted), "min")
    layout = CellLayout(peer, edges, sources, searches)
    scale = partition.num_vertices / max(sources.total, 1) if endpoints else sources.scale(partition)
    return {"betweenness": await dependencies(layout, weighted, endpoints) * scale / divisor}
