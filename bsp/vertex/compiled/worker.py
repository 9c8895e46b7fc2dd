"""A host's compiled supersteps, as Python sees them: it starts the loop, provides what that needs, and reports.

The package's docstring follows a message through the routines.
"""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from bsp import thresholds
from bsp.graph.edges.host_edges import HostEdges
from bsp.runtime.host import HostPeer
from bsp.vertex import changes
from bsp.vertex.combiners import Messages
from bsp.vertex.commands import SuperstepCommand
from bsp.vertex.compiled import frontier, snapshots
from bsp.vertex.compiled.bitmaps import bits_of
from bsp.vertex.compiled.channel import Channel, Compiling
from bsp.vertex.compiled.frame import Frame
from bsp.vertex.compiled.inbox import Delivery
from bsp.vertex.compiled.program import OUT, BothParameters
from bsp.vertex.compiled.routines import declared, routines_for
from bsp.vertex.compiled.run_arrays import RunArrays
from bsp.vertex.pacing import Backlog, Window
from bsp.vertex.replicas import Replica
from bsp.vertex.stats import HostStats
from bsp.vertex.steps import incoming_of
from bsp.vertex.worker import Job, Snapshot

_HEARTBEAT_NANOSECONDS = 100_000_000
"""A host that needs no barrier still reports this often, so that progress is shown and checkpoints are written."""


class CompiledWorker:
    def __init__(self, host: HostPeer, jobs: Sequence[Job], replica: Replica | None) -> None:
        self._host, self._jobs, first = host, jobs, jobs[0]
        self._given, self._steps = BothParameters.of(first.program, first.usage), first.usage.steps
        message = next((step.sends for step in self._steps.values()), first.program.message)
        routines = routines_for(jobs, self._given, message)
        self._compiled = compiled = routines.compiled
        """Only for what all the channels have in common."""
        seen: list[list[Any]] = [
            [job.out_edges if each == OUT else job.in_edges for job in jobs] for each in compiled.directions
        ]
        sides = [[own.adjacency for own in side] for side in seen]
        self._edges = HostEdges(host, first.partition.bounds, [job.partition.edges for job in jobs], sides)
        with Compiling(first.program, compiled):
            for routine in routines.always_needed:  # processes that start together share the compiling
                routine.compiled(waits=False)
            self._common = RunArrays(jobs, routines, self._given, self._edges, host.team.state, replica)
        self._channel = Channel(host, jobs, routines, self._edges, self._common)
        self._channels: dict[Any, Channel] = dict.fromkeys((message, declared(message)), self._channel)
        self._step = ""
        """The method that ran last, whose messages are in the `_channel`."""
        self._prepared: tuple[str, Channel | None] | None = None
        self._start_late()
        self._wake([job.active for job in jobs])

    @property
    def _frame(self) -> Frame:
        return self._channel.frame

    def run(self, command: SuperstepCommand) -> HostStats:
        if not command.max_steps:
            return HostStats([], [], self._has_pending(), self._has_finished())
        self._turn_to(command.step)
        frame, compiled, exchange = self._frame, self._compiled, self._channel.exchange
        if command.wake_all:
            self._wake([None] * len(self._jobs))
        if compiled.aggregators:
            compiled.aggregated.write(frame.totals.aggregated, command.aggregated)
        if command.shared:
            compiled.shared.write(frame.shared, command.shared)
        if compiled.is_ordered:
            self._open_window(Window(*command.window))
        frame.step.number = command.superstep
        frame.step.started = now = time.clock_gettime_ns(time.CLOCK_MONOTONIC)
        frame.deadline = now + _HEARTBEAT_NANOSECONDS if command.has_heartbeat else 2**63 - 1
        frame.last_superstep, frame.logged = command.superstep + min(command.max_steps, len(frame.log)) - 1, 0
        self._channel.run_supersteps()

        outgoing = exchange.take_outgoing() if exchange else []
        if exchange:
            exchange.send(outgoing)
        has_pending = self._has_pending() if exchange or compiled.is_ordered else bool(frame.step.has_delivered)
        backlog = list(self._backlog(outgoing)) if compiled.is_ordered else []
        steps = frame.log[: frame.logged].tolist()
        return HostStats(steps, self._contributions(), has_pending, self._has_finished(), backlog, bool(outgoing))

    def deliver(self, inbox: list[Any]) -> None:
        if inbox and self._channel.exchange:
            with self._channel.compiling:
                self._channel.exchange.receive(inbox)

    def take_published(self) -> dict[str, np.ndarray]:
        published = {name: bits_of(field.changed) for name, field in self._common.published.items()}
        for name, rows in published.items():
            self._common.published[name].changed[rows >> 6] = 0
        return published

    def take_changes(self) -> np.ndarray:
        asked = np.concatenate([lane.changes.viewed(changes.CHANGE) for lane in self._frame.lanes])
        for lane in self._frame.lanes:
            lane.changes.used = 0
        return asked[np.argsort(asked["source"], kind="stable")]

    def edges_changed(self) -> None:
        self._common.set_parts()

    def snapshots(self) -> list[Snapshot]:
        return snapshots.take(self._frame, self._channel.compiled, self._channel.inbox, self._step)

    def restore(self, saved: Sequence[Snapshot]) -> None:
        self._step = saved[0].last_step
        self._channel = channel = self._channel_for(self._steps[self._step].sends)
        with channel.compiling:
            snapshots.restore(channel.frame, channel.compiled, channel.inbox, self._jobs, saved)
        frontier.summarise_all(self._frame.inbox, self._frame.inbox.own_blocks)

    def visited(self) -> np.ndarray:
        return bits_of(self._frame.frontier.visited).astype(np.int64)

    def fill_state(self) -> None:
        if self._frame.lazy.count and not self._frame.lazy.is_filled[: -(-self._frame.size // 64)].all():
            self._channel.runner.run_tasks(frontier.fill_range, frontier.fill_tasks(self._frame))

    def _turn_to(self, name: str) -> None:
        """Make ready to run this method, on the messages of the one before it."""
        step, previous = self._steps[name], self._step
        sending, arriving = self._channel_for(step.sends), None
        if step.takes_incoming:
            arriving = self._channel_for(incoming_of(self._jobs[0].program, step, self._steps.get(previous)))
        if sending is not self._channel:
            sending.inbox.take_over(self._channel.inbox)
        self._step, self._channel, frame = name, sending, sending.frame
        if self._prepared != (name, arriving):
            self._prepared, source = (name, arriving), (arriving or sending).frame
            frame.arrived, frame.arrived_items = source.inbox, source.item_lists or []
            routine = sending.routines.run_vertices(name, arriving.routines if arriving else None)
            with sending.compiling:
                frame.run_vertices = routine.address
            self._common.publish_after(name)

    def _channel_for(self, message: Messages) -> Channel:
        """Steps whose declarations mean the same share one."""
        if message not in self._channels:
            if (meaning := declared(message)) not in self._channels:
                routines = routines_for(self._jobs, self._given, message)
                self._channels[meaning] = Channel(self._host, self._jobs, routines, self._edges, self._common)
            self._channels[message] = self._channels[meaning]
        return self._channels[message]

    def _start_late(self) -> None:
        for job, first in zip(self._jobs, self._frame.bounds, strict=False):
            for name, (indices, values) in job.late_starts.items():
                self._frame.lazy.wanted = first + indices
                frontier.fill_wanted(self._frame, len(indices))
                job.state[name][indices] = values

    def _wake(self, active: Sequence[np.ndarray | None]) -> None:
        """Some of each partition's vertices, or for None all of the host's."""
        frame, due = self._frame, self._frame.frontier
        if active[0] is None:
            whole, rest = divmod(frame.size, 64)
            due.awake[:whole], due.awake[whole : whole + 1] = -1, (1 << rest) - 1
            if self._compiled.may_finish:
                due.finished[:] = 0
            frontier.summarise_all(frame.inbox, frame.inbox.own_blocks)
        else:
            indices = [own + first for own, first in zip(active, frame.bounds, strict=False)]
            frontier.wake(np.concatenate(indices), due.awake, frame.inbox.summary, frame.inbox.block_bits)
        frame.search.has_awake = True

    def _open_window(self, window: Window) -> None:
        frame, search = self._frame, self._frame.search
        # A program that never settles must still meet the cap on supersteps in good time.
        search.budget = min(window.budget, 4 * (frame.size + sum(side.count for side in frame.broadcasts)))
        search.bound, search.limit = window.bound, window.limit or thresholds.FIRST_BATCH_VERTICES

    def _backlog(self, outgoing: list[tuple[int, Delivery]]) -> Backlog:
        frame, repeats = self._frame, 0
        frame.search.has_awake = frame.step.unvoted > 0
        for lane in frame.lanes:
            repeats, lane.repeats = repeats + lane.repeats, 0
        if self._host.count == 1:  # which needs no bound
            return Backlog(limit=frame.search.limit)
        waiting = [
            frame.inbox.values[self._channel.inbox.present_slots(0, frame.stride)],
            *(each.messages for _, each in outgoing),
        ]
        keys = frame.search.sign * np.concatenate(
            [some[some.dtype.names[0]] if some.dtype.names else some for some in waiting]
        )
        finite = keys[np.isfinite(keys)]
        spread = float(finite.max()) - float(finite.min()) if len(finite) else 0.0
        degree = 1 + sum(side.count for side in frame.broadcasts) / max(frame.size, 1)
        return Backlog(len(keys) * degree, float(keys.min(initial=math.inf)), spread, repeats, frame.search.limit)

    def _contributions(self) -> list[dict[str, Any]]:
        """For each superstep just run, the total of each aggregator that a vertex has contributed to."""
        if not self._compiled.aggregators:
            return []
        names, positions = list(self._compiled.aggregators), self._compiled.aggregated.positions
        return [
            {name: values[positions[name]] for name, is_given in zip(names, flags, strict=False) if is_given}
            for flags, values in self._frame.totals.log[: self._frame.logged].copy().tolist()
        ]

    def _has_pending(self) -> bool:
        return bool(self._frame.inbox.present[: self._frame.stride // 64].any())

    def _has_finished(self) -> bool:
        return bool(self._host.count > 1 and self._compiled.may_finish and self._frame.frontier.finished.any())
