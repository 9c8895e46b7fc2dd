"""Weights are chosen by name, and never go missing or unused without a word."""

import networkx as nx
import pandas as pd
import pytest
from scipy import sparse

import bsp
from bsp.algorithms import bfs, pagerank, sssp, wcc

ROADS = pd.DataFrame({"source": ["a", "b", "a"], "target": ["b", "c", "c"], "length": [1.5, 2.0, 9.0]})
NETWORK = nx.from_pandas_edgelist(ROADS, edge_attr=True, create_using=nx.DiGraph)
WRITERS = {
    "csv": lambda path: ROADS.to_csv(path),
    "parquet": ROADS.to_parquet,
    "edgelist": lambda path: nx.write_edgelist(NETWORK, path),
    "graphml": lambda path: nx.write_graphml(NETWORK, path),
}


@pytest.fixture(params=["table", "networkx", *WRITERS])
def roads(request, tmp_path):
    if request.param not in WRITERS:
        return ROADS if request.param == "table" else NETWORK
    WRITERS[request.param](path := tmp_path / "roads")
    return path


def test_a_column_of_numbers_is_not_passed_over_by_a_run_that_reads_weights(roads):
    with bsp.read(roads, inline=True) as graph:
        assert bfs(graph, source="a").to_dict() == {"a": 0, "b": 1, "c": 1}
        with pytest.raises(bsp.InputError, match=r"'length'.*weight=NAME.*weighted=False"):
            sssp(graph, source="a")
    with bsp.read(roads, inline=True, weight="length") as graph:
        assert sssp(graph, source="a").to_dict() == nx.single_source_dijkstra_path_length(NETWORK, "a", weight="length")
    with bsp.read(roads, inline=True, weighted=False) as graph:
        assert sssp(graph, source="a").to_dict() == {"a": 0, "b": 1, "c": 1}
    with pytest.raises(bsp.InputError, match=r"lenght|has no weights"):
        bsp.read(roads, inline=True, weight="lenght")


def test_the_command_takes_the_same_advice(command, tmp_path):
    ROADS.to_csv(tmp_path / "roads.csv", index=False)
    words = "sssp", "roads.csv", "--source", "a", "--inline"
    assert command(*words).returncode == 2
    assert command(*words, "--weight", "length").stdout.split()[-1] == "3.5"
    assert float(command(*words, "--no-weighted").stdout.split()[-1]) == 1


@pytest.mark.parametrize("algorithm", [pagerank, wcc])
def test_unused_weights_are_mentioned_once(caplog, algorithm):
    with bsp.read(NETWORK, inline=True, weight="length") as graph:
        pagerank(graph, weighted=True), sssp(graph, source="a")
        assert not caplog.messages
        algorithm(graph), algorithm(graph)
    assert caplog.messages == ["the graph has weights, and this run ignores them"]


def test_repeated_entries_of_a_matrix_are_summed():
    with bsp.read(sparse.coo_array(([1.0, 2.0], ([0, 0], [1, 1])), shape=(2, 2)), inline=True) as graph:
        assert sssp(graph, source=0).to_dict() == {0: 0, 1: 3}
