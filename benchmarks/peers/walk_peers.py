"""Walks of 80 steps on a loaded graph: walk_peers.py KIND GRAPH

Prints the steps taken in a second, up to having the walks in the caller's process. igraph has a call for one walk, and
makes a sample of them.
"""

import json
import sys

import numpy as np
from algorithm_peers import timed
from edge_list import read_edges

LENGTH, SAMPLE = 80, 2000
OPTIONS = {"uniform": {}, "weighted": {"weighted": True}, "node2vec": {"p": 2, "q": 0.5}}


def with_bsp(options):
    import bsp
    from bsp.algorithms import walks

    edges = {"source": sources, "target": targets, "weight": random.integers(1, 256, len(sources)).astype(float)}
    with bsp.read(edges, weighted="weighted" in options) as graph:
        table, seconds = timed(lambda: walks(graph, length=LENGTH, **options).to_arrow())
    known = np.sort(sources.astype(np.int64) << 32 | targets)
    for walk in table["walk"].take(random.integers(0, len(table), SAMPLE)):
        ids = walk.values.to_numpy().astype(np.int64)
        steps = ids[:-1] << 32 | ids[1:]
        assert (known[np.searchsorted(known, steps)] == steps).all()
    return (sum(len(chunk.flatten()) for chunk in table["walk"].chunks) - len(table)) / seconds


def with_igraph():
    import igraph

    graph = igraph.Graph(count, np.column_stack([sources, targets]), directed=True)
    starts = random.integers(0, count, SAMPLE).tolist()
    found, seconds = timed(lambda: [graph.random_walk(start, LENGTH) for start in starts])
    return (sum(map(len, found)) - len(found)) / seconds


if __name__ == "__main__":
    kind, path = sys.argv[1:]
    sources, targets, count = read_edges(path)
    random = np.random.default_rng(1)
    print(json.dumps(with_igraph() if kind == "igraph" else with_bsp(OPTIONS[kind])))
