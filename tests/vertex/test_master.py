from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import bsp

PATH = [(f"v{i}", f"v{i + 1}") for i in range(6)]


class Best(NamedTuple):
    degree: int
    vertex: bsp.VertexId


class Phases(bsp.VertexProgram):
    state = bsp.State(seen=0.0)
    shared = bsp.Shared(phase=0, scale=np.ones(2))
    aggregators = bsp.Aggregators(
        now=bsp.Sum(int),
        ever=bsp.Sum(int, persistent=True),
        best=bsp.Max(Best),
        product=bsp.Combine(int, lambda a, b: a * b),
        unused=bsp.Min(float),
    )

    def compute(self, v, incoming):
        v.state.seen = 100 * v.aggregated.ever + v.aggregated.now + v.shared.scale[1]
        v.aggregate("now", v.shared.phase)
        v.aggregate("ever", 1)
        v.aggregate("best", Best(v.out_degree, v.number))
        v.aggregate("product", v.number + 1)
        v.vote_to_halt()

    def master(self, m):
        if m.idle and m.shared.phase < 2:
            m.shared.phase += 1
            m.shared.scale[1] /= 2
            m.wake_all()


@pytest.mark.parametrize("partitions", [1, 9])
def test_the_master_steers_phases_and_aggregators_add_up(partitions, interpreted):
    with bsp.read(PATH, inline=True, partitions=partitions, interpreted=interpreted) as graph:
        result = graph.run(Phases())
        assert set(result.to_dict().values()) == {100 * 14 + 7 + 0.25}
    assert (result.converged, result.supersteps) == (True, 3)
    assert result.aggregated == {"now": 14, "ever": 21, "best": Best(1, "v5"), "product": 5040, "unused": np.inf}


class Restless(bsp.VertexProgram):
    aggregators = bsp.Aggregators(runs=bsp.Sum(int, persistent=True))

    def compute(self, v, incoming):
        v.aggregate("runs", 1)


def test_the_cap_is_never_reported_as_convergence(interpreted):
    with bsp.read(PATH, inline=True, interpreted=interpreted) as graph:
        result = graph.run(Restless(), max_supersteps=4)
        assert (result.converged, result.supersteps, result.aggregated) == (False, 4, {"runs": 28})
        assert "NOT converged" in repr(result)


def test_a_program_that_never_halts_meets_the_default_cap():
    with bsp.read(PATH, inline=True) as graph:
        result = graph.run(Restless())
    assert (result.converged, result.supersteps) == (False, 10_000)


def test_the_master_can_reset_an_aggregator_and_end_the_run():
    class Stopped(Restless):
        def master(self, m):
            if m.superstep == 1:
                m.aggregated.runs = 100
            if m.superstep == 2:
                m.halt()

    with bsp.read(PATH, inline=True) as graph:
        result = graph.run(Stopped())
    assert (result.converged, result.supersteps, result.aggregated) == (True, 3, {"runs": 107})


@dataclass(frozen=True)
class Parameters(bsp.VertexProgram):
    terms: list[float]
    word: str = "x"
    limit: int | None = None

    BONUS = 3
    state = bsp.State(total=0.0)

    @staticmethod
    def half(value):
        return value / 2

    @property
    def subtotal(self):
        return sum(self.terms)

    def compute(self, v, incoming):
        v.state.total = self.subtotal + self.half(self.BONUS) + 100 * (self.word == "y")
        if self.limit is not None:
            v.state.total += self.limit
        v.vote_to_halt()


def test_fields_constants_and_methods_of_every_kind(interpreted):
    with bsp.read([(1, 1)], inline=True, interpreted=interpreted) as graph:
        assert graph.run(Parameters([1.0, 2.0])).to_dict() == {1: 4.5}
        assert graph.run(Parameters([5.0], "y", 1000)).to_dict() == {1: 1106.5}


@dataclass(frozen=True)
class Tree(bsp.VertexProgram):
    roots: list[bsp.VertexId]

    state = bsp.State(parent=bsp.VertexId)
    message = bsp.Min(bsp.VertexId)

    def compute(self, v, incoming):
        if v.has_messages:
            v.state.parent = incoming
        if v.has_messages or v.number in self.roots:
            v.send_to_neighbors(v.number)
        v.vote_to_halt()


def test_ids_are_translated_in_parameters_starts_and_results(inline, interpreted):
    with bsp.read(PATH, inline=inline, partitions=2, interpreted=interpreted) as graph:
        first = graph.run(Tree(["v4"]), start={"parent": {"v0": "v3"}})
        assert first.to_dict() == {"v0": "v3", "v1": None, "v2": None, "v3": None, "v4": None, "v5": "v4", "v6": "v5"}
        assert graph.run(Tree(["v6"]), start={"parent": first["parent"]}).to_dict() == first.to_dict()
        with pytest.raises(bsp.InputError, match="no vertex 'v9'"):
            graph.run(Tree(["v9"]))


@pytest.mark.parametrize("cap", [50, 10_000])
def test_a_lone_busy_peer_runs_ahead_without_barriers_and_still_meets_the_cap(cap):
    with bsp.read([(i, i + 1) for i in range(400)], inline=True, partitions=2) as graph:
        graph.run(Tree([400]))  # compiles
        barriers = []
        graph._group.observer = barriers.append
        result = graph.run(Tree([0]), max_supersteps=cap)
        assert 0 < len(barriers) < 30
        assert sum(parent is not None for parent in result.to_dict().values()) == min(cap - 1, 400)
    assert [step.active for step in result.history] == [401] + [1] * min(cap - 1, 400)
    assert result.converged == (cap > 400)
