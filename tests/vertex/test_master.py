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
        with pytest.raises(bsp.NotConvergedError, match="Restless did not converge in 10,000 supersteps") as raised:
            graph.run(Restless())
        result = raised.value.result
        assert (result.converged, result.supersteps, len(result)) == (False, 10_000, 7)


def test_the_default_cap_lets_a_value_cross_any_graph():
    class Greatest(bsp.VertexProgram):
        state = bsp.State(value=0.0)
        message = bsp.Max(float)

        def compute(self, v, incoming):
            if v.number == 0 or incoming > v.state.value:
                v.state.value = 1.0
                v.send_to_neighbors(1.0)
            v.vote_to_halt()

    with bsp.read(np.arange(12_000).repeat(2)[1:-1].reshape(-1, 2), inline=True) as graph:
        assert graph.run(Greatest())["value"].summary().sum == 12_000


def test_an_algorithms_own_cap_is_an_error_and_the_callers_is_not():
    with bsp.read(PATH, inline=True) as graph, pytest.raises(bsp.NotConvergedError, match="in 5 supersteps"):
        graph.run(Restless(), default_cap=5)
    with bsp.read(PATH, inline=True, max_supersteps=7) as graph:
        assert graph.run(Restless(), default_cap=5).supersteps == 7


@pytest.mark.parametrize(("returned", "printed"), [("result", "id\n1\n2\n"), ("len(result)", "2\n")])
def test_at_the_default_cap_the_command_writes_what_it_has_and_exits_with_3(command, tmp_path, returned, printed):
    (tmp_path / "mine.py").write_text(
        "import bsp\nclass Restless(bsp.VertexProgram):\n    def compute(self, v, incoming): pass\n"
        f"def run(graph):\n    result = graph.run(Restless())\n    return {returned}\n"
    )
    done = command("mine:run", "-", "--inline", "--interpreted", input="1 2\n")
    assert (done.returncode, done.stdout) == (3, printed)
    assert "NOT converged at the cap of 10,000" in done.stderr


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
        graph._runner.group.observer = barriers.append
        result = graph.run(Tree([0]), max_supersteps=cap)
        assert 0 < len(barriers) < 30
        assert sum(parent is not None for parent in result.to_dict().values()) == min(cap - 1, 400)
    assert [step.active for step in result.history] == [401] + [1] * min(cap - 1, 400)
    assert result.converged == (cap > 400)
