"""Peers as Ray actors. Large parcels go from actor to actor through the object store; the driver routes references."""

import contextlib
import gc
import io
import logging
import pickle
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import ray

from bsp.errors import BspError, InputError, PeerLostError, out_of_memory
from bsp.runtime import placement, shipping
from bsp.runtime.host import SYNCING, Host, Launch, Step
from bsp.runtime.parcel import Parcel

SMALL_PARCEL_BYTES = 32 << 10
"""A parcel up to this size rides with the barrier call: a stored object costs as much as a barrier."""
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
        self._actors = [
            _Actor.options(num_cpus=cpus_each, scheduling_strategy=strategy).remote(index, count)  # type: ignore[attr-defined]
            for index, strategy in zip(range(count), placement.strategies(cpus_each), strict=False)
        ]
        if cpus_each:
            try:
                placement.await_reservations([actor.ping.remote() for actor in self._actors], cpus_each, restarting)
            except BaseException:
                self.close()
                raise

    def start(self, run: int, launches: Sequence[Launch]) -> dict[int, Step]:
        shipped = [shipping.dumps(launch) for launch in launches]
        return self._gather({i: self._actors[i].start.remote(run, *launch) for i, launch in enumerate(shipped)})

    def resume(self, run: int, deliveries: dict[int, tuple[list[Any], Parcel | None]]) -> dict[int, Step]:
        return self._gather(
            {
                index: self._actors[index].resume.remote(run, inbox, reply and _to_wire(reply))
                for index, (inbox, reply) in deliveries.items()
            }
        )

    def export(self, number: int) -> list[Any]:
        """References to a kept value. The driver owns them, so they outlive the actors."""
        references = [actor.kept.remote(number) for actor in self._actors]
        ray.wait(references, num_returns=len(references), fetch_local=False)
        self._gather(dict(enumerate(actor.ping.remote() for actor in self._actors)))
        return references

    def forget(self, numbers: Iterable[int]) -> None:
        for actor in self._actors:
            actor.forget.remote(list(numbers))

    def close(self) -> None:
        self.alive = False
        while self._actors and ray.is_initialized():
            with contextlib.suppress(ValueError):  # a handle from a Ray that has since been shut down
                ray.kill(self._actors.pop())

    def _gather(self, calls: dict[int, Any]) -> dict[int, Step]:
        try:
            try:
                answers = ray.get(list(calls.values()))
                return {index: _to_step(*answer) for index, answer in zip(calls, answers, strict=True)}
            except ray.exceptions.RayTaskError as error:
                if isinstance(error.cause, ray.exceptions.RayError):
                    raise error.cause from None
                if not isinstance(error.cause, _PeerFailure):
                    raise
                failure = self._first_failure(calls, error.cause)
        except BaseException as error:
            self.close()
            if explanation := _explain(error):
                raise explanation from error
            raise
        raise failure.restore()

    def _first_failure(self, calls: dict[int, Any], failure: "_PeerFailure") -> "_PeerFailure":
        """The failure of the lowest peer, so that of several bad rows the first is reported."""
        if isinstance(failure.exception(), InputError):
            earlier = [call for index, call in calls.items() if index <= failure.index]
            ray.wait(earlier, num_returns=len(earlier))
        ready, busy = ray.wait(list(calls.values()), num_returns=len(calls), timeout=FAILURE_GRACE_SECONDS)
        for call in ready:
            try:
                ray.get(call)
            except ray.exceptions.RayError as error:
                if isinstance(other := getattr(error, "cause", None), _PeerFailure) and other.index < failure.index:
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


def _to_wire(parcel: Parcel) -> Any:
    if parcel.size > SMALL_PARCEL_BYTES:
        return ray.put((parcel.messages, parcel.buffers))
    return [parcel.messages, [buffer.tobytes() for buffer in parcel.buffers]]


def _from_wire(wires: Sequence[Any]) -> list[Parcel]:
    references = [wire for wire in wires if isinstance(wire, ray.ObjectRef)]
    stored = iter(ray.get(references) if references else ())
    contents = [next(stored) if isinstance(wire, ray.ObjectRef) else wire for wire in wires]
    return [Parcel(messages, [np.frombuffer(buffer, np.uint8) for buffer in buffers]) for messages, buffers in contents]


def _to_step(
    status: int, report: Any, receivers: list[int], parcels: list[Any], effort: Any, printed: list[str]
) -> Step:
    _echo(printed)
    return Step(status, report and _from_wire([report])[0], dict(zip(receivers, parcels, strict=True)), effort)


def _echo(printed: list[str]) -> None:
    for text, stream in zip(printed, (sys.stdout, sys.stderr), strict=True):
        if text:
            stream.write(text)


class _PeerFailure(Exception):
    """A peer's exception in transit. Ray's own wrapping would change its type and message."""

    def __init__(self, index: int, pickled: bytes | None, trace: str, printed: list[str]) -> None:
        super().__init__(index, pickled, trace, printed)
        self.index, self.pickled, self.trace, self.printed = index, pickled, trace, printed

    def exception(self) -> BaseException:
        try:
            return pickle.loads(self.pickled or b"")
        except Exception:
            return BspError(self.trace.strip().splitlines()[-1])

    def restore(self) -> BaseException:
        _echo(self.printed)
        error = self.exception()
        error.__cause__ = PeerTraceback(f"in peer {self.index}\n{self.trace}")
        return error


class PeerTraceback(Exception):
    """Where, on an actor, an exception was raised."""


@ray.remote
class _Actor:
    def __init__(self, index: int, count: int) -> None:
        gc.set_threshold(100_000)  # the imports ahead make many objects and no garbage
        pa.set_memory_pool(pa.system_memory_pool())  # so that writing reuses what NumPy has freed
        self._index = index
        self._host = Host(index, count)

    def start(self, run: int, launch: bytes, references: list[Any]) -> list[Any]:
        return self._step(lambda: self._host.start(run, shipping.loads(launch, references)))

    def resume(self, run: int, inbox: list[Any], reply: Any) -> list[Any]:
        parcels = _from_wire([*inbox, reply] if reply else inbox)
        return self._step(lambda: self._host.resume(run, parcels[: len(inbox)], parcels[-1] if reply else None))

    def ping(self) -> list[Any]:
        return self._step(lambda: Step(SYNCING, None, {}, []))

    def kept(self, number: int) -> Any:
        return self._host.kept(number)

    def forget(self, numbers: list[int]) -> None:
        self._host.forget(numbers)

    def _step(self, advance: Callable[[], Step]) -> list[Any]:
        # Prints travel with the barrier. Ray's log forwarding drops repeated lines, and the last ones of a short run.
        out, err = io.StringIO(), io.StringIO()
        try:
            with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
                step = advance()
        except (Exception, SystemExit) as error:
            pickled = None
            with contextlib.suppress(Exception):
                pickled = ray.cloudpickle.dumps(error)
            raise _PeerFailure(self._index, pickled, traceback.format_exc(), [out.getvalue(), err.getvalue()]) from None
        # Plain lists, because Ray then needs no pickling for a barrier with small parcels.
        parcels = [_to_wire(parcel) for parcel in step.outbox.values()]
        report = step.report and _to_wire(step.report)
        return [step.status, report, list(step.outbox), parcels, step.effort, [out.getvalue(), err.getvalue()]]
