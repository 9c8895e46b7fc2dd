"""The driver's side of hosts that are Ray actors; `serving` is the actors' side.

At each barrier it sends every host a command and collects a report. The peers' messages do not come here: they go from
actor to actor, and a report only names the hosts that were sent some. Ray's failures become `PeerLostError` here.
"""

import contextlib
import sys
import time
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import ray

from bsp.errors import BspError, PeerLostError, out_of_memory
from bsp.jit.notice import NOTICE
from bsp.runtime import local_ray, pool, serving, shipping
from bsp.runtime.host import FINISHED, SYNCING, Launch, PeerMetrics, PeerStop
from bsp.runtime.payload import Payload
from bsp.runtime.placement import Placement
from bsp.runtime.serving import Failure, HostCommand, HostReport
from bsp.runtime.threads import FAILURE_GRACE_SECONDS
from bsp.runtime.transport import DRIVER, LinkSettings, Transport, UnreachableError


class RayHosts:
    def __init__(self, placement: Placement, ports: range, restarting: bool) -> None:
        settings, self._placement = LinkSettings.new(ports), placement
        self._nodes, self._layout = placement.place(), placement.layout
        self.count = len(self._nodes)
        self._actors: list[Any] = []
        self._transport, self.alive = Transport(settings), True
        self._checks: list[Any] = []
        self._runs: dict[int, tuple[int, dict[int, list[int]]]] = {}
        """Each run's next barrier; and for each host that takes part in it, the hosts that have sent it a batch."""
        self._unreported: dict[int, deque[dict[int, PeerStop]]] = {}
        """For each run, the barriers that a lone actor has reached and the caller has not yet been given."""
        with self._ending_on_failure(is_first=not restarting):
            self._actors += map(pool.take, self._nodes)
            calls = [actor.listen.remote(settings, self._layout, host) for host, actor in enumerate(self._actors)]
            endpoints = dict(enumerate(map(self._once_started, self._nodes, calls)))
            calls = [actor.connect.remote(endpoints) for actor in self._actors]
            self._transport.connect(DRIVER, endpoints)
            ray.get(calls)

    def freeze(self, launch: Launch) -> tuple[bytes, list[Any]]:
        return shipping.dumps(launch)

    def start(self, run: int, frozen: tuple[bytes, list[Any]]) -> dict[int, PeerStop]:
        with self._ending_on_failure():
            ray.get([actor.prepare.remote(run, *frozen) for actor in self._actors])
        self._runs[run] = 0, {host: [] for host in range(len(self._actors))}
        return self._barrier(serving.START, run, {})

    def resume(self, run: int, replies: Mapping[int, Payload]) -> dict[int, PeerStop]:
        if run in self._unreported:
            return self._next_unreported(run)
        return self._barrier(serving.RESUME, run, replies)

    def export(self, number: int) -> list[Any]:
        """References to a kept value. The driver owns them, so they outlive the actors."""
        with self._ending_on_failure():
            peers = [(actor, peer) for host, actor in enumerate(self._actors) for peer in self._layout.peers_of(host)]
            references, stored = zip(*(actor.kept.remote(number, peer) for actor, peer in peers), strict=True)
            ray.get(list(stored))
        return list(references)

    def forget(self, numbers: Collection[int]) -> None:
        self._runs = {run: state for run, state in self._runs.items() if run not in numbers}
        self._unreported = {run: stops for run, stops in self._unreported.items() if run not in numbers}
        for host in range(len(self._actors)):
            self._transport.send(host, [serving.FORGET, list(numbers)])

    def close(self, reusable: bool = True) -> None:
        if not self.alive:
            return
        self.alive = False
        for host, (node, actor) in enumerate(zip(self._nodes, self._actors, strict=False)):
            self._transport.send(host, [serving.STOP])
            if reusable:
                pool.give_back(node, actor)
            else:
                pool.end(actor)
        self._transport.close()
        self._placement.release()

    def _barrier(self, kind: int, run: int, replies: Mapping[int, Payload]) -> dict[int, PeerStop]:
        barrier, senders = self._runs.pop(run)
        stops: dict[int, PeerStop] = {}
        following: dict[int, list[int]] = {}
        with self._ending_on_failure():
            for host, its_senders in senders.items():
                own = [replies[index] for index in self._layout.peers_of(host)] if replies else []
                distinct = list(dict.fromkeys(own))
                command = HostCommand(run, barrier, its_senders, list(map(distinct.index, own)))
                self._transport.send(host, [kind, *command], distinct)
            waiting, failures, deadline = set(senders), dict[int, Failure](), 0.0
            while waiting and (not failures or time.monotonic() < deadline or _awaits_earlier_row(failures, waiting)):
                if message := self._receive():
                    answer, reports = HostReport(*message[0]), iter(message[1])
                    waiting.remove(answer.host)
                    for index, status, metrics in answer.stops:
                        stops[index] = PeerStop(
                            status, None if status == SYNCING else next(reports), PeerMetrics(*metrics)
                        )
                        if status != FINISHED:
                            following.setdefault(answer.host, [])
                    for receiver in answer.receivers:
                        following.setdefault(receiver, []).append(answer.host)
                    if any(answer.printed):
                        sys.stdout.write(answer.printed[0])
                        sys.stderr.write(answer.printed[1])
                    if answer.has_compiled_for_long:
                        NOTICE.give()
                    if answer.failure:
                        failures[answer.host] = Failure(*answer.failure)
                        deadline = deadline or time.monotonic() + FAILURE_GRACE_SECONDS
            if not failures:
                self._runs |= {run: (barrier + 1, following)} if following else {}
                passed = (
                    {index: PeerStop(SYNCING, None, PeerMetrics(*each)) for index, each in enumerate(metrics)}
                    for metrics in answer.passed
                )
                self._unreported[run] = deque([*passed, stops])
                return self._next_unreported(run)
            first = min(failures)
            error = serving.restored(failures[first].peer, *ray.get(self._actors[first].exception.remote()))
        if waiting or any(failure.left_running for failure in failures.values()):
            self.close(reusable=False)
        raise error

    def _next_unreported(self, run: int) -> dict[int, PeerStop]:
        stops = self._unreported[run].popleft()
        if not self._unreported[run]:
            del self._unreported[run]
        return stops

    def _receive(self) -> tuple[Any, list[Payload]] | None:
        """While nothing comes, Ray is asked whether the actors are alive and their links whole."""
        try:
            message = self._transport.receive()
        except PeerLostError:
            with contextlib.suppress(ray.exceptions.GetTimeoutError):  # Ray may know the cause
                ray.get([actor.check.remote() for actor in self._actors], timeout=FAILURE_GRACE_SECONDS)
            raise
        if message is None:
            checks = self._checks or [actor.check.remote() for actor in self._actors]
            answered, self._checks = ray.wait(checks, num_returns=len(checks), timeout=0)
            if any(ray.get(answered)):
                NOTICE.give()
        return message

    def _once_started(self, node: str, call: Any) -> Any:
        try:
            return ray.get(call)
        except ray.exceptions.ActorUnschedulableError:  # a node that is draining still counts as alive
            self._placement.avoided.add(node)
            raise

    @contextlib.contextmanager
    def _ending_on_failure(self, is_first: bool = False) -> Iterator[None]:
        """After Ray's own failures and after Ctrl-C, the actors are in an unknown state."""
        try:
            yield
        except BaseException as raised:
            self.close(reusable=False)
            error = raised.cause if isinstance(raised, ray.exceptions.RayTaskError) else raised
            if isinstance(error, Exception):
                local_ray.keep_logs()
            if is_first and isinstance(error, UnreachableError):  # a firewall, which restarting cannot fix
                raise BspError(*error.args) from None
            raise _explained(error) from raised.__cause__


def _awaits_earlier_row(failures: dict[int, Failure], waiting: set[int]) -> bool:
    return failures[min(failures)].is_bad_input and min(waiting) < min(failures)


def _explained(error: BaseException) -> BaseException:
    """Ray's failure in the user's terms. Only a `PeerLostError` is worth a restart."""
    errors = ray.exceptions
    died = isinstance(error, errors.RayActorError)
    if isinstance(error, errors.ObjectStoreFullError | errors.OutOfDiskError):
        return out_of_memory("the result does not fit in Ray's object store")
    if isinstance(error, errors.OutOfMemoryError) or (died and "low on memory" in str(error)):
        return out_of_memory("Ray stopped a peer because its node was nearly full")
    if died and getattr(error, "actor_init_failed", False):
        return BspError(
            f"a peer could not start ({str(error).strip().splitlines()[-1]}). Every node needs bsp and its"
            " dependencies: install them, or submit the checkout with --working-dir"
        )
    if died or isinstance(error, errors.ObjectLostError | errors.ActorUnschedulableError):
        return PeerLostError(f"a peer was lost ({type(error).__name__})")
    return error
