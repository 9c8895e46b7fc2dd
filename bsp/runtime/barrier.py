"""The BSP loop on the driver: let every peer run to its next barrier, answer those that ask, and repeat."""

from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from bsp.runtime.host import FINISHED, Launch, PeerMetrics, PeerStop
from bsp.runtime.payload import Payload

Observer = Callable[[list[PeerMetrics]], None]


class Hosts(Protocol):
    """All of a group's hosts, as the driver sees them: `InlineHosts` or `RayHosts`."""

    alive: bool
    count: int

    def freeze(self, launch: Launch) -> Any: ...
    def start(self, run: int, frozen: Any) -> dict[int, PeerStop]: ...
    def resume(self, run: int, replies: Mapping[int, Payload]) -> dict[int, PeerStop]: ...
    def export(self, number: int) -> list[Any]: ...
    def forget(self, numbers: Collection[int]) -> None: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Scatter:
    """A reply with a value for each peer. Any other reply goes to all of them."""

    values: Sequence[Any]


def run_barriers(
    hosts: Hosts, count: int, run: int, frozen: Any, observe: Observer
) -> Generator[list[Any], Any, list[Any]]:
    """Run a program on all peers. Yields their reports when they consult, takes a reply, and returns the results."""
    results: list[Any] = [None] * count
    stops = hosts.start(run, frozen)
    while True:
        reports = {index: stop.report.open()[0] for index, stop in stops.items() if stop.report}
        for index in [index for index, stop in stops.items() if stop.status == FINISHED]:
            results[index] = reports.pop(index)
            del stops[index]
        if not stops:
            return results
        observe([stops[index].metrics if index in stops else PeerMetrics() for index in range(count)])
        replies = _replies((yield [reports.get(index) for index in range(count)]), count) if reports else []
        stops = hosts.resume(run, dict(enumerate(replies)))


def _replies(reply: Any, count: int) -> list[Payload]:
    return list(map(Payload.of, reply.values)) if isinstance(reply, Scatter) else [Payload.of(reply)] * count
