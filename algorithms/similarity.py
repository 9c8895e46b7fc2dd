"""Which vertices are alike, by the neighbours that they share.

With A and B the sets of two vertices' neighbours, and degree(w) the number of vertices that have w as one:

    common      = |A & B|
    jaccard     = |A & B| / |A | B|
    cosine      = |A & B| / sqrt(|A| * |B|)
    adamic-adar = the sum of 1 / log(degree(w)), over each w in A & B (Adamic and Adar, 2003)

It is the sparse product of the adjacency matrix and its transpose, a row at a time (Gustavson, 1978). A row is cut down
to the pairs that are kept before the next is begun. The kernels are in `pairs/overlaps.py`.
"""

import functools
import logging
import math
from collections.abc import AsyncIterator
from typing import Any, Literal, NamedTuple

import numpy as np

import bsp
from bsp.algorithms.pairs import overlaps, streaming
from bsp.algorithms.pairs.overlaps import Links, Selection

PAIRS_IN_A_SECOND, ROWS_IN_A_SECOND = 3e8, 2e7
"""About how many a peer scores, and how many it gives out."""
SECONDS_TO_MENTION, SECONDS_TO_REFUSE = 60, 3600
HUBS_TO_NAME = 5


class Comparison(NamedTuple):
    by: str
    max_degree: int
    selection: Selection


def check_arguments(per_vertex: int | None, at_least: float | None, max_degree: int | None) -> None:
    if per_vertex is not None and per_vertex < 1:
        raise bsp.InputError(f"per_vertex must be at least 1, not {per_vertex}")
    if at_least is not None and math.isnan(at_least):
        raise bsp.InputError("at_least must be a number, not nan")
    if max_degree is not None and max_degree < 2:
        raise bsp.InputError(f"max_degree must be at least 2, since two vertices share a neighbour, not {max_degree}")


@bsp.algorithm(weights=False, prepare=check_arguments)
def similarity(
    graph: bsp.Graph,
    *,
    by: Literal["out", "in"] = "out",
    metric: Literal["jaccard", "cosine", "common", "adamic-adar"] = "jaccard",
    per_vertex: int | None = None,
    at_least: float | None = None,
    max_degree: int | None = None,
) -> bsp.Result:
    """Score each pair of distinct vertices that share a neighbour. Weights are ignored, and repeated edges count once.

    Args:
        by: Compare the vertices' out-neighbours, or their in-neighbours. If edges lead from buyers to items, 'in'
            compares the items.
        metric: How the shared neighbours make a score. 'common' counts them, which is a bipartite projection.
        per_vertex: Keep only this many of each source's best. Ties go to the least id.
        at_least: Keep only the pairs with this score or more.
        max_degree: Leave out each neighbour that more than this many vertices have, as if its edges were not there.

    Returns:
        Rows of `source`, `target` and `score`, made as they are read. They are in order of source, and then of target,
        or with `per_vertex` best first. Without it each pair has two rows, one in each direction.

    Example:
        >>> similarity(graph).to_pandas().values.tolist()
        [['b', 'd', 1.0], ['d', 'b', 1.0]]
    """
    size, least = graph.num_vertices, -math.inf if at_least is None else float(at_least)
    selection = Selection(overlaps.METRICS.index(metric), least, min(int(per_vertex or 0), size))
    comparison = Comparison(by, min(int(max_degree or size), size), selection)
    mention_hubs(graph, comparison, may_refuse=max_degree is None)
    return graph.stream(similar_rows, comparison, streaming.ROWS_IN_BATCH)


async def links_of(peer: bsp.Peer, direction: str) -> Links:
    partition = peer.partition
    edges = partition.edges if direction == "out" else await partition.in_edges()
    whole = await partition.all_edges(partition.without_repeats(edges.bare(), "first", loops=True))
    return Links(whole.offsets, whole.slots)


async def both_ways(peer: bsp.Peer, by: str) -> tuple[Links, Links]:
    """From each vertex to its neighbours, and from each neighbour back to the vertices that have it."""
    out = await peer.partition.derived(links_of, "out")
    into = out if peer.partition.undirected else await peer.partition.derived(links_of, "in")
    return (out, into) if by == "out" else (into, out)


async def similar_rows(peer: bsp.Peer, comparison: Comparison, rows_in_batch: int) -> AsyncIterator[dict[str, Any]]:
    partition, selection = peer.partition, comparison.selection
    value_type = np.int64 if selection.metric == overlaps.COMMON else np.float64
    yield streaming.no_rows(partition, "score", value_type)
    forth, back = await both_ways(peer, comparison.by)
    own = overlaps.sizes_and_costs(forth, back, comparison.max_degree, partition.first, partition.size)
    sizes, costs = map(np.concatenate, zip(*await peer.all_gather(own), strict=True))
    sources = np.flatnonzero(costs > sizes)
    sets = overlaps.NeighborSets(forth, back, sizes, overlaps.terms_of(back, selection.metric, comparison.max_degree))
    rows_of_one = min(selection.per_vertex or len(sources), len(sources), int(costs.max(initial=0)))
    batch = streaming.new_batch(partition, len(sources), rows_of_one, value_type, rows_in_batch)
    fill = functools.partial(overlaps.add_rows, sets, selection, overlaps.new_scratch(partition, sets))
    async for columns in streaming.by_source(peer, sources, costs[sources], fill, batch, "score"):
        yield columns


def mention_hubs(graph: bsp.Graph, comparison: Comparison, may_refuse: bool) -> None:
    """A neighbour of d vertices makes d * (d - 1) pairs, so a few can take more time than all the rest."""
    degrees, counts, examples = graph.run_peers(neighbor_degrees, comparison)[0]
    keeps_all = not comparison.selection.per_vertex and comparison.selection.at_least <= 0
    pairs = np.cumsum(counts * degrees * (degrees - 1.0))
    seconds = pairs / (graph.partitions * (ROWS_IN_A_SECOND if keeps_all else PAIRS_IN_A_SECOND))
    if seconds.max(initial=0) <= SECONDS_TO_MENTION:
        return
    quick = int(degrees[seconds <= SECONDS_TO_MENTION].max(initial=2))
    hubs = [(number, degree) for number, degree in examples if degree >= min(quick + 1, degrees[-1])]
    ids = graph.ids_of([number for number, _ in hubs])
    names = ", ".join(f"{id!r:.80} by {degree:,}" for id, (_, degree) in zip(ids, hubs, strict=True))
    message = (
        f"there are {pairs[-1]:,.0f} pairs to score, which may take {seconds[-1] / 60:,.0f} minutes, since neighbours"
        f" are shared by so many vertices: {names}. With --max-degree {quick}, which leaves out the neighbours that"
        " more share, it takes under a minute"
    )
    if may_refuse and seconds[-1] > SECONDS_TO_REFUSE:
        raise bsp.InputError(f"{message}; --max-degree {degrees[-1]} goes ahead with them all")
    logging.getLogger(__name__).warning("%s", message)


async def neighbor_degrees(peer: bsp.Peer, comparison: Comparison) -> Any:
    """On the first peer: the distinct degrees, how many neighbours have each, and those few that have the greatest."""
    _, back = await both_ways(peer, comparison.by)
    if peer.index:
        return None
    degrees = np.diff(back.offsets)
    degrees[degrees > comparison.max_degree] = 0
    counts = np.bincount(degrees)
    distinct = np.flatnonzero(counts)
    hubs = np.flatnonzero(degrees >= distinct[-HUBS_TO_NAME:].min(initial=len(counts)).clip(2))
    hubs = hubs[np.argsort(-degrees[hubs], kind="stable")[:HUBS_TO_NAME]]
    return distinct, counts[distinct], [(int(hub), int(degrees[hub])) for hub in hubs]
