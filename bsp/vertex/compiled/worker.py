"""A host's compiled supersteps, as Python sees them: it starts the loop, provides what that needs, and reports.

The package's docstring follows a message through the routines.
"""

import math
import os
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from bsp import thresholds
from bsp.errors import BspError, ProgramError
from bsp.graph.memory import spelled
from bsp.jit import Routine, compiler
from bsp.runtime.host import HostPeer
from bsp.runtime.team import TaskFailure
from bsp.vertex import changes, faults
from bsp.vertex.commands import SuperstepCommand
from bsp.vertex.compiled import frame_setup, frontier, handle, loop, snapshots
from bsp.vertex.compiled.exchange import HostExchange
from bsp.vertex.compiled.frame import Frame
from bsp.vertex.compiled.inbox import Delivery, HostInbox
from bsp.vertex.compiled.layouts.host_edges import HostEdges, bits_of
from bsp.vertex.compiled.lists import ListFullError
from bsp.vertex.compiled.needs import Needs
from bsp.vertex.compiled.program import INTERPRET_HINT, OUT, BothParameters
from bsp.vertex.compiled.routines import routines_for
from bsp.vertex.pacing import Backlog, Window
from bsp.vertex.program import overrides
from bsp.vertex.stats import HostStats, StepCounts
from bsp.vertex.worker import Job, Snapshot, job_of

_HEARTBEAT_NANOSECONDS = 100_000_000
"""A host that needs no barrier still reports this often, so that progress is shown and checkpoints are written."""
_MOST_LOG_BYTES = 4 << 20


class CompiledWorker:
    def __init__(self, host: HostPeer, jobs: Sequence[Job]) -> None:
        self._host, self._jobs, first = host, jobs, jobs[0]
        given = BothParameters.of(first.program, first.usage)
        self._routines = routines = routines_for(jobs, given)
        self._compiled = compiled = routines.compiled
        seen: list[list[Any]] = [
            [job.out_edges if each == OUT else job.in_edges for job in jobs] for each in compiled.directions
        ]
        sides = [[own.adjacency for own in side] for side in seen]
        edges = HostEdges(host, first.partition.bounds, [job.partition.edges for job in jobs], sides)
        with _Compiling(first.program):
            for routine in routines.always_needed:  # processes that start together share the compiling
                routine.compiled(waits=False)
            self._frame = frame = frame_setup.new_frame(jobs, routines, given, edges, host.team.state)
        self._runner = runner = _Runner(host, jobs, frame)
        self._inbox = HostInbox(frame, routines, edges.space, runner.run_tasks)
        self._exchange = None
        if host.count > 1:
            self._exchange = HostExchange(host, frame, compiled, self._inbox, edges, first.partition.bounds)
        self._needs = Needs(frame, jobs, routines, edges, self._inbox, self._exchange)
        self._prepare_log()
        self._start_late()
        self._wake([job.active for job in jobs])

    def run(self, command: SuperstepCommand) -> HostStats:
        frame, compiled = self._frame, self._compiled
        if not command.max_steps:
            return HostStats([], [], self._has_pending(), self._has_finished())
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
        self._runner.run(loop.run_supersteps)
        while frame.needed:
            with _Compiling(self._jobs[0].program):
                self._needs.provide()
            self._runner.run(loop.run_supersteps)

        outgoing = self._exchange.take_outgoing() if self._exchange else []
        if self._exchange:
            self._exchange.send(outgoing)
        is_exact = not (self._exchange or compiled.is_ordered)
        has_pending = bool(frame.step.has_delivered) if is_exact else self._has_pending()
        backlog = list(self._backlog(outgoing)) if compiled.is_ordered else []
        steps = frame.log[: frame.logged].tolist()
        return HostStats(
            steps, self._contributions(), has_pending, self._has_finished(), backlog, self._host.bytes_posted
        )

    def deliver(self, inbox: list[Any]) -> None:
        if inbox and self._exchange:
            with _Compiling(self._jobs[0].program):
                self._exchange.receive(inbox)

    def take_changes(self) -> np.ndarray:
        asked = np.concatenate([lane.changes.viewed(changes.CHANGE) for lane in self._frame.lanes])
        for lane in self._frame.lanes:
            lane.changes.used = 0
        return asked[np.argsort(asked["source"], kind="stable")]

    def edges_changed(self) -> None:
        frame_setup.set_parts(self._frame, self._compiled, self._jobs)

    def snapshots(self) -> list[Snapshot]:
        return snapshots.take(self._frame, self._compiled, self._inbox)

    def restore(self, saved: Sequence[Snapshot]) -> None:
        with _Compiling(self._jobs[0].program):
            snapshots.restore(self._frame, self._compiled, self._inbox, self._jobs, saved)
        frontier.summarise_all(self._frame.inbox, self._frame.inbox.own_blocks)

    def visited(self) -> np.ndarray:
        return bits_of(self._frame.frontier.visited)

    def fill_state(self) -> None:
        if self._frame.lazy.count and not self._frame.lazy.is_filled[: -(-self._frame.size // 64)].all():
            self._runner.run_tasks(frontier.fill_range, frontier.fill_tasks(self._frame))

    def _prepare_log(self) -> None:
        """Room for the supersteps that may pass without a barrier. Python cannot join in those."""
        frame, compiled, totals = self._frame, self._compiled, self._frame.totals
        needs_python = any(each.persistent and not each.empty_is_neutral for each in compiled.aggregators.values())
        row = np.dtype([("flags", bool, (totals.flag_bytes,)), ("values", compiled.aggregated.dtype)])
        count = min(thresholds.MOST_STEPS_AT_ONCE, max(_MOST_LOG_BYTES // row.itemsize, 1))
        if self._exchange or compiled.may_change or needs_python:
            count = 1
        frame.log, totals.log = np.empty((count, len(StepCounts._fields)), np.int64), np.empty(count, row)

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
        if not self._exchange:  # which needs no bound
            return Backlog(limit=frame.search.limit)
        waiting = [
            frame.inbox.values[self._inbox.present_slots(0, frame.stride)],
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
        return bool(self._exchange and self._compiled.may_finish and self._frame.frontier.finished.any())


class _Runner:
    """Runs routines on the host's threads, and turns what they raise into an error at the user's line."""

    def __init__(self, host: HostPeer, jobs: Sequence[Job], frame: Frame) -> None:
        self._team, self._jobs, self._frame = host.team, jobs, frame

    def run(self, routine: Routine) -> None:
        if failure := self._team.run(routine, self._frame):
            if isinstance(failure.error, MemoryError):
                raise failure.error
            raise self._explained(failure) from failure.error

    def run_tasks(self, routine: Routine, count: int) -> None:
        self._frame.routine, self._frame.routine_tasks = routine.address, count
        self.run(loop.run_tasks)

    def _explained(self, failure: TaskFailure) -> BspError:
        frame, program, error = self._frame, self._jobs[0].program, failure.error
        if isinstance(error, ListFullError):
            return BspError(
                f"the messages or changes of one superstep would need more than the {spelled(self._jobs[0].room)} that"
                " the memory budget leaves a partition. Raise --memory if the node has more, or run on more or larger"
                " nodes"
            )
        if frame.totals.merging >= 0:
            combiner = list(program.aggregators.combiners.values())[frame.totals.merging]
            return faults.fault(error, "while combining an aggregator", failure.line or combiner.place)
        lane, superstep = frame.lanes[failure.thread], frame.step.number - (frame.logged > 0 and not frame.step.rounds)
        if isinstance(error, handle.NoSuchVertexError):
            error = faults.no_such_vertex(lane.wrong_target, frame.num_vertices)
        if isinstance(error, handle.NoSuchEndError):
            error = changes.no_such_end(lane.wrong_target, frame.num_vertices)
        when = f"in superstep {superstep}"
        if lane.vertex >= 0:
            job = job_of(self._jobs, frame.first + lane.vertex)
            when = job.at_vertex(frame.first + lane.vertex - job.partition.first, frame.step.number)
        return faults.fault(error, when, failure.line or program.message.place)


class _Compiling:
    """Turns Numba's refusal of the user's code into an error at that line."""

    def __init__(self, program: Any) -> None:
        self._program = program

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, _: Any) -> None:
        if isinstance(error, compiler.CompileError):
            program, place = self._program, error.place
            if place and place[0].startswith(os.path.dirname(__file__)):
                code = getattr(program.along_edge, "__code__", None) if overrides(program, "along_edge") else None
                place = compiler.SourceLine(code.co_filename, code.co_firstlineno) if code else program.message.place
            if error.is_mistake:
                raise ProgramError(str(error), place) from error
            reason = f"{error}. Numba cannot compile {type(program).__name__}: change this, or "
            raise ProgramError(reason, place, INTERPRET_HINT) from error
