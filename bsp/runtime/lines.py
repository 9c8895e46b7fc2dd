"""A short cut for barriers: a Unix socket from the driver to each actor on its machine.

A Ray call takes several times as long as a small superstep. So while parcels are small, one call stays open on each
actor, and requests and answers pass over its line. Whatever a line cannot carry is returned by that call instead.
"""

import contextlib
import os
import select
import socket
import tempfile
from typing import Any

import msgpack

_LONGEST_BYTES = 128 << 10
"""Within a socket's default buffer, so that sending never waits."""
_MOST_LINES = 128
"""As many as any system lets wait to be answered."""
_PATIENCE_MS = 100
"""After this the driver waits on Ray instead, which knows why an actor is silent."""


class Line:
    """Each request gets one answer. None hangs up, or as an answer says that the line cannot carry it."""

    def __init__(self, connected: socket.socket, patience_ms: int | None = None) -> None:
        # Not the socket's own timeout, under which a hang-up could be lost behind a long request.
        connected.setblocking(True)
        self._socket, self._patience_ms, self._arrivals = connected, patience_ms, select.poll()
        self._arrivals.register(connected, select.POLLIN)
        self._buffer = memoryview(bytearray(_LONGEST_BYTES))
        self._answer_unread = False

    def offer(self, value: Any) -> bool:
        """Send `value` if it is small and holds no object reference, and the other end is there."""
        try:
            packed = msgpack.packb(value)
            return len(packed) <= _LONGEST_BYTES and bool(self._socket.send(packed, socket.MSG_NOSIGNAL))
        except (TypeError, ValueError, OSError):
            return False

    def ask(self, request: Any) -> bool:
        if self._answer_unread:  # it came late, and was taken from the call
            self.receive()
        self._answer_unread = self.offer(request)
        return self._answer_unread

    def receive(self) -> Any:
        """The next value, or None if the other end has gone or is late."""
        with contextlib.suppress(OSError):
            if self._arrivals.poll(self._patience_ms) and (size := self._socket.recv_into(self._buffer)):
                self._answer_unread = False
                return msgpack.unpackb(self._buffer[:size])
        return None

    def offer_descriptor(self, descriptor: int) -> None:
        socket.send_fds(self._socket, [b"."], [descriptor])

    def receive_descriptor(self) -> int:
        return socket.recv_fds(self._socket, 1, 1)[1][0]

    def close(self) -> None:
        self._socket.close()


class Switchboard:
    """Where actors dial the driver. It is in a folder that only this user can enter."""

    def __init__(self, count: int) -> None:
        self.address: str | None = None
        self._count, self._cleanup = count, contextlib.ExitStack()
        if count > _MOST_LINES:
            return
        with contextlib.suppress(OSError):  # on a system without these sockets, Ray carries every barrier
            address = os.path.join(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bsp-")), "line")
            self._listener = self._cleanup.enter_context(_new_socket())
            self._listener.bind(address)
            self._listener.listen(count)
            self._listener.setblocking(False)
            self.address = address

    def answer(self) -> list[Line]:
        """Each actor's line, or none unless all have dialled. Closes the switchboard."""
        lines = {}
        with contextlib.suppress(OSError):
            while self.address:
                line = Line(self._listener.accept()[0], _PATIENCE_MS)
                lines[line.receive()] = line
        self.close()
        if lines.keys() == set(range(self._count)):
            return [lines[index] for index in range(self._count)]
        for line in lines.values():
            line.close()
        return []

    def close(self) -> None:
        self.address = None
        self._cleanup.close()


def dial(address: str | None, index: int) -> Line | None:
    """A line to the driver, unless it is on another machine."""
    with contextlib.suppress(OSError):
        if address and os.path.exists(address):
            connected = _new_socket()
            connected.connect(address)
            line = Line(connected)
            line.offer(index)
            return line
    return None


def _new_socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
