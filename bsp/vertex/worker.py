"""The contract between the superstep loop and the two ways of running `compute`."""

from typing import NamedTuple, Protocol

import numpy as np

from bsp.graph.adjacency import Adjacency
from bsp.graph.partition import Partition
from bsp.vertex.orders import Order, Tally
from bsp.vertex.program import VertexProgram

Mail = tuple[np.ndarray, np.ndarray]
"""Local vertex indices, and a message for each."""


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
    def compute(self, order: Order) -> Tally:
        """Run the active vertices, which consumes their messages."""

    def post(self) -> set[int]:
        """Send what they sent, and return the peers that it is for."""

    def deliver(self, inbox: list[tuple]) -> None:
        """Take in what the peers posted, after the barrier."""

    def snapshot(self) -> tuple[np.ndarray, Mail]:
        """Which vertices are awake, and the messages that wait for the next superstep."""

    def restore(self, awake: np.ndarray, mail: Mail) -> None: ...
