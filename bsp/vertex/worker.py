"""The contract between the superstep loop and the two ways of running `compute`."""

import bisect
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from bsp.graph.partition import Partition
from bsp.vertex.commands import SuperstepCommand
from bsp.vertex.edges import ProgramEdges
from bsp.vertex.emitted import EmittedRows
from bsp.vertex.program import VertexProgram
from bsp.vertex.stats import HostStats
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
    """What a worker holds of one partition between two supersteps."""

    awake: np.ndarray
    pending: PendingMessages
    best: np.ndarray | None
    """In ordered work, the best message that each vertex has had."""
    finished: np.ndarray
    visited: np.ndarray
    """Whether each vertex has ever run."""
    last_step: str
    """The method that sent the pending messages."""


class Job(NamedTuple):
    """A program and what it runs on, at one peer."""

    program: VertexProgram
    partition: Partition
    usage: Usage
    out_edges: ProgramEdges
    in_edges: ProgramEdges | None
    state: dict[str, np.ndarray]
    """This partition's rows of the `host_state`."""
    host_state: dict[str, np.ndarray]
    unfilled: tuple[str, ...]
    """The fields whose declared values the worker is to write, as it comes to their vertices."""
    late_starts: dict[str, tuple[np.ndarray, np.ndarray]]
    """For some of those, the local indices of the vertices that start otherwise, and their values."""
    removed: np.ndarray
    """If the program may change the graph, whether each of the whole graph's vertices has been removed. A host's peers
    share it."""
    active: np.ndarray | None
    """The local indices of the vertices that run first, unless all do."""
    emitted: EmittedRows | None

    @property
    def room(self) -> float:
        """The bytes that the memory budget leaves this peer."""
        return max(self.partition.edges._storage.budget.room, 0)

    @property
    def removed_here(self) -> np.ndarray:
        return self.removed[self.partition.first : self.partition.first + self.partition.size]

    def at_vertex(self, index: int, superstep: int) -> str:
        return f"at vertex {self.partition.ids[index].as_py()!r} in superstep {superstep}"


def job_of(jobs: Sequence[Job], number: int) -> Job:
    """The one among a host's whose partition has this vertex."""
    return jobs[bisect.bisect(jobs, number, key=lambda job: job.partition.first) - 1]


class Worker(Protocol):
    """It runs all the partitions of one host."""

    def run(self, command: SuperstepCommand) -> HostStats:
        """Run one superstep, or as many as the command allows and concern no other host. Send those their messages."""

    def deliver(self, inbox: list[Any]) -> None:
        """After the barrier, give the vertices what the other hosts have sent."""

    def take_published(self) -> dict[str, np.ndarray]:
        """For each field, the rows that it has changed in the `Replica` since the last call, from the host's first."""

    def take_changes(self) -> np.ndarray:
        """The `changes.CHANGE` records that the vertices have asked for since the last call, in order of vertex."""

    def edges_changed(self) -> None:
        """The jobs' edges may now lie in other arrays."""

    def snapshots(self) -> list[Snapshot]:
        """What a checkpoint needs of each partition, besides its job's state."""

    def restore(self, saved: Sequence[Snapshot]) -> None:
        """Continue from `snapshots`."""

    def visited(self) -> np.ndarray:
        """The vertices that have run, counted from the host's first."""

    def fill_state(self) -> None:
        """Give the vertices that have not run the declared values of the `unfilled` fields."""
