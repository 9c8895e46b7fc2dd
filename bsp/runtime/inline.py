"""One host with all the peers, in the calling process."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from bsp.runtime.host import Host, HostLayout, Launch, PeerStop
from bsp.runtime.machine import usable_cpus
from bsp.runtime.payload import Payload

MOST_DEFAULT_PARTITIONS = 32
"""Each peer's Python between its kernels holds the GIL."""


def cpu_count() -> int:
    return min(usable_cpus(), MOST_DEFAULT_PARTITIONS)


class InlineHosts:
    alive, count = True, 1

    def __init__(self, count: int, threads: int) -> None:
        self._host = Host(HostLayout([0, count]), 0, threads)

    def freeze(self, launch: Launch) -> Launch:
        return launch

    def start(self, run: int, frozen: Launch) -> dict[int, PeerStop]:
        return self._host.start(run, itertools.repeat(frozen))[0]

    def resume(self, run: int, replies: Mapping[int, Payload]) -> dict[int, PeerStop]:
        return self._host.resume(run, [], replies)[0]

    def export(self, number: int) -> list[Any]:
        return [self._host.kept[number][index] for index in self._host.peers]

    def forget(self, numbers: Iterable[int]) -> None:
        self._host.forget(numbers)

    def close(self) -> None:
        self._host.close()
