"""Runs `compute` as plain Python, for debugging and for programs that Numba cannot compile.

It shares no message handling with the compiled worker, so that the tests can check that one against it.
Nor does it order any work, so that users can check a program's claim that the order does not matter.
"""

import copy
import math
from collections import defaultdict
from typing import Any

import numpy as np

from bsp.graph.arrays import read_only
from bsp.messages import no_such
from bsp.runtime import codec
from bsp.runtime.peer import Peer
from bsp.vertex import changes
from bsp.vertex.combiners import Combiner
from bsp.vertex.commands import SuperstepCommand
from bsp.vertex.edges import ProgramEdges
from bsp.vertex.faults import explained, no_such_vertex
from bsp.vertex.fields import FieldView
from bsp.vertex.program import Halting, overrides, takes_edge
from bsp.vertex.stats import PeerStats
from bsp.vertex.values import ArrayType
from bsp.vertex.vertex import EdgeView, Vertex
from bsp.vertex.worker import Job, PendingMessages, Snapshot

_MESSAGE_BYTES = 160
"""As Python objects, at the sender and at the receiver."""


class InterpretedWorker:
    def __init__(self, peer: Peer, job: Job) -> None:
        assert job.in_edges is not None
        self.job, self.partition, self.out_edges, self.in_edges = job, job.partition, job.out_edges, job.in_edges
        self._peer = peer
        self._message = job.program.message
        self._awake = set(range(job.partition.size))
        self._inbox: dict[int, list[Any]] = defaultdict(list)
        self._sent: list[tuple[int, Any]] = []
        self._announced = 1000
        self._takes_edge = takes_edge(job.program)
        self._crossings: list[tuple[int, tuple[Any, ...]]] = []
        """Messages that wait for `compute` to return, as it may yet write the edge state that `along_edge` reads."""
        self._changes: list[tuple[int, int, int, float]] = []

    def compute(self, command: SuperstepCommand) -> PeerStats:
        program = self.job.program
        self.superstep = command.superstep
        kinds = program.aggregators.fields
        aggregated = {
            name: [_frozen(kinds[name].type.checked(value, name))] for name, value in command.aggregated.items()
        }
        self.aggregated = FieldView("aggregator", kinds, aggregated, writable=False)
        shared = {name: [value] for name, value in command.shared.items()}
        self.shared = FieldView("shared value", program.shared.fields, shared, writable=False)
        self._contributions: dict[str, list[Any]] = defaultdict(list)

        everyone = command.wake_all or program.halting is Halting.UNANIMOUS
        active = range(self.job.partition.size) if everyone else sorted(self._awake | self._inbox.keys())
        if len(removed := self.job.removed_here):
            self._inbox = defaultdict(list, {index: got for index, got in self._inbox.items() if not removed[index]})
            active = [index for index in active if not removed[index]]
        self._awake, index = set(), 0
        with explained(lambda: self.job.at_vertex(index, command.superstep), self._message.place):
            for index in active:
                messages = self._inbox.pop(index, [])
                state = FieldView("state field", program.state.fields, self.job.state, index)
                vertex = Vertex(self, index, bool(messages), state)
                program.compute(vertex, self._incoming(messages))
                for position, arguments in self._crossings:
                    self._sent[position] = self._sent[position][0], self._packed(program.along_edge(*arguments))
                self._crossings.clear()
                if len(self._sent) > self._announced:
                    self._announced = len(self._sent) * 5 // 4 + 1000
                    self.partition.require_memory(_MESSAGE_BYTES * self._announced, "the interpreted messages")
                if not vertex._voted:
                    self._awake.add(index)
        contributions = {name: held[0] for name, held in self._contributions.items()}
        return PeerStats(len(active), len(active) - len(self._awake), len(self._sent), contributions)

    def send(self, target: int, message: Any) -> None:
        if not 0 <= target < self.job.partition.num_vertices:
            raise no_such_vertex(target, self.job.partition.num_vertices)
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

    def send_messages(self) -> set[int]:
        sent, self._sent = self._sent, []
        self.paths = ["interpreted"] if sent else []
        targets, messages, _ = self._as_arrays(sent)
        owners = self.job.partition.owner(targets)
        for owner in (receivers := set(owners.tolist())):
            rows = owners == owner
            self._peer.send(owner, (targets[rows] - self.job.partition.bounds[owner], messages[rows]))
        return receivers

    def deliver(self, inbox: list[tuple]) -> None:
        for indices, messages in inbox:
            for index, message in zip(indices.tolist(), messages.tolist(), strict=True):
                self._inbox[index].append(message)

    def snapshot(self) -> Snapshot:
        waiting = [(index, message) for index, messages in self._inbox.items() for message in messages]
        return Snapshot(np.isin(np.arange(self.job.partition.size), list(self._awake)), self._as_arrays(waiting))

    def restore(self, saved: Snapshot) -> None:
        self._awake = set(np.flatnonzero(saved.awake).tolist())
        self.deliver([saved.pending[:2]])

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
            raise changes.no_such_end(target, self.partition.num_vertices)
        self._changes.append((kind, source, target, weight))

    def _as_arrays(self, addressed: list[tuple[int, Any]]) -> PendingMessages:
        addresses = np.fromiter((address for address, _ in addressed), np.int64, len(addressed))
        dtype = object if isinstance(self._message.type, ArrayType) else self._message.type.dtype
        messages = np.fromiter((message for _, message in addressed), dtype, len(addressed))
        return PendingMessages(addresses, messages)

    def _incoming(self, received: list[Any]) -> Any:
        kind = self._message.type
        messages = [codec.loads(one) if kind.is_object else kind.checked(one, "the message") for one in received]
        if not isinstance(self._message, Combiner):
            if isinstance(kind, ArrayType):
                return (
                    [*map(_frozen, messages)]
                    if kind.is_ragged
                    else _frozen(np.array(messages, kind.dtype).reshape(-1, *kind.shape))
                )
            return messages if kind.is_object or kind.fields else np.array(messages, kind.dtype)
        held: list[Any] = []
        for message in messages:
            self._message.merge(held, message)
        return held[0] if held else self._message.empty.copy() if isinstance(kind, ArrayType) else self._message.empty


def _frozen(value: Any) -> Any:
    return read_only(value) if isinstance(value, np.ndarray) else value
