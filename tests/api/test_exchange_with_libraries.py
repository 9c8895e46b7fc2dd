import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import bsp
from bsp.algorithms import pagerank

ROWS = [(0, 1, 1.0), (0, 2, 3.0), (1, 2, 1.0), (2, 0, 0.5), (3, 0, 2.0)]
COLUMNS = dict(zip(["source", "target", "weight"], map(list, zip(*ROWS, strict=True)), strict=True))
DIGRAPH = nx.DiGraph((source, target, {"weight": weight}) for source, target, weight in ROWS)
RANKS = pytest.approx(nx.pagerank(DIGRAPH, tol=1e-12, max_iter=1000), abs=1e-5)


@pytest.mark.parametrize(
    "given",
    [
        ROWS,
        COLUMNS,
        np.array(ROWS),
        pa.table(COLUMNS).select([2, 1, 0]),
        pd.DataFrame(COLUMNS, index=[9, 8, 7, 6, 5]),
        pd.DataFrame(COLUMNS).set_index(["source", "target"]),
        pl.DataFrame(COLUMNS),
        sparse.csr_array((COLUMNS["weight"], (COLUMNS["source"], COLUMNS["target"])), shape=(4, 4)),
        DIGRAPH,
    ],
    ids=lambda given: type(given).__module__,
)
def test_every_kind_of_input_gives_the_same_ranks(given):
    with bsp.read(given, inline=True, partitions=3) as graph:
        assert pagerank(graph, weighted=True, normalize=True).to_dict() == RANKS


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_text_ids_stay_text_and_columns_can_be_chosen(frame):
    table = frame({"note": ["x", "y"], "payer": ["1", "10"], "payee": ["10", "2"]})
    with bsp.read(table, columns=["payer", "payee"], inline=True, partitions=2) as graph:
        assert list(pagerank(graph).to_dict()) == ["1", "2", "10"]
    with pytest.raises(bsp.InputError, match="'note', 'payer', 'payee'"):
        bsp.read(table, inline=True)


def test_two_rows_of_an_array_are_sources_and_targets_but_a_list_is_always_rows():
    with bsp.read(np.array([COLUMNS["source"], COLUMNS["target"]]), inline=True) as graph:
        assert (graph.num_vertices, graph.num_edges) == (4, 5)
    with bsp.read([[0, 1, 5], [1, 2, 5]], inline=True) as graph:
        assert (graph.num_vertices, graph.num_edges, graph.weighted) == (3, 2, True)


def test_networkx_brings_direction_isolated_vertices_and_attributes():
    given = nx.Graph([("a", "b")])
    given.add_node("c", label="lonely")
    with bsp.read(given, inline=True, partitions=2) as graph:
        assert (graph.undirected, graph.num_edges, graph.weighted) == (True, 2, False)
        assert graph.vertices.to_dict("label") == {"a": None, "b": None, "c": "lonely"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pd.DataFrame({"source": ["a", None], "target": ["b", "c"]}), "row 1 .* source is missing"),
        (pd.DataFrame({"source": [1.5], "target": [2.0]}), "ids are integers or text"),
        (np.array([[0.5, 1.0]]), "whole numbers"),
        (np.zeros((4, 5), int), "shape"),
        (np.eye(3), "more than one way"),
        (np.zeros((2, 3), int), "more than one way"),
        (pd.DataFrame(np.eye(2)), "adjacency matrix"),
        ({"a": ["b", "c"], "b": ["c", "a"]}, "columns or each vertex's links"),
        ([(1, "a"), ("b", 2)], "all integers or all text"),
        ([(1, 2, float("nan"))], "not finite"),
        (nx.grid_2d_graph(2, 2), "ids are integers or text"),
        (sparse.csr_array((2, 3)), "square"),
        (42, "not a path"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(bsp.InputError, match=message):
        bsp.read(given, inline=True)


def test_two_graphs_stay_open_for_many_runs_and_exports_outlive_them(ray):
    edges = np.random.default_rng(0).integers(0, 50_000, (100_000, 2))
    with bsp.read(ROWS, partitions=2) as small, bsp.read(edges, partitions=2) as large:
        for _ in range(2):
            assert pagerank(small, weighted=True, normalize=True).to_dict() == RANKS
            result = pagerank(large)
        table, frame = result.to_arrow(), result.to_pandas()
    assert table["rank"].to_numpy().mean() == frame["rank"].mean() == pytest.approx(1)
    with pytest.raises(bsp.BspError, match="closed"):
        result.to_dict()


def test_ray_data_in_and_out_beside_an_open_graph(ray):
    import ray.data

    def edges(batch):
        return {"source": batch["id"], "target": batch["id"] // 2}

    with bsp.read(ROWS, partitions=2), bsp.read(ray.data.range(40_000).map_batches(edges), partitions=3) as graph:
        result = pagerank(graph, iterations=3)
        dataset, expected = result.to_ray(), result.to_dict()
    with bsp.read(edges({"id": np.arange(40_000)}), inline=True) as graph:
        assert pagerank(graph, iterations=3).to_dict() == pytest.approx(expected)
    assert dict(dataset.map_batches(lambda batch: batch).to_pandas().itertuples(index=False)) == expected


def test_a_result_shows_itself_as_text():
    with bsp.read([("<b>", "x\x07")], inline=True) as graph:
        result = pagerank(graph, dangling="drop")
        assert repr(result).splitlines()[:3] == ["id       rank", "<b>      0.15", r"x\x07  0.2775"]
        assert "<td>&lt;b&gt;</td><td>0.15</td>" in result._repr_html_()
        assert "2 rows; converged after" in result._repr_html_()
