import ast
import re
import runpy
import shutil

import networkx as nx
import polars as pl
import pytest

import bsp
from bsp.algorithms import pagerank
from examples import crawl_core, record_clusters
from examples.delta_pagerank import DeltaPageRank
from examples.hits import hits
from tests.graphs import ROOT, TEN_PAGES

EDGES = [(int(row[0]), int(link)) for row in map(str.split, TEN_PAGES.read_text().splitlines()[1:]) for link in row[2:]]
WEB = nx.DiGraph(EDGES)
PYTHONS_OWN = "_replace", "_fields", "_asdict", "__class__", "__name__", "__setattr__"


@pytest.fixture
def printed(ray, capsys):
    def run(name):
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return run


def test_first_program(printed):
    rows = [tuple(map(int, line.split())) for line in printed("first_program")[1:-1]]
    assert rows == [(page, WEB.in_degree(page), WEB.out_degree(page)) for page in sorted(WEB)]


def test_hits(printed):
    hubs, authorities = nx.hits(WEB, tol=1e-12)
    with bsp.read(TEN_PAGES, inline=True, partitions=3) as graph:
        assert hits(graph) == (pytest.approx(hubs, abs=1e-8), pytest.approx(authorities, abs=1e-8))
    best = max(hubs, key=hubs.get), max(authorities, key=authorities.get)
    assert printed("hits") == ["best hub: {}, best authority: {}".format(*best)]


def test_delta_pagerank(printed):
    with bsp.read([*EDGES, (1, 11)], inline=True, partitions=2) as graph:
        expected = pagerank(graph, dangling="drop", tol=1e-10).to_dict()
        assert graph.run(DeltaPageRank()).to_dict() == pytest.approx(expected, abs=1e-6)
    assert [line.split()[0] for line in printed("delta_pagerank")[1:4]] == ["4", "8", "2"]


def test_routes(printed):
    assert sorted(ast.literal_eval(printed("routes")[0])) == sorted(nx.all_shortest_paths(WEB, 10, 7))


def test_kmeans(printed):
    assert printed("kmeans") == ["[[0, 0], [6, 0], [0, 6]]"]


def test_duplicates(printed):
    assert printed("duplicates")[-1] == str([("r1", "r1"), ("r2", "r1"), ("r3", "r1"), ("r4", "r4")])


def test_crawl_core(ray, tmp_path):
    crawl_core.main(output=tmp_path / "core.parquet")
    table = pl.read_parquet(tmp_path / "core.parquet")
    core = WEB.subgraph(max(nx.strongly_connected_components(WEB), key=len)).copy()
    changed, first = core.copy(), next(edge for edge in EDGES if edge in core.edges)
    changed.remove_edge(*first)
    changed = nx.MultiDiGraph([*changed.edges, first[::-1]])
    for name, graph in {"before": core, "after": changed}.items():
        expected = {page: len(core) * rank for page, rank in nx.pagerank(graph, tol=1e-12, max_iter=500).items()}
        assert dict(table.select("id", name).rows()) == pytest.approx(expected, abs=1e-4)
    assert dict(table.select("id", "links").rows()) == dict(changed.in_degree)


def test_record_clusters(tmp_path):
    record_clusters.main(output=tmp_path / "clusters.parquet")
    table, pairs = pl.read_parquet(tmp_path / "clusters.parquet"), pl.read_csv(ROOT / "examples/pairs.csv").rows()
    for name, threshold in {"sure": 0.9, "likely": 0.7}.items():
        graph = nx.Graph(pair[:2] if pair[2] >= threshold else (end, end) for pair in pairs for end in pair[:2])
        expected = [(record, min(part), len(part)) for part in nx.connected_components(graph) for record in part]
        assert table.select("id", name, f"{name}_size").rows() == sorted(expected)


def test_a_copy_of_an_algorithm_runs_from_anywhere(command, tmp_path):
    shutil.copy(ROOT / "algorithms" / "pagerank.py", tmp_path / "mine.py")
    copy, original = (command(name, TEN_PAGES, "--tol", "0.1") for name in ("mine:pagerank", "pagerank"))
    assert (copy.returncode, copy.stdout) == (0, original.stdout)


@pytest.mark.parametrize("path", [*ROOT.glob("algorithms/**/*.py"), *ROOT.glob("examples/*.py")], ids=lambda p: p.name)
def test_only_public_names_are_used(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom | ast.Import):
            modules = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            assert not any(re.match(r"bsp\.(?!algorithms)", module) for module in modules)
        if isinstance(node, ast.Attribute):
            owner = getattr(node.value, "id", None)
            assert owner == "self" or not node.attr.startswith("_") or node.attr in PYTHONS_OWN
            assert owner != "bsp" or node.attr in bsp.__all__
