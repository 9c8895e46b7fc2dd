"""Runs some peers from barrier to barrier, and holds the values that they leave behind.

One host serves all peers of an inline run; on Ray each actor has one. Payloads between its own peers stay here. Those
for another host are gathered into one batch. Its peers may join, and the host then runs one coroutine in their stead.
"""

import bisect
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from bsp.errors import ProgramError
from bsp.jit.kernels import refresh_kernels
from bsp.runtime.board import Board
from bsp.runtime.payload import Payload
from bsp.runtime.peer import Consultation, Joining, Peer
from bsp.runtime.team import Team
from bsp.runtime.threads import Threads

SYNCING, CONSULTING, FINISHED = range(3)
BOARD = -1
"""As a receiver: the board of the host that the payload comes to."""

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
    is_brief: bool = False
    """Whether the peers' steps are too short to be worth a handover to other threads."""


class PeerStop(NamedTuple):
    """Where a peer stopped."""

    status: int
    report: Payload | None
    """The report when consulting, or the result when finished."""
    metrics: PeerMetrics


Outcome = tuple[dict[int, PeerStop], dict[int, HostBatch]]
"""Each peer's stop, and a batch for each other host that gets one."""


class HostPeer(Peer[None]):
    """A host as the participant in a joint program. Its `index` and `count`, and whom it sends to, are hosts."""

    def __init__(self, host: "Host") -> None:
        super().__init__(host.number, list(range(len(host.layout.bounds))), range(host.number, host.number + 1))
        self.layout, self.threads, self.team = host.layout, host.threads, host.team
        self._host_state, self._needs_barriers = host.state, self.count > 1
        self.rest_is_brief = False
        """The program may set this, as `Launch.is_brief` for what the peers do after it."""


@dataclass
class _Run:
    peers: dict[int, tuple[Peer, Coroutine[Any, Any, Any], Launch]] = field(default_factory=dict)
    """Those that have not returned."""
    joint: tuple[HostPeer, Coroutine[Any, Any, Any]] | None = None
    """What runs while they wait in `Peer._jointly`."""
    is_brief: bool = False
    undelivered: HostBatch = field(default_factory=list)


class Host:
    def __init__(self, layout: HostLayout, number: int, threads: int, node: str = "") -> None:
        """With 0 `threads`, everything runs on the caller's."""
        self._node, self.team = node, Team(threads)
        self.layout, self.number, self.threads = layout, number, Threads(threads)
        self.peers = layout.peers_of(number)
        self.kept: dict[int, dict[int, Any]] = {}
        """By number and peer."""
        self.failed: list[int] = []
        """The peers that raised an exception in the latest step."""
        self._runs: dict[int, _Run] = {}
        self.state: dict[Any, Any] = {}
        """What its peers share from run to run."""

    def start(self, run: int, launches: Iterable[Launch]) -> Outcome:
        self.threads.settle()
        refresh_kernels()
        self._runs[run] = state = _Run()
        run_state: dict[Any, Any] = {}
        for index, launch in zip(self.peers, launches, strict=False):
            peer: Peer = Peer(index, self.layout.bounds, self.peers)
            peer._node, peer._run_state, peer._host_state = self._node, run_state, self.state
            arguments = [
                self.kept[item.number][index] if isinstance(item, ValueKey) else item for item in launch.arguments
            ]
            state.peers[index], state.is_brief = (peer, launch.program(peer, *arguments), launch), launch.is_brief
        return self._step(run, dict.fromkeys(self.peers, _nothing))

    def resume(self, run: int, arrived: HostBatch, replies: Mapping[int, Payload]) -> Outcome:
        state = self._runs.get(run) or _Run()
        waiting = self.peers[:1] if state.joint else state.peers
        inboxes: dict[int, list[Payload | Board]] = {index: [] for index in waiting}
        posts = []
        for sender, receiver, payload in sorted(state.undelivered + arrived, key=lambda item: item.sender):
            if receiver == BOARD:
                posts.append(payload)
            elif receiver in inboxes:
                inboxes[receiver].append(payload)
            else:
                raise ProgramError(f"peer {sender} sent a message to peer {receiver}, which has already returned")
        if posts:
            board = Board(posts, state.joint[0].count if state.joint else self.layout.bounds[-1])
            inboxes = {index: [board] for index in waiting}
            del board, posts, payload  # or they would pin the senders' arrays through the whole step
        state.undelivered.clear()
        arrived.clear()
        deliveries = {index: partial(_opened, inbox, replies.get(index)) for index, inbox in inboxes.items()}
        if state.joint:
            return self._step_jointly(run, deliveries[self.peers[0]]())
        return self._step(run, deliveries)

    def forget(self, numbers: Iterable[int]) -> None:
        """Drop kept values, and what is left of runs."""
        for number in numbers:
            self.kept.pop(number, None)
            state = self._runs.pop(number, _Run())
            state.undelivered.clear()  # a traceback may still hold the run and its peers
            started: list[Any] = [*filter(None, [state.joint]), *state.peers.values()]
            state.joint = None
            for peer, coroutine, *_ in started:
                peer._take_outgoing()
                peer._run_state.clear()
                vars(peer).pop("partition", None)
                if not getattr(coroutine, "cr_running", False):
                    coroutine.close()

    def close(self) -> None:
        self.threads.close()
        self.team.close()
        self.forget([*self._runs, *self.kept])

    @property
    def left_running(self) -> bool:
        """Whether a thread was ever given up, and may be running still."""
        return self.threads.left_running or self.team.left_running

    def _step(self, run: int, deliveries: Mapping[int, Callable[[], Any]]) -> Outcome:
        state, self.failed = self._runs[run], []
        peers = {index: peer for index, (peer, _, _) in state.peers.items()}
        tasks = [partial(self._advance, state, index, deliveries[index]) for index in peers]
        stops: list[Any] = [task() for task in tasks] if state.is_brief else self.threads.run(tasks)
        if joining := [stop for stop in stops if isinstance(stop, Joining)]:
            if len(joining) < len(self.peers):
                raise ProgramError("every peer must take part in a collective operation, and not all joined here")
            host_peer, request = HostPeer(self), joining[0]
            state.joint = host_peer, request.program(host_peer, [each.value for each in stops])
            return self._step_jointly(run, None)
        if not state.peers:
            del self._runs[run]
        return dict(zip(peers, stops, strict=True)), self._route(state, peers, range(self.layout.bounds[-1]))

    def _step_jointly(self, run: int, delivery: Any) -> Outcome:
        """On this thread, since a handover to another would take as long as a thin superstep. The host's first peer
        stands for it."""
        state, self.failed, started = self._runs[run], [], time.perf_counter()
        assert state.joint
        host_peer, coroutine = state.joint
        try:
            consultation = coroutine.send(delivery)
        except StopIteration as stop:
            state.joint, state.is_brief, returned = None, host_peer.rest_is_brief, stop.value
        else:
            stops = {self.peers[0]: _stop_at_barrier(host_peer, consultation, started)}
            return stops, self._route(state, {self.peers[0]: host_peer}, self.layout.bounds)
        return self._step(run, dict.fromkeys(self.peers, lambda: returned))

    def _advance(self, state: _Run, index: int, delivery: Callable[[], Any]) -> PeerStop | Joining:
        peer, coroutine, launch = state.peers[index]
        started = time.perf_counter()
        try:
            try:
                request = coroutine.send(delivery())
            except StopIteration as stop:
                result = stop.value
            else:
                return request if isinstance(request, Joining) else _stop_at_barrier(peer, request, started)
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

    def _route(self, state: _Run, senders: Mapping[int, Peer], receivers: Sequence[int]) -> dict[int, HostBatch]:
        """`receivers` are the peers that the senders' indices stand for."""
        batches: dict[int, HostBatch] = defaultdict(list)
        for index, peer in senders.items():
            outbox, posts = peer._take_outgoing()
            for to, payload in outbox.items():
                host = bisect.bisect(self.layout.bounds, receivers[to]) - 1
                batches[host].append(Routed(index, receivers[to], payload))
            for host, payload in enumerate(posts):
                batches[host].append(Routed(index, BOARD, payload))
        state.undelivered = batches.pop(self.number, [])
        return batches


def _nothing() -> None:
    """What a coroutine is sent to start it."""


def _opened(inbox: list[Payload | Board], reply: Payload | None) -> tuple[list[Any], Any]:
    messages = [message for item in inbox for message in ([item] if isinstance(item, Board) else item.open())]
    inbox.clear()  # or it would pin the senders' buffers through the whole step
    return messages, reply and reply.open()[0]


def _stop_at_barrier(peer: Peer, consultation: Consultation | None, started: float) -> PeerStop:
    for payload in peer._outbox.values():
        if payload.is_borrowed:  # the sender runs on before the receiver has read it
            payload.buffers = [buffer.copy() for buffer in payload.buffers]
    metrics = PeerMetrics(peer._messages_sent, peer.bytes_posted, time.perf_counter() - started, peer._done)
    if consultation is None:
        return PeerStop(SYNCING, None, metrics)
    return PeerStop(CONSULTING, Payload.of(consultation.report), metrics)
