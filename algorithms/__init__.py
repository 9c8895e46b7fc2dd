"""The algorithms that come with `bsp`. Each is a function of a graph, and the command of the same name."""

from algorithms.bfs import bfs
from algorithms.bipartite_matching import bipartite_matching
from algorithms.cdlp import cdlp
from algorithms.kcore import kcore
from algorithms.lcc import lcc
from algorithms.match import match
from algorithms.pagerank import pagerank
from algorithms.scc import scc
from algorithms.simulate import simulate
from algorithms.sssp import sssp
from algorithms.triangles import triangles
from algorithms.wcc import wcc

__all__ = [
    "bfs", "bipartite_matching", "cdlp", "kcore", "lcc", "match", "pagerank", "scc", "simulate", "sssp", "triangles",
    "wcc",
]  # fmt: skip
