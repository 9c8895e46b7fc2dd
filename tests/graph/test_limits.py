"""Sizes that the tests cannot reach with a whole graph are given to the functions that must hold them."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import bsp
from bsp.algorithms.scc import distinct_pairs
from bsp.graph.building.derivation import Edges, Ends
from bsp.graph.edges.reversing import reversed_batches


def test_one_long_integer_id_costs_only_its_own_length():
    edges = {"source": [*map(str, range(2000)), "9" * 60_000], "target": ["0"] * 2001}
    bsp.read([("1", "2")], inline=True).close()
    tracemalloc.start()
    with bsp.read(edges, inline=True, partitions=1) as graph:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert list(graph.vertices.to_dict()) == edges["source"]
    assert peak < 2000 * 60_000 / 4


@given(st.sets(st.from_regex(r"-?0{0,2}[0-9]{1,25}", fullmatch=True), min_size=1), st.integers(1, 3))
def test_integer_texts_are_in_order_of_value_and_can_be_looked_up(ids, partitions):
    expected = sorted(ids, key=lambda text: (int(text), text))
    with bsp.read([], vertices=list(ids), inline=True, partitions=partitions) as graph:
        assert list(graph.vertices.to_dict()) == expected
        assert graph.numbers_of(expected).tolist() == list(range(len(ids)))


def test_over_two_billion_edges_into_one_vertex_are_counted():
    count = 2**31 + 5
    slots = np.broadcast_to(np.uint32(0), count)  # takes no memory
    edges = bsp.Adjacency(np.array([0, count]), slots, None, np.array([0]), np.array([0, 1]), [])
    assert edges.slot_degrees.tolist() == [count]


def test_over_two_billion_edges_of_one_vertex_stay_one_run():
    count = 2**31 + 5
    targets = np.broadcast_to(np.int32(0), count)

    class Unmoved(Ends):
        def part(self, rows):
            return self.table[rows]

    (batch,) = Edges(Ends(np.array([0])), Unmoved(targets), None, np.array([count]), {}).batches(weighted=False)
    by_slot = np.array([0, count]), np.zeros(1, np.uint32), None
    edges = SimpleNamespace(by_slot=lambda: by_slot, columns={}, slot_bounds=[0, 1], slot_numbers=np.array([0]))
    (reverse,) = reversed_batches(0, edges, np.int32)
    assert batch.runs.tolist() == reverse.runs.tolist() == [count]


def test_scc_sorts_edges_whose_ends_do_not_fit_in_one_integer():
    pairs = [(2**30, 2**34), (3, 2**34 + 1), (2**30, 2**34), (2**30, 1)]
    firsts, seconds = distinct_pairs(*np.array(pairs).T, 2**35)
    assert list(zip(firsts.tolist(), seconds.tolist(), strict=True)) == sorted(set(pairs))
