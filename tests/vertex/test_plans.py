"""Programs with a `plan`. Each mistake is on the line marked `# here`."""

import logging
from dataclasses import dataclass, field

import numpy as np
import pytest

import bsp
from bsp.vertex import fingerprint
from tests.vertex.test_faults import fault_of, marked_line

CHAIN = [(0, 1), (1, 2), (2, 3), (0, 2)]


def read(edges=CHAIN, **options):
    return bsp.read(edges, **{"inline": True, "partitions": 2} | options)


class ThreeKinds(bsp.VertexProgram):
    state = bsp.State(count=0, least=0.0, listed=0)

    @bsp.sends(bsp.Sum(int))
    def call(self, v):
        v.send_to_neighbors(1)

    @bsp.sends(bsp.Min(float))
    def count(self, v, incoming):
        v.state.count = incoming
        v.send_to_in_neighbors(v.number + 0.5)

    @bsp.sends(bsp.Messages(list[int]))
    def compare(self, v, incoming):
        v.state.least = incoming
        v.send(0, [v.number, v.state.count])

    def collect(self, v, incoming):
        for number, count in incoming:
            v.state.listed = 100 * v.state.listed + 10 * number + count

    def plan(self, m):
        yield self.call
        yield from self.rest()

    def rest(self):
        yield self.count
        yield from (self.compare, self.collect)


THREE_KINDS = {"id": [0, 1, 2, 3], "count": [0, 1, 2, 1], "least": [1.5, 2.5, 3.5, np.inf], "listed": [112231, 0, 0, 0]}


def test_each_step_gets_what_the_one_before_it_sent(inline, interpreted):
    with read(inline=inline, partitions=3, interpreted=interpreted) as graph:
        result = graph.run(ThreeKinds())
        assert (result.to_arrow().to_pydict(), result.supersteps, result.converged) == (THREE_KINDS, 4, True)


@pytest.mark.parametrize("stopped_after", [2, 3])
def test_a_plan_resumes_on_other_partitions_with_the_messages_of_its_last_step(tmp_path, stopped_after, interpreted):
    options = {"checkpoint_dir": tmp_path, "checkpoint_every": 1, "interpreted": interpreted}
    with read(**options) as graph:
        assert not graph.run(ThreeKinds(), max_supersteps=stopped_after).converged
    with read(partitions=3, **options) as graph:
        result = graph.run(ThreeKinds())
        assert (result.history[0].superstep, result.to_arrow().to_pydict()) == (stopped_after - 1, THREE_KINDS)


@dataclass(frozen=True)
class Scripted(bsp.VertexProgram):
    """Its plan follows a list of words, and notes what it sees."""

    script: tuple

    state = bsp.State(runs=0, heard=0)
    message = bsp.Sum(int)
    aggregators = bsp.Aggregators(ran=bsp.Sum(int))
    shared = bsp.Shared(gift=1)

    def speak(self, v, incoming):
        v.state.heard += incoming
        v.send_to_neighbors(v.shared.gift)
        self.rest(v)

    def rest(self, v):
        v.state.runs += 1
        v.aggregate("ran", 1)
        v.vote_to_halt()

    def plan(self, m):
        totals = m.aggregated
        for word in self.script:
            if word in ("halt", "wake_all"):
                getattr(m, word)()
            elif isinstance(word, int):
                m.shared.gift = word
            else:
                yield getattr(self, word)
                SEEN.append((m.superstep, m.idle, totals.ran))


SEEN = []


@pytest.mark.parametrize(
    ("script", "runs", "heard", "seen"),
    [
        ((), [0] * 4, [0] * 4, []),
        (("rest", "rest", "wake_all", "rest"), [2] * 4, [0] * 4, [(0, True, 4), (1, True, 0), (2, True, 4)]),
        (("speak", "rest", "speak"), [1, 2, 2, 2], [0] * 4, [(0, False, 4), (1, True, 3), (2, True, 0)]),
        ((5, "speak", "speak"), [1, 2, 2, 2], [0, 5, 10, 5], [(0, False, 4), (1, False, 3)]),
        (("speak", "halt", "speak", "speak"), [1] * 4, [0] * 4, [(0, False, 4)]),
    ],
    ids=["empty", "idle does not end it", "messages wake and are discarded", "shared from the start", "halt"],
)
def test_what_a_plan_sees_and_steers(script, runs, heard, seen, interpreted):
    SEEN.clear()
    with read(interpreted=interpreted) as graph:
        result = graph.run(Scripted(script))
        assert result.to_arrow().to_pydict() == {"id": [0, 1, 2, 3], "runs": runs, "heard": heard}
    assert (seen, len(seen), True) == (SEEN, result.supersteps, result.converged)


def test_the_cap_counts_yields():
    with read() as graph:
        assert graph.run(Scripted(("rest",) * 3), max_supersteps=3).converged
        assert not graph.run(Scripted(("rest",) * 4), max_supersteps=3).converged
        with pytest.raises(bsp.NotConvergedError):
            graph.run(Scripted(("rest",) * 4), default_cap=3)


class Repeats(bsp.VertexProgram):
    state = bsp.State(total=1.0)

    @bsp.sends(bsp.Sum(float))
    def spread(self, v, incoming):
        v.state.total += incoming
        v.send_to_neighbors(v.state.total)

    def plan(self, m):
        for _ in range(3):
            yield self.spread
            self.report(m)

    def report(self, m):
        logging.getLogger(__name__).debug("superstep %d", m.superstep)


def test_without_a_message_of_the_class_the_first_step_gets_an_empty_one_of_its_own(interpreted):
    with read(interpreted=interpreted) as graph:
        assert graph.run(Repeats()).to_dict() == {0: 1, 1: 3, 2: 6, 3: 5}


class Extends(Repeats):
    shared = bsp.Shared(terms=np.zeros(2))

    def add(self, v):
        v.state.total += v.shared.terms.sum()

    def plan(self, m):
        terms = m.shared.terms
        yield from super().plan(m)
        for at in range(2):
            terms[at] = 10
            yield self.add


def test_a_plan_may_run_its_parents_and_hold_on_to_a_shared_array(interpreted):
    with read(interpreted=interpreted) as graph:
        assert graph.run(Extends()).to_dict() == {0: 31, 1: 33, 2: 36, 3: 35}


class OnlyBroadcastsCross(bsp.VertexProgram):
    state = bsp.State(total=0.0)
    message = bsp.Sum(float)

    def call(self, v):
        v.send_to_neighbors(2.0)

    @bsp.sends(bsp.Or(bool))
    def flag(self, v, incoming):
        v.state.total = incoming
        v.send(0, True)

    def along_edge(self, message, weight):
        return message * weight

    def plan(self, m):
        yield from (self.call, self.flag)


def test_along_edge_need_not_fit_a_message_that_is_never_broadcast(interpreted):
    with read([(0, 1, 1.5)], interpreted=interpreted) as graph:
        assert graph.run(OnlyBroadcastsCross()).to_dict() == {0: 0, 1: 3}


@dataclass(frozen=True)
class HasOrdinaryNames(bsp.VertexProgram):
    plan: int = 3
    emits: int = 4
    state = bsp.State(value=0)

    def compute(self, v, incoming):
        v.state.value = self.plan * self.emits + self.read(v)
        v.vote_to_halt()

    def read(self, v):
        return v.number


def test_beside_compute_the_new_names_are_ordinary(interpreted):
    with read(interpreted=interpreted) as graph:
        result = graph.run(HasOrdinaryNames())
        assert (result.to_dict(), result.emitted) == ({0: 12, 1: 13, 2: 14, 3: 15}, None)


class Steps(bsp.VertexProgram):
    def one(self, v):
        pass

    def other(self, v):
        pass

    def too_many(self, v, incoming, more):
        pass

    def several(self):
        yield self.one


class YieldsNothing(Steps):
    def plan(self, m):
        yield self.one
        yield  # here


class YieldsText(Steps):
    def plan(self, m):
        yield "one"  # here


class YieldsAnotherMethod(Steps):
    def plan(self, m):
        yield self.too_many  # here


class YieldsAGenerator(Steps):
    def plan(self, m):
        yield self.several()  # here


class YieldsWronglyInside(Steps):
    def inner(self):
        yield 5  # here

    def plan(self, m):
        yield from self.inner()


class Fails(Steps):
    def plan(self, m):
        yield self.one
        yield 1 / m.superstep  # here


class NoGenerator(Steps):
    def plan(self, m):  # here
        return [self.one]


class AlsoHasAMaster(Steps):
    def plan(self, m):  # here
        yield self.one

    def master(self, m):
        pass


class SendsAnotherType(Steps):
    @bsp.sends(bsp.Sum(int))
    def one(self, v):
        v.send(0, 0.5)  # here

    def plan(self, m):
        yield from (self.other, self.one)


class DeclaresForCompute(bsp.VertexProgram):
    @bsp.sends(bsp.Sum(int))  # here
    def compute(self, v, incoming):
        pass


@pytest.mark.parametrize(
    ("program", "text"),
    [
        (YieldsNothing(), "yields None, which is no step"),
        (YieldsText(), "yields 'one', which is no step"),
        (YieldsAnotherMethod(), "yields Steps.too_many, which is no step"),
        (YieldsAGenerator(), "`yield from`"),
        (YieldsWronglyInside(), "yields 5, which is no step"),
        (Fails(), "(in the plan, after superstep 0)"),
        (NoGenerator(), "as a generator"),
        (AlsoHasAMaster(), "both a plan and a master"),
        (SendsAnotherType(), "the message is declared int64"),
        (DeclaresForCompute(), "is for the steps of a plan"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_mistake_is_explained_at_the_users_line(program, text, interpreted):
    fault = fault_of(program, inline=True, interpreted=interpreted)
    assert fault.place == (__file__, marked_line(type(program)))
    assert text in str(fault)


def test_sends_takes_a_declaration():
    with pytest.raises(bsp.ProgramError, match=r"like @bsp\.sends\(bsp\.Sum"):
        bsp.sends(int)


class Moody(Steps):
    shared = bsp.Shared(gift=0)

    def plan(self, m):
        yield self.one
        mood = MOOD.read_text()
        m.shared.gift = mood == "generous"
        if mood != "tired":
            yield self.other if mood == "contrary" else self.one  # here
            yield from [self.one] * 3


@pytest.mark.parametrize(
    ("mood", "text"),
    [("contrary", "yields other, where it had yielded one"), ("generous", "steers differently"), ("tired", "ends")],
)
def test_a_plan_that_goes_another_way_is_not_resumed(tmp_path, monkeypatch, mood, text):
    monkeypatch.setitem(globals(), "MOOD", tmp_path / "mood")
    with read(checkpoint_dir=tmp_path / "checkpoints", checkpoint_every=2, interpreted=True) as graph:
        MOOD.write_text("plain")
        graph.run(Moody(), max_supersteps=3)
        MOOD.write_text(mood)
        with pytest.raises(bsp.ProgramError, match=f"another way.*for superstep 1 it {text}") as fault:
            graph.run(Moody())
    assert fault.value.place == (__file__, marked_line(Moody) - 5 * (mood == "tired"))


MOOD = None


@dataclass
class Keeps(bsp.VertexProgram):
    """Its locals, its own list and a persistent aggregator all decide what it shares."""

    totals: list = field(default_factory=list)

    state = bsp.State(value=1)
    aggregators = bsp.Aggregators(total=bsp.Sum(int, persistent=True), spread=bsp.Max(np.zeros(2)))
    shared = bsp.Shared(term=0)

    def add(self, v):
        v.state.value = (v.state.value + v.shared.term + v.number) % 101
        v.aggregate("total", v.state.value)
        v.aggregate("spread", (v.state.value, -v.state.value))

    def plan(self, m):
        for turn in range(8):
            yield self.add
            self.totals.append(m.aggregated.total)
            m.shared.term = sum(self.totals) + turn + int(m.aggregated.spread.sum())
            if turn == 1:
                m.aggregated.total = 7


def test_a_plan_is_resumed_with_all_that_it_has_kept(tmp_path, interpreted):
    with read(interpreted=interpreted) as graph:
        expected = graph.run(Keeps())
        expected = expected.to_dict(), expected.aggregated["total"]
    for cap in 4, 7, None:
        with read(checkpoint_dir=tmp_path, checkpoint_every=3, interpreted=interpreted) as graph:
            result = graph.run(Keeps(), max_supersteps=cap)
            found = result.to_dict(), result.aggregated["total"]
    assert (result.history[0].superstep, found) == (6, expected)


def test_what_a_step_sends_is_part_of_a_checkpoints_name():
    def declared(message):
        return type("Same", (Repeats,), {"spread": bsp.sends(message)(Repeats.spread)})()

    digests = [fingerprint.of_program(declared(kind(float))) for kind in (bsp.Sum, bsp.Max, bsp.Sum)]
    assert digests[0] == digests[2] != digests[1]
    assert isinstance(Repeats.spread.sends, bsp.Sum)
