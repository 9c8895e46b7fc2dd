"""What is charged to the memory budget, what gives way, and the real peaks of processes."""

import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bsp
from bsp import algorithms
from bsp.graph.budget.ledger import Ledger
from bsp.runtime import machine

MB = 1 << 20
VERTICES, EDGES = 300_000, 3_000_000
RING = [(0, 1), (1, 2), (2, 0)]


def test_memory_is_charged_once_and_until_its_last_holder_goes():
    ledger, numbers = Ledger(), np.zeros(MB, np.uint8)
    view, shared = numbers[5:], bsp.to_arrow(numbers)
    ledger.add([view, {"column": shared}])
    assert ledger.total == MB
    del numbers, view
    assert ledger.total == MB
    del shared
    assert ledger.total == 0


def test_an_array_is_refused_while_another_takes_its_room():
    async def program(peer):
        first = peer.partition.empty(60 * MB, np.uint8, "the first")
        with pytest.raises(bsp.BspError, match=r"the second would need at least 31\dM .* the budget is 300M"):
            peer.partition.empty(60 * MB, np.uint8, "the second")
        del first
        return len(peer.partition.empty(60 * MB, np.uint8, "the third"))

    with bsp.read(RING, inline=True, memory="300M") as graph:
        assert graph.run_peers(program) == [60 * MB]


def test_what_was_used_longest_ago_gives_way():
    def large(edges, name):
        return np.full(40 * MB, np.random.default_rng().random(), np.uint8), time.perf_counter_ns()

    async def program(peer):
        def built_at(name):
            return peer.partition.edges.derived(large, name)[1]

        older, newer = built_at("older"), built_at("newer")
        assert (built_at("older"), built_at("newer")) == (older, newer)
        peer.partition.empty(40 * MB, np.uint8, "more")
        return built_at("newer") == newer, built_at("older") == older

    with bsp.read(RING, inline=True, memory="300M") as graph:
        assert graph.run_peers(program) == [(True, False)]


def test_edges_that_one_peer_has_lost_are_built_again_by_all():
    async def program(peer):
        before = await peer.partition.in_edges()
        assert await peer.partition.in_edges() is before
        if peer.index:
            peer.partition.edges._cache.evict("in-edges")
        after = await peer.partition.in_edges()
        return after is not before and after.targets.tolist() == before.targets.tolist()

    with bsp.read(RING, inline=True, partitions=2) as graph:
        assert graph.run_peers(program) == [True, True]


def test_results_count_for_as_long_as_they_are_kept():
    async def wide(peer):
        return {"values": np.zeros((peer.partition.size, 3 * MB))}

    async def room(peer):
        peer.partition.require_memory(50 * MB, "more")

    with bsp.read(RING, inline=True, memory="300M") as graph:
        result = graph.compute(wide)
        with pytest.raises(bsp.BspError, match="more would need"):
            graph.run_peers(room)
        del result
        graph.run_peers(room)


@pytest.mark.parametrize(("edges", "partitions"), [(10, 1), (50_000, 1), (130_000, 2), (1_200_000, 6)])
def test_a_small_input_gets_fewer_partitions(monkeypatch, tmp_path, edges, partitions):
    monkeypatch.setattr("bsp.runtime.inline.usable_cpus", lambda: 16)
    table = pl.DataFrame({"source": np.full(edges, 10_000), "target": np.full(edges, 20_000)})
    table.write_csv(tmp_path / "edges.csv")
    for given in table, tmp_path / "edges.csv":
        with bsp.read(given, inline=True) as graph:
            assert graph.partitions == partitions


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A graph with some locality: with numbers and weights, with addresses as ids, and with a note on each edge."""
    folder, random = tmp_path_factory.mktemp("peaks"), np.random.default_rng(0)
    sources = random.integers(0, VERTICES, EDGES)
    targets = (
        sources + (5 * random.pareto(0.5, EDGES)).astype(int) % VERTICES * random.choice([-1, 1], EDGES)
    ) % VERTICES
    edges = pl.DataFrame({"source": sources, "target": targets, "weight": random.integers(1, 256, EDGES) / 1})
    addresses = (
        pl.format("https://example.org/some/long/path/page-{}.html", end).alias(end) for end in edges.columns[:2]
    )
    edges.write_parquet(folder / "numbers.parquet")
    edges.select("source", target=VERTICES + pl.col("target")).write_parquet(folder / "sides.parquet")
    edges.select(addresses).write_parquet(folder / "addresses.parquet")
    edges.with_columns(note=pl.format("a note of its own, number {}", pl.int_range(EDGES))).write_parquet(
        folder / "notes.parquet"
    )
    pl.DataFrame({"id": np.arange(VERTICES), "label": np.arange(VERTICES) % 7}).write_csv(folder / "labels.csv")
    return folder


def command(name, options="", graph="numbers", output="-o rows.parquet"):
    return f"-m bsp {name} {graph}.parquet {options} {output} --inline --partitions 2 --memory".split()


def call(graph, statement, options=""):
    opening = f"graph = bsp.read('{graph}.parquet', inline=True, partitions=2, memory=sys.argv[1], {options})"
    return ["-c", f"import bsp, sys; {opening}; {statement}"]


JOBS = {
    "betweenness": command("betweenness", "--samples 16"),
    "bfs": command("bfs", "--source 0 --parents"),
    "bipartite_matching": command("bipartite-matching", graph="sides"),
    "cdlp": command("cdlp", "--iterations 2"),
    "closeness": command("closeness", "--samples 64"),
    "degrees": command("degrees"),
    "distances": command("distances", "--source 0 --source 9000 --source 20000 --source 30000"),
    "info": command("info", output=""),
    "kcore": command("kcore"),
    "largest_component": command("largest-component"),
    "lcc": command("lcc"),
    "leiden": command("leiden"),
    "match": command("match", "--pattern (a)-->(b)-->(c)-->(a) --count", output=""),
    "modularity": command("modularity", "--column labels.csv", output=""),
    "pagerank": command("pagerank", "--iterations 3"),
    "route": command("route", "--source 0 --target 9000"),
    "save": command("save", "--simple --undirected --overwrite", output="-o saved.bsp"),
    "scc": command("scc"),
    "similarity": command("similarity", "--per-vertex 10"),
    "simulate": command("simulate", "--pattern (a)-->(b)-->(a)"),
    "spanning_forest": command("spanning-forest"),
    "sssp": command("sssp", "--source 0"),
    "triangles": command("triangles"),
    "walks": command("walks", "--length 20"),
    "wcc": command("wcc"),
    "walks on addresses": command("walks", "--length 40", "addresses", "-o rows.tsv"),
    "links to addresses": call("addresses", "graph.vertices.with_links().write('rows.tsv')"),
    "unique texts": call("notes", "", "edge_columns=['note']"),
    "value counts": call("addresses", "graph.edges['target'].value_counts()"),
    "kept edges": call("addresses", "graph.edges.keep()"),
}


def peak_of(folder, words, budget):
    """The most memory that the process had of its own, and whether it was refused."""
    with (folder / "said").open("w") as said:
        process = subprocess.Popen([sys.executable, *words, f"{budget}M"], cwd=folder, stdout=said, stderr=said)
    peak = 0
    while process.poll() is None:
        found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak = max(peak, int(found[1]) // 1024 if found else 0)
        time.sleep(0.002)
    assert process.returncode == 0 or "would need" in (folder / "said").read_text()
    return peak, process.returncode != 0


def test_every_command_has_a_job():
    assert JOBS.keys() >= {*algorithms.__all__, "info", "save"}


@pytest.mark.skipif(not machine.PROC.exists(), reason="the peaks are read from /proc")
@pytest.mark.parametrize("job", JOBS)
def test_a_job_keeps_its_budget_or_is_refused(folder, job):
    _, is_refused = peak_of(folder, JOBS[job], 4000)  # it also compiles
    assert not is_refused
    for budget in 320, 420:
        peak, _ = peak_of(folder, JOBS[job], budget)
        if peak > 1.1 * budget:  # edges on disk have kernels of their own, and the compiler is outside the budget
            peak, _ = peak_of(folder, JOBS[job], budget)
        assert 50 < peak <= 1.1 * budget
