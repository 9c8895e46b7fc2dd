"""Communities of a loaded graph, against igraph's Leiden and NetworKit's PLM, and their modularity."""

import statistics

from benchmarks import graphs, measure
from benchmarks.report import HEADER as TIMES
from benchmarks.report import Row

GRAPHS = "web20", "kron20"
HEADER = *TIMES, "modularity", "with 16 partitions", "the peer's"


def compare(setup):
    _run("bsp", graphs.provide("kron12", setup.scratch))  # compiles
    peers = [library for library in ("igraph", "networkit") if library in (setup.peers or [library])]
    for name in setup.graphs or GRAPHS:
        path = graphs.provide(name, setup.folder)
        turns = [{library: _run(library, path) for library in ("bsp", *peers)} for _ in range(setup.rounds)]
        seconds, modularity = (
            {library: statistics.median(turn[library][figure] for turn in turns) for library in turns[0]}
            for figure in ("seconds", "modularity")
        )
        spread = _run("bsp", path, 16)["modularity"]
        for library in peers:
            scores = (f"{score:.4f}" for score in (modularity["bsp"], spread, modularity[library]))
            yield *Row(f"leiden, {name}", library, seconds["bsp"], seconds[library]).cells(), *scores


def _run(library, path, *options):
    return measure.reported(measure.peer("community_peers", library, path, *options))
