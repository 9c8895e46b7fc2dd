import os
import sys
import time
import tracemalloc

import numpy as np
import psutil
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bsp
from bsp import thresholds
from bsp.runtime import codec
from bsp.runtime.actors import RayHosts
from bsp.runtime.group import Group


def eventually_gone(pids, seconds=20):
    deadline = time.monotonic() + seconds
    while any(psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie" for pid in pids):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


async def process_id(peer):
    return os.getpid()


def test_messages_arrive_in_order_of_sender_as_they_were_when_sent(inline):
    async def program(peer):
        buffer = np.zeros(20_000)
        for turn in range(2):
            buffer[:] = 10 * peer.index + turn
            peer.send(0, {"from": (peer.index, turn), "values": buffer})
        return [(message["from"], message["values"].mean()) for message in await peer.sync()]

    received, *others = bsp.run_peers(program, peers=3, inline=inline)
    assert received == [((sender, turn), 10 * sender + turn) for sender in range(3) for turn in range(2)]
    assert others == [[], []]


def test_an_actor_has_up_to_so_many_peers(ray):
    assert len({os.getpid(), *bsp.run_peers(process_id, peers=3)}) == 4
    assert len(set(bsp.run_peers(process_id, peers=5, threads=3))) == 2
    with bsp.read([(1, 2)], partitions=2, interpreted=True) as graph:
        assert len(set(graph.run_peers(process_id))) == 2
    assert ray.is_initialized()


def test_large_arrays_do_not_pass_through_the_driver(ray):
    async def program(peer):
        peer.send(1 - peer.index, np.ones(25_000_000))
        return (await peer.sync())[0].sum()

    tracemalloc.start()
    before = psutil.Process().memory_info().rss
    assert bsp.run_peers(program, peers=2) == [25_000_000] * 2
    assert tracemalloc.get_traced_memory()[1] < 20e6
    assert psutil.Process().memory_info().rss - before < 100e6
    tracemalloc.stop()


@pytest.mark.parametrize("threads", [1, 2])
def test_an_exception_ends_the_run_with_its_cause_even_while_another_peer_is_busy(ray, tmp_path, threads):
    async def program(peer):
        (tmp_path / str(os.getpid())).touch()
        await peer.sync()
        if peer.index == 1:
            raise KeyError("the cause")
        time.sleep(600)

    with pytest.raises(KeyError, match="the cause") as raised:
        bsp.run_peers(program, peers=2, threads=threads)
    assert "in peer 1" in str(raised.value.__cause__)
    assert eventually_gone([int(path.name) for path in tmp_path.iterdir()])


def test_prints_reach_the_driver(ray, capsys):
    async def program(peer):
        print("the same line")

    bsp.run_peers(program, peers=2)
    assert capsys.readouterr().out.count("the same line\n") == 2


async def unsent(peer):
    peer.send(0, 1)


async def to_nobody(peer):
    peer.send(2, 1)


async def to_one_that_left(peer):
    if peer.index:
        peer.send(0, 1)
        await peer.sync()


@pytest.mark.parametrize(
    ("program", "message"),
    [(unsent, "unsent"), (to_nobody, "no peer 2"), (to_one_that_left, "already returned"), (len, "async def")],
)
def test_no_message_is_lost_silently(program, message, inline):
    with pytest.raises(bsp.ProgramError, match=message):
        bsp.run_peers(program, peers=2, inline=inline)


@given(st.integers(1, 5), st.integers(1, 300), st.integers(0, 99))
def test_exchange_delivers_every_row_in_order_whatever_the_round_size(peers, round_bytes, seed):
    random = np.random.default_rng(seed)
    destinations = [random.integers(0, peers, random.integers(0, 40)) for _ in range(peers)]
    columns = [(random.random((len(d), 3)), random.integers(0, 9, len(d), np.int16)) for d in destinations]

    async def program(peer):
        return await peer.exchange(destinations[peer.index], *columns[peer.index])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(thresholds, "ROUND_BYTES", round_bytes)
        received = bsp.run_peers(program, peers=peers, inline=True)
    for receiver in range(peers):
        for column in range(2):
            expected = [own[column][to == receiver] for own, to in zip(columns, destinations, strict=True)]
            np.testing.assert_array_equal(received[receiver][column], np.concatenate(expected))


def test_the_codec_keeps_types():
    records = np.array([(1.5, True)], np.dtype([("a", "f8"), ("b", "?")], align=True))
    plain = {(1, "a"): [None, b"x", {2, 3}, 2**63]}
    value = codec.loads(codec.dumps([plain, records, np.empty((0, 3)), pa.array(["é", None])]))
    assert value[0] == plain
    assert value[1].tolist() == [(1.5, True)]
    assert value[2].shape == (0, 3)
    assert value[3].to_pylist() == ["é", None]
    with pytest.raises(TypeError, match="cannot carry object"):
        codec.dumps(object())


@pytest.mark.parametrize("array", [np.ma.masked_equal([1, 2], 2), np.empty((2, 2), object)])
def test_the_codec_refuses_what_it_would_change(array):
    with pytest.raises(TypeError, match="cannot carry"):
        codec.dumps(array)


def test_a_total_of_single_precision_is_the_same_on_every_peer():
    async def program(peer):
        return await peer.total(np.float32([1, 2**-25, 2**-25, 2**-25][peer.index]))

    assert bsp.run_peers(program, peers=4, inline=True) == [1 + 3 * 2**-25] * 4


def test_a_stream_that_a_program_holds_on_to_still_reaches_the_driver(ray, capsys):
    async def program(peer):
        stream = sys.stderr
        await peer.sync()
        print("later", file=stream)

    bsp.run_peers(program, peers=1)
    assert "later\n" in capsys.readouterr().err


def test_a_kept_value_is_freed_with_its_handle():
    async def make(peer):
        return "value", None

    group = Group(1, inline=True)
    kept = group.keep(make, checksum=id)
    assert group.export(kept) == ["value"]
    del kept
    group.run(process_id)
    assert group._hosts._host.kept == {}


def test_an_actor_with_all_the_peers_passes_barriers_alone_and_each_is_recorded(ray, monkeypatch):
    async def pauses(peer):
        for barrier in range(200):
            time.sleep(0.02 * (barrier == 3))
            await peer.all_gather(np.zeros(barrier, np.uint8))
        return {"zero": np.zeros(peer.partition.size)}

    commands, send = [], RayHosts._barrier
    with bsp.read([(1, 2), (3, 4)], partitions=2, threads=2) as graph:
        monkeypatch.setattr(RayHosts, "_barrier", lambda *arguments: commands.append(1) or send(*arguments))
        history = graph.compute(pauses).history
    assert len(commands) < 100
    assert [step.superstep for step in history] == list(range(200))
    assert history[3].seconds >= 0.02
    assert history[100].bytes - history[99].bytes == 2
