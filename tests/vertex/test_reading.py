"""`v.read`. Each mistake is on the line marked `# here`."""

import numpy as np
import pytest

import bsp
from bsp.vertex.reads import Reads
from bsp.vertex.usage import Usage
from tests.graph.test_spilling import spill_everything
from tests.vertex.test_faults import fault_of, marked_line

COUNT, SUPERSTEPS = 300, 4
RANDOM = np.random.default_rng(0)
EDGES = {"source": RANDOM.integers(0, COUNT, 900), "target": RANDOM.integers(0, COUNT, 900)}
EDGES["weight"] = RANDOM.integers(1, 9, 900) / 4
STARTS = RANDOM.integers(0, COUNT, COUNT)


def read(edges=EDGES, **options):
    return bsp.read(edges, **{"vertices": list(range(COUNT)), "inline": True, "partitions": 3} | options)


class Looks(bsp.VertexProgram):
    """Every third vertex sleeps. The others write their state before they read it."""

    state = bsp.State(next=0, narrow=np.int32(1), flag=False, pair=np.zeros(2), seen=0.0)

    def compute(self, v, incoming):
        if v.number % 3 == 0 or v.superstep == SUPERSTEPS:
            v.vote_to_halt()
            return
        other = v.read(v.state.next)
        v.state.next = other.state.next
        v.state.narrow += other.state.narrow
        v.state.flag = not other.state.flag
        v.state.pair[0] += other.state.pair[1] + other.out_degree
        v.state.pair[1] += other.number
        v.state.seen += v.read(v.number).state.narrow + (other.out_neighbors * other.out_weights).sum()


def modelled():
    degrees, sums = (np.bincount(EDGES["source"], terms, COUNT) for terms in (None, EDGES["target"] * EDGES["weight"]))
    state = {"next": STARTS, "narrow": np.ones(COUNT, int), "flag": np.zeros(COUNT, bool)}
    state |= {"pair": np.zeros((COUNT, 2)), "seen": np.zeros(COUNT)}
    for _ in range(SUPERSTEPS):
        other = state["next"]
        new = {
            "next": other[other],
            "narrow": state["narrow"] + state["narrow"][other],
            "flag": ~state["flag"][other],
            "pair": state["pair"] + np.c_[state["pair"][other, 1] + degrees[other], other],
            "seen": state["seen"] + state["narrow"] + sums[other],
        }
        for name, values in new.items():
            values[::3] = state[name][::3]
        state = new
    return {"id": list(range(COUNT))} | {name: values.tolist() for name, values in state.items()}


def test_a_vertex_is_seen_as_of_the_last_barrier(inline, interpreted):
    with read(inline=inline, interpreted=interpreted) as graph:
        result = graph.run(Looks(), start={"next": STARTS})
        assert result.to_arrow().to_pydict() == modelled()
    assert [step.active for step in result.history] == [COUNT] + [2 * COUNT // 3] * SUPERSTEPS


def test_on_spilled_edges(monkeypatch):
    spill_everything(monkeypatch)
    with read() as graph:
        assert graph.spilled and graph.run(Looks(), start={"next": STARTS}).to_arrow().to_pydict() == modelled()


class SeesChanges(bsp.VertexProgram):
    state = bsp.State(mark=0, seen=np.zeros(4))

    def compute(self, v, incoming):
        if v.superstep == 0:
            v.state.mark = 10 + v.number
            if v.number == COUNT - 1:
                v.remove()
            elif v.number == COUNT - 2:
                v.add_edge(1, 0.5)
        elif v.superstep == 2:
            gone, grown = v.read(COUNT - 1), v.read(COUNT - 2)
            v.state.seen[:3] = gone.state.mark, gone.out_degree, grown.out_neighbors.sum()
            v.state.seen[3] = grown.out_weights.sum()
            v.vote_to_halt()


@pytest.mark.parametrize("is_resumed", [False, True])
def test_changes_to_the_graph_are_seen(inline, interpreted, is_resumed, tmp_path):
    edges = [(COUNT - 2, COUNT - 1), (COUNT - 2, 4), (COUNT - 1, 0)]
    with read(edges, inline=inline, interpreted=interpreted, checkpoint_dir=tmp_path, checkpoint_every=1) as graph:
        if is_resumed:
            graph.run(SeesChanges(), max_supersteps=2)
        result = graph.run(SeesChanges())
        assert result.history[0].superstep == is_resumed
        assert set(map(tuple, result.to_dict("seen").values())) == {(9 + COUNT, 0, 5, 1.5)}


class ReadsObjects(bsp.VertexProgram):
    state = bsp.State(trail=[])

    def compute(self, v, incoming):
        v.state.trail.append(v.number)
        theirs = v.read((v.number + 150) % COUNT).state.trail
        v.state.trail += theirs
        theirs.clear()  # a copy
        if v.superstep == 1:
            v.vote_to_halt()


def test_objects(inline):
    with read(inline=inline, interpreted=True) as graph:
        assert graph.run(ReadsObjects()).to_dict() == {n: [n, n, (n + 150) % COUNT] for n in range(COUNT)}


class Base(bsp.VertexProgram):
    state = bsp.State(a=0, b=0, pair=np.zeros(2))


def b_of(other):
    return other.state.b


def keeps_it_in_a_variable(self, v, incoming):
    other = v.read(
        v.state.b,
    )
    return other.state.a + other.out_weights[v.out_degree]


def passes_a_variable_on(self, v, incoming):
    other = v.read(0)
    return other.state.a + b_of(other)


@pytest.mark.parametrize(
    ("compute", "fields", "edges"),
    [
        (lambda self, v, _: v.state.b + v.out_neighbors[0], None, None),
        (lambda self, v, _: self.read(1) + v.state.a + self.file.read(), None, None),
        (lambda self, v, _: v.read(v.state.b + v.out_degree).state.a, "a", ""),
        (lambda self, v, _: v.read(v.read(0).state.b if v.state.pair[0] else 1).out_degree, "b", "out_degree"),
        (lambda self, v, _: sum(v.read(u).state.a for u in v.out_neighbors) + v.state.b, "a", ""),
        (lambda self, v, _: b_of(v.read(0)) + v.state.a + v.out_degree, "a b", "out_degree"),
        (lambda self, v, _: [v.read(0).state][0].a + v.out_degree, "a", ""),
        (lambda self, v, _: [v.read][0](0).out_degree + v.state.b, "b", "out_degree"),
        (keeps_it_in_a_variable, "a", "out_weights"),
        (passes_a_variable_on, "a b", ""),
    ],
)
def test_only_what_may_be_read_is_copied(compute, fields, edges):
    expected = None if fields is None else Reads(tuple(fields.split()), frozenset(edges.split()))
    assert Usage(type("Program", (Base,), {"compute": compute})(), interpreted=False).reads == expected


class OneChanges(bsp.VertexProgram):
    state = bsp.State(shown=0, private=0)

    def compute(self, v, incoming):
        v.state.private += v.read(0).state.shown + sum(v.out_neighbors)
        if v.number == 0:
            v.state.shown += 1


def test_only_the_rows_that_change_cross_between_hosts(ray):
    with read(inline=False, threads=1) as graph:
        result = graph.run(OneChanges(), max_supersteps=3)
        assert min(result.to_dict("private").values()) == 0 + 1 + 2
    assert all(0 < step.bytes < 200 for step in result.history)


class ReadsWideRows(bsp.VertexProgram):
    state = bsp.State(row=np.zeros(40_000))

    def compute(self, v, incoming):
        v.state.row[0] = v.read(0).state.row[1]
        v.vote_to_halt()


def test_a_copy_that_does_not_fit_is_refused():
    with read(partitions=1, memory="330M") as graph, pytest.raises(bsp.BspError, match=r"v\.read sees .* would need"):
        graph.run(ReadsWideRows())


class Writes(Base):
    def compute(self, v, incoming):
        v.read(0).state.a = 1  # here


class AddsInPlace(Base):
    def compute(self, v, incoming):
        other = v.read(0)
        other.state.a += 1  # here


class WritesAnItem(Base):
    def compute(self, v, incoming):
        v.read(0).state.pair[0] = 1  # here


class WritesAnEdge(Base):
    def compute(self, v, incoming):
        v.read(0).out_neighbors[0] = 1  # here


class WritesTheNumber(Base):
    def compute(self, v, incoming):
        v.read(0).number = 1  # here


class ReadsNoVertex(Base):
    def compute(self, v, incoming):
        v.state.a = v.read(v.number + 1).state.a  # here


class ReadsAnEmptyId(Base):
    def compute(self, v, incoming):
        v.state.a = v.read(bsp.NO_VERTEX).state.a  # here


class ReadsNoField(Base):
    def compute(self, v, incoming):
        v.state.a = v.read(0).state.c  # here


class ReadsInEdges(Base):
    def compute(self, v, incoming):
        v.state.a = v.read(0).in_degree  # here


class IsOrdered(Base):
    message = bsp.Min(int)
    ordered = True

    def compute(self, v, incoming):
        v.state.a = v.read(0).state.a  # here


@pytest.mark.parametrize(
    ("program", "text"),
    [
        (Writes(), "state field 'a' of a vertex that is read cannot be assigned"),
        (AddsInPlace(), "state field 'a' of a vertex that is read cannot be assigned"),
        (WritesAnItem(), "read-only"),
        (WritesAnEdge(), "read-only"),
        (WritesTheNumber(), "cannot be assigned"),
        (ReadsNoVertex(), "no vertex number 3 to read: the graph has 3 vertices (at vertex 'c' in superstep 0)"),
        (ReadsAnEmptyId(), "no vertex number -1 to read"),
        (ReadsNoField(), "no state field 'c'; declared: a, b, pair"),
        (ReadsInEdges(), "has only state, number, out_degree"),
        (IsOrdered(), "v.read cannot be used in ordered work"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_mistake_is_explained_at_the_users_line(program, text, interpreted):
    fault = fault_of(program, inline=True, interpreted=interpreted)
    assert fault.place == (__file__, marked_line(type(program)))
    assert text in str(fault) and "interpreted" not in str(fault)
