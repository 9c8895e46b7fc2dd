"""The driver's side of a run: it merges aggregators, takes the master step, and decides when to stop."""

import copy
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any

from bsp.errors import BspError
from bsp.runtime.group import Each, Milestone
from bsp.vertex.checkpoints import Checkpoints, Saved
from bsp.vertex.faults import explained
from bsp.vertex.fields import Fields
from bsp.vertex.order_log import OrderLog
from bsp.vertex.orders import Order, Tally
from bsp.vertex.program import Halting, VertexProgram, overrides

_LONGEST_RUN_AHEAD = 5000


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


class Master:
    """What `VertexProgram.master` sees after each superstep."""

    def __init__(self, program: VertexProgram, num_vertices: int, order: Order) -> None:
        self._held = {name: [copy.deepcopy(value)] for name, value in order.aggregated.items()}
        self._shared = {name: [copy.deepcopy(value)] for name, value in order.shared.items()}
        self._halted = self._wake_all = False
        self.superstep = order.superstep
        """The superstep that has just ended."""
        self.num_vertices = num_vertices
        self.idle = False
        """Whether the halting rule is met, so that the run ends unless `wake_all` is called."""
        self.aggregated: Any = Fields("aggregator", program.aggregators.fields, self._held)
        """The aggregators. A value assigned here is what vertices read next."""
        self.shared: Any = Fields("shared value", program.shared.fields, self._shared)
        """The values declared by `Shared`."""

    def halt(self) -> None:
        """End the run now. It counts as converged."""
        self._halted = True

    def wake_all(self) -> None:
        """Run every vertex in the next superstep, whatever it voted."""
        self._wake_all = True


class Conductor:
    """Coordinates `run_supersteps`, and keeps the account of the run."""

    def __init__(
        self,
        program: VertexProgram,
        num_vertices: int,
        max_supersteps: int,
        checkpoints: Checkpoints | None,
        progress: Callable[[Superstep], None] | None,
        replayable: bool,
    ) -> None:
        self._program = self._master = program
        self._num_vertices = num_vertices
        self._max_supersteps = max_supersteps
        self._checkpoints = checkpoints
        self._progress = progress
        self._combiners = program.aggregators.combiners
        self._orders_vary = bool(self._combiners) or overrides(program, "master")
        self._unobserved = program.halting is Halting.CLASSIC and not self._orders_vary
        self._log = OrderLog() if replayable and self._orders_vary else None
        initial = {name: copy.copy(field.initial) for name, field in program.shared.fields.items()}
        self._first_order = Order(0, {name: combiner.empty for name, combiner in self._combiners.items()}, initial)
        self._furthest_saved = 0
        self.history: list[Superstep] = []
        self.converged = False
        self.aggregated: dict[str, Any] = {}

    def coordinate(self) -> Generator[Any, list[Any], None]:
        order, self._master = self._first_order, copy.copy(self._program)  # a restart must not see what `master` set
        self._carried: dict[str, list[Any]] = {}
        reports = yield None
        if self._checkpoints and (saved := (yield from self._checkpoints.restore(reports, self._max_supersteps))):
            order = self._resume(saved)
        self.history = [step for step in self.history if step.superstep < order.superstep]
        self.converged = False
        reply: Any = order
        while not self.converged and order.superstep < self._max_supersteps:
            if self._checkpoints and self._checkpoints.due(order.superstep):
                yield from self._checkpoints.save(Saved(order, self._carried))
                if order.superstep > self._furthest_saved:
                    self._furthest_saved, reply = order.superstep, Milestone(reply)
            if self._log:
                self._log.add(order)
            started = time.perf_counter()
            reports = yield reply
            order = self._conclude(order, [Tally(*tally) for tally, _ in reports], started)
            reply = self._orders(order, [busy for _, busy in reports])
        self.aggregated, self._end = order.aggregated, order.superstep
        yield None

    def replay(self) -> Generator[Any, list[Any], None]:
        """Give the finished run's orders again. The user's code on the driver may have changed, and is not run."""
        reports = yield None
        saved = self._checkpoints and (yield from self._checkpoints.restore(reports, self._end))
        superstep = saved.order.superstep if saved else 0
        busy: Sequence[list[int]] = ()
        while superstep < self._end:
            order = self._log.get(superstep) if self._log else self._first_order._replace(superstep=superstep)
            if order is None:
                raise BspError("a result was lost with the peers, and the checkpoint that its run began from is gone")
            tallies, busy = zip(*(yield self._orders(order, busy)), strict=True)
            superstep += max(len(Tally(*tally).lead_in) for tally in tallies) // 3 + 1
        yield None

    def _resume(self, saved: Saved) -> Order:
        for name, held in saved.carried.items():  # records come back as plain tuples
            self._carried[name] = [self._combiners[name].type.checked(value, name) for value in held]
        return saved.order

    def _conclude(self, order: Order, tallies: list[Tally], started: float) -> Order:
        """Account for the supersteps since the last barrier: one, unless a peer ran ahead. They share the time."""
        active, voted, messages, contributions, lead_ins, sizes, times = zip(*tallies, strict=True)
        counts = max(lead_ins, key=len)
        steps, aggregated = len(counts) // 3 + 1, self._merge(contributions)
        shares = (time.perf_counter() - started) / steps, [seconds / steps for seconds in times], aggregated
        for step in range(steps - 1):
            ran, halted, sent = counts[3 * step : 3 * step + 3]
            self.history.append(Superstep(order.superstep + step, ran, halted, sent, 0, *shares))
        totals = sum(active), sum(voted), sum(messages), sum(sizes)
        self.history.append(last := Superstep(order.superstep + steps - 1, *totals, *shares))
        if self._progress:
            self._progress(last)
        self.converged = last.voted == last.active and (self._program.halting is Halting.UNANIMOUS or not last.messages)
        order = Order(last.superstep, aggregated, order.shared)
        return self._master_step(order)._replace(superstep=last.superstep + 1)

    def _merge(self, contributions: tuple[dict[str, Any], ...]) -> dict[str, Any]:
        aggregated = {}
        for name, combiner in self._combiners.items():
            held = self._carried.setdefault(name, []) if combiner.persistent else []
            for own in contributions:
                if name in own:
                    with explained("while combining an aggregator", combiner.place):
                        combiner.merge(held, combiner.type.checked(own[name], name))
            aggregated[name] = held[0] if held else combiner.empty
        return aggregated

    def _master_step(self, order: Order) -> Order:
        if not overrides(self._program, "master"):
            return order
        master = Master(self._program, self._num_vertices, order)
        master.idle = self.converged
        before = {name: held[0] for name, held in master._held.items()}
        with explained(f"in the master step after superstep {order.superstep}"):
            self._master.master(master)
        for name, held in master._held.items():
            if held[0] is not before[name] and self._combiners[name].persistent:
                self._carried[name] = held
        self.converged = master._halted or (self.converged and not master._wake_all)
        aggregated, shared = (
            {name: cell[0] for name, cell in cells.items()} for cells in (master._held, master._shared)
        )
        return Order(order.superstep, aggregated, shared, master._wake_all)

    def _orders(self, order: Order, busy_by_peer: Sequence[list[int]]) -> Any:
        """If only one peer has work, and nothing watches the supersteps, it need not stop at each barrier."""
        busy = {peer for peers in busy_by_peer for peer in peers}
        if len(busy) != 1 or not self._unobserved or (self._checkpoints and self._checkpoints.every):
            return list(order)
        ahead = order._replace(run_ahead=min(self._max_supersteps - order.superstep - 1, _LONGEST_RUN_AHEAD))
        return Each([list(ahead if peer in busy else order) for peer in range(len(busy_by_peer))])
