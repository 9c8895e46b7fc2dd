"""How an expert reads and writes the benchmarks' files: with Polars, on all cores."""

import numpy as np
import polars as pl


def read_edges(path):
    """Sources, targets, and the vertex count. The peers may assume that ids are dense; bsp does not."""
    edges = pl.read_csv(path, separator=" ", has_header=False, schema={"source": pl.Int32, "target": pl.Int32})
    sources, targets = edges.drop_in_place("source").to_numpy(), edges.drop_in_place("target").to_numpy()
    return sources, targets, int(max(sources.max(), targets.max())) + 1


def write_ranks(path, ranks):
    pl.DataFrame({"id": np.arange(len(ranks)), "rank": ranks}).write_csv(path, separator="\t")
