"""ZeroMQ links from the driver to each actor, and between the actors.

A message is a header in msgpack and some payloads; nothing is unpickled. Large arrays are frames of their own, which
are not copied on either side unless they need several. A connection must show the graph's secret, and is encrypted if
Ray's own are. A broken link is never reconnected, since messages may be lost with it: it is reported, and the peers
restart.
"""

import contextlib
import hmac
import os
import re
import threading
import time
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgpack
import numpy as np
import zmq
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

from bsp import thresholds
from bsp.errors import BspError, InputError, PeerLostError
from bsp.runtime.payload import Payload

DRIVER = -1
PORTS_VARIABLE = "BSP_PORTS"
CONNECT_SECONDS = 10
_POLL_MS, _MORE = 100, int(zmq.SNDMORE)
_SPARE_FRAME_BYTES = 1024
"""For the handshake, and for what encryption adds to a frame."""
_BROKEN = "a peer was lost (its connection broke)"
_OPTIONS = {
    "sndhwm": 0, "rcvhwm": 0,  # the barrier bounds what is queued
    "rcvtimeo": _POLL_MS, "linger": _POLL_MS, "reconnect_ivl": -1,
    # The kernel gives up a silent link after 15 s, however busy the process at its other end is.
    "tcp_keepalive": 1, "tcp_keepalive_idle": 5, "tcp_keepalive_intvl": 2, "tcp_keepalive_cnt": 5, "tcp_maxrt": 15_000,
}  # fmt: skip


class UnreachableError(PeerLostError):
    """An actor's port did not answer."""


class LinkSettings(NamedTuple):
    """The same for all of a graph's processes. The keys are its secret, and Ray carries them."""

    public_key: bytes
    private_key: bytes
    encrypts: bool
    ports: range

    @classmethod
    def new(cls, ports: range = range(1)) -> "LinkSettings":
        return cls(*zmq.curve_keypair(), os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true"), ports)


def chosen_ports() -> range:
    """Port 0 leaves the choice to the system."""
    given = re.fullmatch(r"([0-9]{1,5})-([0-9]{1,5})", text := os.environ.get(PORTS_VARIABLE) or "0-0")
    if not given or not int(given[1]) <= int(given[2]) < 2**16:
        raise InputError(f"{PORTS_VARIABLE} must be a range such as 20000-20099, not {text!r}")
    return range(int(given[1]), int(given[2]) + 1)


class Transport:
    def __init__(self, settings: LinkSettings) -> None:
        self._settings, self._context = settings, zmq.Context()
        self._frame_bytes = thresholds.MOST_FRAME_BYTES
        self._sockets: list[zmq.Socket] = []
        # Left to the garbage collector, a context would wait for ever for the sockets that are collected with it.
        self.close = weakref.finalize(self, _close, self._sockets, self._context)
        self.close.atexit = False
        self._incoming = self._outgoing = self._socket()
        self._events = self._outgoing.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED)
        self._sockets.insert(0, self._events)

    def listen(self, address: str) -> str:
        """Returns the endpoint. The driver does not listen: its answers come back over its own connections."""
        requests = self._context.socket(zmq.REP)
        requests.bind("inproc://zeromq.zap.01")
        threading.Thread(target=_authenticate, args=[requests, self._settings], daemon=True).start()
        self._incoming = socket = self._socket()
        socket.zap_domain, socket.ipv6 = b"bsp", ":" in address
        if self._settings.encrypts:
            socket.curve_secretkey, socket.curve_server = self._settings.private_key, True
        else:
            socket.plain_server = True
        for port in self._settings.ports:
            try:
                socket.bind(f"tcp://[{address}]:{port}" if socket.ipv6 else f"tcp://{address}:{port}")
                return socket.getsockopt_string(zmq.LAST_ENDPOINT)
            except zmq.ZMQError as error:
                if error.errno != zmq.EADDRINUSE:
                    raise BspError(f"an actor cannot listen on {address}: {error}") from None
        raise BspError(f"no port is free on {address}: give {PORTS_VARIABLE} a range with one for each actor of a node")

    def connect(self, own: int, endpoints: Mapping[int, str]) -> None:
        socket, (public, private, encrypts, _) = self._outgoing, self._settings
        socket.routing_id = b"host %d" % own
        if encrypts:
            socket.curve_publickey, socket.curve_secretkey, socket.curve_serverkey = public, private, public
        else:
            socket.plain_username, socket.plain_password = b"bsp", private
        for host, endpoint in endpoints.items():
            socket.ipv6, socket.connect_routing_id = "[" in endpoint, b"host %d" % host
            socket.connect(endpoint)
        missing, deadline = set(endpoints.values()), time.monotonic() + CONNECT_SECONDS
        while missing and self._events.poll(max(int(1000 * (deadline - time.monotonic())), 0)):
            event = recv_monitor_message(self._events)
            if event["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                missing.discard(event["endpoint"].decode())
            elif event["endpoint"].decode() not in missing:
                raise PeerLostError(_BROKEN)
        if missing:
            raise UnreachableError(
                f"the actor at {min(missing)} cannot be reached. Let the driver and the nodes connect to a range of"
                f" each other's TCP ports, and name it in {PORTS_VARIABLE}, such as 20000-20099"
            )

    def send(self, to: int, header: Any, payloads: Sequence[Payload] = ()) -> None:
        least = thresholds.LEAST_FRAME_BYTES
        large = [buffer.data for payload in payloads for buffer in payload.buffers if len(buffer) >= least]
        packed = [[p.messages, [b.data if len(b) < least else None for b in p.buffers]] for p in payloads]
        head = memoryview(msgpack.packb([header, packed]))
        frames = [frame for data in (head, *large) for frame in self._frames(data)]
        socket = self._incoming if to == DRIVER else self._outgoing
        socket.send(b"host %d" % to, _MORE)
        for count, frame in enumerate(frames, 1):
            socket.send(frame, _MORE * (count < len(frames)), copy=len(frame) < least)

    def receive(self) -> tuple[Any, list[Payload]] | None:
        """The next message, or None after a short wait. Raises `PeerLostError` once a link has broken."""
        try:
            self._incoming.recv()
        except zmq.Again:
            if self._events.poll(0):
                raise PeerLostError(_BROKEN) from None
            return None
        header, packed = msgpack.unpackb(self._joined_frames())
        return header, [Payload(messages, list(map(self._buffer, buffers))) for messages, buffers in packed]

    def _socket(self) -> zmq.Socket:
        self._sockets.append(socket := self._context.socket(zmq.ROUTER))
        for name, value in _OPTIONS.items():
            setattr(socket, name, value)
        socket.maxmsgsize = self._frame_bytes + _SPARE_FRAME_BYTES
        return socket

    def _frames(self, data: memoryview) -> list[memoryview]:
        """Full frames, and then one that is not full."""
        return [data[start : start + self._frame_bytes] for start in range(0, len(data) + 1, self._frame_bytes)]

    def _joined_frames(self, copy: bool = True) -> bytes | memoryview:
        frames: list[Any] = [self._incoming.recv(copy=copy)]
        while len(frames[-1]) == self._frame_bytes:
            frames.append(self._incoming.recv(copy=copy))
        return memoryview(frames[0]) if len(frames) == 1 else b"".join(frames)

    def _buffer(self, small: bytes | None) -> np.ndarray:
        buffer = np.frombuffer(self._joined_frames(copy=False) if small is None else small, np.uint8)
        return buffer.copy() if small is None and buffer.ctypes.data % 8 else buffer  # kernels assume alignment


def _close(sockets: list[zmq.Socket], context: zmq.Context) -> None:
    for socket in sockets:
        socket.close()
    context.term()


def _authenticate(requests: zmq.Socket, settings: LinkSettings) -> None:
    """Answer ZeroMQ's authentication protocol (RFC 27), whose last frame is a password or a public key."""
    expected = z85.decode(settings.public_key) if settings.encrypts else settings.private_key
    with requests, contextlib.suppress(zmq.ContextTerminated):
        while True:
            version, number, *_, shown = requests.recv_multipart()
            status = b"200" if hmac.compare_digest(shown, expected) else b"400"
            requests.send_multipart([version, number, status, b"", b"", b""])
