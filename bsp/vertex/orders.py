"""What passes between the driver and the peers at each superstep's barrier."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Order(NamedTuple):
    """The driver's word to start a superstep."""

    superstep: int
    aggregated: dict[str, Any]
    shared: dict[str, Any]
    wake_all: bool = False
    save_to: str | None = None
    """A checkpoint to write first."""
    run_ahead: int = 0
    """How many further supersteps the peer may run without a barrier, as no other has work."""


class Tally(NamedTuple):
    """One peer's account of a superstep."""

    active: int
    voted: int
    messages: int
    contributions: dict[str, Any]
    """The partial value of each aggregator that a vertex here contributed to."""
    lead_in: Sequence[int] = ()
    """If the peer ran ahead: `active`, `voted` and `messages` of each superstep before this one."""
    bytes: int = 0
    seconds: float = 0.0
    """For the lead-in too."""
