"""The driver's side of a vertex program. `supersteps.run_supersteps` is the peers' side.

After each superstep the peers report their `PeerStats`. The coordinator merges the aggregators, calls the program's
`master`, applies the halting rule, and replies with the next `SuperstepCommand`, or with None to end the run. It is a
generator: each `yield` sends a reply and receives the next reports. Vertex messages never pass through it.
"""

import copy
import time
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from bsp import thresholds
from bsp.errors import BspError
from bsp.runtime.barrier import Scatter
from bsp.runtime.group import Checkpointed
from bsp.vertex.checkpoints import Checkpoints, Saved
from bsp.vertex.commands import CommandLog, SuperstepCommand
from bsp.vertex.faults import explained
from bsp.vertex.fields import FieldView
from bsp.vertex.master import Master
from bsp.vertex.master_state import MasterState
from bsp.vertex.pacing import Backlog, Pacer
from bsp.vertex.program import Halting, VertexProgram, is_ordered, overrides
from bsp.vertex.stats import PeerStats, Superstep


class SuperstepCoordinator:
    def __init__(
        self,
        program: VertexProgram,
        num_vertices: int,
        max_supersteps: int,
        checkpoints: Checkpoints | None,
        progress: Callable[[Superstep], None] | None,
        replayable: bool,
    ) -> None:
        self._program, self._master = program, MasterState(program)
        self._num_vertices = num_vertices
        self._max_supersteps = max_supersteps
        self._checkpoints = checkpoints
        self._progress = progress
        self._combiners = program.aggregators.combiners
        self._is_steered = bool(self._combiners) or overrides(program, "master")
        self._commands_vary = self._is_steered or is_ordered(program)
        self._unobserved = program.halting is Halting.CLASSIC and not self._commands_vary
        self._log = CommandLog() if replayable and self._commands_vary else None
        initial = {name: copy.copy(field.initial) for name, field in program.shared.fields.items()}
        self._first_command = SuperstepCommand(
            0, {name: combiner.empty for name, combiner in self._combiners.items()}, initial
        )
        self._furthest_saved = 0
        self.history: list[Superstep] = []
        self.converged = False
        self.aggregated: dict[str, Any] = {}

    def coordinate(self) -> Generator[Any, list[Any], None]:
        command = self._first_command
        self._master.reset()
        self._pacer = Pacer(self._is_steered)
        self._carried: dict[str, list[Any]] = {}
        reports = yield None
        if self._checkpoints and (saved := (yield from self._checkpoints.restore(reports, self._max_supersteps))):
            command = self._resume(saved)
        self.history = [step for step in self.history if step.superstep < command.superstep]
        self.converged = False
        reply: Any = command
        while not self.converged and command.superstep < self._max_supersteps:
            if self._checkpoints and self._checkpoints.due(command.superstep):
                yield from self._checkpoints.save(Saved(command, self._carried, self._master.changes()))
                if command.superstep > self._furthest_saved:
                    self._furthest_saved, reply = command.superstep, Checkpointed(reply)
            if self._log:
                self._log.add(command)
            started = time.perf_counter()
            all_stats = [PeerStats(*report) for report in (yield reply)]
            command = self._conclude(command, all_stats, started)
            reply = self._commands(command, all_stats)
        self.aggregated, self._end = command.aggregated, command.superstep
        yield None

    def replay(self) -> Generator[Any, list[Any], None]:
        """Repeat a finished run's commands after a loss, without calling `master`, whose code may have changed."""
        reports = yield None
        saved = self._checkpoints and (yield from self._checkpoints.restore(reports, self._end))
        superstep = saved.command.superstep if saved else 0
        all_stats: list[PeerStats] = []
        while superstep < self._end:
            command = self._log.get(superstep) if self._log else self._first_command._replace(superstep=superstep)
            if command is None:
                raise BspError("a result was lost with the peers, and the checkpoint that its run began from is gone")
            all_stats = [PeerStats(*report) for report in (yield self._commands(command, all_stats))]
            superstep += max(stats.supersteps for stats in all_stats)
        yield None

    def _resume(self, saved: Saved) -> SuperstepCommand:
        for name, held in saved.carried.items():  # records come back as plain tuples
            self._carried[name] = [self._combiners[name].type.checked(value, name) for value in held]
        self._master.restore(saved.master_attributes)
        return saved.command

    def _conclude(self, command: SuperstepCommand, all_stats: list[PeerStats], started: float) -> SuperstepCommand:
        """Record the supersteps since the last barrier, which share its time equally, and make the next command."""
        furthest = max(all_stats, key=lambda stats: stats.supersteps)
        steps, aggregated = furthest.supersteps, self._merge([stats.contributions for stats in all_stats])
        seconds, by_peer = (time.perf_counter() - started) / steps, [stats.seconds / steps for stats in all_stats]
        for step, (active, voted, messages) in enumerate(zip(*furthest.earlier_steps, strict=True), command.superstep):
            self.history.append(
                Superstep(step, active, voted, messages, 0, seconds, by_peer, aggregated, None, ("local",))
            )
        last = Superstep(
            superstep=command.superstep + steps - 1,
            active=sum(stats.active for stats in all_stats),
            voted=sum(stats.voted for stats in all_stats),
            messages=sum(stats.messages for stats in all_stats),
            bytes=sum(stats.bytes for stats in all_stats),
            seconds=seconds,
            partition_seconds=by_peer,
            aggregated=aggregated,
            delivery=tuple(sorted({path for stats in all_stats for path in stats.paths})),
        )
        self.history.append(last)
        if self._progress:
            self._progress(last)
        backlogs = [Backlog(*stats.backlog) for stats in all_stats if stats.backlog]
        in_flight = any(backlog.vertices for backlog in backlogs) if backlogs else last.messages
        self.converged = last.voted == last.active and (self._program.halting is Halting.UNANIMOUS or not in_flight)
        window = list(self._pacer.next_window(last, backlogs)) if backlogs else ()
        command = SuperstepCommand(last.superstep, aggregated, command.shared)
        return self._master_step(command)._replace(superstep=last.superstep + 1, window=window)

    def _merge(self, contributions: list[dict[str, Any]]) -> dict[str, Any]:
        aggregated = {}
        for name, combiner in self._combiners.items():
            held = self._carried.setdefault(name, []) if combiner.persistent else []
            for own in contributions:
                if name in own:
                    with explained("while combining an aggregator", combiner.place):
                        combiner.merge(held, combiner.type.checked(own[name], name))
            aggregated[name] = held[0] if held else combiner.empty
        return aggregated

    def _master_step(self, command: SuperstepCommand) -> SuperstepCommand:
        if not overrides(self._program, "master"):
            return command
        cells, shared_cells = (
            {name: [copy.deepcopy(value)] for name, value in values.items()}
            for values in (command.aggregated, command.shared)
        )
        before = {name: cell[0] for name, cell in cells.items()}
        aggregators = FieldView("aggregator", self._program.aggregators.fields, cells)
        shared_values = FieldView("shared value", self._program.shared.fields, shared_cells)
        master = Master(command.superstep, self._num_vertices, self.converged, aggregators, shared_values)
        with explained(f"in the master step after superstep {command.superstep}"):
            self._master.program.master(master)
        for name, cell in cells.items():
            is_rewritten = isinstance(cell[0], np.ndarray) and not np.array_equal(cell[0], command.aggregated[name])
            if (cell[0] is not before[name] or is_rewritten) and self._combiners[name].persistent:
                self._carried[name] = cell
        self.converged = master._halted or (self.converged and not master._wake_all)
        aggregated, shared = ({name: cell[0] for name, cell in some.items()} for some in (cells, shared_cells))
        return SuperstepCommand(command.superstep, aggregated, shared, master._wake_all)

    def _commands(self, command: SuperstepCommand, all_stats: list[PeerStats]) -> list[Any] | Scatter:
        """The reply. A peer that alone has work may skip barriers, if no aggregator, master or checkpoint needs them.

        Commands and stats travel as lists, which are quicker to encode than tuples.
        """
        busy = {peer for stats in all_stats for peer in stats.busy_peers}
        if len(busy) != 1 or not self._unobserved or (self._checkpoints and self._checkpoints.every):
            return list(command)
        alone = command._replace(
            max_local_steps=min(self._max_supersteps - command.superstep - 1, thresholds.MOST_LOCAL_STEPS)
        )
        return Scatter([list(alone if peer in busy else command) for peer in range(len(all_stats))])
