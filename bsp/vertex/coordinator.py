"""The driver's side of a vertex program. `supersteps.run_supersteps` is the peers' side.

At each barrier the hosts report their `HostStats`. The coordinator merges the aggregators, applies the halting rule,
lets any `master` or `plan` steer, and replies with the next `SuperstepCommand`, or with None to end the run. It is a
generator: each `yield` sends a reply and receives the next reports. Vertex messages never pass through it.

If nothing steers, a host that has the whole graph runs many supersteps for one command, and reports them together.
"""

import copy
import math
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

from bsp.errors import BspError
from bsp.runtime.group import Checkpointed
from bsp.vertex.checkpoints import Checkpoints, Saved
from bsp.vertex.commands import CommandLog, SuperstepCommand
from bsp.vertex.faults import explained
from bsp.vertex.pacing import Backlog, Pacer
from bsp.vertex.program import Halting, VertexProgram, has_plan, is_ordered, overrides
from bsp.vertex.stats import HostStats, StepCounts, Superstep, names_of_ways
from bsp.vertex.steering import Steering
from bsp.vertex.steps import StepMethod


class SuperstepCoordinator:
    def __init__(
        self,
        program: VertexProgram,
        steps: Mapping[str, StepMethod],
        num_vertices: int,
        max_supersteps: int,
        checkpoints: Checkpoints | None,
        progress: Callable[[Superstep], None] | None,
        done: Callable[[dict[str, Any]], float] | None,
        replayable: bool,
    ) -> None:
        self._program, self._has_plan = program, has_plan(program)
        has_master = self._has_plan or overrides(program, "master")
        self._steering = Steering(program, steps, num_vertices, bool(checkpoints)) if has_master else None
        self._max_supersteps = max_supersteps
        self._checkpoints = checkpoints
        self._progress, self._done = progress, done
        self._combiners = program.aggregators.combiners
        self._is_steered = bool(self._combiners) or has_master
        self._needs_each_barrier = has_master or is_ordered(program)
        self._log = CommandLog() if replayable and (self._is_steered or is_ordered(program)) else None
        initial = {name: copy.copy(field.initial) for name, field in program.shared.fields.items()}
        self._first_command = SuperstepCommand(
            0, {name: combiner.empty for name, combiner in self._combiners.items()}, initial
        )
        self._furthest_saved = 0
        self.history: list[Superstep] = []
        self.converged = False
        self.aggregated: dict[str, Any] = {}

    def coordinate(self) -> Generator[Any, list[Any], None]:
        command, self.converged = self._first_command, False
        if self._steering:
            self._steering.reset(command.shared)
        self._pacer = Pacer(self._is_steered)
        self._carried: dict[str, list[Any]] = {}
        reports = yield None
        if self._checkpoints and (saved := (yield from self._checkpoints.restore(reports, self._max_supersteps))):
            command = self._resume(saved)
        elif self._has_plan:
            command = self._steered(command)
        self.history = [step for step in self.history if step.superstep < command.superstep]
        while not self.converged and command.superstep < self._max_supersteps:
            command = command._replace(max_steps=self._most_steps(command.superstep))
            reply: Any = list(command)  # which is quicker to encode than a tuple
            if self._checkpoints and self._checkpoints.due(command.superstep):
                yield from self._checkpoints.save(self._to_save(command))
                if command.superstep > self._furthest_saved:
                    self._furthest_saved, reply = command.superstep, Checkpointed(reply)
            started = time.perf_counter()
            reports = yield reply
            all_stats = _stats_in(reports)
            if self._log:
                self._log.add(command._replace(max_steps=len(all_stats[0].steps), has_heartbeat=False))
            self._record(command.superstep, reports, all_stats, time.perf_counter() - started)
            self.converged = yield from self._is_idle(all_stats)
            command = self._next_command(command, all_stats)
        self.aggregated, self._end = command.aggregated, command.superstep
        yield None

    def replay(self) -> Generator[Any, list[Any], None]:
        """Repeat a finished run's commands after a loss, without calling `master`, whose code may have changed."""
        reports = yield None
        saved = self._checkpoints and (yield from self._checkpoints.restore(reports, self._end))
        superstep = saved.command.superstep if saved else 0
        while superstep < self._end:
            unvaried = self._first_command._replace(superstep=superstep, max_steps=self._end - superstep)
            if (command := self._log.get(superstep) if self._log else unvaried) is None:
                raise BspError("a result was lost with the peers, and the checkpoint that its run began from is gone")
            superstep += len(_stats_in((yield list(command)))[0].steps)
        yield None

    def _most_steps(self, superstep: int) -> int:
        if self._needs_each_barrier:
            return 1
        until_due = self._checkpoints.steps_until_due(superstep) if self._checkpoints else math.inf
        return int(min(self._max_supersteps - superstep, until_due, 2**62))

    def _resume(self, saved: Saved) -> SuperstepCommand:
        for name, held in saved.carried.items():  # records come back as plain tuples
            self._carried[name] = [self._combiners[name].type.checked(value, name) for value in held]
        if not self._steering:
            return saved.command
        step = self._steering.resume(saved.master_attributes, saved.command.shared, saved.plan_turns)
        return saved.command._replace(step=step)

    def _to_save(self, command: SuperstepCommand) -> Saved:
        if not self._steering:
            return Saved(command, self._carried, {}, [])
        return Saved(command, self._carried, self._steering.state.changes(), self._steering.turns)

    def _record(self, superstep: int, reports: list[Any], all_stats: list[HostStats], seconds: float) -> None:
        """Add the supersteps since the last barrier to the history. The last takes the barrier's own time and bytes."""
        first, last = all_stats[0], len(all_stats[0].steps) - 1
        by_time: dict[int, list[float]] = {}  # there may be millions, so they share what they can
        for step in range(last):
            active, voted, messages, ways, nanoseconds = first.steps[step]
            own = by_time.setdefault(nanoseconds, [nanoseconds / 1e9] * len(reports))
            aggregated, done = self._merge(first.contributions[step : step + 1])
            self._add(
                Superstep(
                    superstep + step, active, voted, messages, 0, own[0], own, aggregated, done, names_of_ways(ways)
                )
            )
            seconds -= own[0]
        active = voted = messages = ways = size = 0
        by_peer: list[float] = []
        for report in reports:
            if report is not None:  # or else the peer is of the same host as the one before it
                stats = HostStats(*report)
                counts = StepCounts(*stats.steps[-1])
                active, voted, messages = active + counts.active, voted + counts.voted, messages + counts.messages
                ways, size = ways | counts.ways, size + stats.bytes
            by_peer.append(counts.nanoseconds / 1e9)
        aggregated, done = self._merge([own for stats in all_stats for own in stats.contributions[-1:]])
        self._add(
            Superstep(
                superstep + last, active, voted, messages, size, seconds, by_peer, aggregated, done, names_of_ways(ways)
            )
        )

    def _add(self, step: Superstep) -> None:
        self.history.append(step)
        if self._progress:
            self._progress(step)

    def _is_idle(self, all_stats: list[HostStats]) -> Generator[Any, list[Any], bool]:
        """The halting rule. Only its receiver knows whether a message to another host is dropped."""
        if self.history[-1].voted < self.history[-1].active:
            return False
        if self._program.halting is Halting.UNANIMOUS:
            return True
        if any(stats.has_pending for stats in all_stats):
            return False
        if not any(stats.has_sent for stats in all_stats):
            return True
        if not any(stats.has_finished for stats in all_stats):
            return False
        answers = _stats_in((yield list(self._first_command._replace(max_steps=0, aggregated={}, shared={}))))
        return not any(stats.has_pending for stats in answers)

    def _next_command(self, command: SuperstepCommand, all_stats: list[HostStats]) -> SuperstepCommand:
        last, backlogs = self.history[-1], [Backlog(*stats.backlog) for stats in all_stats if stats.backlog]
        window = list(self._pacer.next_window(last, backlogs)) if backlogs else []
        following = SuperstepCommand(last.superstep + 1, last.aggregated, command.shared, window=window)
        return self._steered(following) if self._steering else following

    def _steered(self, command: SuperstepCommand) -> SuperstepCommand:
        """The command as the master or the plan leaves it, which also decides whether the run has ended."""
        assert self._steering
        decision = self._steering.decide(command.superstep - 1, command.aggregated, self.converged)
        for name in decision.assigned:
            if self._combiners[name].persistent:
                self._carried[name] = [decision.aggregated[name]]
        self.converged, step = decision.step is None, decision.step or command.step
        return command._replace(
            step=step, aggregated=decision.aggregated, shared=decision.shared, wake_all=decision.wake_all
        )

    def _merge(self, contributions: Sequence[dict[str, Any]]) -> tuple[dict[str, Any], float | None]:
        """The aggregators, and the fraction of the work that they say is done."""
        aggregated = {}
        for name, combiner in self._combiners.items():
            held = self._carried.setdefault(name, []) if combiner.persistent else []
            for own in contributions:
                if name in own:
                    with explained("while combining an aggregator", combiner.place):
                        combiner.merge(held, combiner.type.checked(own[name], name))
            aggregated[name] = held[0] if held else combiner.empty
        return aggregated, self._done(aggregated) if self._done else None


def _stats_in(reports: list[Any]) -> list[HostStats]:
    """Each host's first peer reports for it."""
    return [HostStats(*report) for report in reports if report is not None]
