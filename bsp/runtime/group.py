"""A group of peers. The driver is their barrier, and restarts them when one is lost."""

import contextlib
import itertools
import logging
import math
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from bsp.errors import BspError, InputError, PeerLostError, ProgramError
from bsp.runtime.host import CONSULTING, FINISHED, Key, Launch, Step
from bsp.runtime.inline import InlineHosts
from bsp.runtime.parcel import Parcel

MAX_RESTARTS = 3
"""How often the peers are restarted in a row without the run getting any further."""
MAX_PARTITIONS = 4096

Coordinator = Callable[[], Generator[Any, list[Any], None]]
"""The driver's side of a program. It yields once to begin, and then a reply to each list of reports."""

log = logging.getLogger(__name__)


class Hosts(Protocol):
    alive: bool

    def start(self, run: int, launches: Sequence[Launch]) -> dict[int, Step]: ...
    def resume(self, run: int, deliveries: dict[int, tuple[list[Any], Parcel | None]]) -> dict[int, Step]: ...
    def export(self, number: int) -> list[Any]: ...
    def forget(self, numbers: Iterable[int]) -> None: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Each:
    """As an argument or a reply: one value for each peer."""

    values: Sequence[Any]


@dataclass(frozen=True)
class Milestone:
    """As a reply: `reply`, and the news that the work so far is saved, so that a restart will not repeat it."""

    reply: Any


@dataclass(frozen=True, eq=False)
class _Recipe:
    program: Callable[..., Any]
    arguments: tuple[Any, ...]
    coordinator: Coordinator | None = None
    number: int | None = None


@dataclass(frozen=True, eq=False)
class Kept:
    """A value on each peer, which lives as long as this handle. As an argument, it gives each peer its own.

    A suspended coroutine cannot be saved, so the handle remembers how the value was made, to make it again.
    """

    recipe: _Recipe = field(repr=False)
    results: list[Any]


class Group:
    def __init__(
        self,
        partitions: int | None = None,
        *,
        inline: bool = False,
        address: str | None = None,
        cpus_per_partition: float = 0,
    ) -> None:
        if partitions is not None and not 1 <= partitions <= MAX_PARTITIONS:
            raise InputError(f"partitions must be from 1 to {MAX_PARTITIONS}, not {partitions}")
        if not 0 <= cpus_per_partition < math.inf:
            raise InputError(f"CPUs per partition cannot be {cpus_per_partition}")
        if inline and (address or cpus_per_partition):
            raise InputError("an inline run uses no Ray, so it takes neither an address nor CPUs per partition")
        self.inline = inline
        self._start_hosts: Callable[[bool], Hosts]
        if inline:
            self.count = count = partitions or 1
            self._start_hosts = lambda restarting: InlineHosts(count)
        else:
            from bsp.runtime import actors, placement, session

            session.connect(address)
            self.count = count = partitions or placement.default_count(cpus_per_partition)
            self._start_hosts = lambda restarting: actors.start_hosts(count, cpus_per_partition, restarting)
        self.observer: Callable[[list[list[Any]]], None] | None = None
        """Called at each barrier with every peer's `Step.effort`."""
        self._milestones = self._barriers_passed = 0
        """How far the run has got: its milestones, and the barriers since the last of them or since its restart."""
        self._numbers = itertools.count()
        self._present: set[int] = set()
        """The values that the peers keep."""
        self._wanted: set[int] = set()
        """Those that have a handle."""
        self._abandoned: list[int] = []
        """Runs that were cut short, and the values that they may have left."""
        self._closed = False
        self._hosts: Hosts = self._start_hosts(False)

    def run(self, program: Callable[..., Any], *arguments: Any, coordinator: Coordinator | None = None) -> list[Any]:
        """Run `program(peer, *arguments)` on every peer, and return their results."""
        recipe = _recipe(program, arguments, coordinator)
        return self._with_restarts(lambda: self._complete(recipe))

    def keep(self, program: Callable[..., Any], *arguments: Any, coordinator: Coordinator | None = None) -> Kept:
        """Like `run`, for a program that returns a pair: a value that stays on the peer, and a result."""
        recipe = _recipe(program, arguments, coordinator, number := next(self._numbers))
        kept = Kept(recipe, self._with_restarts(lambda: self._complete(recipe)))
        self._wanted.add(number)
        # Only noted: the collector may call this in the middle of a barrier.
        weakref.finalize(kept, self._wanted.discard, number)
        return kept

    def stream(self, program: Callable[..., Any], *arguments: Any) -> Iterator[list[Any]]:
        """Yield the reports of each consultation. After a restart, those already yielded are passed over."""
        recipe = _recipe(program, arguments)
        yielded = 0
        barriers: tuple[Hosts, Iterator[list[Any]]] | None = None

        def next_reports() -> list[Any] | None:
            nonlocal barriers
            current, barriers = barriers, None
            if current is None or current[0] is not self._hosts:
                current = self._hosts, itertools.islice(self._barriers(recipe), yielded, None)
            reports = next(current[1], None)
            barriers = current
            return reports

        while (reports := self._with_restarts(next_reports)) is not None:
            yielded += 1
            yield reports

    def export(self, kept: Kept) -> list[Any]:
        """Each peer's value: on Ray, as a reference that outlives the group."""

        def attempt() -> list[Any]:
            self._provide(kept.recipe)
            return self._hosts.export(kept.recipe.number)  # type: ignore[arg-type]

        return self._with_restarts(attempt)

    def close(self) -> None:
        self._closed = True
        self._hosts.close()

    def _with_restarts(self, attempt: Callable[[], Any]) -> Any:
        furthest, restarts = (self._milestones, 0), 0
        while True:
            if self._closed:
                raise BspError("the graph is closed; export a result before the `with` block ends")
            if not self._hosts.alive:
                self._present.clear()
                self._hosts = self._start_hosts(True)
            self._forget_unwanted()
            self._barriers_passed = 0
            try:
                return attempt()
            except PeerLostError as loss:
                reached = self._milestones, self._barriers_passed
                furthest, restarts = (reached, 1) if reached > furthest else (furthest, restarts + 1)
                if restarts > MAX_RESTARTS:
                    raise PeerLostError(
                        f"{loss}; gave up after {MAX_RESTARTS} restarts that got no further. The usual cause is that"
                        " the system kills a peer for lack of memory: if so, run on more or larger nodes"
                    ) from loss
                log.warning("%s; restarting the peers", loss)

    def _provide(self, recipe: _Recipe) -> None:
        if recipe.number not in self._present:
            passed = self._barriers_passed
            try:
                self._complete(recipe)
            finally:
                self._barriers_passed = passed  # to make again what was lost is no progress

    def _complete(self, recipe: _Recipe) -> list[Any]:
        with contextlib.closing(self._barriers(recipe)) as barriers:
            coordinator = recipe.coordinator() if recipe.coordinator else None
            reply = next(coordinator) if coordinator else None
            while True:
                try:
                    reports = barriers.send(reply)
                except StopIteration as stop:
                    return stop.value
                reply = coordinator.send(reports) if coordinator else None
                if isinstance(reply, Milestone):
                    self._milestones, self._barriers_passed, reply = self._milestones + 1, 0, reply.reply

    def _barriers(self, recipe: _Recipe) -> Generator[list[Any], Any, list[Any]]:
        """The BSP loop. Yields the reports whenever peers consult, takes the reply, and returns the results."""
        for needed in recipe.arguments:
            if isinstance(needed, _Recipe):
                self._provide(needed)
        hosts, run = self._hosts, next(self._numbers)
        results: list[Any] = [None] * self.count
        try:
            steps = hosts.start(run, [_launch(recipe, index) for index in range(self.count)])
            while True:
                for index in [index for index, step in steps.items() if step.status == FINISHED]:
                    results[index] = steps.pop(index).report.open()[0]
                if not steps:
                    break
                self._barriers_passed += 1
                if self.observer:
                    self.observer([steps[i].effort if i in steps else [0, 0, 0.0] for i in range(self.count)])
                replies: Sequence[Parcel | None] = [None] * self.count
                if reports := {i: step.report.open()[0] for i, step in steps.items() if step.status == CONSULTING}:
                    replies = self._spread((yield [reports.get(index) for index in range(self.count)]))
                steps = hosts.resume(run, {index: (inbox, replies[index]) for index, inbox in _route(steps).items()})
        except BaseException:
            self._abandoned += [run] if recipe.number is None else [run, recipe.number]
            raise
        if recipe.number is not None:
            self._present.add(recipe.number)
        return results

    def _spread(self, reply: Any) -> list[Parcel]:
        return list(map(Parcel.of, reply.values)) if isinstance(reply, Each) else [Parcel.of(reply)] * self.count

    def _forget_unwanted(self) -> None:
        abandoned, self._abandoned = self._abandoned, []
        if numbers := [*abandoned, *(self._present - self._wanted)]:
            self._present.difference_update(numbers)
            self._hosts.forget(numbers)


def _recipe(program: Callable[..., Any], arguments: tuple[Any, ...], *rest: Any) -> _Recipe:
    return _Recipe(program, tuple(item.recipe if isinstance(item, Kept) else item for item in arguments), *rest)


def _launch(recipe: _Recipe, index: int) -> Launch:
    def for_peer(item: Any) -> Any:
        if isinstance(item, _Recipe):
            return Key(item.number)  # type: ignore[arg-type]
        return item.values[index] if isinstance(item, Each) else item

    return Launch(recipe.program, tuple(map(for_peer, recipe.arguments)), recipe.number)


def _route(steps: dict[int, Step]) -> dict[int, list[Any]]:
    """Each waiting peer's parcels, in order of sender."""
    inboxes: dict[int, list[Any]] = {index: [] for index in steps}
    for sender, step in steps.items():
        for receiver, parcel in step.outbox.items():
            if receiver not in inboxes:
                raise ProgramError(f"peer {sender} sent a message to peer {receiver}, which has already returned")
            inboxes[receiver].append(parcel)
    return inboxes
