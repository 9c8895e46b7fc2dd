"""A minimum spanning forest of a loaded graph, against the fastest of igraph, NetworKit and SciPy."""

import statistics

from benchmarks import graphs, measure
from benchmarks.report import Row

GRAPHS = "web20", "kron20", "road20"


def compare(setup):
    _run("bsp", graphs.provide("kron12", setup.scratch))  # compiles
    peers = [library for library in ("igraph", "networkit", "scipy") if library in (setup.peers or [library])]
    for name in setup.graphs or GRAPHS:
        path = graphs.provide(name, setup.folder)
        turns = [{library: _run(library, path) for library in ("bsp", *peers)} for _ in range(setup.rounds)]
        for library in peers:
            measure.require(turns[0][library]["answer"] == turns[0]["bsp"]["answer"], f"on {name}, by {library}")
        seconds = {library: statistics.median(turn[library]["seconds"] for turn in turns) for library in turns[0]}
        fastest = min(peers, key=seconds.get)
        yield Row(f"spanning-forest, {name}", fastest, seconds["bsp"], seconds[fastest])


def _run(library, path):
    return measure.reported(measure.peer("forest_peers", library, path))
