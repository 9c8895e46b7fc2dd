import re
from types import SimpleNamespace

import networkx
import pytest

import bsp
from bsp.api.graphs.graph_stats import graph_stats
from bsp.cli.info import _memory, info
from bsp.runtime import machine


def facts(text):
    return dict(re.split(r"  +", line, maxsplit=1) for line in text.splitlines())


def test_the_command_describes_a_file(command, tmp_path):
    (tmp_path / "g.csv").write_text("from,to,weight\na,b,1\na,b,2\na,c,1\nb,b,1\n")
    (tmp_path / "v.csv").write_text("id,label\nd,x\n")
    done = command("info", "g.csv", "--vertices", "v.csv", "--inline", "--partitions", 3)
    shown = facts(done.stdout)
    assert shown["read as"].startswith("edge list, comma separated")
    assert [shown[name] for name in ("direction", "weights", "ids", "vertex values")] == [
        "directed",
        "yes",
        "text",
        "label",
    ]
    counts = "vertices", "edges", "dangling", "isolated", "self loops", "duplicates"
    assert [int(shown[name].split()[0]) for name in counts] == [4, 4, 2, 1, 1, 1]
    assert re.search(r"in 3 partitions inline; [0-9.]+ GB with weights$", shown["memory"])
    assert shown["in-degree"] == "least 0, median 0, mean 1.0, 99% up to 3, most 3 (vertex b)"


def test_the_memory_figures_follow_the_manual_for_a_billion_edges(monkeypatch):
    """The table in docs/memory.md, and the first row of the table in docs/cluster.md."""
    monkeypatch.setattr(machine, "usable_cpus", lambda: 2)
    graph = SimpleNamespace(num_vertices=31_250_000, num_edges=10**9, partitions=2, inline=True)
    stats = SimpleNamespace(slots=52_000_000, text_bytes=0)
    in_memory = (150 + 2 * 48) * 2**20 + 46 * graph.num_vertices + 16 * stats.slots
    in_all = in_memory + 16 * graph.num_vertices + 12 * stats.slots + 2 * 4 * graph.num_edges
    figures = re.findall(r"([0-9.]+) GB", _memory(graph, stats, has_weights=True))
    assert figures == [f"{size / 1e9:.1f}" for size in (in_all, in_memory, in_all + 2 * 8 * graph.num_edges)]
    assert figures[:2] == ["11.7", "2.5"]


def test_the_census_agrees_with_networkx(inline):
    oracle = networkx.scale_free_graph(2000, seed=3)
    with bsp.read(oracle, inline=inline, partitions=3) as graph:
        stats = graph_stats(graph)
    assert stats.loops == networkx.number_of_selfloops(oracle)
    assert stats.duplicates == oracle.size() - networkx.DiGraph(oracle).size()
    for histogram, degrees in (stats.out_degrees, dict(oracle.out_degree)), (stats.in_degrees, dict(oracle.in_degree)):
        assert sorted(histogram.counts.elements()) == sorted(degrees.values())
        assert histogram.hub == max(degrees, key=degrees.get)
        assert histogram.quantile(0.99) == sorted(degrees.values())[1979]


@pytest.mark.parametrize(("rows", "edges"), [("", "0"), ("1 2\n2 2\n", "3")])
def test_undirected_and_empty_graphs(tmp_path, rows, edges):
    (tmp_path / "g.txt").write_text(rows)
    with bsp.read(tmp_path / "g.txt", undirected=True, inline=True, partitions=2) as graph:
        shown = facts(info(graph))
    assert (shown["edges"], shown["weights"]) == (edges, "no")
    assert shown["direction"].startswith("undirected")
