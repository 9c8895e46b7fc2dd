"""Keeps the two sides of a bipartite graph apart, by naming its sources `left:ID` and its targets `right:ID`."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.graph.arrays import as_texts, prefixed
from bsp.graph.building.batches import Batch, EdgeBatch, Ids, Source, Traits, Validation, VertexBatch, share_bounds

LEFT, RIGHT = "left:", "right:"
DESCRIPTION = f", from {LEFT}ID to {RIGHT}ID"
_VERTICES_PER_BATCH = 1 << 20


def with_sides(batch: EdgeBatch, may_be_named: bool = False) -> EdgeBatch:
    """With `may_be_named`, an id that already names its side stays as it is."""
    sources, targets = _on_side(LEFT, batch.sources, may_be_named), _on_side(RIGHT, batch.targets, may_be_named)
    return batch._replace(sources=sources, targets=targets)


def without_sides(vertices: pa.RecordBatch) -> pa.RecordBatch:
    """The ids, of those in the first column, that name no side."""
    import pyarrow.compute as pc

    return vertices.select([0]).filter(pc.invert(_name_sides(vertices[0])))


def _on_side(side: str, ids: Ids, may_be_named: bool) -> pa.Array:
    import pyarrow.compute as pc

    return pc.if_else(_name_sides(ids), as_texts(ids), prefixed(side, ids)) if may_be_named else prefixed(side, ids)


def _name_sides(ids: Ids) -> pa.Array:
    import pyarrow.compute as pc

    return pc.match_substring_regex(as_texts(ids), f"^({LEFT}|{RIGHT})")


def bipartite(source: Source) -> Source:
    traits = source.traits
    if traits.has_sides:
        return source
    if traits.lists_vertices:
        problem = "lists its vertices, and an id means the same one at either end of an edge"
        raise InputError(f"the input ({traits.description}) {problem}, so --bipartite does not apply")
    return TwoSides(source)


@dataclass(frozen=True)
class TwoSides:
    """A vertex that has a row of its own, as in an adjacency list, is a source."""

    source: Source
    may_be_named: bool = False

    @property
    def traits(self) -> Traits:
        return self.source.traits._replace(description=self.source.traits.description + DESCRIPTION, has_sides=True)

    @property
    def driver_only(self) -> bool:
        return self.source.driver_only

    @property
    def rows(self) -> int:
        return getattr(self.source, "rows", 0)

    def reachable(self, share: int, shares: int) -> bool:
        return self.source.reachable(share, shares)

    def read(self, share: int, shares: int) -> Generator[Batch, None, Any]:
        matrix = self.source.traits.matrix
        for side, ids in zip((LEFT, RIGHT), matrix, strict=False):
            own = ids[slice(*share_bounds(len(ids), share, shares))]
            for first in own[::_VERTICES_PER_BATCH]:
                yield VertexBatch(prefixed(side, np.arange(first, min(first + _VERTICES_PER_BATCH, own.stop))), {})
        batches = self.source.read(share, shares)
        while True:
            try:
                batch = next(batches)
            except StopIteration as stop:
                return stop.value
            if isinstance(batch, EdgeBatch):
                yield with_sides(batch, self.may_be_named)
            elif not matrix:
                yield batch._replace(ids=_on_side(LEFT, batch.ids, self.may_be_named))

    def conclude(self, tallies: list[Any]) -> Validation:
        return self.source.conclude(tallies)
