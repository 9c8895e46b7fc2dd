"""Each mistake is on the line marked `# here`."""

import inspect
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import bsp

EDGES = [("a", "b"), ("b", "c"), ("c", "a")]


class Program(bsp.VertexProgram):
    state = bsp.State(count=0)
    message = bsp.Sum(int)
    aggregators = bsp.Aggregators(total=bsp.Sum(int))


class UnknownField(Program):
    def compute(self, v, incoming):
        v.vote_to_halt()
        v.state.cuont = 1  # here


class FloatIntoInt(Program):
    def compute(self, v, incoming):
        v.state.count = 0.5  # here


class WrongMessage(Program):
    def compute(self, v, incoming):
        v.vote_to_halt()
        v.send_to_neighbors(1.5)  # here


class TooNarrow(Program):
    state = bsp.State(count=np.int8(0))

    def compute(self, v, incoming):
        v.state.count = 126 + v.number  # here


class FloatsIntoInts(Program):
    state = bsp.State(counts=np.zeros(2, int))

    def compute(self, v, incoming):
        v.state.counts = np.ones(2) / 2  # here


class Undefined(Program):
    def compute(self, v, incoming):
        v.vote_to_halt()
        v.state.count = limit  # noqa: F821  # here


class ArgumentMissing(Program):
    def compute(self, v, incoming):
        v.send(1)  # here


class UnknownAggregator(Program):
    def compute(self, v, incoming):
        v.aggregate("totl", 1)  # here


class UnknownMethod(Program):
    def compute(self, v, incoming):
        v.vote_to_halt()
        v.halt()  # here


class WantsItsId(Program):
    def compute(self, v, incoming):
        v.state.count = v.id  # here


@dataclass(frozen=True)
class NoSuchVertex(Program):
    target: int

    def compute(self, v, incoming):
        if v.number == 2:
            v.send(self.target, 1)  # here


def share(total, count):
    total += 1
    return total // count  # here


class DividesByZero(Program):
    def compute(self, v, incoming):
        v.state.count = share(6, 3 - v.number - v.superstep)


class OutOfBounds(Program):
    def compute(self, v, incoming):
        v.state.count = 1
        v.state.count = v.out_neighbors[v.number]  # here


class Raises(Program):
    def compute(self, v, incoming):
        if v.number == 1:
            raise ValueError("not this one")  # here


class BadHook(Program):
    def compute(self, v, incoming):
        v.send_to_neighbors(0)

    def along_edge(self, message, weight):
        return 1 // message  # here


class BadMaster(Program):
    def compute(self, v, incoming):
        pass

    def master(self, m):
        m.shared.phase = 1  # here


class FailsInAGenerator(Program):
    def compute(self, v, incoming):
        v.state.count = sum(
            6 // (2 - int(target))  # here
            for target in v.out_neighbors
        )


class NothingToChooseFrom(Program):
    def compute(self, v, incoming):
        v.vote_to_halt()
        v.state.count = max((u for u in v.out_neighbors if u), key=abs)  # here


class ChangesWhatItReceived(Program):
    message = bsp.Messages(np.zeros(2))

    def compute(self, v, incoming):
        incoming *= 2.0  # here


class ReturnsNoArray(Program):
    message = bsp.Sum(np.zeros(2))

    def compute(self, v, incoming):
        v.send_to_neighbors(incoming)

    def along_edge(self, message, weight):
        return weight


class Yields(Program):
    def compute(self, v, incoming):  # here
        yield v.vote_to_halt()


def marked_line(code):
    lines, first = inspect.getsourcelines(code)
    return first + next(offset for offset, line in enumerate(lines) if line.endswith("# here\n"))


def fault_of(program, **options):
    with bsp.read(EDGES, partitions=2, **options) as graph, pytest.raises(bsp.ProgramError) as raised:
        graph.run(program)
    return raised.value


@pytest.mark.parametrize(
    ("program", "texts"),
    [
        (UnknownField(), ["no state field 'cuont'", "declared: count"]),
        (FloatIntoInt(), ["state field 'count' is declared int64, but is given float"]),
        (WrongMessage(), ["the message is declared int64, but is given float"]),
        (TooNarrow(), ["out of bounds for int8", "vertex 'c'"]),
        (FloatsIntoInts(), ["'counts' is an array of int64 with shape (2,)"]),
        (Undefined(), ["name 'limit' is not defined"]),
        (ArgumentMissing(), ["missing", "'message'"]),
        (UnknownAggregator(), ["no aggregator 'totl'", "declared: total"]),
        (UnknownMethod(), ["no attribute 'halt'"]),
        (WantsItsId(), ["no attribute 'id'", "v.number"]),
        (NoSuchVertex(3), ["no vertex number 3", "vertex 'c' in superstep 0"]),
        (NoSuchVertex(-1), ["no vertex number -1"]),
        (DividesByZero(), ["ZeroDivisionError", "vertex 'c' in superstep 1"]),
        (OutOfBounds(), ["IndexError", "vertex 'b' in superstep 0"]),
        (Raises(), ["ValueError: not this one", "vertex 'b' in superstep 0"]),
        (FailsInAGenerator(), ["ZeroDivisionError", "vertex 'b' in superstep 0"]),
        (NothingToChooseFrom(), ["ValueError: max()", "empty", "vertex 'c' in superstep 0"]),
        (BadHook(), ["ZeroDivisionError", "superstep 0"]),
        (ChangesWhatItReceived(), ["read-only"]),
        (Yields(), ["compute has `yield`"]),
        (BadMaster(), ["no shared value 'phase'", "master step after superstep 0"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_mistake_is_explained_at_the_users_line(program, texts, interpreted):
    fault = fault_of(program, inline=True, interpreted=interpreted)
    assert fault.place == (__file__, marked_line(share if isinstance(program, DividesByZero) else type(program)))
    assert [text for text in [*texts, "# here"] if text not in str(fault)] == []
    assert "interpreted" not in str(fault)


def test_along_edge_must_return_an_array_for_an_array(interpreted):
    fault = fault_of(ReturnsNoArray(), inline=True, interpreted=interpreted)
    assert "is declared an array" in str(fault)
    assert fault.place[0] == __file__


def test_an_array_in_a_record_is_refused_by_name():
    with pytest.raises(bsp.ProgramError, match=r"of the record Step must be .* NumPy number, which 'path' is not"):
        bsp.Messages(NamedTuple("Step", [("cost", float), ("path", np.ndarray)]))


class CountsInAnEmptyDict(Program):
    def compute(self, v, incoming):
        counts = {}
        for neighbor in v.out_neighbors:
            counts[neighbor] = counts.get(neighbor, 0) + 1
        v.state.count = len(counts)
        v.vote_to_halt()


class CountsAsAdvised(Program):
    def compute(self, v, incoming):
        counts = {0: 0}
        counts.clear()
        for neighbor in v.out_neighbors:
            counts[neighbor] = counts.get(neighbor, 0) + 1
        v.state.count = counts[v.out_neighbors[0]]
        v.vote_to_halt()


@pytest.mark.filterwarnings("error")
def test_a_dict_of_unknown_types_is_explained_with_advice_that_works():
    assert "start it with an example, as in d = {0: 0}" in str(fault_of(CountsInAnEmptyDict(), inline=True))
    with bsp.read(EDGES, inline=True) as graph:
        assert graph.run(CountsAsAdvised()).to_dict() == {"a": 1, "b": 1, "c": 1}


class UsesALibrary(Program):
    def compute(self, v, incoming):
        v.vote_to_halt()
        v.state.count = len(inspect.cleandoc("x"))  # here


class Imports(Program):
    def compute(self, v, incoming):
        v.vote_to_halt()
        import math  # here

        v.state.count = math.floor(1.5)


class PassesWhatNumbaLacks(Program):
    def compute(self, v, incoming):
        v.state.count = np.argsort(v.out_neighbors, stable=True)[0]  # here


@pytest.mark.parametrize("program", [UsesALibrary(), Imports(), PassesWhatNumbaLacks()], ids=lambda p: type(p).__name__)
def test_code_that_numba_rejects_names_the_interpreted_mode(program):
    fault = fault_of(program, inline=True)
    assert fault.place == (__file__, marked_line(type(program)))
    assert "interpreted=True" in str(fault)
    assert len(str(fault).splitlines()) == 2


def test_on_ray_the_fault_is_the_same_and_the_graph_stays_loaded(ray):
    async def process(peer):
        import os

        return os.getpid()

    expected = str(fault_of(Raises(), inline=True))
    with bsp.read(EDGES, partitions=2) as graph:
        before = graph.run_peers(process)
        with pytest.raises(bsp.ProgramError) as raised:
            graph.run(Raises())
        assert str(raised.value) == expected
        assert graph.run_peers(process) == before


def test_an_interpreted_program_stops_at_a_breakpoint(monkeypatch):
    class Debugged(Program):
        def compute(self, v, incoming):
            breakpoint()
            v.vote_to_halt()

    stops = []
    monkeypatch.setattr("sys.breakpointhook", lambda: stops.append(inspect.currentframe().f_back.f_locals["v"].number))
    with bsp.read(EDGES, inline=True, interpreted=True) as graph:
        graph.run(Debugged())
    assert stops == [0, 1, 2]


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (Raises, r"instance .* Raises\(\)"),
        (Program(), "defines no compute"),
        (type("Short", (Program,), {"compute": lambda self, v: None})(), r"compute\(self, v, incoming\)"),
        (type("Bare", (Raises,), {"message": float})(), r"Bare.message must be declared like bsp.Sum"),
    ],
)
def test_a_malformed_program_is_refused(program, message):
    with bsp.read(EDGES, inline=True) as graph, pytest.raises(bsp.ProgramError, match=message):
        graph.run(program)


class Reduces(Program):
    def compute(self, v, incoming):
        if any(u < v.number for u in v.out_neighbors):
            v.state.count = 10 * max(v.out_neighbors, key=self.score) + sum(self.score(u) for u in v.in_neighbors)
        v.vote_to_halt()

    def score(self, number):
        return number % 2


def test_generator_expressions_and_keys_can_use_the_vertex_and_the_program(interpreted):
    with bsp.read([(0, 2), (1, 2), (2, 0), (2, 1), (2, 3), (3, 2)], inline=True, interpreted=interpreted) as graph:
        assert graph.run(Reduces()).to_dict() == {0: 0, 1: 0, 2: 12, 3: 20}


def test_a_program_that_does_not_compile_is_explained_each_time():
    first, second = (fault_of(UnknownField(), inline=True) for _ in range(2))
    assert (first.reason, first.place) == (second.reason, second.place)
