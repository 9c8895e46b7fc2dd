"""A maximal matching of a bipartite graph, by the randomised handshake of the Pregel paper (Malewicz and others, 2010).

Each left vertex asks all its neighbours. A free right vertex grants one request and denies the rest, a left vertex
accepts one grant, and the right vertex takes no more requests. A left vertex that hears nothing has no free neighbour,
and stops.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import bsp

DENIED = bsp.NO_VERTEX


@dataclass(frozen=True)
class Handshake(bsp.VertexProgram):
    seed: int = 0

    state = bsp.State(right=bsp.VertexId)
    message = bsp.Messages(int)
    aggregators = bsp.Aggregators(on_both_sides=bsp.Min(bsp.VertexId))

    def request(self, v: bsp.Vertex) -> None:
        if v.out_degree and v.in_degree:
            v.aggregate("on_both_sides", v.number)
        v.send_to_neighbors(v.number)
        v.vote_to_halt()

    def grant(self, v: bsp.Vertex, requests: Sequence[int]) -> None:
        lucky = int(v.random(self.seed) * len(requests))
        for position, left in enumerate(requests):
            v.send(left, v.number if position == lucky else DENIED)
        v.vote_to_halt()

    def accept(self, v: bsp.Vertex, answers: Sequence[int]) -> None:
        """A vertex that has only denials stays awake, to ask again."""
        if grants := [right for right in answers if right != DENIED]:
            v.state.right = grants[int(v.random(self.seed) * len(grants))]
            v.send(v.state.right, v.number)
            v.vote_to_halt()

    def note(self, v: bsp.Vertex) -> None:
        if v.has_messages:
            v.finish()

    def plan(self, m: bsp.Master) -> Iterator[Any]:
        for step in itertools.cycle((self.request, self.grant, self.accept, self.note)):
            yield step
            if m.idle or 0 <= m.aggregated.on_both_sides < m.num_vertices:
                return

    def output(self, state: Any) -> dict[str, Any]:
        return {"right": state.right}


def check_arguments(seed: int) -> None:
    if not -(2**63) <= seed < 2**63:
        raise bsp.InputError(f"seed must fit in 64 bits, not {seed}")


@bsp.algorithm(weights=False, prepare=check_arguments)
def bipartite_matching(graph: bsp.Graph, *, seed: int = 0) -> bsp.Result:
    """Pair sources with targets, until no edge joins two vertices without a partner.

    Args:
        seed: Fixes the random choices. The pairs do not depend on the number of partitions.

    Returns:
        A row for each matched source, with its partner in the column `right`.

    Example:
        >>> with bsp.read([("ann", "cook"), ("bob", "drive")], inline=True) as skills:
        ...     bipartite_matching(skills).to_dict()
        {'ann': 'cook', 'bob': 'drive'}
    """
    # Each cycle of four supersteps but the last makes a pair.
    result = graph.run(Handshake(seed), default_cap=4 * (graph.num_vertices + 1))
    if (vertex := result.aggregated["on_both_sides"]) is not None:
        hint = ", as the graph is undirected" if graph.undirected else ""
        raise bsp.InputError(f"vertex {vertex!r} is on both sides: it is a source and a target{hint}")
    return replace(result.drop_nulls(), id_columns=("id", "right"))
