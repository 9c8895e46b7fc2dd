"""Walks of 80 steps on a loaded graph: walk_peers.py KIND GRAPH

Prints the steps taken in a second, up to having the walks in the caller's process. igraph has a call for one walk, and
makes a sample of them. ensmallen refuses vertices without out-edges, so it gets the simple undirected graph, as do the
kinds named for that.
"""

import json
import sys
import tempfile

import numpy as np
import polars as pl
from algorithm_peers import timed
from edge_list import read_edges

LENGTH, SAMPLE = 80, 2000
OPTIONS = {"uniform": {}, "weighted": {"weighted": True}, "node2vec": {"p": 2, "q": 0.5}}


def with_bsp(options, inline):
    import bsp
    from bsp.algorithms import walks

    edges = {"source": sources, "target": targets, "weight": random.integers(1, 256, len(sources)).astype(float)}
    with bsp.read(edges, weighted="weighted" in options, inline=inline) as graph:
        len(walks(graph, length=1, **options))  # loads the compiled code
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


def with_ensmallen():
    import ensmallen

    with tempfile.NamedTemporaryFile(suffix=".tsv") as file:
        pl.DataFrame([sources, targets]).write_csv(file.name, include_header=False, separator="\t")
        columns = {"sources_column_number": 0, "destinations_column_number": 1, "edge_list_numeric_node_ids": True}
        graph = ensmallen.Graph.from_csv(
            edge_path=file.name, edge_list_header=False, directed=False, number_of_nodes=count, verbose=False, **columns
        )
    graph.complete_walks(walk_length=2)
    found, seconds = timed(lambda: graph.complete_walks(walk_length=LENGTH + 1, iterations=1))
    return (found.size - len(found)) / seconds


if __name__ == "__main__":
    kind, path = sys.argv[1:]
    sources, targets, count = read_edges(path)
    random = np.random.default_rng(1)
    if kind == "ensmallen" or kind.startswith("undirected"):
        ends = np.concatenate([[sources, targets], [targets, sources]], axis=1).astype(np.int64)
        sources, targets = np.divmod(pl.Series(ends[0] * count + ends[1]).unique().sort().to_numpy(), count)
    if kind in ("igraph", "ensmallen"):
        print(json.dumps(globals()[f"with_{kind}"]()))
    else:
        print(json.dumps(with_bsp(OPTIONS.get(kind, {}), inline=kind.endswith("inline"))))
