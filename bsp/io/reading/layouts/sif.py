"""Cytoscape's simple interaction format: `source interaction target [target ...]`, or a vertex alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bsp.graph.arrays import ranges, take
from bsp.graph.building.batches import Batch, Traits, VertexBatch
from bsp.io.reading.cells import edges
from bsp.io.reading.columns import names_an_edge
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.options import Options
from bsp.io.reading.text.dialect import BLANKS, Dialect, Quotes
from bsp.io.reading.text.rows import TextRows
from bsp.io.reading.text.sample import Sample

_SUFFIX = re.compile(r"(?i)\.sif(\.(gz|bz2|zst|lz4))?$")
_COLUMN = "interaction"
_FIRST_TARGET = 2


@dataclass(frozen=True, kw_only=True)
class Sif(Layout):
    @staticmethod
    def recognises(sample: Sample) -> bool:
        """Nothing in it says what it is, so its name must. Tables with a header, and plain pairs, get that name too."""
        if not _SUFFIX.search(sample.file.path):
            return False
        dialect = Dialect(_separator(sample))
        rows = [dialect.split(line.text) for line in sample.rows]
        return any(len(row) > _FIRST_TARGET for row in rows) and not names_an_edge(rows[0], ())

    @classmethod
    def of(cls, sample: Sample, options: Options) -> "Sif":
        dialect = Dialect(_separator(sample), Quotes.ALWAYS if options.quotes == "always" else Quotes.NEVER)
        columns = (_COLUMN,) if _COLUMN in options.edge_columns else ()
        return cls(
            traits=Traits(f"SIF, {dialect.describe()}", edge_columns=columns, layout="sif"),
            dialect=dialect,
            start=sample.rows[0].end if options.header and sample.rows else 0,
        )

    def parse(self, rows: TextRows, weighted: bool) -> Iterator[Batch]:
        sources, degrees = rows.column(0), rows.widths.astype(np.int32) - _FIRST_TARGET
        sources.refuse(degrees == 0, "the row has 2 fields; expected 'SOURCE INTERACTION TARGET ...', or one vertex")
        yield VertexBatch(sources[degrees < 0].ids(), {})
        linked = degrees > 0
        firsts, runs = rows.firsts[linked], degrees[linked]
        targets = rows.pick(ranges(firsts + _FIRST_TARGET, runs).astype(np.uint32))
        batch = edges(sources[linked], targets, None, runs)
        if self.traits.edge_columns:
            interactions = take(rows.pick(firsts + 1).texts(), np.arange(len(runs)).repeat(runs))
            batch = batch._replace(columns={_COLUMN: interactions})
        yield batch


def _separator(sample: Sample) -> str:
    """Once a file has a tab, its blanks belong to the names."""
    return "\t" if b"\t" in sample.data else BLANKS
