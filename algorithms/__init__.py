"""The algorithms that come with `bsp`. Each is a function of a graph, and the command of the same name."""

from algorithms.bfs import bfs
from algorithms.cdlp import cdlp
from algorithms.kcore import kcore
from algorithms.lcc import lcc
from algorithms.pagerank import pagerank
from algorithms.scc import scc
from algorithms.sssp import sssp
from algorithms.triangles import triangles
from algorithms.wcc import wcc

__all__ = ["bfs", "cdlp", "kcore", "lcc", "pagerank", "scc", "sssp", "triangles", "wcc"]
