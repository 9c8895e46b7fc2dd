"""NetworkX's functions with `backend="bsp"`, conversion included, against its own, on graphs of 100,000 edges."""

import gc
import statistics
import time
import warnings
from collections.abc import Iterator

import networkx as nx
import numpy as np

from benchmarks import measure
from benchmarks.report import Row
from bsp.networkx_backend import interface

HEADER = "work", "peer", "bsp", "the peer", "peer / bsp", "should_run"
GRAPHS = {
    "power-law": lambda: nx.powerlaw_cluster_graph(20_000, 5, 0.5, seed=1),
    "grid": lambda: nx.grid_2d_graph(224, 224),
}
CALLS = [
    (nx.betweenness_centrality, {"k": 64, "seed": 1}),
    (nx.community.louvain_communities, {"seed": 1}),
    (nx.clustering, {}),
    (nx.triangles, {}),
    (nx.core_number, {}),
    (nx.pagerank, {}),
    (nx.strongly_connected_components, {}),
    (nx.connected_components, {}),
    (nx.single_source_dijkstra_path_length, {"source": 0}),
]
SLOW_SECONDS = 2
"""A backend that took longer than this takes no further turn."""


def compare(setup):
    warnings.filterwarnings("ignore", "Note: conversions")
    for name in setup.graphs or GRAPHS:
        undirected = nx.convert_node_labels_to_integers(GRAPHS[name]())
        for function, options in CALLS:
            graph = _oriented(undirected) if function is nx.strongly_connected_components else undirected
            _timed(function, graph, options, "bsp")  # imports and compiles
            times, answers = {"bsp": [], "networkx": []}, {}
            for _ in range(setup.rounds):
                for backend, turns in times.items():
                    if not turns or turns[0] < SLOW_SECONDS:
                        answers[backend], seconds = _timed(function, graph, options, backend)
                        turns.append(seconds)
            measure.require(_agree(function, graph, **answers), f"{function.__name__} on {name}")
            row = Row(f"{function.__name__}, {name}", "networkx", *map(statistics.median, times.values()))
            yield *row.cells(), "yes" if interface.should_run(function.name, (graph,), options) is True else "no"


def _oriented(graph):
    flips = np.random.default_rng(1).random(graph.number_of_edges()) < 0.5
    return nx.DiGraph(edge[::-1] if flip else edge for edge, flip in zip(graph.edges, flips, strict=True))


def _timed(function, graph, options, backend):
    graph.__networkx_cache__.clear()
    gc.collect()
    started = time.perf_counter()
    answer = function(graph, **options, backend=backend)
    return list(answer) if isinstance(answer, Iterator) else answer, time.perf_counter() - started


def _agree(function, graph, bsp, networkx):
    if function is nx.community.louvain_communities:
        return nx.community.modularity(graph, bsp) >= 0.99 * nx.community.modularity(graph, networkx)
    if isinstance(bsp, dict):
        return bsp.keys() == networkx.keys() and np.allclose([bsp[n] for n in networkx], [*networkx.values()], atol=0)
    return bsp == networkx
