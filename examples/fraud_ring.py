"""Draws the accounts within two transfers of the flagged ones: fraud_ring.py [TRANSFERS FLAGGED [PAGE]]"""

import sys
from pathlib import Path

import bsp
from bsp.algorithms import bfs

SAMPLES = Path(__file__).with_name("transfers.csv"), Path(__file__).with_name("flagged.txt")


def main(transfers=SAMPLES[0], flagged=SAMPLES[1], page="ring.html"):
    with bsp.read(transfers, columns=["payer", "payee"], edge_columns=["amount"], inline=True) as graph:
        ring = bfs(graph.to_undirected(), source=Path(flagged).read_text().split(), max_depth=2)
        graph.join(ring).drop_nulls().explore(page, color="nearest")  # with the transfers' own directions


if __name__ == "__main__":
    main(*sys.argv[1:])
