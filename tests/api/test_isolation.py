"""What a program is given, and what it gives back, does not change when somebody else's arrays do."""

import dataclasses
import threading

import numpy as np
import pyarrow as pa
import pytest

import bsp
from bsp.algorithms import match, sssp

ROWS = [(0, 1, 1.0), (0, 2, 1.0), (1, 2, 1.0), (2, 3, 1.0)]


def test_each_peer_has_its_own_arguments(inline):
    async def scribble(peer, seen, options):
        seen.append(peer.index)
        options["sizes"] += peer.index + 1
        await peer.sync()
        return seen, options["sizes"].tolist()

    seen, options, expected = [], {"sizes": np.zeros(1)}, [([0], [1]), ([1], [2])]
    assert bsp.run_peers(scribble, seen, options, peers=2, inline=inline, threads=2) == expected
    with bsp.read(ROWS, inline=inline, partitions=2) as graph:
        assert graph.run_peers(scribble, seen, options) == expected
    assert (seen, options["sizes"].tolist()) == ([], [0])


def test_each_peer_has_its_own_program():
    @dataclasses.dataclass
    class Counting(bsp.VertexProgram):
        seen: list
        state = bsp.State(count=0)

        def compute(self, v, incoming):
            self.seen.append(v.number)
            v.state.count = len(self.seen)
            v.vote_to_halt()

    with bsp.read([(0, 1), (1, 0), (2, 3), (3, 2)], inline=True, partitions=2, interpreted=True) as graph:
        assert graph.run(program := Counting([])).to_dict() == {0: 1, 1: 2, 2: 1, 3: 2}
    assert program.seen == []


def test_inline_an_argument_that_cannot_be_copied_is_shared():
    async def meet(peer, meeting):
        return meeting.wait()

    assert sorted(bsp.run_peers(meet, threading.Barrier(2, timeout=20), peers=2, threads=2, inline=True)) == [0, 1]


def test_reusing_a_buffer_does_not_change_a_finished_result():
    buffer = np.zeros(4)

    async def fill(peer, value):
        buffer[:] = value
        return {"x": buffer}

    async def fill_twice(peer):
        for value in 3, 4:
            yield await fill(peer, value)

    class Buffered(bsp.VertexProgram):
        def compute(self, v, incoming):
            v.vote_to_halt()

        def output(self, state):
            buffer[:] = 5
            return {"x": np.ma.masked_equal(buffer, 0, copy=False)}

    with bsp.read(ROWS, inline=True, partitions=1, interpreted=True) as graph:
        results = graph.compute(fill, 1), graph.stream(fill_twice).keep(), graph.run(Buffered()), graph.compute(fill, 2)
        assert [set(result.to_arrow()["x"].to_pylist()) for result in results] == [{1}, {3, 4}, {5}, {2}]


@pytest.mark.parametrize("partitions", [1, 2])
@pytest.mark.parametrize("order", ["C", "F"])
def test_weights_that_are_a_column_of_a_table_are_copied(partitions, order):
    async def reweighted(peer):
        edges = peer.partition.edges
        table = np.array([(10.0 * target, -1.0) for target in edges.targets], order=order).reshape(-1, 2)
        yield {"vertex": peer.partition.numbers}
        yield dataclasses.replace(edges, weights=table[:, 0])
        table[:] = 7

    with bsp.read(ROWS, inline=True, partitions=partitions) as graph:
        assert sssp(graph.derive(reweighted), source=0).to_dict() == {0: 0, 1: 10, 2: 20, 3: 50}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"slots": np.array([1, 2, 2, 4], np.uint32)}, "slots must be from 0 to 3"),
        ({"slots": np.array([1, 2, 2, -1])}, "slots must be from 0 to 3"),
        ({"slots": np.ones(4)}, "slots must be a NumPy vector of integers"),
        ({"offsets": np.array([0, 3, 2, 4, 4])}, "offsets must rise"),
        ({"offsets": np.array([0, 2, 3, 4, 5])}, "offsets must rise"),
        ({"weights": np.ones(3)}, "a value for each edge"),
        ({"weights": np.ones((4, 2))}, "weights must be a vector"),
        ({"slot_numbers": np.array([0, 2, 1, 3])}, "ascending"),
        ({"slot_numbers": np.array([0, 1, 2, 9])}, "no vertex number 9"),
    ],
)
def test_an_adjacency_that_does_not_add_up_is_refused(changes, message):
    async def broken(peer):
        yield {"vertex": peer.partition.numbers}
        yield dataclasses.replace(peer.partition.edges, **changes)

    with bsp.read(ROWS, inline=True, partitions=1) as graph, pytest.raises(bsp.ProgramError, match=message):
        graph.derive(broken)


def test_an_adjacency_may_have_other_types_of_integer():
    async def turned(peer):
        edges = peer.partition.edges
        yield {"vertex": peer.partition.numbers}
        yield dataclasses.replace(edges, offsets=edges.offsets.astype(np.int32), slots=np.array([3, 1, 2, 0]))

    with bsp.read(ROWS, inline=True, partitions=1) as graph:
        assert sssp(graph.derive(turned), source=1).to_dict() == {0: 2, 1: 0, 2: 1, 3: 3}


@pytest.mark.parametrize("partitions", [1, 2])
@pytest.mark.parametrize(
    ("values", "is_symmetric"),
    [
        ({"weight": [1.0, 2.0, 3.0, 3.0]}, False),
        ({"weight": [0.0, -0.0, 3.0, 3.0]}, True),
        ({"kind": pa.array(["a", "b", "c", "c"])}, False),
        ({"count": pa.array([0, None, 1, 1])}, False),
        ({"kind": pa.array(["a", "a", None, None]), "ok": [True, True, False, False]}, True),
    ],
)
def test_the_two_directions_of_an_undirected_edge_must_have_the_same_values(partitions, values, is_symmetric):
    async def pairs(peer):
        if peer.index == 0:
            yield {"source": np.array([0, 3, 1, 2]), "target": np.array([3, 0, 2, 1]), **values}

    with bsp.read(ROWS, inline=True, partitions=partitions) as graph:
        if is_symmetric:
            assert len(graph.derive(pairs, undirected=True).edges) == 2
        else:
            with pytest.raises(bsp.ProgramError, match="both ways, with the same weight and columns"):
                graph.derive(pairs, undirected=True)


@pytest.mark.parametrize("method", ["per_slot", "sum_slots", "fetch"])
def test_values_of_the_wrong_length_are_refused(method):
    async def too_many(peer):
        arguments = (np.ones(9), np.array([0])) if method == "fetch" else (peer.partition.edges, np.ones(9))
        await getattr(peer.partition, method)(*arguments)

    message = "a row for each .* there are 9"
    with bsp.read(ROWS, inline=True, partitions=2) as graph, pytest.raises(bsp.ProgramError, match=message):
        graph.run_peers(too_many)


@pytest.mark.parametrize("partitions", [1, 2, 3])
def test_a_graph_without_edges_keeps_the_types_of_its_columns(partitions, tmp_path):
    rows = [(*row, 5, "x") for row in ROWS]
    with bsp.read(rows, edge_columns=["at", "kind"], inline=True, partitions=partitions) as graph:
        graph.filter_edges("at > 9").save(tmp_path / "empty")
        with bsp.read(tmp_path / "empty", inline=True, partitions=4) as again:
            for empty in graph.filter_edges("at > 9"), graph.subgraph([0, 3]), again, again.reverse():
                assert empty.edge_columns == graph.edge_columns
                assert match(empty, "(a)-[x]->(b)", having="x.at > 1 and x.kind == 'x'", count=True) == 0
