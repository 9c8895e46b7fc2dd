"""A maximal independent set of a simple undirected graph. A vertex joins if it draws less than all its neighbours.

Luby, "A simple parallel algorithm for the maximal independent set problem", 1986.
"""

import math

import bsp


class Luby(bsp.VertexProgram):
    state = bsp.State(is_member=False, lot=0.0)
    message = bsp.Or(bool)

    def draw(self, v, has_member_nearby):
        if has_member_nearby:
            v.state.lot = math.inf
            v.finish()
        else:
            v.state.lot = v.random(0)

    def join(self, v):
        if all(v.state.lot < v.read(u).state.lot for u in v.out_neighbors):
            v.state.is_member = True
            v.send_to_neighbors(True)
            v.finish()

    def plan(self, m):
        while not m.idle:
            yield self.draw
            yield self.join


if __name__ == "__main__":
    with bsp.read([("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")], undirected=True) as graph:
        print(graph.run(Luby()).to_dict("is_member"))
