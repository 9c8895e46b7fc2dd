"""`with_edges` reads its input as the graph's own was read. In every day's input here, c pays d 7."""

import os
import threading

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bsp
from tests.graphs import ROOT

PAYMENTS = "payee,payer,year,amount\nb,a,2020,5\n"
BY_NAME = {"columns": ["payer", "payee", "amount"]}
BY_POSITION = {"columns": ["2", "1", "4"]}
SHUFFLED = {"amount": [7], "year": [2021], "payer": ["c"], "payee": ["d"]}


@pytest.fixture
def given(tmp_path):
    """Text and bytes become a file, and anything else stays as it is."""

    def as_input(content):
        if not isinstance(content, str | bytes):
            return content
        path = tmp_path / f"{len(os.listdir(tmp_path))}.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return as_input


@pytest.fixture(params=["as read", "saved twice"])
def graph_of(request, given, tmp_path):
    def read(content, **options):
        graph = bsp.read(given(content), inline=True, partitions=1, **options)
        for name in ("once.bsp", "twice.bsp") if request.param == "saved twice" else ():
            graph.filter_edges("source != target").save(tmp_path / name)
            graph = bsp.read(tmp_path / name, inline=True, partitions=1)
        return graph

    return read


def rows(graph):
    return [tuple(row.values()) for row in graph.edges.to_arrow().to_pylist()]


@pytest.mark.parametrize(
    ("first", "options", "day"),
    [
        (PAYMENTS, BY_NAME, "payee,payer,year,amount\nd,c,2021,7\n"),
        (PAYMENTS, BY_NAME, "Amount,Payer,Payee\n7,c,d\n"),
        (PAYMENTS, BY_NAME, SHUFFLED),
        (PAYMENTS, BY_NAME, pd.DataFrame(SHUFFLED)),
        (PAYMENTS, BY_NAME, {"payee": ["d"], "payer": ["c"], "weight": [7]}),
        (PAYMENTS, BY_NAME, "target,source,weight\nd,c,7\n"),
        (PAYMENTS, BY_NAME, [("c", "d", 7)]),
        (PAYMENTS, BY_NAME, nx.DiGraph([("c", "d", {"amount": 7, "weight": 1})])),
        (PAYMENTS, BY_NAME, nx.DiGraph([("c", "d", {"weight": 7})])),
        (PAYMENTS, BY_NAME, "c d {'amount': 7, 'weight': 1}\n"),
        (PAYMENTS, BY_POSITION, SHUFFLED),
        (PAYMENTS, BY_POSITION, "amount,year,payer,payee\n7,2021,c,d\n"),
        (PAYMENTS, BY_POSITION, "d,c,2021,7\n"),
        ("b,a,2020,5\n", BY_POSITION, "d,c,2021,7\n"),
        ("b,a,2020,5\n", BY_POSITION, pd.DataFrame([("d", "c", 2021, 7)])),
        ("b,a,2020,5\n", BY_POSITION, "source,target,weight\nc,d,7\n"),
        ("b,a,2020,5\n", BY_POSITION, [("c", "d", 7)]),
        ("a,b,2020,5\n", {"weight": "4"}, "c,d,2021,7\n"),
        ("payer,payee,weight\na,b,5\n", {}, "payee,payer,weight\nd,c,7\n"),
        ("payer,payee,weight\na,b,5\n", {}, "c d 7\n"),
        ("from,to,weight\nb,a,5\n", {"columns": ["to", "from"]}, "from,to,weight\nd,c,7\n"),
        ("source,target,weight,cost\na,b,1,5\n", {"weight": "cost"}, "source,target,weight,cost\nc,d,1,7\n"),
        ("0,1,2\nb,a,5\n", {"header": True, "columns": ["1", "0", "2"]}, "0,1,2\nd,c,7\n"),
        ("node,node,n\nb,a,5\n", {"header": True, "columns": ["2", "1", "3"]}, "node,node,n\nd,c,7\n"),
        (PAYMENTS.encode("utf-16"), BY_NAME | {"encoding": "utf-16"}, "payee,payer,amount\nd,c,7\n".encode("utf-16")),
        (nx.DiGraph([("a", "b", {"year": 2020, "weight": 5})]), {}, "c d 7\n"),
        ([("b", "a", 5)], {"columns": ["2", "1"]}, [("d", "c", 7)]),
    ],
)
def test_a_days_edges_go_in_as_the_graphs_did(graph_of, given, first, options, day):
    with graph_of(first, **options) as graph:
        grown = graph.with_edges(add=given(day))
        assert rows(grown) == [("a", "b", 5), ("c", "d", 7)]
        assert rows(grown.with_edges(remove=given(day))) == [("a", "b", 5)]


@pytest.mark.parametrize(
    ("first", "options", "day", "settling"),
    [
        (PAYMENTS, BY_NAME, pa.table({"taker": ["d"], "giver": ["c"], "weight": [7]}), {"columns": ["giver", "taker"]}),
        (PAYMENTS, BY_NAME, "d c 7\n", {"columns": ["2", "1", "3"]}),
        (PAYMENTS, BY_NAME, "payee,payer,year,sum\nd,c,2021,7\n", {"weight": "sum"}),
        (PAYMENTS, BY_POSITION, "giver,payee,year,amount\nc,d,2021,7\n", {"columns": ["giver", "payee"]}),
        ("payer,payee,weight\na,b,5\n", {}, "payee,giver,weight\nd,c,7\n", {"columns": ["giver", "payee"]}),
        ("to,from,weight\nb,a,5\n", {}, "d c 7\n", {"columns": ["2", "1", "3"]}),
        ("from,to,year,n\na,b,2020,5\n", {"weight": "n"}, "c,d,2021,7\n", {"weight": "4"}),
        ("from,to,weight,n\na,b,1,5\n", {"weight": "n"}, "from,to,weight,m\nc,d,1,7\n", {"weight": "m"}),
        ([("a", "b", 5)], {}, "from,to,weight\nc,d,7\n".encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_a_doubt_is_refused_and_an_option_settles_it(graph_of, given, first, options, day, settling):
    with graph_of(first, **options) as graph:
        with pytest.raises(bsp.InputError, match=r"columns=|weight=|encoding="):
            graph.with_edges(add=given(day))
        assert rows(graph.with_edges(add=given(day), **settling)) == [("a", "b", 5), ("c", "d", 7)]


@pytest.mark.parametrize(
    ("first", "options", "day", "expected"),
    [
        ("1 2 3\n", {"format": "adjacency"}, "4 5 6\n", [(1, 2), (1, 3), (4, 5), (4, 6)]),
        ("1 2 3\n", {"format": "adjacency"}, "source,target\n4,5\n", [(1, 2), (1, 3), (4, 5)]),
        ("1 2 3\n", {"format": "adjacency"}, np.array([[4, 5]]), [(1, 2), (1, 3), (4, 5)]),
        ("1 2 3\n", {"weighted": False, "format": "edges"}, "4 5 6\n", [(1, 2), (4, 5)]),
        ("ann,bob\n", {"header": False}, "cy,di\ned,flo\n", [("ann", "bob"), ("cy", "di"), ("ed", "flo")]),
        ("ann,bob\n", {"header": False}, "target,source\ndi,cy\n", [("ann", "bob"), ("cy", "di")]),
        ("x,y\nann,bob\n", {"header": True}, "y,x\ndi,cy\n", [("ann", "bob"), ("cy", "di")]),
        ("x,y\n1,2\n", {"header": True}, "3,4\n5,6\n", [(1, 2), (3, 4), (5, 6)]),
        ('"a",b\n', {"quotes": "never"}, '"c",b\n', [('"a"', "b"), ('"c"', "b")]),
        ("from,to,type\n1,2,Undirected\n", {"directed": True}, "from,to,type\n3,4,Undirected\n", [(1, 2), (3, 4)]),
        ([(1, 2)], {}, pa.table({"x": [3], "y": [4]}), [(1, 2), (3, 4)]),
    ],
)
def test_the_other_options_are_remembered(graph_of, given, first, options, day, expected):
    with graph_of(first, **options) as graph:
        assert rows(graph.with_edges(add=given(day))) == expected


def test_inputs_of_other_kinds(graph_of, tmp_path):
    pq.write_table(pa.table(SHUFFLED), tmp_path / "day.parquet")
    with bsp.read([("c", "d", 7)], inline=True) as other:
        other.save(tmp_path / "day.bsp")
        first = "source,target,amount\nb,a,5\n"
        with graph_of(first, columns=["target", "source", "amount"], encoding="latin-1") as graph:
            for day in other.edges, tmp_path / "day.bsp":
                assert rows(graph.with_edges(add=day)) == [("a", "b", 5), ("c", "d", 7)]
            both_ways = graph.to_undirected().with_edges(add=tmp_path / "day.bsp")
            assert (both_ways.num_edges, both_ways.with_edges(remove=tmp_path / "day.bsp").num_edges) == (4, 2)
    with bsp.read(pa.table(SHUFFLED), columns=["3", "4", "1"], inline=True) as graph:
        assert rows(graph.with_edges(remove=tmp_path / "day.parquet")) == []


def test_a_stream_and_a_pipe_are_read_once(graph_of, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["source,target,weight\nc,d,7\n"], daemon=True).start()
    stream = pa.table({"source": ["c"], "target": ["d"], "weight": [7]}).to_reader()
    with graph_of(PAYMENTS, **BY_NAME) as graph:
        for day in stream, pipe:
            assert rows(graph.with_edges(add=day)) == [("a", "b", 5), ("c", "d", 7)]


def test_the_weight_that_a_saved_graph_is_opened_with_is_remembered(given, tmp_path):
    with bsp.read(given("from,to,weight,cost\na,b,1,5\n"), edge_columns=["cost"], inline=True) as graph:
        graph.save(tmp_path / "g.bsp")
    with bsp.read(tmp_path / "g.bsp", weight="cost", inline=True) as graph:
        assert rows(graph.with_edges(add=given("from,to,weight,cost\nc,d,1,7\n")))[1] == ("c", "d", 7, 7)


def test_options_for_weights_direction_and_edge_columns():
    with bsp.read([(1, 2, 5, "x")], edge_columns=["kind"], inline=True) as graph:
        plain = graph.with_edges(add=[(3, 4)], weighted=False, edge_columns=[], undirected=True)
        assert rows(plain) == [(1, 2, 5, "x"), (3, 4, 1, None), (4, 3, 1, None)]
        with pytest.raises(bsp.InputError, match="directed=True does not apply"):
            graph.to_undirected().with_edges(add=[], directed=True)
    with bsp.read([(1, 2)], inline=True) as graph:
        assert rows(graph.with_edges(add=[(3, 4, 7)], weighted=False)) == [(1, 2), (3, 4)]
        with pytest.raises(bsp.InputError, match="the graph has none"):
            graph.with_edges(add=pa.table({"from": [3], "to": [4], "n": [7]}), weight="n")


def test_a_graph_of_format_1_takes_only_known_names_even_after_saving_again(tmp_path):
    day = pa.table({"payee": ["f"], "payer": ["e"]})
    with bsp.read(ROOT / "tests/released/graph-1", inline=True) as graph:
        graph.save(tmp_path)
    for path in ROOT / "tests/released/graph-1", tmp_path:
        with bsp.read(path, inline=True) as graph:
            with pytest.raises(bsp.InputError, match=r"'payee', 'payer'.*did not record.*columns="):
                graph.with_edges(remove=day)
            for edges, columns in (day, ["payer", "payee"]), (day.rename_columns(["to", "from"]), None):
                grown = graph.with_edges(add=edges, columns=columns, weighted=False, edge_columns=[])
                assert rows(grown)[-1] == ("e", "f", 1, None)
