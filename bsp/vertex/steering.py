"""Runs the user's code that steers a run, on the driver between two supersteps: a `master` or a `plan`."""

import copy
import inspect
import zlib
from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import ProgramError
from bsp.vertex.faults import explained
from bsp.vertex.fields import FieldView
from bsp.vertex.master import Master
from bsp.vertex.master_state import MasterState
from bsp.vertex.program import VertexProgram, has_plan
from bsp.vertex.steps import COMPUTE, StepMethod


class Decision(NamedTuple):
    """What the next superstep is to be."""

    step: str | None
    """The method to run, or None to end the run."""
    aggregated: dict[str, Any]
    shared: dict[str, Any]
    wake_all: bool
    assigned: list[str]
    """The aggregators that were given another value."""


class PlanTurn(NamedTuple):
    """What a plan saw before one `yield`, and what came of it. A generator cannot be saved, so it is run again."""

    aggregated: dict[str, Any]
    idle: bool
    outcome: Sequence[Any]


class Steering:
    def __init__(
        self, program: VertexProgram, steps: Mapping[str, StepMethod], num_vertices: int, keeps_turns: bool
    ) -> None:
        self._declared, self._steps, self._keeps_turns = program, steps, keeps_turns
        self.state, self._has_plan = MasterState(program), has_plan(program)
        self._aggregated: dict[str, list[Any]] = {}
        self._shared: dict[str, list[Any]] = {}
        aggregators = FieldView("aggregator", program.aggregators.fields, self._aggregated)
        self._master = Master(num_vertices, aggregators, FieldView("shared value", program.shared.fields, self._shared))
        self.turns: list[PlanTurn] = []

    def reset(self, shared: dict[str, Any]) -> None:
        """The shared values then stay here, since a plan may hold on to one of their arrays."""
        self.state.reset()
        self._shared.update(_cells(shared))
        self.turns, self._master._halted = [], False
        if self._has_plan:
            self._plan: Generator[Any, None, None] = self.state.program.plan(self._master)  # type: ignore[attr-defined]

    def decide(self, superstep: int, aggregated: dict[str, Any], idle: bool) -> Decision:
        """After this superstep, which is -1 at the start of a plan."""
        master = self._master
        master.superstep, master.idle, master._wake_all = superstep, idle, False
        self._aggregated.update(_cells(aggregated))
        before = _values(self._aggregated)
        step = self._next_step() if self._has_plan else self._master_step()
        after, shared = _values(self._aggregated), {name: _copied(cell[0]) for name, cell in self._shared.items()}
        assigned = [name for name, value in after.items() if _is_assigned(value, before[name], aggregated[name])]
        decision = Decision(step, after, shared, master._wake_all, assigned)
        if self._has_plan and self._keeps_turns:
            self.turns.append(PlanTurn(aggregated, idle, self._outcome(decision)))
        return decision

    def resume(self, attributes: dict[str, Any], shared: dict[str, Any], turns: Sequence[Any]) -> str:
        """Go from the start to where a checkpoint was written. Returns the step that is next."""
        if self._has_plan:
            return self._replay(turns)
        self.state.restore(attributes)
        self._shared.update(_cells(shared))
        return COMPUTE

    def _replay(self, turns: Sequence[Any]) -> str:
        kinds, step = self._declared.aggregators.fields, ""
        for superstep, (saved, idle, outcome) in enumerate(turns):
            aggregated = {name: kinds[name].type.checked(value, name) for name, value in saved.items()}
            decision = self.decide(superstep - 1, aggregated, idle)
            if not decision.step or self._outcome(decision) != list(outcome):
                raise self._went_another_way(superstep, decision.step, outcome[0])
            step = decision.step
        return step

    def _master_step(self) -> str | None:
        master = self._master
        with explained(f"in the master step after superstep {master.superstep}"):
            self.state.program.master(master)
        return None if master._halted or (master.idle and not master._wake_all) else COMPUTE

    def _next_step(self) -> str | None:
        superstep = self._master.superstep
        with explained(f"in the plan, after superstep {superstep}" if superstep >= 0 else "at the start of the plan"):
            yielded = next(self._plan, self)
        if yielded is self or self._master._halted:
            return None
        for name in self._steps:
            if inspect.ismethod(yielded) and yielded == getattr(self.state.program, name):
                return name
        shown = getattr(yielded, "__qualname__", None) or f"{yielded!r:.60}"
        advice = "`yield from` runs a generator" if inspect.isgenerator(yielded) else "write `yield self.name`"
        raise ProgramError(
            f"the plan yields {shown}, which is no step: {advice}. A step is a method of (self, v) or"
            " (self, v, incoming)",
            self._place(),
        )

    def _outcome(self, decision: Decision) -> list[Any]:
        """Objects are left out, since equal ones need not have the same bytes."""
        checksum = 0
        for name, field in self._declared.shared.fields.items():
            if not field.type.is_object:
                checksum = zlib.crc32(np.array(decision.shared[name], field.type.dtype).tobytes(), checksum)
        return [decision.step, decision.wake_all, checksum]

    def _went_another_way(self, superstep: int, step: str | None, earlier: str) -> ProgramError:
        difference = f"ends, where it had yielded {earlier}"
        if step:
            difference = f"yields {step}, where it had yielded {earlier}" if step != earlier else "steers differently"
        return ProgramError(
            f"the plan goes another way when it is replayed to resume: for superstep {superstep} it {difference}."
            " A plan may depend only on its fields, the aggregators and m.idle",
            self._place(),
        )

    def _place(self) -> tuple[str, int]:
        """The line of the `yield` at which the plan waits; or once it has ended, its first."""
        plan: Any = self._plan
        while inspect.isgenerator(plan.gi_yieldfrom):
            plan = plan.gi_yieldfrom
        return plan.gi_code.co_filename, plan.gi_frame.f_lineno if plan.gi_frame else plan.gi_code.co_firstlineno


def _cells(values: dict[str, Any]) -> dict[str, list[Any]]:
    """Copies, which the user's code may change."""
    return {name: [_copied(value)] for name, value in values.items()}


def _copied(value: Any) -> Any:
    return value if type(value) in (int, float, bool) else copy.deepcopy(value)


def _values(cells: dict[str, list[Any]]) -> dict[str, Any]:
    return {name: cell[0] for name, cell in cells.items()}


def _is_assigned(value: Any, given: Any, original: Any) -> bool:
    """`given` is the copy of the `original` that the user's code got. An array may have been changed in place."""
    return value is not given or (isinstance(value, np.ndarray) and not np.array_equal(value, original))
