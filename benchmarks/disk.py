"""Graphs that are larger than the memory that they are given."""

import json
import os
import statistics
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import graphs, measure

HEADER = "work", "--memory", "seconds", "with the input dropped from the cache", "peak memory", "a superstep"
BUDGETS = {"kron24": "1.2G", "graph500-26": "4.6G"}
UPDATES = 10


def compare(setup):
    for name in setup.graphs or BUDGETS:
        budget = BUDGETS.get(name, "1G")
        if name.startswith("graph500-"):
            path = _in_parts(int(name.rpartition("-")[2]), setup.folder)
            yield _row(setup, f"PageRank, {UPDATES} updates", name, path, budget, "pagerank", "--iterations", UPDATES)
            measure.require(abs(_result(setup)["rank"].mean() - 1) < 1e-9, "the ranks do not average 1")
            yield _row(setup, "wcc", name, path, budget, "wcc")
            _check_components(path, _result(setup))
        else:
            path = graphs.provide(name, setup.folder)
            yield _row(setup, "PageRank", name, path, None, "pagerank")
            expected = _result(setup)
            yield _row(setup, "PageRank", name, path, budget, "pagerank")
            measure.require(_result(setup).equals(expected), "the ranks differ from those made in memory")


def _row(setup, work, name, path, budget, *arguments):
    stats = setup.scratch / "stats.json"
    command = [*measure.BSP, *arguments, path, "-o", setup.scratch / "result.parquet", "--stats", stats]
    command += ["--memory", budget] * bool(budget)
    _drop_from_cache(path)
    cold, _ = measure.watched(command)
    seconds, peak = measure.watched(command)
    step = statistics.median(step["seconds"] for step in json.loads(stats.read_text())["supersteps"])
    step = f"{1000 * step:.0f} ms" if "pagerank" in arguments else ""
    return f"{work}, {name}", budget or "", f"{seconds:.1f}", f"{cold:.1f}", f"{peak / 1e9:.2f} GB", step


def _result(setup):
    return pl.read_parquet(setup.scratch / "result.parquet")


def _drop_from_cache(path):
    for file in path.iterdir() if path.is_dir() else [path]:
        with file.open("rb") as opened:
            os.fsync(opened.fileno())
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _in_parts(scale, folder):
    """As Graph500's generator leaves them: unsorted, with loops and repeats."""
    if not (path := Path(folder, f"graph500-{scale}")).exists():
        (partial := path.with_suffix(".partial")).mkdir(exist_ok=True)
        for part, (sources, targets) in enumerate(graphs.kron(scale, np.random.default_rng(1))):
            edges = pl.DataFrame({"source": sources, "target": targets}).cast(pl.Int32)
            edges.write_parquet(partial / f"part-{part:05}.parquet", compression="snappy", row_group_size=1 << 20)
        partial.rename(path)
    return path


def _check_components(path, result):
    """Each edge of some parts joins equal labels, and each label is its component's least id."""
    ids, components = result["id"].to_numpy(), result["component"].to_numpy()
    (labels := np.full(ids[-1] + 1, -1))[ids] = components
    measure.require((components <= ids).all() and (labels[components] == components).all(), "a label is not least")
    for part in sorted(path.iterdir())[::16]:
        edges = pl.read_parquet(part)
        measure.require((labels[edges["source"]] == labels[edges["target"]]).all(), "an edge joins two components")
