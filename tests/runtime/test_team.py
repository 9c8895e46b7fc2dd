"""The threads that share out a routine's tasks."""

import time

import numpy as np
import pytest

from bsp import thresholds
from bsp.jit import Routine
from bsp.jit.primitives import call
from bsp.jit.records import Ints, Record
from bsp.runtime import machine
from bsp.runtime.team import Team, TeamState


class Tally(Record):
    team: TeamState
    task: int
    rounds: int
    counts: Ints
    size: int
    first_faulty: int


@Routine
def count(tally: Tally, task: int, thread: int):
    tally.counts[task] += 1
    if task >= tally.first_faulty:
        raise ValueError("faulty")


@Routine
def count_in_rounds(tally: Tally):
    for _ in range(tally.rounds):
        call(tally.team.fork, tally.team, tally.task, tally, tally.size, True)


@pytest.fixture(params=[0, 1, 2, 24])
def team(request, monkeypatch):
    monkeypatch.setattr(machine, "usable_cpus", lambda: 24)
    yield (team := Team(request.param))
    team.close()


def tally_for(team, rounds, first_faulty=100):
    counts = np.zeros(100, np.int64)
    return Tally(team=team.state, task=count.address, rounds=rounds, counts=counts, size=100, first_faulty=first_faulty)


@pytest.mark.parametrize("spin", [0, thresholds.SPIN_NANOSECONDS])
def test_each_task_runs_once_even_on_more_threads_than_cores(team, spin, monkeypatch):
    monkeypatch.setattr(thresholds, "SPIN_NANOSECONDS", spin)
    tally = tally_for(team, 5000)
    assert team.run(count_in_rounds, tally) is None
    assert set(tally.counts) == {5000}


def test_the_first_failing_task_is_reported_and_the_team_goes_on(team):
    for first_faulty in range(0, 100, 3):
        tally = tally_for(team, 3, first_faulty)
        failure = team.run(count_in_rounds, tally)
        assert (failure.task, str(failure.error)) == (first_faulty, "faulty")
        assert set(tally.counts[: first_faulty + 1]) == {1}
    tally = tally_for(team, 2)
    assert team.run(count_in_rounds, tally) is None
    assert set(tally.counts) == {2} and not team.left_running


def test_idle_threads_sleep(team):
    team.run(count_in_rounds, tally_for(team, 10))
    time.sleep(0.05)
    before = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - before < 0.1
