"""Clusters scored pairs of records at two thresholds, into one table: record_clusters.py [PAIRS [OUTPUT]]"""

import sys
from pathlib import Path

import bsp
from bsp.algorithms import wcc

SAMPLE = Path(__file__).with_name("pairs.csv")


def main(pairs=SAMPLE, output="clusters.parquet"):
    with bsp.read(pairs, columns=["left", "right"], edge_columns=["score"], inline=True) as graph:
        columns = {}
        for name, threshold in {"sure": 0.9, "likely": 0.7}.items():
            clusters = wcc(graph.filter_edges(f"score >= {threshold}"))["component"]
            columns |= {name: clusters, f"{name}_size": clusters.group_sizes()}
        graph.table(**columns).write(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
