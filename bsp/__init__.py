"""Pregel for Python, on Ray.

>>> import bsp
>>> from bsp.algorithms import pagerank
>>> with bsp.read([("a", "b"), ("b", "a"), ("c", "a")], inline=True) as graph:
...     pagerank(graph).to_dict()["c"]
0.15000000000000002
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bsp.api.algorithm import algorithm
    from bsp.api.conditions.condition import Condition
    from bsp.api.graphs.graph import Graph
    from bsp.api.graphs.graph import GraphResult as Result
    from bsp.api.graphs.opening import read, run_peers
    from bsp.api.tables.result import Column
    from bsp.errors import BspError, InputError, NotConvergedError, ProgramError
    from bsp.graph.arrays import distinct, ranges, to_arrow, to_lists, to_numpy
    from bsp.graph.edges.adjacency import Adjacency
    from bsp.graph.edges.rows import edges_at
    from bsp.graph.host_partition import HostPartition
    from bsp.graph.mirrors import Mirrors, find_roots
    from bsp.graph.numbers import NO_VERTEX, VertexId
    from bsp.graph.partition import GraphPeer as Peer
    from bsp.graph.partition import Partition
    from bsp.jit import atomic_add, compare_and_swap, count_ones, kernel, prefetch, trailing_zeros, unowned
    from bsp.runtime.exchange import Requests
    from bsp.runtime.session import connect
    from bsp.vertex.combiners import And, Combine, First, Max, Messages, Min, Or, Sum
    from bsp.vertex.master import Master
    from bsp.vertex.program import Aggregators, Halting, Rows, Shared, State, VertexProgram
    from bsp.vertex.rng import uniform
    from bsp.vertex.steps import sends
    from bsp.vertex.vertex import Vertex

__version__ = "0.3.0"

# Loaded at first use, which keeps `import bsp` quick.
_HOMES = {
    "api.algorithm": ["algorithm"],
    "api.conditions.condition": ["Condition"],
    "api.graphs.graph": ["Graph"],
    "api.graphs.opening": ["read", "run_peers"],
    "api.tables.result": ["Column", "Result"],
    "errors": ["BspError", "InputError", "NotConvergedError", "ProgramError"],
    "graph.edges.adjacency": ["Adjacency"],
    "graph.arrays": ["distinct", "ranges", "to_arrow", "to_lists", "to_numpy"],
    "graph.edges.rows": ["edges_at"],
    "graph.host_partition": ["HostPartition"],
    "graph.mirrors": ["Mirrors", "find_roots"],
    "graph.partition": ["Partition"],
    "jit": ["atomic_add", "compare_and_swap", "count_ones", "kernel", "prefetch", "trailing_zeros", "unowned"],
    "runtime.exchange": ["Requests"],
    "runtime.peer": ["Peer"],
    "runtime.session": ["connect"],
    "vertex.combiners": ["And", "Combine", "First", "Max", "Messages", "Min", "Or", "Sum"],
    "vertex.rng": ["uniform"],
    "vertex.vertex": ["Vertex"],
    "vertex.master": ["Master"],
    "vertex.program": ["Aggregators", "Halting", "Rows", "Shared", "State", "VertexProgram"],
    "vertex.steps": ["sends"],
    "graph.numbers": ["NO_VERTEX", "VertexId"],
}

__all__ = [
    "NO_VERTEX", "Adjacency", "Aggregators", "And", "BspError", "Column", "Combine", "Condition", "First", "Graph",
    "Halting", "HostPartition", "InputError", "Master", "Max", "Messages", "Min", "Mirrors", "NotConvergedError", "Or",
    "Partition", "Peer", "ProgramError", "Requests", "Result", "Rows", "Shared", "State", "Sum", "Vertex", "VertexId",
    "VertexProgram", "algorithm", "atomic_add", "compare_and_swap", "connect", "count_ones", "distinct", "edges_at",
    "find_roots", "kernel", "prefetch", "ranges", "read", "run_peers", "sends", "to_arrow", "to_lists", "to_numpy",
    "trailing_zeros", "uniform", "unowned",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "algorithms":
            return importlib.import_module("bsp.algorithms")
        for home, names in _HOMES.items():
            if name in names:
                if home != "errors":
                    importlib.import_module("bsp.errors").require_supported_system()
                return globals().setdefault(name, getattr(importlib.import_module(f"bsp.{home}"), name))
        raise AttributeError(f"module 'bsp' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
