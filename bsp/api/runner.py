"""Runs peer programs on a loaded graph. `Graph` and `Result` both work through this."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from bsp.api import checksums, programs
from bsp.api.programs import Call
from bsp.io.inputs import Inputs
from bsp.runtime.group import Group
from bsp.runtime.host import PeerMetrics
from bsp.runtime.lineage import Coordinator, DistributedValue
from bsp.vertex.stats import Superstep


@dataclass(frozen=True)
class Runner:
    group: Group
    data: DistributedValue
    """Each peer's `PartitionData`."""
    inputs: Inputs
    progress: Callable[[Superstep], None] | None

    def run(self, call: Call, tables: Sequence[DistributedValue] = ()) -> list[Any]:
        """What the program returns on each peer. `tables` are those that its `ColumnAt` arguments refer to."""
        return self.group.run(programs.returning, call, self.data, *tables)

    def keep(self, program: Callable[..., Any], *arguments: Any, **options: Any) -> DistributedValue:
        """Run a program that makes a table on each peer, and keep the tables there."""
        return self.group.keep(program, *arguments, checksum=checksums.of_rows, **options)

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
            messages, sizes, seconds = zip(*metrics, strict=True)
            started, last = last, time.perf_counter()
            history.append(Superstep(len(history), 0, 0, sum(messages), sum(sizes), last - started, list(seconds), {}))
            if self.progress:
                self.progress(history[-1])

        self.group.observer = record
        try:
            yield history
        finally:
            self.group.observer = None
