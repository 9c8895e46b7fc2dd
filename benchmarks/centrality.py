"""Betweenness and closeness on a graph that is loaded on Ray, against the faster of igraph and NetworKit."""

import statistics

import numpy as np

from benchmarks import graphs, measure
from benchmarks.report import Row

GRAPHS = "web20", "kron20", "road18", "web10", "road10"
"""Name cnr-2000, as an edge list, with `--graphs`. A name that ends in `+weights` gets weights from 1 to 255."""
SOURCES, EXACT_UP_TO = 64, 5_000
SLOW_SECONDS = 10
"""A library that took longer than this takes no further turn."""


def compare(setup):
    libraries = ["bsp", *(name for name in ("igraph", "networkit") if name in (setup.peers or [name]))]
    for name in setup.graphs or GRAPHS:
        path, weighted = graphs.provide(name.removesuffix("+weights"), setup.folder), name.endswith("+weights")
        with path.open() as lines:
            exact = all(int(word) < EXACT_UP_TO for line in lines for word in line.split())
        times = {library: [] for library in libraries}
        for _ in range(setup.rounds):
            for library, turns in times.items():
                if not turns or sum(turns[0].values()) < SLOW_SECONDS:
                    words = path, setup.scratch / f"{library}.npz", 0 if exact else SOURCES, *["weighted"] * weighted
                    turns.append(measure.reported(measure.peer("centrality_peers", library, *words)))
        answers = {library: np.load(setup.scratch / f"{library}.npz") for library in libraries}
        for algorithm in ("betweenness", "closeness"):
            for library in (library for library in libraries[1:] if algorithm in answers[library]):
                agreed = np.allclose(answers["bsp"][algorithm], answers[library][algorithm], rtol=1e-8, atol=1e-8)
                measure.require(agreed, f"{algorithm} on {name}, by {library}")
            medians = {library: statistics.median(t[algorithm] for t in turns) for library, turns in times.items()}
            ours, fastest = medians.pop("bsp"), min(medians, key=medians.get)
            yield Row(
                f"{algorithm}, {name}, {'exact' if exact else f'{SOURCES} sources'}", fastest, ours, medians[fastest]
            )
