"""Whole jobs from file to file: job_peers.py FUNCTION INPUT OUTPUT"""

import sys


def core_with_bsp(path, output):
    import bsp
    from bsp.algorithms import pagerank

    with bsp.read(path, simple=True, largest_component="strong", inline=True) as core:
        degrees = core.degrees
        core.table(rank=pagerank(core), in_degree=degrees["in_degree"], out_degree=degrees["out_degree"]).write(output)


def core_with_igraph(path, output):
    import igraph
    import numpy as np
    import polars as pl

    graph = igraph.Graph.Read_Edgelist(path).simplify()
    components = np.array(graph.connected_components("strong").membership)
    ids = np.flatnonzero(components == np.bincount(components).argmax())
    core = graph.induced_subgraph(ids.tolist())
    columns = {
        "rank": np.array(core.pagerank()) * len(ids),
        "in_degree": core.indegree(),
        "out_degree": core.outdegree(),
    }
    pl.DataFrame({"id": ids, **columns}).write_parquet(output)


def clusters_with_igraph(path, output):
    import igraph
    import polars as pl

    pairs = pl.read_parquet(path).with_columns(pl.col("left", "right").cast(pl.Categorical))
    table = pl.concat([pairs["left"], pairs["right"]]).unique().to_frame("id").sort(pl.col("id").to_physical())
    for name, threshold in {"sure": 0.9, "likely": 0.7}.items():
        ends = pairs.filter(pl.col("score") >= threshold).select(pl.col("left", "right").to_physical())
        clusters = igraph.Graph(len(table), ends.rows()).connected_components().membership
        table = table.with_columns(pl.Series(name, clusters)).with_columns(pl.len().over(name).alias(f"{name}_size"))
    table.with_columns(pl.col("id").cast(pl.String)).write_parquet(output)


globals()[sys.argv[1]](*sys.argv[2:])
