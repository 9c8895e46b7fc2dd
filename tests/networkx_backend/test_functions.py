"""Each function of the backend against NetworkX's own: the same answer or exception, unless it declines."""

import copy
import functools
import inspect
import math
import pickle
import random
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bsp.algorithms
from bsp.graph.budget import memory
from bsp.networkx_backend import backend_info, conversion, interface

pytestmark = pytest.mark.filterwarnings("ignore:Note. conversions to backend graphs are saved")

NODES = [0, 1, -7, 2**70, 2.5, "0", "", "é", (1, 2), (), frozenset([1]), b"x", math.inf, Fraction(1, 3)]
ABSENT = "absent"
HAS_METRIC = "metric" in inspect.signature(nx.community.leiden_communities).parameters
leiden = functools.partial(nx.community.leiden_communities, **{"metric": "modularity"} if HAS_METRIC else {})


@st.composite
def graphs(draw):
    """Of all four kinds, with loops, repeats, isolated nodes and missing weights; no two nodes need be comparable."""
    graph = draw(st.sampled_from([nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]))()
    graph.add_nodes_from(nodes := draw(st.permutations(NODES))[: draw(st.integers(0, len(NODES)))])
    weights = st.sampled_from(draw(st.sampled_from([[None, 1, 2, 5], [None, 0.5, 1.0, 2.25]])))
    loops = draw(st.booleans())
    for _ in range(draw(st.integers(0, 35)) if nodes else 0):
        source, target, weight = draw(st.sampled_from(nodes)), draw(st.sampled_from(nodes)), draw(weights)
        if loops or source != target:
            graph.add_edge(source, target, **{} if weight is None else {"weight": weight})
    return graph


node = st.sampled_from([*NODES, ABSENT])
some = st.none() | st.lists(node, max_size=10)
weight = st.sampled_from([None, "weight", "other"])
cutoff = st.sampled_from([None, -1, 0, 1.5, 2, math.inf])
shares = st.none() | st.fixed_dictionaries(dict.fromkeys(NODES, st.sampled_from([0.5, 1, 3])))
flag = st.booleans()
ARGUMENTS = {
    "average_clustering": {"nodes": some, "count_zeros": flag},
    "betweenness_centrality": {
        "k": st.sampled_from([None, 1, 3]), "normalized": flag, "weight": weight, "endpoints": flag, "seed": st.just(4)
    },
    "closeness_centrality": {"u": st.none() | node, "distance": weight, "wf_improved": flag},
    "clustering": {"nodes": some | st.sampled_from([0, 1, "é", (1, 2)])},
    "connected_components": {},
    "core_number": {},
    "harmonic_centrality": {"nbunch": some, "distance": weight, "sources": some},
    "is_connected": {},
    "is_strongly_connected": {},
    "is_weakly_connected": {},
    "multi_source_dijkstra_path_length": {"sources": st.lists(node, max_size=3), "cutoff": cutoff, "weight": weight},
    "node_connected_component": {"n": node},
    "number_connected_components": {},
    "number_strongly_connected_components": {},
    "number_weakly_connected_components": {},
    "pagerank": {
        "alpha": st.sampled_from([0.85, 0.3]), "personalization": shares | st.just({ABSENT: 1}), "nstart": shares,
        "max_iter": st.sampled_from([100, 0, 8]), "weight": weight, "dangling": shares,
    },
    "single_source_dijkstra_path_length": {"source": node, "cutoff": cutoff, "weight": weight},
    "single_source_shortest_path_length": {"source": node, "cutoff": cutoff},
    "single_target_shortest_path_length": {"target": node, "cutoff": cutoff},
    "strongly_connected_components": {},
    "transitivity": {},
    "triangles": {"nodes": some | st.sampled_from([0, 1, "é", (1, 2)])},
    "weakly_connected_components": {},
}  # fmt: skip


def is_declined(name, graph):
    if name == "core_number":
        return graph.is_directed() and any(graph.has_edge(target, source) for source, target in graph.edges())
    return name in ("average_clustering", "clustering", "transitivity") and graph.is_directed()


def outcome(name, graph, arguments, backend):
    try:
        result = getattr(nx, name)(graph, **arguments, backend=backend)
    except (nx.NetworkXException, NotImplementedError, ValueError, KeyError, ZeroDivisionError) as error:
        return type(error)
    return list(result) if isinstance(result, Iterator) else result


@pytest.mark.parametrize("name", ARGUMENTS)
@settings(max_examples=40)
@given(graphs(), st.sampled_from([0, conversion.ONE_PEER_BELOW]), st.data())
def test_the_answer_or_exception_is_that_of_networkx(name, graph, one_peer_below, data):
    arguments = data.draw(st.fixed_dictionaries(ARGUMENTS[name]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(conversion, "ONE_PEER_BELOW", one_peer_below)
        found = outcome(name, graph, arguments, "bsp")
    expected = outcome(name, graph, arguments, "networkx")
    if found is NotImplementedError:
        assert is_declined(name, graph)
    elif isinstance(expected, dict | float):
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-14, nan_ok=True)
        if name.endswith("path_length"):
            assert list(found.values()) == list(expected.values())
        elif isinstance(expected, dict) and name != "harmonic_centrality":  # whose keys come from a set
            assert list(found) == list(expected)
    else:
        assert found == expected


@pytest.mark.parametrize("generator", [random.Random, np.random.default_rng, np.random.RandomState])
def test_any_kind_of_seed_draws_the_sample_that_networkx_draws(generator):
    graph = nx.karate_club_graph()
    found = nx.betweenness_centrality(graph, k=5, seed=generator(2), backend="bsp")
    assert found == pytest.approx(nx.betweenness_centrality(graph, k=5, seed=generator(2)))


def test_integer_weights_give_integer_lengths():
    lengths = nx.single_source_dijkstra_path_length(nx.les_miserables_graph(), "Myriel", backend="bsp")
    assert set(map(type, lengths.values())) == {int}


def test_harmonic_centrality_of_a_few_nodes_in_a_larger_graph():
    graph, options = nx.gnm_random_graph(80, 200, seed=1, directed=True), {"nbunch": [5, 3], "sources": range(70)}
    assert nx.harmonic_centrality(graph, **options, backend="bsp") == pytest.approx(
        nx.harmonic_centrality(graph, **options)
    )


@pytest.mark.parametrize("function", [nx.community.louvain_communities, leiden])
@given(graphs().filter(lambda graph: not graph.is_directed()), weight)
def test_communities_are_connected_and_repeatable(function, graph, weight):
    found = function(graph, weight=weight, seed=3, backend="bsp")
    assert nx.community.is_partition(graph, found)
    assert all(nx.is_connected(graph.subgraph(community)) for community in found)
    assert function(graph, weight=weight, seed=3, backend="bsp") == found


@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize("resolution", [0.5, 1, 2])
def test_communities_are_as_good_as_those_of_networkx(weight, resolution):
    graph, options = nx.les_miserables_graph(), {"weight": weight, "resolution": resolution}
    ours, theirs = (
        nx.community.modularity(graph, nx.community.louvain_communities(graph, seed=1, backend=b, **options), **options)
        for b in ("bsp", "networkx")
    )
    assert ours > 0.98 * theirs


@pytest.mark.parametrize("value", [-1, math.nan, math.inf, "heavy", None, Fraction(1, 3), 2**53, 2**70, (1, 2), 0])
def test_a_weight_that_cannot_be_matched_is_declined(value):
    graph = nx.path_graph(3)
    graph[0][1]["weight"] = value
    with pytest.raises(NotImplementedError) as declined:
        nx.betweenness_centrality(graph, weight="weight", backend="bsp")
    assert "weig" in str(declined.value.__cause__)
    assert nx.betweenness_centrality(graph, backend="bsp") == {0: 0, 1: 1, 2: 0}


@pytest.mark.parametrize(
    ("function", "kind", "options"),
    [
        (nx.betweenness_centrality, nx.Graph, {"weight": lambda *_: 1}),
        (nx.clustering, nx.Graph, {"weight": "weight"}),
        (nx.community.louvain_communities, nx.DiGraph, {}),
        (nx.community.louvain_communities, nx.Graph, {"threshold": 0.1}),
        (leiden, nx.Graph, {"max_level": 1}),
    ],
)
def test_other_calls_that_are_declined(function, kind, options):
    with pytest.raises(NotImplementedError):
        function(nx.path_graph(4, kind), **options, backend="bsp")


@pytest.mark.skipif(not HAS_METRIC, reason="this NetworkX is older than these parameters")
@pytest.mark.parametrize(
    ("function", "kind", "options", "reason"),
    [
        (nx.closeness_centrality, nx.Graph, {"sp": np.ones((4, 4))}, "only with sp=None"),
        (nx.community.leiden_communities, nx.Graph, {}, "only with metric='modularity'"),
        (leiden, nx.Graph, {"theta": 0.5}, "only with theta=0.01"),
        (leiden, nx.DiGraph, {}, "directed modularity"),
    ],
)
def test_newer_parameters_are_declined_at_other_values(function, kind, options, reason):
    with pytest.raises(NotImplementedError) as declined:
        function(nx.path_graph(4, kind), **options, backend="bsp")
    assert reason in str(declined.value.__cause__)


@pytest.mark.parametrize("name", backend_info()["functions"])
def test_an_unknown_keyword_is_declined(name):
    signature = inspect.signature(getattr(nx, name, None) or getattr(nx.community, name))
    served = {"metric": "modularity"} if "metric" in signature.parameters else {}
    with pytest.raises(NotImplementedError, match="does not know the argument 'novel'"):
        getattr(interface, name)(conversion.Converted(nx.path_graph(3)), **served, novel=None)


def test_a_refusal_for_memory_leaves_the_call_to_networkx(monkeypatch):
    graph = nx.karate_club_graph()
    expected = nx.triangles(graph)
    monkeypatch.setattr(memory, "PROCESS_BYTES", 1 << 60)
    monkeypatch.setattr(interface, "should_run", lambda *_: True)
    with pytest.raises(NotImplementedError) as declined:
        nx.triangles(graph, backend="bsp")
    assert "memory" in str(declined.value.__cause__)
    with nx.config.backend_priority(algos=["bsp"]):
        assert nx.triangles(graph) == expected


def test_after_a_failed_allocation_networkx_draws_the_sample_of_the_seed(monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    graph = nx.karate_club_graph()
    expected = nx.betweenness_centrality(graph, k=5, seed=2)
    monkeypatch.setattr(bsp.algorithms, "betweenness", fail)
    monkeypatch.setattr(interface, "should_run", lambda *_: True)
    with nx.config.backend_priority(algos=["bsp"]):
        assert nx.betweenness_centrality(graph, k=5, seed=2) == expected


def test_no_change_to_the_graph_is_missed():
    graph = nx.path_graph(3)
    view = graph.subgraph([0, 1, 2])
    for change in (lambda: None, lambda: graph[0][1].update(weight=5), lambda: graph.add_edge(0, 2)):
        change()
        for each in (graph, view):
            lengths = nx.single_source_dijkstra_path_length(each, 0, backend="bsp")
            assert lengths == nx.single_source_dijkstra_path_length(each, 0)


def test_a_call_leaves_no_threads_and_nothing_in_a_pickle():
    graph, before = nx.karate_club_graph(), set(threading.enumerate())
    ranks = nx.pagerank(graph, backend="bsp")
    assert b"networkx_backend.conversion" not in pickle.dumps(graph)
    for other in (pickle.loads(pickle.dumps(graph)), copy.deepcopy(graph)):
        assert nx.pagerank(other, backend="bsp") == ranks
    deadline = time.monotonic() + 10
    while set(threading.enumerate()) - before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not set(threading.enumerate()) - before


@pytest.mark.parametrize("search", [nx.single_source_shortest_path_length, nx.single_source_dijkstra_path_length])
def test_a_search_goes_no_further_than_its_cutoff(search, monkeypatch):
    path, results, run = nx.DiGraph((n, n + 1, {"weight": 1.0}) for n in range(1000)), [], bsp.Graph.run
    monkeypatch.setattr(bsp.Graph, "run", lambda *args, **kwargs: results.append(run(*args, **kwargs)) or results[-1])
    assert search(path, 0, cutoff=3, backend="bsp") == search(path, 0, cutoff=3)
    assert [sum(step.messages for step in result.history) for result in results] == [3]


def modules_after(script):
    printed = subprocess.check_output(
        [sys.executable, "-W", "error", "-c", f"{script}; import sys; print(*sys.modules)"]
    )
    return {name for name in printed.decode().split() if name.partition(".")[0] in ("bsp", "numpy", "pyarrow", "numba")}


def test_importing_networkx_loads_only_the_list_of_functions():
    script = "import networkx as nx; assert 'bsp' in nx.pagerank.backends and 'bsp :' in nx.pagerank.__doc__"
    assert modules_after(script) == {"bsp", "bsp.networkx_backend"}


def test_on_windows_every_call_stays_in_networkx():
    script = """
import sys
sys.modules.update(resource=None, fcntl=None)
import networkx as nx
sys.platform = "win32"
from bsp.networkx_backend import backend_info, interface
assert all("WSL" in interface.can_run(name, (), {}) for name in backend_info()["functions"])
interface.should_run = lambda *_: True
nx.config.backend_priority = ["bsp"]
assert nx.triangles(nx.complete_graph(3)) == {0: 1, 1: 1, 2: 1}"""
    assert not modules_after(script) & {"numpy", "pyarrow", "numba"}


def test_a_call_that_stays_in_networkx_loads_no_library():
    script = "import networkx as nx; nx.config.backend_priority = ['bsp']; nx.betweenness_centrality(nx.path_graph(9))"
    loaded = modules_after(script)
    assert "bsp.networkx_backend.costs" in loaded
    assert not loaded & {"numpy", "pyarrow", "numba"}
