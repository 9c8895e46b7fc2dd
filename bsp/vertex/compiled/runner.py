"""The Python around the vertex loop, which both compiled workers share: its arrays, constants, totals and faults."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import BspError, ProgramError
from bsp.graph.arrays import read_only
from bsp.graph.memory import spelled
from bsp.jit import compiler
from bsp.runtime.codec import raw_bytes
from bsp.vertex import changes, faults
from bsp.vertex.commands import SuperstepCommand
from bsp.vertex.compiled import handle
from bsp.vertex.compiled.lists import ListFullError, RawList
from bsp.vertex.compiled.outbox import Outbox
from bsp.vertex.compiled.program import IN, INTERPRET_HINT, OUT, CompiledProgram, as_argument
from bsp.vertex.compiled.vertex_loop import Frame, vertex_loop
from bsp.vertex.edges import ProgramEdges
from bsp.vertex.worker import Job


class Senders(NamedTuple):
    """Where the loop notes one direction's broadcasts: the vertices that sent, and the value of each."""

    indices: np.ndarray
    outgoing: np.ndarray

    @classmethod
    def of(cls, size: int, dtype: np.dtype) -> "Senders":
        return cls(np.empty(size + 1, np.uint32), np.empty(size, dtype))


def broadcast_edges(job: Job, compiled: CompiledProgram) -> dict[int, ProgramEdges]:
    """The edges of each direction in which the program may send to its neighbours."""
    sides = {OUT: job.out_edges, IN: job.in_edges}
    return {direction: edges for direction in compiled.directions if (edges := sides[direction])}


class VertexRunner:
    def __init__(
        self,
        job: Job,
        compiled: CompiledProgram,
        present: np.ndarray,
        ranges: np.ndarray,
        senders: Mapping[int, Senders],
    ) -> None:
        self.job, self._compiled, self._senders = job, compiled, senders
        self.run_vertices = vertex_loop(compiled)
        self.outbox = Outbox(compiled, job)
        fields = job.program.aggregators.fields
        numbers = [(name, bool if field.shape else field.type.dtype) for name, field in fields.items()]
        initial = (*(False if field.shape else field.initial for field in fields.values()), False)
        self._no_totals = np.array([initial] * 2, np.dtype([*numbers, ("", bool)], align=True))
        self._totals, self.changes = self._no_totals.copy(), RawList(job.room / (4 * changes.CHANGE.itemsize))
        self._array_totals = {name: field.filled(3) for name, field in fields.items() if field.shape}
        self.frame = Frame(
            first=job.partition.first,
            num_vertices=job.partition.num_vertices,
            state=tuple(job.state.values()),
            awake=np.ones(job.partition.size, bool),
            still_awake=np.empty(job.partition.size, np.uint32),
            present=present,
            ranges=ranges,
            **self._sides(),
            outbox=self.outbox.header,
            fault=np.array([0, -1, 0]),
            totals=raw_bytes(self._totals),
            contributed=np.zeros(len(fields) + 1, bool),
            array_totals=tuple(self._array_totals.values()),
            changes=self.changes.header,
            removed=job.removed_here,
        )

    def edges_changed(self) -> None:
        self.frame = self.frame._replace(**self._sides())

    def constants(self, command: SuperstepCommand) -> tuple[Any, ...]:
        program = self.job.program
        return (
            self._compiled.parameters,
            tuple(field.type.exact(command.aggregated[name]) for name, field in program.aggregators.fields.items()),
            tuple(as_argument(field.type.exact(command.shared[name])) for name, field in program.shared.fields.items()),
        )

    def take_contributions(self) -> dict[str, Any]:
        """The partial value of each aggregator that a vertex has contributed to since the last call."""
        names, contributed = self.job.program.aggregators.fields, self.frame.contributed
        totals = {name: self._total(name) for name, any_ in zip(names, contributed, strict=False) if any_}
        if totals:
            self._totals[:], contributed[:] = self._no_totals, False
            for name, rows in self._array_totals.items():
                rows[:] = names[name].initial
        return totals

    @contextlib.contextmanager
    def explained(self, *others: "VertexRunner") -> Iterator[None]:
        """`others` are the runners of further partitions whose vertices may run meanwhile."""
        compiler.take_fault_line()  # one left by an exception that was handled
        try:
            yield
        except (BspError, MemoryError):
            raise
        except ListFullError:
            raise BspError(
                f"the messages or changes of one superstep would need more than the {spelled(self.job.room)} that the"
                " memory budget leaves a partition. Raise --memory if the node has more, or run on more or larger nodes"
            ) from None
        except Exception as error:
            culprit = next((other for other in others if other.frame.fault[handle.CURRENT_VERTEX] >= 0), self)
            raise culprit._fault(error) from error

    def _total(self, aggregator: str) -> Any:
        total, error, *_ = self._array_totals.get(aggregator, self._totals[aggregator])
        if handle.is_compensated(self.job.program.aggregators.combiners[aggregator]):
            total = total + np.where(np.isfinite(error), error, 0)
        return total.copy() if total.ndim else total.item()

    def _sides(self) -> dict[str, Any]:
        out, into = self.job.out_edges, self.job.in_edges or self.job.out_edges
        return {"out_side": self._direction(out, OUT, "out"), "in_side": self._direction(into, IN, "in")}

    def _direction(self, seen: ProgramEdges, direction: int, prefix: str) -> handle.Direction:
        names, senders = self._compiled.names, self._senders.get(direction) or Senders.of(0, self._compiled.dtype)
        edges, weights, weighted = seen.adjacency, seen.weights, seen.weights is not None
        if weights is None:
            weights = read_only(np.ones(seen.greatest_degree if f"{prefix}_weights" in names else 0))
        return handle.Direction(
            starts=read_only(seen.starts),
            stops=read_only(seen.stops),
            is_changed=seen.is_changed,
            slot_numbers=edges.slot_numbers,
            weighted=weighted,
            weights=weights,
            targets=seen.targets if seen.is_changed or f"{prefix}_neighbors" in names else edges.slot_numbers[:0],
            values=self._compiled.columns.values(seen.columns),
            total_weights=seen.total_weights if weighted and "weighted_degree" in names else weights[:0],
            outgoing=raw_bytes(senders.outgoing),
            senders=senders.indices,
        )

    def _fault(self, error: Exception) -> ProgramError:
        if isinstance(error, compiler.CompileError):
            if error.is_mistake:
                return ProgramError(str(error), error.place)
            name = type(self.job.program).__name__
            return ProgramError(f"{error}. Numba cannot compile {name}: change this, or ", error.place, INTERPRET_HINT)
        superstep, index, wrong_target = self.frame.fault.tolist()
        if isinstance(error, handle.NoSuchVertexError):
            error = faults.no_such_vertex(wrong_target, self.frame.num_vertices)
        if isinstance(error, handle.NoSuchEndError):
            error = changes.no_such_end(wrong_target, self.frame.num_vertices)
        when = self.job.at_vertex(index, superstep) if index >= 0 else f"in superstep {superstep}"
        return faults.fault(error, when, compiler.take_fault_line() or self.job.program.message.place)
