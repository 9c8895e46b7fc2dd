"""The threads on which one host runs its peers from barrier to barrier.

Kernels release the GIL, so long steps run in parallel. A short step is mostly Python, for which threads would only
contend, so one thread takes the peers in turn and the others are woken when that takes too long. The caller only
waits, which lets Ctrl-C reach it even while compiled code runs.
"""

import contextlib
import ctypes
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from queue import Empty, SimpleQueue
from typing import Any, ClassVar, TypeVar

from bsp.errors import InputError

SHORT_STEP_SECONDS = 0.001
FAILURE_GRACE_SECONDS = 2.0
"""After an exception, the other peers get this long to reach the barrier."""

T = TypeVar("T")
_NOTICE_SECONDS = 0.05
"""A thread that is running Python notices within this time that it has been given up."""

_turn = threading.Lock()
_pools: "weakref.WeakSet[Threads]" = weakref.WeakSet()


def _after_fork() -> None:
    """A child has none of its parent's other threads, so nothing would release their lock or take their work."""
    global _turn
    _turn = threading.Lock()
    for pool in _pools:
        pool._forget_threads()


os.register_at_fork(after_in_child=_after_fork)


class _GivenUp(SystemExit):
    """Raised in a thread whose task is no longer wanted. It is made there, when that thread next runs Python."""

    reached: ClassVar[weakref.WeakSet[threading.Thread]] = weakref.WeakSet()

    def __init__(self) -> None:
        self.reached.add(threading.current_thread())


def in_turn(items: Iterable[T]) -> list[T]:
    """Make these while no other thread does so. For Python with many short calls, threads only contend."""
    with _turn:
        return list(items)


class _Round:
    def __init__(self, tasks: Sequence[Callable[[], Any]]) -> None:
        self.waiting = deque(enumerate(tasks))
        self.running: dict[int, threading.Thread] = {}
        """The thread of each task that has begun and not ended."""
        self.results: list[Any] = [None] * len(tasks)
        self.failures: dict[int, BaseException] = {}
        self.changes: SimpleQueue[None] = SimpleQueue()
        self.lock, self.cpu_seconds = threading.Lock(), 0.0

    def work(self) -> None:
        while True:
            with self.lock:
                if not self.waiting or self.failures:
                    return self.changes.put(None)
                index, task = self.waiting.popleft()
                self.running[index], started = threading.current_thread(), time.thread_time()
            try:
                self.results[index] = task()
            except BaseException as error:
                self.failures[index] = error
            self.cpu_seconds += time.thread_time() - started
            del self.running[index]

    def wait(self, seconds: float | None) -> bool:
        """Wait until a thread stops working, or for `seconds`. Returns whether the round is over."""
        with contextlib.suppress(Empty):
            self.changes.get(timeout=seconds)
        with self.lock:
            return not self.running and (not self.waiting or bool(self.failures))

    def awaits_earlier_row(self) -> bool:
        """Whether to wait for a peer with a lower index, so that the input's first bad row is the one reported."""
        first = min(self.failures)
        return isinstance(self.failures[first], InputError) and min(self.running, default=first) < first


class Threads:
    def __init__(self, count: int) -> None:
        """With a `count` of 0, tasks run on the caller's thread."""
        self._count, self._started, self._was_short = count, 0, True
        self._rounds: SimpleQueue[_Round | None] = SimpleQueue()
        self.left_running = False
        """Whether a task was ever given up. Compiled code cannot be stopped, so it may be running still."""
        self._given_up: list[threading.Thread] = []
        _pools.add(self)

    def run(self, tasks: Sequence[Callable[[], Any]], is_step: bool = True) -> list[Any]:
        """Each task's result, or the first one's exception. After a short step, the next starts on one thread."""
        if not self._count or not tasks:
            return [task() for task in tasks]
        round, most = _Round(tasks), min(self._count, len(tasks))
        try:
            starts_alone = is_step and self._was_short
            self._wake(round, 1 if starts_alone else most)
            if not (is_over := round.wait(SHORT_STEP_SECONDS * min(len(tasks) / 8, 1))) and starts_alone:
                self._wake(round, most - 1, busy=1)
            while not is_over and (not round.failures or round.awaits_earlier_row()):
                is_over = round.wait(None)
            deadline = time.perf_counter() + FAILURE_GRACE_SECONDS
            while not is_over and (left := deadline - time.perf_counter()) > 0:
                is_over = round.wait(left)
            self._was_short = round.cpu_seconds < SHORT_STEP_SECONDS if is_step else self._was_short
            if round.failures:
                raise round.failures[min(round.failures)]
            return round.results
        finally:
            with round.lock:
                round.waiting.clear()
                round.failures.clear()  # their tracebacks refer to the round
            if abandoned := list(round.running.values()):
                self._give_up(abandoned)

    def settle(self) -> None:
        """Wait until no task that was given up can change anything.

        One that is still inside compiled code stops at its next line of Python, so it is not waited for, as it may
        never return. One that has reached that line is cleaning up, or has swallowed the exception and goes on.
        """
        for thread in self._given_up:
            if thread in _GivenUp.reached:
                thread.join()
        self._given_up = [thread for thread in self._given_up if thread.is_alive()]

    def close(self) -> None:
        """End the threads. A later `run` starts new ones."""
        for _ in range(self._started):
            self._rounds.put(None)
        self._forget_threads()

    def _forget_threads(self) -> None:
        self._rounds, self._started = SimpleQueue(), 0

    def _give_up(self, threads: list[threading.Thread]) -> None:
        self.left_running = True
        self._given_up += threads
        for thread in threads:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(_GivenUp))
        self.close()
        for thread in threads:
            thread.join(_NOTICE_SECONDS)

    def _wake(self, round: _Round, count: int, busy: int = 0) -> None:
        while self._started < count + busy:
            threading.Thread(target=_serve, args=[self._rounds], name="bsp peer", daemon=True).start()
            self._started += 1
        for _ in range(count):
            self._rounds.put(round)


def _serve(rounds: "SimpleQueue[_Round | None]") -> None:
    while round := rounds.get():
        round.work()
        del round  # or an idle thread would hold on to the results
