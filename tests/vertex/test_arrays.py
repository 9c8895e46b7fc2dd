"""Arrays as messages, aggregators and starting values, against NumPy on the whole graph."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bsp
from bsp import thresholds
from tests.graphs import PARTITION_COUNTS, multigraphs
from tests.vertex.test_messages import numbered_edges

SHAPE = 2, 3


def column(result, name):
    return np.array(result.to_arrow()[name].to_pylist())


@dataclass(frozen=True)
class Spread(bsp.VertexProgram):
    """For two supersteps the first vertices send their values in every way."""

    senders: int

    state = bsp.State(value=np.zeros(SHAPE))
    message = bsp.Sum(np.zeros(SHAPE))
    aggregators = bsp.Aggregators(total=bsp.Sum(np.zeros(SHAPE), persistent=True), most=bsp.Max(np.zeros(2, np.int32)))

    def compute(self, v, incoming):
        if v.has_messages:
            v.state.value = incoming
        incoming[0, 0] = 99  # it is the vertex's own
        v.aggregate("total", v.state.value)
        v.aggregate("most", (v.number, v.aggregated.most[0] // 2 - v.number if v.superstep else 0))
        if v.superstep == 2:
            v.vote_to_halt()
        elif v.number < self.senders:
            v.send_to_all_neighbors(v.state.value)
            if v.number == 1:
                v.send_to_neighbors(v.state.value)
                v.send(0, v.state.value)

    def along_edge(self, message, weight):
        return message * weight + 1


def keep_larger(a, b):
    return a if (a.sum(), a[0, 0]) > (b.sum(), b[0, 0]) else b


class SpreadLeast(Spread):
    """Its `along_edge` needs the whole array."""

    message = bsp.Min(np.zeros(SHAPE))

    def along_edge(self, message, weight):
        return message[::-1] + weight


class SpreadLargest(Spread):
    message = bsp.Combine(np.zeros(SHAPE), keep_larger)
    along_edge = bsp.VertexProgram.along_edge


@pytest.mark.parametrize(
    ("kind", "combine"),
    [
        (Spread, sum),
        (SpreadLeast, np.minimum.reduce),
        (SpreadLargest, lambda arrays: max(arrays, key=lambda array: (array.sum(), array[0, 0]))),
    ],
)
@given(multigraphs(), PARTITION_COUNTS, st.sampled_from([2, 9, 99]))
def test_combined_arrays(kind, combine, graph, partitions, senders):
    program, count, edges = kind(senders), len(graph.vertices), numbered_edges(graph)
    start = np.random.default_rng(0).permutation(6 * count).reshape(count, *SHAPE)
    values, total = start + 0.0, start.sum(axis=0)
    for _ in range(2):
        crossings = [*edges, *((b, a, w) for a, b, w in edges), *(edge for edge in edges if edge[0] == 1)]
        sent = [(b, program.along_edge(values[a], w)) for a, b, w in crossings if a < senders]
        sent += [(0, values[1])] if count > 1 else []
        heard = [[message for target, message in sent if target == vertex] for vertex in range(count)]
        values = np.array([combine(got) if got else own for got, own in zip(heard, values, strict=True)])
        total = total + values.sum(axis=0)
    with graph.read(partitions) as loaded, pytest.MonkeyPatch.context() as patch:
        for interpreted, pull_share in (True, 0), (False, -1), (False, 9):
            patch.setattr(thresholds, "PULL_SHARE", pull_share)
            result = loaded.run(program, start={"value": start}, interpreted=interpreted)
            assert column(result, "value").tolist() == values.tolist()
            assert result.aggregated["total"].tolist() == total.tolist()
            assert result.aggregated["most"].tolist() == [count - 1, (count - 1) // 2]


class Paths(bsp.VertexProgram):
    """Digests, in order, the walks of up to three edges that end at each vertex."""

    state = bsp.State(digest=0)
    message = bsp.Messages(list[np.int32])

    def compute(self, v, incoming):
        if v.superstep == 0:
            v.send_to_neighbors([v.number])
            v.send(0, v.out_neighbors)
        for walk in incoming:
            for step in walk:
                v.state.digest = (31 * v.state.digest + step + len(walk)) % 1_000_003
        if incoming and v.superstep < 3:
            v.send_to_neighbors(incoming[-1])
        v.vote_to_halt()


class WeighedPaths(Paths):
    def along_edge(self, message, weight):
        return np.append(message, int(weight))


class Rows(bsp.VertexProgram):
    state = bsp.State(digest=0)
    message = bsp.Messages(np.zeros(2, int))

    def compute(self, v, incoming):
        if v.superstep == 0:
            v.send_to_neighbors((v.number, 7))
            v.send(0, np.array([v.out_degree, v.number]))
        for step in incoming.ravel():
            v.state.digest = (31 * v.state.digest + step + incoming.shape[1]) % 1_000_003
        if len(incoming) and v.superstep < 3:
            v.send_to_neighbors(incoming[-1])
        v.vote_to_halt()


def digests(program, count, edges):
    found, heard = [0] * count, [[] for _ in range(count)]
    for superstep in range(4):
        arrived, heard = heard, [[] for _ in range(count)]
        for vertex, messages in enumerate(arrived):
            out = [(target, weight) for source, target, weight in edges if source == vertex]
            for message in messages:
                for step in message:
                    found[vertex] = (31 * found[vertex] + int(step) + len(message)) % 1_000_003
            first = [vertex, 7] if isinstance(program, Rows) else [vertex]
            for message in messages[-1:] if superstep else [first]:
                for target, weight in out:
                    heard[target].append(program.along_edge(message, weight))
            if not superstep:
                heard[0].append([len(out), vertex] if isinstance(program, Rows) else [target for target, _ in out])
    return found


@pytest.mark.parametrize("kind", [Paths, WeighedPaths, Rows])
@given(multigraphs(), PARTITION_COUNTS)
def test_arrays_without_a_combiner_arrive_in_order_of_sender(kind, graph, partitions):
    expected = digests(kind(), len(graph.vertices), numbered_edges(graph))
    with graph.read(partitions) as loaded:
        for interpreted in (False, True):
            assert column(loaded.run(kind(), interpreted=interpreted), "digest").tolist() == expected


EDGES = np.random.default_rng(0).integers(0, 3000, (9000, 3)) % [3000, 3000, 4]


@pytest.mark.parametrize("program", [Spread(9999), Paths(), Rows()], ids=["combined", "ragged", "rows"])
def test_arrays_cross_between_hosts_and_resume_from_checkpoints(ray, tmp_path, program):
    def outcome(**options):
        with bsp.read(EDGES, **options) as graph:
            result = graph.run(program)
            return result.to_arrow(), str(result.aggregated), result.history[0].superstep

    expected, saving = outcome(inline=True)[:2], {"inline": True, "checkpoint_dir": tmp_path, "checkpoint_every": 1}
    assert outcome(partitions=3) == (*expected, 0)
    for interpreted in (False, True):
        outcome(partitions=3, max_supersteps=2, interpreted=interpreted, **saving)
        assert outcome(partitions=2, interpreted=interpreted, **saving) == (*expected, 1)


@dataclass(frozen=True)
class Bytes(bsp.VertexProgram):
    length: int
    value: int

    message = bsp.Sum(np.zeros(3, np.uint8))

    def compute(self, v, incoming):
        if v.superstep == 0:
            v.send(0, np.full(self.length, self.value))
        v.vote_to_halt()


@pytest.mark.parametrize(
    ("program", "text"),
    [(Bytes(4, 1), r"ValueError.*shape \(3,\)"), (Bytes(3, 256), "OverflowError"), (Bytes(3, 200), "OverflowError")],
)
def test_an_array_that_does_not_fit_is_an_error(program, text, interpreted):
    with bsp.read([(0, 1)], inline=True) as graph, pytest.raises(bsp.ProgramError, match=text):
        graph.run(program, interpreted=interpreted)


def test_a_master_may_rewrite_a_persistent_array():
    class Rewriting(Spread):
        def master(self, m):
            if m.superstep == 1:
                m.aggregated.total = np.full(SHAPE, 100.0)

    with bsp.read([(0, 1)], inline=True) as graph:
        result = graph.run(Rewriting(0), start={"value": np.ones((2, *SHAPE))})
        assert result.aggregated["total"].tolist() == np.full(SHAPE, 102.0).tolist()


def test_wrong_declarations_and_starts_are_refused():
    for declare in lambda: bsp.Sum(list[int]), lambda: bsp.Or(np.zeros(2)), lambda: bsp.State(path=list[int]):
        with pytest.raises(bsp.ProgramError):
            declare()
    with bsp.read([(0, 1)], inline=True, interpreted=True) as graph:
        with pytest.raises(bsp.InputError, match="a row for each of the 2 vertices"):
            graph.run(Spread(0), start={"value": np.ones((3, *SHAPE))})
        with pytest.raises(bsp.InputError, match=r"float64\(2, 3\), but its start is"):
            graph.run(Spread(0), start={"value": np.ones((2, 6))})


class Crosses(bsp.VertexProgram):
    state = bsp.State(got=np.zeros(2))
    message = bsp.Sum(np.zeros(2))
    power = 0.5

    def compute(self, v, incoming):
        if v.superstep == 0:
            v.send_to_neighbors((4.0, -1.0))
        v.state.got = incoming
        v.vote_to_halt()


def divided(self, message, weight):
    return message / weight + message**self.power * 0


def scaled_in_place(self, message, weight):
    message *= weight + 1
    return message


def scaled_under_another_name(self, message, weight):
    other = message
    other *= weight + 1
    return message


def inverted(self, message, weight):
    return message * (1 / weight)


def crossed(along_edge, interpreted):
    with bsp.read([(0, 1, 2.0), (0, 2, 0.0)], inline=True, partitions=1, interpreted=interpreted) as graph:
        return column(graph.run(type("Program", (Crosses,), {"along_edge": along_edge})()), "got")[1:]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("along_edge", "expected"),
    [
        (divided, [[2, np.nan], [np.inf, np.nan]]),
        (scaled_in_place, [[12, -3], [4, -1]]),
        (scaled_under_another_name, [[12, -3], [4, -1]]),
    ],
)
def test_along_edge_has_numpys_arithmetic_and_its_own_copy_of_the_array(along_edge, expected, interpreted):
    np.testing.assert_array_equal(crossed(along_edge, interpreted), expected)


def test_plain_numbers_in_along_edge_keep_pythons_errors(interpreted):
    with pytest.raises(bsp.ProgramError, match="ZeroDivisionError"):
        crossed(inverted, interpreted)
