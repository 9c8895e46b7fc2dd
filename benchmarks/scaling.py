"""Memory, traffic and time of PageRank as the partitions and the graph grow."""

import json
import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np

import bsp
from benchmarks import measure
from bsp.algorithms import pagerank

PARTITIONS = {"kron22": (2, 4, 8, 16), "web22": (2,), "web24": (2,)}
UPDATES, BARRIERS = 20, 100
COLUMNS = {
    "bytes per edge": ".1f",
    "driver, MB": ".0f",
    "MB sent per superstep": ".1f",
    "barrier, ms": ".1f",
    "superstep, ns per edge": ".2f",
    "whole run, ns per edge": ".0f",
    "peers' CPU, ns per edge": ".0f",
}
HEADER = "graph", "partitions", *COLUMNS
_TINY_GRAPH = Path(__file__).parents[1] / "examples" / "ten_pages.txt"


def compare(setup):
    from benchmarks import graphs  # imports Polars, which would count as the driver's memory

    def command(path, partitions):
        return sys.executable, "-m", __name__, path, partitions, setup.scratch / "ranks"

    measure.run(command(_TINY_GRAPH, 2))  # compiling must not count in what an idle peer takes
    for name in setup.graphs or PARTITIONS:
        path = graphs.provide(name, setup.folder)
        for partitions in PARTITIONS.get(name, PARTITIONS["kron22"]):
            rounds = zip(*(measure.reported(command(path, partitions)) for _ in range(setup.rounds)), strict=True)
            yield name, partitions, *map(format, map(statistics.median_low, rounds), COLUMNS.values())


def _one_run(path, partitions, output):
    """The values of `COLUMNS`. What the peers take for a tiny graph is not counted against the edges."""
    with bsp.read(_TINY_GRAPH, partitions=partitions) as graph:
        pagerank(graph, iterations=1).write(output, overwrite=True)
        idle = np.median(_usage_by_actor(graph), axis=0)
        barrier = graph.run_peers(_barrier_seconds)[0]
    started = time.perf_counter()
    with bsp.read(path, partitions=partitions) as graph:
        result = pagerank(graph, iterations=UPDATES)
        result.write(output, overwrite=True)
        seconds = time.perf_counter() - started
        peaks, cpu_seconds = (_usage_by_actor(graph) - idle).T
        total = result["rank"].summary().sum
    measure.require(abs(total / graph.num_vertices - 1) < 1e-6, "the ranks do not average 1")
    return (
        sum(peaks) / graph.num_edges,
        measure.resident_peak() / 1e6,
        statistics.median(step.bytes for step in result.history) / 1e6,
        barrier * 1e3,
        statistics.median(step.seconds for step in result.history) * 1e9 / graph.num_edges,
        seconds * 1e9 / graph.num_edges,
        sum(cpu_seconds) * 1e9 / graph.num_edges,
    )


def _usage_by_actor(graph):
    return np.array(list(dict(graph.run_peers(_usage)).values()))


async def _usage(peer):
    return os.getpid(), (measure.resident_peak(), time.process_time())


async def _barrier_seconds(peer):
    """With a small message from every peer to every other."""
    times = []
    for _ in range(BARRIERS):
        started = time.perf_counter()
        await peer.all_gather(0)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


if __name__ == "__main__":
    print(json.dumps(_one_run(sys.argv[1], int(sys.argv[2]), sys.argv[3])))
