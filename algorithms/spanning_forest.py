"""A minimum spanning forest, by Borůvka's method (1926): each tree takes the lightest edge that leaves it.

Edges never move. In each round a peer scans its own for the lightest at each tree, and offers that to the owner of the
tree's root, which hooks the root under the other tree; pointer jumping then finds the new roots. The trees at least
halve in a round, and nothing is sorted but the answer. Edges are compared by weight, then source, then target, so the
forest is unique.
"""

from collections.abc import AsyncIterator
from typing import Any

import numpy as np

import bsp

PURPOSE = "a spanning forest"
OFFER_BYTES = 100
"""For each tree: its lightest edge as it is found, as it is sent and as it arrives."""


@bsp.algorithm(weights=False)
def spanning_forest(graph: bsp.Graph, *, weighted: bool | None = None) -> bsp.Result:
    """Find edges of least total weight that connect each weakly connected component. Weights may be negative.

    Args:
        weighted: Whether an edge counts as its weight, or as 1. By default, weights count if there are any.

    Returns:
        A row for each edge of the forest, in order, with its `source` and `target`, and its `weight` if weights count.

    Example:
        >>> spanning_forest(graph).to_arrow().to_pydict()
        {'source': ['a', 'b', 'd'], 'target': ['b', 'c', 'c']}
    """
    if weighted is not False:
        graph.require_weights(optional=weighted is None, signed=True)
    return graph.stream(forest, graph.weighted and weighted is not False).keep()


async def forest(peer: bsp.Peer, weighted: bool) -> AsyncIterator[dict[str, Any]]:
    partition, out = peer.partition, peer.partition.edges
    first, edges = partition.own_slots(out).start, out.bare(weights=weighted)
    trees, tree_of_slot = out.mirrors(peer), np.arange(len(out.slot_numbers), dtype=np.uint32)
    parents, chosen = partition.numbers, []
    weights, ends = (
        np.full(partition.size, np.inf),
        partition.empty((partition.size, 3), partition.number_type, PURPOSE),
    )
    while True:
        leaving, rows = partition.empty(edges.count, bool, PURPOSE), (edges.offsets, edges.slots)
        partition.require_memory(OFFER_BYTES * len(trees), PURPOSE)
        least, pairs = lightest(rows, edges.weights, first, partition.undirected, tree_of_slot, len(trees), leaving)
        offered = np.flatnonzero(least < np.inf)
        offers = ends_of(pairs, offered, out.slot_numbers, tree_of_slot, trees.numbers, ends[:0])
        received = await trees.send(offered, least[offered], offers)
        if not received.total:
            break
        roots = keep_lighter(weights, ends, *received.columns)  # they come in order of source, which settles ties
        del least, pairs, offers, received
        hooked = await hook(peer, parents, roots, ends[roots, 2])
        chosen.append((ends[hooked, 0], ends[hooked, 1], weights[hooked]))
        weights[roots] = np.inf
        trees, new_trees = await bsp.Mirrors.of(peer, await trees.broadcast(parents))
        tree_of_slot = new_trees.take(tree_of_slot)
        if np.count_nonzero(leaving) < len(leaving) // 2:
            edges = edges.filtered(leaving)

    chosen.append((ends[:0, 0], ends[:0, 1], weights[:0]))
    sources, targets, weights = map(np.concatenate, zip(*chosen, strict=True))
    sources, targets, weights = await peer.exchange(partition.owner(sources), sources, targets, weights)
    order = np.argsort((sources - partition.first).astype(np.int64) << 32 | out.slots_of(targets))
    columns = {"source": await partition.ids_of(sources[order]), "target": await partition.ids_of(targets[order])}
    yield columns | ({"weight": weights[order]} if weighted else {})


async def hook(peer: bsp.Peer, parents: np.ndarray, roots: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Put `roots` under `others`, and then straight under the new roots. Returns those that are roots no longer."""
    parents[roots], numbers = others, roots + peer.partition.first
    grandparents = await peer.partition.fetch(parents, others)
    # Two trees that chose each other chose the same edge, and the lesser stays a root.
    parents[roots] = np.where(grandparents == numbers, np.minimum(numbers, others), grandparents)
    hooked = roots[parents[roots] != numbers]
    await bsp.find_roots(peer, parents, hooked)
    return hooked


@bsp.kernel
def lightest(
    rows: Any, weights: Any, first_slot: int, undirected: bool, trees: np.ndarray, count: int, leaving: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `count` trees, its lightest edge here: the weight, and the slots of its ends in one integer.

    It also marks the edges that join two trees as `leaving`.
    """
    offsets, slots = bsp.unowned(rows)
    least, pairs = np.full(count, np.inf), np.zeros(count, np.int64)
    for row in range(len(offsets) - 1):
        slot = first_slot + row
        tree, lowest = trees[slot], slot if undirected else 0  # an undirected edge counts at its lesser end
        for edge in bsp.edges_at(offsets, row):
            other = trees[slots[edge]]
            leaving[edge] = leaves = (other != tree) & (slots[edge] >= lowest)
            if leaves:
                weight, pair = 1.0 if weights is None else weights[edge], slot << 32 | slots[edge]
                for end in (tree, other):
                    if weight <= least[end] and (weight < least[end] or pair < pairs[end]):
                        least[end], pairs[end] = weight, pair
    return least, pairs


@bsp.kernel
def ends_of(
    pairs: np.ndarray, offered: np.ndarray, numbers: np.ndarray, trees: np.ndarray, roots: np.ndarray, like: np.ndarray
) -> np.ndarray:
    """For each tree that is offered an edge: its source, its target and the root of the other tree."""
    ends = np.empty((len(offered), 3), like.dtype)
    for at, tree in enumerate(offered):
        source, target = pairs[tree] >> 32, pairs[tree] & 0xFFFFFFFF
        ends[at, 0], ends[at, 1] = numbers[source], numbers[target]
        ends[at, 2] = roots[trees[target] if trees[source] == tree else trees[source]]
    return ends


@bsp.kernel
def keep_lighter(
    weights: np.ndarray, ends: np.ndarray, indices: np.ndarray, new_weights: np.ndarray, new_ends: np.ndarray
) -> np.ndarray:
    """Returns the roots that got an offer, each once."""
    roots, count = np.empty(len(indices), np.int64), 0
    for offer, index in enumerate(indices):
        roots[count] = index
        count += weights[index] == np.inf
        if new_weights[offer] < weights[index]:
            weights[index] = new_weights[offer]
            for end in range(3):
                ends[index, end] = new_ends[offer, end]
    return roots[:count]
