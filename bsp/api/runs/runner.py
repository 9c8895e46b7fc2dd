"""Runs peer programs on a loaded graph. `Graph` and `Result` both work through this."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from bsp.api.runs import checksums, programs
from bsp.api.runs.context import GraphContext
from bsp.api.runs.programs import Call
from bsp.errors import BspError
from bsp.runtime.group import CLOSED
from bsp.runtime.host import PeerMetrics
from bsp.runtime.lineage import Coordinator, DistributedValue
from bsp.vertex.stats import Superstep


class Runner:
    def __init__(self, context: GraphContext, data: DistributedValue) -> None:
        self.context, self.group, self.inputs = context, context.group, context.inputs
        self.progress = context.options.progress
        self._data: DistributedValue | None = data

    @property
    def data(self) -> DistributedValue:
        """Each peer's `PartitionData`."""
        if self._data is None:
            raise BspError(CLOSED)
        return self._data

    @property
    def closed(self) -> bool:
        return self._data is None or self.group.closed

    def close(self) -> None:
        self._data = None

    def run(self, call: Call, tables: Sequence[DistributedValue] = (), is_brief: bool = False) -> list[Any]:
        """What the program returns on each peer. `tables` are those that its `ColumnAt` arguments refer to."""
        return self.group.run(programs.returning, call, self.data, *tables, is_brief=is_brief)

    def keep(self, program: Callable[..., Any], *arguments: Any, **options: Any) -> DistributedValue:
        """Run a program that makes a table on each peer, and keep the tables there."""
        return self.group.keep(programs.charged, program, *arguments, checksum=checksums.of_rows, **options)

    def keep_per_vertex(
        self,
        call: Call,
        tables: Sequence[DistributedValue] = (),
        coordinator: Coordinator | None = None,
        replay: Coordinator | None = None,
        name: str = "a result",
    ) -> DistributedValue:
        """The same, for a program that returns a dict of columns with a row for each vertex."""
        return self.keep(
            programs.per_vertex, call, self.data, *tables, coordinator=coordinator, replay=replay, name=name
        )

    @contextlib.contextmanager
    def recording(self, history: list[Superstep]) -> Iterator[list[Superstep]]:
        """Record a peer program's barriers as supersteps, in place of what `history` held."""
        history.clear()
        last = time.perf_counter()

        def record(metrics: list[PeerMetrics]) -> None:
            nonlocal last
            messages, sizes, seconds, fractions, elapsed = zip(*metrics, strict=True)
            done = min((fraction for fraction in fractions if fraction is not None), default=None)
            started, last = last, min(last + (elapsed[0] or math.inf), time.perf_counter())
            history.append(
                Superstep(len(history), 0, 0, sum(messages), sum(sizes), last - started, list(seconds), {}, done)
            )
            if self.progress:
                self.progress(history[-1])

        self.group.observer = record
        try:
            yield history
        finally:
            self.group.observer = None
