"""Connected components of an undirected graph: each vertex passes on the least id that it has heard of.

Kang, Tsourakakis and Faloutsos, "PEGASUS", 2009. For graphs with long paths, see hooking.py.
"""

import bsp


class LeastLabel(bsp.VertexProgram):
    state = bsp.State(component=bsp.VertexId)
    message = bsp.Min(int)
    ordered = True

    def compute(self, v, incoming):
        offer = v.number if v.superstep == 0 else incoming
        if v.superstep == 0 or offer < v.state.component:
            v.state.component = offer
            v.send_to_neighbors(offer)
        v.vote_to_halt()


if __name__ == "__main__":
    with bsp.read([("a", "d"), ("d", "b"), ("x", "y")], undirected=True) as graph:
        print(graph.run(LeastLabel()).to_dict())
