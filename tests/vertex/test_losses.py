"""Ordered work, changed graphs and emitted rows are made again, exactly, after the peers that held them are lost."""

import os
import signal

import pytest

import bsp
from examples.boruvka import Boruvka
from tests.runtime.test_replay import lose_a_peer, process
from tests.vertex import test_changes, test_ordered


def test_a_changed_graph_and_its_edge_state(ray):
    with bsp.read(test_changes.EDGES, partitions=3) as graph:
        result = graph.run(test_changes.Churn(3))
        lose_a_peer(graph)
        test_changes.check(result, range(60), *test_changes.modelled(3, 60, test_changes.EDGES))


def test_a_search_that_was_cut_short_from_its_last_checkpoint(ray, tmp_path):
    """Its partial distances depend on the order of all the work so far."""
    edges, expected = test_ordered.grid(60, shuffled=True)
    with bsp.read(edges, partitions=3, checkpoint_dir=tmp_path, checkpoint_every=10, max_supersteps=39) as graph:
        result = graph.run(test_ordered.Distances(0))
        partial = test_ordered.distances_of(result)
        lose_a_peer(graph)
        assert test_ordered.distances_of(result) == partial != expected


@pytest.mark.parametrize("every", [None, 3])
def test_a_plan_that_reads_and_emits_during_its_run_and_after_it(ray, tmp_path, caplog, every):
    edges, _ = test_ordered.grid(12, shuffled=True)
    with bsp.read(edges, undirected=True, inline=True, interpreted=True) as graph:
        expected = graph.run(Boruvka()).emitted.to_arrow()
    victims = []

    def kill_in_the_second_round(step):
        if step.superstep == 10 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    options = {"checkpoint_dir": every and tmp_path, "checkpoint_every": every, "progress": kill_in_the_second_round}
    with bsp.read(edges, undirected=True, partitions=3, **options) as graph:
        victims.append(graph.run_peers(process)[-1])
        emitted = graph.run(Boruvka()).emitted
        assert "restarting" in caplog.text and emitted.to_arrow() == expected
        lose_a_peer(graph)
        assert emitted.to_arrow() == expected
