import networkx as nx
import numpy as np
import pytest

import bsp
from bsp.algorithms import match, pagerank

EDGES = [("a", "b"), ("b", "c"), ("c", "a"), ("d", "c")]


def values(graph):
    return graph.vertices.to_arrow().to_pydict()


@pytest.mark.parametrize("partitions", [2, 3])
def test_ranks_are_saved_with_their_graph(tmp_path, partitions):
    with bsp.read(EDGES, vertices={"a": 7}, partitions=2, inline=True) as graph:
        graph.with_vertices(rank=pagerank(graph, normalize=True)["rank"]).save(tmp_path)
        assert graph.vertices.columns == ["id", "value"]
    with bsp.read(tmp_path, partitions=partitions, inline=True) as again:
        expected = nx.pagerank(nx.DiGraph(EDGES), tol=1e-9, max_iter=999)
        assert again.vertices.to_dict("rank") == pytest.approx(expected, abs=1e-4)
        assert values(again)["value"] == [7, None, None, None]
        assert list(again.edges.to_dict().items()) == EDGES


def test_a_value_of_the_same_name_is_replaced_whole():
    with bsp.read(EDGES, vertices={"a": 7}, partitions=2, inline=True) as graph:
        changed = graph.with_vertices(size=np.arange(4)).with_vertices(value={"b": "x"})
        assert values(changed) == {"id": list("abcd"), "value": [None, "x", None, None], "size": [0, 1, 2, 3]}
        with pytest.raises(bsp.InputError, match="cannot be called 'id'"):
            graph.with_vertices(id=np.arange(4))


def test_values_of_any_type_follow_their_vertices(tmp_path):
    with bsp.read(EDGES, partitions=3, inline=True) as graph:
        links = graph.vertices.with_links()["links"]
        valued = graph.with_vertices(place=np.arange(8.0).reshape(4, 2), odd=np.arange(4) % 2 == 1, out=links)
        valued.with_edges(add=[("0", "d")]).subgraph(["0", "d"]).save(tmp_path)
    with bsp.read(tmp_path, partitions=2, inline=True) as again:
        assert values(again) == {"id": ["0", "d"], "place": [None, [6, 7]], "odd": [None, True], "out": [None, ["c"]]}


def test_graphs_that_share_edges_keep_their_own_labels():
    with bsp.read(EDGES, partitions=2, inline=True) as graph:
        one, other = (graph.with_vertices(label={vertex: "x"}) for vertex in "cd")
        assert [len(match(each, pattern="(u)-->(v:x)")) for each in (one, other)] == [2, 0]


def test_they_are_rebuilt_after_a_loss(ray):
    with bsp.read(EDGES, partitions=2) as graph:
        valued = graph.with_vertices(links=graph.degrees["in_degree"])
        graph._runner.group._hosts.close(reusable=False)
        assert values(valued)["links"] == [1, 1, 2, 0]
