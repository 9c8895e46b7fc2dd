"""NetworkX's edge lists: `source target {'weight': 2.5}`. As in NetworkX, an edge without a weight weighs 1."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bsp.graph.arrays import to_numpy
from bsp.graph.batches import Batch, Traits
from bsp.io.reading.cells import ArrowCells, count_rows, edges
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.options import Options
from bsp.io.reading.text.dialect import Dialect
from bsp.io.reading.text.rows import Rows
from bsp.io.reading.text.sample import Sample

_ROW = re.compile(r".*?([ \t,;])\{('.*)?\}\s*")
_NUMBER_KEY = re.compile(r"[{ ]'([^']+)': (?:np\.\w+\()?-?[0-9]")


@dataclass(frozen=True, kw_only=True)
class AttributeEdges(Layout):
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

    def parse(self, rows: Rows, weighted: bool) -> Iterator[Batch]:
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
        count_rows(len(sources), isinstance(batch.targets, np.ndarray), sources, targets)
