import ast
import re
import runpy
import shutil
from fractions import Fraction

import networkx as nx
import polars as pl
import pytest

import bsp
from bsp.algorithms import pagerank
from examples import crawl_core, fraud_ring, record_clusters, similar_items
from examples.delta_pagerank import DeltaPageRank
from examples.hits import hits
from tests.graphs import ROOT, TEN_PAGES
from tests.plotting.page_data import data_of, edges_of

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


def test_fraud_ring(tmp_path):
    pytest.importorskip("bokeh")
    fraud_ring.main(page=tmp_path / "ring.html")
    data = data_of((tmp_path / "ring.html").read_text())
    transfers = pl.read_csv(ROOT / "examples/transfers.csv").rows()
    accounts = nx.Graph(transfer[:2] for transfer in transfers)
    ring = nx.multi_source_dijkstra_path_length(accounts, {"A100", "A110"}, cutoff=2)
    assert data["ids"] == sorted(ring) and len(ring) < len(accounts)
    drawn = [(payer, payee, float(amount)) for payer, payee, amount in edges_of(data)]
    assert sorted(drawn) == sorted(transfer for transfer in transfers if set(transfer[:2]) <= set(ring))


def test_similar_items(tmp_path):
    similar_items.main(output=tmp_path / "similar.parquet")
    purchases = pl.read_csv(ROOT / "examples/purchases.csv").group_by("item").agg("buyer").rows()
    buyers, expected = dict(sorted((f"right:{item}", set(some)) for item, some in purchases)), []
    for item, own in buyers.items():
        squares = {other: Fraction(len(own & theirs) ** 2, len(own) * len(theirs)) for other, theirs in buyers.items()}
        best = sorted((other for other in squares if other != item and squares[other]), key=squares.get, reverse=True)
        expected += [(item, other, pytest.approx(float(squares[other]) ** 0.5)) for other in best[:10]]
    assert pl.read_parquet(tmp_path / "similar.parquet").rows() == expected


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
