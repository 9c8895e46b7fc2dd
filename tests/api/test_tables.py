from collections import Counter

import networkx as nx
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bsp
from bsp.algorithms import wcc
from tests.graphs import PARTITION_COUNTS

CELLS = st.sampled_from([st.integers(-3, 9), st.text("aé", max_size=3), st.sampled_from([0.5, 2.0]), st.booleans()])


@given(CELLS.flatmap(lambda cells: st.lists(cells | st.none(), min_size=1, max_size=60)), PARTITION_COUNTS)
def test_counts_agree_with_a_counter(values, partitions):
    counts = Counter(value for value in values if value is not None)
    with bsp.read([], vertices=dict(enumerate(values)), partitions=partitions, inline=True) as graph:
        if not counts:
            return
        column = graph.vertices["value"]
        assert list(column.value_counts().to_dict().items()) == sorted(counts.items(), key=lambda kv: (-kv[1], kv[0]))
        assert column.group_sizes().result.to_dict("count") == {at: counts.get(v) for at, v in enumerate(values)}
        numbers = column.group_numbers().result.to_dict("group")
        pairs = {(value, numbers[at]) for at, value in enumerate(values)} - {(None, None)}
        assert sorted(number for _, number in pairs) == list(range(len(counts)))


def test_columns_of_several_graphs_side_by_side(inline):
    with bsp.read([("a", "b"), ("c", "d"), ("d", "e")], partitions=3, inline=inline) as graph:
        part = graph.subgraph(["d", "e"])
        table = graph.table(whole=wcc(graph)["component"], part=wcc(part), mark={"e": 1.5})
        assert table.filter("whole == 'c'").to_arrow().to_pydict() == {
            "id": ["c", "d", "e"], "whole": ["c", "c", "c"], "part": [None, "d", "d"], "mark": [None, None, 1.5],
        }  # fmt: skip
        assert graph.edges.filter("source > 'a'")["target"].value_counts().to_dict() == {"d": 1, "e": 1}
        with pytest.raises(bsp.InputError, match="must be one column"):
            graph.table(both=graph.degrees)


def test_polars_and_duckdb_take_a_result():
    duckdb = pytest.importorskip("duckdb")
    with bsp.read([("a", "b", 2.0), ("a", "c", 3.0)], partitions=2, inline=True) as graph:
        edges, degrees = graph.edges, graph.degrees
        assert pl.DataFrame(degrees).rows() == [("a", 0, 2), ("b", 1, 0), ("c", 1, 0)]
        query = "select target, weight * out_degree from edges join degrees on source = id order by target"
        assert duckdb.sql(query).fetchall() == [("b", 4.0), ("c", 6.0)]
        assert len(edges) == 2


def test_networkx_and_gephi_get_edge_columns_and_results(tmp_path):
    times = pd.to_datetime(["2024-01-31", None]).as_unit("s")
    frame = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"], "kind": ["x", "y"], "at": times})
    with bsp.read(frame, edge_columns=["kind", "at"], vertices={"a": 7}, inline=True) as graph:
        exported = graph.to_networkx(wcc(graph))
        wcc(graph).write(tmp_path / "g.gexf")
    assert exported.nodes["a"] == {"value": 7, "component": "a"}
    assert (exported["a"]["b"], exported["b"]["c"]) == ({"kind": "x", "at": times[0]}, {"kind": "y"})
    document = nx.read_gexf(tmp_path / "g.gexf")
    assert (document.nodes["c"]["component"], document["a"]["b"]["at"]) == ("a", "2024-01-31 00:00:00")
