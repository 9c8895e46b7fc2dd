"""Which calls the backend takes when NetworkX leaves it the choice. The benchmarks time them."""

import logging

import networkx as nx
import pytest

from bsp.networkx_backend import backend_info, conversion, interface

pytestmark = pytest.mark.filterwarnings("ignore:Note. conversions to backend graphs are saved")


@pytest.fixture(scope="module")
def large():
    return nx.barabasi_albert_graph(10_000, 5, seed=1)


def takes(name, graph, **options):
    assert conversion  # imported, so that starting up is no part of the cost
    return interface.should_run(name, (graph,), options) is True


def test_a_small_graph_stays_in_networkx():
    graph = nx.karate_club_graph()
    assert [name for name in backend_info()["functions"] if takes(name, graph)] == []


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("betweenness_centrality", {}, True),
        ("betweenness_centrality", {"k": 64}, True),
        ("betweenness_centrality", {"k": 1}, False),
        ("betweenness_centrality", {"weight": lambda *_: 1}, False),
        ("closeness_centrality", {}, True),
        ("closeness_centrality", {"u": 0}, False),
        ("harmonic_centrality", {"sources": range(500)}, True),
        ("harmonic_centrality", {"sources": [0]}, False),
        ("harmonic_centrality", {"sources": 0}, False),
        ("leiden_communities", {}, True),
        ("louvain_communities", {}, True),
        ("clustering", {}, True),
        ("clustering", {"nodes": [1, 2]}, False),
        ("connected_components", {}, False),
        ("single_source_dijkstra_path_length", {"source": 0}, False),
    ],
)
def test_on_a_large_graph_it_depends_on_the_work(large, name, options, expected):
    assert takes(name, large, **options) == expected


def test_searches_that_end_at_once_or_take_many_levels_stay_in_networkx():
    assert not takes("closeness_centrality", nx.empty_graph(50_000))
    assert not takes("betweenness_centrality", nx.path_graph(50_000), k=16)


def test_networkx_follows_the_choice(large, caplog):
    with nx.config.backend_priority(algos=["bsp"]), caplog.at_level(logging.DEBUG, "networkx"):
        nx.number_connected_components(large)
        assert "Using backend 'bsp'" not in caplog.text
        found = nx.transitivity(large)
        assert "Using backend 'bsp'" in caplog.text
    assert found == nx.transitivity(large)


def test_leiden_has_an_answer_for_a_small_graph_whether_or_not_networkx_has_its_own():
    with nx.config.backend_priority(algos=["bsp"]):
        found = nx.community.leiden_communities(nx.barbell_graph(5, 0), resolution=0.5, seed=1)
    assert sorted(map(sorted, found)) == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]


def test_an_older_networkx_is_declined(monkeypatch):
    monkeypatch.setattr(nx, "__version__", "3.4.2")
    with pytest.raises(NotImplementedError):
        nx.triangles(nx.path_graph(3), backend="bsp")
