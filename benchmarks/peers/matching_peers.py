"""matching_peers.py LIBRARY GRAPH PATTERN PATIENCE: prints a count of matches and the seconds that it took.

PATTERN is a t/v/e file, whose matches are all counted, or a shape, whose symmetric copies count once. Those in
`RISING` are directed, and take a Parquet file with times. Loading and indexing are not timed.
The process ends by SIGPROF once the query has had PATIENCE seconds of each core that it can
use, so a busy machine does not shorten them.
"""

import itertools
import json
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

CORES = len(os.sched_getaffinity(0))
SHAPES = {
    "4-cycle": [(0, 1), (1, 2), (2, 3), (3, 0)],
    "diamond": [(0, 1), (1, 2), (2, 3), (3, 0), (0, 2)],
    "4-clique": list(itertools.combinations(range(4), 2)),
}
# Vertices are ranked by degree; `e` has each edge both ways and `up` only upward. Where a last join can be replaced
# by counting pairs, it is.
TRIANGLES = "SELECT x.s a, x.t b, y.t c FROM up x JOIN up y ON y.s = x.t JOIN up z ON z.s = x.s AND z.t = y.t"
QUERIES = {
    "4-cycle": """SELECT sum(n * (n - 1) // 2) FROM (
        SELECT count(*) n FROM up x JOIN e y ON y.s = x.s WHERE y.t < x.t GROUP BY x.t, y.t)""",
    "diamond": f"""SELECT sum(n * (n - 1) // 2) FROM (
        SELECT count(*) n FROM (SELECT unnest([a, a, b]) s, unnest([b, c, c]) t FROM ({TRIANGLES})) GROUP BY s, t)""",
    "4-clique": f"""WITH t AS MATERIALIZED ({TRIANGLES})
        SELECT count(*) FROM t x JOIN t y ON y.a = x.a AND y.b = x.b AND x.c < y.c JOIN up ON s = x.c AND up.t = y.c""",
}
RISING = {
    "rising-path": "SELECT count(*) FROM e x JOIN e y ON y.s = x.t WHERE x.ts < y.ts AND x.s <> y.t",
    "rising-triangle": """SELECT count(*) FROM e x JOIN e y ON y.s = x.t JOIN e z ON z.s = y.t AND z.t = x.s
        WHERE x.ts < y.ts AND y.ts < z.ts""",
}


def read(path):
    """Distinct undirected edges without loops, and each vertex's label if the file has labels."""
    if Path(path).suffix == ".graph":
        rows = [line.split() for line in Path(path).read_text().splitlines()]
        edges = np.array([row[1:3] for row in rows if row[0] == "e"], int)
        return edges, [int(row[2]) for row in rows if row[0] == "v"]
    pairs = np.sort(np.loadtxt(path, int), axis=1)
    edges = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)
    return np.unique(edges, return_inverse=True)[1].reshape(-1, 2), None


def igraph_vf2(edges, labels, pattern):
    import igraph

    wanted, colours = (SHAPES[pattern], None) if pattern in SHAPES else read(pattern)
    graph, shape = igraph.Graph(len(labels or ()), edges), igraph.Graph(edges=wanted)
    copies = shape.count_automorphisms() if pattern in SHAPES else 1
    return lambda: graph.count_subisomorphisms_vf2(shape, color1=labels, color2=colours) // copies


def igraph_lad(edges, labels, pattern):
    import igraph

    wanted, colours = read(pattern)
    graph, shape, labels = igraph.Graph(len(labels), edges), igraph.Graph(edges=wanted), np.array(labels)
    domains = [np.flatnonzero(labels == colour).tolist() for colour in colours]
    return lambda: len(graph.get_subisomorphisms_lad(shape, domains=domains, induced=False))


def duckdb_joins(edges, labels, pattern):
    import duckdb
    import pyarrow as pa

    limits = {"memory_limit": "6GB", "max_temp_directory_size": "4GB", "temp_directory": tempfile.gettempdir()}
    database = duckdb.connect(config=limits)
    if labels is None:
        edges = np.argsort(np.argsort(np.bincount(edges.ravel()), kind="stable"))[edges]
    sources, targets = np.concatenate([edges, edges[:, ::-1]]).astype(np.int32).T
    columns = {"s": sources, "t": targets}
    if labels is not None:
        columns |= {"ls": np.array(labels)[sources], "lt": np.array(labels)[targets]}
    database.register("given", pa.table(columns))
    database.execute("CREATE TABLE e AS FROM given ORDER BY s, t; CREATE TABLE up AS FROM e WHERE s < t; ANALYZE")
    if (query := QUERIES.get(pattern)) is None:
        database.execute("SET disabled_optimizers = 'join_order'")  # its own order can run out of memory
        query = labelled_query(*read(pattern), np.bincount(labels))
    return lambda: database.execute(query).fetchone()[0]


def duckdb_rising(path, pattern):
    import duckdb

    database = duckdb.connect()
    rows = "SELECT source::INT s, target::INT t, ts FROM read_parquet(?) WHERE s <> t ORDER BY s, t"
    database.execute(f"CREATE TABLE e AS {rows}", [path]).execute("ANALYZE")
    return lambda: database.execute(RISING[pattern]).fetchone()[0]


def labelled_query(edges, labels, frequencies):
    """A join for each edge: first those that close a cycle, then those with the rarest labels."""
    waiting, homes, joins = edges.tolist(), {}, []
    while waiting:
        ends = min(waiting, key=lambda e: (-sum(v in homes for v in e), frequencies[[labels[v] for v in e]].prod()))
        waiting.remove(ends)
        table, conditions = f"e{len(joins)}", []
        for vertex, side in zip(ends, "st", strict=True):
            if vertex in homes:
                conditions.append(f"{table}.{side} = {homes[vertex]}")
            else:
                conditions += [f"{table}.{side} <> {homes[u]}" for u in homes if labels[u] == labels[vertex]]
                homes[vertex] = f"{table}.{side}"
        rows = f"(FROM e WHERE ls = {labels[ends[0]]} AND lt = {labels[ends[1]]}) {table}"
        joins.append(f"JOIN {rows} ON {' AND '.join(conditions)}" if joins else rows)
    return f"SELECT count(*) FROM {' '.join(joins)}"


def main(library, graph, pattern, patience):
    prepare = {"igraph": igraph_vf2, "igraph-lad": igraph_lad, "duckdb": duckdb_joins}[library]
    query = duckdb_rising(graph, pattern) if pattern in RISING else prepare(*read(graph), pattern)
    # igraph has one thread, so its CPU time is its wall time on an idle machine.
    clock, cores = (time.perf_counter, CORES) if library == "duckdb" else (time.process_time, 1)
    signal.setitimer(signal.ITIMER_PROF, float(patience) * cores)
    started = clock()
    print(json.dumps({"count": int(query()), "seconds": clock() - started}))


main(*sys.argv[1:])
