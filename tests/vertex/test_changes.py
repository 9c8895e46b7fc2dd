"""Programs that change the graph, against the same steps on a plain list of edges."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bsp
from bsp.vertex import edges as program_edges
from tests.graphs import PARTITION_COUNTS, multigraphs
from tests.vertex.test_messages import numbered_edges

LAST = 6


@dataclass(frozen=True)
class Churn(bsp.VertexProgram):
    """Digests its edges and messages, and lets the digest choose what to change."""

    rarity: int

    state = bsp.State(digest=0)
    edge_state = bsp.State(age=0)
    message = bsp.Sum(int)

    def compute(self, v, incoming):
        digest = v.state.digest + v.number + 3 * self.total(incoming) + int(4 * v.weighted_degree) + 5 * v.in_degree
        for edge in range(v.out_degree):
            v.out_edges.age[edge] += 1
            digest = (
                31 * digest + v.out_neighbors[edge] + int(4 * v.out_weights[edge]) + v.out_edges.age[edge]
            ) % 10_007
        v.state.digest = digest = (digest + 7 * int(v.in_neighbors.sum()) + int(4 * v.in_weights.sum())) % 10_007
        if v.superstep == LAST:
            v.vote_to_halt()
            return
        v.send_to_all_neighbors(digest % 5)
        v.send(digest % v.num_vertices, 1)
        if digest % self.rarity == 0:
            v.add_edge(digest // 3 % v.num_vertices, digest % 4 / 2)
            v.add_edge(digest // 5 % v.num_vertices)
        if digest // 2 % self.rarity == 0:
            v.remove_edge(v.out_neighbors[0] if v.out_degree and digest % 3 else digest // 3 % v.num_vertices)
        if digest // 7 % (5 * self.rarity) == 1:
            v.remove()

    def total(self, incoming):
        return incoming

    def along_edge(self, message, weight):
        return message + int(2 * weight)


class ListedChurn(Churn):
    message = bsp.Messages(int)

    def total(self, incoming):
        return incoming.sum()


def modelled(rarity, count, edges):
    """The vertices' digests, and the edges with their ages."""
    program, digests, heard = Churn(rarity), dict.fromkeys(range(count), 0), [0] * count
    edges = [[*edge, 0] for edge in edges]
    for superstep in range(LAST + 1):
        arrived, heard, added, cut, gone = heard, [0] * count, [], set(), set()
        for number in digests:
            out, into = ([edge for edge in edges if edge[end] == number] for end in (0, 1))

            def send(target, message, heard=heard):
                heard[target] += message

            def send_to_all(message, ends=(*((e[1], e[2]) for e in out), *((e[0], e[2]) for e in into))):
                for target, weight in ends:
                    send(target, program.along_edge(message, weight))

            v = SimpleNamespace(
                number=number, superstep=superstep, num_vertices=count, state=SimpleNamespace(digest=digests[number]),
                out_degree=len(out), in_degree=len(into), weighted_degree=sum(edge[2] for edge in out),
                out_neighbors=[edge[1] for edge in out], out_weights=[edge[2] for edge in out],
                in_neighbors=np.array([edge[0] for edge in into]), in_weights=np.array([edge[2] for edge in into]),
                out_edges=SimpleNamespace(age=[edge[3] for edge in out]),
                send=send, send_to_all_neighbors=send_to_all, vote_to_halt=lambda: None,
                add_edge=lambda target, weight=1.0, to=added, own=number: to.append([own, target, weight, 0]),
                remove_edge=lambda target, to=cut, own=number: to.add((own, target)),
                remove=lambda to=gone, own=number: to.add(own),
            )  # fmt: skip
            program.compute(v, arrived[number])
            digests[number] = v.state.digest
            for edge, age in zip(out, v.out_edges.age, strict=True):
                edge[3] = age
        digests = {number: digest for number, digest in digests.items() if number not in gone}
        edges = [edge for edge in edges if (edge[0], edge[1]) not in cut] + added
        edges = [edge for edge in edges if edge[0] in digests and edge[1] in digests]
    return digests, sorted(map(tuple, edges), key=lambda edge: edge[0])


def rows(table):
    return [tuple(row.values()) for row in table.to_arrow().to_pylist()]


def check(result, ids, digests, edges):
    named = [(ids[source], ids[target], *rest) for source, target, *rest in edges]
    assert rows(result) == [(ids[number], digest) for number, digest in digests.items()]
    assert rows(result.edges) == named
    assert rows(result.graph.edges) == [edge[:3] for edge in named]
    assert result.graph.num_vertices == len(digests)


@pytest.mark.parametrize("kind", [Churn, ListedChurn])
@given(multigraphs(), PARTITION_COUNTS, st.sampled_from([1, 3, 20]))
def test_changes_take_effect_at_the_barrier_on_any_partition_count(kind, graph, partitions, rarity):
    expected = modelled(rarity, len(graph.vertices), numbered_edges(graph))
    with graph.read(partitions) as loaded:
        before, counts = rows(loaded.edges), []
        for interpreted in (False, True):
            check(result := loaded.run(kind(rarity), interpreted=interpreted), sorted(graph.vertices), *expected)
            counts.append([(step.active, step.voted, step.messages) for step in result.history])
        assert counts[0] == counts[1]
        assert rows(loaded.edges) == before


EDGES = [(a, b, 0.5) for a, b in np.random.default_rng(0).integers(0, 60, (300, 2)).tolist()]


@pytest.mark.parametrize("rarity", [3, 100])
def test_a_changed_graph_resumes_from_a_checkpoint(tmp_path, interpreted, rarity):
    options = {"inline": True, "checkpoint_dir": tmp_path, "checkpoint_every": 1, "interpreted": interpreted}
    for partitions, cap, first in (3, 2, 0), (7, 5, 1), (2, None, 4):
        with bsp.read(EDGES, partitions=partitions, max_supersteps=cap, **options) as graph:
            result = graph.run(Churn(rarity))
            assert result.history[0].superstep == first
            if not cap:
                check(result, range(60), *modelled(rarity, 60, EDGES))


def test_changes_cross_between_hosts(ray):
    with bsp.read(EDGES, partitions=3) as graph:
        check(graph.run(Churn(3)), range(60), *modelled(3, 60, EDGES))


@dataclass(frozen=True)
class Edit(bsp.VertexProgram):
    """In each superstep one vertex, from `first` to `last`, does one thing."""

    action: str
    first: int = 0
    last: int = 0
    target: int = 0
    weight: float = 1.0

    state = bsp.State(value=0)

    def compute(self, v, incoming):
        if v.number == self.first + v.superstep:
            if self.action == "add":
                v.add_edge(self.target, weight=self.weight)
            elif self.action == "cut":
                v.remove_edge(self.target)
            else:
                v.remove()
            if v.number < self.last:
                v.send(v.number + 1, 0.0)
        v.vote_to_halt()


def test_a_small_change_rewrites_only_its_rows(monkeypatch):
    listed, ranges = [], program_edges.ranges
    monkeypatch.setattr(
        program_edges, "ranges", lambda starts, counts: listed.append(counts.sum()) or ranges(starts, counts)
    )
    with bsp.read({"source": np.arange(20_000), "target": np.arange(20_000) + 1}, inline=True, partitions=2) as graph:
        assert graph.run(Edit("remove", last=199)).graph.num_edges == 19_800
    assert sum(listed) < 3 * 20_000


def test_what_the_changed_graph_keeps(interpreted):
    table = {"source": ["a", "b"], "target": ["b", "c"], "kind": ["rail", "road"]}
    with bsp.read(table, edge_columns=["kind"], undirected=True, inline=True, interpreted=interpreted) as graph:
        assert graph.run(Edit("cut", target=2)).graph is graph
        smaller = graph.run(Edit("remove")).graph
        assert (smaller.undirected, smaller.weighted, rows(smaller.edges)) == (True, False, [("b", "c", "road")])
        larger = graph.run(Edit("add", target=2, weight=2.5)).graph
        assert not larger.undirected
        assert rows(larger.edges)[:2] == [("a", "b", 1.0, "rail"), ("a", "c", 2.5, None)]
        assert len(graph.run(Edit("remove", last=2))) == 0


@pytest.mark.parametrize(
    ("program", "text"),
    [
        (Edit("add", target=2), "no vertex number 2"),
        (Edit("cut", target=-1), "no vertex number -1"),
        (Edit("add", weight=np.nan), "finite"),
    ],
)
def test_an_impossible_edge_is_an_error_at_its_vertex(program, text, interpreted):
    with bsp.read([("a", "b")], inline=True) as graph, pytest.raises(bsp.ProgramError, match=f"{text}.*at vertex 'a'"):
        graph.run(program, interpreted=interpreted)


def test_removing_from_a_list_does_not_prepare_for_changes(monkeypatch):
    class Lists(bsp.VertexProgram):
        def compute(self, v, incoming):
            [1, 2].remove(1)
            v.vote_to_halt()

    monkeypatch.delattr("bsp.vertex.changes.apply")
    with bsp.read([(1, 2)], inline=True) as graph:
        assert graph.run(Lists(), interpreted=True).converged


class AddsALightEdge(bsp.VertexProgram):
    state = bsp.State(listed=0.0, total=0.0, heard=0.0)
    message = bsp.Sum(float)

    def compute(self, v, incoming):
        if v.superstep == 0 and v.number == 2:
            v.add_edge(0, 0.25)
        elif v.superstep == 1:
            v.state.listed, v.state.total = v.out_weights.sum(), v.weighted_degree
            v.send_to_neighbors(1.0)
        elif v.superstep == 2:
            v.state.heard = incoming
            v.vote_to_halt()

    def along_edge(self, message, weight):
        return message * weight


def test_a_new_edge_has_its_weight_in_a_graph_without_weights(interpreted):
    with bsp.read([(0, 1), (1, 2), (2, 1)], inline=True, partitions=2, interpreted=interpreted) as graph:
        rows = graph.run(AddsALightEdge()).to_arrow().to_pydict()
    assert rows == {"id": [0, 1, 2], "listed": [1, 1, 1.25], "total": [1, 1, 1.25], "heard": [0.25, 2, 1]}
