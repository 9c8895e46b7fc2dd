"""Runs `compute` as plain Python, for debugging and for programs that Numba cannot compile.

It shares no message handling with the compiled worker, so that the tests can check that one against it.
Nor does it order any work, so that users can check a program's claim that the order does not matter.
"""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from bsp import thresholds
from bsp.graph.arrays import read_only
from bsp.graph.numbers import NO_VERTEX
from bsp.messages import no_such
from bsp.runtime import codec
from bsp.runtime.host import HostPeer
from bsp.vertex import changes, emitted
from bsp.vertex.combiners import Combiner
from bsp.vertex.commands import SuperstepCommand
from bsp.vertex.edges import ProgramEdges
from bsp.vertex.faults import TO_EMIT, TO_END_AT, TO_READ, TO_SEND_TO, explained, no_such_vertex
from bsp.vertex.fields import READ_ONLY_STATE, FieldView
from bsp.vertex.program import Halting, cannot_emit, cannot_finish, cannot_read, emitted_fields, overrides, takes_edge
from bsp.vertex.replicas import Replica
from bsp.vertex.stats import INTERPRETED, HostStats, StepCounts
from bsp.vertex.steps import incoming_of
from bsp.vertex.values import ArrayType
from bsp.vertex.vertex import EdgeView, OtherVertex, Vertex
from bsp.vertex.worker import Job, PendingMessages, Snapshot, job_of

_MESSAGE_BYTES = 160
"""As Python objects, at the sender and at the receiver."""
_SET_BY_THE_MASTER = "cannot be assigned by a vertex"


class InterpretedWorker:
    def __init__(self, host: HostPeer, jobs: Sequence[Job], replica: Replica | None) -> None:
        self._host, self._jobs, self._replica = host, jobs, replica
        self._turn_to(jobs[0])
        self._message, self._takes_edge = self.job.program.message, takes_edge(self.job.program)
        self._step = ""
        """The method that is running or last ran, which sends `_message`."""
        self._first = self.partition.first
        self._awake = {number for job in jobs for number in job.partition.numbers[_all_if_none(job.active)].tolist()}
        self._finished: set[int] = set()
        self._visited: set[int] = set()
        self._inbox: dict[int, list[Any]] = defaultdict(list)
        """These four are by vertex number."""
        self._sent: list[tuple[int, Any]] = []
        self._sent_here: list[Any] = []
        self._announced = 1000
        self._crossings: list[tuple[int, tuple[Any, ...]]] = []
        """Messages that wait for `compute` to return, as it may yet write the edge state that `along_edge` reads."""
        self._changes: list[tuple[int, int, int, float]] = []
        self._emitted: list[tuple[Any, ...]] = []
        self._published = np.empty(0, np.int64)

    def run(self, command: SuperstepCommand) -> HostStats:
        if not command.max_steps:
            return HostStats([], [], bool(self._inbox), bool(self._finished))
        program, started = self.job.program, time.perf_counter_ns()
        self.superstep, steps = command.superstep, self.job.usage.steps
        self._arriving = incoming_of(program, steps[command.step], steps.get(self._step))
        self._step, self._message = command.step, steps[command.step].sends
        kinds = program.aggregators.fields
        aggregated = {
            name: [_frozen(kinds[name].type.checked(value, name))] for name, value in command.aggregated.items()
        }
        self.aggregated = FieldView("aggregator", kinds, aggregated, refusal=_SET_BY_THE_MASTER)
        shared = {name: [value] for name, value in command.shared.items()}
        self.shared = FieldView("shared value", program.shared.fields, shared, refusal=_SET_BY_THE_MASTER)
        self._contributions: dict[str, list[Any]] = defaultdict(list)

        active = self._frontier(command.wake_all or program.halting is Halting.UNANIMOUS)
        self._awake, number = set(), 0
        self._visited.update(active)
        with explained(lambda: self.job.at_vertex(number - self.partition.first, self.superstep), self._message.place):
            for number in active:
                self._compute(number)
        self._publish(active)
        self._hand_over_rows()
        sent, self._sent = self._sent, []
        has_sent = self._send(sent)
        ways, nanoseconds = INTERPRETED if sent else 0, time.perf_counter_ns() - started
        counts = StepCounts(len(active), len(active) - len(self._awake), len(sent), ways, nanoseconds)
        contributions = {name: held[0] for name, held in self._contributions.items()}
        has_pending = any(not self._finished.issuperset(targets.tolist()) for _, targets, _ in self._sent_here)
        return HostStats([list(counts)], [contributions], has_pending, bool(self._finished), (), has_sent)

    def send(self, target: int, message: Any) -> None:
        if not 0 <= target < self.job.partition.num_vertices:
            raise no_such_vertex(TO_SEND_TO, target, self.job.partition.num_vertices)
        self._sent.append((target, self._packed(message)))

    def send_along(self, edges: ProgramEdges, index: int, message: Any) -> None:
        program, rows = self.job.program, range(edges.starts[index], edges.stops[index])
        message, has_hook = self._message.type.checked(message, "the message"), overrides(program, "along_edge")
        is_mutable = self._message.type.is_object or isinstance(self._message.type, ArrayType)
        targets, weights = edges.targets, edges.weights
        for edge in rows:
            target, weight = int(targets[edge]), 1.0 if weights is None else float(weights[edge])
            held = copy.deepcopy(message) if has_hook and is_mutable else message  # `along_edge` may change it
            if self._takes_edge:
                self._crossings.append((len(self._sent), (held, weight, EdgeView(edges, edge))))
                self._sent.append((target, None))
            else:
                self.send(target, program.along_edge(held, weight) if has_hook else message)

    def add_edge(self, source: int, target: int, weight: float) -> None:
        if not math.isfinite(weight):
            raise ValueError(changes.NOT_FINITE)
        self._change(changes.ADD_EDGE, source, target, weight)

    def remove_edge(self, source: int, target: int) -> None:
        self._change(changes.REMOVE_EDGE, source, target, 0.0)

    def remove(self, number: int) -> None:
        self._change(changes.REMOVE_VERTEX, number, number, 0.0)

    def finish(self, number: int) -> None:
        if reason := cannot_finish(self.job.program):
            raise RuntimeError(reason)
        self._finished.add(number)

    def read(self, number: int) -> OtherVertex:
        program, bounds = self.job.program, self.partition.bounds
        if not self._replica:
            raise RuntimeError(cannot_read(program) or "a vertex can be read only by a plain call of v.read(number)")
        if not 0 <= number < bounds[-1]:
            raise no_such_vertex(TO_READ, number, bounds[-1])
        cells = {name: _ReadOnlyColumn(values) for name, values in self._replica.state.items()}
        state = FieldView("state field", program.state.fields, cells, number, READ_ONLY_STATE)
        part = int(bounds.searchsorted(number, "right")) - 1
        return OtherVertex(number, state, self._replica.edges[part], number - bounds[part])

    def emit(self, number: int, values: tuple[Any, ...]) -> None:
        if reason := cannot_emit(self.job.program):
            raise RuntimeError(reason)
        fields, row = emitted_fields(self.job.program) or {}, [number]
        if len(values) != len(fields):
            raise TypeError(f"the emitted row is declared with {len(fields)} value(s), but is given {len(values)}")
        for (name, field), value in zip(fields.items(), values, strict=True):
            row.append(copy.deepcopy(field.type.checked(value, f"the emitted row's {name!r}")))
            if field.type.is_id and not NO_VERTEX <= value < self.partition.num_vertices:
                raise no_such_vertex(TO_EMIT, value, self.partition.num_vertices)
        self._emitted.append(tuple(row))
        if len(self._emitted) >= thresholds.EMITTED_AT_ONCE:
            self._hand_over_rows()

    def take_published(self) -> dict[str, np.ndarray]:
        rows, self._published = self._published, self._published[:0]
        return dict.fromkeys(self.job.host_state, rows)

    def take_changes(self) -> np.ndarray:
        asked, self._changes = self._changes, []
        return np.array(asked, changes.CHANGE)

    def edges_changed(self) -> None:
        """Each vertex looks its edges up afresh."""

    def aggregate(self, name: str, value: Any) -> None:
        combiners = self.job.program.aggregators.combiners
        if name not in combiners:
            raise NameError(no_such("aggregator", name, combiners))
        combiners[name].merge(self._contributions[name], combiners[name].type.checked(value, f"aggregator {name!r}"))

    def deliver(self, inbox: list[Any]) -> None:
        own, self._sent_here = self._sent_here, []
        for _, targets, messages in sorted([*inbox, *own], key=lambda batch: batch[0]):
            for number, message in zip(targets.tolist(), messages.tolist(), strict=True):
                if number not in self._finished:
                    self._inbox[number].append(message)

    def snapshots(self) -> list[Snapshot]:
        taken, sets = [], [list(some) for some in (self._awake, self._finished, self._visited)]
        for job in self._jobs:
            numbers, first = job.partition.numbers, job.partition.first
            waiting = [(number - first, one) for number in numbers.tolist() for one in self._inbox.get(number, ())]
            awake, finished, visited = (np.isin(numbers, some) for some in sets)
            taken.append(Snapshot(awake, self._as_arrays(waiting), None, finished, visited, self._step))
        return taken

    def restore(self, saved: Sequence[Snapshot]) -> None:
        def numbers(flags: Sequence[np.ndarray]) -> set[int]:
            return set((self._first + np.flatnonzero(np.concatenate(flags))).tolist())

        awake, pending, _, finished, visited, (self._step, *_) = zip(*saved, strict=True)
        self._message = self.job.usage.steps[self._step].sends
        self._awake, self._finished, self._visited = numbers(awake), numbers(finished), numbers(visited)
        for job, (indices, messages, _) in zip(self._jobs, pending, strict=True):
            self.deliver([(0, job.partition.first + indices, messages)])

    def visited(self) -> np.ndarray:
        return np.array(sorted(self._visited), np.int64) - self._first

    def fill_state(self) -> None:
        """It is given no field that is unfilled."""

    def _turn_to(self, job: Job) -> None:
        assert job.in_edges is not None
        self.job, self.partition, self.out_edges, self.in_edges = job, job.partition, job.out_edges, job.in_edges

    def _frontier(self, is_everyone: bool) -> list[int]:
        active = sorted(self._awake | self._inbox.keys())
        if is_everyone:
            active = [number for job in self._jobs for number in job.partition.numbers.tolist()]
            self._finished.clear()
        if len(removed := self.job.removed):
            self._inbox = defaultdict(list, {number: got for number, got in self._inbox.items() if not removed[number]})
            active = [number for number in active if not removed[number]]
        return active

    def _compute(self, number: int) -> None:
        if not 0 <= number - self.partition.first < self.partition.size:
            self._turn_to(job_of(self._jobs, number))
        program, index, messages = self.job.program, number - self.partition.first, self._inbox.pop(number, [])
        vertex = Vertex(
            self, index, bool(messages), FieldView("state field", program.state.fields, self.job.state, index)
        )
        if self.job.usage.steps[self._step].takes_incoming:
            getattr(program, self._step)(vertex, self._incoming(messages))
        else:
            getattr(program, self._step)(vertex)
        for position, arguments in self._crossings:
            self._sent[position] = self._sent[position][0], self._packed(program.along_edge(*arguments))
        self._crossings.clear()
        if len(self._sent) > self._announced:
            self._announced = len(self._sent) * 5 // 4 + 1000
            size = _MESSAGE_BYTES * self._announced / len(self._jobs)
            self.partition.require_memory(size, "the interpreted messages")
        if not vertex._voted:
            self._awake.add(number)

    def _publish(self, numbers: list[int]) -> None:
        """Let other vertices read what these have become."""
        if self._replica:
            self._published = np.array(numbers, np.int64) - self._first
            for name, values in self._replica.state.items():
                values[self._first + self._published] = copy.deepcopy(self.job.host_state[name][self._published])

    def _hand_over_rows(self) -> None:
        if self._emitted:
            kinds = [field.type.dtype for field in (emitted_fields(self.job.program) or {}).values()]
            numbers, *values = zip(*self._emitted, strict=True)
            columns = [np.fromiter(column, kind) for column, kind in zip(values, kinds, strict=True)]
            emitted.distribute([job.emitted for job in self._jobs if job.emitted], np.array(numbers), columns)
            self._emitted.clear()

    def _send(self, sent: list[tuple[int, Any]]) -> bool:
        """Returns whether any go to another host."""
        targets, messages, _ = self._as_arrays(sent)
        hosts = np.searchsorted(self.partition.bounds[self._host.layout.bounds], targets, "right") - 1
        for host in set(hosts.tolist()):
            batch = self._host.index, targets[hosts == host], messages[hosts == host]
            if host == self._host.index:
                self._sent_here.append(batch)
            else:
                self._host.send(host, batch)
        return bool((hosts != self._host.index).any())

    def _packed(self, message: Any) -> Any:
        """An object is packed at once, so that the sender may go on to change it."""
        kind = self._message.type
        return codec.dumps(message) if kind.is_object else kind.checked(message, "the message")

    def _change(self, kind: int, source: int, target: int, weight: float) -> None:
        if not self.job.usage.changes_graph:
            raise RuntimeError(
                "the graph can be changed only by a plain call, such as v.remove(), in the program's code"
            )
        if not 0 <= target < self.partition.num_vertices:
            raise no_such_vertex(TO_END_AT, target, self.partition.num_vertices)
        self._changes.append((kind, source, target, weight))

    def _as_arrays(self, addressed: list[tuple[int, Any]]) -> PendingMessages:
        addresses = np.fromiter((address for address, _ in addressed), np.int64, len(addressed))
        dtype = object if isinstance(self._message.type, ArrayType) else self._message.type.dtype
        messages = np.fromiter((message for _, message in addressed), dtype, len(addressed))
        return PendingMessages(addresses, messages)

    def _incoming(self, received: list[Any]) -> Any:
        kind = self._arriving.type
        messages = [codec.loads(one) if kind.is_object else kind.checked(one, "the message") for one in received]
        if not isinstance(self._arriving, Combiner):
            if isinstance(kind, ArrayType):
                return (
                    [*map(_frozen, messages)]
                    if kind.is_ragged
                    else _frozen(np.array(messages, kind.dtype).reshape(-1, *kind.shape))
                )
            return messages if kind.is_object or kind.fields else np.array(messages, kind.dtype)
        held: list[Any] = []
        for message in messages:
            self._arriving.merge(held, message)
        return held[0] if held else self._arriving.empty.copy() if isinstance(kind, ArrayType) else self._arriving.empty


class _ReadOnlyColumn:
    """An object cannot be made read-only, so each look at one gets a copy."""

    def __init__(self, values: np.ndarray) -> None:
        self._values = values

    def __getitem__(self, number: int) -> Any:
        value = self._values[number]
        return copy.deepcopy(value) if self._values.dtype.hasobject else _frozen(value)


def _all_if_none(indices: np.ndarray | None) -> np.ndarray | slice:
    return slice(None) if indices is None else indices


def _frozen(value: Any) -> Any:
    return read_only(value) if isinstance(value, np.ndarray) else value
