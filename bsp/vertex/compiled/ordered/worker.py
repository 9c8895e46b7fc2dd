"""One peer's supersteps of ordered work: search its partition up to the bound, and send on what leaves it.

A thin search would cross between partitions at almost every step, and spend its time at barriers. So while the
frontier is small, the last peer of a host to start the superstep searches all of that host's partitions as one.
"""

import math
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from bsp import thresholds
from bsp.graph.arrays import read_only
from bsp.runtime.codec import raw_bytes
from bsp.runtime.peer import Peer
from bsp.vertex.combiners import Min
from bsp.vertex.commands import SuperstepCommand
from bsp.vertex.compiled import combining
from bsp.vertex.compiled.channel import by_owner
from bsp.vertex.compiled.combining import PeerMessages
from bsp.vertex.compiled.handle import CURRENT_SUPERSTEP
from bsp.vertex.compiled.inboxes import Delivery, filled
from bsp.vertex.compiled.ordered import offers, search, shards
from bsp.vertex.compiled.ordered.queue import BucketQueue
from bsp.vertex.compiled.ordered.shards import BATCH, REPEATS, TOUCHED, WAITING
from bsp.vertex.compiled.program import IN, OUT, CompiledProgram
from bsp.vertex.compiled.runner import Senders, VertexRunner, broadcast_edges
from bsp.vertex.pacing import Backlog, Window
from bsp.vertex.stats import PeerStats
from bsp.vertex.worker import Job, PendingMessages, Snapshot


class _SearchPartition:
    """One partition's arrays, on which any peer of its host may work."""

    def __init__(self, peer_index: int, job: Job, compiled: CompiledProgram) -> None:
        self.peer_index, self.size = peer_index, job.partition.size
        self.edges = {direction: seen.adjacency for direction, seen in broadcast_edges(job, compiled).items()}
        self._dtype, self._bounds = compiled.dtype, job.partition.bounds
        slots = [self._slots(direction, job, compiled) for direction in (OUT, IN)]
        self.best = filled(0 if self.edges else self.size, compiled)
        if self.edges:  # the first direction's own slots are the inbox
            direction, edges = next(iter(self.edges.items()))
            self.best = slots[direction].best.view(compiled.dtype)[job.partition.own_slots(edges)]
        indices, batch = np.empty((2, self.size + 1), np.uint32)
        self.waiting = shards.Waiting(
            raw_bytes(self.best), np.zeros(self.size, bool), indices, batch, np.zeros(shards.COUNTS, np.int64)
        )
        senders = {direction: Senders.of(self.size, compiled.dtype) for direction in self.edges}
        self.runner = VertexRunner(job, compiled, self.waiting.present, np.zeros(0, np.int64), senders)
        self.shard = shards.Shard(self.waiting, self.runner.frame, (slots[OUT], slots[IN]))
        self.edge_count = sum(len(edges.slots) for edges in self.edges.values() or [job.partition.edges])
        self.any_awake = True

    def _slots(self, direction: int, job: Job, compiled: CompiledProgram) -> shards.Slots:
        edges = self.edges.get(direction, job.partition.edges)
        count = len(edges.slot_numbers) if direction in self.edges else 0
        weights = edges.weights if job.out_edges.weights is not None and compiled.has_edge_function else None
        (unsent, marked), touched = np.zeros((2, count), bool), np.empty(count + 1, np.uint32)
        return shards.Slots(
            raw_bytes(filled(count, compiled)), unsent, touched, marked, count, edges.slot_bounds, edges.slots, weights
        )

    def prepare(self, wake_all: bool) -> None:
        """Make the awake vertices the first batch, and sort the other waiting ones, for locality and repeatability."""
        waiting, awake = self.waiting, self.runner.frame.awake
        listed = _ascending(waiting.indices[: waiting.counts[WAITING]], waiting.present)
        if wake_all or (self.any_awake and awake.all()):
            waiting.counts[BATCH], listed = self.size, listed[:0]
        elif self.any_awake:
            batch = np.flatnonzero(awake)
            waiting.batch[: len(batch)], waiting.counts[BATCH], listed = batch, len(batch), listed[~awake[listed]]
        if self.any_awake:
            awake[:] = False
        waiting.indices[: len(listed)], waiting.counts[WAITING] = listed, len(listed)

    def take_outgoing(self) -> Iterator[tuple[int, Delivery]]:
        for direction, edges in self.edges.items():
            if count := self.waiting.counts[TOUCHED + direction]:
                slots, self.waiting.counts[TOUCHED + direction] = self.shard.slots[direction], 0
                for owner, own in by_owner(edges, _ascending(slots.touched[:count], slots.unsent)):
                    indices = (edges.slot_numbers[own] - self._bounds[owner]).astype(np.uint32)
                    slots.unsent[own] = False
                    yield owner, Delivery(indices, slots.best.view(self._dtype)[own])
        if (outbox := self.runner.outbox).entries:
            outbox.require_memory()
            yield from outbox.by_owner((self.runner.frame.out_side, self.runner.frame.in_side))
            outbox.clear()


def _ascending(listed: np.ndarray, flags: np.ndarray) -> np.ndarray:
    return np.sort(listed) if len(listed) <= thresholds.SCAN_SHARE * len(flags) else np.flatnonzero(flags)


class _SearchTeam:
    """The partitions that are searched as one."""

    def __init__(self, members: list[_SearchPartition], compiled: CompiledProgram, bounds: np.ndarray) -> None:
        self.members, first = members, members[0].peer_index
        table = np.empty(len(members) * _words(members[0].shard), np.int64)
        for position, member in enumerate(members):
            shards.enter(table, position, member.shard)
        size = sum(member.size for member in members)
        buffers = (
            np.empty(thresholds.RELAXED_AT_ONCE, np.uint32),
            raw_bytes(np.empty(thresholds.RELAXED_AT_ONCE, compiled.dtype)),
        )
        queue = BucketQueue.of(2 * size + 1)
        self.arrays = shards.Team(
            table,
            first,
            len(members),
            bounds[first : first + len(members) + 1],
            queue,
            *buffers,
            np.empty(thresholds.RELAXED_AT_ONCE, np.int64),
        )
        self.work = size + sum(member.edge_count for member in members)
        """Its vertices and edges."""
        self.degree = max(self.work, 1) / max(size, 1)


def _words(value: Any) -> int:
    """At the most. In the checked mode a pointer takes three."""
    return max(sum(map(_words, value)), 1) if isinstance(value, tuple) else 3


class _HostSearch:
    """What the peers of one host share."""

    def __init__(self) -> None:
        self.members: dict[int, _SearchPartition] = {}
        self.team: _SearchTeam | None = None
        self._arrived, self._lock = 0, threading.Lock()

    def arrives_last(self) -> bool:
        with self._lock:
            self._arrived = (self._arrived + 1) % len(self.members)
            return not self._arrived


class OrderedWorker:
    def __init__(self, peer: Peer, job: Job) -> None:
        self._peer, self._job = peer, job
        self._compiled = compiled = CompiledProgram(job)
        self._host = peer._host_state.setdefault(_HostSearch, _HostSearch())
        self._host.members[peer.index] = self._own = own = _SearchPartition(peer.index, job, compiled)
        self._alone = _SearchTeam([own], compiled, job.partition.bounds)
        self._search = search.search_kernel(compiled, own.runner.run_vertices)
        self._accept = offers.accepting_kernel(compiled)
        self._combining = combining.Combining(compiled, job.partition.bounds)
        self._outgoing: list[tuple[int, Delivery]] = []
        self.paths: list[str] = []

    def compute(self, command: SuperstepCommand) -> PeerStats:
        window, self.paths = Window(*command.window), []
        self._own.prepare(command.wake_all)
        if window.together and not self._host.arrives_last():
            return PeerStats(0, 0, 0, {}, backlog=list(Backlog()))
        team = self._host_team() if window.together else self._alone
        is_alone = len(team.members) == self._peer.count
        most_queued = int(2 * thresholds.THIN_EDGES / team.degree) if len(team.members) > 1 else sys.maxsize
        # A program that never settles must still meet the cap on supersteps in good time.
        budget = min(window.budget, 4 * team.work)
        limits = search.Limits(math.inf if is_alone else window.bound, budget, most_queued)
        runners = [member.runner for member in team.members]
        for runner in runners:
            runner.frame.fault[CURRENT_SUPERSTEP] = command.superstep
        with self._own.runner.explained(*runners):
            constants = self._own.runner.constants(command)
            counts = self._search(team.arrays, self._own.shard, limits, command.superstep, constants)
            outcome = search.SearchOutcome(*counts)
            messages = outcome.messages + sum(runner.outbox.messages for runner in runners)
            self._outgoing = [sent for member in team.members for sent in member.take_outgoing()]
            contributions = self._contributions(runners)
        for member in team.members:
            member.any_awake = outcome.unfinished > 0
        self.paths = ["ordered"] if messages else []
        backlog = list(self._backlog(team, outcome, is_alone))
        return PeerStats(outcome.active, outcome.active - outcome.unfinished, messages, contributions, backlog=backlog)

    def send_messages(self) -> set[int]:
        outgoing, self._outgoing = self._outgoing, []
        for owner, (indices, messages, *_) in outgoing:
            item = PeerMessages(self._peer.index, indices, raw_bytes(messages))
            self._peer._send_unencoded(owner, item, indices.nbytes + messages.nbytes, self._combining.combined)
        return {owner for owner, _ in outgoing}

    def deliver(self, inbox: list[tuple]) -> None:
        for item in inbox:
            _, indices, messages, *_ = item
            delivery = Delivery(read_only(combining.unpacked(indices)), read_only(messages))
            if not isinstance(item, PeerMessages):  # it is from another host, or from a checkpoint
                delivery.checked(self._compiled, self._own.size)
            self._accept(self._own.waiting, delivery.indices, delivery.messages)

    def snapshot(self) -> Snapshot:
        own = self._own
        indices = np.flatnonzero(own.waiting.present)
        return Snapshot(own.runner.frame.awake, PendingMessages(indices, own.best[indices]), own.best)

    def restore(self, saved: Snapshot) -> None:
        own, (indices, messages, _) = self._own, saved.pending
        own.runner.frame.awake[:] = saved.awake
        self.deliver([(self._peer.index, indices.astype(np.uint32), raw_bytes(messages))])
        if saved.best is not None:
            own.best[:] = saved.best

    def _host_team(self) -> _SearchTeam:
        host = self._host
        if host.team is None:
            members = [host.members[index] for index in sorted(host.members)]
            host.team = _SearchTeam(members, self._compiled, self._job.partition.bounds)
        return host.team

    def _contributions(self, runners: list[VertexRunner]) -> dict[str, Any]:
        combiners = self._job.program.aggregators.combiners
        held: dict[str, list[Any]] = defaultdict(list)
        for runner in runners:
            for name, value in runner.take_contributions().items():
                combiners[name].merge(held[name], combiners[name].type.checked(value, name))
        return {name: value for name, (value,) in held.items()}

    def _backlog(self, team: _SearchTeam, outcome: search.SearchOutcome, is_alone: bool) -> Backlog:
        vertices, repeats, least = 0, 0, outcome.least
        for member in team.members:
            counts = member.waiting.counts
            vertices, repeats, counts[REPEATS] = vertices + int(counts[WAITING]), repeats + int(counts[REPEATS]), 0
        for _, (_, messages, *_) in self._outgoing:
            keys = messages[messages.dtype.names[0]] if messages.dtype.names else messages
            is_least = isinstance(self._compiled.combiner, Min)
            best = float(np.fmin.reduce(keys)) if is_least else -float(np.fmax.reduce(keys))
            vertices, least = vertices + len(keys), min(least, best)
        return Backlog(vertices, vertices * team.degree, least, outcome.spread, repeats, is_alone)
