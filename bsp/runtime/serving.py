"""The actor: a host that takes the driver's commands, and exchanges batches with the other actors.

Ray's calls bring what must be pickled, which is programs, and fetch exceptions. Barriers are served by a thread of
their own, so those calls are answered meanwhile. The driver's command names the hosts whose batches are on their way.
An actor that has all the peers passes barriers by itself, and tells the driver of them afterwards.
"""

import contextlib
import gc
import io
import pickle
import signal
import threading
import time
import traceback
from typing import Any, NamedTuple

import pyarrow as pa
import ray

from bsp.errors import BspError, InputError
from bsp.jit.notice import NOTICE
from bsp.runtime import shipping
from bsp.runtime.host import SYNCING, Host, HostBatch, HostLayout, PeerMetrics, PeerStop, Routed
from bsp.runtime.payload import Payload
from bsp.runtime.transport import DRIVER, LinkSettings, Transport

START, RESUME, FORGET, STOP, BATCH = range(5)
REPORT_SECONDS = 0.05
"""How long an actor goes on passing barriers by itself."""
_PRINTED = io.StringIO(), io.StringIO()
"""Standard output and error. They last as long as the actor, since a logging handler may hold on to one."""


class HostCommand(NamedTuple):
    """The header of the driver's command to start or resume a run. Its payloads are the replies."""

    run: int
    barrier: int
    senders: list[int]
    """The hosts that have sent this one a batch."""
    replied: list[int]
    """For each peer, the position of its reply among the payloads."""


class Failure(NamedTuple):
    peer: int
    is_bad_input: bool
    left_running: bool


class HostReport(NamedTuple):
    """The header of what a host tells the driver at a barrier. Its payloads are the reports."""

    host: int
    stops: list[tuple[int, int, PeerMetrics]]
    """Each peer's index, status and metrics."""
    receivers: list[int]
    printed: list[str]
    failure: Failure | None
    passed: list[list[PeerMetrics]]
    """The earlier barriers that the driver has not heard of."""
    has_compiled_for_long: bool


class PeerTraceback(Exception):
    """Where, on an actor, an exception was raised."""


def restored(peer: int, pickled: bytes, trace: str) -> BaseException:
    """Rebuild an actor's exception. Had it been raised through Ray, its type and message would have changed."""
    try:
        error = pickle.loads(pickled)
    except Exception:
        error = BspError(trace.strip().splitlines()[-1])
    error.__cause__ = PeerTraceback(f"in peer {peer}\n{trace}")
    return error


def _drained(stream: io.StringIO) -> str:
    text = stream.getvalue()
    stream.truncate(stream.seek(0))
    return text


class _Server:
    """It has a thread and is not one, since each release of Python may add private attributes to `Thread`."""

    def __init__(self, transport: Transport, host: Host) -> None:
        self.thread = threading.Thread(target=self._serve, daemon=True)
        self.transport, self.host, self.is_running = transport, host, True
        self.launches: dict[int, tuple[bytes, list[Any]]] = {}
        self.exception = b"", ""
        self.crash: BaseException | None = None
        self._batches: dict[tuple[int, int, int], HostBatch] = {}
        """By run, barrier and sending host. A quick host's next batch may come before this one's command."""

    def _serve(self) -> None:
        try:
            while self.is_running:
                if command := self._receive():
                    self._obey(*command)
        except BaseException as error:
            self.crash = error
        self.host.close()
        self.transport.close()

    def _receive(self) -> tuple[list[Any], list[Payload]] | None:
        """The next message if it is a command. A batch is stored until its command comes."""
        if (message := self.transport.receive()) is None or message[0][0] != BATCH:
            return message
        (_, run, barrier, host, senders, receivers), payloads = message
        if run in self.launches:  # or else it was abandoned
            self._batches[run, barrier, host] = list(map(Routed, senders, receivers, payloads))
        return None

    def _obey(self, command: list[Any], payloads: list[Payload]) -> None:
        if command[0] == STOP:
            self.is_running = False
        elif command[0] == FORGET:
            self.host.forget(command[1])
            for number in command[1]:
                self.launches.pop(number, None)
            self._batches = {key: batch for key, batch in self._batches.items() if key[0] in self.launches}
            if self.exception[1]:  # an exception and its frames refer to each other
                self.exception = b"", ""
                gc.collect()
        else:
            self._step(HostCommand(*command[1:]), payloads, starts=command[0] == START)

    def _step(self, command: HostCommand, payloads: list[Payload], starts: bool) -> None:
        run, barrier, senders, replied = command
        keys = [(run, barrier - 1, sender) for sender in senders]
        while self.is_running and not all(key in self._batches for key in keys):
            if self._receive():  # the only command that can come now is to stop
                self.is_running = False
        if not self.is_running:
            return
        stops: dict[int, PeerStop] = {}
        batches: dict[int, HostBatch] = {}
        passed: list[list[PeerMetrics]] = []
        began = last = time.perf_counter()
        # Prints travel with the barrier. Ray's log forwarding drops repeated lines, and the last ones of a short run.
        host, failure, (out, err) = self.host, None, _PRINTED
        try:
            with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
                if starts:  # each peer gets its own copy of the arguments, which it may change
                    frozen, self.launches[run] = self.launches[run], (b"", [])
                    stops, batches = host.start(run, (shipping.loads(*frozen) for _ in host.peers))
                else:
                    replies = {index: payloads[at] for index, at in zip(host.peers, replied, strict=False)}
                    stops, batches = host.resume(
                        run, [item for key in keys for item in self._batches.pop(key)], replies
                    )
                while self._needs_nobody(stops) and (now := time.perf_counter()) < began + REPORT_SECONDS:
                    passed.append([stop.metrics._replace(elapsed=now - last) for stop in stops.values()])
                    (stops, batches), last = host.resume(run, [], {}), now
        except BaseException as error:
            self.exception = b"", traceback.format_exc()
            with contextlib.suppress(Exception):
                self.exception = ray.cloudpickle.dumps(error), self.exception[1]
            first = min(host.failed, default=host.peers[0])
            failure = Failure(first, isinstance(error, InputError), host.left_running)
        for to, batch in batches.items():
            origins, receivers, contents = zip(*batch, strict=True)
            self.transport.send(to, (BATCH, run, barrier, host.number, origins, receivers), contents)
        statuses = [(index, stop.status, stop.metrics) for index, stop in stops.items()]
        printed = list(map(_drained, _PRINTED))
        answer = HostReport(host.number, statuses, list(batches), printed, failure, passed, NOTICE.is_given)
        self.transport.send(DRIVER, answer, [stop.report for stop in stops.values() if stop.report])

    def _needs_nobody(self, stops: dict[int, PeerStop]) -> bool:
        return [stop.status for stop in stops.values()] == [SYNCING] * self.host.layout.bounds[-1]


@ray.remote(num_cpus=0)
class Actor:
    """Serves one graph after another."""

    def __init__(self) -> None:
        gc.set_threshold(1_000_000)  # the imports ahead make many objects and no garbage
        pa.set_memory_pool(pa.system_memory_pool())  # so that writing reuses what NumPy has freed
        # Ray's handler would raise SystemExit in the program. To end at once makes this a loss like any other.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def listen(self, settings: LinkSettings, layout: HostLayout, number: int) -> str:
        size = len(layout.peers_of(number))
        host = Host(layout, number, size if size > 1 else 0, ray.get_runtime_context().get_node_id())
        self._server = _Server(Transport(settings), host)
        return self._server.transport.listen(ray.util.get_node_ip_address())

    def connect(self, endpoints: dict[int, str]) -> None:
        own = self._server.host.number
        self._server.transport.connect(own, {host: endpoint for host, endpoint in endpoints.items() if host != own})
        self._server.thread.start()

    def prepare(self, run: int, launch: bytes, references: list[Any]) -> None:
        self.check()
        self._server.launches[run] = launch, references

    def check(self) -> bool:
        """Returns whether it has compiled for long."""
        if hasattr(self, "_server") and self._server.crash:
            raise self._server.crash
        return NOTICE.is_given

    def exception(self) -> tuple[bytes, str]:
        return self._server.exception

    @ray.method(num_returns=2)
    def kept(self, number: int, peer: int) -> tuple[Any, None]:
        """The second result tells the driver whether the first could be stored, without fetching it."""
        return self._server.host.kept[number][peer], None

    def release(self) -> None:
        """Drop the graph, and hand its memory back to the system."""
        self._server.is_running = False
        self._server.thread.join()
        del self._server
        gc.collect()
        gc.freeze()  # what is left is the libraries, which the next collection need not scan again
        pa.system_memory_pool().release_unused()
