"""The modularity of any labelling (Newman and Girvan, 2004), with a resolution (Reichardt and Bornholdt, 2006).

    Q = sum over communities of (inner weight / m - resolution * (strength / 2m)²)

where m is the weight of all edges. The labels are numbered, each peer sums up its own edges by community in
one pass, and each community's strength is totalled on one peer.
"""

import logging
import math
from collections.abc import Set
from pathlib import Path
from typing import Any

import numpy as np

import bsp
from bsp.algorithms.communities.levels import greatest_weight
from bsp.algorithms.labels import with_ids


def check_resolution(resolution: float) -> None:
    if not 0 <= resolution < math.inf:
        raise bsp.InputError(f"resolution must be finite and at least 0, not {resolution}")


@bsp.algorithm(weights=False, prepare=check_resolution)
def modularity(graph: bsp.Graph, column: str | Path | Any, *, resolution: float = 1.0, weighted: bool = False) -> float:
    """Measure how well labels divide a graph into communities. Direction is ignored; repeats and loops count.

    Args:
        column: A label for every vertex: the name of a column of --vertices, or a file of ids and labels. In Python,
            also a result or one of its columns, a table, a dict or a pandas series by id, an array in order of id,
            or a list of sets of ids.
        resolution: The weight of the expected edges against the actual ones.
        weighted: Whether an edge counts as its weight, or as 1.

    Returns:
        The modularity, which is at most 1. It is NaN if there are no edges, or all weigh 0.

    Example:
        >>> modularity(graph, {"a": "x", "b": "x", "c": "x", "d": "y"})
        -0.03125
    """
    if weighted:
        graph.require_weights()
    elif graph.weighted:
        logging.getLogger(__name__).warning("the graph has weights, and this run ignores them")
    return modularity_of(graph, labels_of(graph, column).group_numbers(), resolution, weighted)


def modularity_of(graph: bsp.Graph, numbers: bsp.Column, resolution: float, weighted: bool) -> float:
    """For labels that are integers from 0, and below the vertex count."""
    inner, total, squares = np.sum(graph.run_peers(sums, numbers, weighted), axis=0).tolist()
    return inner / total - resolution * squares / total**2 if total else math.nan


def labels_of(graph: bsp.Graph, column: Any) -> bsp.Column:
    if isinstance(column, bsp.Column):
        return graph.join(column.result)[column.name]
    if isinstance(column, list | tuple) and all(isinstance(members, Set) for members in column):
        sizes, column = map(len, column), {vertex: at for at, members in enumerate(column) for vertex in members}
        if sum(sizes) > len(column):
            raise bsp.InputError("a vertex is in more than one of the communities")
    if isinstance(column, str) and column in graph.vertices:
        return graph.vertices[column]
    if isinstance(column, str) and column.isidentifier() and not Path(column).exists():
        listed = ", ".join(graph.vertices.columns)
        raise bsp.InputError(f"{column!r} is neither a file nor a column of the vertices, which have: {listed}")
    table = graph.join(with_ids(graph, column))
    if len(table.columns) != 2 and "community" not in table:
        listed = ", ".join(table.columns)
        raise bsp.InputError(f"the labels must be the one column beside the ids, or be called community: {listed}")
    return table["community" if "community" in table else table.columns[1]]


async def sums(peer: bsp.Peer, column: Any, weighted: bool) -> tuple[float, float, float]:
    """This peer's share of the strength inside communities, of all strength, and of the communities' squared ones."""
    partition, edges = peer.partition, peer.partition.edges
    if column.null_count:
        vertex = partition.ids.filter(column.is_null())[0].as_py()
        raise bsp.InputError(f"the vertex {vertex!r} has no label, and modularity needs one for every vertex")
    labels = bsp.to_numpy(column).astype(partition.number_type)
    groups, group_of = await bsp.Mirrors.of(peer, await partition.per_slot(edges, labels))
    weights, unit = (edges.weights, await greatest_weight(peer)) if weighted else (None, 1.0)
    strengths, first = np.zeros(len(groups)), partition.own_slots(edges).start
    inner = tally((edges.offsets, edges.slots), weights, unit, first, partition.undirected, group_of, strengths)
    owned = await groups.reduce(strengths, "sum")
    return inner, owned.sum(), (owned * owned).sum()


@bsp.kernel
def tally(
    rows: Any, weights: Any, unit: float, first_slot: int, undirected: bool, groups: np.ndarray, strengths: np.ndarray
) -> float:
    """Add each edge to the strengths of the groups at its ends. Returns the strength that stays inside a group."""
    (offsets, slots), inner = bsp.unowned(rows), 0.0
    for row in range(len(offsets) - 1):
        slot, inside, total = first_slot + row, 0.0, 0.0
        for edge in bsp.edges_at(offsets, row):
            weight, group = 1.0 if weights is None else weights[edge] / unit, groups[slots[edge]]
            if not undirected or slots[edge] == slot:  # otherwise the edge is also in the row of its other end
                strengths[group] += weight
                inside += weight * (group == groups[slot])
            inside += weight * (group == groups[slot])
            total += weight
        inner += inside
        strengths[groups[slot]] += total
    return inner
