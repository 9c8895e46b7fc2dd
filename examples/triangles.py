"""Counts the triangles of a simple undirected graph, each at its greatest vertex, by merging lists of neighbours.

Shun and Tangwongsan, "Multicore triangle computations without tuning", 2015.
"""

import bsp

STRIDE = 16


def common_below(ours, theirs, bound):
    """How many vertices less than `bound` are in both of two ascending lists. A hub's is passed in strides."""
    count = i = j = 0
    while i < len(ours) and j < len(theirs) and ours[i] < bound and theirs[j] < bound:
        a, b = ours[i], theirs[j]
        if i + STRIDE < len(ours) and ours[i + STRIDE] < b:
            i += STRIDE
        elif j + STRIDE < len(theirs) and theirs[j + STRIDE] < a:
            j += STRIDE
        else:
            count, i, j = count + (a == b), i + (a <= b), j + (b <= a)
    return count


class Triangles(bsp.VertexProgram):
    """Run it on `graph.sort_edges()`."""

    aggregators = bsp.Aggregators(triangles=bsp.Sum(int))

    def compute(self, v, incoming):
        for u in v.out_neighbors:
            if u >= v.number:
                break
            v.aggregate("triangles", common_below(v.out_neighbors, v.read(u).out_neighbors, u))
        v.vote_to_halt()


if __name__ == "__main__":
    with bsp.read([(1, 2), (2, 3), (3, 1), (3, 4), (4, 1)], undirected=True) as graph:
        print(graph.sort_edges().run(Triangles()).aggregated["triangles"])
