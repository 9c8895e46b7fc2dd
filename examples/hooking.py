"""Connected components of an undirected graph by hooking and pointer jumping, in few rounds however long its paths.

Shiloach and Vishkin, "An O(log n) parallel connectivity algorithm", 1982.
"""

import bsp


class Hooking(bsp.VertexProgram):
    state = bsp.State(parent=bsp.VertexId)
    aggregators = bsp.Aggregators(changed=bsp.Or(bool))

    def start(self, v):
        v.state.parent = min(v.number, min(v.out_neighbors, default=v.number))

    def jump(self, v):
        further = v.read(v.state.parent).state.parent
        v.aggregate("changed", further != v.state.parent)
        v.state.parent = further

    @bsp.sends(bsp.Min(int))
    def offer(self, v):
        """Tell the root of this tree of a lesser one next to it."""
        least = min((v.read(u).state.parent for u in v.out_neighbors), default=v.state.parent)
        if least < v.state.parent:
            v.send(v.state.parent, least)
            v.aggregate("changed", True)

    def hook(self, v, incoming):
        v.state.parent = min(v.state.parent, incoming)

    def plan(self, m):
        yield self.start
        while True:
            yield self.jump
            while m.aggregated.changed:
                yield self.jump
            yield self.offer
            if not m.aggregated.changed:
                return
            yield self.hook


if __name__ == "__main__":
    with bsp.read([("a", "d"), ("d", "b"), ("x", "y")], undirected=True) as graph:
        print(graph.run(Hooking()).to_dict())
