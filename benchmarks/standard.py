"""The first run of each standard algorithm after loading, against the fastest peer."""

import statistics

import numpy as np

from benchmarks import graphs, measure
from benchmarks.report import Row

ALGORITHMS = "wcc", "bfs", "sssp", "scc", "kcore", "triangles", "lcc"
UNLIKE = "cdlp"
"""NetworKit's label propagation is asynchronous and skips settled vertices, so the answers cannot be compared."""
GRAPHS = "web22", "kron20", "road22"
TAKING_TURNS = "bsp", "scipy"
"""These run in every round. The others take minutes to load a graph, and run once."""


def compare(setup, repeats=0, default_graphs=GRAPHS):
    _run(setup, "bsp", graphs.provide("kron12", setup.scratch), (*ALGORITHMS, UNLIKE))  # compiles
    ratios = []
    for name in setup.graphs or default_graphs:
        # A road network is reported apart: thousands of barriers decide its searches.
        algorithms = ("bfs", "sssp") if name.startswith("road") else ALGORITHMS
        rows = list(_on_graph(setup, name, (*algorithms, *[UNLIKE] * (name == "kron20")), repeats))
        ratios += [
            row.theirs / row.ours for row in rows if algorithms == ALGORITHMS and not row.work.startswith(UNLIKE)
        ]
        yield from rows
    if ratios:
        yield (
            "geometric mean, without roads and cdlp",
            "the fastest",
            "",
            "",
            f"{statistics.geometric_mean(ratios):.2f}x",
        )


def _on_graph(setup, name, algorithms, repeats):
    path = graphs.provide(name, setup.folder)
    times = {
        library: []
        for library in ("bsp", "scipy", "igraph", "networkit")
        if library in ("bsp", *(setup.peers or [library]))
    }
    for turn in range(setup.rounds):
        for library in times.keys() if not turn else [library for library in times if library in TAKING_TURNS]:
            times[library].append(_run(setup, library, path, algorithms, repeats))
    answers = {library: np.load(setup.scratch / f"{library}.npz") for library in times}
    for algorithm in algorithms:
        medians = {
            library: statistics.median(turn[algorithm] for turn in turns)
            for library, turns in times.items()
            if algorithm in turns[0]
        }
        ours = medians.pop("bsp")
        for library in medians if algorithm != UNLIKE else ():
            agreed = np.allclose(answers["bsp"][algorithm], answers[library][algorithm], rtol=1e-9, atol=0)
            measure.require(agreed, f"{algorithm} on {name}, by {library}")
        if medians:
            fastest = min(medians, key=medians.get)
            yield Row(f"{algorithm}, {name}", fastest, ours, medians[fastest])


def _run(setup, library, path, algorithms, repeats=0):
    return measure.reported(
        measure.peer("algorithm_peers", library, path, setup.scratch / f"{library}.npz", repeats, *algorithms)
    )
