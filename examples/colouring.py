"""Greedy colouring of a simple undirected graph. A vertex waits for its neighbours of higher degree, and then takes the
least colour that none of them has.

Jones and Plassmann, "A parallel graph coloring heuristic", 1993.
"""

import numpy as np

import bsp


class Colouring(bsp.VertexProgram):
    state = bsp.State(colour=np.int32(-1), rank=0.0, waiting=0)
    message = bsp.Sum(int)

    def draw(self, v):
        """Ties go at random, or a path would be coloured one vertex at a time."""
        v.state.rank = v.out_degree + v.random(0)

    def count(self, v):
        own = v.state.rank, v.number
        v.state.waiting = sum((v.read(u).state.rank, u) > own for u in v.out_neighbors)

    def choose(self, v, incoming):
        v.state.waiting -= incoming
        if v.state.waiting:
            v.vote_to_halt()
            return
        is_taken = np.zeros(v.out_degree + 2, np.bool_)  # the last is for a colour that is too great, or for none
        for u in v.out_neighbors:
            is_taken[min(v.read(u).state.colour, v.out_degree + 1)] = True
        v.state.colour = is_taken.argmin()
        v.send_to_neighbors(1)
        v.finish()

    def plan(self, m):
        yield self.draw
        yield self.count
        while not m.idle:
            yield self.choose


if __name__ == "__main__":
    with bsp.read([("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")], undirected=True) as graph:
        print(graph.run(Colouring()).to_dict("colour"))
