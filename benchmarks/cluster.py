"""Supersteps on three hosts beside one machine. The hosts are Linux namespaces on the same cores, which takes root."""

import contextlib
import json
import statistics
import tempfile
from pathlib import Path

from benchmarks import graphs, measure, report
from tests.cluster import hosts
from tests.cluster.harness import Cluster

HEADER = "what", "three hosts", "one machine, on Ray", "ratio"
DENSE, THIN = "kron20", "road20"
HOST_CPUS = 4


def compare(setup):
    if reason := hosts.unavailable_because():
        raise SystemExit(reason)
    names = setup.graphs or (DENSE, THIN)
    job = measure.peer("cluster_job", *(graphs.provide(name, setup.folder).resolve() for name in names))
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        contextlib.closing(Cluster(Path(folder), HOST_CPUS)) as cluster,
    ):
        cluster.start(workers=2)
        turns = [(_submitted(cluster, job), measure.reported(job)) for _ in range(setup.rounds)]
    there, here = (
        {key: statistics.median(turn[side][key] for turn in turns) for key in turns[0][0]} for side in (0, 1)
    )
    measure.require(abs(there["answer"] / here["answer"] - 1) < 1e-9, "the hosts give other ranks or depths")

    def row(title, key):
        return title, *(report.amount(side[key], "s") for side in (there, here)), f"{there[key] / here[key]:.2f}x"

    for partitions in 3, 12:
        yield row(f"a PageRank superstep on {names[0]}, {partitions} partitions", f"dense {partitions}")
    sizes = [f"{there[f'bytes {partitions}'] / 1e6:.1f} MB" for partitions in (12, 3)]
    yield (
        "its bytes on the network, 12 partitions over 3",
        " over ".join(sizes),
        "",
        f"{there['bytes 12'] / there['bytes 3']:.2f}x",
    )
    yield row(f"a superstep of bfs on {names[1]}, 3 partitions", "thin")
    yield row("opening a small graph on warm actors", "open")


def _submitted(cluster, job):
    done = cluster.submit(*job)
    if not (printed := [line for line in done.stdout.splitlines() if line.startswith("{")]):
        raise SystemExit(done.stdout + done.stderr)
    return json.loads(printed[-1])
