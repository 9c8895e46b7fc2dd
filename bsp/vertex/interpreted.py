"""Runs `compute` as plain Python, for debugging and for programs that Numba cannot compile.

It shares no message handling with the compiled worker, so that the tests can check that one against it.
Nor does it order any work, so that users can check a program's claim that the order does not matter.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from bsp.messages import no_such
from bsp.runtime import codec
from bsp.runtime.peer import Peer
from bsp.vertex.combiners import Combiner
from bsp.vertex.commands import SuperstepCommand
from bsp.vertex.faults import explained, no_such_vertex
from bsp.vertex.fields import FieldView
from bsp.vertex.program import Halting, overrides
from bsp.vertex.stats import PeerStats
from bsp.vertex.vertex import Vertex
from bsp.vertex.worker import Job, PendingMessages, Snapshot


class InterpretedWorker:
    def __init__(self, peer: Peer, job: Job) -> None:
        assert job.in_edges is not None
        self.job, self.partition, self.in_edges, self.weighted = job, job.partition, job.in_edges, job.weighted
        self._peer = peer
        self._message = job.program.message
        self._awake = set(range(job.partition.size))
        self._inbox: dict[int, list[Any]] = defaultdict(list)
        self._sent: list[tuple[int, Any]] = []

    def compute(self, command: SuperstepCommand) -> PeerStats:
        program = self.job.program
        self.superstep = command.superstep
        kinds = program.aggregators.fields
        aggregated = {name: [kinds[name].type.checked(value, name)] for name, value in command.aggregated.items()}
        self.aggregated = FieldView("aggregator", kinds, aggregated, writable=False)
        shared = {name: [value] for name, value in command.shared.items()}
        self.shared = FieldView("shared value", program.shared.fields, shared, writable=False)
        self._contributions: dict[str, list[Any]] = defaultdict(list)

        everyone = command.wake_all or program.halting is Halting.UNANIMOUS
        active = range(self.job.partition.size) if everyone else sorted(self._awake | self._inbox.keys())
        self._awake, index = set(), 0
        with explained(lambda: self.job.at_vertex(index, command.superstep), self._message.place):
            for index in active:
                messages = self._inbox.pop(index, [])
                state = FieldView("state field", program.state.fields, self.job.state, index)
                vertex = Vertex(self, index, bool(messages), state)
                program.compute(vertex, self._incoming(messages))
                if not vertex._voted:
                    self._awake.add(index)
        contributions = {name: held[0] for name, held in self._contributions.items()}
        return PeerStats(len(active), len(active) - len(self._awake), len(self._sent), contributions)

    def send(self, target: int, message: Any) -> None:
        if not 0 <= target < self.job.partition.num_vertices:
            raise no_such_vertex(target, self.job.partition.num_vertices)
        kind = self._message.type
        # An object is packed at once, so that the sender may go on to change it.
        self._sent.append((target, codec.dumps(message) if kind.is_object else kind.checked(message, "the message")))

    def send_along(self, targets: np.ndarray, weights: np.ndarray, message: Any) -> None:
        program = self.job.program
        message, has_hook = self._message.type.checked(message, "the message"), overrides(program, "along_edge")
        for target, weight in zip(targets.tolist(), weights.tolist(), strict=True):
            self.send(target, program.along_edge(message, weight) if has_hook else message)

    def aggregate(self, name: str, value: Any) -> None:
        combiners = self.job.program.aggregators.combiners
        if name not in combiners:
            raise NameError(no_such("aggregator", name, combiners))
        combiners[name].merge(self._contributions[name], combiners[name].type.checked(value, f"aggregator {name!r}"))

    def send_messages(self) -> set[int]:
        sent, self._sent = self._sent, []
        targets, messages = self._as_arrays(sent)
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
        self.deliver([saved.pending])

    def _as_arrays(self, addressed: list[tuple[int, Any]]) -> PendingMessages:
        addresses = np.fromiter((address for address, _ in addressed), np.int64, len(addressed))
        messages = np.fromiter((message for _, message in addressed), self._message.type.dtype, len(addressed))
        return PendingMessages(addresses, messages)

    def _incoming(self, received: list[Any]) -> Any:
        kind = self._message.type
        messages = [codec.loads(one) if kind.is_object else kind.checked(one, "the message") for one in received]
        if not isinstance(self._message, Combiner):
            return messages if kind.is_object or kind.fields else np.array(messages, kind.dtype)
        held: list[Any] = []
        for message in messages:
            self._message.merge(held, message)
        return held[0] if held else self._message.empty
