"""A minimum spanning forest of a loaded graph: forest_peers.py LIBRARY GRAPH

Each edge weighs from 1 to 255, at random. Prints the seconds of the first run, and the forest's edges and weight.
"""

import json
import sys

import numpy as np
from algorithm_peers import timed
from edge_list import read_edges


def with_bsp():
    import bsp
    from bsp.algorithms import spanning_forest

    with bsp.read({"source": sources, "target": targets, "weight": weights}) as graph:
        forest, seconds = timed(lambda: spanning_forest(graph))
        return seconds, len(forest), forest["weight"].summary().sum


def with_igraph():
    import igraph

    graph, listed = igraph.Graph(count, np.column_stack([sources, targets])), weights.tolist()
    edges, seconds = timed(lambda: graph.spanning_tree(listed, return_tree=False))
    return seconds, len(edges), weights[edges].sum()


def with_networkit():
    import networkit as nk

    ends = sources.astype(np.uint64), targets.astype(np.uint64)
    graph = nk.GraphFromCoo((weights, ends), count, weighted=True, directed=False)
    kruskal = nk.graph.KruskalMSF(graph)
    _, seconds = timed(kruskal.run)
    return seconds, kruskal.getForest().numberOfEdges(), kruskal.getTotalWeight()


def with_scipy():
    from scipy import sparse
    from scipy.sparse import csgraph

    matrix = sparse.csr_array((weights, (sources, targets)), shape=(count, count))
    forest, seconds = timed(lambda: csgraph.minimum_spanning_tree(matrix))
    return seconds, forest.nnz, forest.sum()


if __name__ == "__main__":
    library, path = sys.argv[1:]
    sources, targets, count = read_edges(path)
    weights = np.random.default_rng(1).integers(1, 256, len(sources)).astype(float)
    seconds, *answer = globals()[f"with_{library}"]()
    print(json.dumps({"seconds": seconds, "answer": list(map(int, answer))}))
