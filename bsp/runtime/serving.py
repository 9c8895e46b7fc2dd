"""The actor that hosts a peer, and how what it prints and raises reaches the driver."""

import contextlib
import gc
import io
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import ray

from bsp.errors import BspError
from bsp.runtime import lines, shipping
from bsp.runtime.arena import Arena
from bsp.runtime.host import SYNCING, Host, Step
from bsp.runtime.wires import from_wires, to_wire


def echo(printed: list[str]) -> None:
    for text, stream in zip(printed, (sys.stdout, sys.stderr), strict=True):
        if text:
            stream.write(text)


class PeerFailure(Exception):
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
        echo(self.printed)
        error = self.exception()
        error.__cause__ = PeerTraceback(f"in peer {self.index}\n{self.trace}")
        return error


class PeerTraceback(Exception):
    """Where, on an actor, an exception was raised."""


@ray.remote
class Actor:
    def __init__(self, index: int, count: int, switchboard: str | None) -> None:
        gc.set_threshold(100_000)  # the imports ahead make many objects and no garbage
        pa.set_memory_pool(pa.system_memory_pool())  # so that writing reuses what NumPy has freed
        # Ray's handler would raise SystemExit in the program. To end at once makes this a loss like any other.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        self._index = index
        self._host = Host(index, count)
        self._line = lines.dial(switchboard, index)
        self._arena: Arena | None = None
        self._has_failed = False

    def map_arena(self) -> list[Any]:
        assert self._line
        descriptor = self._line.receive_descriptor()
        self._arena = Arena(descriptor, self._index)
        os.close(descriptor)
        return self.ping()

    def start(self, run: int, launch: bytes, references: list[Any]) -> list[Any]:
        return self._step(run, lambda: self._host.start(run, shipping.loads(launch, references)))

    def resume(self, run: int, inbox: list[Any], reply: Any) -> list[Any]:
        parcels = from_wires([*inbox, reply] if reply else inbox, self._arena)
        return self._step(run, lambda: self._host.resume(run, parcels[: len(inbox)], parcels[-1] if reply else None))

    def serve(self) -> list[Any] | None:
        """`resume` for each request on the line, until the driver hangs up."""
        assert self._line
        answer = None
        while request := self._line.receive():
            try:
                answer = self.resume(*request)
            except Exception:
                self._line.offer(None)
                self._line.receive()
                raise
            if not self._line.offer(answer):
                self._line.offer(None)
        return answer

    def ping(self) -> list[Any]:
        return self._step(-1, lambda: Step(SYNCING, None, {}, []))

    def kept(self, number: int) -> Any:
        return self._host.kept(number)

    def forget(self, numbers: list[int]) -> None:
        self._host.forget(numbers)
        if self._arena:
            self._arena.discard(numbers)
        if self._has_failed:  # an exception and its frames refer to each other
            self._has_failed = False
            gc.collect()

    def _step(self, run: int, advance: Callable[[], Step]) -> list[Any]:
        # Prints travel with the barrier. Ray's log forwarding drops repeated lines, and the last ones of a short run.
        out, err = io.StringIO(), io.StringIO()
        try:
            with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
                step = advance()
        except (Exception, SystemExit) as error:
            pickled, self._has_failed = None, True
            with contextlib.suppress(Exception):
                pickled = ray.cloudpickle.dumps(error)
            raise PeerFailure(self._index, pickled, traceback.format_exc(), [out.getvalue(), err.getvalue()]) from None
        parcels = [to_wire(parcel, self._arena, run) for parcel in step.outbox.values()]
        report = step.report and to_wire(step.report, self._arena, run)
        return [step.status, report, list(step.outbox), parcels, step.effort, [out.getvalue(), err.getvalue()]]
