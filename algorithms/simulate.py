"""Graph simulation and dual simulation, as a vertex program (Fard and others, 2013).

Each vertex starts with the pattern vertices whose label it has, as a bit mask, and shows the mask to its neighbours.
It drops a pattern vertex that has an edge which none of its own edges can imitate, until no vertex drops any.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

import bsp
from bsp.algorithms.matching import Pattern, read_pattern
from bsp.algorithms.matching.labels import possible_by_label
from bsp.algorithms.matching.pattern import BITS


class Offers(NamedTuple):
    """The pattern vertices that some neighbour can stand for."""

    children: int
    parents: int


@dataclass(frozen=True, eq=False)
class Simulation(bsp.VertexProgram):
    names: list[str]
    children: np.ndarray
    """For each pattern vertex, a mask of those that its partner's children must stand for."""
    parents: np.ndarray
    neighbors: np.ndarray
    """The same, where the pattern's edge has no direction."""

    state = bsp.State(possible=0)
    message = bsp.Or(Offers)
    aggregators = bsp.Aggregators(partnered=bsp.Or(int))
    halting = bsp.Halting.UNANIMOUS

    def compute(self, v: bsp.Vertex, incoming: Offers) -> None:
        before = v.state.possible
        if before and v.superstep > 0:
            for u in range(len(self.children)):
                if not v.aggregated.partnered & BITS[u]:
                    v.state.possible = 0
                elif before & BITS[u] and self.lacks(u, incoming):
                    v.state.possible &= ~BITS[u]
        if v.superstep > 0 and v.state.possible == before:
            v.vote_to_halt()
        if v.state.possible:
            v.aggregate("partnered", v.state.possible)
            v.send_to_in_neighbors(Offers(v.state.possible, 0))
            v.send_to_neighbors(Offers(0, v.state.possible))

    def lacks(self, u: int, offers: Offers) -> bool:
        missing = self.children[u] & ~offers.children | self.parents[u] & ~offers.parents
        return missing | self.neighbors[u] & ~(offers.children | offers.parents) != 0

    def output(self, state: Any) -> dict[str, Any]:
        import pyarrow as pa

        masks, kinds = np.unique(state.possible, return_inverse=True)
        texts = [",".join(name for u, name in enumerate(self.names) if mask >> u & 1) for mask in masks.tolist()]
        return {"matches": pa.array([text or None for text in texts], pa.large_string()).take(kinds)}


def check_arguments(pattern: Any, pattern_file: Any) -> dict[str, Any]:
    pattern = read_pattern(pattern, pattern_file)
    if any(edge.forbidden for edge in pattern.edges):
        raise bsp.InputError("a simulation cannot forbid edges; match can")
    return {"pattern": pattern, "pattern_file": None}


@bsp.algorithm(weights=False, prepare=check_arguments)
def simulate(
    graph: bsp.Graph,
    pattern: str | Any = None,
    *,
    pattern_file: Path | str | None = None,
    labels: str | Any = None,
    kind: Literal["dual", "graph"] = "dual",
) -> bsp.Result:
    """Simulate a pattern: find the vertices that can stand for its vertices, and for which of them.

    Args:
        pattern: As in Cypher: "(a:Person)-->(b)--()". In Python, also a NetworkX graph.
        pattern_file: A graph file to take as the pattern instead.
        labels: The column of --vertices that holds the labels. In Python, also a table, a dict or a result's column.
        kind: Whether a vertex must imitate a pattern vertex's edges in both directions, or only those that leave it.

    Returns:
        A row for each such vertex, with the names of those pattern vertices in the column `matches`.

    Example:
        >>> simulate(graph, "(x)-->(y)").to_dict()["d"]
        'x'
    """
    assert isinstance(pattern, Pattern)
    children, parents, neighbors = np.zeros((3, len(pattern)), np.int64)
    for source, target, directed, *_ in pattern.edges:
        (children if directed else neighbors)[source] |= BITS[target]
        if kind == "dual" or not directed:
            (parents if directed else neighbors)[target] |= BITS[source]

    program = Simulation([pattern.name(u) for u in range(len(pattern))], children, parents, neighbors)
    start = {"possible": possible_by_label(graph, pattern, labels)}
    return graph.run(program, start=start, default_cap=graph.num_vertices * len(pattern) + 2).drop_nulls()
