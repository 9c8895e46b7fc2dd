"""Peers as Ray actors. Large parcels go from actor to actor; the driver routes only the places where they lie."""

import contextlib
import itertools
import logging
from collections.abc import Iterable
from typing import Any

import ray

from bsp.errors import BspError, InputError, PeerLostError, out_of_memory
from bsp.runtime import arena, lines, placement, shipping
from bsp.runtime.host import FINISHED, Launch, Step
from bsp.runtime.parcel import Parcel
from bsp.runtime.serving import Actor, PeerFailure, echo
from bsp.runtime.wires import from_wires, to_wire

FAILURE_GRACE_SECONDS = 2.0
"""After an exception, peers that reach the barrier in this time keep their data. Otherwise all are ended."""

log = logging.getLogger(__name__)


def start_hosts(count: int, cpus_each: float, restarting: bool) -> "RayHosts":
    try:
        return RayHosts(count, cpus_each, restarting)
    except placement.ShortageError:
        if not restarting:
            raise
    # The lost node took its CPUs along. To finish on fewer is better than to lose the run.
    log.warning("the CPUs cannot be reserved again; going on without a reservation")
    return RayHosts(count, 0)


class RayHosts:
    def __init__(self, count: int, cpus_each: float, restarting: bool = False) -> None:
        self.alive = True
        self._switchboard = lines.Switchboard(count)
        self._lines: list[lines.Line] = []
        self._arena: arena.Arena | None = None
        self._serving: dict[int, Any] = {}
        """The open calls, in which actors listen to their lines."""
        address = self._switchboard.address
        self._actors = [
            Actor.options(num_cpus=cpus_each, scheduling_strategy=strategy).remote(index, count, address)  # type: ignore[attr-defined]
            for index, strategy in zip(range(count), placement.strategies(cpus_each), strict=False)
        ]
        if cpus_each:
            try:
                placement.await_reservations([actor.ping.remote() for actor in self._actors], cpus_each, restarting)
            except BaseException:
                self.close()
                raise

    def freeze(self, launch: Launch) -> tuple[bytes, list[Any]]:
        return shipping.dumps(launch)

    def start(self, run: int, frozen: tuple[bytes, list[Any]]) -> dict[int, Step]:
        self._hang_up()
        steps = self._gather({index: actor.start.remote(run, *frozen) for index, actor in enumerate(self._actors)})
        if connected := self._switchboard.answer():
            self._take_short_cuts(connected)
        return steps

    def resume(self, run: int, deliveries: dict[int, tuple[list[Any], Parcel | None]]) -> dict[int, Step]:
        requests = {index: [run, inbox, reply and to_wire(reply)] for index, (inbox, reply) in deliveries.items()}
        try:
            asked = {index for index, request in requests.items() if self._ask(index, request)}
            if len(asked) == len(requests):
                answers = list(itertools.takewhile(bool, (self._lines[index].receive() for index in requests)))
                if len(answers) == len(requests):
                    return self._to_steps(requests, answers)
            served = self._hang_up()
        except BaseException:  # an interruption, after which the lines are out of step
            self.close()
            raise
        return self._gather(
            {i: served[i] if i in asked else self._actors[i].resume.remote(*requests[i]) for i in requests}
        )

    def export(self, number: int) -> list[Any]:
        """References to a kept value. The driver owns them, so they outlive the actors."""
        self._hang_up()
        references = [actor.kept.remote(number) for actor in self._actors]
        ray.wait(references, num_returns=len(references), fetch_local=False)
        self._gather(dict(enumerate(actor.ping.remote() for actor in self._actors)))
        return references

    def forget(self, numbers: Iterable[int]) -> None:
        self._hang_up()
        for actor in self._actors:
            actor.forget.remote(list(numbers))

    def close(self) -> None:
        self.alive = False
        self._switchboard.close()
        while self._lines:
            self._lines.pop().close()
        self._serving, self._arena = {}, None
        while self._actors and ray.is_initialized():
            with contextlib.suppress(ValueError):  # a handle from a Ray that has since been shut down
                ray.kill(self._actors.pop())

    def _take_short_cuts(self, connected: list[lines.Line]) -> None:
        """All actors are on this machine, so barriers can go over lines, and parcels through shared memory."""
        self._lines = connected
        with contextlib.suppress(OSError), arena.create(len(connected)) as descriptor:  # a ulimit may forbid it
            shared = arena.Arena(descriptor)
            for line in connected:
                line.offer_descriptor(descriptor)
            self._arena = shared
        if self._arena:
            self._gather(dict(enumerate(actor.map_arena.remote() for actor in self._actors)))

    def _ask(self, index: int, request: list[Any]) -> bool:
        asked = bool(self._lines) and self._lines[index].ask(request)
        if asked and index not in self._serving:
            self._serving[index] = self._actors[index].serve.remote()
        return asked

    def _hang_up(self) -> dict[int, Any]:
        """End the open calls, each of which then returns its actor's latest answer."""
        served, self._serving = self._serving, {}
        for index in served:
            self._lines[index].offer(None)
        return served

    def _gather(self, calls: dict[int, Any]) -> dict[int, Step]:
        try:
            try:
                return self._to_steps(calls, ray.get(list(calls.values())))
            except ray.exceptions.RayTaskError as error:
                if isinstance(error.cause, ray.exceptions.RayError):
                    raise error.cause from None
                if not isinstance(error.cause, PeerFailure):
                    raise
                failure = self._first_failure(calls, error.cause)
        except BaseException as error:
            self.close()
            if explanation := _explain(error):
                raise explanation from error
            raise
        raise failure.restore()

    def _to_steps(self, indices: Iterable[int], answers: list[Any]) -> dict[int, Step]:
        steps = {}
        for index, (status, report, receivers, parcels, effort, printed) in zip(indices, answers, strict=True):
            echo(printed)
            opened = report and from_wires([report], self._arena, copy=status == FINISHED)[0]  # a result may be kept
            steps[index] = Step(status, opened, dict(zip(receivers, parcels, strict=True)), effort)
        return steps

    def _first_failure(self, calls: dict[int, Any], failure: PeerFailure) -> PeerFailure:
        """The failure of the lowest peer, so that of several bad rows the first is reported."""
        if isinstance(failure.exception(), InputError):
            earlier = [call for index, call in calls.items() if index <= failure.index]
            ray.wait(earlier, num_returns=len(earlier))
        ready, busy = ray.wait(list(calls.values()), num_returns=len(calls), timeout=FAILURE_GRACE_SECONDS)
        for call in ready:
            try:
                ray.get(call)
            except ray.exceptions.RayError as error:
                if isinstance(other := getattr(error, "cause", None), PeerFailure) and other.index < failure.index:
                    failure = other
        if busy:
            self.close()
        return failure


def _explain(error: BaseException) -> BspError | None:
    """Ray's failure in the user's terms. Only a `PeerLostError` is worth a restart."""
    errors = ray.exceptions
    if isinstance(error, errors.ObjectStoreFullError | errors.OutOfDiskError):
        return out_of_memory("the messages of one superstep do not fit in Ray's object store")
    died = isinstance(error, errors.RayActorError)
    if isinstance(error, errors.OutOfMemoryError) or (died and "low on memory" in str(error)):
        return out_of_memory("Ray stopped a peer because its node was nearly full")
    if isinstance(error, errors.RayActorError) and error.actor_init_failed:
        return BspError(
            f"a peer could not start ({str(error).strip().splitlines()[-1]}). Every node needs bsp and its"
            " dependencies: install them, or submit the checkout with --working-dir"
        )
    if died or isinstance(error, errors.ObjectLostError | errors.ActorUnschedulableError):
        return PeerLostError(f"a peer was lost ({type(error).__name__})")
    return None
