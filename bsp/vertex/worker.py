"""The contract between the superstep loop and the two ways of running `compute`."""

from typing import NamedTuple, Protocol

import numpy as np

from bsp.graph.adjacency import Adjacency
from bsp.graph.partition import Partition
from bsp.vertex.commands import SuperstepCommand
from bsp.vertex.program import VertexProgram
from bsp.vertex.stats import PeerStats


class PendingMessages(NamedTuple):
    """Messages that wait for the next superstep, each with the local index of its receiver."""

    indices: np.ndarray
    messages: np.ndarray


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
    in_edges: Adjacency | None
    weighted: bool
    state: dict[str, np.ndarray]

    def at_vertex(self, index: int, superstep: int) -> str:
        return f"at vertex {self.partition.ids[index].as_py()!r} in superstep {superstep}"


class Worker(Protocol):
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
