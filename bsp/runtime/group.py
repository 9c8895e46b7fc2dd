"""A group of peers. The driver is their barrier, and restarts them when one is lost."""

import contextlib
import functools
import itertools
import logging
import math
import weakref
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from bsp.errors import BspError, InputError, PeerLostError
from bsp.runtime.host import FINISHED, Checksum, Key, Launch, Step
from bsp.runtime.inline import InlineHosts, cpu_count
from bsp.runtime.lineage import Coordinator, Kept, Lineage, missing
from bsp.runtime.parcel import Parcel

MAX_RESTARTS = 3
"""How often the peers are restarted in a row without the run getting any further."""
MAX_PARTITIONS = 4096
DEFAULT_THREADS = 8

log = logging.getLogger(__name__)


class Hosts(Protocol):
    alive: bool

    def freeze(self, launch: Launch) -> Any: ...
    def start(self, run: int, frozen: Any) -> dict[int, Step]: ...
    def resume(self, run: int, replies: Mapping[int, Parcel]) -> dict[int, Step]: ...
    def export(self, number: int) -> list[Any]: ...
    def forget(self, numbers: Collection[int]) -> None: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Each:
    """As a reply: one value for each peer."""

    values: Sequence[Any]


@dataclass(frozen=True)
class Milestone:
    """As a reply: `reply`, and the news that the work so far is saved, so that a restart will not repeat it."""

    reply: Any


class Group:
    def __init__(
        self,
        partitions: int | None = None,
        *,
        inline: bool = False,
        address: str | None = None,
        cpus_per_partition: float = 0,
        threads: int | None = None,
        interpreted: bool = False,
    ) -> None:
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}")
        if partitions is not None and not 1 <= partitions <= MAX_PARTITIONS:
            raise InputError(f"partitions must be from 1 to {MAX_PARTITIONS}, not {partitions}")
        if not 0 <= cpus_per_partition < math.inf:
            raise InputError(f"CPUs per partition cannot be {cpus_per_partition}")
        if inline and (address or cpus_per_partition):
            raise InputError("an inline run uses no Ray, so it takes neither an address nor CPUs per partition")
        self.inline = inline
        self._start_hosts: Callable[[bool], Hosts]
        if inline:
            self.count = count = partitions or (1 if interpreted else cpu_count())
            # Plain Python stays on the caller's thread, for debuggers and profilers. Ctrl-C reaches it there too.
            most = threads or (0 if interpreted else max(cpu_count(), DEFAULT_THREADS))
            self._start_hosts = lambda restarting: InlineHosts(count, most)
        else:
            from bsp.runtime import actors, placement, session, transport

            ports, threads = transport.chosen_ports(), threads or (1 if interpreted else DEFAULT_THREADS)
            session.connect(address)
            plan = placement.Placement(partitions, threads, cpus_per_partition)
            self.count, self._start_hosts = plan.layout.bounds[-1], functools.partial(actors.RayHosts, plan, ports)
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
        self._hosts: Hosts = None  # type: ignore[assignment]
        self._with_restarts(lambda: None)

    def run(self, program: Callable[..., Any], *arguments: Any, coordinator: Coordinator | None = None) -> list[Any]:
        """Run `program(peer, *arguments)` on every peer, and return their results."""
        lineage = self._lineage(program, arguments, coordinator)
        return self._with_restarts(lambda: self._complete(lineage))

    def keep(
        self,
        program: Callable[..., Any],
        *arguments: Any,
        checksum: Checksum,
        coordinator: Coordinator | None = None,
        replay: Coordinator | None = None,
        name: str = "a result",
    ) -> Kept:
        """Like `run`, for a program that returns a pair: a value that stays on the peer, and a result.

        If the value is lost it is made again, with `replay` in place of `coordinator`, and must have the same checksum.
        """
        lineage = self._lineage(program, arguments, coordinator, name, keep=True, checksum=checksum)
        results, checksums = zip(*self._with_restarts(lambda: self._complete(lineage)), strict=True)
        lineage.coordinator, lineage.checksums = replay or coordinator, list(checksums)
        self._present.add(lineage.number)
        self._wanted.add(lineage.number)
        kept = Kept(lineage, list(results))
        # Only noted: the collector may call this in the middle of a barrier.
        weakref.finalize(kept, self._wanted.discard, lineage.number)
        return kept

    def stream(
        self, program: Callable[..., Any], *arguments: Any, checksum: Checksum | None = None
    ) -> Iterator[list[Any]]:
        """Yield the reports of each consultation. After a restart, those already yielded are checked and skipped."""
        lineage = self._lineage(program, arguments, None, "a stream of rows")
        yielded: list[int] = []
        barriers: tuple[Hosts, Iterator[list[Any]]] | None = None

        def summed(reports: list[Any]) -> int:
            return hash(tuple(map(checksum, reports))) if checksum and not self.inline else 0

        def next_reports() -> list[Any] | None:
            nonlocal barriers
            current, barriers = barriers, None
            if current is None or current[0] is not self._hosts:
                current = self._hosts, self._barriers(lineage)
                if list(map(summed, itertools.islice(current[1], len(yielded)))) != yielded:
                    raise _rebuilt_differently(lineage)
            reports = next(current[1], None)
            barriers = current
            return reports

        while (reports := self._with_restarts(next_reports)) is not None:
            yielded.append(summed(reports))
            yield reports

    def export(self, kept: Kept) -> list[Any]:
        """Each peer's value: on Ray, as a reference that outlives the group."""

        def attempt() -> list[Any]:
            self._provide((kept.lineage,))
            return self._hosts.export(kept.lineage.number)

        return self._with_restarts(attempt)

    def close(self) -> None:
        self._closed = True
        self._hosts.close()

    def _lineage(
        self,
        program: Callable[..., Any],
        arguments: tuple[Any, ...],
        coordinator: Coordinator | None,
        name: str = "",
        keep: bool = False,
        checksum: Checksum | None = None,
    ) -> Lineage:
        number = next(self._numbers)
        inputs = tuple(item.lineage for item in arguments if isinstance(item, Kept))
        arguments = tuple(Key(item.lineage.number) if isinstance(item, Kept) else item for item in arguments)
        # Inline peers are never lost, so they need no checksums.
        launch = Launch(program, arguments, number if keep else None, None if self.inline else checksum)
        return Lineage(self._hosts.freeze(launch), inputs, coordinator, number, name)

    def _with_restarts(self, attempt: Callable[[], Any]) -> Any:
        furthest, restarts = (self._milestones, 0), 0
        while True:
            if self._closed:
                raise BspError("the graph is closed; export a result before the `with` block ends")
            self._barriers_passed = 0
            try:
                if not (self._hosts and self._hosts.alive):
                    self._present.clear()
                    self._hosts = self._start_hosts(bool(self._hosts))
                self._forget_unwanted()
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
            except BaseException:
                if self._hosts and self._hosts.alive:
                    self._forget_unwanted()  # frees the failed run's messages now, and not at the next run
                raise

    def _provide(self, needed: tuple[Lineage, ...]) -> None:
        """Rebuild those values that were lost. One that only leads to them is dropped after its last use."""
        lost = missing(needed, self._present)
        last_uses = {source.number: lineage for lineage in lost for source in lineage.inputs}
        lasting = {lineage.number for lineage in needed}
        # Barriers spent on rebuilding are no part of the run in hand, and do not reset the count of restarts.
        passed, observer, self.observer = self._barriers_passed, self.observer, None
        try:
            for lineage in lost:
                if [checksum for _, checksum in self._complete(lineage)] != lineage.checksums:
                    self._abandoned.append(lineage.number)
                    raise _rebuilt_differently(lineage)
                self._present.add(lineage.number)
                spent = {source.number for source in lineage.inputs if last_uses[source.number] is lineage}
                self._forget(spent - lasting - self._wanted)
        finally:
            self._barriers_passed, self.observer = passed, observer

    def _complete(self, lineage: Lineage) -> list[Any]:
        with contextlib.closing(self._barriers(lineage)) as barriers:
            coordinator = lineage.coordinator() if lineage.coordinator else None
            reply = next(coordinator) if coordinator else None
            while True:
                try:
                    reports = barriers.send(reply)
                except StopIteration as stop:
                    return stop.value
                reply = coordinator.send(reports) if coordinator else None
                if isinstance(reply, Milestone):
                    self._milestones, self._barriers_passed, reply = self._milestones + 1, 0, reply.reply

    def _barriers(self, lineage: Lineage) -> Generator[list[Any], Any, list[Any]]:
        """The BSP loop. Yields the reports whenever peers consult, takes the reply, and returns the results."""
        self._provide(lineage.inputs)
        hosts, run = self._hosts, next(self._numbers)
        results: list[Any] = [None] * self.count
        try:
            steps = hosts.start(run, lineage.launch)
            while True:
                for index in [index for index, step in steps.items() if step.status == FINISHED]:
                    results[index] = steps.pop(index).report.open()[0]  # type: ignore[union-attr]
                if not steps:
                    break
                self._barriers_passed += 1
                if self.observer:
                    self.observer([steps[i].effort if i in steps else [0, 0, 0.0] for i in range(self.count)])
                replies: Sequence[Parcel] = ()
                if reports := {i: step.report.open()[0] for i, step in steps.items() if step.report}:
                    replies = self._spread((yield [reports.get(index) for index in range(self.count)]))
                steps = hosts.resume(run, dict(enumerate(replies)))
        except BaseException:
            self._abandoned += run, lineage.number
            raise
        return results

    def _spread(self, reply: Any) -> list[Parcel]:
        return list(map(Parcel.of, reply.values)) if isinstance(reply, Each) else [Parcel.of(reply)] * self.count

    def _forget_unwanted(self) -> None:
        abandoned, self._abandoned = self._abandoned, []
        self._forget({*abandoned, *(self._present - self._wanted)})

    def _forget(self, numbers: set[int]) -> None:
        if numbers:
            self._present -= numbers
            self._hosts.forget(numbers)


def _rebuilt_differently(lineage: Lineage) -> BspError:
    return BspError(
        f"{lineage.name} was lost with the peers, and came out differently when it was made again: its input has"
        " changed, or its program is not deterministic. Make it anew, and export what you need from it at once"
    )
