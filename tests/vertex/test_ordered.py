"""Ordered work against NetworkX and SciPy, under every way of pacing it."""

import contextlib
import math
from dataclasses import dataclass
from typing import NamedTuple

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse import csgraph

import bsp
from bsp import thresholds
from bsp.vertex.pacing import Backlog, Pacer
from bsp.vertex.stats import Superstep
from tests.graphs import PARTITION_COUNTS, multigraphs

PACINGS = [
    {},
    {"MOST_WORK": 1, "FIRST_STEERED_WORK": 1},
    {"THIN_EDGES": 0},
    {"THIN_EDGES": 0, "LEAST_WORK": 1},
    {"THIN_EDGES": 8, "LEAST_WORK": 4},
]


@contextlib.contextmanager
def paced(**constants):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in constants.items():
            patch.setattr(thresholds, name, value)
        yield


@dataclass(frozen=True)
class Distances(bsp.VertexProgram):
    """With a target, vertices beyond it send nothing."""

    source: bsp.VertexId
    target: bsp.VertexId | None = None
    faulty: bsp.VertexId | None = None

    state = bsp.State(distance=math.inf)
    message = bsp.Min(float)
    aggregators = bsp.Aggregators(found=bsp.Min(float, persistent=True), reached=bsp.Sum(int, persistent=True))
    ordered = True

    def compute(self, v, incoming):
        offer = 0.0 if v.number == self.source else incoming
        if offer < v.state.distance and offer <= v.aggregated.found:
            v.aggregate("reached", int(v.state.distance == math.inf) // (v.number != self.faulty))
            v.state.distance = offer
            v.send_to_neighbors(offer)
            if v.number == self.target:
                v.aggregate("found", offer)
        v.vote_to_halt()

    def along_edge(self, message, weight):
        return message + weight


class Way(NamedTuple):
    width: float
    start: np.int32


@dataclass(frozen=True)
class Widest(bsp.VertexProgram):
    """Ignores direction, and sends in every way. Some vertices stay awake, and pass on what they heard later."""

    source: bsp.VertexId

    state = bsp.State(width=-1.0, unsent=False)
    message = bsp.Max(Way)
    ordered = True

    def compute(self, v, incoming):
        offer = math.inf if v.number == self.source else incoming.width
        if offer > v.state.width:
            v.state.width, v.state.unsent = offer, True
            if v.random(1) < 0.3:
                return
        if v.state.unsent:
            v.state.unsent, way = False, Way(v.state.width, v.number)
            if v.number % 3 == 0:
                v.send_to_neighbors(Way(0.0, 0))
            if v.number % 3 < 2:
                v.send_to_all_neighbors(way)
            else:
                v.send_to_in_neighbors(way)
                for edge in range(v.out_degree):
                    v.send(v.out_neighbors[edge], self.along_edge(way, v.out_weights[edge]))
        v.vote_to_halt()

    def along_edge(self, message, weight):
        return Way(min(message.width, weight), message.start)


@given(multigraphs(), PARTITION_COUNTS)
def test_shortest_paths(graph, partitions):
    source = graph.edges[0][0]
    reached = nx.single_source_dijkstra_path_length(graph.networkx(), source)
    expected = dict.fromkeys(graph.vertices, math.inf) | reached
    with graph.read(partitions) as loaded:
        assert loaded.run(Distances(source), interpreted=True).to_dict() == expected
        for constants in PACINGS:
            with paced(**constants):
                result = loaded.run(Distances(source))
            assert (result.to_dict(), result.aggregated["reached"]) == (expected, len(reached))


@given(multigraphs(), PARTITION_COUNTS, st.sampled_from(PACINGS))
def test_records_both_directions_single_sends_and_vertices_that_stay_awake(graph, partitions, constants):
    source, forest = graph.edges[0][0], nx.maximum_spanning_tree(graph.networkx(nx.MultiGraph))
    expected = dict.fromkeys(graph.vertices, -1.0) | {source: math.inf}
    for near, far in nx.bfs_edges(forest, source):
        expected[far] = min(expected[near], *(edge["weight"] for edge in forest[near][far].values()))
    with graph.read(partitions) as loaded, paced(**constants):
        for interpreted in (False, True):
            assert loaded.run(Widest(source), interpreted=interpreted).to_dict() == expected


def grid(side, shuffled=False, draw=lambda random, count: random.integers(1, 256, count)):
    """Edges, and the distances from vertex 0."""
    random, cells = np.random.default_rng(0), np.arange(side * side).reshape(side, side)
    if shuffled:
        cells = random.permutation(side * side)[cells]
    near, far = np.append(cells[:-1], cells[:, :-1]), np.append(cells[1:], cells[:, 1:])
    sources, targets, weights = np.append(near, far), np.append(far, near), draw(random, 2 * len(near)) + 0.0
    distances = csgraph.dijkstra(sparse.csr_array((weights, (sources, targets))), indices=0)
    return {"source": sources, "target": targets, "weight": weights}, distances.tolist()


def distances_of(result):
    return result.to_arrow()["distance"].to_pylist()


def sends(result):
    return sum(step.messages for step in result.history)


@pytest.mark.parametrize("constants", [{}, {"THIN_EDGES": 0}], ids=["together", "apart"])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    "draw",
    [
        lambda random, count: random.integers(1, 256, count),
        lambda random, count: 1e-200 * random.random(count),
        lambda random, count: random.lognormal(0, 4, count),
    ],
    ids=["even", "tiny", "skewed"],
)
def test_an_edge_carries_little_more_than_one_message_at_any_scale_of_weights(constants, shuffled, draw):
    edges, expected = grid(150, shuffled, draw)
    with bsp.read(edges, inline=True, partitions=3) as graph, paced(**constants):
        result = graph.run(Distances(0))
        assert distances_of(result) == expected
        assert sends(result) < 1.5 * graph.num_edges


def test_negative_weights_only_cost_time():
    random = np.random.default_rng(0)
    ends = np.sort(random.integers(0, 300, (6000, 2)))
    edges = [(a, b, int(random.integers(-50, 50))) for a, b in ends.tolist() if a != b]
    network = nx.MultiDiGraph()
    network.add_weighted_edges_from(edges)
    with bsp.read(edges, inline=True, partitions=2) as graph:
        found = {vertex: d for vertex, d in graph.run(Distances(0)).to_dict().items() if d < math.inf}
    assert found == nx.single_source_bellman_ford_path_length(network, 0)


def test_a_negative_cycle_meets_the_cap():
    with bsp.read([(0, 1, 1), (1, 2, -3), (2, 1, 1)], inline=True) as graph:
        result = graph.run(Distances(0), max_supersteps=50)
        assert not result.converged
        assert sends(result) < 1000


def test_an_aggregator_ends_a_search_soon_after_it_finds_its_target():
    edges, expected = grid(300)
    with bsp.read(edges, inline=True, partitions=2) as graph:
        result = graph.run(Distances(0, target := 60 * 301))
        assert result.aggregated["found"] == expected[target]
        assert result.aggregated["reached"] < 1.5 * sum(distance <= expected[target] for distance in expected)


def test_vertices_that_stay_awake_do_not_hold_up_the_others():
    class Watched(Distances):
        def compute(self, v, incoming):
            if v.number < 10 or v.aggregated.found < math.inf:
                Distances.compute(self, v, incoming)

    edges = [(i, i + 1, 1.0) for i in range(9)]
    with bsp.read(edges, vertices=list(range(50)), inline=True, partitions=2) as graph, paced(MOST_WORK=5):
        assert graph.run(Watched(0, target=9), max_supersteps=30).converged


def test_hosts_exchange_what_leaves_them(ray):
    edges, expected = grid(60, shuffled=True)
    with bsp.read(edges, partitions=3) as graph:
        assert distances_of(graph.run(Distances(0))) == expected


def test_a_search_resumes_from_a_checkpoint(tmp_path):
    edges, expected = grid(40)
    options = {"inline": True, "checkpoint_dir": tmp_path, "checkpoint_every": 2}
    with paced(MOST_WORK=300):
        with bsp.read(edges, partitions=3, max_supersteps=9, **options) as graph:
            assert not graph.run(Distances(0)).converged
        with bsp.read(edges, partitions=2, **options) as graph:
            result = graph.run(Distances(0))
            assert (result.history[0].superstep, result.aggregated["reached"]) == (8, 1600)
            assert distances_of(result) == expected


@pytest.mark.parametrize("faulty", [5, 95])
def test_a_fault_names_its_vertex_whichever_peer_ran_it(faulty):
    graph = bsp.read([(i, i + 1, 1.0) for i in range(100)], inline=True, partitions=3)
    with graph, pytest.raises(bsp.ProgramError, match=f"ZeroDivisionError.*at vertex {faulty} in superstep 1"):
        graph.run(Distances(0, faulty=faulty))


@pytest.mark.parametrize(
    ("declarations", "text"),
    [({"message": bsp.Sum(float)}, "bsp.Min or bsp.Max"), ({"halting": bsp.Halting.UNANIMOUS}, "classic")],
)
def test_what_cannot_be_ordered_is_refused(declarations, text):
    with bsp.read([(1, 2)], inline=True) as graph, pytest.raises(bsp.ProgramError, match=text):
        graph.run(type("Program", (Distances,), declarations)(1))


def test_a_parameter_called_ordered_declares_nothing():
    @dataclass
    class Flag(bsp.VertexProgram):
        ordered: bool = True
        state = bsp.State(flag=False)

        def compute(self, v, incoming):
            v.state.flag = self.ordered
            v.vote_to_halt()

    with bsp.read([(1, 1)], inline=True) as graph:
        assert graph.run(Flag()).to_dict() == {1: True}


def test_repeated_work_narrows_the_window_only_if_it_costs_more_than_a_barrier():
    def width_after(active):
        pacer, backlogs = Pacer(is_steered=False), [Backlog(least=0.0, spread=16.0)] * 2
        pacer.next_window(Superstep(1, 1, 1, 1, 0, 0.0, [], {}), backlogs)
        backlogs = [backlog._replace(repeats=active // 4) for backlog in backlogs]
        return pacer.next_window(Superstep(2, active, active, active, 0, 0.0, [], {}), backlogs).bound

    assert width_after(100) > 1 > width_after(1_000_000)
