"""`sssp` and `bfs` on a loaded graph, inline and on Ray, beside SciPy's Dijkstra and breadth-first search.

Edges weigh from 1 to 255 at random, unless a CSV file gives `source`, `target` and `weight`. The search starts from the
first vertex of greatest degree. A name that ends in `-shuffled` is that graph with its ids in random order.
"""

import statistics
import time

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse import csgraph

import bsp
from benchmarks import graphs, measure
from benchmarks.peers.edge_list import read_edges
from benchmarks.report import Row
from bsp import algorithms

GRAPHS = "road22", "road22-shuffled", "web20", "kron20"
HEADER = "work", "peer", "bsp", "the peer", "peer / bsp", "supersteps", "sends for each edge"


def calls_in_turns(calls, rounds):
    """The median seconds of each (function, argument, keywords), and what it returned. A first turn does not count."""
    times, results = [[] for _ in calls], [None] * len(calls)
    for _ in range(1 + rounds):
        for position, (function, argument, keywords) in enumerate(calls):
            results[position], started = None, time.perf_counter()
            results[position] = function(argument, **keywords)
            times[position].append(time.perf_counter() - started)
    return [(statistics.median(own[1:]), result) for own, result in zip(times, results, strict=True)]


def weighted_edges(name, folder):
    """The columns, the vertex count, and the source."""
    random, path = np.random.default_rng(1), graphs.provide(name.removesuffix("-shuffled"), folder)
    if path.suffix == ".csv":
        sources, targets, weights = (
            pl.read_csv(path).group_by("source", "target", maintain_order=True).min().to_numpy().T
        )
    else:
        sources, targets, _ = read_edges(path)
        weights = random.integers(1, 256, len(sources))
    count = max(sources.max(), targets.max()) + 1
    ids = random.permutation(count) if name.endswith("-shuffled") else np.arange(count)
    edges = {"source": ids[sources], "target": ids[targets], "weight": weights + 0.0}
    return edges, count, int(ids[np.bincount(sources).argmax()])


def compare(setup):
    for name in setup.graphs or GRAPHS:
        edges, count, source = weighted_edges(name, setup.folder)
        ends = edges["source"].astype(np.int32), edges["target"].astype(np.int32)
        matrix = sparse.csr_array((edges["weight"], ends), (count, count))
        contests = {
            algorithms.sssp: (csgraph.dijkstra, matrix, {"indices": source}),
            algorithms.bfs: (csgraph.breadth_first_order, matrix, {"i_start": source, "return_predecessors": False}),
        }
        expected = [csgraph.dijkstra(matrix, indices=source, unweighted=by_hops) for by_hops in (False, True)]
        for inline in True, False:
            with bsp.read(edges, inline=inline) as graph:
                for (search, peer), answer in zip(contests.items(), expected, strict=True):
                    (ours, result), (theirs, _) = calls_in_turns(
                        [(search, graph, {"source": source}), peer], setup.rounds
                    )
                    found = np.nan_to_num(result.to_arrow()[1].to_numpy(), nan=np.inf)
                    work = f"{search.__name__}, {name}, {'inline' if inline else 'on Ray'}"
                    measure.require(np.array_equal(found, answer), work)
                    sends = sum(step.messages for step in result.history) / graph.num_edges
                    yield *Row(work, "SciPy", ours, theirs).cells(), result.supersteps, f"{sends:.2f}"
