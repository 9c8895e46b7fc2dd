"""Finds each item's ten most similar, by who bought them: similar_items.py [PURCHASES [OUTPUT]]"""

import sys
from pathlib import Path

import bsp
from bsp.algorithms import similarity

SAMPLE = Path(__file__).with_name("purchases.csv")


def main(purchases=SAMPLE, output="similar.parquet"):
    with bsp.read(purchases, columns=["buyer", "item"], bipartite=True, inline=True) as graph:
        similarity(graph, by="in", metric="cosine", per_vertex=10).write(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
