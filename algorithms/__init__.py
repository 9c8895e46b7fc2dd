"""The algorithms that come with `bsp`. Each is a function of a graph, and the command of the same name."""

from bsp.algorithms.betweenness import betweenness
from bsp.algorithms.bfs import bfs
from bsp.algorithms.bipartite_matching import bipartite_matching
from bsp.algorithms.cdlp import cdlp
from bsp.algorithms.closeness import closeness
from bsp.algorithms.degrees import degrees
from bsp.algorithms.kcore import kcore
from bsp.algorithms.largest_component import largest_component
from bsp.algorithms.lcc import lcc
from bsp.algorithms.leiden import leiden
from bsp.algorithms.match import match
from bsp.algorithms.modularity import modularity
from bsp.algorithms.pagerank import pagerank
from bsp.algorithms.route import route
from bsp.algorithms.scc import scc
from bsp.algorithms.simulate import simulate
from bsp.algorithms.spanning_forest import spanning_forest
from bsp.algorithms.sssp import sssp
from bsp.algorithms.triangles import triangles
from bsp.algorithms.walks import walks
from bsp.algorithms.wcc import wcc

__all__ = [
    "betweenness", "bfs", "bipartite_matching", "cdlp", "closeness", "degrees", "kcore", "largest_component", "lcc",
    "leiden", "match", "modularity", "pagerank", "route", "scc", "simulate", "spanning_forest", "sssp", "triangles",
    "walks", "wcc",
]  # fmt: skip
