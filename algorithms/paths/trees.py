"""Each vertex's nearest source and its parent on a shortest path from there, given the lengths of those paths.

This is a second search, over the edges that lie on shortest paths. It prefers the least source, then the fewest edges,
then the least parent. Counting edges keeps the parents a tree where weights are zero. Carrying all this along in the
first search would make it depend on the order of messages: a longer path can round to the same length one edge later.
"""

import dataclasses
import math
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import bsp
from bsp.algorithms.paths.sources import Sources, is_single, listed

UNREACHED = -1
TOO_FAR = sys.float_info.max
"""Stands for a length that overflows. Infinity would say that there is no path."""


class Path(NamedTuple):
    distance: float
    nearest: int
    hops: int
    parent: int


@dataclass(frozen=True)
class ShortestPathTree(bsp.VertexProgram):
    """Start it with `distance`, and with the sources active."""

    columns: tuple[str, ...]

    state = bsp.State(distance=math.inf, nearest=bsp.VertexId, hops=UNREACHED, parent=bsp.VertexId)
    message = bsp.Min(Path)
    ordered = True

    def compute(self, v: bsp.Vertex, incoming: Path) -> None:
        offer = incoming if v.superstep else Path(0.0, v.number, 0, bsp.NO_VERTEX)
        if self.accepts(v, offer):
            v.state.distance, v.state.nearest, v.state.hops, v.state.parent = offer
            v.send_to_neighbors(Path(offer.distance, offer.nearest, offer.hops + 1, v.number))
        v.vote_to_halt()

    def accepts(self, v: bsp.Vertex, offer: Path) -> bool:
        return offer.distance == v.state.distance and self.is_better(offer, v.state)

    def is_better(self, offer: Path, known: Any) -> bool:
        """A source is its own nearest, even if another is at no distance from it."""
        is_less = (offer.nearest, offer.hops, offer.parent) < (known.nearest, known.hops, known.parent)
        return known.hops == UNREACHED or (known.hops > 0 and is_less)

    def along_edge(self, message: Path, weight: float) -> Path:
        return Path(min(message.distance + weight, TOO_FAR), message.nearest, message.hops, message.parent)

    def output(self, state: Any) -> dict[str, Any]:
        return {name: getattr(state, name) for name in self.columns}


@dataclass(frozen=True)
class ShortestPathTreeWithin(ShortestPathTree):
    """It visits no vertex beyond the bound, and its rows have the lengths too, as the column `name`."""

    bound: float
    name: str

    def compute(self, v: bsp.Vertex, incoming: Path) -> None:
        offer = incoming if v.superstep else Path(0.0, v.number, 0, bsp.NO_VERTEX)
        if self.accepts(v, offer):
            v.state.distance, v.state.nearest, v.state.hops, v.state.parent = offer
            onward = Path(offer.distance, offer.nearest, offer.hops + 1, v.number)
            for edge, target in enumerate(v.out_neighbors):
                if (further := self.along_edge(onward, v.out_weights[edge])).distance <= self.bound:
                    v.send(target, further)
        v.vote_to_halt()

    def output(self, state: Any) -> dict[str, Any]:
        is_known = state.distance != math.inf  # unless a cap on supersteps stopped the first search
        lengths = np.where(is_known, state.distance, 0).astype(np.int64 if self.name == "depth" else np.float64)
        return {self.name: bsp.to_arrow(lengths, is_known), **ShortestPathTree.output(self, state)}


def with_tree(lengths: bsp.Result, source: Sources, parents: bool, weighted: bool, bound: float | None) -> bsp.Result:
    """The result of a search, with `nearest` if it was given a list of sources, and `parent` on request."""
    columns = tuple(
        name for name, is_wanted in {"nearest": not is_single(source), "parent": parents}.items() if is_wanted
    )
    if not columns:
        return lengths
    graph, name = lengths.graph, lengths.columns[1]
    options: dict[str, Any] = {"start": {"distance": lengths[name]}, "active": listed(source), "weighted": weighted}
    if bound is None:
        tree = graph.run(ShortestPathTree(columns), **options)
        table = graph.table(**{name: lengths[name]}, **{column: tree[column] for column in columns})
    else:
        table = tree = graph.run(ShortestPathTreeWithin(columns, float(bound), name), only_visited=True, **options)
    return dataclasses.replace(table, history=lengths.history, converged=lengths.converged and tree.converged)
