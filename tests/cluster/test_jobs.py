"""Jobs on three hosts. They share one cluster, which each test leaves with three nodes."""

import io
import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bsp
from bsp.algorithms import pagerank
from tests.graphs import ROOT

BSP = "python", "-m", "bsp"
PARTS = ["part-00000.tsv", "part-00001.tsv", "part-00002.tsv"]


@pytest.fixture(scope="module")
def links(cluster):
    """Large enough that messages travel as frames of their own."""
    path = cluster.shared / "links.txt"
    np.savetxt(path, np.random.default_rng(0).integers(0, 30_000, (300_000, 2)), "%d")
    return path


@pytest.fixture(scope="module")
def links_on_s3(cluster, links):
    return cluster.upload(links, "links.txt")


@pytest.fixture(scope="module")
def undisturbed(cluster, links):
    """From the same hosts, on which the rounding depends."""
    log_of(cluster.submit(*BSP, "pagerank", links, "-o", folder := cluster.shared / "undisturbed"))
    with bsp.read(links, inline=True) as graph:
        expected = np.column_stack(pagerank(graph).to_arrow().columns)
    found = np.concatenate([np.loadtxt(folder / part, skiprows=1) for part in PARTS])
    np.testing.assert_allclose(found, expected, rtol=1e-12)
    return contents(folder)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def log_of(job, succeeded=True):
    assert (job.returncode == 0) == succeeded, job.stdout + job.stderr
    return job.stdout


def paused_driver(signal, job):
    """The process id of the driver of `programs:Pausing`, once it has paused."""
    while not signal.exists():
        assert not job.done(), job.result().stdout
        time.sleep(0.05)
    return signal.read_text()


def test_the_hosts_have_no_route_out(cluster):
    for host in (cluster.client, *cluster.nodes):
        assert [line.split()[0] for line in host.shell("ip route").splitlines()] == ["10.93.0.0/24"]


def test_the_version_is_known_without_an_installation(cluster):
    hide_metadata = "import importlib.metadata as m; m.Distribution.discover = lambda **_: iter(())"
    script = f"{hide_metadata}; from bsp.cli.main import main; main()"
    assert bsp.__version__ in cluster.nodes[0].run("python", "-c", script, "--version", folder=cluster.project).stdout


def test_the_readmes_job_reads_and_writes_s3(cluster, links_on_s3, undisturbed, tmp_path):
    command = re.search(r"^ray job submit --working-dir \. -- (.*)", (ROOT / "README.md").read_text(), re.MULTILINE)[1]
    log = log_of(cluster.submit(*command.replace("s3://bucket/links", links_on_s3).split()))
    assert "the driver reads it for them" not in log
    written = contents(cluster.download("ranks", tmp_path))
    assert sorted(written) == ["_SUCCESS", *PARTS]
    assert written == undisturbed


def test_a_users_program_has_a_peer_on_each_host_and_overwrites_on_request(cluster, links_on_s3, undisturbed, tmp_path):
    cluster.upload(ROOT / "README.md", "own/part-00007.tsv")
    command = *BSP, "programs:located_pagerank", links_on_s3, "-o", "s3://bucket/own"
    assert "is not empty" in log_of(cluster.submit(*command), succeeded=False)
    addresses = json.loads(re.search(r"peers on (.*)", log_of(cluster.submit(*command, "--overwrite")))[1])
    assert sorted(addresses) == [node.address for node in cluster.nodes]
    assert contents(cluster.download("own", tmp_path)) == undisturbed


def test_an_input_that_only_the_head_has(cluster, links, undisturbed):
    cluster.nodes[0].run("cp", links, cluster.local)
    output = cluster.shared / "fed"
    log = log_of(cluster.submit(*BSP, "pagerank", cluster.local / links.name, "-o", output, "--cpus-per-partition", 1))
    assert "the driver reads it for them" in log
    assert contents(output) == undisturbed


def test_what_cannot_work_is_refused_before_loading(cluster, links):
    refusals = {
        ("-o", "ranks.tsv"): "stranded in this job's temporary folder: give a URI",
        ("-o", cluster.local / "ranks"): "scattered over the nodes' own disks: give a URI",
        ("--checkpoint-dir", cluster.local / "saved"): "scattered over the nodes' own disks",
        ("--cpus-per-partition", 2): "room for 0 of 1 partitions with 2 CPUs each, and does not autoscale",
    }
    with ThreadPoolExecutor() as pool:
        jobs = pool.map(lambda options: cluster.submit(*BSP, "pagerank", links, *options), refusals)
    for job, message in zip(jobs, refusals.values(), strict=True):
        assert message in log_of(job, succeeded=False)
        assert "vertices" not in job.stdout
    assert not {"ranks", "saved"} & set(cluster.nodes[0].shell(f"ls {cluster.local}").split())


def test_nodes_without_bsp_say_so_at_once(cluster, links):
    head = cluster.nodes[0]
    head.run("cp", "-r", cluster.project, checkout := cluster.local / "checkout")
    done = head.run(*BSP, "pagerank", links, "--address", f"{head.address}:6379", folder=checkout, check=False)
    assert done.returncode == 1
    assert "Every node needs bsp" in done.stderr
    assert "restarting" not in done.stderr


def test_after_the_driver_is_killed_the_same_command_resumes(cluster, links_on_s3, undisturbed, tmp_path):
    signal, stats = cluster.shared / "driver", cluster.shared / "stats.json"
    command = *BSP, "programs:Pausing", links_on_s3, "--signal", signal, "-o", "s3://bucket/resumed/ranks"
    command += "--checkpoint-dir", "s3://bucket/resumed/saved", "--checkpoint-every", 3, "--stats", stats
    with ThreadPoolExecutor() as pool:
        job = pool.submit(cluster.submit, *command)
        cluster.nodes[0].shell(f"kill -9 {paused_driver(signal, job)}")
    log_of(job.result(), succeeded=False)
    left = cluster.download("resumed", tmp_path / "killed")
    assert len(list(left.glob("saved/*/*/manifest"))) == 2
    assert not list(left.glob("ranks/*"))

    log_of(cluster.submit(*command))
    assert json.loads(stats.read_text())["supersteps"][0]["superstep"] == 6
    left = cluster.download("resumed", tmp_path / "finished")
    assert contents(left / "ranks") == undisturbed
    assert not list(left.glob("saved/*"))


def test_a_job_outlives_a_worker_host_and_the_cpus_that_it_reserved_there(cluster, links, undisturbed):
    signal, output, saved = (cluster.shared / name for name in ("host", "survived", "saved"))
    command = *BSP, "programs:Pausing", links, "--signal", signal, "-o", output, "--cpus-per-partition", 1
    with ThreadPoolExecutor() as pool:
        job = pool.submit(cluster.submit, *command, "--checkpoint-dir", saved, "--checkpoint-every", 3)
        paused_driver(signal, job)
        cluster.nodes.pop().kill()
        signal.write_text("")
    cluster.add_nodes(1)
    log = log_of(job.result())
    assert "going on without a reservation" in log
    assert "resuming from the checkpoint of superstep 6" in log
    assert contents(output) == undisturbed
    assert os.listdir(saved) == []


def test_a_job_outlives_a_link_that_falls_silent(cluster, links, undisturbed):
    signal, output = cluster.shared / "link", cluster.shared / "despite-link"
    with ThreadPoolExecutor() as pool:
        job = pool.submit(cluster.submit, *BSP, "programs:Pausing", links, "--signal", signal, "-o", output)
        paused_driver(signal, job)
        (silent := cluster.nodes.pop()).shell("ip link set eth0 down")
        signal.write_text("")
    silent.kill()
    cluster.add_nodes(1)
    assert "restarting the peers" in log_of(job.result())
    assert contents(output) == undisturbed


def test_hosts_with_several_peers_combine_their_messages_and_agree(cluster, links, undisturbed):
    log_of(cluster.submit(*BSP, "pagerank", links, "--partitions", 9, "-o", output := cluster.shared / "nine.tsv"))
    expected = np.concatenate([np.loadtxt(io.BytesIO(undisturbed[part]), skiprows=1) for part in PARTS])
    np.testing.assert_allclose(np.loadtxt(output, skiprows=1), expected, rtol=1e-12)


@pytest.mark.parametrize(
    "words",
    [("distances", "--source", 1, "--source", 29_999, "--max-depth", 3), ("similarity", "--per-vertex", 2)],
    ids=lambda words: words[0],
)
def test_rows_of_pairs_are_the_same_as_on_one_host(cluster, links, command, words):
    log_of(cluster.submit(*BSP, *words, links, "-o", output := cluster.shared / f"{words[0]}.tsv"))
    rows = output.read_text().splitlines()
    assert rows == command(*words, links).stdout.splitlines() and len(rows) > 1000
