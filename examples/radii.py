"""How far each vertex is from the furthest of up to 64 origins, which estimates its eccentricity. Each search is a bit.

Shun and Blelloch, "Ligra: a lightweight graph processing framework for shared memory", 2013.
"""

import numpy as np

import bsp


class Radii(bsp.VertexProgram):
    state = bsp.State(seen=np.uint64(0), radius=0)
    message = bsp.Or(np.uint64)

    def compute(self, v, incoming):
        seen = v.state.seen | incoming
        if seen != v.state.seen or (v.superstep == 0 and seen):
            v.state.seen, v.state.radius = seen, v.superstep
            v.send_to_neighbors(seen)
        v.vote_to_halt()


def radii(graph, origins):
    bits = np.zeros(graph.num_vertices, np.uint64)
    bits[graph.numbers_of(origins)] = [1 << bit for bit in range(len(origins))]
    return graph.run(Radii(), start={"seen": bits}, active=origins)


if __name__ == "__main__":
    with bsp.read([("a", "b"), ("b", "c"), ("c", "d")], undirected=True) as graph:
        print(radii(graph, ["a", "d"]).to_dict("radius"))
