"""A run that fails leaves nothing behind, and the peers in step."""

import weakref
from unittest import mock

import numpy as np
import psutil
import pytest

import bsp
from bsp.algorithms import match
from bsp.graph import assembly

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
