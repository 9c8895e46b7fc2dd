"""The k-truss of a simple undirected graph: remove each edge that is in fewer than k - 2 triangles, until none is.

Cohen, "Trusses: cohesive subgraphs for social network analysis", 2008.
"""

from dataclasses import dataclass

import bsp


def share_at_least(wanted, ours, theirs):
    """Whether two ascending lists have so many vertices in common."""
    i = j = 0
    while wanted > 0 and i < len(ours) and j < len(theirs):
        a, b = ours[i], theirs[j]
        wanted, i, j = wanted - (a == b), i + (a <= b), j + (b <= a)
    return wanted <= 0


@dataclass(frozen=True)
class Truss(bsp.VertexProgram):
    """Run it on `graph.sort_edges()`. The truss is the result's `graph`."""

    k: int

    message = bsp.Or(bool)

    def compute(self, v, incoming):
        weak = [u for u in v.out_neighbors if not share_at_least(self.k - 2, v.out_neighbors, v.read(u).out_neighbors)]
        for u in weak:
            v.remove_edge(u)  # the other end does the same
        if weak:
            v.send_to_neighbors(True)
        else:
            v.vote_to_halt()


if __name__ == "__main__":
    with bsp.read([("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")], undirected=True) as graph:
        print(graph.sort_edges().run(Truss(3)).graph.edges.to_arrow().to_pylist())
