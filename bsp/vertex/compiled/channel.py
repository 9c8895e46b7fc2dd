"""All that delivers one declaration of messages on a host: a frame, its inbox, and the exchange with other hosts.

A program with `compute` has one channel, and a plan has one for each kind of message that its steps send. A step runs
in the frame of what it sends, and takes its `incoming` from the inbox of the step before it. The frames share all else.
"""

import os
from collections.abc import Sequence
from typing import Any

from bsp.errors import BspError, ProgramError
from bsp.graph.budget.memory import spelled
from bsp.graph.edges.host_edges import HostEdges
from bsp.jit import Routine, compiler
from bsp.jit.callbacks import CallbackError
from bsp.runtime.host import HostPeer
from bsp.runtime.team import TaskFailure
from bsp.vertex import faults
from bsp.vertex.compiled import frame_setup, loop, output
from bsp.vertex.compiled.exchange import HostExchange
from bsp.vertex.compiled.frame import Frame
from bsp.vertex.compiled.inbox import HostInbox
from bsp.vertex.compiled.lists import ListFullError
from bsp.vertex.compiled.needs import Needs
from bsp.vertex.compiled.program import INTERPRET_HINT, CompiledProgram
from bsp.vertex.compiled.routines import Routines
from bsp.vertex.compiled.run_arrays import RunArrays
from bsp.vertex.compiled.values import NoSuchVertexError
from bsp.vertex.program import VertexProgram
from bsp.vertex.worker import Job, job_of


class Channel:
    def __init__(
        self, host: HostPeer, jobs: Sequence[Job], routines: Routines, edges: HostEdges, common: RunArrays
    ) -> None:
        self.routines, self.compiled = routines, routines.compiled
        self.compiling = Compiling(jobs[0].program, self.compiled)
        with self.compiling:
            self.frame = frame = frame_setup.new_frame(jobs, routines, edges, common)
        self.runner = _Runner(host, jobs, frame, self.compiled, common.rows)
        self.inbox = HostInbox(frame, routines, edges.space, self.runner.run_tasks)
        self.exchange = None
        if host.count > 1:
            self.exchange = HostExchange(host, frame, self.compiled, self.inbox, edges, jobs[0].partition.bounds)
        self._needs = Needs(frame, jobs, routines, edges, self.inbox, self.exchange)

    def run_supersteps(self) -> None:
        """As many as the frame allows."""
        self.runner.run(loop.run_supersteps)
        while self.frame.needed:
            with self.compiling:
                self._needs.provide()
            self.runner.run(loop.run_supersteps)


class _Runner:
    """Runs routines on the host's threads, and turns what they raise into an error at the user's line."""

    def __init__(
        self, host: HostPeer, jobs: Sequence[Job], frame: Frame, compiled: CompiledProgram, rows: output.RowLists | None
    ) -> None:
        self._team, self._jobs, self._frame, self._message, self._rows = host.team, jobs, frame, compiled.message, rows

    def run(self, routine: Routine) -> None:
        if failure := self._team.run(routine, self._frame):
            if isinstance(failure.error, CallbackError) and self._rows and self._rows.callback.error:
                raise self._rows.callback.error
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
        if isinstance(error, NoSuchVertexError):
            error = faults.no_such_vertex(error.args[0], lane.wrong_target, frame.num_vertices)
        when = f"in superstep {superstep}"
        if lane.vertex >= 0:
            job = job_of(self._jobs, frame.first + lane.vertex)
            when = job.at_vertex(frame.first + lane.vertex - job.partition.first, frame.step.number)
        return faults.fault(error, when, failure.line or self._message.place)


class Compiling:
    """Turns Numba's refusal of the user's code into an error at that line."""

    def __init__(self, program: VertexProgram, compiled: CompiledProgram) -> None:
        self._program, self._compiled = program, compiled

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, _: Any) -> None:
        if isinstance(error, compiler.CompileError):
            program, compiled = self._program, self._compiled
            place: tuple[str, int] | None = error.place
            if place and place[0].startswith(os.path.dirname(__file__)):
                code = getattr(program.along_edge, "__code__", None) if compiled.has_edge_function else None
                place = (code.co_filename, code.co_firstlineno) if code else compiled.message.place
            if error.is_mistake:
                raise ProgramError(str(error), place) from error
            reason = f"{error}. Numba cannot compile {type(program).__name__}: change this, or "
            raise ProgramError(reason, place, INTERPRET_HINT) from error
