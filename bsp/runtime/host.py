"""Runs one peer's coroutines from barrier to barrier, and holds the values that they leave behind."""

import time
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, NamedTuple

from bsp.errors import ProgramError
from bsp.runtime.parcel import Parcel
from bsp.runtime.peer import Peer

SYNCING, CONSULTING, FINISHED = range(3)


class Key(NamedTuple):
    """Stands, among a program's arguments, for the value that the host keeps under this number."""

    number: int


class Launch(NamedTuple):
    program: Callable[..., Any]
    arguments: tuple[Any, ...]
    keep_as: int | None
    """If given, the program returns a pair: a value to keep under this number, and a result."""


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
        self._runs: dict[int, tuple[Peer, Coroutine[Any, Any, Any], int | None]] = {}

    def start(self, run: int, launch: Launch) -> Step:
        peer = Peer(self._index, self._count)
        arguments = [self._kept[item.number] if isinstance(item, Key) else item for item in launch.arguments]
        self._runs[run] = peer, launch.program(peer, *arguments), launch.keep_as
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
            if number in self._runs:
                self._runs.pop(number)[1].close()

    def _advance(self, run: int, delivery: Any) -> Step:
        peer, coroutine, keep_as = self._runs[run]
        started = time.perf_counter()
        try:
            consultation = coroutine.send(delivery)
        except StopIteration as stop:
            del self._runs[run]
            if peer._outbox:
                raise ProgramError("a peer returned with messages unsent: `await peer.sync()` sends them") from None
            result = stop.value
            if keep_as is not None:
                self._kept[keep_as], result = result
            return Step(FINISHED, Parcel.of(result), {}, [0, 0, time.perf_counter() - started])
        messages = sum(len(parcel.messages) for parcel in peer._outbox.values())
        effort = [messages, peer.bytes_posted, time.perf_counter() - started]
        outbox, peer._outbox = peer._outbox, {}
        if consultation is None:
            return Step(SYNCING, None, outbox, effort)
        return Step(CONSULTING, Parcel.of(consultation.report), outbox, effort)
