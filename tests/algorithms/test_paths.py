"""Several sources, parents and routes, against NetworkX."""

import functools
import itertools

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bsp
from bsp.algorithms import bfs, route, sssp
from tests.graphs import PARTITION_COUNTS, multigraphs


def expected_rows(network, sources, weight):
    """By id: the length, the least nearest source, and the least parent among the paths with the fewest edges."""
    network = nx.restricted_view(network, [], [edge for edge in network.edges if edge[1] in sources])
    lengths = nx.multi_source_dijkstra_path_length(network, sources, weight=weight)
    rows = dict.fromkeys(network, (None, None, None)) | {source: (0, source, None) for source in sources}
    for vertex in lengths.keys() - set(sources):
        alone = {s: nx.single_source_dijkstra_path_length(network, s, weight=weight).get(vertex) for s in sources}
        nearest = min(source for source in sources if alone[source] == lengths[vertex])
        paths = nx.all_shortest_paths(network, nearest, vertex, weight=weight)
        rows[vertex] = lengths[vertex], nearest, min((len(path), path[-2]) for path in paths)[1]
    return rows


def rows_of(result):
    return {row[0]: row[1:] for row in zip(*result.to_arrow().to_pydict().values(), strict=True)}


@settings(max_examples=40)
@given(multigraphs(10, 25), PARTITION_COUNTS, st.booleans(), st.data())
def test_nearest_sources_and_parents(graph, partitions, interpreted, data):
    sources = data.draw(st.lists(st.sampled_from(graph.vertices), min_size=1, max_size=3))
    network = graph.networkx()
    with graph.read(partitions, interpreted=interpreted) as loaded:
        assert rows_of(sssp(loaded, source=sources, parents=True)) == expected_rows(network, sources, "weight")
        assert rows_of(bfs(loaded, source=sources, parents=True)) == expected_rows(network, sources, "absent")


@settings(max_examples=40)
@given(multigraphs(10, 25), PARTITION_COUNTS, st.booleans(), st.booleans(), st.data())
def test_a_route_follows_the_parents(graph, partitions, interpreted, weighted, data):
    sources = data.draw(st.lists(st.sampled_from(graph.vertices), min_size=1, max_size=2))
    target = vertex = data.draw(st.sampled_from(graph.vertices))
    rows, path = expected_rows(graph.networkx(), sources, "weight" if weighted else "absent"), []
    while vertex is not None and rows[vertex][0] is not None:
        path.insert(0, {"id": vertex, "distance": rows[vertex][0]})
        vertex = rows[vertex][2]
    with graph.read(partitions, interpreted=interpreted) as loaded:
        assert route(loaded, source=sources, target=target, weighted=weighted).to_arrow().to_pylist() == path


def test_lengths_that_differ_by_rounding_give_one_tree():
    """0.1 + 0.2 is more than 0.3, but not once 1 is added to both."""
    edges = [(0, 2, 0.1), (2, 3, 0.2), (1, 4, 0.0), (4, 5, 0.0), (5, 3, 0.3), (3, 6, 1.0)]
    for partitions, interpreted in itertools.product((1, 2, 7), (False, True)):
        with bsp.read(edges, inline=True, partitions=partitions, interpreted=interpreted) as graph:
            rows = rows_of(sssp(graph, source=[0, 1], parents=True))
        assert (rows[3], rows[6]) == ((0.3, 1, 5), (1.3, 1, 3))


@pytest.mark.parametrize("interpreted", [False, True])
@pytest.mark.parametrize("partitions", [1, 2, 7])
def test_a_route_breaks_ties_as_the_tree_does_where_lengths_differ_by_rounding(partitions, interpreted):
    """Vertex 3 is first reached from 0, by 0.1 + 0.2. The path from 1 is shorter, and ties with that from 0 at 6."""
    edges = [(0, 2, 0.1), (2, 3, 0.2), (1, 4, 0.0), (4, 5, 0.0), (5, 8, 0.0), (8, 3, 0.3), (3, 6, 1.0)]
    edges += [(0, 9, 0.05), (9, 10, 0.05), (10, 7, 0.4), (7, 6, 0.8)]
    with bsp.read(edges, inline=True, partitions=partitions, interpreted=interpreted) as graph:
        assert list(route(graph, source=[0, 1], target=6).to_dict()) == [0, 9, 10, 7, 6]


def test_a_route_to_a_near_target_leaves_the_rest_unsearched(inline):
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(200, 200))
    with bsp.read(grid, inline=inline, partitions=3) as graph:
        near, far = (route(graph, source=0, target=target) for target in (405, 39_999))
        assert list(near.to_dict().values()) == list(range(8))
        assert nx.is_path(grid, list(far.to_dict())) and len(far) == 399
        assert 20 * sum(step.messages for step in near.history) < sum(step.messages for step in far.history)


def test_the_columns_follow_from_the_arguments():
    with bsp.read([(1, 2), (2, 3)], inline=True) as graph:
        assert sssp(graph, source=1).columns == ["id", "distance"]
        assert sssp(graph, source=1, parents=True).columns == ["id", "distance", "parent"]
        assert bfs(graph, source=[1]).columns == ["id", "depth", "nearest"]
        for arguments, message in (({"source": []}, "at least one source"), ({"source": [1, 9]}, "no vertex 9")):
            with pytest.raises(bsp.InputError, match=message):
                bfs(graph, **arguments)
        with pytest.raises(bsp.InputError, match="no vertex 9"):
            route(graph, source=1, target=9)


def test_the_command_says_when_there_is_no_route(command, tmp_path):
    (tmp_path / "g.txt").write_text("a b 2\nb c 3\nd c 1\n")
    done = command("route", "g.txt", "--source", "a", "--source", "b", "--target", "c")
    assert done.stdout.split() == ["id", "distance", "b", "0", "c", "3"]
    done = command("route", "g.txt", "--source", "a", "--target", "d")
    assert (done.returncode, done.stdout.split()) == (0, ["id", "distance"])
    assert "no path to 'd'" in done.stderr


def test_a_length_that_overflows_is_not_taken_for_no_path():
    rows = [("a", "b", 1e308), ("b", "c", 1e308), ("a", "d", 1.5e308)]
    with bsp.read(rows, inline=True) as graph:
        for search in lambda: sssp(graph, source="a"), lambda: route(graph, source="a", target="c"):
            with pytest.raises(bsp.InputError, match="longer than a float can hold"):
                search()
        assert route(graph, source="a", target="d").to_dict() == {"a": 0, "d": 1.5e308}
        assert sssp(graph.with_edges(add=[("a", "c", 1.0)]), source="a").to_dict()["c"] == 1


@settings(max_examples=60)
@given(multigraphs(10, 25), PARTITION_COUNTS, st.booleans(), st.sampled_from([0, 1, 2, 7.25, 10**30]), st.data())
def test_a_bounded_search_has_the_rows_within_its_bound(graph, partitions, interpreted, bound, data):
    sources = data.draw(st.lists(st.sampled_from(graph.vertices), min_size=1, max_size=3))
    searches = {
        "weight": functools.partial(sssp, max_distance=bound),
        "absent": functools.partial(sssp, max_distance=bound, weighted=False),
        "none": functools.partial(bfs, max_depth=int(bound)),
    }
    with graph.read(partitions, interpreted=interpreted) as loaded:
        for weight, search in searches.items():
            rows = expected_rows(graph.networkx(), sources, weight)
            within = {id: row for id, row in sorted(rows.items()) if row[0] is not None and row[0] <= bound}
            assert list(rows_of(search(loaded, source=sources, parents=True)).items()) == list(within.items())
            lengths = nx.single_source_dijkstra_path_length(graph.networkx(), sources[0], bound, weight)
            assert search(loaded, source=sources[0]).to_dict() == lengths


def test_a_bounded_search_visits_nothing_beyond_its_bound(inline):
    edges = [(0, 1, 1.0), (1, 2, 1.0), *((2, leaf, 1.0) for leaf in range(3, 5000))]
    with bsp.read(edges, inline=inline, partitions=3) as graph:
        for result in bfs(graph, source=[0], max_depth=2), sssp(graph, source=[0], max_distance=2.5):
            assert result.to_dict() == {0: 0, 1: 1, 2: 2}
            assert sum(step.messages for step in result.history) == 2
            assert result.to_arrow().schema == (bfs if "depth" in result else sssp)(graph, source=[0]).to_arrow().schema
            assert graph.subgraph(result).num_edges == 2
