"""What happened in a superstep: as each peer reports it, and as the user sees it in a result's `history`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class StepCounts(NamedTuple):
    active: int
    voted: int
    messages: int


class PeerStats(NamedTuple):
    """One peer's report at a barrier. The counts are as in `Superstep`."""

    active: int
    voted: int
    messages: int
    contributions: dict[str, Any]
    """The partial value of each aggregator that a vertex here contributed to."""
    earlier_steps: Sequence[Sequence[int]] = ()
    """The `StepCounts` of the supersteps that this peer ran before this one without a barrier."""
    bytes: int = 0
    seconds: float = 0.0
    """Since the last barrier."""
    busy_peers: Sequence[int] = ()
    """Those that this peer knows to have work in the next superstep."""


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
