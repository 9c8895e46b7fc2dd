"""Communities of high modularity, by the Leiden method (Traag, Waltman and van Eck, 2019).

On each level vertices move to better communities, the communities are refined into connected parts, and the parts are
contracted into the vertices of the next level. As in GVE-Leiden (Sahu, 2023), refinement is greedy and moving stops at
a tolerance. Most of what a second iteration would gain comes from its first moves, so those are always made, and
followed by splitting any community that they disconnect. The parts are in `algorithms/communities`.
"""

import dataclasses
import logging
from typing import Any

import numpy as np

import bsp
from bsp.algorithms.communities.levels import PURPOSE, Level, contracted, first_level
from bsp.algorithms.communities.moves import Mover
from bsp.algorithms.modularity import check_resolution, modularity_of
from bsp.algorithms.wcc import least_connected

EDGES_THAT_FIT = 1 << 20
"""One peer finishes a contracted graph of up to this many edges and vertices, which saves the barriers."""

log = logging.getLogger(__name__)


def check_arguments(resolution: float, iterations: int) -> None:
    check_resolution(resolution)
    if iterations < 1:
        raise bsp.InputError(f"iterations must be at least 1, not {iterations}")


@bsp.algorithm(weights=False, prepare=check_arguments)
def leiden(
    graph: bsp.Graph, *, resolution: float = 1.0, seed: int = 0, weighted: bool = False, iterations: int = 1
) -> bsp.Result:
    """Find connected communities of high modularity. Direction is ignored; repeats and loops count.

    Args:
        resolution: A greater one gives more and smaller communities.
        seed: Decides the order of the vertices. The same seed and partition count give the same result.
        weighted: Whether an edge counts as its weight, or as 1.
        iterations: How often to run the method, each time from the communities of the last.

    Returns:
        The column `community`, which holds the least id in it. `aggregated["modularity"]` is their modularity.

    Example:
        >>> result = leiden(graph)
        >>> result.to_dict(), result.aggregated
        ({'a': 'a', 'b': 'a', 'c': 'c', 'd': 'c'}, {'modularity': 0.0})
    """
    if weighted:
        graph.require_weights()
    elif graph.weighted:
        log.warning("the graph has weights, and this run ignores them")
    found = graph.compute(
        communities, float(resolution), (int(seed) + 2**63) % 2**64 - 2**63, weighted, iterations, EDGES_THAT_FIT
    )
    score = modularity_of(graph, found["number"], resolution, weighted)
    log.info("modularity %.6f", score)
    result = graph.table(community=found["community"])
    return dataclasses.replace(result, history=found.history, aggregated={"modularity": score})


async def communities(
    peer: bsp.Peer, resolution: float, seed: int, weighted: bool, iterations: int, edges_that_fit: int
) -> dict[str, Any]:
    partition = peer.partition
    level = await first_level(peer, weighted)
    total, labels = await peer.total(level.strengths.sum()), level.numbers
    mover = Mover(resolution, total or 1.0, seed)
    for _ in range(iterations):
        labels = await iterate(mover, level, labels, edges_that_fit)
    labels, edges = (await mover.move(level, labels))[level.own], partition.edges
    del level
    labels, inside = await partition.per_slot(edges, labels), partition.empty(edges.count, bool, PURPOSE)
    mark_equal_ends(edges.offsets, edges.slots, partition.own_slots(edges).start, labels, inside)
    least = await least_connected(peer, edges.bare().filtered(inside))
    return {"community": await partition.ids_of(least), "number": least}


async def iterate(mover: Mover, level: Level, labels: np.ndarray, edges_that_fit: int) -> np.ndarray:
    """From a community for each vertex here, a better one. A community's label is the number of some vertex."""
    peer, contractions = level.peer, []
    while not level.is_gathered:
        labels = await mover.move(level, labels)
        if (parts := await mover.refine(level, labels)) is None:
            labels = level.numbers
            break
        roots = parts[level.own] == level.numbers
        groups, group_of = await bsp.Mirrors.of(peer, labels[level.own], level.bounds)
        level, numbers = await contracted(level, parts, edges_that_fit)
        labels = (await groups.broadcast(await groups.reduce(numbers, "min", group_of)))[group_of[roots]]
        contractions.append(await bsp.Mirrors.of(peer, numbers, level.bounds))
    else:
        (labels,) = await peer.exchange(np.zeros(len(labels), np.int32), labels)
        if peer.index == 0:
            labels = await iterate(dataclasses.replace(mover), level.alone(), labels, edges_that_fit)
    for merged, slots in reversed(contractions):
        labels = (await merged.broadcast(labels))[slots]
    return labels


@bsp.kernel
def mark_equal_ends(
    offsets: np.ndarray, slots: np.ndarray, first_slot: int, labels: np.ndarray, equal: np.ndarray
) -> None:
    """For each edge, whether the slots at its ends have the same label."""
    for row in range(len(offsets) - 1):
        label = labels[first_slot + row]
        for edge in bsp.edges_at(offsets, row):
            equal[edge] = labels[slots[edge]] == label
