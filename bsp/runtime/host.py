"""Runs one peer's coroutines from barrier to barrier, and holds the values that they leave behind."""

import time
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, NamedTuple

from bsp.errors import ProgramError
from bsp.jit.declarations import refresh_kernels
from bsp.runtime.parcel import Parcel
from bsp.runtime.peer import Peer

SYNCING, CONSULTING, FINISHED = range(3)

Checksum = Callable[[Any], int]


class Key(NamedTuple):
    """Stands, among a program's arguments, for the value that the host keeps under this number."""

    number: int


class Launch(NamedTuple):
    program: Callable[..., Any]
    arguments: tuple[Any, ...]
    keep_as: int | None
    """If given, the program returns a pair: a value to keep under this number, and a result."""
    checksum: Checksum | None
    """The driver gets a kept value's checksum beside the result."""


class Step(NamedTuple):
    """Where a peer stopped. Its parcels may be in whatever form the runtime moves them."""

    status: int
    report: Any
    """A parcel with the report when consulting, or with the result when finished."""
    outbox: dict[int, Any]
    effort: list[Any]
    """How many messages and bytes it sent, and for how many seconds it ran."""


class Host:
    def __init__(self, index: int, count: int) -> None:
        self._index = index
        self._count = count
        self._kept: dict[int, Any] = {}
        self._runs: dict[int, tuple[Peer, Coroutine[Any, Any, Any], Launch]] = {}
        self._rollbacks: dict[int, list[Callable[[], Any]]] = {}
        """By run. They outlast it here, because it may yet fail on another peer."""

    def start(self, run: int, launch: Launch) -> Step:
        refresh_kernels()
        peer = Peer(self._index, self._count, lambda undo: self._rollbacks.setdefault(run, []).append(undo))
        arguments = [self._kept[item.number] if isinstance(item, Key) else item for item in launch.arguments]
        self._runs[run] = peer, launch.program(peer, *arguments), launch
        return self._advance(run, None)

    def resume(self, run: int, inbox: Sequence[Parcel], reply: Parcel | None) -> Step:
        messages = [message for parcel in inbox for message in parcel.open()]
        return self._advance(run, (messages, reply and reply.open()[0]))

    def kept(self, number: int) -> Any:
        return self._kept[number]

    def forget(self, numbers: Sequence[int]) -> None:
        """Drop kept values and abandoned runs."""
        for number in numbers:
            self._kept.pop(number, None)
            for undo in self._rollbacks.pop(number, ()):
                undo()
            if number in self._runs:
                peer, coroutine, _ = self._runs.pop(number)
                peer._outbox.clear()  # a traceback may still hold the peer
                coroutine.close()

    def _advance(self, run: int, delivery: Any) -> Step:
        peer, coroutine, launch = self._runs[run]
        started = time.perf_counter()
        try:
            consultation = coroutine.send(delivery)
        except StopIteration as stop:
            if peer._outbox:
                raise ProgramError("a peer returned with messages unsent: `await peer.sync()` sends them") from None
            del self._runs[run]
            result = stop.value
            if launch.keep_as is not None:
                self._kept[launch.keep_as] = value = result[0]
                result = result[1], launch.checksum and launch.checksum(value)
            return Step(FINISHED, Parcel.of(result), {}, [0, 0, time.perf_counter() - started])
        messages = sum(len(parcel.messages) for parcel in peer._outbox.values())
        effort = [messages, peer.bytes_posted, time.perf_counter() - started]
        outbox, peer._outbox = peer._outbox, {}
        if consultation is None:
            return Step(SYNCING, None, outbox, effort)
        return Step(CONSULTING, Parcel.of(consultation.report), outbox, effort)
