from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bsp
from bsp.algorithms import spanning_forest
from tests.graphs import multigraphs


def rows(result):
    return list(zip(*result.to_arrow().to_pydict().values(), strict=True))


@given(multigraphs(25, 60), st.booleans(), st.booleans(), st.sampled_from([0, -1.5]))
def test_it_is_a_least_forest_and_the_same_on_any_partitions(graph, undirected, weighted, shift):
    graph = graph._replace(edges=[(source, target, weight + shift) for source, target, weight in graph.edges])
    forests = []
    for partitions in (1, 2, 7):
        with graph.read(partitions, undirected=undirected) as loaded:
            forests.append(rows(spanning_forest(loaded, weighted=None if weighted else False)))
    found, expected = forests[0], nx.minimum_spanning_tree(graph.networkx(nx.MultiGraph))
    assert forests == [sorted(found)] * 3
    given_edges = graph.edges + [(target, source, weight) for source, target, weight in graph.edges] * undirected
    assert set(found) <= {edge[: 2 + weighted] for edge in given_edges}
    forest = nx.MultiGraph([edge[:2] for edge in found])
    assert len(found) == expected.number_of_edges()
    assert not found or nx.is_forest(forest)
    if weighted:  # all minimum forests have the same weights
        assert Counter(edge[2] for edge in found) == Counter(weight for *_, weight in expected.edges(data="weight"))


def test_distinct_weights_give_networkx_s_very_edges(inline):
    random = np.random.default_rng(1)
    edges = list(zip(*random.integers(0, 3000, (2, 9000)).tolist(), random.normal(size=9000).tolist(), strict=True))
    reference = nx.MultiGraph()
    reference.add_weighted_edges_from(edges)
    weights = {weight for *_, weight in nx.minimum_spanning_tree(reference).edges(data="weight")}
    with bsp.read(edges, inline=inline, partitions=3) as graph:
        assert rows(spanning_forest(graph)) == sorted(edge for edge in edges if edge[2] in weights)


def test_a_long_chain_of_hooks_takes_few_barriers():
    order = np.random.default_rng(1).permutation(20_000)
    path = {"source": order[:-1], "target": order[1:], "weight": np.arange(19_999.0)}
    with bsp.read(path, inline=True, partitions=3) as graph:
        result = spanning_forest(graph)
        assert len(result) == 19_999
        assert 0 < result.supersteps < 100


def test_the_command_writes_edges(command, tmp_path):
    (tmp_path / "g.csv").write_text("source,target,weight\na,b,3\nb,c,1.5\nc,a,2.5\nd,d,1\n")
    assert command("spanning-forest", "g.csv").stdout == "source\ttarget\tweight\nb\tc\t1.5\nc\ta\t2.5\n"


def test_weights_that_are_asked_for_must_exist():
    with bsp.read([(1, 2)], inline=True) as graph, pytest.raises(bsp.InputError, match="without weights"):
        spanning_forest(graph, weighted=True)
