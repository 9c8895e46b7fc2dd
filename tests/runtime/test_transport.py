"""The links between actors: what they deliver, whom they admit, and what happens when they break."""

import contextlib
import gc
import os
import select
import socket
import subprocess
import sys
import threading
import time

import msgpack
import numpy as np
import psutil
import pytest
import zmq

import bsp
from bsp import thresholds
from bsp.runtime import serving, transport
from bsp.runtime.group import Group
from bsp.runtime.payload import Payload
from bsp.runtime.transport import DRIVER, LinkSettings, Transport


async def uneven(peer):
    """Payloads and waits on both sides of every limit. All that arrives is kept to the end."""
    kept, array = [], np.empty(1_000_000)
    for turn, size in enumerate([1, 1000, 1_000_000, 0, 1, 4095, 4096, 1, 30_000, 1]):
        if turn % 5 == peer.index:
            time.sleep(0.12)
        array[:] = 100 * peer.index + turn
        peer.send((peer.index + 1) % peer.count, array[:size], copy=False)
        kept += await peer.sync()
    return [(len(array), set(array.tolist())) for array in kept]


@pytest.mark.parametrize("tls", ["0", "1"], ids=["plain", "encrypted"])
@pytest.mark.parametrize("threads", [1, 2])
def test_every_route_delivers_what_was_there_at_the_barrier(ray, monkeypatch, threads, tls):
    monkeypatch.setenv("RAY_USE_TLS", tls)
    sizes = [1, 1000, 1_000_000, 0, 1, 4095, 4096, 1, 30_000, 1]
    expected = [[(n, {100 * sender + turn} if n else set()) for turn, n in enumerate(sizes)] for sender in (2, 0, 1)]
    assert bsp.run_peers(uneven, peers=3, threads=threads) == expected


async def own_endpoint(peer):
    import ray

    (server,) = (item for item in gc.get_objects() if type(item) is serving._Server and item.is_running)
    endpoint = server.transport._incoming.getsockopt_string(zmq.LAST_ENDPOINT)
    assert endpoint.startswith(f"tcp://{ray.util.get_node_ip_address()}:")
    return endpoint


@pytest.mark.parametrize("tls", ["0", "1"], ids=["plain", "encrypted"])
def test_a_connection_without_the_secret_is_turned_away_and_the_run_goes_on(ray, monkeypatch, caplog, tls):
    monkeypatch.setenv("RAY_USE_TLS", tls)
    monkeypatch.setattr(transport, "CONNECT_SECONDS", 1)
    with contextlib.closing(Group(2, threads=1)) as group:
        endpoints = group.run(own_endpoint)
        with contextlib.closing(Transport(LinkSettings.new())) as stranger:  # it has another graph's secret
            with pytest.raises(bsp.BspError, match="cannot be reached"):
                stranger.connect(DRIVER, {0: endpoints[0]})
            stranger.send(0, [serving.STOP])
        with zmq.Context() as context, context.socket(zmq.DEALER) as stranger:  # it has none
            stranger.linger = 300
            stranger.connect(endpoints[1])
            stranger.send(msgpack.packb([[serving.STOP], []]))
        assert group.run(own_endpoint) == endpoints
    assert "restarting" not in caplog.text


@pytest.mark.parametrize("tls", ["0", "1"], ids=["plain", "encrypted"])
def test_data_is_readable_on_the_wire_only_without_tls(monkeypatch, tls):
    monkeypatch.setenv("RAY_USE_TLS", tls)
    settings, seen = LinkSettings.new(), bytearray()
    with (
        contextlib.closing(Transport(settings)) as receiver,
        contextlib.closing(Transport(settings)) as sender,
        socket.create_server(("127.0.0.1", 0)) as relay,
    ):
        port = int(receiver.listen("127.0.0.1").rpartition(":")[2])

        def pass_on():
            with relay.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:
                while data := (end := select.select([near, far], [], [])[0][0]).recv(4096):
                    seen.extend(data)
                    (far if end is near else near).sendall(data)

        threading.Thread(target=pass_on, daemon=True).start()
        sender.connect(DRIVER, {0: f"tcp://127.0.0.1:{relay.getsockname()[1]}"})
        sender.send(0, "header", [Payload.of("the payroll")])
        header, (payload,) = next(filter(None, (receiver.receive() for _ in range(100))))
    assert (header, payload.open(), b"the payroll" in seen) == ("header", ["the payroll"], tls == "0")


def test_a_stranger_who_announces_a_huge_handshake_is_cut_off():
    greeting = b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"PLAIN".ljust(20, b"\0") + bytes(32)  # ZMTP 3.0
    long_command = b"\x06" + (1 << 30).to_bytes(8, "big")
    with contextlib.closing(Transport(LinkSettings.new())) as receiver:
        port = int(receiver.listen("127.0.0.1").rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port), timeout=5) as stranger:
            stranger.sendall(greeting + long_command)
            answer = b"".join(iter(lambda: stranger.recv(4096), b""))  # times out while the rest is waited for
    assert len(answer) <= len(greeting)


@pytest.mark.parametrize("size", [0, 255, 256, 257, 512, 5000])
def test_a_message_larger_than_a_frame_arrives_whole(monkeypatch, size):
    monkeypatch.setattr(thresholds, "MOST_FRAME_BYTES", 256)
    monkeypatch.setattr(thresholds, "LEAST_FRAME_BYTES", 0)
    settings, array = LinkSettings.new(), np.arange(size).astype(np.uint8)
    with contextlib.closing(Transport(settings)) as receiver, contextlib.closing(Transport(settings)) as sender:
        sender.connect(DRIVER, {0: receiver.listen("127.0.0.1")})
        sender.send(0, "h" * size, [Payload.of(array, array[::-1])])
        header, (payload,) = next(filter(None, (receiver.receive() for _ in range(100))))
    assert (header, *map(list, payload.open())) == ("h" * size, list(array), list(array[::-1]))


def test_the_ports_can_be_chosen(ray, monkeypatch):
    monkeypatch.setenv("BSP_PORTS", "29410-29411")
    assert sorted(bsp.run_peers(own_endpoint, peers=2)) == ["tcp://127.0.0.1:29410", "tcp://127.0.0.1:29411"]
    with pytest.raises(bsp.BspError, match=r"no port is free.*BSP_PORTS"):
        bsp.run_peers(own_endpoint, peers=3)
    monkeypatch.setenv("BSP_PORTS", "many")
    with pytest.raises(bsp.InputError, match="BSP_PORTS must be a range"):
        bsp.run_peers(own_endpoint, peers=1)


def test_a_port_that_does_not_answer_is_named(ray, monkeypatch, caplog):
    monkeypatch.setattr(transport, "CONNECT_SECONDS", 1)
    connect = Transport.connect
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setattr(Transport, "connect", lambda self, own, _: connect(self, own, {0: endpoint}))
        with pytest.raises(bsp.BspError, match=rf"{endpoint} cannot be reached.*BSP_PORTS"):
            Group(1)
    assert "restarting" not in caplog.text


@pytest.mark.parametrize("fault", ["kill", "cut"])
def test_a_loss_in_mid_exchange_changes_nothing(ray, tmp_path, caplog, fault):
    def strike(ports):
        time.sleep(0.005)
        if fault == "kill":
            os._exit(1)
        for link in psutil.Process().net_connections():
            if link.raddr and link.raddr.port in ports:
                with socket.socket(fileno=os.dup(link.fd)) as end:
                    end.shutdown(socket.SHUT_RDWR)

    async def program(peer):
        ports, total = [int(end.rpartition(":")[2]) for end in await peer.all_gather(await own_endpoint(peer))], 0
        for turn in range(12):
            if (turn, peer.index) == (2, 1) and not (tmp_path / "struck").exists():
                (tmp_path / "struck").touch()
                threading.Thread(target=strike, args=[ports]).start()
            peer.send((peer.index + 1) % 3, np.full(20_000_000, turn + peer.index, np.uint8))
            total += int((await peer.sync())[0][-1])
        return total

    assert bsp.run_peers(program, peers=3) == [66 + 24, 66, 66 + 12]
    assert caplog.text.count("restarting the peers") == 1


def test_a_graph_stays_in_step_after_an_exception(ray):
    async def counting(peer, failing):
        totals = [await peer.total(turn) for turn in range(5)]
        if peer.index == failing:
            raise KeyError
        return [*totals, await peer.total(peer.index)]

    with bsp.read([(1, 2)], partitions=3) as graph:
        actors = list(graph._runner.group._hosts._actors)
        for failing in range(3):
            with pytest.raises(KeyError):
                graph.run_peers(counting, failing)
            assert graph.run_peers(counting, None) == [[0, 3, 6, 9, 12, 3]] * 3
        assert graph._runner.group._hosts._actors == actors


def test_spent_batches_are_freed(ray):
    async def chatter(peer):
        sizes = []
        for _ in range(40):
            peer.send(1 - peer.index, np.ones(10_000_000, np.uint8))
            await peer.sync()
            sizes.append(psutil.Process().memory_info().rss)
        return max(sizes) - sizes[2]

    assert max(bsp.run_peers(chatter, peers=2)) < 80_000_000


def test_a_transport_that_is_never_closed_is_collected_without_a_hang():
    script = "import gc; from bsp.runtime.transport import *\n"
    script += "t = Transport(LinkSettings.new()); t.cycle = t; del t; gc.collect()"
    assert subprocess.run([sys.executable, "-c", script], timeout=30).returncode == 0
