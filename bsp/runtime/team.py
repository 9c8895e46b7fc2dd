"""A host's threads for compiled code. They wait there too, without the GIL, so a handover takes about a microsecond.

The first thread, the *leader*, runs a routine for the caller. That routine may `fork` another into numbered tasks,
which all threads take in order as they come free. The leader waits only for tasks that have begun, and never for a
thread, so one that gets no core holds nobody up. A waiting thread spins briefly, yielding its core, and then sleeps.
The caller only waits, which lets Ctrl-C reach it even if a task never ends.
"""

import ctypes
import os
import threading
import time
import weakref
from typing import NamedTuple

import numpy as np

from bsp import thresholds
from bsp.jit import Routine
from bsp.jit.primitives import address_of, atomic_add, atomic_read, atomic_swap, call, call_c, on_stack
from bsp.jit.records import Ints, Record
from bsp.lazy import cached_property
from bsp.runtime import machine, threads

_LINE = 16
"""The words between two that different threads write, so that each has a cache line."""
_UNCLAIMED, _UNFINISHED, _JOBS, _FIRST_FAILED, _IS_CLOSED = range(0, 5 * _LINE, _LINE)
"""Positions in `TeamState.counters`."""
_IS_ASLEEP, _TASK, _IS_SHARED, _LOCK = range(4)
"""Positions in a thread's line of `TeamState.threads`. The caller has the last line."""
_NONE_FAILED = 2**62
_FOREVER, _POLL_MICROSECONDS = -1, 50_000
_CLOCK = time.CLOCK_MONOTONIC

_allocate_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire_lock = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)
_free_lock = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThread_free_lock", ctypes.pythonapi))
_teams: "weakref.WeakSet[Team]" = weakref.WeakSet()


class TeamState(Record):
    size: int
    fork: int
    """The address of `fork(team, routine, record, count, is_long)`, which calls `routine(record, task, thread)` for
    each of `count` tasks. Unless they are said to be long, the leader takes them alone until they prove so."""
    spin_nanoseconds: int
    solo_nanoseconds: int
    counters: Ints
    threads: Ints
    job: int
    job_record: int
    routine: int
    record: int
    task_count: int


class TaskFailure(NamedTuple):
    task: int
    thread: int
    error: BaseException
    line: tuple[str, int] | None
    """The file and line that raised it, if that code is checked."""


class _Cancelled(Exception):
    """Ends the leader's routine after another thread's task has failed, or after Ctrl-C."""


class Team:
    def __init__(self, most_threads: int) -> None:
        """With 0, routines run on the caller's thread. The threads start when they are first needed."""
        self._most_threads, self.left_running = most_threads, False
        self._crew: _Crew | None = None
        _teams.add(self)

    @cached_property
    def size(self) -> int:
        """More threads than CPUs would gain nothing."""
        return max(min(self._most_threads, machine.usable_cpus()), 1)

    @property
    def state(self) -> TeamState:
        """What a routine needs in order to fork. It is replaced after a `run` that left a thread behind."""
        if self._crew is None:
            self._crew = _Crew(self.size if self._most_threads else 0)
        return self._crew.state

    def run(self, routine: Routine, record: Record) -> TaskFailure | None:
        """Call `routine(record)`. If tasks raise exceptions, the first of those tasks is returned."""
        address, state, crew = routine.address, self.state, self._crew
        assert crew
        crew.record = record
        for marks in crew.marks:
            marks.clear()  # left by exceptions that were handled
        try:
            if crew.is_threaded:
                state.job, state.job_record = address, record.address
                if not _submit(state, True, _POLL_MICROSECONDS):
                    crew.wait()
            else:
                crew.run_here(routine, record)
        except BaseException:
            state.counters[_FIRST_FAILED] = -1
            _submit(state, False, _POLL_MICROSECONDS)
            raise
        finally:
            failures, crew.failures = crew.failures, []
            if state.counters[_JOBS]:
                self.left_running = True
                self.close()
            else:
                crew.record, state.counters[_FIRST_FAILED] = None, _NONE_FAILED
        return min(failures, key=lambda failure: failure.task, default=None)

    def close(self) -> None:
        """End the threads. A later `run` starts new ones."""
        crew, self._crew = self._crew, None
        if crew and crew.is_threaded:
            _dismiss(crew.state)


def _after_fork() -> None:
    """A child has none of its parent's other threads."""
    for team in _teams:
        team._crew = None


os.register_at_fork(after_in_child=_after_fork)


class _Crew:
    """One set of threads. They refer to it, so one that is left behind keeps alive all that it may still write to."""

    def __init__(self, count: int) -> None:
        from bsp.jit import lowering

        size, self.is_threaded = max(count, 1), count > 0
        self.record: Record | None = None
        self.failures: list[TaskFailure] = []
        self.marks = [] if count else [lowering.fault_marks()]
        self.state = state = TeamState(size=size, fork=_fork.address, solo_nanoseconds=thresholds.SOLO_NANOSECONDS)
        state.spin_nanoseconds = thresholds.SPIN_NANOSECONDS if machine.usable_cpus() > 1 else 0
        state.counters, state.threads = np.zeros(5 * _LINE, np.int64), np.zeros((size + 1) * _LINE, np.int64)
        state.counters[_FIRST_FAILED] = _NONE_FAILED
        if self.is_threaded:
            state.threads[_LOCK::_LINE] = locks = [_allocate_lock() for _ in range(size + 1)]
            for lock in locks:
                _acquire_lock(lock, 0)
                weakref.finalize(state, _free_lock, lock).atexit = False
            assert _work.address and _submit.address and _dismiss.address  # so that only this thread compiles
        for thread in range(count):
            threading.Thread(target=self._serve, args=[thread], name="bsp team", daemon=True).start()

    def wait(self) -> None:
        """Until the job has ended; or, once a task has failed, until the others have had their time."""
        deadline = None
        while not _submit(self.state, False, _POLL_MICROSECONDS):
            if self.failures:
                deadline = deadline or time.perf_counter() + threads.FAILURE_GRACE_SECONDS
                if time.perf_counter() > deadline:
                    return

    def run_here(self, routine: Routine, record: Record) -> None:
        try:
            routine(record)
        except Exception as error:
            self._note(0, error)

    def _serve(self, thread: int) -> None:
        from bsp.jit import lowering

        self.marks.append(lowering.fault_marks())
        has_failed = False
        while True:
            try:
                return _work(self.state, thread, has_failed)
            except _Cancelled:
                has_failed = True
            except BaseException as error:
                has_failed = True
                self._note(thread, error)

    def _note(self, thread: int, error: BaseException) -> None:
        from bsp.jit import compiler

        task, counters = int(self.state.threads[thread * _LINE + _TASK]), self.state.counters
        self.failures.append(TaskFailure(task, thread, error.with_traceback(None), compiler.take_fault_line()))
        counters[_FIRST_FAILED] = min(failure.task for failure in self.failures)


def nanoseconds() -> int:
    """For compiled code: the clock of `time.monotonic_ns`."""
    now = on_stack((0, 0))
    call_c("clock_gettime", _CLOCK, address_of(now))
    return now[0][0] * 1_000_000_000 + now[0][1]


def _wake(team: TeamState, thread: int) -> None:
    own = thread * _LINE
    if atomic_read(team.threads, own + _IS_ASLEEP) and atomic_swap(team.threads, own + _IS_ASLEEP, 0):
        call_c("PyThread_release_lock", team.threads[own + _LOCK])


def _wait(team: TeamState, thread: int, counter: int, is_positive: bool, microseconds: int) -> bool:
    """Wait for a counter to be positive, or not to be. Returns whether it is so, which after one sleep it need not be.

    Whoever clears a sleeper's flag releases its lock, once.
    """
    own, deadline, is_flagged = thread * _LINE, 0, False
    while (atomic_read(team.counters, counter) > 0) != is_positive and not atomic_read(team.counters, _IS_CLOSED):
        if is_flagged:
            if call_c("PyThread_acquire_lock_timed", team.threads[own + _LOCK], microseconds, 0) == 1:
                is_flagged = False
            break
        now = nanoseconds()
        deadline = deadline or now + team.spin_nanoseconds
        if now < deadline:
            call_c("sched_yield")
        else:
            atomic_swap(team.threads, own + _IS_ASLEEP, 1)
            is_flagged = True
    if is_flagged and not atomic_swap(team.threads, own + _IS_ASLEEP, 0):
        call_c("PyThread_acquire_lock_timed", team.threads[own + _LOCK], _FOREVER, 0)
    return (atomic_read(team.counters, counter) > 0) == is_positive


def _take_tasks(team: TeamState, thread: int) -> None:
    """Until none is left to take; and the leader until all have ended. Any after one that has failed are skipped."""
    own = thread * _LINE
    while True:
        if team.threads[own + _IS_SHARED]:  # a task has ended here, by an exception too
            team.threads[own + _IS_SHARED] = False
            if atomic_add(team.counters, _UNFINISHED, -1) == 1:
                _wake(team, 0)
        unclaimed = atomic_add(team.counters, _UNCLAIMED, -1)
        if unclaimed <= 0:
            break
        team.threads[own + _TASK] = task = team.task_count - unclaimed
        team.threads[own + _IS_SHARED] = True
        if task < atomic_read(team.counters, _FIRST_FAILED):
            call(team.routine, team.record, task, thread)
    while thread == 0 and not _wait(team, 0, _UNFINISHED, False, _FOREVER) and not team.counters[_IS_CLOSED]:
        pass


@Routine
def _fork(team: TeamState, routine: int, record: int, count: int, is_long: int) -> None:
    task, may_share = 0, team.size > 1 and count > 1
    deadline = nanoseconds() + team.solo_nanoseconds if may_share and not is_long else 0
    while task < count and not (may_share and task < count - 1 and (is_long or (task and nanoseconds() > deadline))):
        team.threads[_TASK] = task
        call(routine, record, task, 0)
        task += 1
    if task < count:
        team.routine, team.record, team.task_count = routine, record, count
        atomic_swap(team.counters, _UNFINISHED, count - task)
        atomic_swap(team.counters, _UNCLAIMED, count - task)
        for thread in range(1, min(team.size, count - task)):
            _wake(team, thread)
        _take_tasks(team, 0)
    if atomic_read(team.counters, _FIRST_FAILED) != _NONE_FAILED:
        raise _Cancelled


@Routine
def _work(team: TeamState, thread: int, has_failed: int) -> None:
    """A thread's life. After an exception it is entered again, and first ends the task and the job that raised it."""
    while not atomic_read(team.counters, _IS_CLOSED):
        if has_failed or _wait(team, thread, _UNCLAIMED if thread else _JOBS, True, _FOREVER):
            if thread or has_failed:
                _take_tasks(team, thread)
            else:
                call(team.job, team.job_record)
            if thread == 0:
                atomic_swap(team.counters, _JOBS, 0)
                _wake(team, team.size)
        has_failed = 0


@Routine
def _submit(team: TeamState, is_new: int, microseconds: int) -> int:
    """Start the job if it is new, and wait for it. Returns whether it has ended."""
    if is_new:
        atomic_swap(team.counters, _JOBS, 1)
        _wake(team, 0)
    return 1 if _wait(team, team.size, _JOBS, False, microseconds) else 0


@Routine
def _dismiss(team: TeamState) -> None:
    atomic_swap(team.counters, _IS_CLOSED, 1)
    for thread in range(team.size):
        _wake(team, thread)
