"""A small graph, as other libraries write it, reads back as that graph or is refused with advice that works."""

import csv
from collections import Counter

import duckdb
import igraph
import networkx as nx
import pandas as pd
import polars as pl
import pytest
import scipy.io

import bsp
from bsp.api.graphs.to_networkx import to_networkx

IDS = {
    "integers": [0, 1, 2, 3, 4],
    "words": ["NA", "007", "1984", "Zürich", "x#1"],
    "phrases": ["New York", "Doe, J", 'the "Boss"', "#1 fan", "a;b"],
}
EDGES = [(0, 1, 2.5), (0, 2, 1.0), (1, 2, 0.125), (2, 3, 4.0), (3, 0, 1e-7), (3, 4, 3.0), (4, 1, 12.0)]


def frame(graph, library=pd):
    return library.DataFrame([{"source": u, "target": v, "weight": w} for u, v, w in graph.edges(data="weight")])


def by_igraph(method, *arguments):
    def write(graph, path):
        edges = [(str(u), str(v), weight) for u, v, weight in graph.edges(data="weight")]
        converted = igraph.Graph.TupleList(edges, directed=True, weights=True)
        getattr(converted, method)(path, *arguments)

    return write


def by_duckdb(options):
    def write(graph, path):
        with duckdb.connect() as database:
            database.register("edges", frame(graph, pl).to_arrow()).execute(f"COPY edges TO '{path}' ({options})")

    return write


def matrix(graph):
    return nx.to_scipy_sparse_array(graph, range(5))


# The writer, and whether it writes weights.
WRITERS = {
    "nx edgelist": (nx.write_edgelist, True),
    "nx edgelist, bare": (lambda graph, path: nx.write_edgelist(graph, path, data=False), False),
    "nx edgelist, tabs": (lambda graph, path: nx.write_edgelist(graph, path, delimiter="\t"), True),
    "nx edgelist, commas": (lambda graph, path: nx.write_edgelist(graph, path, delimiter=","), True),
    "nx weighted": (nx.write_weighted_edgelist, True),
    "nx weighted, tabs": (lambda graph, path: nx.write_weighted_edgelist(graph, path, delimiter="\t"), True),
    "nx adjlist": (nx.write_adjlist, False),
    "nx adjlist, tabs": (lambda graph, path: nx.write_adjlist(graph, path, delimiter="\t"), False),
    "nx graphml": (nx.write_graphml, True),
    "nx gexf": (nx.write_gexf, True),
    "nx gml": (nx.write_gml, True),
    "igraph ncol": (by_igraph("write_ncol"), True),
    "igraph graphml": (by_igraph("write_graphml"), True),
    "igraph graphmlz": (by_igraph("write_graphmlz"), True),
    "igraph gml": (by_igraph("write_gml"), True),
    "pandas": (lambda graph, path: frame(graph).to_csv(path), True),
    "pandas, no index": (lambda graph, path: frame(graph).to_csv(path, index=False), True),
    "pandas, no header": (lambda graph, path: frame(graph).to_csv(path, index=False, header=False), True),
    "pandas, tabs": (lambda graph, path: frame(graph).to_csv(path, sep="\t"), True),
    "pandas, blanks": (lambda graph, path: frame(graph).to_csv(path, sep=" ", index=False), True),
    "pandas, German": (lambda graph, path: frame(graph).to_csv(path, sep=";", decimal=","), True),
    "pandas, all quoted": (lambda graph, path: frame(graph).to_csv(path, quoting=csv.QUOTE_ALL), True),
    "pandas, Parquet": (lambda graph, path: frame(graph)[::-1].sort_values("weight").to_parquet(path), True),
    "polars": (lambda graph, path: frame(graph, pl).write_csv(path), True),
    "polars, tabs": (lambda graph, path: frame(graph, pl).write_csv(path, separator="\t"), True),
    "polars, text quoted": (lambda graph, path: frame(graph, pl).write_csv(path, quote_style="non_numeric"), True),
    "polars, Parquet": (lambda graph, path: frame(graph, pl).write_parquet(path), True),
    "duckdb": (by_duckdb("FORMAT csv"), True),
    "duckdb, tabs": (by_duckdb("FORMAT csv, DELIMITER '\t'"), True),
    "duckdb, gzip": (by_duckdb("FORMAT csv, COMPRESSION gzip, FORCE_QUOTE *"), True),
    "duckdb, Parquet": (by_duckdb("FORMAT parquet"), True),
}
# These write a separator within an id as it is, and cannot read such a file back themselves.
LOSSY = {"nx edgelist", "nx edgelist, bare", "nx edgelist, commas", "nx weighted", "nx adjlist"}
UNFIT = {("igraph ncol", "words"), *((name, "phrases") for name in (*LOSSY, "igraph ncol"))}

NOT_READ = {
    "nx multiline adjlist": nx.write_multiline_adjlist,
    "nx pajek": nx.write_pajek,
    "nx graph6": lambda graph, path: nx.write_graph6(graph.to_undirected(), path),
    "nx sparse6": lambda graph, path: nx.write_sparse6(graph.to_undirected(), path),
    **{f"igraph {name}": by_igraph(f"write_{name}") for name in ("adjacency", "dot", "leda", "lgl", "pajek", "pickle")},
    "pandas, JSON": lambda graph, path: frame(graph).to_json(path, orient="records"),
    "polars, JSON lines": lambda graph, path: frame(graph, pl).write_ndjson(path),
    "polars, IPC": lambda graph, path: frame(graph, pl).write_ipc(path),
    "scipy, dense": lambda graph, path: scipy.io.mmwrite(f"{path}", matrix(graph).toarray()),
    "scipy, npz": lambda graph, path: scipy.sparse.save_npz(open(path, "wb"), matrix(graph)),  # noqa: SIM115
}


def graph_of(ids):
    return nx.DiGraph((ids[u], ids[v], {"weight": weight}) for u, v, weight in EDGES)


def edges_of(path, **options):
    with bsp.read(path, inline=True, partitions=3, **options) as graph:
        return Counter(to_networkx(graph._runner, graph.vertices.to_arrow()).edges(data="weight"))


@pytest.mark.parametrize(("name", "ids"), [(name, ids) for name in WRITERS for ids in IDS if (name, ids) not in UNFIT])
def test_reads_back(tmp_path, name, ids):
    (write, has_weights), graph = WRITERS[name], graph_of(IDS[ids])
    write(graph, path := str(tmp_path / "graph"))
    assert edges_of(path) == Counter((u, v, w if has_weights else None) for u, v, w in graph.edges(data="weight"))


@pytest.mark.parametrize("name", sorted(LOSSY - {"nx adjlist"}))
def test_ids_that_were_cut_by_their_separator_are_refused(tmp_path, name):
    WRITERS[name][0](graph_of(IDS["phrases"]), path := str(tmp_path / "graph"))
    with pytest.raises(bsp.InputError):
        edges_of(path)


@pytest.mark.parametrize("name", NOT_READ)
def test_other_formats_are_refused(tmp_path, name):
    NOT_READ[name](graph_of(IDS["integers"]), path := str(tmp_path / "graph.mtx"))
    with pytest.raises(bsp.InputError, match=r"looks like|binary|zip archive|coordinate"):
        edges_of(path)


@pytest.mark.parametrize("kind", ["float64", "int64", "uint64"])
@pytest.mark.parametrize("symmetric", [False, True])
def test_scipys_matrices_count_from_1(tmp_path, kind, symmetric):
    entries = (matrix(graph_of(IDS["integers"])) * 1e7).astype(kind)
    entries = (entries + entries.T if symmetric else entries).tocoo()
    scipy.io.mmwrite(path := tmp_path / "graph.mtx", entries)
    cells = zip(entries.row + 1, entries.col + 1, entries.data, strict=True)
    assert edges_of(path) == Counter((u, v, w) for u, v, w in cells if u < v or not symmetric)


def test_igraphs_plain_edge_list_holds_its_numbers(tmp_path):
    by_igraph("write_edgelist")(graph_of(IDS["words"]), path := str(tmp_path / "graph"))
    assert edges_of(path) == Counter((u, v, None) for u, v, _ in EDGES)
