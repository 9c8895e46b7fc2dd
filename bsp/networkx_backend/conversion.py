"""A NetworkX graph as arrays. A node's id in bsp is its position in the graph, so any hashable node will do.

NetworkX keeps a converted graph until a method changes the original. It cannot notice `G[u][v]["weight"] = 2`, or a
change under a view. So weights are read again for each call, as is all of a view, and no answer is ever stale.
"""

import contextlib
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Literal

import networkx as nx
import numpy as np

import bsp

ONE_PEER_BELOW = 1 << 21
"""With fewer visits to edges than this, barriers would cost more than a second core saves."""
EXACT_IN_A_FLOAT = 2**53


class Converted:
    """What NetworkX passes to the functions in place of a graph."""

    __networkx_backend__ = "bsp"

    def __init__(self, original: nx.Graph) -> None:
        self.original = original
        self._arrays: Arrays | None = None

    def arrays(self) -> "Arrays":
        if nx.is_frozen(self.original):
            return Arrays(self.original)
        self._arrays = self._arrays or Arrays(self.original)
        return self._arrays

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled or copied graph gets an empty entry in its cache, so that it opens without bsp."""
        return type(None), ()


class Arrays:
    """The nodes, and an *entry* for each neighbour of each: two for an undirected edge, one for parallel ones."""

    def __init__(self, graph: nx.Graph) -> None:
        self.graph, self.directed = graph, graph.is_directed()
        self.nodes: list[Hashable] = list(graph)
        self.positions = dict(zip(self.nodes, range(len(self.nodes)), strict=True))
        self._rows = list(map(dict(graph.adjacency()).__getitem__, self.nodes))
        degrees = np.fromiter(map(len, self._rows), np.int64, len(self.nodes))
        self.sources = np.repeat(np.arange(len(self.nodes)), degrees)
        self.targets = self.positions_of(itertools.chain.from_iterable(self._rows))
        self._is_edge = np.ones(len(self.sources), bool) if self.directed else self.sources <= self.targets
        """Which entries are loaded: one of the two of an undirected edge."""

    def positions_of(self, nodes: Iterable[Hashable]) -> np.ndarray:
        return np.fromiter(map(self.positions.__getitem__, nodes), np.int64)

    def by_node(self, values: np.ndarray, positions: np.ndarray | None = None) -> dict[Any, Any]:
        """From a value for each node, a dict of Python numbers for all nodes, or for those at `positions`."""
        if positions is None:
            return dict(zip(self.nodes, values.tolist(), strict=True))
        return dict(zip(self.nodes_at(positions), values[positions].tolist(), strict=True))

    def nodes_at(self, positions: np.ndarray) -> list[Hashable]:
        return list(map(self.nodes.__getitem__, positions.tolist()))

    def groups(self, labels: np.ndarray) -> Iterator[set[Hashable]]:
        """The set of the nodes with each label, in order of label."""
        members, sizes = iter(self.nodes_at(np.argsort(labels, kind="stable"))), np.bincount(labels)
        return (set(itertools.islice(members, size)) for size in sizes[sizes > 0].tolist())

    def weights(self, name: Any, parallel: Literal["least", "sum"]) -> np.ndarray | None:
        """For `loaded`: each edge's weight, 1 if it has none; or None if all are 1. Integers stay integers."""
        if callable(name):
            raise NotImplementedError("a weight must be the name of an attribute, not a function")
        if name is None and not (self.graph.is_multigraph() and parallel == "sum"):
            return None
        entries = itertools.chain.from_iterable(row.values() for row in self._rows)
        edges = list(itertools.compress(entries, self._is_edge.tolist()))
        if not self.graph.is_multigraph():
            weights = _numbers([edge.get(name, 1) for edge in edges])
        else:
            weights = _numbers([copy.get(name, 1) for copies in edges for copy in copies.values()])
            counts = np.fromiter(map(len, edges), np.int64, len(edges))
            weights = (np.add if parallel == "sum" else np.minimum).reduceat(weights, np.cumsum(counts) - counts)
        return None if (weights == 1).all() and weights.dtype.kind == "i" else weights

    @contextlib.contextmanager
    def loaded(self, weights: np.ndarray | None = None, reverse: bool = False, passes: int = 1) -> Iterator[bsp.Graph]:
        """The graph in bsp, for a job of about `passes` visits to each edge."""
        kept = np.flatnonzero(self._is_edge)
        ends = (self.targets, self.sources) if reverse else (self.sources, self.targets)
        edges = {"source": ends[0][kept], "target": ends[1][kept]}
        if weights is not None:
            edges["weight"] = weights.astype(np.float64)
        with bsp.read(
            edges,
            vertices=np.arange(len(self.nodes)),
            undirected=not self.directed,
            partitions=1 if passes * len(self.sources) < ONE_PEER_BELOW else None,
            inline=True,
        ) as graph:
            yield graph

    def run(self, algorithm: Callable[[bsp.Graph], bsp.Result]) -> np.ndarray:
        """The value for each node of an algorithm that needs no weights and no options."""
        with self.loaded() as graph:
            return values_of(algorithm(graph))


def values_of(result: bsp.Result) -> np.ndarray:
    """The first column after the ids, with NaN for an empty cell."""
    return result.to_arrow()[1].to_numpy()


def _numbers(values: list[Any]) -> np.ndarray:
    try:
        array = np.array(values, None if values else np.int64)
    except ValueError:  # sequences of several lengths
        array = np.array(None)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise NotImplementedError("weights must be integers or floats")
    if not (np.isfinite(array) & (array >= 0)).all():
        raise NotImplementedError("weights must be finite, and none may be negative")
    if array.dtype.kind == "f":
        return array.astype(np.float64, copy=False)
    if array.sum(dtype=np.float64) >= EXACT_IN_A_FLOAT:
        raise NotImplementedError("the weights are integers whose sums would be rounded")
    return array.astype(np.int64, copy=False)
