"""Bounded searches and `distances` on a loaded graph, inline, beside igraph's neighbourhoods and SciPy's Dijkstra.

The sources are drawn at random. A graph from a CSV file has weights, and gets isochrones; any other gets two hops.
SciPy is asked for a few sources at a time, since its answer has a cell for every vertex. Picking the reached ones out
of that is not timed.
"""

import igraph
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

import bsp
from benchmarks import measure
from benchmarks.report import Row
from benchmarks.searches import calls_in_turns, weighted_edges
from bsp.algorithms import bfs, distances

GRAPHS = "web20", "road20"
SINGLE_SOURCES, NEIGHBOURHOODS, ISOCHRONES = 200, 10_000, 1_000
LIMITS = 2_000, 10_000
SOURCES_FOR_SCIPY = 4


def compare(setup):
    for name in setup.graphs or GRAPHS:
        edges, count, _ = weighted_edges(name, setup.folder)
        sources = np.random.default_rng(1).permutation(count)
        if name.endswith(".csv") or name.startswith("road"):
            yield from isochrones(name, edges, count, np.sort(sources[:ISOCHRONES]), setup.rounds)
        else:
            yield from two_hops(name, edges, count, sources, setup.rounds)


def two_hops(name, edges, count, sources, rounds):
    ends = np.column_stack([edges["source"], edges["target"]])
    network = igraph.Graph(count, ends, directed=True)

    def theirs(vertices):
        return network.neighborhood(vertices, order=2, mode="out")

    with bsp.read(ends, vertices=np.arange(count), inline=True) as graph:

        def one_by_one(some):
            return [bfs(graph, source=source, max_depth=2).to_dict() for source in some]

        def together(some):
            return distances(graph, source=some, max_depth=2).to_arrow()

        few = sources[:SINGLE_SOURCES].tolist()
        calls = [(one_by_one, few, {}), (lambda some: list(map(theirs, some)), few, {})]
        (ours, depths), (peer, sets) = calls_in_turns(calls, rounds)
        measure.require(list(map(list, depths)) == list(map(sorted, sets)), f"two hops on {name}")
        yield Row(f"one search of 2 hops, as a dict, {name}", "igraph", ours / len(few), peer / len(few))

        many = sorted(sources[:NEIGHBOURHOODS].tolist())
        (ours, rows), (peer, sets) = calls_in_turns([(together, many, {}), (theirs, many, {})], rounds)
        expected = np.concatenate([np.sort(each) for each in sets])
        measure.require(np.array_equal(rows["target"], expected), f"neighbourhoods on {name}")
        yield Row(f"2 hops from each of {len(many):,} sources, {len(rows):,} rows, {name}", "igraph", ours, peer)


def isochrones(name, edges, count, sources, rounds):
    ends = edges["source"].astype(np.int32), edges["target"].astype(np.int32)
    matrix = sparse.csr_array((edges["weight"], ends), (count, count))

    def by_scipy(limit):
        for some in np.array_split(sources, len(sources) // SOURCES_FOR_SCIPY):
            yield csgraph.dijkstra(matrix, indices=some, limit=limit)

    with bsp.read(edges, vertices=np.arange(count), inline=True) as graph:

        def by_bsp(limit):
            return distances(graph, source=sources, max_distance=limit).to_arrow()

        for limit in LIMITS:
            calls = [(by_bsp, limit, {}), (lambda limit: sum(map(len, by_scipy(limit))), limit, {})]
            (ours, rows), (peer, _) = calls_in_turns(calls, rounds)
            expected = np.concatenate([cells[cells < np.inf] for cells in by_scipy(limit)])
            measure.require(np.array_equal(rows["distance"], expected), f"isochrones on {name}")
            yield Row(f"{len(sources):,} isochrones of {limit:,}, {len(rows):,} rows, {name}", "SciPy", ours, peer)
