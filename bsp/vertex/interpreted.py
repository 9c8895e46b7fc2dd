"""Runs `compute` as plain Python. It shares no message handling with the compiled engine, and is its oracle."""

import operator
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from bsp.jit.declarations import no_such
from bsp.runtime import codec
from bsp.vertex import chance
from bsp.vertex.combiners import Combiner
from bsp.vertex.faults import explained, no_such_vertex
from bsp.vertex.fields import Fields
from bsp.vertex.orders import Order, Tally
from bsp.vertex.program import Halting, overrides

if TYPE_CHECKING:
    from bsp.graph.adjacency import Adjacency
    from bsp.runtime.peer import Peer
    from bsp.vertex.worker import Job, Mail


class Vertex:
    """The vertex that `compute` runs on. Compiled code gets a handle with the same attributes."""

    __slots__ = (
        *("_index", "_worker", "_voted"),
        *("number", "superstep", "num_vertices", "has_messages", "state", "aggregated", "shared"),
    )

    def __init__(self, worker: "InterpretedWorker", index: int, has_messages: bool) -> None:
        self._worker, self._index, self._voted = worker, index, False
        job = worker.job
        self.number: int = job.partition.first + index
        """The position of this vertex's id among all ids, in sorted order."""
        self.superstep: int = worker.superstep
        """Counted from 0."""
        self.num_vertices: int = job.partition.num_vertices
        self.has_messages = has_messages
        """Whether anything was sent here. No message is not the same as a sum of 0."""
        self.state: Any = Fields("state field", job.program.state.fields, job.state, index)
        self.aggregated: Any = worker.aggregated
        """The aggregators, as the last superstep left them."""
        self.shared: Any = worker.shared
        """The values that the master step set."""

    @property
    def out_degree(self) -> int:
        return len(self.out_neighbors)

    @property
    def in_degree(self) -> int:
        return len(self.in_neighbors)

    @property
    def weighted_degree(self) -> float:
        """The sum of `out_weights`."""
        return float(self.out_weights.sum())

    @property
    def out_neighbors(self) -> np.ndarray:
        """The number of each out-edge's target, in input order."""
        return self._neighbors(self._worker.job.partition.edges)

    @property
    def in_neighbors(self) -> np.ndarray:
        return self._neighbors(self._worker.in_edges)

    @property
    def out_weights(self) -> np.ndarray:
        """The weight of each out-edge; 1 in a graph without weights."""
        return self._weights(self._worker.job.partition.edges)

    @property
    def in_weights(self) -> np.ndarray:
        return self._weights(self._worker.in_edges)

    def send(self, target: int, message: Any) -> None:
        """Send to the vertex with this number, neighbour or not."""
        self._worker.send(operator.index(target), message)

    def send_to_neighbors(self, message: Any) -> None:
        """Send along each out-edge, through the program's `along_edge`."""
        self._worker.send_along(self.out_neighbors, self.out_weights, message)

    def send_to_in_neighbors(self, message: Any) -> None:
        """Send backwards along each in-edge."""
        self._worker.send_along(self.in_neighbors, self.in_weights, message)

    def send_to_all_neighbors(self, message: Any) -> None:
        """Send along each out-edge and each in-edge."""
        self.send_to_neighbors(message)
        self.send_to_in_neighbors(message)

    def vote_to_halt(self) -> None:
        self._voted = True

    def aggregate(self, name: str, value: Any) -> None:
        """Contribute to an aggregator. In compiled code, `name` must be a constant."""
        self._worker.aggregate(name, value)

    def random(self, seed: int, draw: int = 0) -> float:
        """A number in [0, 1) that depends only on `seed`, the superstep, this vertex and `draw`."""
        with np.errstate(over="ignore"):
            return chance.uniform(seed, self.superstep, self.number, draw)

    def _neighbors(self, edges: "Adjacency") -> np.ndarray:
        return edges.targets[edges.offsets[self._index] : edges.offsets[self._index + 1]]

    def _weights(self, edges: "Adjacency") -> np.ndarray:
        start, stop = edges.offsets[self._index : self._index + 2]
        return (
            edges.weights[start:stop]
            if self._worker.job.weighted and edges.weights is not None
            else np.ones(stop - start)
        )


class InterpretedWorker:
    def __init__(self, peer: "Peer", job: "Job") -> None:
        assert job.in_edges is not None
        self.job, self.in_edges = job, job.in_edges
        self._peer = peer
        self._message = job.program.message
        self._awake = set(range(job.partition.size))
        self._inbox: dict[int, list[Any]] = defaultdict(list)
        self._sent: list[tuple[int, Any]] = []

    def compute(self, order: Order) -> Tally:
        program = self.job.program
        self.superstep = order.superstep
        kinds = program.aggregators.fields
        aggregated = {name: [kinds[name].type.checked(value, name)] for name, value in order.aggregated.items()}
        self.aggregated = Fields("aggregator", kinds, aggregated, writable=False)
        shared = {name: [value] for name, value in order.shared.items()}
        self.shared = Fields("shared value", program.shared.fields, shared, writable=False)
        self._contributions: dict[str, list[Any]] = defaultdict(list)

        everyone = order.wake_all or program.halting is Halting.UNANIMOUS
        active = range(self.job.partition.size) if everyone else sorted(self._awake | self._inbox.keys())
        self._awake, index = set(), 0
        with explained(lambda: self.job.at_vertex(index, order.superstep), self._message.place):
            for index in active:
                messages = self._inbox.pop(index, [])
                vertex = Vertex(self, index, bool(messages))
                program.compute(vertex, self._incoming(messages))
                if not vertex._voted:
                    self._awake.add(index)
        contributions = {name: held[0] for name, held in self._contributions.items()}
        return Tally(len(active), len(active) - len(self._awake), len(self._sent), contributions)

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

    def post(self) -> set[int]:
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

    def snapshot(self) -> tuple[np.ndarray, "Mail"]:
        waiting = [(index, message) for index, messages in self._inbox.items() for message in messages]
        return np.isin(np.arange(self.job.partition.size), list(self._awake)), self._as_arrays(waiting)

    def restore(self, awake: np.ndarray, mail: "Mail") -> None:
        self._awake = set(np.flatnonzero(awake).tolist())
        self.deliver([mail])

    def _as_arrays(self, addressed: list[tuple[int, Any]]) -> "Mail":
        addresses = np.fromiter((address for address, _ in addressed), np.int64, len(addressed))
        return addresses, np.fromiter((message for _, message in addressed), self._message.type.dtype, len(addressed))

    def _incoming(self, received: list[Any]) -> Any:
        kind = self._message.type
        messages = [codec.loads(one) if kind.is_object else kind.checked(one, "the message") for one in received]
        if not isinstance(self._message, Combiner):
            return messages if kind.is_object or kind.fields else np.array(messages, kind.dtype)
        held: list[Any] = []
        for message in messages:
            self._message.merge(held, message)
        return held[0] if held else self._message.empty
