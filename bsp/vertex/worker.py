"""The contract between the superstep loop and the two ways of running `compute`."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from bsp.graph.partition import Partition
from bsp.vertex.commands import SuperstepCommand
from bsp.vertex.edges import ProgramEdges
from bsp.vertex.program import VertexProgram
from bsp.vertex.stats import PeerStats
from bsp.vertex.usage import Usage


class PendingMessages(NamedTuple):
    """Messages that wait for the next superstep, each with the local index of its receiver."""

    indices: np.ndarray
    messages: np.ndarray
    items: np.ndarray | None = None
    """Of compiled arrays without a combiner. A message then has a `start` and a `length` among these."""

    @classmethod
    def joined(cls, parts: Sequence["PendingMessages"]) -> "PendingMessages":
        indices, messages, items = zip(*parts, strict=True)
        together = np.concatenate(messages, dtype=messages[0].dtype)  # or a record would lose its padding
        if items[0] is None:
            return cls(np.concatenate(indices), together)
        together["start"] += np.repeat(np.cumsum([0, *map(len, items[:-1])]), list(map(len, messages)))
        return cls(np.concatenate(indices), together, np.concatenate(items))


class Snapshot(NamedTuple):
    """What a worker holds between two supersteps."""

    awake: np.ndarray
    pending: PendingMessages
    best: np.ndarray | None = None
    """In ordered work, the best message that each vertex has had."""


class Job(NamedTuple):
    """A program and what it runs on, at one peer."""

    program: VertexProgram
    partition: Partition
    usage: Usage
    out_edges: ProgramEdges
    in_edges: ProgramEdges | None
    state: dict[str, np.ndarray]
    removed: np.ndarray
    """If the program may change the graph, whether each of the whole graph's vertices has been removed."""

    @property
    def room(self) -> float:
        """The bytes that the memory budget leaves this peer."""
        return max(self.partition.edges._storage.budget.room, 0)

    @property
    def removed_here(self) -> np.ndarray:
        return self.removed[self.partition.first : self.partition.first + self.partition.size]

    def at_vertex(self, index: int, superstep: int) -> str:
        return f"at vertex {self.partition.ids[index].as_py()!r} in superstep {superstep}"


class Worker(Protocol):
    paths: list[str]
    """The ways in which the latest superstep's messages were sent, as in `Superstep.delivery`."""

    def compute(self, command: SuperstepCommand) -> PeerStats:
        """Run the active vertices, which consumes their messages."""

    def send_messages(self) -> set[int]:
        """Pass the messages that those vertices sent to the peers that own their targets. Returns those peers."""

    def deliver(self, inbox: list[tuple]) -> None:
        """After the barrier, put the other peers' messages and this one's own in the vertices' inboxes."""

    def snapshot(self) -> Snapshot:
        """What a checkpoint needs besides the job's state."""

    def restore(self, saved: Snapshot) -> None:
        """Continue from a `snapshot`."""


class ChangingWorker(Worker, Protocol):
    """One that can run a program which changes the graph."""

    def take_changes(self) -> np.ndarray:
        """The `changes.CHANGE` records that the vertices have asked for since the last call."""

    def edges_changed(self) -> None:
        """The job's edges may now lie in other arrays."""
