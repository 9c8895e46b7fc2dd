"""How each value on the peers was made, so that it can be made again after they are lost.

A suspended coroutine cannot be saved, so recovery runs programs again. A program and its arguments are pickled once,
when it first runs, and the rebuilt value must have the checksum of the lost one.
"""

from collections.abc import Callable, Container, Generator
from dataclasses import dataclass, field
from typing import Any

Coordinator = Callable[[], Generator[Any, list[Any], None]]
"""The driver's side of a program. It yields once to begin, and then a reply to each list of reports."""


@dataclass(eq=False, repr=False)
class Lineage:
    launch: Any
    """The program and its arguments, as `Hosts.freeze` left them."""
    inputs: tuple["Lineage", ...]
    """The kept values among the arguments."""
    coordinator: Coordinator | None
    number: int
    """What the peers keep the value under. A value's inputs have lower numbers."""
    name: str
    """What messages call the value."""
    checksums: list[int | None] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class DistributedValue:
    """A value on each peer, which lives as long as this handle. As an argument, it gives each peer its own."""

    lineage: Lineage = field(repr=False)
    results: list[Any]


@dataclass
class LiveValues:
    """Which values the peers hold, by number, and which of them can be dropped."""

    present: set[int] = field(default_factory=set)
    wanted: set[int] = field(default_factory=set)
    """Those that still have a `DistributedValue` on the driver."""
    ended: list[int] = field(default_factory=list)
    """Runs that are over, and the values that those which were cut short may have left."""

    def take_garbage(self) -> set[int]:
        ended, self.ended = self.ended, []
        return {*ended, *(self.present - self.wanted)}


def missing(needed: tuple[Lineage, ...], present: Container[int]) -> list[Lineage]:
    """All that must be rebuilt to have `needed`, inputs first. Not recursive, as chains can be thousands long."""
    found: dict[int, Lineage] = {}
    unvisited = list(needed)
    while unvisited:
        lineage = unvisited.pop()
        if lineage.number not in present and lineage.number not in found:
            found[lineage.number] = lineage
            unvisited += lineage.inputs
    return [found[number] for number in sorted(found)]
