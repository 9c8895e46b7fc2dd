"""A pattern, and what it asks of each pair of vertices."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import bsp

MAX_VERTICES = 64
"""A set of pattern vertices is one machine word."""
BITS = np.int64(1) << np.arange(MAX_VERTICES)

# Two vertices are in one of four states, numbered as the direction bits of `simple_edges`. A *relation* is the set of
# states that a pattern accepts for a pair, with a bit for each.
APART, ONLY_OUT, ONLY_IN, BOTH_WAYS = 1, 2, 4, 8
FORWARD, BACKWARD = ONLY_OUT | BOTH_WAYS, ONLY_IN | BOTH_WAYS
JOINED = FORWARD | BACKWARD
ANY = JOINED | APART


class Edge(NamedTuple):
    source: int
    target: int
    directed: bool
    forbidden: bool = False
    name: str | None = None


@dataclass(frozen=True)
class Pattern:
    """A small connected graph to look for. Its vertices are positions in `names` and `labels`."""

    names: tuple[str | None, ...]
    labels: tuple[str | None, ...]
    edges: tuple[Edge, ...]

    def __post_init__(self) -> None:
        require_size(len(self))
        relations = self.relations()
        if (relations == 0).any():
            u, w = np.argwhere(relations == 0)[0]
            raise bsp.InputError(
                f"the pattern both demands and forbids an edge of ({self.name(u)}) and ({self.name(w)})"
            )
        joined, reached = adjacency(relations), np.arange(len(self)) == 0
        for _ in self.names:
            reached |= joined @ reached
        if not reached.all():
            u = int(reached.argmin())
            raise bsp.InputError(
                f"the pattern is disconnected: no edges lead from ({self.name(0)}) to ({self.name(u)})"
            )

    def __len__(self) -> int:
        return len(self.names)

    def name(self, vertex: int | np.integer) -> str:
        """An anonymous vertex goes by its position, from 1."""
        return self.names[vertex] or f"#{vertex + 1}"

    def relations(self, undirected: bool = False, induced: bool = False) -> np.ndarray:
        """The relation of each vertex to each other. On the diagonal, `JOINED` asks for a loop and `APART` for none."""
        relations = np.full((len(self), len(self)), ANY)
        for source, target, directed, forbidden, _ in self.edges:
            forward, backward = (
                (FORWARD, BACKWARD) if directed and not undirected and source != target else (JOINED, JOINED)
            )
            relations[source, target] &= ~forward if forbidden else forward
            relations[target, source] &= ~backward if forbidden else backward
        if induced:
            relations[relations & APART != 0] = APART
            relations[relations == FORWARD] = ONLY_OUT
            relations[relations == BACKWARD] = ONLY_IN
        return relations


def adjacency(relations: np.ndarray) -> np.ndarray:
    """Which pairs of different vertices must be joined."""
    return (relations & APART == 0) & ~np.eye(len(relations), dtype=bool)


def as_masks(members: np.ndarray) -> np.ndarray:
    """Rows with a truth value for each pattern vertex, as a word each."""
    return members @ BITS[: members.shape[-1]]


def require_size(vertices: int) -> None:
    if not vertices:
        raise bsp.InputError("the pattern is empty")
    if vertices > MAX_VERTICES:
        raise bsp.InputError(f"the pattern has {vertices:,} vertices; the most is {MAX_VERTICES}")
