"""Edge columns and edge state in programs, against sums over the list of edges."""

import datetime
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given

import bsp
from bsp import thresholds
from bsp.algorithms import pagerank
from tests.graphs import PARTITION_COUNTS, multigraphs
from tests.vertex.test_messages import numbered_edges

COLUMNS = ["kind", "at", "toll"]


def with_columns(edges):
    """Each edge's ends and weight; then its kind, time and toll, of which some are empty."""
    return [
        (*edge, ["rail", "road", None][n % 3], n * n, None if n % 4 == 3 else n / 2) for n, edge in enumerate(edges)
    ]


def read(rows, count, **options):
    types = pa.int64(), pa.int64(), pa.float64(), pa.string(), pa.timestamp("s"), pa.float64()
    table = pa.table(list(map(pa.array, zip(*rows, strict=True), types)), ["source", "target", "weight", *COLUMNS])
    return bsp.read(table, vertices=list(range(count)), edge_columns=COLUMNS, **{"inline": True} | options)


class Tolls(bsp.VertexProgram):
    state = bsp.State(heard=0.0, out=0.0, into=0)
    message = bsp.Sum(float)

    def compute(self, v, incoming):
        if v.superstep == 0:
            for position, kind in enumerate(v.out_edges.kind):
                v.state.out += v.out_edges.at[position] * (kind == "rail") + (v.out_edges.kind[position] == "")
            v.state.out += np.nansum(v.out_edges.toll)
            v.state.into = v.in_edges.at.sum()
            v.send_to_all_neighbors(1.0)
            v.send_to_neighbors(2.0)
        v.state.heard = self.total(incoming)
        v.vote_to_halt()

    def total(self, incoming):
        return incoming

    def along_edge(self, message, weight, edge):
        return message * weight + (edge.at if edge.kind == "road" else 0)


class ListedTolls(Tolls):
    message = bsp.Messages(float)

    def total(self, incoming):
        return incoming.sum()


@pytest.mark.parametrize("kind", [Tolls, ListedTolls])
@given(multigraphs(), PARTITION_COUNTS)
def test_columns_in_compute_and_along_edge(kind, graph, partitions):
    rows, count = with_columns(sorted(numbered_edges(graph))), len(graph.vertices)
    expected = {"id": list(range(count)), "heard": [0] * count, "out": [0] * count, "into": [0] * count}
    for source, target, weight, mode, at, toll in rows:
        expected["heard"][target] += 3 * weight + 2 * at * (mode == "road")
        expected["heard"][source] += weight + at * (mode == "road")
        expected["out"][source] += at * (mode == "rail") + (mode is None) + (toll or 0)
        expected["into"][target] += at
    with read(rows, count, partitions=partitions) as loaded, pytest.MonkeyPatch.context() as patch:
        for name, value in {"HUB_EDGES": 4, "TILE_BITS": 1, "LEAST_SINGLE_LAYOUT_EDGES": 1}.items():
            patch.setattr(thresholds, name, value)
        pagerank(loaded, weighted=True, iterations=1)  # leaves tiles in another order than a new run would build
        for interpreted, pull_share in (True, 0), (False, -1), (False, 9):
            patch.setattr(thresholds, "PULL_SHARE", pull_share)
            assert loaded.run(kind(), interpreted=interpreted).to_arrow().to_pydict() == expected


@dataclass(frozen=True)
class Wear(bsp.VertexProgram):
    """`along_edge` sees the edge state as `compute` leaves it."""

    state = bsp.State(heard=0.0)
    edge_state = bsp.State(wear=1.0, user=bsp.VertexId, visits=np.zeros(2, int))
    message = bsp.Sum(np.zeros(1))

    def compute(self, v, incoming):
        v.state.heard += incoming[0]
        if v.superstep < 3:
            v.send_to_neighbors([1.0])
            for edge in range(v.out_degree):
                v.out_edges.wear[edge] += v.out_edges.at[edge]
                v.out_edges.user[edge] = v.number
                v.out_edges.visits[edge, v.superstep % 2] += 1
        else:
            v.vote_to_halt()

    def along_edge(self, message, weight, edge):
        return message * edge.wear


def check_wear(result, rows, count):
    heard = [sum(3 + 6 * row[4] for row in rows if row[1] == vertex) for vertex in range(count)]
    assert list(result.to_dict().values()) == heard
    epoch, names = datetime.datetime(1970, 1, 1), ["source", "target", "weight", *COLUMNS, "wear", "user", "visits"]
    assert result.edges.to_arrow().to_pylist() == [
        dict(
            zip(
                names, (a, b, w, kind, epoch + datetime.timedelta(seconds=at), toll, 1 + 3 * at, a, [2, 1]), strict=True
            )
        )
        for a, b, w, kind, at, toll in sorted(rows, key=lambda row: row[0])
    ]


@given(multigraphs(), PARTITION_COUNTS)
def test_edge_state_is_written_and_comes_back_as_a_table(graph, partitions):
    rows, count = with_columns(numbered_edges(graph)), len(graph.vertices)
    with read(rows, count, partitions=partitions) as loaded:
        for interpreted in (False, True):
            check_wear(result := loaded.run(Wear(), interpreted=interpreted), rows, count)
            assert result.graph is loaded


ROWS = with_columns((a, b, 1.0) for a, b in np.random.default_rng(0).integers(0, 30, (90, 2)).tolist())


def test_edge_state_resumes_from_a_checkpoint_unless_a_column_differs(tmp_path, interpreted):
    options = {"checkpoint_dir": tmp_path, "checkpoint_every": 1, "interpreted": interpreted}
    with read(ROWS, 30, partitions=3, max_supersteps=3, **options) as graph:
        graph.run(Wear())
    for rows, first in ([(*ROWS[0][:4], 5, None), *ROWS[1:]], 0), (ROWS, 2):
        with read(rows, 30, partitions=2, **options) as graph:
            check_wear(result := graph.run(Wear()), rows, 30)
            assert result.history[0].superstep == first


def test_edge_state_on_ray(ray):
    with read(ROWS, 30, partitions=3, inline=False) as graph:
        check_wear(graph.run(Wear()), ROWS, 30)


class Misspelt(bsp.VertexProgram):
    def compute(self, v, incoming):
        v.send(0, v.out_edges.tol[0])


class Overwriting(bsp.VertexProgram):
    def compute(self, v, incoming):
        v.out_edges.toll[0] = 1.0


class Timed(bsp.VertexProgram):
    def compute(self, v, incoming):
        v.send(0, v.out_edges.at[0])


class Shadowing(Timed):
    edge_state = bsp.State(toll=0.0)


class Backwards(Wear):
    def compute(self, v, incoming):
        v.send_to_in_neighbors([1.0])


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (Misspelt, "edge column 'tol'.*toll"),
        (Overwriting, "read-?only"),
        (Timed, "'at' has empty cells"),
        (Shadowing, "cannot be called 'toll'"),
        (Backwards, "edge_state, which in-edges do not have|no edge column 'wear'"),
    ],
)
def test_mistakes_are_named(kind, text, interpreted):
    with read([(0, 0, 1.0, "rail", None, 1.0)], 1) as graph, pytest.raises(bsp.ProgramError, match=text):
        graph.run(kind(), interpreted=interpreted)


TEXTS = ["", "rail", "väg", "道路", "🚲 lane", "nul\0", "rail"]


class Reads(bsp.VertexProgram):
    state = bsp.State(digest=0, distinct=0)

    def compute(self, v, incoming):
        known = {"väg": 1, "道路": 2, "🚲 lane": 3}
        for text in v.out_edges.note:
            for character in text[:9]:
                v.state.digest += ord(character)
            v.state.digest += 1000 * len(text) + 10**7 * known.get(text, 0) + 10**9 * text.startswith("ra")
        v.state.distinct = len(set(v.out_edges.note))
        v.vote_to_halt()


def with_notes(notes):
    edges = {"source": [0] * len(notes), "target": [1] * len(notes), "note": notes}
    return bsp.read(edges, edge_columns=["note"], inline=True, partitions=1)


def test_texts_of_any_alphabet_are_strings(interpreted):
    digest = sum(map(ord, "".join(TEXTS))) + 1000 * len("".join(TEXTS)) + 6 * 10**7 + 2 * 10**9
    with with_notes(TEXTS) as graph:
        row = graph.run(Reads(), interpreted=interpreted).to_arrow().to_pylist()[0]
    assert row == {"id": 0, "digest": digest, "distinct": 6}


def test_one_long_text_costs_only_its_own_length_and_compiles_nothing(interpreted):
    notes = ["x" * 5000, *map(str, range(20_000))]
    with with_notes(TEXTS) as short, with_notes(notes) as graph:
        short.run(Reads(), interpreted=interpreted)
        tracemalloc.start()
        try:
            assert graph.run(Reads(), interpreted=interpreted).to_dict("distinct")[0] == len(notes)
            assert tracemalloc.get_traced_memory()[1] < 10_000_000
        finally:
            tracemalloc.stop()
