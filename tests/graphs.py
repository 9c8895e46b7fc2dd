"""Graphs for tests: small published ones, and random ones."""

from pathlib import Path
from typing import NamedTuple

import networkx as nx
from hypothesis import strategies as st

import bsp
from tests.hosts import OnHosts

ROOT = Path(__file__).parents[1]
TEN_PAGES = ROOT / "examples" / "ten_pages.txt"
# The published result of a MapReduce chain that stops when every change is under 0.1, in single precision.
TEN_PAGES_RANKS = [
    *(1.0442384, 1.3227271, 1.1596749, 1.5394952, 1.1113384),
    *(0.76241493, 0.442547, 1.3829739, 1.0845904, 0.15),
]
PARTITION_COUNTS = st.sampled_from([1, 2, 7, OnHosts(2, 1, 3)])


class Multigraph(NamedTuple):
    vertices: list
    edges: list
    """(source, target, weight)"""

    def read(self, partitions, **options):
        options.setdefault("inline", True)
        return bsp.read(self.edges, vertices=self.vertices, partitions=partitions, **options)

    def networkx(self, kind=nx.MultiDiGraph):
        graph = kind()
        graph.add_nodes_from(self.vertices)
        graph.add_weighted_edges_from(self.edges)
        return graph

    def simple(self):
        graph = self.networkx(nx.Graph)
        graph.remove_edges_from(list(nx.selfloop_edges(graph)))
        return graph


@st.composite
def multigraphs(draw, max_vertices=14, max_edges=45):
    """With loops, parallel edges, sinks, isolated vertices and zero weights; ids are small, huge or text."""
    ids = draw(st.sampled_from([st.integers(0, 40), st.integers(-(2**63), 2**63 - 1), st.text("abé,", min_size=1)]))
    vertices = draw(st.lists(ids, min_size=1, max_size=max_vertices, unique=True))
    edge = st.tuples(st.sampled_from(vertices), st.sampled_from(vertices), st.sampled_from([0.0, 0.5, 1.0, 2.0, 7.25]))
    count = draw(st.integers(1, max_edges))
    return Multigraph(vertices, draw(st.lists(edge, min_size=count, max_size=count)))


def table(text):
    """The second column of the command's output, by id."""
    return dict(line.split("\t")[:2] for line in text.splitlines()[1:])
