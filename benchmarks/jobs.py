"""Whole jobs, and what deriving and saving cost, inline."""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

import bsp
from benchmarks import graphs, measure
from benchmarks.report import Row
from bsp.algorithms import pagerank

CRAWL, LARGE, PAIRS = "cnr.txt", "web22", 2_000_000
EXAMPLES = Path(__file__).parents[1] / "examples"


def compare(setup):
    for name in setup.graphs or (CRAWL, "pairs", LARGE):
        if name == "pairs":
            yield _job(setup, "clusters", f"{PAIRS:,} pairs", _pairs(setup.folder), "igraph and Polars")
        elif name == LARGE:
            yield from _against_text(setup, name, graphs.provide(name, setup.folder))
        else:
            yield _job(setup, "core", name, graphs.provide(name, setup.folder), "igraph")


def _job(setup, job, name, path, peer):
    ours, theirs = setup.scratch / "bsp.parquet", setup.scratch / "igraph.parquet"
    commands = {"igraph": measure.peer("job_peers", f"{job}_with_igraph", path, theirs)}
    example = [sys.executable, EXAMPLES / "record_clusters.py", path, ours]
    commands["bsp"] = example if job == "clusters" else measure.peer("job_peers", "core_with_bsp", path, ours)
    measure.run(commands["bsp"])
    seconds = measure.in_turns(commands, setup.rounds)
    one, other = (pl.read_parquet(table).sort("id") for table in (ours, theirs))
    for column in one.columns:
        if one[column].dtype.is_float():
            measure.require(np.allclose(one[column], other[column], rtol=1e-4), column)
        elif column in ("sure", "likely"):  # igraph numbers its clusters
            both = pl.DataFrame({"ours": one[column], "theirs": other[column]})
            measure.require(both.n_unique() == one[column].n_unique() == other[column].n_unique(), column)
        else:
            measure.require((one[column] == other[column]).all(), column)
    work = "the ranked core of" if job == "core" else "clusters at two thresholds of"
    return Row(f"{work} {name}, file to file", peer, seconds["bsp"], seconds["igraph"])


def _pairs(folder):
    """Candidate pairs, each within a block of about eight records, whose keys are random text."""
    if not (path := Path(folder, "pairs.parquet")).exists():
        random = np.random.default_rng(1)
        keys = "rec-" + pl.Series(random.integers(0, 2**40, PAIRS * 3 // 4)).cast(pl.String)
        left = random.integers(0, len(keys), PAIRS)
        right = (left // 8 * 8 + random.integers(0, 8, PAIRS)).clip(max=len(keys) - 1)
        pl.DataFrame({"left": keys[left], "right": keys[right], "score": random.random(PAIRS)}).write_parquet(path)
    return path


def _against_text(setup, name, path):
    def median(action):
        times = []
        for _ in range(setup.rounds + 1):  # the first loads compiled code
            started = time.perf_counter()
            with action():
                times.append(time.perf_counter() - started)
        return statistics.median(times[1:])

    def first_update(source):
        pagerank(graph := bsp.read(source, inline=True), iterations=1)
        return graph

    loading = median(lambda: bsp.read(path, inline=True))
    with bsp.read(path, inline=True) as graph:
        random, count = np.random.default_rng(1), graph.num_edges // 200
        removed = graph.edges.to_arrow().take(random.choice(graph.num_edges, count, replace=False))
        added = random.integers(0, graph.num_vertices * 101 // 100, (count, 2))
        for work, action in {
            "filter_edges": lambda: graph.filter_edges("source < target"),
            "with_edges, 1% of them": lambda: graph.with_edges(add=added, remove=removed),
        }.items():
            yield Row(f"{work}, {name}", "loading its text", median(action), loading)
        graph.save(saved := setup.scratch / "graph.bsp")
    seconds = [median(lambda source=source: first_update(source)) for source in (saved, path)]
    yield Row(f"opening to PageRank's first update, saved {name}", "from its text", *seconds)
