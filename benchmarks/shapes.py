"""Each algorithm on graphs of unlike shapes: seconds through the command line / through the library.

The first is a whole process, from file to file. The second is the algorithm's first run on a loaded graph.
"""

import inspect
import time

import numpy as np
import polars as pl

import bsp
from benchmarks import graphs, measure
from benchmarks.peers.edge_list import read_edges
from bsp import algorithms

ALGORITHMS = "pagerank", "wcc", "scc", "bfs", "sssp", "kcore", "triangles", "lcc", "cdlp"
HEADER = "graph", "edges", "loading", *ALGORITHMS
SEED = 2


def shapes(folder):
    """Each shape's name, and its columns: sources, targets and perhaps weights."""
    random = np.random.default_rng(SEED)
    sources, targets, count = read_edges(graphs.provide("web20", folder, SEED))
    yield "web", (sources, targets)
    yield "weighted", (sources, targets, random.integers(1, 256, len(sources)))
    order, names = random.permutation(len(sources)), random.permutation(count)
    yield "unsorted rows", (sources[order], targets[order])
    yield "shuffled ids", (names[sources], names[targets])
    yield "text ids", ["page/" + pl.Series(ends).cast(pl.String) for ends in (sources, targets)]
    yield "kron", read_edges(graphs.provide("kron20", folder, SEED))[:2]
    spokes, hub = np.arange(1, 4 * count), np.zeros(4 * count - 1, int)
    yield "one hub", (np.append(hub, spokes), np.append(spokes, hub))
    yield "road", read_edges(graphs.provide("road20", folder, SEED))[:2]
    yield "path", (np.arange(count), np.arange(count) + 1)
    yield "shuffled path", (names[: count // 64], names[1 : count // 64 + 1])
    yield "small", read_edges(graphs.provide("kron10", folder, SEED))[:2]


def compare(setup):
    path = setup.scratch / "shape.txt"
    for name, columns in shapes(setup.folder):
        if not setup.graphs or name in setup.graphs:
            pl.DataFrame(dict(zip("stw", columns, strict=False))).write_csv(path, separator=" ", include_header=False)
            # On a path the first vertex reaches furthest. Elsewhere it may reach nothing, so start from a hub.
            source = columns[0][0] if "path" in name else pl.Series(columns[0]).mode().min()
            times = [_both_ways(setup, path, algorithm, str(source)) for algorithm in ALGORITHMS]
            cells = [f"{command:.1f} / {library:.2f}" for _, command, library in times]
            yield name, f"{len(columns[0]):,}", f"{min(loading for loading, _, _ in times):.2f}", *cells


def _both_ways(setup, path, name, source):
    algorithm = getattr(algorithms, name)
    options = {"source": source} if "source" in inspect.signature(algorithm).parameters else {}
    times = []
    for _ in range(min(setup.rounds, 2)):  # the first may compile
        with bsp.read(path) as graph:
            started = time.perf_counter()
            result = algorithm(graph, **options)
            times.append(time.perf_counter() - started)
            answer = pl.from_arrow(result.to_arrow())
    output = setup.scratch / "shape.tsv"
    flags = [f"--{option}={value}" for option, value in options.items()]
    seconds, _ = measure.run([*measure.BSP, name, path, *flags, "-o", output])
    written = pl.read_csv(output, separator="\t", schema=answer.schema)
    measure.require(written.equals(answer), f"{name} through the command line and the library")
    return graph.load_seconds, seconds, min(times)
