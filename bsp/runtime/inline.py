"""Peers that take turns in the calling process."""

from collections.abc import Iterable
from typing import Any

from bsp.runtime.host import Host, Launch, Step
from bsp.runtime.parcel import Parcel


class InlineHosts:
    alive = True

    def __init__(self, count: int) -> None:
        self._hosts = [Host(index, count) for index in range(count)]

    def freeze(self, launch: Launch) -> Launch:
        return launch

    def start(self, run: int, frozen: Launch) -> dict[int, Step]:
        return {index: _detached(host.start(run, frozen)) for index, host in enumerate(self._hosts)}

    def resume(self, run: int, deliveries: dict[int, tuple[list[Any], Parcel | None]]) -> dict[int, Step]:
        return {index: _detached(self._hosts[index].resume(run, *delivery)) for index, delivery in deliveries.items()}

    def export(self, number: int) -> list[Any]:
        return [host.kept(number) for host in self._hosts]

    def forget(self, numbers: Iterable[int]) -> None:
        for host in self._hosts:
            host.forget(list(numbers))

    def close(self) -> None:
        self._hosts.clear()


def _detached(step: Step) -> Step:
    """Copy what is sent, as the object store would: the sender runs on before the receiver has read it."""
    for parcel in step.outbox.values():
        parcel.buffers = [buffer.copy() for buffer in parcel.buffers]
    return step
