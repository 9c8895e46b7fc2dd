"""Several hosts in the tests' own process, so that a property test can cross between hosts without Ray."""

import itertools
from collections import defaultdict

from bsp.runtime.host import Host, HostLayout
from bsp.runtime.inline import InlineHosts
from bsp.runtime.payload import Payload


class OnHosts(int):
    """A partition count for an inline graph, which also says how many each host has."""

    def __new__(cls, *sizes):
        count = super().__new__(cls, sum(sizes))
        count.sizes = sizes
        return count

    def __getnewargs__(self):
        return self.sizes

    def __repr__(self):
        return f"OnHosts{self.sizes}"


def start(count, threads):
    """In place of `InlineHosts`, which `conftest` arranges."""
    return LocalHosts(count.sizes, threads) if isinstance(count, OnHosts) else InlineHosts(count, threads)


class LocalHosts:
    alive = True

    def __init__(self, sizes, threads):
        layout = HostLayout([0, *itertools.accumulate(sizes)])
        self.hosts = [Host(layout, number, threads) for number in range(len(sizes))]
        self.count = len(sizes)
        self.batch_bytes = []
        """For each batch that has crossed."""
        self._waiting = {}

    def freeze(self, launch):
        return launch

    def start(self, run, frozen):
        return self._routed(run, {host.number: host.start(run, itertools.repeat(frozen)) for host in self.hosts})

    def resume(self, run, replies):
        waiting = self._waiting.pop(run).items()
        return self._routed(run, {at: self.hosts[at].resume(run, arrived, replies) for at, arrived in waiting})

    def _routed(self, run, outcomes):
        stops, waiting = {}, defaultdict(list)
        for number, (own_stops, batches) in outcomes.items():
            stops |= own_stops
            if run in self.hosts[number]._runs:
                waiting[number] += []
            for to, batch in batches.items():
                self.batch_bytes.append(sum(item.payload.nbytes for item in batch))
                for item in batch:
                    copy = Payload(item.payload.messages, [buffer.copy() for buffer in item.payload.buffers])
                    waiting[to].append(item._replace(payload=copy))
        self._waiting[run] = waiting
        return stops

    def forget(self, numbers):
        self._waiting = {run: waiting for run, waiting in self._waiting.items() if run not in numbers}
        for host in self.hosts:
            host.forget(numbers)

    def close(self):
        for host in self.hosts:
            host.close()
