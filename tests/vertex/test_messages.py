"""The compiled engine against the interpreted one, and both against answers worked out directly."""

import functools
import operator
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bsp
from bsp import thresholds
from bsp.algorithms import sssp
from bsp.vertex.compiled import worker
from tests.graphs import PARTITION_COUNTS, multigraphs


class Pair(NamedTuple):
    cost: float
    origin: int


def numbered_edges(graph):
    numbers = {vertex: number for number, vertex in enumerate(sorted(graph.vertices))}
    return [(numbers[source], numbers[target], weight) for source, target, weight in graph.edges]


@dataclass(frozen=True)
class Gossip(bsp.VertexProgram):
    """Sends in every way, by chance, and folds all that it hears into its state."""

    chance: float

    state = bsp.State(digest=0, runs=0)
    message = bsp.Sum(int)

    def compute(self, v, incoming):
        v.state.digest = (31 * v.state.digest + 2 * self.digest_of(incoming) + v.has_messages) % 1_000_003
        v.state.runs += 1
        if v.superstep < 6:
            if v.random(1) < self.chance:
                v.send_to_neighbors(self.message_for(v, 1))
            if v.random(2) < self.chance:
                v.send_to_in_neighbors(self.message_for(v, 2))
            if v.random(3) < self.chance / 4:
                v.send_to_all_neighbors(self.message_for(v, 3))
            if v.random(4) < self.chance / 2:
                v.send(int(v.random(4, 1) * v.num_vertices), self.message_for(v, 4))
        if v.random(5) < 0.7 or v.superstep > 6:
            v.vote_to_halt()

    def message_for(self, v, kind):
        return (v.state.digest + kind) % 5 - 2

    def digest_of(self, incoming):
        return incoming


class ProductGossip(Gossip):
    """A zero that stood in for an absent value would wipe out the product."""

    message = bsp.Combine(int, lambda a, b: a * b % 10_007)

    def message_for(self, v, kind):
        return 2 + (v.state.digest + kind) % 7

    def along_edge(self, message, weight):
        return message + int(4 * weight) + 100 // message


class RecordGossip(Gossip):
    message = bsp.Min(Pair)

    def message_for(self, v, kind):
        return Pair(v.state.digest % 3, v.number)

    def digest_of(self, incoming):
        return int(min(4 * incoming.cost, 999.0)) + incoming.origin % 101

    def along_edge(self, message, weight):
        return Pair(message.cost + weight, message.origin)


class ListedGossip(RecordGossip):
    message = bsp.Messages(Pair)

    def digest_of(self, incoming):
        digest = len(incoming)
        for message in incoming:
            digest = (7 * digest + int(4 * message.cost) + message.origin) % 10_007
        return digest


class ListedBroadcasts(ListedGossip):
    """Only to neighbours, and mostly once in each direction, which is what a pull carries."""

    def compute(self, v, incoming):
        v.state.digest = (31 * v.state.digest + 2 * self.digest_of(incoming) + v.has_messages) % 1_000_003
        if v.superstep < 6:
            if v.superstep == 3 and v.random(3) < 0.2:
                v.send_to_in_neighbors(self.message_for(v, 3))
            if v.random(1) < self.chance:
                v.send_to_neighbors(self.message_for(v, 1))
            if v.random(2) < self.chance:
                v.send_to_in_neighbors(Pair(0.5, v.number))
        else:
            v.vote_to_halt()


def outcome(graph, program, **options):
    result = graph.run(program, **options)
    return result.to_arrow().to_pydict(), [(step.active, step.voted, step.messages) for step in result.history]


@pytest.mark.parametrize("kind", [Gossip, ProductGossip, RecordGossip, ListedGossip, ListedBroadcasts])
@given(multigraphs(), PARTITION_COUNTS, st.sampled_from([0.2, 0.8, 1.0]))
def test_pushed_pulled_and_interpreted_agree_on_any_partition_count(kind, graph, partitions, chance):
    with graph.read(1) as whole:
        expected = outcome(whole, kind(chance), interpreted=True)
    with graph.read(partitions) as loaded, pytest.MonkeyPatch.context() as patch:
        assert outcome(loaded, kind(chance), interpreted=True) == expected
        patch.setattr(thresholds, "DENSE_PUSHES", 1)
        patch.setattr(thresholds, "HUB_EDGES", 2)
        patch.setattr(thresholds, "MOST_PIECE_MESSAGES", 3)
        patch.setattr(thresholds, "LEAST_PIECE_MESSAGES", 2)
        for pull_share, least_shared in ((-1, 0), (99, 0), (0.5, 5)):
            patch.setattr(thresholds, "PULL_SHARE", pull_share)
            patch.setattr(thresholds, "TILE_SHARE", pull_share)
            patch.setattr(thresholds, "LEAST_SHARED_MESSAGES", least_shared)
            assert outcome(loaded, kind(chance)) == expected


class Wanderers(Gossip):
    """A thin frontier that mostly follows out-edges, and sometimes lists a message."""

    def compute(self, v, incoming):
        v.state.digest = (31 * v.state.digest + 2 * incoming + v.has_messages) % 1_000_003
        if v.superstep < 40 and v.random(1) < self.chance:
            v.send_to_neighbors(self.message_for(v, 1))
            if v.random(2) < 0.03:
                v.send_to_all_neighbors(1)
        if v.random(3) < 0.6:
            v.vote_to_halt()


@given(multigraphs(), PARTITION_COUNTS, st.sampled_from([0.3, 0.9]), st.sampled_from([7, 100]))
def test_supersteps_without_barriers_agree_with_interpreted_ones(graph, partitions, chance, cap):
    with graph.read(partitions, max_supersteps=cap) as loaded, pytest.MonkeyPatch.context() as patch:
        patch.setattr(thresholds, "MOST_STEPS_AT_ONCE", 9)
        assert outcome(loaded, Wanderers(chance)) == outcome(loaded, Wanderers(chance), interpreted=True)


def test_a_long_path_takes_few_calls_and_a_fault_on_it_is_placed(monkeypatch):
    class Relay(bsp.VertexProgram):
        message = bsp.Or(bool)

        def compute(self, v, incoming):
            if incoming or v.number == 0:
                v.send_to_neighbors(1 // (v.number - 30_000) < 1)
            v.vote_to_halt()

    calls, run = [], worker.CompiledWorker.run
    monkeypatch.setattr(worker.CompiledWorker, "run", lambda *given: calls.append(1) or run(*given))
    with bsp.read([(i, i + 1) for i in range(40_000)], inline=True, partitions=2) as graph:
        with pytest.raises(bsp.ProgramError, match="at vertex 30000 in superstep 30000"):
            graph.run(Relay(), max_supersteps=50_000)
        assert len(calls) < 100


@pytest.mark.parametrize("kind", [Gossip, ListedGossip, ListedBroadcasts])
def test_ray_agrees_with_inline(ray, kind):
    edges = np.random.default_rng(0).integers(0, 30_000, (100_000, 3))
    with bsp.read(edges, inline=True) as here, bsp.read(edges, partitions=3) as there:
        assert outcome(there, kind(0.9)) == outcome(here, kind(0.9))


class Once(bsp.VertexProgram):
    state = bsp.State(got=0, heard=False)

    def compute(self, v, incoming):
        if v.superstep == 0:
            v.send_to_neighbors(v.number - 3)
        v.state.got, v.state.heard = incoming, v.has_messages
        v.vote_to_halt()


@pytest.mark.parametrize(
    ("combiner", "operation"),
    [(bsp.Sum, operator.add), (bsp.Min, min), (bsp.Max, max), (bsp.And, operator.and_), (bsp.Or, operator.or_)],
)
@given(multigraphs(), PARTITION_COUNTS, st.booleans())
def test_built_in_combiners(combiner, operation, graph, partitions, interpreted):
    sent = defaultdict(list)
    for source, target, _ in numbered_edges(graph):
        sent[target].append(source - 3)
    with graph.read(partitions, interpreted=interpreted) as loaded:
        rows = loaded.run(type("Program", (Once,), {"message": combiner(int)})()).to_arrow().to_pylist()
    heard = {number: row["got"] for number, row in enumerate(rows) if row["heard"]}
    assert heard == {target: functools.reduce(operation, values) for target, values in sent.items()}


class Mixed(NamedTuple):
    count: np.int32
    total: float


class Neighbourhood(bsp.VertexProgram):
    state = bsp.State(sums=np.zeros(4), senders=0, weight=0.0)
    message = bsp.Sum(Mixed)

    def compute(self, v, incoming):
        if v.superstep == 0:
            distinct = {}
            for target, weight in zip(v.out_neighbors, v.out_weights):  # noqa: B905 (Numba has no `strict`)
                distinct[target] = weight
                v.send(target, Mixed(1, weight))
            sources = [source for source in v.in_neighbors if source != v.number]
            v.state.sums = np.array([len(distinct), len(sources), v.in_weights.sum(), 0.0])
            v.state.sums[3] += v.weighted_degree + 1000 * v.in_degree
        v.state.senders, v.state.weight = incoming
        v.vote_to_halt()


@given(multigraphs(), PARTITION_COUNTS, st.booleans(), st.booleans())
def test_edges_weights_array_state_and_allocation(graph, partitions, interpreted, weighted):
    edges = [(source, target, weight if weighted else 1.0) for source, target, weight in numbered_edges(graph)]
    with graph.read(partitions, interpreted=interpreted) as loaded:
        rows = loaded.run(Neighbourhood(), weighted=weighted).to_arrow().to_pylist()
    for number, row in enumerate(rows):
        out, into = [edge for edge in edges if edge[0] == number], [edge for edge in edges if edge[1] == number]
        inflow, degrees = sum(e[2] for e in into), sum(e[2] for e in out) + 1000 * len(into)
        assert row["sums"] == [len({e[1] for e in out}), sum(e[0] != number for e in into), inflow, degrees]
        assert (row["senders"], row["weight"]) == (len(into), inflow)


def test_sending_has_no_limit():
    class Flood(Once):
        message = bsp.Sum(int)

        def compute(self, v, incoming):
            for _ in range(0 if v.superstep else 1_000_000):
                v.send_to_neighbors(1)
            v.state.got = incoming
            v.vote_to_halt()

    with bsp.read([(1, 2), (1, 2), (2, 1)], inline=True, partitions=2) as graph:
        assert graph.run(Flood()).to_dict() == {1: 1_000_000, 2: 2_000_000}


class Paths(bsp.VertexProgram):
    state = bsp.State(paths=[])
    message = bsp.Messages(object)

    def compute(self, v, incoming):
        for path in incoming if v.superstep else [{"via": []}]:
            path["via"].append(v.number)
            v.state.paths.append(tuple(path["via"]))
            v.send_to_neighbors(path)
        v.vote_to_halt()


def test_interpreted_programs_keep_and_send_objects(inline):
    with bsp.read([("a", "b"), ("a", "c"), ("b", "c")], inline=inline, partitions=2) as graph:
        result = graph.run(Paths(), interpreted=True)
        assert result.to_dict() == {"a": [(0,)], "b": [(1,), (0, 1)], "c": [(2,), (0, 2), (1, 2), (0, 1, 2)]}
        assert result.to_arrow()["paths"][1].as_py() == "[[1], [0, 1]]"
        with pytest.raises(bsp.ProgramError, match="interpreted"):
            graph.run(Paths())


def test_and_of_truths(interpreted):
    class AllEven(bsp.VertexProgram):
        state = bsp.State(even=True)
        message = bsp.And(bool)

        def compute(self, v, incoming):
            v.state.even = incoming
            if v.superstep == 0:
                v.send_to_neighbors(v.number % 2 == 0)
            v.vote_to_halt()

    with bsp.read([(0, 1), (2, 1), (0, 3), (1, 3)], inline=True, interpreted=interpreted) as graph:
        assert graph.run(AllEven()).to_dict() == {0: True, 1: True, 2: True, 3: False}


class Twice(bsp.VertexProgram):
    state = bsp.State(heard=0.0)
    message = bsp.Sum(float)
    halting = bsp.Halting.UNANIMOUS

    def compute(self, v, incoming):
        v.state.heard += incoming
        v.send_to_neighbors(1.0)
        v.send_to_neighbors(10.0 * v.number)
        if v.superstep == 2:
            v.vote_to_halt()


@pytest.mark.parametrize("partitions", [1, 2])
def test_a_second_broadcast_under_unanimous_halting(partitions):
    with bsp.read([(0, 1), (1, 2), (2, 3), (3, 0)], inline=True, partitions=partitions) as ring:
        assert ring.run(Twice()).to_dict() == {0: 62, 1: 2, 2: 22, 3: 42}


@pytest.mark.parametrize(
    "damage",
    [
        lambda sender, indices, *rest: [sender, np.array([10**9], np.uint32), *rest],
        lambda sender, indices, messages, *rest: [sender, indices, messages[:1], *rest],
    ],
    ids=["indices", "messages"],
)
@pytest.mark.parametrize("algorithm", [lambda graph: graph.run(Gossip(0.9)), lambda graph: sssp(graph, source=0)])
def test_damaged_messages_from_another_host_are_never_written(ray, damage, algorithm):
    async def break_the_link(peer):
        from bsp.runtime.host import HostPeer

        give = HostPeer._give
        HostPeer._give = lambda host, to, message: give(host, to, damage(*message))

    with bsp.read([(0, 3), (1, 2), (2, 1), (3, 0)], partitions=2, threads=1) as graph:
        graph.run_peers(break_the_link)
        with pytest.raises(bsp.BspError, match="they are damaged"):
            algorithm(graph)
        graph._runner.group._hosts.close(reusable=False)
