"""Actors that die, CPUs that are short, and memory that runs out or must not grow."""

import contextlib
import dataclasses
import itertools
import os
import pkgutil
import signal
import subprocess
import sys
import tracemalloc
from unittest import mock

import numpy as np
import pytest
from pyarrow.fs import SubTreeFileSystem

import bsp
from bsp.algorithms import pagerank, wcc
from bsp.api.graphs.opening import _loaded
from bsp.api.runs.context import GraphContext, RunOptions
from bsp.errors import PeerLostError
from bsp.io.inputs import Inputs
from bsp.io.reading.source import Part
from bsp.io.remembered import Reading
from bsp.io.writing.outputs import open_output
from bsp.runtime import placement
from bsp.runtime.group import MAX_RESTARTS, Group
from tests.io.reading.readback import plan

pytestmark = pytest.mark.usefixtures("ray")


def die():
    os.kill(os.getpid(), signal.SIGKILL)


async def doom(peer, function, call):
    """Make peer 1 die as that call of `function` returns. The peers that replace it are unharmed."""
    original, calls = pkgutil.resolve_name(function), itertools.count(1)

    def fatal(*arguments):
        result = original(*arguments)
        return die() if next(calls) == call else result

    if peer.index == 1:
        mock.patch(function, fatal).start()


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "links.txt"
    np.savetxt(path, np.random.default_rng(0).integers(0, 30_000, (100_000, 2)), "%d")
    return path


@pytest.fixture(scope="module")
def undisturbed(ray, links, tmp_path_factory):
    with bsp.read(links, partitions=2, threads=1) as graph:
        pagerank(graph).write(folder := tmp_path_factory.mktemp("undisturbed"))
    return contents(folder)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def restarts(caplog):
    return caplog.text.count("restarting the peers")


@pytest.mark.parametrize(
    ("function", "call", "every", "resumed_at"),
    [
        pytest.param("bsp.graph.building.loading.Share.accept", 1, None, None, id="loading"),
        pytest.param("bsp.vertex.compiled.worker.CompiledWorker.run", 8, None, None, id="in a superstep"),
        pytest.param("bsp.vertex.compiled.worker.CompiledWorker.run", 8, 3, 6, id="in a superstep, after a checkpoint"),
        pytest.param("bsp.vertex.checkpoint_format.write", 2, 3, 3, id="checkpointing"),
        pytest.param("bsp.io.writing.formats.Writer.write", 1, None, None, id="writing"),
    ],
)
def test_a_killed_actor_changes_nothing(links, undisturbed, tmp_path, caplog, function, call, every, resumed_at):
    caplog.set_level("INFO", "bsp")
    (group := Group(2, threads=1)).run(doom, function, call)
    options = RunOptions(checkpoint_dir=every and tmp_path / "saved", checkpoint_every=every)
    (context := GraphContext(group, Inputs(), Reading(), options)).open_checkpoint_dir()
    with _loaded(context, plan([links]), 0) as graph:
        result = pagerank(graph)
        result.write(tmp_path / "ranks")
    assert contents(tmp_path / "ranks") == undisturbed
    assert [step.superstep for step in result.history] == list(range(result.supersteps))
    assert restarts(caplog) == 1
    assert [record.args[0] for record in caplog.records if "resuming" in record.msg] == [resumed_at] * bool(every)
    assert not list(tmp_path.glob("saved/*"))


def test_rows_that_reached_the_driver_before_a_loss_are_not_repeated(links, tmp_path, caplog):
    async def counting(peer):
        for turn in range(4):
            if (turn, peer.index) == (2, 1) and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                die()
            yield {"row": np.array([2 * turn + peer.index])}

    with bsp.read(links, partitions=2) as graph:
        graph.stream(counting).write(tmp_path / "rows.tsv")
    assert (tmp_path / "rows.tsv").read_text().split() == ["row", *"01234567"]
    assert restarts(caplog) == 1


def test_earlier_results_are_made_again_even_from_those_since_dropped(links, caplog):
    with bsp.read(links, partitions=2) as graph:
        doubled = wcc(graph)["component"].map(lambda labels: 2 * labels)
        before = doubled.summary()
        graph.run_peers(doom, "bsp.api.tables.columns._summarised", 1)
        assert doubled.summary() == before
    assert restarts(caplog) == 1


def test_an_input_that_changed_is_not_read_again(tmp_path):
    (path := tmp_path / "g.txt").write_text("1 2\n2 3\n")
    with bsp.read(path, partitions=2) as graph:
        graph.run_peers(doom, "bsp.vertex.compiled.worker.CompiledWorker.run", 1)
        path.write_text("1 2\n2 3\n3 1\n")
        with pytest.raises(bsp.InputError, match="has changed since"):
            pagerank(graph)


def test_peers_read_a_store_whose_listings_give_finer_times_than_its_objects(links):
    source = plan([str(links)])
    ((file, reader, _),) = source.parts
    listed = dataclasses.replace(file, modified=file.modified + 1_000_000)
    in_a_store = dataclasses.replace(listed, filesystem=SubTreeFileSystem("/", file.filesystem), path=file.path[1:])
    assert dataclasses.replace(source, parts=[Part(in_a_store, reader)]).reachable(0, 1)
    assert not dataclasses.replace(source, parts=[Part(listed, reader)]).reachable(0, 1)


def test_restarts_that_get_no_further_are_bounded_and_leave_the_earlier_output(links, tmp_path, caplog):
    async def fatal(peer):
        yield {"row": np.arange(3)}
        die()

    with bsp.read(links, partitions=1) as graph:
        graph.vertices.write(tmp_path)
        earlier = contents(tmp_path)
        with pytest.raises(PeerLostError, match=r"gave up after 3 restarts.*memory"):
            graph.stream(fatal).write(tmp_path, overwrite=True)
    assert restarts(caplog) == MAX_RESTARTS
    assert contents(tmp_path) == earlier


def test_restarts_go_on_while_checkpoints_advance(tmp_path, caplog):
    class Fragile(bsp.VertexProgram):
        """Each attempt passes fewer barriers than the one before it."""

        state = bsp.State(count=0)

        def compute(self, v, incoming):
            v.state.count += 1
            if v.superstep in (10, 15, 19, 22, 24) and not (mark := tmp_path / str(v.superstep)).exists():
                mark.touch()
                die()
            if v.superstep == 25:
                v.vote_to_halt()

    with bsp.read([(1, 2)], partitions=1, interpreted=True, checkpoint_dir=tmp_path, checkpoint_every=1) as graph:
        assert graph.run(Fragile()).to_dict() == {1: 26, 2: 26}
    assert restarts(caplog) == 5 > MAX_RESTARTS


@pytest.mark.parametrize("failure", [ConnectionError, MemoryError])
def test_a_programs_own_exception_is_not_retried(tmp_path, failure):
    async def failing(peer):
        (tmp_path / str(os.getpid())).touch()
        raise failure

    with pytest.raises(failure):
        bsp.run_peers(failing, peers=1)
    assert len(os.listdir(tmp_path)) == 1


def test_a_result_that_appeared_during_the_run_is_not_replaced(tmp_path):
    with bsp.read([(1, 2)], inline=True) as graph:
        late = open_output(tmp_path)
        graph.vertices.write(tmp_path)
        first = contents(tmp_path)
        with pytest.raises(bsp.BspError, match="another run has written"):
            pagerank(graph)._rows.write(*late)
    assert contents(tmp_path) == first


def test_cpus_that_the_cluster_lacks_are_refused_without_the_wait(ray):
    with pytest.raises(bsp.BspError, match=r"room for 0 of 1 partitions.*does not autoscale"):
        Group(cpus_per_partition=ray.cluster_resources()["CPU"] + 1)


def test_cpus_that_are_taken_are_waited_for_in_bounded_time(ray, monkeypatch, caplog):
    cpus = ray.cluster_resources()["CPU"]
    with contextlib.closing(Group(1, cpus_per_partition=cpus)), monkeypatch.context() as patch:
        patch.setenv(placement.WAIT_VARIABLE, "2.5")
        patch.setattr(placement, "_FIRST_NOTICE_SECONDS", 0)
        with pytest.raises(bsp.BspError, match=r"after 2.5 s, still waiting for 0.5 CPUs"):
            Group(1, cpus_per_partition=0.5)
    assert f"waiting for 0.5 CPUs; the cluster has {cpus:g}" in caplog.text
    Group(1, cpus_per_partition=cpus).close()  # neither of the others has left a claim behind


def test_a_failed_allocation_is_explained(command, tmp_path):
    (tmp_path / "g.txt").write_text("1 2\n")
    (tmp_path / "greedy.py").write_text(
        "import numpy\nasync def take(peer): numpy.ones(2**50)\ndef greedy(graph): graph.run_peers(take)"
    )
    done = command("greedy:greedy", "g.txt", "--threads", 1)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("bsp: out of memory: Unable to allocate 8.00 PiB")


def test_a_peer_that_rays_memory_monitor_stops_is_explained_and_not_retried():
    script = "import bsp, time\nasync def idle(peer): time.sleep(100)\nbsp.run_peers(idle, peers=1)"
    always_full = {"RAY_memory_usage_threshold": "0.0001", "RAY_min_memory_free_bytes": "-1"}
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | always_full, capture_output=True, text=True)
    assert "BspError: out of memory: Ray stopped a peer" in done.stderr
    assert "restarting the peers" not in done.stderr


@pytest.mark.parametrize("output", ["ranks.tsv", "ranks"])
def test_the_drivers_memory_does_not_follow_the_graph(tmp_path, output):
    def peak(vertices):
        (path := tmp_path / "g.txt").write_text("".join(f"{i} {i * 7 % vertices}\n" for i in range(vertices)))
        tracemalloc.start()
        with bsp.read(path, partitions=2, checkpoint_dir=tmp_path / "saved", checkpoint_every=2) as graph:
            pagerank(graph, iterations=3).write(tmp_path / output, overwrite=True)
        _, size = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size

    small, large = 200_000, 1_200_000
    assert peak(small) + (large - small) > peak(large)  # less than a byte for each further vertex
