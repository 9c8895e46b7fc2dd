"""Runs some peers from barrier to barrier, and holds the values that they leave behind.

One host serves all peers of an inline run; on Ray each actor has one. Parcels between its own peers stay here. Those
for another host are gathered into one batch, in which the vertex engine's messages to each receiver are combined.
"""

import bisect
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from bsp.errors import ProgramError
from bsp.jit.declarations import refresh_kernels
from bsp.runtime.parcel import Parcel
from bsp.runtime.peer import EVERY_PEER, Peer
from bsp.runtime.threads import Threads

SYNCING, CONSULTING, FINISHED = range(3)

Checksum = Callable[[Any], int]
Batch = list[tuple[int, int, Parcel]]
"""Parcels, each with its sender and its receiver."""


class Layout(NamedTuple):
    """Host h has the peers `bounds[h]:bounds[h + 1]`. It decides how floats are summed, so a restart keeps it."""

    bounds: list[int]
    spans_nodes: bool = False

    def peers_of(self, host: int) -> range:
        return range(*self.bounds[host : host + 2])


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
    """Where a peer stopped."""

    status: int
    report: Parcel | None
    """The report when consulting, or the result when finished."""
    effort: list[Any]
    """How many messages and bytes it sent, and for how many seconds it ran."""


Outcome = tuple[dict[int, Step], dict[int, Batch]]
"""Each peer's step, and a batch for each other host that gets one."""


@dataclass
class _Run:
    peers: dict[int, tuple[Peer, Coroutine[Any, Any, Any], Launch]] = field(default_factory=dict)
    """Those that have not returned."""
    mail: Batch = field(default_factory=list)


class Host:
    def __init__(self, layout: Layout, number: int, threads: int) -> None:
        self.layout, self.number, self.threads = layout, number, Threads(threads)
        self.peers = layout.peers_of(number)
        self.kept: dict[int, dict[int, Any]] = {}
        """By number and peer."""
        self.failed: list[int] = []
        """The peers that raised an exception in the latest step."""
        self._runs: dict[int, _Run] = {}
        self._rollbacks: dict[int, list[Callable[[], Any]]] = {}
        """By run. They outlast it here, because it may yet fail on another host."""

    def start(self, run: int, launches: Iterable[Launch]) -> Outcome:
        refresh_kernels()
        self._runs[run] = state = _Run()
        for index, launch in zip(self.peers, launches, strict=False):
            peer = Peer(index, self.layout.bounds[-1], lambda undo: self._rollbacks.setdefault(run, []).append(undo))
            peer._spans_nodes = self.layout.spans_nodes
            arguments = [self.kept[item.number][index] if isinstance(item, Key) else item for item in launch.arguments]
            state.peers[index] = peer, launch.program(peer, *arguments), launch
        return self._step(run, {}, {})

    def resume(self, run: int, arrived: Batch, replies: Mapping[int, Parcel]) -> Outcome:
        state = self._runs.get(run) or _Run()
        inboxes: dict[int, list[Parcel]] = {index: [] for index in state.peers}
        for sender, receiver, parcel in sorted(state.mail + arrived, key=lambda item: item[0]):
            for index in self.peers if receiver == EVERY_PEER else [receiver]:
                if index not in inboxes:
                    raise ProgramError(f"peer {sender} sent a message to peer {index}, which has already returned")
                inboxes[index].append(parcel)
        state.mail.clear()
        arrived.clear()
        return self._step(run, inboxes, replies)

    def forget(self, numbers: Iterable[int]) -> None:
        """Drop kept values and abandoned runs."""
        for number in numbers:
            self.kept.pop(number, None)
            for undo in self._rollbacks.pop(number, ()):
                undo()
            state = self._runs.pop(number, _Run())
            state.mail.clear()  # a traceback may still hold the run and its peers
            for peer, coroutine, _ in list(state.peers.values()):
                peer._outbox.clear()
                if not getattr(coroutine, "cr_running", False):
                    coroutine.close()

    def close(self) -> None:
        self.threads.close()
        self.forget([*self._runs, *self.kept])

    def _step(self, run: int, inboxes: dict[int, list[Parcel]], replies: Mapping[int, Parcel]) -> Outcome:
        state, self.failed = self._runs[run], []
        peers = {index: peer for index, (peer, _, _) in state.peers.items()}
        steps = self.threads.run([partial(self._advance, state, index, inboxes, replies.get(index)) for index in peers])
        if not state.peers:
            del self._runs[run]
        return dict(zip(peers, steps, strict=True)), self._route(state, peers.values())

    def _advance(self, state: _Run, index: int, inboxes: dict[int, list[Parcel]], reply: Parcel | None) -> Step:
        peer, coroutine, launch = state.peers[index]
        started, delivery = time.perf_counter(), None
        if index in inboxes:
            delivery = (
                [message for parcel in inboxes.pop(index) for message in parcel.open()],
                reply and reply.open()[0],
            )
        try:
            try:
                consultation = coroutine.send(delivery)
            except StopIteration as stop:
                result = stop.value
            else:
                for parcel in peer._outbox.values():
                    if parcel.is_borrowed:  # the sender runs on before the receiver has read it
                        parcel.buffers = [buffer.copy() for buffer in parcel.buffers]
                effort = [peer._messages_posted, peer.bytes_posted, time.perf_counter() - started]
                report = consultation and Parcel.of(consultation.report)
                return Step(CONSULTING if report else SYNCING, report, effort)
            if peer._outbox:
                raise ProgramError("a peer returned with messages unsent: `await peer.sync()` sends them")
            del state.peers[index]
            vars(peer).pop("partition", None)  # the two refer to each other
            if launch.keep_as is not None:
                self.kept.setdefault(launch.keep_as, {})[index] = value = result[0]
                result = result[1], launch.checksum and launch.checksum(value)
            return Step(FINISHED, Parcel.of(result), [0, 0, time.perf_counter() - started])
        except BaseException:
            self.failed.append(index)
            raise

    def _route(self, state: _Run, peers: Iterable[Peer]) -> dict[int, Batch]:
        batches: dict[int, Batch] = defaultdict(list)
        to_combine: dict[int, Batch] = defaultdict(list)
        for peer in peers:
            for receiver, parcel in peer._take_outbox().items():
                item = peer.index, receiver, parcel
                if receiver == EVERY_PEER:
                    for host in range(len(self.layout.bounds) - 1):
                        batches[host].append(item)
                elif parcel.posted and receiver not in self.peers:
                    to_combine[receiver].append(item)
                else:
                    batches[bisect.bisect(self.layout.bounds, receiver) - 1].append(item)
        for item in self.threads.run([partial(_combined, batch) for batch in to_combine.values()]):
            batches[bisect.bisect(self.layout.bounds, item[1]) - 1].append(item)
        state.mail = batches.pop(self.number, [])
        return batches


def _combined(batch: Batch) -> tuple[int, int, Parcel]:
    """One parcel in place of those for one receiver. It takes the place of the first."""
    (sender, receiver, first), messages = batch[0], [message for _, _, parcel in batch for message in parcel.posted]
    return sender, receiver, Parcel.of(*(first.combine(receiver, messages) if first.combine else messages))
