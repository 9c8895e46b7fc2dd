"""The minimum spanning forest of an undirected graph, as emitted rows. In each round a tree takes its lightest edge.

Boruvka, "O jistem problemu minimalnim", 1926; in supersteps, Chung and Condon, 1996.
"""

import math
from typing import NamedTuple

import bsp


class Edge(NamedTuple):
    """Ties go by the ends, so that the chosen edges make no cycle."""

    weight: float
    low: int
    high: int


class Boruvka(bsp.VertexProgram):
    state = bsp.State(root=bsp.VertexId, is_inside=False)
    aggregators = bsp.Aggregators(busy=bsp.Or(bool))
    emits = bsp.Rows(source=bsp.VertexId, target=bsp.VertexId, weight=float)

    def start(self, v):
        v.state.root = v.number

    @bsp.sends(bsp.Min(Edge))
    def offer(self, v):
        """Tell the root of the lightest edge from here to another tree."""
        if v.state.is_inside:
            return
        root, lightest, end = v.state.root, math.inf, bsp.NO_VERTEX
        for u, weight in zip(v.out_neighbors, v.out_weights):  # noqa: B905 (Numba has no `strict`)
            if (weight, u) < (lightest, end) and v.read(u).state.root != root:
                lightest, end = weight, u
        v.state.is_inside = end == bsp.NO_VERTEX
        if not v.state.is_inside:
            v.send(root, Edge(lightest, min(v.number, end), max(v.number, end)))
            v.aggregate("busy", True)

    @bsp.sends(bsp.First(Edge))
    def hook(self, v, incoming):
        if v.has_messages:
            one, other = v.read(incoming.low).state.root, v.read(incoming.high).state.root
            v.state.root = other if one == v.number else one
            v.send(v.number, incoming)

    def record(self, v, incoming):
        """Of two trees that chose the same edge, the lesser stays a root."""
        if v.has_messages and v.number < v.state.root and v.read(v.state.root).state.root == v.number:
            v.state.root = v.number
        elif v.has_messages:
            v.emit(incoming.low, incoming.high, incoming.weight)

    def jump(self, v):
        further = v.read(v.state.root).state.root
        v.aggregate("busy", further != v.state.root)
        v.state.root = further

    def plan(self, m):
        yield self.start
        yield self.offer
        while m.aggregated.busy:
            yield from (self.hook, self.record, self.jump)
            while m.aggregated.busy:
                yield self.jump
            yield self.offer


if __name__ == "__main__":
    cables = [("a", "b", 4), ("b", "c", 1), ("a", "c", 2), ("c", "d", 7), ("b", "d", 3), ("x", "y", 5)]
    with bsp.read(cables, undirected=True) as graph:
        rows = graph.run(Boruvka()).emitted.to_arrow().to_pylist()
    print(sorted((row["source"], row["target"], row["weight"]) for row in rows))
