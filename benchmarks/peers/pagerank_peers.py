"""PageRank from file to file: pagerank_peers.py LIBRARY GRAPH OUTPUT UPDATES

Prints the median seconds of an update, where the library shows them. UPDATES is how many bsp made; only libraries
that cannot stop by bsp's rule use it.
"""

import json
import statistics
import sys
import time

import numpy as np
from edge_list import read_edges, write_ranks

DAMPING, TOLERANCE = 0.85, 1e-6
update_seconds = []


def power_iteration(inflow, degrees):
    count, dangling = len(degrees), np.flatnonzero(degrees == 0)
    ranks, change = np.ones(count), np.inf
    while change >= TOLERANCE:
        started = time.perf_counter()
        updated = inflow(ranks)
        updated += 1 - DAMPING + DAMPING * ranks[dangling].sum() / count
        ranks -= updated
        change, ranks = max(ranks.max(), -ranks.min()), updated
        update_seconds.append(time.perf_counter() - started)
    return ranks


def with_scipy(path, _):
    from scipy import sparse

    sources, targets, count = read_edges(path)
    degrees = np.bincount(sources, minlength=count)
    pattern = sparse.coo_array((np.ones(len(sources), bool), (targets, sources)), shape=(count, count)).tocsr()
    del sources, targets
    shares = (DAMPING / np.maximum(degrees, 1))[pattern.indices]
    return power_iteration(
        sparse.csr_array((shares, pattern.indices, pattern.indptr), shape=pattern.shape).dot, degrees
    )


def with_graphblas(path, _):
    import graphblas as gb

    sources, targets, count = read_edges(path)
    degrees = np.bincount(sources, minlength=count)
    matrix = gb.Matrix.from_coo(targets, sources, 1.0, nrows=count, ncols=count)
    del sources, targets
    shares = DAMPING / np.maximum(degrees, 1)

    def inflow(ranks):
        total = gb.Vector.ss.import_full(np.zeros(count), take_ownership=True)
        total(gb.binary.plus) << gb.semiring.plus_second(
            matrix @ gb.Vector.ss.import_full(ranks * shares, take_ownership=True)
        )
        return total.ss.unpack("full")["values"]

    return power_iteration(inflow, degrees)


def with_igraph(path, _):
    """PRPACK has no tolerance to set."""
    import igraph

    graph = igraph.Graph.Read_Edgelist(path)
    return np.array(graph.pagerank(damping=DAMPING)) * graph.vcount()


def with_networkit(path, updates):
    import networkit

    sources, targets, count = read_edges(path)
    graph = networkit.GraphFromCoo((sources.astype(np.uint64), targets.astype(np.uint64)), count, directed=True)
    sinks = networkit.centrality.SinkHandling.DistributeSinks
    ranking = networkit.centrality.PageRank(graph, DAMPING, tol=0, distributeSinks=sinks)
    ranking.maxIterations = updates
    return np.array(ranking.run().scores()) * count


def with_graphx(path, updates):
    """GraphX drops dangling rank and rescales at the end, which has the same fixed point."""
    import glob
    import tempfile

    import polars as pl
    from pyspark import SparkConf, SparkContext

    settings = {"spark.driver.memory": "8g", "spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    spark = SparkContext("local[*]", conf=SparkConf().setAll(settings.items()))
    in_memory = spark._jvm.org.apache.spark.storage.StorageLevel.MEMORY_ONLY()
    loader = spark._jvm.org.apache.spark.graphx.GraphLoader
    graph = loader.edgeListFile(spark._jsc.sc(), path, False, spark.defaultParallelism, in_memory, in_memory)
    with tempfile.TemporaryDirectory() as folder:
        graph.ops().staticPageRank(updates, 1 - DAMPING).vertices().saveAsTextFile(f"{folder}/ranks")
        pairs = pl.read_csv(glob.glob(f"{folder}/ranks/part-*"), has_header=False, new_columns=["id", "rank"])
    spark.stop()
    return pairs.select(pl.all().str.strip_chars("()").cast(pl.Float64)).sort("id")["rank"].to_numpy()


if __name__ == "__main__":
    library, graph_path, output_path, update_count = sys.argv[1:]
    write_ranks(output_path, globals()[f"with_{library}"](graph_path, int(update_count)))
    print(json.dumps(statistics.median(update_seconds) if update_seconds else None))
