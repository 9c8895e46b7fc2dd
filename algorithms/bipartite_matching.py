"""A maximal matching of a bipartite graph, by the randomised handshake of the Pregel paper (Malewicz and others, 2010).

Each left vertex asks all its neighbours. A free right vertex grants one request and denies the rest, a left vertex
accepts one grant, and the right vertex takes no more requests. A left vertex that hears nothing has no free neighbour,
and stops.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import bsp

REQUEST, GRANT, ACCEPT, NOTE = range(4)
DENIED = bsp.NO_VERTEX


@dataclass(frozen=True)
class Handshake(bsp.VertexProgram):
    seed: int = 0

    state = bsp.State(right=bsp.VertexId)
    message = bsp.Messages(int)
    aggregators = bsp.Aggregators(on_both_sides=bsp.Min(bsp.VertexId))

    def compute(self, v: bsp.Vertex, incoming: Sequence[int]) -> None:
        phase = v.superstep % 4
        if v.out_degree and v.in_degree:
            v.aggregate("on_both_sides", v.number)
        elif phase == REQUEST:
            v.send_to_neighbors(v.number)
        elif phase == GRANT:
            lucky = int(v.random(self.seed) * len(incoming))
            for position, left in enumerate(incoming):
                v.send(left, v.number if position == lucky else DENIED)
        elif phase == ACCEPT:
            grants = [right for right in incoming if right != DENIED]
            if not grants:
                return  # awake, to ask again
            v.state.right = grants[int(v.random(self.seed) * len(grants))]
            v.send(v.state.right, v.number)
        elif phase == NOTE:
            if v.out_degree:
                return
            v.finish()
        v.vote_to_halt()

    def master(self, m: bsp.Master) -> None:
        if 0 <= m.aggregated.on_both_sides < m.num_vertices:
            m.halt()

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
