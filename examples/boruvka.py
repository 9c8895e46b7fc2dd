"""Boruvka's minimum spanning forest, by changing the graph: an edge within a tree is removed, so each round is cheaper.

In a round, each tree's root learns of the lightest edge that leaves the tree, and hooks itself to the tree at the other
end. All vertices then find their new root by pointer jumping. Each vertex is hooked at most once, and keeps that edge.
"""

from typing import NamedTuple

import bsp

ANNOUNCE, OFFER, HOOK, ASK, ANSWER, JUMP = range(6)


class Link(NamedTuple):
    """An edge, which is ordered by weight and then by its ends; and the root of the tree that it leads to."""

    weight: float
    low: int
    high: int
    root: int


class Boruvka(bsp.VertexProgram):
    state = bsp.State(source=bsp.VertexId, target=bsp.VertexId, weight=0.0, root=bsp.VertexId)
    message = bsp.Messages(Link)
    aggregators = bsp.Aggregators(busy=bsp.Or(bool))
    shared = bsp.Shared(phase=ANNOUNCE)

    def compute(self, v, incoming):
        phase, me = v.shared.phase, v.number
        if v.superstep == 0:
            v.state.root = me
        if phase == ANNOUNCE:
            v.send_to_neighbors(Link(0.0, me, me, v.state.root))
        elif phase == OFFER:
            self.offer(v, incoming)
        elif phase == HOOK and len(incoming):
            v.state.weight, v.state.source, v.state.target, v.state.root = min(list(incoming))
        elif phase == ASK:
            v.send(v.state.root, Link(0.0, me, me, me))
        elif phase == ANSWER:
            for question in incoming:
                v.send(question.root, Link(0.0, me, me, v.state.root))
        elif phase == JUMP:
            self.jump(v, incoming[0].root)

    def offer(self, v, announced):
        leaving = []
        for link in announced:
            if link.root == v.state.root:
                v.remove_edge(link.low)
            else:
                leaving.append(Link(link.weight, min(link.low, v.number), max(link.low, v.number), link.root))
        if leaving:
            v.send(v.state.root, min(leaving))
            v.aggregate("busy", True)

    def jump(self, v, further):
        if further != v.number:
            v.aggregate("busy", further != v.state.root)
            v.state.root = further
        elif v.number < v.state.root:  # two trees chose the same edge, and this one stays a root
            v.state.root, v.state.source = v.number, bsp.NO_VERTEX

    def along_edge(self, message, weight):
        return Link(weight, message.low, message.high, message.root)

    def master(self, m):
        if m.shared.phase == OFFER and not m.aggregated.busy:
            m.halt()
        elif m.shared.phase == JUMP:
            m.shared.phase = ASK if m.aggregated.busy else ANNOUNCE
        else:
            m.shared.phase += 1


def spanning_forest(graph):
    """The edges of the forest of an undirected graph, as (source, target, weight)."""
    rows = graph.run(Boruvka()).to_arrow().to_pylist()
    return [(row["source"], row["target"], row["weight"]) for row in rows if row["source"] is not None]


if __name__ == "__main__":
    cables = [("a", "b", 4), ("b", "c", 1), ("a", "c", 2), ("c", "d", 7), ("b", "d", 3), ("x", "y", 5)]
    with bsp.read(cables, undirected=True) as graph:
        print(sorted(spanning_forest(graph)))
