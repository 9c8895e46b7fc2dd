"""How much of the shortest paths from one active vertex passes through each other vertex.

Brandes, "A faster algorithm for betweenness centrality", 2001.
"""

import bsp


class Brandes(bsp.VertexProgram):
    state = bsp.State(depth=-1, paths=0.0, dependency=0.0)
    shared = bsp.Shared(depth=0)

    @bsp.sends(bsp.Sum(float))
    def count_paths(self, v, incoming):
        v.state.depth = v.superstep
        v.state.paths = incoming if v.has_messages else 1.0
        v.send_to_neighbors(v.state.paths)
        v.finish()

    def share_out(self, v):
        if v.state.depth == v.shared.depth:
            for u in v.out_neighbors:
                child = v.read(u)
                if child.state.depth == v.state.depth + 1:
                    v.state.dependency += v.state.paths / child.state.paths * (1 + child.state.dependency)

    def plan(self, m):
        while not m.idle:
            yield self.count_paths
        for depth in range(m.superstep - 1, 0, -1):
            m.shared.depth = depth
            m.wake_all()
            yield self.share_out


if __name__ == "__main__":
    with bsp.read([("a", "b"), ("a", "c"), ("b", "d"), ("c", "d")]) as graph:
        print(graph.run(Brandes(), active=["a"]).to_dict("dependency"))
