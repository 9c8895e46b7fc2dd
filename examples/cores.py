"""Core numbers of a simple undirected graph: for each k in turn, peel off the vertices with at most k neighbours left.

Matula and Beck, "Smallest-last ordering and clustering and graph coloring algorithms", 1983.
"""

import bsp


class Peeling(bsp.VertexProgram):
    state = bsp.State(core=-1, lost=0)
    message = bsp.Sum(int)
    aggregators = bsp.Aggregators(least=bsp.Min(int))
    shared = bsp.Shared(k=0)

    def survey(self, v):
        if v.state.core < 0:
            v.aggregate("least", v.out_degree - v.state.lost)
        else:
            v.finish()

    def peel(self, v, incoming):
        v.state.lost += incoming
        if v.out_degree - v.state.lost > v.shared.k:
            v.vote_to_halt()
        else:
            v.state.core = v.shared.k
            v.send_to_neighbors(1)
            v.finish()

    def plan(self, m):
        yield self.survey
        while not m.idle:
            m.shared.k = m.aggregated.least
            while not m.idle:
                yield self.peel
            m.wake_all()
            yield self.survey


if __name__ == "__main__":
    with bsp.read([("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")], undirected=True) as graph:
        print(graph.run(Peeling()).to_dict("core"))
