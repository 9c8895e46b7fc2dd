"""`source target [weight ...]`, in any order of columns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bsp.graph.arrays import to_numpy
from bsp.graph.batches import Batch
from bsp.io.reading import gephi
from bsp.io.reading.columns import EdgeColumns
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.messages import counted
from bsp.io.reading.text.rows import Rows


@dataclass(frozen=True, kw_only=True)
class EdgeList(Layout):
    columns: EdgeColumns
    names: tuple[str, ...] = ()
    """The header, if there is one. No row may be wider."""
    width: int | None = None
    """The width of every row, where the layout was guessed from it."""
    may_be_lists: bool = False
    """Whether the guess rests on pairs of integers, which could also be the short rows of an adjacency list."""

    def parse(self, rows: Rows, weighted: bool) -> Iterator[Batch]:
        source, target, weight, kind = self.columns
        self._require_fields(rows, weight if weighted else None)
        sources, targets = rows.firsts + source, rows.firsts + target
        batch = rows.edges(sources, targets, rows.firsts + weight if weighted and weight is not None else None)
        if isinstance(batch.targets, pa.Array):
            self._refuse_false_ids(rows, sources, targets, batch.targets)
        if kind is not None:
            types = rows.texts(rows.firsts + (rows.widths - 1).clip(max=kind), present=rows.widths > kind)
            batch = gephi.apply(batch, types, self.traits.undirected, lambda row, text: rows.error(sources[row], text))
        yield batch

    def _refuse_false_ids(self, rows: Rows, sources: np.ndarray, targets: np.ndarray, texts: pa.Array) -> None:
        if self.names:
            source, target = self.names[self.columns.source], self.names[self.columns.target]
            repeats = rows.spelled(sources, source) & rows.spelled(targets, target)
            rows.refuse(sources, repeats, "the header comes again; give joined files one by one")
        if self.may_be_lists:
            import pyarrow.compute as pc

            lists = to_numpy(pc.match_substring_regex(texts, "^[0-9]+([, ]+[0-9]+)+,?$"))
            rows.refuse(targets, lists, "{} may be a list or an id; choose --format adjacency or edges")

    def _require_fields(self, rows: Rows, weight: int | None) -> None:
        narrowest = rows.widths.min()
        for role, column in ("source", self.columns.source), ("target", self.columns.target), ("weight", weight):
            if column is not None and narrowest <= column:
                hint = "; if a row is a vertex and its links, use --format adjacency" if self.width else ""
                rows.refuse(rows.firsts, rows.widths <= column, f"the {role} is missing{hint * (role == 'target')}")
        if self.names:
            rows.require_widths(1, len(self.names), f"the header's {len(self.names)}")
        elif self.width:
            expected = f"{counted(self.width, 'field')}, like the first; choose --format edges or adjacency"
            rows.require_widths(self.width, self.width, expected)
