"""Programs work within the memory budget, on spilled edges too, or are refused with the figures."""

import numpy as np
import pytest

import bsp
from bsp import thresholds
from bsp.algorithms import bfs, pagerank
from bsp.runtime import machine
from tests.graph.test_spilling import spill_everything
from tests.vertex import test_arrays, test_changes, test_edges, test_messages

EDGES = np.random.default_rng(0).integers(0, 1000, (2_000_000, 2))


class Flood(bsp.VertexProgram):
    def compute(self, v, incoming):
        while True:
            v.send(0, 1.0)


class Shout(bsp.VertexProgram):
    def compute(self, v, incoming):
        for _ in range(20):
            v.send_to_neighbors(1.0)


class Wide(Shout):
    message = bsp.Sum(np.zeros(50_000))


@pytest.mark.parametrize(
    ("program", "interpreted", "text"),
    [
        (Flood(), False, "messages or changes of one superstep would need more than"),
        (Shout(), False, "not combined by their sender would need at least"),
        (Shout(), True, "interpreted messages would need at least"),
        (Wide(), False, "the messages would need at least"),
        (test_changes.Churn(1), False, "changing the graph would need at least"),
    ],
)
def test_what_does_not_fit_is_refused(program, interpreted, text):
    with bsp.read(EDGES, inline=True, partitions=2, memory="360M") as graph, pytest.raises(bsp.BspError, match=text):
        graph.run(program, interpreted=interpreted)


def test_spilled_edges_give_the_same_results(monkeypatch):
    def results():
        with test_edges.read(test_edges.ROWS, 30, partitions=2) as graph:
            programs = test_edges.Tolls(), test_arrays.Spread(99), test_messages.ListedBroadcasts(1.0)
            runs = [graph.run(program) for program in programs]
            return graph.spilled, [run.history[0].delivery for run in runs], [run.to_arrow() for run in runs]

    monkeypatch.setattr(thresholds, "LEAST_SHARED_MESSAGES", 0)
    monkeypatch.setattr(thresholds, "MOST_STRIPED_THREADS", 1)
    monkeypatch.setattr(machine, "usable_cpus", lambda: 2)
    expected = results()
    assert expected[:2] == (False, [("bins", "tiles"), ("bins", "pull"), ("pull",)])
    spill_everything(monkeypatch)
    assert results() == (True, [("bins", "tiles"), ("bins",), ("bins",)], expected[2])


def test_each_superstep_names_its_delivery():
    with bsp.read([(0, 1), (1, 0)], inline=True, partitions=2) as graph:
        assert [step.delivery for step in pagerank(graph, iterations=1).history] == [("tiles",), ()]
        assert bfs(graph, source=0).history[0].delivery == ("push",)
    with bsp.read([(0, 1), (1, 0)], inline=True, interpreted=True) as graph:
        assert pagerank(graph, iterations=1).history[0].delivery == ("interpreted",)
