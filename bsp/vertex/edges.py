"""One direction's edges as a program sees them: the graph's own, with their columns as arrays, and any edge state.

A row is `starts[i]:stops[i]` of each array. Until the program changes an edge, the arrays are the graph's. From then on
they are copies with spare room, and a row that changes is written anew after the last. So a change costs only the
rows that it touches, and the holes are closed when the room runs out.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bsp import thresholds
from bsp.graph import arrays
from bsp.graph.arrays import ranges, read_only
from bsp.graph.edges.adjacency import Adjacency
from bsp.graph.edges.rows import sums
from bsp.vertex.fields import Field
from bsp.vertex.texts import Texts

ADDED = -1
"""The origin of an edge that the program added."""
CHANGED_EDGE_BYTES = 80
"""At the most: its target, weight and origin, twice while they are packed, and the indices to do that with."""


class EdgeColumn(NamedTuple):
    values: np.ndarray
    """Text is coded, and a timestamp counts its unit."""
    blank: object
    """What an empty cell or a new edge holds."""
    texts: Texts | None = None
    refusal: str | None = None
    """Why a program cannot read it."""


class NewEdges(NamedTuple):
    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


class ProgramEdges:
    def __init__(
        self, adjacency: Adjacency, weighted: bool, names: Collection[str], state: Mapping[str, Field]
    ) -> None:
        """`names` are those of the graph's edge columns that the program may read."""
        self.adjacency, self.is_changed, self.state = adjacency, False, state
        self.starts, self.stops = adjacency.offsets[:-1], adjacency.offsets[1:]
        self.graph_columns: dict[str, EdgeColumn] = {name: column_of(adjacency, name) for name in names}
        self.columns = {name: column.values for name, column in self.graph_columns.items()}
        """The graph's, and then the state."""
        self.columns |= {name: field.filled(adjacency.count) for name, field in state.items()}
        self._hides_weights = adjacency.weights is not None and not weighted
        self._own: dict[str, np.ndarray] = {}
        """Once changed, each edge's target, weight and origin."""
        self._used = self._longest_new_row = 0

    @property
    def targets(self) -> np.ndarray:
        return read_only(self._own["targets"]) if self.is_changed else self.adjacency.targets

    @property
    def weights(self) -> np.ndarray | None:
        """None if each edge is to count as 1."""
        if self._hides_weights:
            return None
        return read_only(self._own["weights"]) if self.is_changed else self.adjacency.weights

    @property
    def total_weights(self) -> np.ndarray:
        return read_only(self._total_weights) if self.is_changed else self.adjacency.total_weights

    @property
    def greatest_degree(self) -> int:
        """No row is longer than this."""
        return max(self._longest_new_row, self.adjacency.derived(_greatest_degree))

    def edges_of(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each edge of these rows, the row and the target."""
        degrees = self.stops[rows] - self.starts[rows]
        at, edges = ranges(self.starts[rows], degrees), self.adjacency
        targets = self._own["targets"][at] if self.is_changed else edges.slot_numbers[edges.slots[at]]
        return rows.repeat(degrees), targets

    def change(self, cut_rows: np.ndarray, cut_targets: np.ndarray, new: NewEdges) -> None:
        """Remove every copy of some edges, and then put others at the ends of their rows."""
        rows = arrays.distinct(np.concatenate([cut_rows, new.rows]))
        if not len(rows):
            return
        if not self.is_changed:
            self._adopt(self.packed())
        degrees = self.stops[rows] - self.starts[rows]
        self._make_room(int(degrees.sum()) + len(new.rows))
        old, ranks = ranges(self.starts[rows], degrees), np.arange(len(rows)).repeat(degrees)
        if len(cut_rows):
            targets = self._own["targets"][old]
            radix = max(targets.max(initial=0), cut_targets.max()) + 1
            cuts, keys = np.sort(np.searchsorted(rows, cut_rows) * radix + cut_targets), ranks * radix + targets
            kept = cuts[np.searchsorted(cuts, keys).clip(max=len(cuts) - 1)] != keys
            old, ranks = old[kept], ranks[kept]
        kept_counts = np.bincount(ranks, minlength=len(rows))
        new_counts = np.bincount(np.searchsorted(rows, new.rows), minlength=len(rows))
        stops = self._used + np.cumsum(kept_counts + new_counts)
        starts, order = stops - new_counts - kept_counts, np.argsort(new.rows, kind="stable")
        moved, added = ranges(starts, kept_counts), ranges(stops - new_counts, new_counts)
        given = {"targets": new.targets[order], "weights": new.weights[order], "origins": ADDED}
        for name, values in self._own.items():
            values[moved], values[added] = values[old], given[name]
        for name, values in self.columns.items():
            values[moved] = values[old]
            values[added] = (
                self.state[name].filled(len(added)) if name in self.state else self.graph_columns[name].blank
            )
        self.starts[rows], self.stops[rows], self._used = starts, stops, int(stops[-1])
        self._longest_new_row = max(self._longest_new_row, int((stops - starts).max()))
        self._total_weights[rows] = sums(self._own["weights"][starts[0] : self._used], stops - starts)

    def packed(self) -> "PackedEdges":
        degrees, edges = self.stops - self.starts, self.adjacency
        if not self.is_changed:
            weights = np.ones(len(edges.slots)) if edges.weights is None else edges.weights
            own = {"targets": edges.slot_numbers[edges.slots], "weights": weights}
            return PackedEdges(degrees, own | {"origins": ranges(np.zeros_like(degrees), degrees)}, self.columns)
        at = ranges(self.starts, degrees)
        own, columns = ({name: values[at] for name, values in some.items()} for some in (self._own, self.columns))
        return PackedEdges(degrees, own, columns)

    def saved(self, may_change: bool) -> "PackedEdges":
        """What a checkpoint must hold."""
        if may_change:
            return self.packed()
        return PackedEdges(self.adjacency.degrees, {}, {name: self.columns[name] for name in self.state})

    def restore(self, saved: "PackedEdges") -> None:
        """Edges that are still the graph's own stay so, as they would have in an undisturbed run."""
        if saved.own and not saved.has_edges_of(self.packed()):
            return self._adopt(saved)
        for name in self.state:
            self.columns[name][...] = saved.columns[name]

    def _make_room(self, count: int) -> None:
        if self._used + count > len(self._own["targets"]):
            self._adopt(self.packed(), count)

    def _adopt(self, packed: "PackedEdges", room: int = 0) -> None:
        self.stops, self._used, self.is_changed = np.cumsum(packed.degrees), int(packed.degrees.sum()), True
        self.starts, self._longest_new_row = self.stops - packed.degrees, int(packed.degrees.max(initial=0))
        self._total_weights = sums(packed.own["weights"], packed.degrees)
        capacity = 2 * self._used + room + len(self.stops)  # what is not written takes no memory

        def widened(values: np.ndarray) -> np.ndarray:
            wide = np.empty((capacity, *values.shape[1:]), values.dtype)
            wide[: len(values)] = values
            return wide

        self._own, self.columns = ({name: widened(v) for name, v in some.items()} for some in packed[1:])


class PackedEdges(NamedTuple):
    """Rows end to end."""

    degrees: np.ndarray
    own: dict[str, np.ndarray]
    """The `targets` and `weights`; and as `origins`, each edge's position in its row of the graph, or `ADDED`."""
    columns: dict[str, np.ndarray]

    def has_edges_of(self, other: "PackedEdges") -> bool:
        pairs = [(self.degrees, other.degrees), *((values, other.own[name]) for name, values in self.own.items())]
        return all(np.array_equal(*pair) for pair in pairs)

    def rows(self, wanted: slice) -> "PackedEdges":
        edges = slice(self.degrees[: wanted.start].sum(), self.degrees[: wanted.stop].sum())
        own, columns = ({name: values[edges] for name, values in some.items()} for some in self[1:])
        return PackedEdges(self.degrees[wanted], own, columns)

    @classmethod
    def joined(cls, parts: list["PackedEdges"]) -> "PackedEdges":
        degrees, *named = zip(*parts, strict=True)
        own, columns = ({name: np.concatenate([one[name] for one in some]) for name in some[0]} for some in named)
        return cls(np.concatenate(degrees), own, columns)


def _greatest_degree(edges: Adjacency) -> int:
    return int(edges.degrees.max(initial=0))


def column_of(edges: Adjacency, name: str) -> EdgeColumn:
    return edges.derived(_column, name)


def _column(edges: Adjacency, name: str) -> EdgeColumn:
    column, texts, refusal = edges.columns[name], None, None
    blank: object = 0
    if pa.types.is_dictionary(column.type):
        texts, column = Texts(column.dictionary), column.indices
        blank = texts.blank
    elif pa.types.is_floating(column.type) or pa.types.is_null(column.type):
        column, blank = column.cast(pa.float64()) if pa.types.is_null(column.type) else column, np.nan
    elif column.null_count:
        refusal = f"the edge column {name!r} has empty cells, which {column.type} cannot show: filter those edges out"
    values = arrays.to_numpy(column.view(pa.int64()) if pa.types.is_timestamp(column.type) else column)
    if column.null_count:
        given, values = values, edges._storage.empty(len(values), values.dtype)
        for start in range(0, len(values), thresholds.EDGES_AT_ONCE):
            rows = slice(start, start + thresholds.EDGES_AT_ONCE)
            values[rows] = np.where(arrays.presence(column[rows]), given[rows], np.array(blank, values.dtype))
    return EdgeColumn(read_only(values), blank, texts, refusal)
