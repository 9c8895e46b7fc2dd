"""The algorithms that come with `bsp`. Each is a function of a graph, and the command of the same name."""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bsp.algorithms.betweenness import betweenness
    from bsp.algorithms.bfs import bfs
    from bsp.algorithms.bipartite_matching import bipartite_matching
    from bsp.algorithms.cdlp import cdlp
    from bsp.algorithms.closeness import closeness
    from bsp.algorithms.degrees import degrees
    from bsp.algorithms.distances import distances
    from bsp.algorithms.kcore import kcore
    from bsp.algorithms.largest_component import largest_component
    from bsp.algorithms.lcc import lcc
    from bsp.algorithms.leiden import leiden
    from bsp.algorithms.match import match
    from bsp.algorithms.modularity import modularity
    from bsp.algorithms.pagerank import pagerank
    from bsp.algorithms.route import route
    from bsp.algorithms.scc import scc
    from bsp.algorithms.similarity import similarity
    from bsp.algorithms.simulate import simulate
    from bsp.algorithms.spanning_forest import spanning_forest
    from bsp.algorithms.sssp import sssp
    from bsp.algorithms.triangles import triangles
    from bsp.algorithms.walks import walks
    from bsp.algorithms.wcc import wcc

__all__ = [
    "betweenness", "bfs", "bipartite_matching", "cdlp", "closeness", "degrees", "distances", "kcore",
    "largest_component", "lcc", "leiden", "match", "modularity", "pagerank", "route", "scc", "similarity", "simulate",
    "spanning_forest", "sssp", "triangles", "walks", "wcc",
]  # fmt: skip


class _Algorithms(ModuleType):
    """Imports each at its first use, which spares every command and actor the others."""

    def __getattr__(self, name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{name}"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        """Python binds a submodule to its name once it is imported, and that name is the function's."""
        super().__setattr__(name, getattr(value, name) if name in __all__ and isinstance(value, ModuleType) else value)

    def __dir__(self) -> list[str]:
        return __all__


sys.modules[__name__].__class__ = _Algorithms
