"""A run that fails leaves nothing behind, and the peers in step."""

import gc
import os
import time
import weakref
from unittest import mock

import numpy as np
import psutil
import pytest

import bsp
from bsp.algorithms import match
from bsp.graph.budget import memory
from bsp.graph.building import assembly
from bsp.runtime import threads

TRIANGLE = [(1, 2), (2, 3), (3, 1)]


def test_inline_its_messages_and_variables_are_freed_at_once():
    alive = weakref.WeakValueDictionary()

    async def failing(peer):
        if peer.index == 0:
            alive["variable"] = variable = np.ones(10)
            await peer.sync()
            return variable
        peer.send(0, alive.setdefault("message", np.ones(10)), copy=False)
        raise KeyError

    with bsp.read(TRIANGLE, inline=True, partitions=2) as graph:
        with pytest.raises(KeyError):
            graph.run_peers(failing)
        assert not alive


def test_on_ray_memory_does_not_grow_with_each_failure(ray):
    async def failing(peer):
        peer.send(1 - peer.index, np.ones(40_000_000, np.uint8))  # so large that malloc gives it back when freed
        if peer.index:
            raise KeyError
        await peer.sync()

    async def resident(peer):
        return psutil.Process().memory_info().rss

    with bsp.read(TRIANGLE, partitions=2) as graph:
        sizes = []
        for _ in range(8):
            with pytest.raises(KeyError):
                graph.run_peers(failing)
            sizes.append(np.array(graph.run_peers(resident)))
    assert (sizes[-1] - sizes[1]).max() < 30_000_000


@pytest.mark.parametrize("method", ["in_edges", "simple_edges"])
def test_edges_that_only_some_peers_finished_building_are_built_again(method):
    original = assembly.assemble

    async def last_peer_fails(peer, *arguments):
        assembled = await original(peer, *arguments)
        if peer.index == 1 and (arguments[4] is np.uint8 or method == "in_edges"):
            raise MemoryError
        return assembled

    async def count(peer):
        return await peer.total(len((await getattr(peer.partition, method)()).slots))

    with bsp.read(TRIANGLE, inline=True, partitions=2) as graph:
        with mock.patch.object(assembly, "assemble", last_peer_fails), pytest.raises(MemoryError):
            graph.run_peers(count)
        assert graph.run_peers(count) == [3 if method == "in_edges" else 6] * 2


def test_a_ranking_that_only_some_peers_finished_is_made_again():
    from bsp.algorithms.matching import ranking

    original = ranking._rank

    def last_peer_fails(partition, *arguments):
        if partition.first:
            raise MemoryError
        return original(partition, *arguments)

    with bsp.read(TRIANGLE, inline=True, partitions=2) as graph:
        with mock.patch.object(ranking, "_rank", last_peer_fails), pytest.raises(MemoryError):
            match(graph, "(a)-->(b)-->(c)-->(a)", count=True)
        assert match(graph, "(a)-->(b)-->(c)-->(a)", count=True) == 3


def test_peers_in_different_collectives_are_told_so():
    async def confused(peer):
        return await (peer.total(1) if peer.index else peer.all_gather(2))

    with pytest.raises(bsp.ProgramError, match="not all called all_gather"):
        bsp.run_peers(confused, peers=2, inline=True)


def test_closing_after_a_failure_leaves_no_spill_file_open(monkeypatch, tmp_path):
    async def failing(peer):
        await peer.partition.in_edges()
        await peer.sync()
        if peer.index:
            raise KeyError
        await peer.sync()

    def spill_files():
        links = (os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd"))
        return [link for link in links if link.startswith(str(tmp_path))]

    monkeypatch.setattr(memory, "ROW_BYTES", 2**50)
    gc.disable()
    try:
        with bsp.read(TRIANGLE, inline=True, partitions=2, spill_dir=tmp_path) as graph:
            with pytest.raises(KeyError) as raised:  # kept, as an interactive session keeps its last error
                graph.run_peers(failing)
            assert spill_files()
        assert spill_files() == [] and raised.traceback[-1].name == "failing"
    finally:
        gc.enable()


def test_a_peer_that_goes_on_after_it_was_given_up_has_ended_before_the_next_run(monkeypatch):
    events = []

    async def stubborn(peer):
        while peer.index == 0 and not events:
            time.sleep(0.01)
        if peer.index == 0:
            raise KeyError
        try:
            events.append("started")
            while True:
                time.sleep(0.001)
        except BaseException:
            time.sleep(0.5)
            events.append("ended")

    async def following(peer):
        events.append("next run")

    monkeypatch.setattr(threads, "FAILURE_GRACE_SECONDS", 0.05)
    monkeypatch.setattr(threads, "_NOTICE_SECONDS", 0.3, raising=False)
    with bsp.read(TRIANGLE, inline=True, partitions=2) as graph:
        with pytest.raises(KeyError):
            graph.run_peers(stubborn)
        graph.run_peers(following)
    assert events == ["started", "ended", "next run", "next run"]
