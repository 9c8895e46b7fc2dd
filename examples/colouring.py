"""Greedy colouring of a simple undirected graph. A vertex waits for its neighbours of higher degree, and then takes the
least colour that none of them has.

Jones and Plassmann, "A parallel graph coloring heuristic", 1993, in the order of Welsh and Powell, 1967.
"""

import numpy as np

import bsp


class Colouring(bsp.VertexProgram):
    state = bsp.State(colour=np.int32(-1), rank=0, waiting=0)
    message = bsp.Sum(int)

    def rank(self, v):
        """Ties go at random, or a path would be coloured one vertex at a time."""
        v.state.rank = (v.out_degree << 20 | int(v.random(0) * 2**20)) * v.num_vertices + v.number

    def count(self, v):
        v.state.waiting = sum(v.read(u).state.rank > v.state.rank for u in v.out_neighbors)

    def choose(self, v, incoming):
        v.state.waiting -= incoming
        if v.state.waiting:
            v.vote_to_halt()
            return
        v.state.colour = self.least_free_colour(v)
        v.send_to_neighbors(1)
        v.finish()

    def least_free_colour(self, v):
        """It looks at 32 colours at a time, as the bits of an integer."""
        first = 0
        while True:
            taken = 0
            for u in v.out_neighbors:
                offset = v.read(u).state.colour - first
                taken |= (0 <= offset < 32) << (offset & 31)
            if taken != 2**32 - 1:
                return first + int(bsp.trailing_zeros(taken + 1))
            first += 32

    def plan(self, m):
        yield self.rank
        yield self.count
        while not m.idle:
            yield self.choose

    def output(self, state):
        return {"colour": state.colour}


if __name__ == "__main__":
    with bsp.read([("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")], undirected=True) as graph:
        print(graph.run(Colouring()).to_dict())
