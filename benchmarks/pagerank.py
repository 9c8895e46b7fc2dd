"""PageRank from file to file, each superstep, and peak memory."""

import json
import re
import statistics
from collections import defaultdict

import numpy as np
import polars as pl

from benchmarks import graphs, measure
from benchmarks.report import Row

GRAPHS = "web22", "kron22", "kron23", "web20"
SLOW_PEERS = "igraph", "networkit", "graphx"
"""These run once: they are too far behind for noise to matter."""
WEIGHED_ON = {
    "web22": ("scipy", "graphblas"),
    "web20": (),
    "kron22": (),
    "kron23": (),
}
"""Whose peak memory is measured, on the default graphs. It takes a run of its own."""


def compare(setup):
    for name in setup.graphs or GRAPHS:
        yield from _on_graph(setup, name, graphs.provide(name, setup.folder))


def _on_graph(setup, name, path):
    stats, ours = setup.scratch / "stats.json", setup.scratch / "bsp.tsv"
    command = [*measure.BSP, "pagerank", path, "-o", ours, "--stats", stats]
    measure.run(command)  # fills the caches of compiled code and of the file
    updates = len(json.loads(stats.read_text())["supersteps"]) - 1
    libraries = ["scipy", "graphblas", "igraph", "networkit", *["graphx"] * (setup.graphx and name == "web20")]
    peers = {
        library: measure.peer("pagerank_peers", library, path, setup.scratch / f"{library}.tsv", updates)
        for library in libraries
        if not setup.peers or library in setup.peers
    }

    whole, step = defaultdict(list), defaultdict(list)
    for turn in range(setup.rounds):
        ours.unlink()
        whole["bsp"].append(measure.run(command)[0])
        step["bsp"].append(statistics.median(s["seconds"] for s in json.loads(stats.read_text())["supersteps"]))
        for library, peer_command in peers.items():
            if not turn or library not in SLOW_PEERS:
                seconds, printed = measure.run(peer_command)
                whole[library].append(seconds)
                step[library].append(json.loads(printed.splitlines()[-1]))
                _check(ours, setup.scratch / f"{library}.tsv", library)
        if setup.gap:
            step["GAP pr_spmv"].append(_gap_step(setup, path))

    for work, times in ((f"PageRank, file to file, {name}", whole), (f"one PageRank superstep, {name}", step)):
        for library in [library for library in times if library != "bsp" and times[library][0]]:
            yield Row(work, library, statistics.median(times["bsp"]), statistics.median(times[library]))
    weighed = [library for library in peers if library in WEIGHED_ON.get(name, peers)]
    our_peak = measure.peak_bytes(command) if weighed else 0
    for library in weighed:
        yield Row(f"PageRank, peak memory, {name}", library, our_peak, measure.peak_bytes(peers[library]), "bytes")


def _check(our_path, their_path, library):
    ours, theirs = (pl.read_csv(path, separator="\t")["rank"].to_numpy() for path in (our_path, their_path))
    # Stopping at a change of 1e-6 leaves an error of a few times that. GraphX approaches the limit by another path.
    tolerance = 1e-3 if library == "graphx" else 2e-5
    measure.require(np.allclose(ours, theirs, rtol=tolerance, atol=tolerance), f"{library} gives other ranks")
    their_path.unlink()


def _gap_step(setup, path, updates=20):
    """GAP's own timer, over a fixed number of its float32 updates, on its own binary format."""
    if not (binary := path.with_suffix(".sg")).exists():
        (edge_list := setup.scratch / f"{path.stem}.el").symlink_to(path.absolute())
        measure.run([setup.gap / "converter", "-f", edge_list, "-b", binary])
    printed = measure.run([setup.gap / "pr_spmv", "-f", binary, "-i", updates, "-t", 0, "-n", 3])[1]
    return statistics.median(map(float, re.findall(r"Trial Time:\s+(\S+)", printed))) / updates
