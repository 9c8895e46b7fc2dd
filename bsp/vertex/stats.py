"""What happened in a superstep: as each peer reports it, and as the user sees it in a result's `history`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class StepCounts(NamedTuple):
    """The counts of several supersteps. They are columns, because there may be millions of supersteps in a run."""

    active: Sequence[int] = ()
    voted: Sequence[int] = ()
    messages: Sequence[int] = ()


class PeerStats(NamedTuple):
    """One peer's report at a barrier. The counts are as in `Superstep`."""

    active: int
    voted: int
    messages: int
    contributions: dict[str, Any]
    """The partial value of each aggregator that a vertex here contributed to."""
    earlier_steps: Sequence[Sequence[int]] = StepCounts()
    """The `StepCounts` of the supersteps that this peer ran before this one without a barrier."""
    backlog: Sequence[Any] = ()
    """In ordered work, the `Backlog` that is left."""
    paths: Sequence[str] = ()
    """How its messages were delivered."""
    bytes: int = 0
    seconds: float = 0.0
    """Since the last barrier."""
    busy_peers: Sequence[int] = ()
    """Those that this peer knows to have work in the next superstep."""

    @property
    def supersteps(self) -> int:
        return len(self.earlier_steps[0]) + 1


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
    """Bytes sent between partitions."""
    seconds: float
    partition_seconds: list[float]
    aggregated: dict[str, Any]
    done: float | None = None
    """The fraction of the run that is finished, if a peer program reports it."""
    delivery: tuple[str, ...] = ()
    """The ways in which any peer delivered a vertex program's messages: `push`, `pull`, `gather`, `outbox`, `ordered`
    or `interpreted`; or `local`, for a superstep that one peer ran without a barrier."""
