"""`active=`, `only_visited`, `v.finish()` and `bsp.First`, against answers worked out directly."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import bsp
from bsp import thresholds
from tests.graphs import PARTITION_COUNTS, multigraphs


class Parents(bsp.VertexProgram):
    state = bsp.State(depth=-1, parent=bsp.VertexId, runs=0)
    message = bsp.First(int)

    def compute(self, v, incoming):
        v.state.depth, v.state.runs = v.superstep, v.state.runs + 1
        if v.has_messages:
            v.state.parent = incoming
        v.send_to_neighbors(v.number)
        v.finish()


def search_tree(network, sources):
    depths = nx.multi_source_dijkstra_path_length(network, sources, weight=lambda *_: 1)
    earlier = network.predecessors if network.is_directed() else network.neighbors
    parents = {w: min((u for u in earlier(w) if depths.get(u) == depths[w] - 1), default=None) for w in depths}
    return [{"id": w, "depth": depths[w], "parent": parents[w], "runs": 1} for w in sorted(depths)]


@given(multigraphs(), PARTITION_COUNTS)
def test_a_search_runs_each_vertex_once_and_takes_the_least_parent(interpreted, graph, partitions):
    sources = sorted({graph.edges[0][0], graph.edges[-1][1]})
    expected = search_tree(graph.networkx(), sources)
    with graph.read(partitions, interpreted=interpreted) as loaded:
        result = loaded.run(Parents(), active=sources)
        assert [row for row in result.to_arrow().to_pylist() if row["runs"]] == expected
        assert len(result) == len(graph.vertices)
        # What the last level sends is dropped, so no superstep follows it.
        assert result.supersteps == 1 + max(row["depth"] for row in expected)
        assert loaded.run(Parents(), active=sources, only_visited=True).to_arrow().to_pylist() == expected


@pytest.mark.parametrize("undirected", [False, True])
def test_a_dense_level_is_pulled(inline, undirected, monkeypatch):
    edges = np.random.default_rng(0).integers(0, 20_000, (400_000, 2))
    expected = search_tree((nx.Graph if undirected else nx.DiGraph)(edges.tolist()), [7])
    with bsp.read(edges, undirected=undirected, inline=inline, partitions=3) as graph:
        first, second = (graph.run(Parents(), active=[7], only_visited=True) for _ in range(2))
        assert first.to_arrow().to_pylist() == second.to_arrow().to_pylist() == expected
        assert first.supersteps == 1 + max(row["depth"] for row in expected)
        assert "pull" in {way for step in second.history for way in step.delivery}


class Calls(bsp.VertexProgram):
    state = bsp.State(got=0.0)
    message = bsp.First(float)

    def compute(self, v, incoming):
        v.state.got = incoming
        if v.superstep == 0 and v.number == 1:
            v.send(3, 100.0)
            v.send_to_neighbors(10.0)
            v.send(4, 200.0)
        if v.superstep == 0 and v.number == 2:
            v.send_to_neighbors(20.0)
        v.vote_to_halt()

    def along_edge(self, message, weight):
        return message + weight


def test_first_goes_by_sender_then_by_call_then_by_edge(inline, interpreted):
    edges = [(2, 3, 1), (2, 4, 1), (2, 0, 7), (2, 0, 2), (1, 3, 1), (1, 4, 5), (1, 4, 3)]
    with bsp.read(edges, inline=inline, partitions=3, interpreted=interpreted) as graph:
        assert graph.run(Calls()).to_dict() == {0: 27, 1: 0, 2: 0, 3: 100, 4: 15}


@dataclass(frozen=True)
class Revived(bsp.VertexProgram):
    """The last vertex finishes while the first sends to it. They are on different hosts, if there are two."""

    state = bsp.State(runs=0, heard=0)
    message = bsp.Sum(int)
    shared = bsp.Shared(idle_after=-1)

    def compute(self, v, incoming):
        v.state.runs, v.state.heard = v.state.runs + 1, v.state.heard + incoming
        if v.number == 0:
            v.send(v.num_vertices - 1, 10**v.superstep)
        if v.superstep == 0 and v.number == v.num_vertices - 1:
            v.finish()
        v.vote_to_halt()

    def master(self, m):
        if m.idle and m.shared.idle_after < 0:
            m.shared.idle_after = m.superstep
            m.wake_all()


def test_a_dropped_message_is_not_in_flight_and_does_not_come_back(inline, interpreted):
    with bsp.read([(i, i + 1) for i in range(5)], inline=inline, partitions=3, interpreted=interpreted) as graph:
        result = graph.run(Revived())
        assert [step.active for step in result.history] == [6, 6, 1]
        assert result.to_arrow().to_pylist()[-1] == {"id": 5, "runs": 3, "heard": 10}


def test_checkpoints_keep_who_has_finished_and_tell_active_vertices_apart(tmp_path, interpreted):
    ring, options = [(i, (i + 1) % 9) for i in range(9)], {"checkpoint_dir": tmp_path, "checkpoint_every": 3}
    with bsp.read(ring, inline=True, partitions=2, interpreted=interpreted, **options) as graph:
        assert not graph.run(Parents(), active=[2], max_supersteps=5).converged
    with bsp.read(ring, inline=True, partitions=3, interpreted=interpreted, **options) as graph:
        assert [graph.run(Parents(), active=other).history[0].superstep for other in ([3], [], None)] == [0, 0, 0]
        resumed = graph.run(Parents(), active=np.array([2]), only_visited=True)
        assert resumed.history[0].superstep == 3
        assert resumed.to_arrow().to_pylist() == search_tree(nx.DiGraph(ring), [2])


def test_active_takes_what_subgraph_takes():
    with bsp.read([("a", "b"), ("c", "d"), ("e", "f")], inline=True, partitions=2) as graph:
        forms = ["c", "a", "a"], {"a", "c"}, np.array(["a", "c"]), graph.vertices.filter("id in ('a', 'c')")
        for active in forms:
            assert graph.run(Parents(), active=active, only_visited=True).to_dict() == {"a": 0, "b": 1, "c": 0, "d": 1}
        assert set(graph.run(Parents(), active=[]).to_dict().values()) == {-1}
        with pytest.raises(bsp.InputError, match="no vertex 'z'"):
            graph.run(Parents(), active=["z"])


@pytest.mark.parametrize(
    ("declarations", "text"),
    [({"ordered": True}, "in ordered work"), ({"halting": bsp.Halting.UNANIMOUS}, "with unanimous halting")],
)
def test_finish_is_refused_at_its_line_where_it_has_no_meaning(declarations, text, interpreted):
    program = type("Program", (Parents,), {"message": bsp.Min(int), **declarations})()
    with bsp.read([(1, 2)], inline=True) as graph, pytest.raises(bsp.ProgramError, match=text) as raised:
        graph.run(program, interpreted=interpreted)
    assert str(raised.value).endswith("v.finish()")


def test_a_field_may_be_called_finish(interpreted):
    class Schedule(bsp.VertexProgram):
        state = bsp.State(finish=0)
        halting = bsp.Halting.UNANIMOUS

        def compute(self, v, incoming):
            v.state.finish = v.out_degree
            v.vote_to_halt()

    with bsp.read([(1, 2)], inline=True, interpreted=interpreted) as graph:
        assert graph.run(Schedule()).to_dict() == {1: 1, 2: 0}
        with pytest.raises(bsp.ProgramError, match="halts unanimously"):
            graph.run(Schedule(), active=[1])


def test_first_is_no_aggregator():
    with pytest.raises(bsp.ProgramError, match="for messages only"):
        bsp.Aggregators(any=bsp.First(int))


class Noisy(bsp.VertexProgram):
    """Its sums round differently in any other order."""

    state = bsp.State(value=1.0)
    message = bsp.Sum(float)
    aggregators = bsp.Aggregators(total=bsp.Combine(float, lambda a, b: a + b))

    def compute(self, v, incoming):
        v.state.value = v.random(1) * 10.0 ** (v.number % 9) + incoming / 7 + v.aggregated.total % 1
        v.aggregate("total", v.state.value)
        if v.superstep < 6:
            if v.random(2) < (0.5, 0.02, 0.9, 0.4, 0.1, 0.6)[v.superstep]:
                v.send_to_neighbors(v.state.value)
            if v.superstep > 2:
                v.send(v.number // 50, v.state.value)
        else:
            v.vote_to_halt()


def test_the_bytes_depend_neither_on_the_threads_nor_on_the_way_of_delivery(monkeypatch):
    def outcome(threads, partitions):
        with bsp.read(edges, inline=True, threads=threads, partitions=partitions) as graph:
            result = graph.run(Noisy())
            ways.update(way for step in result.history for way in step.delivery)
            return result.to_arrow(), result.aggregated

    edges, ways = np.random.default_rng(0).integers(0, 30_000, (500_000, 2)), set()
    monkeypatch.setattr("bsp.runtime.machine.usable_cpus", lambda: 12)
    expected = outcome(1, 1)
    monkeypatch.setattr(thresholds, "DENSE_PUSHES", 0)
    assert outcome(2, 5) == outcome(12, 2) == expected
    assert ways == {"push", "bins", "pull", "tiles"}
