"""Ordered work and changed graphs are made again, exactly, after the peers that held them are lost."""

import bsp
from tests.runtime.test_replay import lose_a_peer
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
