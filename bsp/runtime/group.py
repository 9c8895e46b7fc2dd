"""A set of peers, as the layers above use it: run a program on all, keep its values there, or stream its reports.

When a peer is lost, all are restarted, the values that the program needs are made again from their lineage, and the
program runs again. Everything is a peer program, so this is the only recovery path.
"""

import contextlib
import functools
import itertools
import logging
import math
import os
import threading
import weakref
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

from bsp.errors import BspError, InputError, PeerLostError, release_frames
from bsp.runtime.barrier import Hosts, Observer, run_barriers
from bsp.runtime.host import Checksum, Launch, PeerMetrics, ValueKey
from bsp.runtime.inline import InlineHosts, cpu_count
from bsp.runtime.lineage import Coordinator, DistributedValue, Lineage, LiveValues, missing

MAX_RESTARTS = 3
"""How often the peers are restarted in a row without the run getting any further."""
MAX_PARTITIONS = 4096
DEFAULT_THREADS = 8
CLOSED = "the graph is closed; export a result before the `with` block ends"

PeersByMemory = Callable[[float | None], int]
"""The most peers that a node gets by default, from its memory. None stands for this machine's."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpointed:
    """Wraps a reply to say that the work so far is saved. That counts as progress, which allows further restarts."""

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
        default_peers: PeersByMemory = lambda memory: MAX_PARTITIONS,
        most_useful: int = MAX_PARTITIONS,
    ) -> None:
        """Unless `partitions` is given, a node gets at most `default_peers`, and all together `most_useful`."""
        if threads is not None and threads < 1:
            raise InputError(f"--threads must be at least 1, not {threads}")
        if partitions is not None and not 1 <= partitions <= MAX_PARTITIONS:
            raise InputError(f"--partitions must be from 1 to {MAX_PARTITIONS}, not {partitions}")
        if not 0 <= cpus_per_partition < math.inf:
            raise InputError(f"CPUs per partition cannot be {cpus_per_partition}")
        if inline and (address or cpus_per_partition):
            raise InputError("an inline run uses no Ray, so it takes neither an address nor CPUs per partition")
        self.inline = inline
        self._start_hosts: Callable[[bool], Hosts]
        if inline:
            self.count = count = partitions or (
                1 if interpreted else min(cpu_count(), default_peers(None), most_useful)
            )
            # Plain Python stays on the caller's thread, for debuggers and profilers. Ctrl-C reaches it there too.
            most = threads or (0 if interpreted else max(cpu_count(), DEFAULT_THREADS))
            self._start_hosts = lambda restarting: InlineHosts(count, most)
        else:
            from bsp.runtime import actors, placement, session, transport

            ports, threads = transport.chosen_ports(), threads or (1 if interpreted else DEFAULT_THREADS)
            session.connect(address)
            plan = placement.Placement(partitions, threads, cpus_per_partition, default_peers, most_useful)
            self.count, self._start_hosts = plan.layout.bounds[-1], functools.partial(actors.RayHosts, plan, ports)
        self.observer: Observer | None = None
        """Called at each barrier."""
        self._checkpoints_made = self._barriers_passed = 0
        """Together, how far the run has got. Restarting stops after `MAX_RESTARTS` attempts that get no further."""
        self._numbers = itertools.count()
        self._values = LiveValues()
        self._busy = threading.Lock()
        self.closed = False
        self._process = os.getpid()
        self._hosts: Hosts = None  # type: ignore[assignment]
        self._with_restarts(lambda: None)
        self.host_count = self._hosts.count

    def run(
        self,
        program: Callable[..., Any],
        *arguments: Any,
        coordinator: Coordinator | None = None,
        is_brief: bool = False,
    ) -> list[Any]:
        """Run `program(peer, *arguments)` on every peer, and return their results. `is_brief` is as in `Launch`."""
        lineage = self._lineage(program, arguments, coordinator, is_brief=is_brief)
        return self._with_restarts(lambda: self._complete(lineage))

    def keep(
        self,
        program: Callable[..., Any],
        *arguments: Any,
        checksum: Checksum,
        coordinator: Coordinator | None = None,
        replay: Coordinator | None = None,
        name: str = "a result",
        is_brief: bool = False,
    ) -> DistributedValue:
        """Like `run`, for a program that returns a pair: a value that stays on the peer, and a result.

        If the value is lost it is made again, with `replay` in place of `coordinator`, and must have the same checksum.
        """
        lineage = self._lineage(program, arguments, coordinator, name, keep=True, checksum=checksum, is_brief=is_brief)
        results, checksums = zip(*self._with_restarts(lambda: self._complete(lineage)), strict=True)
        lineage.coordinator, lineage.checksums = replay or coordinator, list(checksums)
        self._values.present.add(lineage.number)
        self._values.wanted.add(lineage.number)
        kept = DistributedValue(lineage, list(results))
        weakref.finalize(kept, self._release, lineage.number).atexit = False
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

    def export(self, kept: DistributedValue) -> list[Any]:
        """Each peer's value: on Ray, as a reference that outlives the group."""

        def attempt() -> list[Any]:
            self._provide((kept.lineage,))
            return self._hosts.export(kept.lineage.number)

        return self._with_restarts(attempt)

    def close(self) -> None:
        self.closed = True
        if not self._belongs_to_parent:
            self._hosts.close()

    @property
    def _belongs_to_parent(self) -> bool:
        """A forked child has a copy of inline peers, but must leave its parent's actors and connections alone."""
        return not self.inline and os.getpid() != self._process

    def _lineage(
        self,
        program: Callable[..., Any],
        arguments: tuple[Any, ...],
        coordinator: Coordinator | None,
        name: str = "",
        keep: bool = False,
        checksum: Checksum | None = None,
        is_brief: bool = False,
    ) -> Lineage:
        number = next(self._numbers)
        inputs = tuple(item.lineage for item in arguments if isinstance(item, DistributedValue))
        arguments = tuple(
            ValueKey(item.lineage.number) if isinstance(item, DistributedValue) else item for item in arguments
        )
        # Inline peers are never lost, so they need no checksums.
        launch = Launch(program, arguments, number if keep else None, None if self.inline else checksum, is_brief)
        return Lineage(self._hosts.freeze(launch), inputs, coordinator, number, name)

    def _release(self, number: int) -> None:
        """A finalizer may run in the middle of a barrier, and the value is then freed at the start of the next run."""
        self._values.wanted.discard(number)
        if self._busy.acquire(blocking=False):
            try:
                if not self.closed and self._hosts.alive and not self._belongs_to_parent:
                    self._forget(self._values.take_garbage())
            finally:
                self._busy.release()

    def _with_restarts(self, attempt: Callable[[], Any]) -> Any:
        is_outermost = self._busy.acquire(blocking=False)  # a coordinator may read a result of this same group
        try:
            return self._attempted(attempt)
        finally:
            if is_outermost:
                self._busy.release()

    def _attempted(self, attempt: Callable[[], Any]) -> Any:
        furthest, restarts = (self._checkpoints_made, 0), 0
        while True:
            if self.closed:
                raise BspError(CLOSED)
            if self._belongs_to_parent:
                raise BspError("a graph on Ray cannot be used in a forked process: read it with --inline")
            self._barriers_passed = 0
            try:
                if not (self._hosts and self._hosts.alive):
                    self._values.present.clear()
                    self._hosts = self._start_hosts(bool(self._hosts))
                self._forget(self._values.take_garbage())
                return attempt()
            except PeerLostError as loss:
                reached = self._checkpoints_made, self._barriers_passed
                furthest, restarts = (reached, 1) if reached > furthest else (furthest, restarts + 1)
                if restarts > MAX_RESTARTS:
                    raise PeerLostError(
                        f"{loss}; gave up after {MAX_RESTARTS} restarts that got no further. The usual cause is that"
                        " the system kills a peer for lack of memory: if so, run on more or larger nodes"
                    ) from loss
                log.warning("%s; restarting the peers", loss)
            except BaseException as error:
                release_frames(error)
                if self._hosts and self._hosts.alive:
                    # Free the failed run's messages now, and not at the next run.
                    self._forget(self._values.take_garbage())
                raise

    def _provide(self, needed: tuple[Lineage, ...]) -> None:
        """Rebuild those values that were lost. One that only leads to them is dropped after its last use."""
        lost = missing(needed, self._values.present)
        last_uses = {source.number: lineage for lineage in lost for source in lineage.inputs}
        lasting = {lineage.number for lineage in needed}
        # Barriers spent on rebuilding are no part of the run in hand, and do not reset the count of restarts.
        passed, observer, self.observer = self._barriers_passed, self.observer, None
        try:
            for lineage in lost:
                if [checksum for _, checksum in self._complete(lineage)] != lineage.checksums:
                    self._values.ended.append(lineage.number)
                    raise _rebuilt_differently(lineage)
                self._values.present.add(lineage.number)
                spent = {source.number for source in lineage.inputs if last_uses[source.number] is lineage}
                self._forget(spent - lasting - self._values.wanted)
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
                if isinstance(reply, Checkpointed):
                    self._checkpoints_made, self._barriers_passed, reply = self._checkpoints_made + 1, 0, reply.reply

    def _barriers(self, lineage: Lineage) -> Generator[list[Any], Any, list[Any]]:
        self._provide(lineage.inputs)
        run = next(self._numbers)
        try:
            return (yield from run_barriers(self._hosts, self.count, run, lineage.launch, self._observe))
        except BaseException:
            self._values.ended.append(lineage.number)
            raise
        finally:
            self._values.ended.append(run)

    def _observe(self, metrics: list[PeerMetrics]) -> None:
        self._barriers_passed += 1
        if self.observer:
            self.observer(metrics)

    def _forget(self, numbers: set[int]) -> None:
        if numbers:
            self._values.present -= numbers
            self._hosts.forget(numbers)


def _rebuilt_differently(lineage: Lineage) -> BspError:
    return BspError(
        f"{lineage.name} was lost with the peers, and came out differently when it was made again: its input has"
        " changed, or its program is not deterministic. Make it anew, and export what you need from it at once"
    )
