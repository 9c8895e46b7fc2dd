"""What goes into a page. `test_page_in_a_browser.py` has what it does."""

import gzip
import os
import sys

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

import bsp
from bsp import algorithms
from bsp.algorithms import bfs, match, pagerank, spanning_forest, walks, wcc
from bsp.cli.catalog import FOR_EVERY_VERTEX
from bsp.cli.outputs import OutputOptions, Outputs
from bsp.plotting.page.limits import MAX_EDGES, MAX_VERTICES
from tests.graphs import TEN_PAGES
from tests.plotting.page_data import data_of, edges_of

pytest.importorskip("bokeh")

EDGES = [("a", "b", 1.0), ("b", "c", 2.0), ("c", "a", 4.0), ("c", "d", 0.5), ("x", "y", 3.0)]


@pytest.fixture(scope="module")
def graph():
    with bsp.read(EDGES, inline=True, partitions=3) as graph:
        yield graph


@pytest.fixture(scope="module")
def long_path():
    with bsp.read([(n, n + 1) for n in range(MAX_VERTICES)], inline=True, partitions=2) as graph:
        yield graph


def test_a_page_has_the_rows_vertices_and_the_edges_between_them(inline, tmp_path):
    with bsp.read(EDGES, inline=inline, partitions=2) as graph:
        bfs(graph, source="b").filter("depth < 2").write(tmp_path / "near.HTML")
    data = data_of((tmp_path / "near.HTML").read_text())
    assert (data["title"], data["ids"], edges_of(data)) == ("near", ["b", "c"], [("b", "c", "2")])
    assert [(column["name"], column["texts"]) for column in data["vertexColumns"]] == [("depth", ["0", "1"])]


def test_matches_and_walks_give_their_vertices(graph):
    assert data_of(match(graph, "(p)-->(q)-->(r)-->(p)").explore().html)["ids"] == ["a", "b", "c"]
    assert data_of(walks(graph, length=3).explore().html)["ids"] == list("abcdxy")


def test_rows_of_pairs_are_the_edges(graph):
    async def pairs(peer):
        rows = {"source": ["a", "x", "b"], "target": ["y", "d", None], "score": [0.25, None, 1.0]}
        yield {name: pa.array(cells)[: 0 if peer.index else None] for name, cells in rows.items()}

    assert edges_of(data_of(graph.stream(pairs).explore().html)) == [("a", "y", "0.25"), ("x", "d", None)]
    assert ("c", "a", "4") in edges_of(data_of(graph.edges.explore().html))
    assert ("c", "a", "4") not in edges_of(data_of(spanning_forest(graph).explore().html))


def test_rows_without_vertices_are_refused(graph):
    with pytest.raises(bsp.InputError, match="make no graph"):
        wcc(graph)["component"].value_counts().explore()


def test_the_page_is_the_same_for_any_partitions():
    pages = set()
    for partitions in 1, 2, 7:
        with bsp.read(nx.gnm_random_graph(200, 260, seed=1), inline=True, partitions=partitions) as graph:
            pages.add((wcc(graph).explore().html, graph.edges.explore().html))
    assert len(pages) == 1


@pytest.mark.parametrize(
    ("values", "size", "color"),
    [
        ({}, None, None),
        ({"x": [1.0, 2, 3, 4], "one": [1] * 4, "rank": [4.0, 3, 2, 1]}, "rank", None),
        ({"label": list("pqrs"), "kind": list("ppqq")}, None, "kind"),
        ({"label": [7, 7, 9, 9], "core": [1, 2, 2, 2]}, "core", "label"),
        ({"depth": [0, 1, 2, None]}, None, "depth"),
        ({"community": [1, 2, 3, 4]}, None, "community"),
    ],
)
def test_the_default_size_and_color(values, size, color):
    with bsp.read([(1, 2), (3, 4)], vertices=pa.table({"id": [1, 2, 3, 4], **values}), inline=True) as graph:
        data = data_of(graph.vertices.explore().html)
    assert (data["size"], data["color"]) == (size, color)


def test_the_results_columns_come_before_the_graphs_and_either_can_be_named(graph):
    ranks = pagerank(graph.with_vertices(in_degree=graph.degrees["in_degree"], component=wcc(graph)["component"]))
    chosen = [data_of(page.html) for page in (ranks.explore(), ranks.explore(size="in_degree", color="rank"))]
    assert [(data["size"], data["color"]) for data in chosen] == [("rank", "component"), ("in_degree", "rank")]
    with pytest.raises(bsp.InputError, match=r"no value 'rnak'; they have: 'rank', 'in_degree'"):
        ranks.explore(color="rnak")
    with pytest.raises(bsp.InputError, match="'component' does not hold numbers"):
        ranks.explore(size="component")


def test_too_many_vertices_are_refused_and_the_earlier_page_stays(long_path, tmp_path):
    long_path.degrees.top(3).write(tmp_path / "x.html")
    before = (tmp_path / "x.html").read_bytes()
    for result in long_path.degrees, long_path.edges:
        with pytest.raises(bsp.InputError, match=rf"would have {MAX_VERTICES + 1:,}\. .*top.*max_depth.*subgraph"):
            result.write(tmp_path / "x.html")
    assert (os.listdir(tmp_path), (tmp_path / "x.html").read_bytes()) == (["x.html"], before)


def test_too_many_edges_are_refused():
    with bsp.read([(1, 2)] * (MAX_EDGES + 1), inline=True) as graph:
        for result in graph.vertices, graph.edges:
            with pytest.raises(bsp.InputError, match=f"up to {MAX_EDGES:,} edges"):
                result.explore()
        assert len(data_of(graph.edges.head(MAX_EDGES).explore().html)["sources"]) == MAX_EDGES


@pytest.mark.parametrize("names", [("source", "target"), ("id",)])
def test_endless_rows_are_refused(long_path, names):
    async def endless(peer):
        while True:
            yield dict.fromkeys(names, peer.partition.numbers)

    with pytest.raises(bsp.InputError, match="would have more"):
        long_path.stream(endless).explore()


def test_the_command_writes_a_page_that_is_no_input(command, tmp_path):
    assert command("pagerank", TEN_PAGES, "--top", "4", "-o", "top.html.gz").returncode == 0
    data = data_of(gzip.decompress((tmp_path / "top.html.gz").read_bytes()).decode())
    assert (data["title"], len(data["ids"]), data["size"]) == ("top", 4, "rank")
    with pytest.raises(bsp.InputError, match="is not read"):
        bsp.read(tmp_path / "top.html.gz", inline=True)


def test_the_command_refuses_before_the_run(command, tmp_path):
    np.savetxt(tmp_path / "g.txt", np.arange(2 * MAX_VERTICES).reshape(-1, 2), "%d")
    done = command("pagerank", "g.txt", "-o", "x.html", "--checkpoint-dir", "saved", "--checkpoint-every", "1")
    assert done.returncode == 2 and "--top N" in done.stderr
    assert not list(tmp_path.glob("saved/*")) and not (tmp_path / "x.html").exists()


@pytest.mark.parametrize("name", FOR_EVERY_VERTEX)
def test_the_commands_that_are_refused_early_give_every_vertex(graph, name):
    assert len(getattr(algorithms, name)(graph)) == graph.num_vertices


def test_a_page_is_saved_only_as_html(graph, tmp_path):
    with pytest.raises(bsp.InputError, match=r"ends in \.html"):
        graph.vertices.explore(tmp_path / "x.csv")


def test_the_library_is_named_if_bokeh_is_missing(graph, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "bokeh", None)
    for make in graph.vertices.explore, lambda: Outputs(OutputOptions(tmp_path / "x.html")):
        with pytest.raises(bsp.InputError, match="pip install bokeh"):
            make()
