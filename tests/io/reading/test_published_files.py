"""Other people's files, against readers that share nothing with ours. BSP_TEST_DATA names their folder."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from tests.io.reading.readback import plan, read_graph

DATA = Path(os.environ.get("BSP_TEST_DATA", ""))
pytestmark = pytest.mark.skipif("BSP_TEST_DATA" not in os.environ, reason="BSP_TEST_DATA is not set")


def pairs(path):
    return [tuple(row) for row in np.loadtxt(path, int).astype(str).tolist()]


def lists(skipped_lines, links):
    def read(path):
        rows = [line.replace(",", " ").split() for line in path.read_text("utf-8").splitlines()[skipped_lines:]]
        return [(row[0], link) for row in rows for link in row[links]]

    return read


def tagged(tag):
    def read(path):
        rows = [line.split() for line in path.read_text().splitlines()]
        return [(row[1], row[2], *map(float, row[3:])) for row in rows if row[:1] == [tag]]

    return read


def konect(path):
    return [(f"{u:.0f}", f"{v:.0f}", weight) for u, v, weight in np.loadtxt(path, comments="%")]


def table(path):
    return [
        (u.strip(), v.strip(), float(weight))
        for u, v, weight in list(csv.reader(path.read_text("utf-8").splitlines()))[1:]
    ]


def lower_triangle(path):
    return [(str(u + 1), str(v + 1)) for u, v in zip(*scipy.io.mmread(path).coords, strict=True) if u >= v]


def giraph(path):
    rows = map(json.loads, path.read_text().splitlines())
    return [(str(u), str(v), weight) for u, _, edges in rows for v, weight in edges]


ORACLES = {
    "snap/wiki-Vote.txt": pairs,
    "snap/p2p-Gnutella08.txt.gz": pairs,
    "hadoop/p2p-Gnutella08-adj.txt": lists(0, slice(1, None)),
    "hadoop/hadoop-epinions-rank-links.txt": lists(0, slice(2, None)),
    "hadoop/hadoop-rank-last.txt": lists(0, slice(1, -1)),
    "hadoop/ten-pages.txt": lists(1, slice(2, None)),
    "hadoop/six-pages.txt": lists(2, slice(2, None)),
    "formats/foodweb-baydry.konect": konect,
    "formats/marvel-unimodal-edges.csv": table,
    "formats/chesapeake.mtx": lower_triangle,
    "formats/rome99.gr": tagged("a"),
    "formats/giraph-tiny_graph.txt": giraph,
    "hprd/HPRD.graph": tagged("e"),
}


@pytest.mark.parametrize("name", ORACLES)
def test_edges_match(name):
    assert read_graph(plan([str(DATA / name)]), shares=3).edges == ORACLES[name](DATA / name)
