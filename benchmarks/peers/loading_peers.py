"""Loads files again and again in one process, and prints each one's counts and seconds. The first turn warms up.

loading_peers.py LIBRARY ROUNDS FILE...
"""

import contextlib
import functools
import json
import sys
import time

import psutil


@functools.cache
def _actors():
    from bsp.api.runs.context import GraphContext, RunOptions
    from bsp.io.inputs import Inputs
    from bsp.io.remembered import Reading
    from bsp.runtime.group import Group

    return GraphContext(Group(), Inputs(), Reading(), RunOptions())


def with_bsp(path):
    """All that `bsp.read` does, from guessing the layout to the routes between partitions, but start the actors."""
    from bsp.api.graphs.sources import graph_source, load
    from bsp.graph.partition_data import PartitionSummary
    from bsp.io.reading.options import Options

    source, _ = graph_source(path, None, Options(), copy=False)
    kept, _ = load(_actors(), source)
    sizes = list(map(PartitionSummary._make, kept.results))
    return sum(size.vertices for size in sizes), sum(size.edges for size in sizes)


def with_polars(path):
    """Text ids are dictionary-encoded as they are read. Unlike bsp's, they are left unsorted."""
    import numpy as np
    import polars as pl
    from scipy import sparse

    ids = pl.Int32 if path.endswith(".quoted-integers") else pl.Categorical(pl.Categories.random())
    dialect = {"separator": "\t", "has_header": False, "quote_char": None} if path.endswith(".urls") else {}
    edges = pl.read_csv(path, schema={"source": ids, "target": ids}, **dialect)
    codes = edges.select(pl.all().to_physical())
    sources, targets = (column.to_numpy().view(np.int32) for column in codes)
    count = int(max(sources.max(), targets.max())) + 1
    matrix = sparse.csr_array((np.ones(len(sources), np.float32), (sources, targets)), (count, count))
    return count, matrix.nnz


def _cpu_seconds():
    """Of this process and its descendants. Unlike the time on the clock, this changes little on a busy machine."""
    total = 0
    for process in psutil.Process(), *psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:2])
    return total


def main(library, rounds, *paths):
    load = {"bsp": with_bsp, "polars": with_polars}[library]
    loads = {path: {"seconds": [], "cpu": []} for path in paths}
    for turn in range(1 + int(rounds)):
        for path, record in loads.items():
            cpu, started = _cpu_seconds(), time.perf_counter()
            record["vertices"], record["edges"] = load(path)
            if turn:
                record["seconds"].append(time.perf_counter() - started)
                record["cpu"].append(_cpu_seconds() - cpu)
    print(json.dumps(list(loads.values())))


main(*sys.argv[1:])
