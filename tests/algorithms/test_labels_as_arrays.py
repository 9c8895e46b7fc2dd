import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bsp
from bsp.algorithms import match, modularity

EDGES = [("a", "b"), ("b", "c"), ("c", "a"), ("c", "d"), ("d", "e")]
LABELS = ["x", "x", "x", "y", "y"]


@pytest.fixture(scope="module")
def graph():
    with bsp.read(EDGES, undirected=True, inline=True, partitions=2) as graph:
        yield graph


@pytest.mark.parametrize(
    "labels",
    [
        LABELS,
        np.array(LABELS),
        np.array(LABELS, object),
        np.array([7, 7, 7, -1, -1]),
        pa.array(LABELS),
        pl.Series(LABELS),
        pd.Series(LABELS, list("abcde"))[::-1],
        pd.Series(LABELS, list("abcde"), "category"),
        {"id": list("abcde"), "group": LABELS},
    ],
    ids=lambda labels: type(labels).__module__,
)
def test_modularity(graph, labels):
    assert modularity(graph, labels) == pytest.approx(nx.community.modularity(nx.Graph(EDGES), [{*"abc"}, {*"de"}]))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.arange(4), "4 labels for 5 vertices"),
        (np.array([1, 1, 1, 2, np.nan]), "'e' has no label"),
        (list(zip("abcde", LABELS, strict=True)), "as a dict"),
        (pd.Series(LABELS), "has no label"),
    ],
)
def test_every_vertex_needs_one(graph, labels, message):
    with pytest.raises(bsp.InputError, match=message):
        modularity(graph, labels)


def test_matching(graph):
    assert match(graph, pattern="(u:x)--(w:y)", labels=np.array(LABELS)).to_dict() == {"c": "d"}
