"""Community detection by label propagation (Raghavan and others, 2007), as LDBC Graphalytics defines it.

In each round every vertex takes the commonest label among its neighbours, or the least of several. A neighbour that
is joined in both directions counts twice.
"""

import logging
from dataclasses import dataclass

import numpy as np

import bsp


@dataclass(frozen=True)
class LabelPropagation(bsp.VertexProgram):
    iterations: int
    directed: bool

    state = bsp.State(community=bsp.VertexId)
    message = bsp.Messages(bsp.VertexId)
    aggregators = bsp.Aggregators(changed=bsp.Sum(int))
    halting = bsp.Halting.UNANIMOUS

    def compute(self, v: bsp.Vertex, incoming: np.ndarray) -> None:
        if v.superstep == 0:
            v.state.community = v.number
        elif v.has_messages:
            label = least_commonest(incoming)
            v.aggregate("changed", label != v.state.community)
            v.state.community = label
        if v.superstep == self.iterations:
            v.vote_to_halt()
        elif self.directed:
            v.send_to_all_neighbors(v.state.community)
        else:
            v.send_to_neighbors(v.state.community)


def least_commonest(labels: np.ndarray) -> int:
    """Counts in a small hash table, which is several times as quick as sorting."""
    size = 4
    while size < 2 * len(labels):
        size *= 2
    keys_and_counts = np.zeros((size, 2), np.int64)
    best, best_count = labels[0], 0
    for label in labels:
        row = (label % 2**31 * 2_654_435_761 >> 20) & (size - 1)
        while keys_and_counts[row, 1] and keys_and_counts[row, 0] != label:
            row = (row + 1) & (size - 1)
        count = keys_and_counts[row, 1] + 1
        keys_and_counts[row, 0], keys_and_counts[row, 1] = label, count
        if count > best_count or (count == best_count and label < best):
            best, best_count = label, count
    return best


def check_arguments(iterations: int) -> None:
    if iterations < 0:
        raise bsp.InputError(f"iterations must be at least 0, not {iterations}")


@bsp.algorithm(weights=False, prepare=check_arguments)
def cdlp(graph: bsp.Graph, *, iterations: int = 10) -> bsp.Result:
    """Find communities by label propagation.

    Args:
        iterations: How many rounds to run.

    Returns:
        The column `community`, which holds the id of some vertex.

    Example:
        >>> cdlp(graph, iterations=1).to_dict()
        {'a': 'b', 'b': 'a', 'c': 'a', 'd': 'c'}
    """
    result = graph.run(LabelPropagation(iterations, not graph.undirected), default_cap=iterations + 1)
    if changed := result.aggregated["changed"]:
        logging.getLogger(__name__).warning(
            "%s of %s labels were still changing in round %d, the last: more iterations may settle them",
            *(f"{changed:,}", f"{graph.num_vertices:,}", result.supersteps - 1),
        )
    return result
