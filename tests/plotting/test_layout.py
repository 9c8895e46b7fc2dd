import networkx as nx
import numpy as np
import pytest
from scipy.spatial import KDTree

from bsp.plotting.layout import lay_out


def places_of(graph):
    graph = nx.convert_node_labels_to_integers(graph, ordering="sorted")
    return lay_out(len(graph), *np.array(graph.edges, int).reshape(-1, 2).T)


def test_a_path_is_straight():
    places = places_of(nx.path_graph(30))
    steps = np.linalg.norm(np.diff(places, axis=0), axis=1)
    assert np.linalg.norm(places[-1] - places[0]) == pytest.approx(steps.sum(), rel=0.02)


def test_a_grid_is_not_folded():
    rows = places_of(nx.grid_2d_graph(20, 20)).reshape(20, 20, 2)
    down, across = rows[1:, :-1] - rows[:-1, :-1], rows[:-1, 1:] - rows[:-1, :-1]
    turns = np.sign(down[..., 0] * across[..., 1] - down[..., 1] * across[..., 0])
    assert abs(turns.sum()) == 19 * 19


def test_a_vertex_lies_among_its_cluster():
    places = places_of(nx.planted_partition_graph(8, 100, 0.08, 0.002, seed=1))
    _, nearest = KDTree(places).query(places, 6)
    assert np.mean(nearest[:, 1:] // 100 == nearest[:, :1] // 100) > 0.9


@pytest.mark.parametrize(
    "graph",
    [nx.empty_graph(300), nx.star_graph(300), nx.complete_graph(40), nx.gnm_random_graph(600, 350, seed=1)],
    ids=["isolated", "star", "clique", "pieces"],
)
def test_vertices_lie_apart_in_a_compact_picture(graph):
    places = places_of(graph)
    assert KDTree(places).query(places, 2)[0][:, 1].min() > 0.7
    assert np.ptp(places, axis=0).max() < 6 * np.sqrt(len(graph))


def test_only_the_links_count():
    sources, targets = np.array(nx.gnm_random_graph(100, 200, seed=1).edges).T
    repeated = np.r_[targets[::-1], sources[:50], 7], np.r_[sources[::-1], targets[:50], 7]
    assert np.array_equal(lay_out(100, sources, targets), lay_out(100, *repeated))
