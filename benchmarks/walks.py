"""Random walks from every vertex of a loaded graph, in millions of steps a second."""

import statistics

from benchmarks import graphs, measure

GRAPHS = "web20", "kron20"
KINDS = "uniform", "weighted", "node2vec", "igraph", "undirected", "undirected inline", "ensmallen"
HEADER = "graph", "uniform", "weighted", "node2vec, p = 2 and q = 0.5", "igraph, uniform", *KINDS[4:]


def compare(setup):
    for kind in KINDS:
        _run(kind, graphs.provide("kron12", setup.scratch))  # compiles
    for name in setup.graphs or GRAPHS:
        path = graphs.provide(name, setup.folder)
        turns = [[_run(kind, path) for kind in KINDS] for _ in range(setup.rounds)]
        yield name, *(f"{statistics.median(rates) / 1e6:.3g}" for rates in zip(*turns, strict=True))


def _run(kind, path):
    return measure.reported(measure.peer("walk_peers", kind, path))
