"""On one machine barriers go over lines, and parcels through the arena. Neither may change what a program sees."""

import contextlib
import os
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bsp
from bsp.runtime import arena, lines
from bsp.runtime.group import Group


async def uneven(peer):
    """Parcels and waits on both sides of every limit. All that arrives is kept to the end."""
    kept = []
    for turn, size in enumerate([1, 1000, 5_000_000, 1, 1, 20_000, *[8_000_000] * 5, 1, 30_000, 1]):
        if turn % 5 == peer.index:
            time.sleep(0.15)
        if turn == 3:
            print("x" * 200_000)
        peer.send((peer.index + 1) % peer.count, np.full(size, 100 * peer.index + turn))
        kept += await peer.sync()
    return [(len(array), array.min(), array.max()) for array in kept]


@pytest.mark.parametrize("most_lines", [0, 128], ids=["as between machines", "on one machine"])
def test_every_route_delivers_the_same(ray, monkeypatch, capsys, most_lines):
    monkeypatch.setattr(lines, "_MOST_LINES", most_lines)
    with contextlib.closing(Group(3)) as group:
        received = group.run(uneven)
        assert bool(group._hosts._lines) == bool(group._hosts._arena) == bool(most_lines)
    assert capsys.readouterr().out.count("x" * 200_000) == 3
    assert received == bsp.run_peers(uneven, peers=3, inline=True)


def test_a_graph_stays_in_step_after_an_exception_on_a_line(ray):
    async def counting(peer, failing):
        totals = [await peer.total(turn) for turn in range(5)]
        if peer.index == failing:
            raise KeyError
        return [*totals, await peer.total(peer.index)]

    with bsp.read([(1, 2)], partitions=2) as graph:
        actors = list(graph._group._hosts._actors)
        for failing in (0, 1, 0):
            with pytest.raises(KeyError):
                graph.run_peers(counting, failing)
            assert graph.run_peers(counting, None) == [[0, 2, 4, 6, 8, 1]] * 2
        assert graph._group._hosts._actors == actors


def test_spent_parcels_leave_the_arena_and_a_closed_group_leaves_nothing(ray):
    async def chatter(peer):
        for _ in range(30):
            peer.send(1 - peer.index, np.ones(4_000_000, np.uint8))
            await peer.sync()
        return np.ones(100_000)

    with contextlib.closing(Group(2)) as group:
        results = group.run(chatter)
        (descriptor,) = arena_descriptors()
        assert 2 * 4e6 <= os.stat(descriptor).st_blocks * 512 < 2 * 4 * 4e6
    assert not arena_descriptors()
    assert [result.sum() for result in results] == [100_000] * 2


def test_a_hang_up_gets_through_behind_a_long_request_that_is_still_unread():
    switchboard = lines.Switchboard(1)
    with (
        contextlib.closing(lines.dial(switchboard.address, 0)) as far,
        contextlib.closing(*switchboard.answer()) as near,
    ):
        assert near.ask(bytes(120_000))
        assert near.receive() is None
        assert near.offer("the end")
        assert [far.receive(), far.receive()] == [bytes(120_000), "the end"]


def arena_descriptors():
    return [entry.path for entry in os.scandir("/proc/self/fd") if "bsp-arena" in os.readlink(entry)]


@given(st.lists(st.tuples(st.lists(st.integers(0, 900), max_size=3), st.integers(0, 9)), min_size=20, max_size=60))
def test_the_arena_reuses_only_what_was_dropped(turns):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arena, "BYTES_PER_PEER", 4096)
        with arena.create(3) as descriptor:
            senders, receiver = [arena.Arena(descriptor, peer) for peer in (0, 1)], arena.Arena(descriptor, 2)
    held = {}
    for turn, (sizes, key) in enumerate(turns):
        if place := senders[turn % 2].put([np.full(size, turn, np.uint8) for size in sizes]):
            held[key] = [view[::2] for view in receiver.get(*place)], turn
        assert all((view == value).all() for views, value in held.values() for view in views)
    held.clear()
    assert senders[0].put([np.zeros(4000, np.uint8)])
    assert not senders[0].put([np.zeros(1, np.uint8)])
