"""What happened in a superstep: as each host reports it, and as the user sees it in a result's `history`."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

PUSH, BINS, PULL, TILES, INTERPRETED = 1, 2, 4, 8, 16
"""The ways of delivery, as flags."""
_WAYS = {"bins": BINS, "interpreted": INTERPRETED, "pull": PULL, "push": PUSH, "tiles": TILES}


@functools.cache
def names_of_ways(flags: int) -> tuple[str, ...]:
    return tuple(name for name, flag in _WAYS.items() if flags & flag)


class StepCounts(NamedTuple):
    """One host's share of a `Superstep`."""

    active: int = 0
    voted: int = 0
    messages: int = 0
    ways: int = 0
    nanoseconds: int = 0


class HostStats(NamedTuple):
    """One host's report at a barrier."""

    steps: Sequence[Sequence[int]]
    """The `StepCounts` of each superstep since the last one. Only a host that has the whole graph runs several."""
    contributions: Sequence[dict[str, Any]]
    """For each of those, if there are aggregators, the partial value of each that a vertex here contributed to."""
    has_pending: bool
    """Whether a vertex here has a message. What other hosts have just sent is not yet known."""
    has_finished: bool
    """Whether a vertex here is finished, so that a message from another host may be dropped."""
    backlog: Sequence[Any] = ()
    """In ordered work, the `Backlog` that is left."""
    has_sent: bool = False
    """Whether it has sent a message to another host's vertex."""
    bytes: int = 0


@dataclass(frozen=True, slots=True)
class Superstep:
    """What happened in one superstep."""

    superstep: int
    active: int
    """Vertices that ran."""
    voted: int
    """Those of them that voted to halt."""
    messages: int
    """Messages sent, before combining."""
    bytes: int
    """Bytes sent between hosts; for a peer program, between partitions."""
    seconds: float
    partition_seconds: list[float]
    """In a vertex program a host's threads share its partitions, so each has its host's time."""
    aggregated: dict[str, Any]
    done: float | None = None
    """The fraction of the run that is finished, if the program reports it."""
    delivery: tuple[str, ...] = ()
    """The ways in which any host delivered a vertex program's messages: `push`, `bins`, `pull`, `tiles` or
    `interpreted`."""
