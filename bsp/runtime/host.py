"""Runs some peers from barrier to barrier, and holds the values that they leave behind.

One host serves all peers of an inline run; on Ray each actor has one. Payloads between its own peers stay here. Those
for another host are gathered into one batch, in which a program's messages to each receiver may be combined.
"""

import bisect
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from bsp.errors import ProgramError
from bsp.jit.kernels import refresh_kernels
from bsp.runtime.payload import Payload
from bsp.runtime.peer import EVERY_PEER, Peer
from bsp.runtime.threads import Threads

SYNCING, CONSULTING, FINISHED = range(3)

Checksum = Callable[[Any], int]


class Routed(NamedTuple):
    sender: int
    receiver: int
    payload: Payload


HostBatch = list[Routed]
"""All that one host sends another in one superstep."""


class PeerMetrics(NamedTuple):
    """What a peer sent, and how long it ran, between two barriers."""

    messages: int = 0
    bytes: int = 0
    seconds: float = 0.0
    done: float | None = None
    """What it last gave `report_progress`."""
    elapsed: float | None = None
    """The time from barrier to barrier, if the driver was not there to see it."""


class HostLayout(NamedTuple):
    """Host h has the peers `bounds[h]:bounds[h + 1]`. It decides how floats are summed, so a restart keeps it."""

    bounds: list[int]
    spans_nodes: bool = False

    def peers_of(self, host: int) -> range:
        return range(*self.bounds[host : host + 2])


class ValueKey(NamedTuple):
    """Stands, among a program's arguments, for the value that the host keeps under this number."""

    number: int


class Launch(NamedTuple):
    program: Callable[..., Any]
    arguments: tuple[Any, ...]
    keep_as: int | None
    """If given, the program returns a pair: a value to keep under this number, and a result."""
    checksum: Checksum | None
    """The driver gets a kept value's checksum beside the result."""


class PeerStop(NamedTuple):
    """Where a peer stopped."""

    status: int
    report: Payload | None
    """The report when consulting, or the result when finished."""
    metrics: PeerMetrics


Outcome = tuple[dict[int, PeerStop], dict[int, HostBatch]]
"""Each peer's stop, and a batch for each other host that gets one."""


@dataclass
class _Run:
    peers: dict[int, tuple[Peer, Coroutine[Any, Any, Any], Launch]] = field(default_factory=dict)
    """Those that have not returned."""
    undelivered: HostBatch = field(default_factory=list)


class Host:
    def __init__(self, layout: HostLayout, number: int, threads: int, node: str = "") -> None:
        self._node = node
        self.layout, self.number, self.threads = layout, number, Threads(threads)
        self.peers = layout.peers_of(number)
        self.kept: dict[int, dict[int, Any]] = {}
        """By number and peer."""
        self.failed: list[int] = []
        """The peers that raised an exception in the latest step."""
        self._runs: dict[int, _Run] = {}
        self._rollbacks: dict[int, list[Callable[[], Any]]] = {}
        """By run. They are kept until `finish`, because a run that has ended here may yet fail on another host."""
        self._to_forget_again: list[int] = []
        """What was forgotten while a peer of a failed run was still going, and might add to it."""

    def start(self, run: int, launches: Iterable[Launch]) -> Outcome:
        self.threads.settle()
        forgotten, self._to_forget_again = self._to_forget_again, []
        self.forget(forgotten)
        refresh_kernels()
        self._runs[run] = state = _Run()
        host_state: dict[Any, Any] = {}
        for index, launch in zip(self.peers, launches, strict=False):
            peer: Peer = Peer(
                index, self.layout.bounds[-1], lambda undo: self._rollbacks.setdefault(run, []).append(undo)
            )
            peer._spans_nodes, peer._node, peer._host_state = self.layout.spans_nodes, self._node, host_state
            arguments = [
                self.kept[item.number][index] if isinstance(item, ValueKey) else item for item in launch.arguments
            ]
            state.peers[index] = peer, launch.program(peer, *arguments), launch
        return self._step(run, {}, {})

    def resume(self, run: int, arrived: HostBatch, replies: Mapping[int, Payload]) -> Outcome:
        state = self._runs.get(run) or _Run()
        inboxes: dict[int, list[Payload]] = {index: [] for index in state.peers}
        for sender, receiver, payload in sorted(state.undelivered + arrived, key=lambda item: item.sender):
            for index in self.peers if receiver == EVERY_PEER else [receiver]:
                if index not in inboxes:
                    raise ProgramError(f"peer {sender} sent a message to peer {index}, which has already returned")
                inboxes[index].append(payload)
        state.undelivered.clear()
        arrived.clear()
        return self._step(run, inboxes, replies)

    def finish(self, run: int) -> None:
        """The run has ended well on every host."""
        self._rollbacks.pop(run, None)

    def forget(self, numbers: Iterable[int]) -> None:
        """Drop kept values and abandoned runs."""
        for number in numbers:
            self.kept.pop(number, None)
            for undo in self._rollbacks.get(number, ()):
                undo()
            if self.threads.has_stragglers:
                self._to_forget_again.append(number)
            else:
                self._rollbacks.pop(number, None)
            state = self._runs.pop(number, _Run())
            state.undelivered.clear()  # a traceback may still hold the run and its peers
            for peer, coroutine, _ in list(state.peers.values()):
                peer._outbox.clear()
                peer._host_state.clear()
                vars(peer).pop("partition", None)
                if not getattr(coroutine, "cr_running", False):
                    coroutine.close()

    def close(self) -> None:
        self.threads.close()
        self.forget([*self._runs, *self.kept, *self._rollbacks])

    def _step(self, run: int, inboxes: dict[int, list[Payload]], replies: Mapping[int, Payload]) -> Outcome:
        state, self.failed = self._runs[run], []
        peers = {index: peer for index, (peer, _, _) in state.peers.items()}
        stops = self.threads.run([partial(self._advance, state, index, inboxes, replies.get(index)) for index in peers])
        if not state.peers:
            del self._runs[run]
        return dict(zip(peers, stops, strict=True)), self._route(state, peers.values())

    def _advance(self, state: _Run, index: int, inboxes: dict[int, list[Payload]], reply: Payload | None) -> PeerStop:
        peer, coroutine, launch = state.peers[index]
        started, delivery = time.perf_counter(), None
        if index in inboxes:
            delivery = (
                [message for payload in inboxes.pop(index) for message in payload.open()],
                reply and reply.open()[0],
            )
        try:
            try:
                consultation = coroutine.send(delivery)
            except StopIteration as stop:
                result = stop.value
            else:
                for payload in peer._outbox.values():
                    if payload.is_borrowed:  # the sender runs on before the receiver has read it
                        payload.buffers = [buffer.copy() for buffer in payload.buffers]
                metrics = PeerMetrics(peer._messages_sent, peer.bytes_posted, time.perf_counter() - started, peer._done)
                report = consultation and Payload.of(consultation.report)
                return PeerStop(CONSULTING if report else SYNCING, report, metrics)
            if peer._outbox:
                raise ProgramError("a peer returned with messages unsent: `await peer.sync()` sends them")
            del state.peers[index]
            vars(peer).pop("partition", None)  # the two refer to each other
            if launch.keep_as is not None:
                self.kept.setdefault(launch.keep_as, {})[index] = value = result[0]
                result = result[1], launch.checksum and launch.checksum(value)
            return PeerStop(FINISHED, Payload.of(result), PeerMetrics(seconds=time.perf_counter() - started))
        except BaseException:
            self.failed.append(index)
            raise

    def _route(self, state: _Run, peers: Iterable[Peer]) -> dict[int, HostBatch]:
        batches: dict[int, HostBatch] = defaultdict(list)
        to_combine: dict[int, HostBatch] = defaultdict(list)
        for peer in peers:
            for receiver, payload in peer._take_outbox().items():
                item = Routed(peer.index, receiver, payload)
                if receiver == EVERY_PEER:
                    for host in range(len(self.layout.bounds) - 1):
                        batches[host].append(item)
                elif payload.unencoded and receiver not in self.peers:
                    to_combine[receiver].append(item)
                else:
                    batches[bisect.bisect(self.layout.bounds, receiver) - 1].append(item)
        for item in self.threads.run([partial(_combined, batch) for batch in to_combine.values()], is_step=False):
            batches[bisect.bisect(self.layout.bounds, item.receiver) - 1].append(item)
        state.undelivered = batches.pop(self.number, [])
        return batches


def _combined(batch: HostBatch) -> Routed:
    """Merge the payloads for one receiver, under the index of their first sender."""
    (sender, receiver, first), messages = (
        batch[0],
        [message for _, _, payload in batch for message in payload.unencoded],
    )
    return Routed(sender, receiver, Payload.of(*(first.combine(receiver, messages) if first.combine else messages)))
