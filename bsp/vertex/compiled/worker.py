"""One peer's compiled supersteps: run the frontier, send its messages, take in others', and find the next frontier.

This is the Python between the kernels. The package's docstring follows a message through them.
"""

from typing import Any

import numpy as np

from bsp import thresholds
from bsp.graph.adjacency import Adjacency
from bsp.graph.arrays import distinct
from bsp.jit import Kernel
from bsp.lazy import cached_property
from bsp.runtime.codec import raw_bytes
from bsp.runtime.peer import Peer
from bsp.vertex.changes import CHANGE
from bsp.vertex.commands import SuperstepCommand
from bsp.vertex.compiled import combining, fused
from bsp.vertex.compiled.channel import ArrayChannel, Channel, by_owner
from bsp.vertex.compiled.combining import PeerMessages
from bsp.vertex.compiled.gather import Gather
from bsp.vertex.compiled.inboxes import CombinedInbox, Delivery, ListedArrayInbox, ListedInbox, filled
from bsp.vertex.compiled.program import OUT, CompiledProgram
from bsp.vertex.compiled.runner import Senders, VertexRunner, broadcast_edges
from bsp.vertex.compiled.vertex_loop import LoopOutcome
from bsp.vertex.program import Halting
from bsp.vertex.stats import PeerStats, StepCounts
from bsp.vertex.worker import Job, Snapshot

_EVERY_VERTEX = np.empty(0, np.uint32)


class CompiledWorker:
    def __init__(self, peer: Peer, job: Job) -> None:
        self._peer, self._job, self._bounds = peer, job, tuple(job.partition.bounds.tolist())
        self._compiled = compiled = CompiledProgram(job)
        used = broadcast_edges(job, compiled)
        kind = ArrayChannel if compiled.array else Channel
        self._channels = {direction: kind(compiled, edges) for direction, edges in used.items() if compiled.combiner}
        may_gather = used and not (compiled.combiner or compiled.array or compiled.columns.crossing)
        adjacencies, weighted = {d: edges.adjacency for d, edges in used.items()}, job.out_edges.weights is not None
        self._gather = Gather(compiled, adjacencies, weighted, job.partition.bounds) if may_gather else None
        # On one machine, sums of floats are left alone, so that their rounding does not depend on the threads.
        combines = compiled.combiner and (peer._spans_nodes or not compiled.combiner.rounds)
        self._combining = combining.Combining(compiled, job.partition.bounds) if combines else None
        self._inbox = self._make_inbox()
        senders = {d: Senders(channel.senders, channel.outgoing) for d, channel in self._channels.items()}
        self._runner = runner = VertexRunner(job, compiled, self._inbox.present, self._inbox.ranges, senders)
        self._frame, self._outbox, self._explained = runner.frame, runner.outbox, runner.explained
        self._candidates: list[np.ndarray] | None = None
        """Lists that hold every vertex to run next, or None if the flags must be scanned."""
        self._own_deliveries: list[Delivery] = []
        self.paths: list[str] = []

    def compute(self, command: SuperstepCommand) -> PeerStats:
        program, frame = self._job.program, self._frame
        if command.wake_all:
            frame.awake[:], self._candidates = True, None
        if (frontier := self._frontier()) is not None and not len(frontier) and command.superstep:
            self._candidates, self._outcome = [frontier], LoopOutcome(0, 0, 0, 0, 0)
            return PeerStats(0, 0, 0, {})
        with self._explained():
            earlier_steps, active, counts = self._run(frontier, command, self._runner.constants(command))
        self._outcome = outcome = LoopOutcome(*counts)
        unfinished = outcome.unfinished
        if self._job.usage.removes_vertices:  # the loop only empties their inboxes
            active -= int(np.count_nonzero(frame.removed if frontier is None else frame.removed[frontier]))
        self._candidates = [frame.still_awake[:unfinished]] if program.halting is Halting.CLASSIC else None
        messages = outcome.out_edges + outcome.in_edges + self._outbox.messages
        return PeerStats(active, active - unfinished, messages, self._runner.take_contributions(), earlier_steps)

    def send_messages(self) -> set[int]:
        self._receivers: set[int] = set()
        self.paths = []
        for direction, channel in self._channels.items():
            sender_count, edge_count = self._outcome.broadcasts(direction)
            if sender_count:
                with self._explained():
                    slots = channel.combine_into_slots(sender_count, edge_count)
                self.paths.append(channel.path)
                self._send_all_slots(direction, channel) if slots is None else self._send_slots(channel, slots)
        if self._outbox.entries:
            self._outbox.require_memory()
            with self._explained():
                gathered = self._gather and self._gather.by_owner(self._outbox)
                self.paths.append("gather" if gathered else "outbox")
                for owner, delivery in gathered or self._outbox.by_owner((self._frame.out_side, self._frame.in_side)):
                    self._send(owner, *delivery)
            self._outbox.clear()
        return self._receivers

    def deliver(self, inbox: list[tuple]) -> None:
        if not inbox and not self._own_deliveries and self._compiled.combiner:
            return
        own, self._own_deliveries = self._own_deliveries, []
        earlier = [self._opened(item) for item in inbox if item[0] < self._peer.index]
        later = [self._opened(item) for item in inbox if item[0] > self._peer.index]
        deliveries = [*earlier, *own, *later]
        with self._explained():
            self._inbox.accept(deliveries)
        if self._candidates is not None:
            self._candidates += [delivery.indices for delivery in deliveries]

    def take_changes(self) -> np.ndarray:
        return self._runner.changes.take(CHANGE)

    def edges_changed(self) -> None:
        self._runner.edges_changed()
        self._frame = self._runner.frame
        if self._frame.out_side.is_changed or self._frame.in_side.is_changed:
            self._gather = None

    def snapshot(self) -> Snapshot:
        return Snapshot(self._frame.awake, self._inbox.waiting())

    def restore(self, saved: Snapshot) -> None:
        self._frame.awake[:] = saved.awake
        indices, messages, items = saved.pending
        self._inbox.accept([self._checked(Delivery(indices.astype(np.uint32), messages, None, items))])

    def _run(
        self, frontier: np.ndarray | None, command: SuperstepCommand, constants: Any
    ) -> tuple[StepCounts, int, Any]:
        """The counts of any fused supersteps; and for the last one, how many vertices ran, and its `LoopOutcome`."""
        frame, inbox, channel = self._frame, self._inbox.buffer, self._channels.get(OUT)
        listed, active = (_EVERY_VERTEX, len(frame.awake)) if frontier is None else (frontier, len(frontier))
        is_small = 0 < len(listed) <= thresholds.WIDEST_FUSED_FRONTIER
        if not (
            channel and is_small and command.max_local_steps and command.superstep >= thresholds.FIRST_FUSED_SUPERSTEP
        ):
            return (
                StepCounts(),
                active,
                self._runner.run_vertices(frame, inbox, listed, active, command.superstep, constants),
            )
        own, earlier_steps = (
            self._job.partition.own_slots(channel.edges),
            np.empty((command.max_local_steps, 3), np.int64),
        )
        arguments = (
            frame,
            inbox,
            np.resize(listed, thresholds.WIDEST_FUSED_FRONTIER),
            active,
            command.superstep,
            constants,
        )
        steps, active, outcome = self._run_fused(*arguments, channel.pushing, (own.start, own.stop), earlier_steps)
        return StepCounts(*earlier_steps[:steps].T.tolist()), active, outcome

    @cached_property
    def _run_fused(self) -> Kernel:
        return fused.fused_kernel(self._runner.run_vertices, self._channels[OUT].push)

    def _make_inbox(self) -> CombinedInbox | ListedInbox:
        """The first channel's own slots are the inbox, so messages that stay in the partition are never copied."""
        compiled, size = self._compiled, self._job.partition.size
        self._inbox_channel = next(iter(self._channels.values()), None)
        if self._inbox_channel:
            own = self._job.partition.own_slots(self._inbox_channel.edges)
            return CombinedInbox(compiled, self._inbox_channel.values[own], self._inbox_channel.present[own])
        if compiled.combiner:
            return CombinedInbox(compiled, filled(size, compiled), np.zeros(size, bool))
        return ListedArrayInbox(compiled, size) if compiled.array else ListedInbox(compiled, size)

    def _frontier(self) -> np.ndarray | None:
        """The vertices to run, or None for all."""
        if self._job.program.halting is Halting.UNANIMOUS:
            return None
        lists = self._candidates
        if lists is not None and sum(map(len, lists)) <= thresholds.SCAN_SHARE * self._job.partition.size:
            return distinct(np.concatenate(lists, dtype=np.uint32, casting="unsafe"))
        due = self._frame.awake | self._frame.present
        return None if due.all() else np.flatnonzero(due).astype(np.uint32)

    def _send_all_slots(self, direction: int, channel: Channel) -> None:
        """The receivers know these slots' vertices, so the values travel bare."""
        for owner in range(self._peer.count):
            slots = channel.edges.slots_owned_by(owner)
            if owner != self._peer.index:
                if slots.start < slots.stop:
                    indices = self._combining and channel.edges._cached(_indices_at_owners, self._bounds)[slots]
                    self._send(owner, indices, channel.take_range(slots), direction=direction)
            elif channel is self._inbox_channel:
                self._inbox.present[:], self._candidates = channel.reached[slots], None
                self._receivers.add(owner)
            else:
                self._send_slots(channel, slots.start + np.flatnonzero(channel.reached[slots]))

    def _send_slots(self, channel: Channel, all_slots: np.ndarray) -> None:
        for owner, slots in by_owner(channel.edges, all_slots):
            if owner != self._peer.index or channel is not self._inbox_channel:
                indices = channel.edges.slot_numbers[slots] - self._job.partition.bounds[owner]
                self._send(owner, indices.astype(np.uint32), channel.take(slots))
                continue
            self._receivers.add(owner)
            if self._candidates is not None:
                self._candidates.append(slots - int(channel.edges.slot_bounds[owner]))

    def _send(
        self,
        owner: int,
        indices: Any,
        messages: np.ndarray,
        runs: np.ndarray | None = None,
        items: np.ndarray | None = None,
        direction: int | None = None,
    ) -> None:
        self._receivers.add(owner)
        if owner == self._peer.index:
            self._own_deliveries.append(Delivery(indices, messages, runs, items))
            return
        size = sum(
            part.nbytes
            for part in (messages, None if direction is not None else indices, runs, items)
            if part is not None
        )
        item = PeerMessages(self._peer.index, indices, raw_bytes(messages), runs, direction, items)
        self._peer._send_unencoded(owner, item, size, self._combine if self._combining else None)

    def _combine(self, owner: int, sent: list[PeerMessages]) -> list[PeerMessages]:
        assert self._combining
        with self._explained():
            return self._combining.combined(owner, sent)

    def _opened(self, arrived: tuple) -> Delivery:
        """One from another host is a plain tuple."""
        item = PeerMessages(*arrived)
        if item.direction is None:
            delivery = Delivery(combining.unpacked(item.indices), item.messages, item.runs, item.items)
        else:
            delivery = Delivery(self._channels[item.direction].edges.arrivals[item.sender], item.messages)
        return delivery if isinstance(arrived, PeerMessages) else self._checked(delivery)

    def _checked(self, delivery: Delivery) -> Delivery:
        return delivery.checked(self._compiled, self._job.partition.size)


def _indices_at_owners(edges: Adjacency, bounds: tuple[int, ...]) -> np.ndarray:
    """For each slot, its vertex's index in the partition that owns it."""
    return (edges.slot_numbers - np.repeat(bounds[:-1], np.diff(edges.slot_bounds))).astype(np.uint32)
