"""Counting matches, with the graph loaded. HPRD and wiki-Vote are taken from the folder BSP_TEST_DATA."""

import json
import os
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

import bsp
from benchmarks import graphs, measure
from benchmarks.report import Row, amount
from bsp.algorithms import match
from bsp.algorithms.matching import read_pattern

GRAPHS = "hprd", "wiki-Vote", "kron16"
SHAPES = {
    "4-cycle": "(a)--(b)--(c)--(d)--(a)",
    "diamond": "(a)--(b)--(c)--(d)--(a)--(c)",
    "4-clique": "(a)--(b)--(c)--(d)--(a)--(c), (b)--(d)",
}
CONDITIONS = {
    "rising-path": ("(a)-[x]->(b)-[y]->(c)", "x.ts < y.ts"),
    "rising-triangle": ("(a)-[x]->(b)-[y]->(c)-[z]->(a)", "x.ts < y.ts and y.ts < z.ts"),
}
MEMORY_SHAPE = "(a)--(b)--(c)--(a), (c)--(d)--(e)"
"""Its partial matches must travel, and are far too many to keep."""
SLOW = 5
"""A peer that takes this many seconds runs once."""


def compare(setup):
    data = Path(os.environ.get("BSP_TEST_DATA", ""))
    for name in setup.graphs or GRAPHS:
        published = {"hprd": data / "hprd" / "HPRD.graph", "wiki-Vote": data / "snap" / "wiki-Vote.txt"}
        path = published.get(name) or graphs.provide(name, setup.folder)
        if not path.exists():
            print(f"{name} is left out: set BSP_TEST_DATA to a folder that has {path}", file=sys.stderr)
            continue
        yield from _on_graph(setup, name, path)
        if name != "hprd":
            yield from _with_conditions(setup, name, path)
        if name == "wiki-Vote" and (not setup.patterns or "memory" in setup.patterns):
            yield _memory(setup, name, path)


def _on_graph(setup, name, path):
    if labelled := name == "hprd":
        files = {file.stem.rpartition("_")[2]: file for file in path.with_name("queries").iterdir()}
        patterns = {f"query-{key}": (read_pattern(file=files[key]), files[key]) for key in sorted(files, key=int)}
    else:
        patterns = {shape: (read_pattern(text), shape) for shape, text in SHAPES.items()}
    libraries = ["igraph", *["igraph-lad"] * labelled, "duckdb"]
    with bsp.read(path) as graph:
        for title, (pattern, theirs) in patterns.items():
            if setup.patterns and title not in setup.patterns:
                continue
            count = match(graph, pattern, count=True, unique=not labelled)  # also compiles, and ranks the vertices
            ours = statistics.median(_seconds(graph, pattern, unique=not labelled) for _ in range(setup.rounds))
            for library in [library for library in libraries if not setup.peers or library in setup.peers]:
                command = measure.peer("matching_peers", library, path, theirs, setup.patience)
                yield _against(setup, Row(f"{name}, {title} ({count:,})", library, ours, None), command, count)


def _with_conditions(setup, name, path):
    """On the directed graph, whose edges get random times."""
    sources, targets = np.loadtxt(path, int).T
    times = np.random.default_rng(1).integers(0, 1000, len(sources))
    edges, file = pa.table({"source": sources, "target": targets, "ts": times}), setup.scratch / "timed.parquet"
    parquet.write_table(edges, file)
    with bsp.read(file, edge_columns=["ts"]) as graph:
        for title, (pattern, having) in CONDITIONS.items():
            if (not setup.patterns or title in setup.patterns) and (not setup.peers or "duckdb" in setup.peers):
                count = match(graph, pattern, having=having, count=True)
                ours = statistics.median(_seconds(graph, pattern, having=having) for _ in range(setup.rounds))
                command = measure.peer("matching_peers", "duckdb", file, title, setup.patience)
                yield _against(setup, Row(f"{name}, {title} ({count:,})", "duckdb", ours, None), command, count)


def _seconds(graph, pattern, **options):
    started = time.perf_counter()
    match(graph, pattern, count=True, **options)
    return time.perf_counter() - started


def _against(setup, row, command, count):
    times = []
    while len(times) < setup.rounds and sum(times[:1]) < SLOW:
        done = subprocess.run(list(map(str, command)), env=measure.ENVIRONMENT, capture_output=True, text=True)
        if done.returncode == -signal.SIGPROF:
            return *row.cells()[:3], f"over {amount(setup.patience, 's')}", f"over {setup.patience // row.ours:,.0f}x"
        if "OutOfMemory" in done.stderr:
            return *row.cells()[:3], "out of memory", ""
        if done.returncode:
            raise SystemExit(done.stderr[-2000:])
        answer = json.loads(done.stdout.splitlines()[-1])
        measure.require(answer["count"] == count, f"{row.peer} counts {answer['count']:,} for {row.work}")
        times.append(answer["seconds"])
    return row._replace(theirs=statistics.median(times))


def _memory(setup, name, path):
    answer = setup.scratch / "count.txt"
    peak = measure.peak_bytes([*measure.BSP, "match", path, "--pattern", MEMORY_SHAPE, "--count", "-o", answer])
    return f"{name}, peak memory for {int(answer.read_text()):,} matches", "", amount(peak, "bytes"), "", ""
