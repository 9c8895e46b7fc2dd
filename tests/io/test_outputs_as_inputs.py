import networkx as nx
import pytest

import bsp
from bsp.algorithms import pagerank

EDGES = [("a", 'say "b"'), ("a", "7"), ("7", "a"), ("c\nd", "a")]


@pytest.mark.parametrize("name", ["g.parquet", "g.tsv", "g.csv"])
def test_ranks_with_links_are_the_graph(tmp_path, name):
    with bsp.read(EDGES, inline=True, partitions=2) as graph:
        pagerank(graph, links=True).write(tmp_path / name)
    with bsp.read(tmp_path / name, inline=True, partitions=3) as graph:
        assert pagerank(graph, normalize=True).to_dict() == pytest.approx(nx.pagerank(nx.DiGraph(EDGES)), abs=1e-4)


@pytest.mark.parametrize("suffix", ["tsv", "csv"])
@pytest.mark.parametrize("odd", ["x\xa0", "x\ny", "x\r\n", "\ufeffx", "x\u3000", "\u2028x", "x\f", "a,b", '"x"'])
def test_edges_and_vertices_read_back_whatever_their_ids(tmp_path, odd, suffix):
    edges = [(odd, "b"), ("b", "c"), ("c", odd)]
    with bsp.read(edges, inline=True, partitions=2) as graph:
        graph.edges.write(tmp_path / f"edges.{suffix}")
        graph.vertices.write(tmp_path / f"vertices.{suffix}")
    with bsp.read(tmp_path / f"edges.{suffix}", vertices=tmp_path / f"vertices.{suffix}", inline=True) as graph:
        assert (graph.edges.to_dict(), graph.num_vertices) == (dict(edges), 3)


def test_a_line_end_in_an_id_reads_back_from_beyond_the_sample(tmp_path):
    edges = [*((f"a{number:030}", "b") for number in range(6000)), ("b", "x\ny")]
    with bsp.read(edges, inline=True) as graph:
        graph.edges.write(tmp_path / "edges.tsv")
    with bsp.read(tmp_path / "edges.tsv", inline=True, partitions=3) as graph:
        assert graph.edges.to_dict() == dict(edges)


@pytest.mark.parametrize("rows", ['a\t"b\nc"\td\n', 'a\tb\na\t"b\nc"\td\nd\ta\n', 'a\t"b"\n', 'a\t"7"\n'])
def test_stray_quotes_under_our_header_are_still_refused(tmp_path, rows):
    (tmp_path / "edges.tsv").write_text(f"source\ttarget\n{rows}")
    with pytest.raises(bsp.InputError, match=r"edges.tsv, line"):
        bsp.read(tmp_path / "edges.tsv", inline=True)


@pytest.mark.parametrize("format", ["graphml", "gexf", "gml"])
def test_a_graph_format_holds_the_edges_and_the_result(tmp_path, format):
    with bsp.read(EDGES, inline=True, partitions=2) as graph:
        (ranks := pagerank(graph)).write(path := tmp_path / f"g.{format}")
        written = getattr(nx, f"read_{format}")(path)
        assert (sorted(written.edges), dict(written.nodes(data="rank"))) == (sorted(EDGES), ranks.to_dict())


@pytest.mark.parametrize("given", ["in", "in/*"])
def test_an_output_may_replace_the_input_but_not_join_it(tmp_path, given):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/part-00000").write_text("1 2\n2 1\n")
    with bsp.read(tmp_path / given, inline=True) as graph:
        ranks = pagerank(graph, links=True)
        for inside in "in/ranks.tsv", "in/ranks/":
            with pytest.raises(bsp.InputError, match="inside the input"):
                ranks.write(f"{tmp_path}/{inside}")
        ranks.write(f"{tmp_path}/in/", overwrite=True)
    with bsp.read(tmp_path / given, inline=True) as graph:
        assert graph.num_edges == 2


def test_a_result_with_one_name_among_integers_is_a_start(tmp_path):
    (tmp_path / "g.txt").write_text("1 x\nx 2\n2 3\n3 1\n")
    with bsp.read(tmp_path / "g.txt", inline=True) as graph:
        pagerank(graph).write(tmp_path / "ranks.tsv")
        assert pagerank(graph, start=tmp_path / "ranks.tsv").to_dict() == pytest.approx(dict.fromkeys("123x", 1))
