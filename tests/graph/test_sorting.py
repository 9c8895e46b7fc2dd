import pytest
from hypothesis import given
from hypothesis import strategies as st

import bsp
from bsp import thresholds
from tests.graph.test_spilling import spill_everything
from tests.graphs import PARTITION_COUNTS, multigraphs


async def _rows(peer):
    edges = peer.partition.edges
    values = edges.targets.tolist(), edges.weights.tolist(), *(each.to_pylist() for each in edges.columns.values())
    listed = list(zip(*values, strict=True))
    return [listed[start:stop] for start, stop in zip(edges.offsets[:-1], edges.offsets[1:], strict=True)]


def rows_of(graph):
    """For each vertex, each out-edge's target, weight and columns."""
    return [row for rows in graph.run_peers(_rows) for row in rows]


def is_sorted(graph):
    return all(row == sorted(row, key=lambda edge: edge[0]) for row in rows_of(graph))


def read(graph, partitions, undirected):
    table = dict(zip(("source", "target", "weight"), map(list, zip(*graph.edges, strict=True)), strict=True))
    table["line"] = list(range(len(graph.edges)))
    table["kind"] = [(None, "rail", "road")[line % 3] for line in table["line"]]
    options = {"edge_columns": ["line", "kind"], "undirected": undirected}
    return bsp.read(table, vertices=graph.vertices, inline=True, partitions=partitions, **options)


@given(multigraphs(), PARTITION_COUNTS, st.booleans(), st.booleans())
def test_rows_are_sorted_with_their_values_and_repeats_keep_their_order(graph, partitions, undirected, spills):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(thresholds, "EDGES_AT_ONCE", 7)
        if spills:
            spill_everything(patch)
        with read(graph, partitions, undirected) as loaded:
            ordered = loaded.sort_edges()
            assert rows_of(ordered) == [sorted(row, key=lambda edge: edge[0]) for row in rows_of(loaded)]
            assert (ordered.undirected, ordered.spilled) == (undirected, loaded.spilled)


@given(multigraphs(), PARTITION_COUNTS, st.booleans(), PARTITION_COUNTS)
def test_derived_and_saved_graphs_keep_the_order(tmp_path_factory, graph, partitions, undirected, reopened_on):
    folder = tmp_path_factory.mktemp("sorted") / "graph"
    with read(graph, partitions, undirected) as loaded:
        ordered = loaded.sort_edges()
        assert is_sorted(ordered.filter_edges("line > 2"))
        assert is_sorted(ordered.subgraph(graph.vertices[len(graph.vertices) // 3 :]))
        assert is_sorted(ordered.simple()) and is_sorted(ordered.simple("count"))
        ordered.save(folder)
        with bsp.read(folder, inline=True, partitions=reopened_on) as saved:
            assert rows_of(saved) == rows_of(ordered)
