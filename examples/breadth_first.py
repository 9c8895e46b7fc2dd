"""A breadth-first tree from the active vertices. A superstep with many senders works bottom-up by itself.

Beamer, Asanovic and Patterson, "Direction-optimizing breadth-first search", 2012.
"""

import bsp


class BreadthFirst(bsp.VertexProgram):
    state = bsp.State(depth=-1, parent=bsp.VertexId)
    message = bsp.First(int)

    def compute(self, v, incoming):
        v.state.depth = v.superstep
        v.state.parent = incoming if v.has_messages else bsp.NO_VERTEX
        v.send_to_neighbors(v.number)
        v.finish()


if __name__ == "__main__":
    with bsp.read([("a", "b"), ("a", "c"), ("b", "d"), ("c", "d")]) as graph:
        print(graph.run(BreadthFirst(), active=["a"]).to_dict("parent"))
