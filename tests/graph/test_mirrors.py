"""Mirrors, requests and pointer jumping, against the same thing done on whole arrays."""

import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bsp
from bsp import thresholds
from bsp.algorithms import wcc
from bsp.runtime.group import Group
from tests.hosts import OnHosts

LAYOUTS = st.sampled_from([1, 3, OnHosts(1, 1), OnHosts(2, 1, 3)])
SEEDS, ROUND_BYTES = st.integers(0, 999), st.sampled_from([1, 50, 1 << 20])


def run(program, peers, round_bytes=1 << 20):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(thresholds, "ROUND_BYTES", round_bytes)
        return bsp.run_peers(program, peers=peers, inline=True)


def random_bounds(random, peers, count):
    return np.concatenate([[0], np.sort(random.integers(0, count + 1, peers - 1)), [count]])


@given(LAYOUTS, SEEDS, ROUND_BYTES)
def test_broadcast_reduce_and_send(peers, seed, round_bytes):
    random, count = np.random.default_rng(seed), 20
    bounds, values = random_bounds(random, peers, count), random.integers(0, 99, (count, 2))
    wanted = [random.integers(0, count, random.integers(0, 15)) for _ in range(peers)]
    given = [random.integers(-9, 9, len(numbers)) for numbers in wanted]
    texts = pa.array([None if at % 5 == 0 else "é" * at for at in range(count)])

    async def program(peer):
        own, numbers = slice(*bounds[peer.index : peer.index + 2]), wanted[peer.index]
        mirrors, slots = await bsp.Mirrors.of(peer, numbers, bounds)
        assert mirrors.numbers.tolist() == sorted(set(numbers))
        assert (await mirrors.broadcast(values[own]))[slots].tolist() == values[numbers].tolist()
        assert (await mirrors.broadcast(texts[own])).take(slots) == texts.take(numbers)
        asked = await mirrors.send(slots, given[peer.index], note=peer.index)
        assert (asked.total, asked.notes.tolist()) == (sum(map(len, wanted)), list(range(peers)))
        (answers,) = await asked.reply(values[own][asked.columns[0], 0] + asked.columns[1])
        assert answers.tolist() == (values[numbers, 0] + given[peer.index]).tolist()
        return [await mirrors.reduce(given[peer.index], operation, slots) for operation in ("sum", "min", "max")]

    reduced = np.hstack(run(program, peers, round_bytes))
    numbers, terms, limits = np.concatenate(wanted), np.concatenate(given), np.iinfo(np.int64)
    for vertex in range(count):
        own = terms[numbers == vertex].tolist()
        assert reduced[:, vertex].tolist() == [sum(own), min(own, default=limits.max), max(own, default=limits.min)]


@given(LAYOUTS, SEEDS, st.sampled_from([1, 2, 30]))
def test_find_roots(peers, seed, reach):
    random, count = np.random.default_rng(seed), 60
    bounds, names, parents = random_bounds(random, peers, count), random.permutation(count), np.empty(count, int)
    parents[names] = names[np.maximum(np.arange(count) - random.integers(reach > 1, reach + 1, count), 0) * (seed > 9)]
    expected = parents
    for _ in range(count):
        expected = parents[expected]

    async def program(peer):
        own = parents[bounds[peer.index] : bounds[peer.index + 1]].copy()
        await bsp.find_roots(peer, own, np.arange(len(own)), bounds)
        return own

    assert np.concatenate(run(program, peers)).tolist() == expected.tolist()


def test_a_sender_may_reuse_its_arrays_and_a_receiver_change_what_it_gets():
    async def program(peer):
        sent, gathered = np.full(4, peer.index), await peer.all_gather([peer.index])
        gathered[0].append(peer.index)
        (total := await peer.total(np.ones(2)))[:] += peer.index
        (received,) = await peer.exchange(np.array([0, 0, 1, 1]), sent)
        sent[:] = -1
        await peer.sync()
        return received.tolist(), gathered[0], total.tolist()

    assert run(program, 2) == [([0, 0, 1, 1], [0, 0], [2, 2]), ([0, 0, 1, 1], [0, 1], [3, 3])]


def test_a_round_between_hosts_is_bounded(monkeypatch):
    async def program(peer):
        return len((await peer.exchange(np.full(100_000, 1 - peer.index), np.zeros(100_000)))[0])

    monkeypatch.setattr(thresholds, "ROUND_BYTES", 50_000)
    group = Group(OnHosts(1, 1), inline=True)
    assert group.run(program) == [100_000] * 2
    assert 40_000 < max(group._hosts.batch_bytes) < 51_000


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda peer, mirrors: bsp.Mirrors.of(peer, np.array([3])), "no vertex number 3"),
        (lambda peer, mirrors: bsp.Mirrors.of(peer, np.array([0.5])), "are integers"),
        (lambda peer, mirrors: mirrors.broadcast(np.zeros(9)), "a row for each vertex here"),
        (lambda peer, mirrors: mirrors.reduce(np.zeros(9), "sum"), "a row for each slot"),
        (lambda peer, mirrors: mirrors.reduce(np.zeros(3), "mean"), "one of sum, min, max"),
        (lambda peer, mirrors: mirrors.reduce(np.zeros(1), "sum", np.array([-1])), "slots must be from 0 to 2"),
        (lambda peer, mirrors: mirrors.send(np.array([3])), "slots must be from 0 to 2"),
        (lambda peer, mirrors: mirrors.send(np.array([0]), np.zeros(2)), "one row for each destination"),
        (lambda peer, _: replace(peer.partition.edges, arrivals=[]).mirrors(peer).reduce(np.ones(3), "sum"), "not fit"),
        (lambda peer, mirrors: bsp.find_roots(peer, np.array([0, 7, 1]), np.array([1])), "no vertex number 7"),
    ],
)
def test_misuse_is_refused(misuse, message):
    async def program(peer):
        await misuse(peer, peer.partition.edges.mirrors(peer))

    with bsp.read([(0, 1), (1, 2)], inline=True) as graph, pytest.raises(bsp.ProgramError, match=message):
        graph.run_peers(program)


@pytest.mark.parametrize("peers", [1, 3, OnHosts(2, 1)])
def test_a_host_sees_its_partitions_as_one(peers):
    edges = np.random.default_rng(0).integers(0, 40, (300, 2))

    async def ends(host):
        numbers = np.full(host.slot_count, bsp.NO_VERTEX)
        numbers[: host.size] = host.first + np.arange(host.size)
        numbers[host.first_mirror :] = (await host.mirrors()).numbers
        by_part = np.concatenate([host.slots_of(part)[part.slots] for part in host.parts])
        assert by_part.tolist() == host.slots.tolist()
        return np.split(numbers[host.slots], host.offsets[1:-1])

    async def program(peer):
        return (await peer.partition.on_host(ends, peer.partition.edges))[peer.partition.host_rows]

    with bsp.read(edges, vertices=list(range(40)), inline=True, partitions=peers) as graph:
        rows = [row.tolist() for own in graph.run_peers(program) for row in own]
    assert rows == [edges[edges[:, 0] == source, 1].tolist() for source in range(40)]


def test_a_peers_python_does_not_grow_with_the_number_of_peers():
    async def program(peer):
        await peer.total(len(await peer.all_gather((peer.index, 0.5))))
        mirrors, slots = await bsp.Mirrors.of(peer, np.arange(peer.count), np.arange(peer.count + 1))
        await mirrors.broadcast(await mirrors.reduce(np.ones(peer.count), "sum"))
        await (await mirrors.send(slots[::-1], slots)).reply(slots)

    def calls_for_each_peer(peers):
        calls, group = [0], Group(peers, inline=True, interpreted=True)  # which keeps them on this thread

        def count(frame, event, argument):
            calls[0] += event in ("call", "c_call")

        group.run(program)
        sys.setprofile(count)
        try:
            group.run(program)
        finally:
            sys.setprofile(None)
        return calls[0] / peers

    assert 100 < calls_for_each_peer(200) <= calls_for_each_peer(4)


@pytest.mark.parametrize("ids", [[-3, -2, -1, 0], [2**62 + at for at in range(4)], [1, 2, 4, 5], [1, 2, 3, 5]])
@pytest.mark.parametrize("partitions", [1, 2, 7])
def test_ids_with_and_without_gaps(ids, partitions):
    async def program(peer):
        unsigned, signed = np.array([3, 0], np.uint64), np.array([1, bsp.NO_VERTEX, 2], np.int32)
        return [(await peer.partition.ids_of(numbers)).to_pylist() for numbers in (unsigned, signed)]

    with bsp.read([(ids[0], ids[1]), (ids[2], ids[3])], inline=True, partitions=partitions) as graph:
        assert graph.run_peers(program) == [[[ids[3], ids[0]], [ids[1], None, ids[2]]]] * partitions


def test_hundreds_of_partitions():
    with bsp.read([(1, 2), (3, 4), (4, 5), (6, 2)], inline=True, partitions=400) as graph:
        assert wcc(graph).to_dict() == {1: 1, 2: 1, 3: 3, 4: 3, 5: 3, 6: 1}


@pytest.mark.parametrize("options", [{"inline": True, "partitions": 1}, {"inline": True, "partitions": 3}, None])
def test_every_peer_gets_all_edges(options, request, monkeypatch):
    if options is None:
        request.getfixturevalue("ray")
        options = {"partitions": 3, "threads": 2}
    monkeypatch.setattr(thresholds, "EDGES_AT_ONCE", 7)
    rows = [(source, source * step % 20, float(step)) for source in range(20) for step in range(1 + source % 4)]

    async def listed(peer):
        edges = await peer.partition.all_edges(peer.partition.edges)
        return [np.arange(20).repeat(edges.degrees).tolist(), edges.slots.tolist(), edges.weights.tolist()]

    with bsp.read(rows, **options) as graph:
        assert graph.run_peers(listed) == [list(map(list, zip(*rows, strict=True)))] * graph.partitions
