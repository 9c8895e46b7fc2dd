"""A row to each edge: `source target [weight ...]`, in any order of columns, or with NetworkX's dict."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bsp.graph.arrays import to_numpy
from bsp.graph.building.batches import Batch, Traits
from bsp.io.reading.cells import ArrowCells, edges
from bsp.io.reading.columns import EdgeColumns
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.options import Options
from bsp.io.reading.text.dialect import Dialect
from bsp.io.reading.text.rows import TextRows
from bsp.io.reading.text.sample import Sample
from bsp.io.reading.values import ValueColumn
from bsp.io.sides import with_sides
from bsp.messages import counted

_ROW = re.compile(r"(?>.*?([ \t,;])\{(?='|\}\s*\Z))(?:'.*)?\}\s*")
_NUMBER_KEY = re.compile(r"[{ ]'([^']+)': (?:np\.\w+\()?-?[0-9]")


@dataclass(frozen=True, kw_only=True)
class EdgeList(Layout):
    columns: EdgeColumns
    values: tuple[ValueColumn, ...] = ()
    names: tuple[str, ...] = ()
    """The header, if there is one. No row may be wider."""
    width: int | None = None
    """The width of every row, where the layout was guessed from it."""

    def parse(self, rows: TextRows, weighted: bool) -> Iterator[Batch]:
        self._require_fields(rows, self.columns.weight if weighted else None)
        values = {column.name: column.read(rows.column(column.position)) for column in self.values}
        batch = self.columns.read(rows.column, values, weighted, self.traits.undirected)
        are_integers = isinstance(batch.targets, np.ndarray)
        ends = [rows.column(at) for at in self.columns[: 1 if are_integers else 2]]  # type: ignore[arg-type]
        if self.names and not are_integers and (repeats := ends[0].equal(self.names[self.columns.source])).any():
            repeats &= ends[1].equal(self.names[self.columns.target])
            ends[0].refuse(repeats, "the header comes again; give joined files one by one")
        rows.tally_ids(are_integers, *ends)
        yield with_sides(batch) if self.traits.has_sides else batch

    def _require_fields(self, rows: TextRows, weight: int | None) -> None:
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


@dataclass(frozen=True, kw_only=True)
class AttributeEdges(Layout):
    """`source target {'weight': 2.5}`. As in NetworkX, an edge without a weight weighs 1."""

    weight: str
    may_skip_weights: bool

    @classmethod
    def like(cls, sample: Sample, options: Options) -> "AttributeEdges | None":
        if not (sample.rows and (row := _ROW.fullmatch(sample.rows[0].text))):
            return None
        weight, dialect = options.weight or "weight", Dialect(row[1])
        numeric = tuple(dict.fromkeys(key for line in sample.rows for key in _NUMBER_KEY.findall(line.text)))
        has_weights = weight in numeric or (bool(options.weighted) and not sample.is_whole)
        traits = Traits(f"NetworkX edge list, {dialect.describe()}", has_weights, unused_numbers=numeric)
        return cls(traits=traits, dialect=dialect, weight=weight, may_skip_weights=options.weighted is False)

    def could_be_a_row(self, comment: str) -> bool:
        return bool(_ROW.fullmatch(comment))

    def parse(self, rows: TextRows, weighted: bool) -> Iterator[Batch]:
        import pyarrow.compute as pc

        sources, targets, third = map(rows.column, range(3))
        third.refuse(rows.widths < 3, "expected a source, a target and a dict")
        rows.fields.ends[third.picks] = rows.fields.ends[rows.firsts + rows.widths - 1]  # the dict is all the rest
        problem = "expected a dict after two ids; if ids hold blanks or commas, write the file with delimiter='\\t'"
        third.refuse(~to_numpy(pc.match_substring_regex(dicts := third.texts(), r"^\{.*\}$")), problem)
        found = pc.extract_regex(dicts, rf"[{{ ]'{re.escape(self.weight)}': (?:np\.\w+\()?(?P<weight>[^,}})]*)")
        if not weighted and not self.may_skip_weights:
            third.refuse(to_numpy(found.is_valid()), "the first rows have no weights; pass --weighted or --no-weighted")
        weights = ArrowCells(rows.context, found.flatten()[0].fill_null("1"), third.position) if weighted else None
        yield (batch := edges(sources, targets, weights))
        rows.tally_ids(isinstance(batch.targets, np.ndarray), sources, targets)
