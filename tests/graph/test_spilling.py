import os
import re
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bsp
from bsp import thresholds
from bsp.algorithms import bfs, pagerank, triangles, wcc
from bsp.api.runs import programs
from bsp.graph.budget import memory, storage
from tests.graphs import PARTITION_COUNTS, multigraphs

EDGES, BUDGET = 24_000_000, 380 << 20


class Entering(bsp.VertexProgram):
    state = bsp.State(total=0.0)
    message = bsp.Sum(float)

    def compute(self, v, incoming):
        v.state.total += incoming
        if v.superstep < 2:
            v.send_to_in_neighbors(v.state.total + v.number / 7)
        v.vote_to_halt()


def spill_everything(patch):
    patch.setattr(memory, "ROW_BYTES", 2**50)
    patch.setattr(thresholds, "BATCHES_SHARE", 0)
    patch.setattr(thresholds, "LEAST_SPILL_FILE_BYTES", 256)
    patch.setattr(thresholds, "RANGE_EDGES", 5)
    patch.setattr(programs, "_COPIES_OF_A_ROW", 2**50)
    patch.setattr(thresholds, "ROWS_IN_A_TURN", 4)
    patch.setattr(thresholds, "BATCH_EDGES", 8)


@settings(max_examples=20)
@given(multigraphs(), PARTITION_COUNTS, st.booleans())
def test_results_are_the_same_bytes_as_in_memory(tmp_path_factory, graph, partitions, undirected):
    rows = [(*edge, [None, "x", "y"][at % 3 - 1], [True, None][at % 2], at) for at, edge in enumerate(graph.edges)]
    options = {"edge_columns": ["kind", "ok", "n"], "vertices": graph.vertices, "undirected": undirected}

    def everything(spilled):
        saved = tmp_path_factory.mktemp("saved")
        with bsp.read(rows, partitions=partitions, inline=True, **options) as loaded:
            derived = [loaded.filter_edges("n % 3 > 0 or ok"), loaded.subgraph(graph.vertices[::2]), loaded.simple()]
            results = [pagerank(loaded, weighted=True), wcc(loaded), loaded.degrees, loaded.run(Entering())]
            results += [bfs(loaded, source=graph.vertices[0]), *(each.edges for each in (loaded, *derived))]
            loaded.save(saved)
            with bsp.read(saved, partitions=2, inline=True) as again:
                assert {loaded.spilled, again.spilled, *(each.spilled for each in derived)} == {spilled}
                return [result.to_arrow().to_pydict() for result in (*results, again.edges)]

    expected = everything(spilled=False)
    with pytest.MonkeyPatch.context() as patch:
        spill_everything(patch)
        assert everything(spilled=True) == expected


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "edges.parquet"
    sources, targets = np.random.default_rng(0).integers(0, 100_000, (2, EDGES), np.int32)
    pq.write_table(pa.table({"source": sources, "target": targets}), path, use_dictionary=False, compression=None)
    return path


def start(*arguments):
    words = [sys.executable, "-m", "bsp", *map(str, arguments), "--partitions", "2"]
    return subprocess.Popen(words, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)


def test_the_command_stays_within_its_budget_and_says_that_it_spills(large, tmp_path):
    def run(name, *options):
        process, peak = start("pagerank", large, "--iterations", 3, "-o", tmp_path / name, *options), 0
        while process.poll() is None:
            found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, 1024 * int(found[1]) if found else 0)
            time.sleep(0.005)
        return peak, process.communicate()[1], (tmp_path / name).read_bytes()

    run("compiles.tsv", "--memory", BUDGET)
    peak, said, ranks = run("spilled.tsv", "--memory", BUDGET, "--spill-dir", tmp_path)
    free_peak, free_said, free_ranks = run("free.tsv")
    assert ranks == free_ranks and peak < BUDGET and peak < free_peak
    assert f"does not fit in 380M of memory, so its edges are kept on disk, in {tmp_path}" in said
    assert "on disk" not in free_said


def test_spilled_files_are_private_and_go_with_a_killed_process(large, tmp_path):
    process, spilled = start("pagerank", large, "--memory", BUDGET, "--spill-dir", tmp_path), []
    while not spilled and process.poll() is None:
        spilled = [
            mapping.path for mapping in psutil.Process(process.pid).memory_maps() if str(tmp_path) in mapping.path
        ]
    assert spilled and os.listdir(tmp_path) == []
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert os.listdir(tmp_path) == []


def test_a_disk_that_is_too_small_is_refused_before_reading(large, small_disk, tmp_path):
    words = f"{sys.executable} -m bsp wcc {large} --partitions 2 --memory {BUDGET} --spill-dir {tmp_path}/disk"
    said = small_disk.shell(f"{words} 2>&1 || true")
    assert re.search(r"they need at least 183M, and it has 1M free", said)


def test_what_cannot_fit_is_refused_with_the_figures(large):
    with pytest.raises(bsp.BspError, match=r"vertices alone would need at least \d+M .* the budget is 300M"):
        bsp.read(np.arange(6_000_000).reshape(-1, 2), memory="300M", inline=True, partitions=2)
    with pytest.raises(bsp.BspError, match="bsp itself would need"):
        bsp.read([(1, 2)], memory="1M", inline=True)
    with bsp.read(large, memory=BUDGET, inline=True, partitions=2) as graph:
        for action in triangles, bsp.Graph.to_networkx, lambda graph: graph.vertices.with_links():
            with pytest.raises(bsp.BspError, match=r"would need at least .* the budget is 380M"):
                action(graph)
        assert graph.degrees["in_degree"].summary().sum == EDGES


def test_on_ray_a_spilled_graph_is_rebuilt_after_a_loss(large, ray):
    with bsp.read(large, memory=BUDGET + memory.RAY_BYTES, partitions=2) as graph:
        expected = graph.filter_edges("source < target").degrees["in_degree"].summary()
        graph._runner.group._hosts.close(reusable=False)
        assert graph.spilled and graph.filter_edges("source < target").degrees["in_degree"].summary() == expected
    table = pq.read_table(large)
    assert expected.sum == np.count_nonzero(table["source"].to_numpy() < table["target"].to_numpy())


def test_a_cap_on_the_process_is_the_default_budget(monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda kind: (100 << 20, 100 << 20))
    with pytest.raises(bsp.BspError, match="the budget is 90M"):
        bsp.read([(1, 2)], inline=True)


@pytest.mark.parametrize(("given", "size"), [("4G", 2**32), ("1.5 GiB", 3 << 29), ("512mb", 2**29), (1000, 1000)])
def test_sizes(given, size):
    assert memory.parse_size(given) == size


@pytest.mark.parametrize("options", [{"memory": "lots"}, {"memory": "-1G"}, {"memory": 0}, {"spill_dir": "/no/such"}])
def test_bad_options(options):
    with pytest.raises(bsp.InputError, match=r"memory= takes|spill_dir= names /no/such, which is not a writable"):
        bsp.read([(1, 2)], inline=True, **options)


WITHOUT_FALLOCATE = """
import os, sys, bsp
from bsp.graph.budget import memory
from bsp.graph.budget import storage
del os.posix_fallocate
budget = memory.Budget(memory.MemoryOptions(spill_dir=sys.argv[1]), 1 << 30, [0], 1, 1)
for size in 300_000, 5_000_000:
    try:
        (array := storage.Storage(budget, spills=True).empty(size, "u1"))[:] = 1
        print(array.sum())
    except bsp.BspError as error:
        print(error)
"""


def test_without_fallocate_a_full_disk_is_still_an_error_and_no_crash(small_disk, tmp_path):
    (tmp_path / "fill.py").write_text(WITHOUT_FALLOCATE)
    fits, too_large = small_disk.shell(f"{sys.executable} {tmp_path}/fill.py {tmp_path}/disk").splitlines()
    assert fits == "300000" and "No space left on device" in too_large


def test_a_limit_on_the_address_space_is_not_blamed_on_the_folder(tmp_path):
    on_disk = storage.Storage(memory.Budget(memory.MemoryOptions(spill_dir=str(tmp_path)), 1 << 30, [0], 1, 1), True)
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (300 << 20), limits[1]))
    try:
        with pytest.raises(bsp.BspError, match=r"address space\. Raise `ulimit -v`"):
            on_disk.empty(600 << 20, np.uint8)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
