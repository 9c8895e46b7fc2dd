"""Betweenness centrality (Freeman, 1977): how many of the shortest paths between other vertices pass through each.

Each host has all the edges, and the peers share out the sources, so a search needs no barrier: see
`centrality/brandes.py`. From a sample of sources it is the unbiased estimate of Brandes and Pich (2007).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

import bsp
from bsp.algorithms.centrality import brandes
from bsp.algorithms.centrality.sources import Sources, add_up, check_sampling, choose_sources
from bsp.algorithms.paths.dijkstra import PURPOSE, Dijkstra, new_dijkstra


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
    return graph.compute(scores, choose_sources(graph, samples, seed, source), weighted, bool(endpoints), pairs)


async def scores(peer: bsp.Peer, sources: Sources, weighted: bool, endpoints: bool, divisor: int) -> dict[str, Any]:
    partition, size = peer.partition, peer.partition.num_vertices
    own_edges = partition.without_repeats(partition.edges.bare(weights=weighted), "min")
    search = await new_dijkstra(peer, own_edges) if weighted else None
    edges = await partition.all_edges(own_edges)
    del own_edges
    totals, values, counts = partition.empty((3, size), np.float64, PURPOSE)
    order, successors = (partition.empty(size + 1, np.uint32, PURPOSE) for _ in range(2))
    offsets, settled = partition.empty(size + 1, np.int64, PURPOSE), np.zeros(size // 64 + 1, np.uint64)
    paths = brandes.Paths(values, order, counts, offsets, successors, settled, logarithms=False)
    rows, totals[:], values[:], flat_edge = (edges.offsets, edges.slots, edges.weights), 0, 0, None
    async for own in sources.in_rounds(peer, edges):
        while len(own) and flat_edge is None:
            taken, outcome, edge = brandes.add_dependencies(rows, search, paths, own, endpoints, totals)
            own, flat_edge = own[taken:], edge if outcome == brandes.FLAT_EDGE else None
            if outcome != brandes.DONE:
                paths = mended(partition, paths, search, outcome)
        if flat_edges := [edge for edge in await peer.all_gather(flat_edge) if edge is not None]:
            await refuse_flat_edge(partition, edges, min(flat_edges))
    scale = size / max(sources.total, 1) if endpoints else sources.scale(partition)
    return {"betweenness": await add_up(peer, totals) * scale / divisor}


def mended(partition: bsp.Partition, paths: brandes.Paths, search: Dijkstra | None, outcome: int) -> brandes.Paths:
    """Clear up after a search that stopped, and give it what it lacked."""
    if outcome == brandes.NEEDS_ROOM:
        paths = paths._replace(successors=partition.empty(2 * len(paths.successors), np.uint32, PURPOSE))
    paths = paths._replace(logarithms=paths.logarithms or outcome == brandes.NEEDS_LOGARITHMS)
    paths.values.fill(brandes.nothing(paths))
    paths.settled.fill(0)
    if search:
        search.distances.fill(np.inf)
    return paths


async def refuse_flat_edge(partition: bsp.Partition, edges: bsp.Adjacency, edge: int) -> None:
    assert edges.weights is not None
    (vertex,) = (await partition.ids_of(edges.offsets.searchsorted([edge], "right") - 1)).to_pylist()
    raise bsp.InputError(
        f"an edge from {vertex!r} weighs {edges.weights[edge]:g}, which adds nothing to the length of a path. To count"
        " shortest paths, each edge must lengthen them"
    )
