"""Actors outlast a graph for a while, and where they are placed."""

import contextlib
import gc
import os
import signal
import time

import pytest

import bsp
from bsp.graph.partition_data import PartitionData
from bsp.runtime import placement, pool
from bsp.runtime.group import Group
from tests.runtime.test_peers import eventually_gone, process_id


@pytest.fixture(autouse=True)
def no_idle_actors(ray):
    gc.collect()
    while pool._idle:
        pool.end(pool._idle.popitem()[1][1])


def test_a_later_graph_reuses_actors_that_hold_no_graph_and_no_cpus(ray):
    async def graphs_held(peer):
        gc.unfreeze()  # or what an earlier graph left would be hidden
        return os.getpid(), sum(type(item) is PartitionData for item in gc.get_objects())

    cpus = ray.cluster_resources()["CPU"]
    with bsp.read([(1, 2)], partitions=1, cpus_per_partition=cpus) as graph:
        ((pid, held),) = graph.run_peers(graphs_held)
    assert held == 1
    assert ray.get(ray.remote(num_cpus=cpus)(lambda: "ran").remote(), timeout=60) == "ran"
    assert bsp.run_peers(graphs_held, peers=1) == [(pid, 0)]


def test_idle_actors_expire(monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.5)
    assert eventually_gone(bsp.run_peers(process_id, peers=2))


def test_an_actor_that_died_while_idle_is_replaced_without_a_word(caplog):
    (pid,) = bsp.run_peers(process_id, peers=1)
    time.sleep(0.3)
    os.kill(pid, signal.SIGKILL)
    assert bsp.run_peers(process_id, peers=1) != [pid]
    assert "restarting" not in caplog.text


def test_a_node_that_takes_no_actors_is_avoided(ray, monkeypatch, caplog):
    """So is one that drains, which Ray lists as alive."""
    nodes = placement._cpus_by_node() | {ray.NodeID.from_random().hex(): 100}
    monkeypatch.setattr(placement, "_cpus_by_node", lambda: nodes)
    with contextlib.closing(Group(2)) as group:
        assert len(group.run(process_id)) == 2
    assert caplog.text.count("restarting the peers") == 1


@pytest.mark.parametrize(
    ("partitions", "threads", "bounds"), [(None, 8, [0, 8, 16, 20]), (5, 8, [0, 4, 5]), (5, 3, [0, 2, 4, 5])]
)
def test_peers_are_dealt_out_by_the_nodes_cpus_in_few_even_actors(monkeypatch, partitions, threads, bounds):
    monkeypatch.setattr(placement, "_cpus_by_node", lambda: {"large": 16, "small": 4})
    assert placement.Placement(partitions, threads, 0, lambda memory: 99, 99).layout.bounds == bounds
