"""What every format of text provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from bsp.graph.batches import Batch, EdgeBatch, Traits
from bsp.io.reading.cells import edges
from bsp.io.reading.limits import max_declared_vertices
from bsp.io.reading.text.dialect import Dialect
from bsp.io.reading.text.rows import Rows
from bsp.io.reading.text.sample import Line, Sample


@dataclass(frozen=True, kw_only=True)
class Layout(ABC):
    """How the rows of one file make a graph."""

    traits: Traits
    dialect: Dialect = Dialect()  # noqa: RUF009 (it is a tuple)
    start: int = 0
    """The offset of the first row, past any header."""
    declared: dict[str, int] = field(default_factory=dict)
    """The counts that the header gives, which `parse` then tallies under the same names."""
    numbered: int = 0
    """The header declares the vertices from 1 to this."""
    row_widths: range = range(0)
    """A line that looks like a comment could be a row if it has this many fields."""
    csv_width: int = 0
    """For a CSV table of text, its number of columns. Arrow's reader then takes its quoted blocks."""

    @abstractmethod
    def parse(self, rows: Rows, weighted: bool) -> Iterator[Batch]: ...

    def could_be_a_row(self, comment: str) -> bool:
        return len(self.dialect.split(comment.rstrip(self.dialect.separator))) in self.row_widths

    def doubtful_comments(self, sample: Sample) -> Iterator[Line]:
        """Above the first row, a comment is in doubt only if it also names an id of a later row."""
        for line in sample.lines:
            if line.is_comment and line.start < self.start and self.could_be_a_row(line.text):
                first, *others = self.dialect.split(line.text)
                ids = {id for row in sample.rows if row.start >= self.start for id in self.dialect.split(row.text)}
                if first.strip("#%") and not ids.isdisjoint(others[:1]):
                    yield line

    def numbered_edges(self, rows: Rows, fields: np.ndarray, weighted: bool) -> EdgeBatch:
        """Edges from `source target [weight]` fields, whose ends must be among the numbered vertices."""
        sources, targets = rows.pick(fields), rows.pick(fields + 1)
        batch = edges(sources, targets, rows.pick(fields + 2) if weighted else None)
        for cells, ids in (sources, batch.sources), (targets, batch.targets):
            if not isinstance(ids, np.ndarray) or (len(ids) and not 1 <= ids.min() <= ids.max() <= self.numbered):
                numbers = rows.fields.integers[cells.picks]
                outside = (numbers < 1) | (numbers > self.numbered)
                cells.refuse(outside, f"{{}} is not among the declared vertices, 1 to {self.numbered}")
        rows.context.tally.count("edges", len(fields))
        return batch


def declared_vertices(sample: Sample, line: Line, count: int) -> int:
    if count > (most := max_declared_vertices()):
        raise sample.file.error(f"{count:,} vertices are declared, but memory holds at most {most:,}", line.start)
    return count
