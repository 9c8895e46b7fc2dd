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
from bsp.algorithms.grouping import Groups, edges_at, number_type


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
    first, kind = partition.own_slots(out).start, number_type(partition.num_vertices)
    edges = bsp.Adjacency(
        out.offsets, out.slots, out.weights if weighted else None, out.slot_numbers, out.slot_bounds, []
    )
    partition.require_memory(len(out.slots) * (8 if weighted else 4) + 60 * len(out.slot_numbers), "a spanning forest")
    trees, chosen = Groups(peer, partition.bounds, out.slot_numbers.astype(kind)), []
    tree_of_slot, parents = trees.of, partition.numbers
    while True:
        leaving, rows = np.empty(len(edges.slots), bool), (edges.offsets, edges.slots)
        offers = lightest(
            rows, edges.weights, first, partition.undirected, tree_of_slot, trees.labels, out.slot_numbers, leaving
        )
        received = await trees.to_owners(*offers)
        weights, ends = np.full(partition.size, np.inf), np.empty((partition.size, 3), trees.labels.dtype)
        for indices, *offers in received:  # in order of source, which settles ties
            keep_lighter(weights, ends, indices, *offers)
        roots = np.flatnonzero(weights < np.inf)
        roots, count = await hook(peer, parents, roots, ends[roots, 2])
        chosen.append((ends[roots, 0], ends[roots, 1], weights[roots]))
        if not count:
            break
        trees = Groups(peer, partition.bounds, (await trees.from_owners(parents, received)).astype(kind))
        tree_of_slot = trees.of.take(tree_of_slot)
        if np.count_nonzero(leaving) < len(leaving) // 2:
            edges = edges.filtered(leaving)

    sources, targets, weights = map(np.concatenate, zip(*chosen, strict=True))
    sources, targets, weights = await peer.exchange(partition.owner(sources), sources, targets, weights)
    order = np.argsort((sources - partition.first).astype(np.int64) << 32 | out.slots_of(targets))
    columns = {"source": await partition.ids_of(sources[order]), "target": await partition.ids_of(targets[order])}
    yield columns | ({"weight": weights[order]} if weighted else {})


async def hook(peer: bsp.Peer, parents: np.ndarray, roots: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, int]:
    """Put `roots` under `others`, and then straight under the new roots.

    Returns those that are roots no longer, and how many of them all peers have.
    """
    partition = peer.partition
    parents[roots], numbers = others, roots + partition.first
    grandparents = await partition.fetch(parents, others)
    # Two trees that chose each other chose the same edge, and the lesser stays a root.
    parents[roots] = np.where(grandparents == numbers, np.minimum(numbers, others), grandparents)
    climbing = hooked = roots[parents[roots] != numbers]
    count = pending = await peer.total(len(hooked))
    while pending:
        climb(parents, partition.first, climbing)
        grandparents = await partition.fetch(parents, parents[climbing])
        moved = grandparents != parents[climbing]
        parents[climbing], climbing = grandparents, climbing[moved]
        pending = await peer.total(len(climbing))
    return hooked, count


@bsp.kernel
def climb(parents: np.ndarray, first: int, indices: np.ndarray) -> None:
    """Give each the highest ancestor that this peer knows of. Halves the paths."""
    for index in indices:
        at = index
        while 0 <= parents[at] - first < len(parents) and parents[parents[at] - first] != parents[at]:
            parents[at] = parents[parents[at] - first]
            if 0 <= parents[at] - first < len(parents):
                at = parents[at] - first
        parents[index] = parents[at]


@bsp.kernel
def lightest(
    rows: Any,
    weights: Any,
    first_slot: int,
    undirected: bool,
    trees: np.ndarray,
    roots: np.ndarray,
    slot_numbers: np.ndarray,
    leaving: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each tree, its lightest edge here: the weight; and the source, the target and the root of the other tree.

    It also marks the edges that join two trees as `leaving`.
    """
    offsets, slots = bsp.unowned(rows)
    least, pairs = np.full(len(roots), np.inf), np.zeros(len(roots), np.int64)
    for row in range(len(offsets) - 1):
        slot = first_slot + row
        tree, lowest = trees[slot], slot if undirected else 0  # an undirected edge counts at its lesser end
        for edge in edges_at(offsets, row):
            other = trees[slots[edge]]
            leaving[edge] = leaves = (other != tree) & (slots[edge] >= lowest)
            if leaves:
                weight, pair = 1.0 if weights is None else weights[edge], slot << 32 | slots[edge]
                for end in (tree, other):
                    if weight <= least[end] and (weight < least[end] or pair < pairs[end]):
                        least[end], pairs[end] = weight, pair
    ends = np.empty((len(roots), 3), roots.dtype)
    for tree, pair in enumerate(pairs):
        source, target = pair >> 32, pair & 0xFFFFFFFF
        ends[tree, 0], ends[tree, 1] = slot_numbers[source], slot_numbers[target]
        ends[tree, 2] = roots[trees[target] if trees[source] == tree else trees[source]]
    return least, ends


@bsp.kernel
def keep_lighter(
    weights: np.ndarray, ends: np.ndarray, indices: np.ndarray, new_weights: np.ndarray, new_ends: np.ndarray
) -> None:
    for offer, index in enumerate(indices):
        if new_weights[offer] < weights[index]:
            weights[index] = new_weights[offer]
            for end in range(3):
                ends[index, end] = new_ends[offer, end]
