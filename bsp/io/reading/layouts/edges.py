"""`source target [weight ...]`, in any order of columns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bsp.graph.arrays import prefixed
from bsp.graph.batches import Batch
from bsp.io.reading.cells import count_rows
from bsp.io.reading.columns import EdgeColumns
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.text.rows import Table
from bsp.messages import counted


@dataclass(frozen=True, kw_only=True)
class EdgeList(Layout):
    columns: EdgeColumns
    names: tuple[str, ...] = ()
    """The header, if there is one. No row may be wider."""
    width: int | None = None
    """The width of every row, where the layout was guessed from it."""
    has_two_sides: bool = False
    """Whether sources and targets are numbered apart, as in KONECT's bipartite graphs."""

    def parse(self, rows: Table, weighted: bool) -> Iterator[Batch]:
        self._require_fields(rows, self.columns.weight if weighted else None)
        batch = self.columns.read(rows.column, weighted, self.traits.undirected)
        are_integers = isinstance(batch.targets, np.ndarray)
        ends = [rows.column(at) for at in self.columns[: 1 if are_integers else 2]]  # type: ignore[arg-type]
        if self.names and not are_integers and (repeats := ends[0].equal(self.names[self.columns.source])).any():
            repeats &= ends[1].equal(self.names[self.columns.target])
            ends[0].refuse(repeats, "the header comes again; give joined files one by one")
        count_rows(len(rows.widths), are_integers, *ends)
        if self.has_two_sides:
            batch = batch._replace(sources=prefixed("left:", batch.sources), targets=prefixed("right:", batch.targets))
        yield batch

    def _require_fields(self, rows: Table, weight: int | None) -> None:
        narrowest = rows.widths.min()
        for role, column in ("source", self.columns.source), ("target", self.columns.target), ("weight", weight):
            if column is not None and narrowest <= column:
                hint = "; if a row is a vertex and its links, use --format adjacency" if self.width else ""
                rows.column(0).refuse(rows.widths <= column, f"the {role} is missing{hint * (role == 'target')}")
        if self.names:
            rows.require_widths(1, len(self.names), f"the header's {len(self.names)}")
        elif self.width:
            expected = f"{counted(self.width, 'field')}, like the first; choose --format edges or adjacency"
            rows.require_widths(self.width, self.width, expected)
