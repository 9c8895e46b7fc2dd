"""What every format of text provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field

from bsp.graph.building.batches import Batch, Traits
from bsp.io.reading.text.dialect import Dialect
from bsp.io.reading.text.rows import TextRows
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

    @abstractmethod
    def parse(self, rows: TextRows, weighted: bool) -> Iterator[Batch]: ...

    def could_be_a_row(self, comment: str) -> bool:
        return len(self.dialect.split(comment.rstrip(self.dialect.separator))) in self.row_widths

    def doubtful_comments(self, sample: Sample) -> Iterator[Line]:
        """Above the first row, a comment is in doubt only if it also names an id of a later row."""
        comments = [line for line in sample.lines if line.is_comment and line.start < self.start]
        rows = [row for row in sample.rows if row.start >= self.start] if comments else []
        ids = {field for row in rows for field in self.dialect.split(row.text)}
        for line in comments:
            first, second, *_ = *self.dialect.split(line.text), None
            if self.could_be_a_row(line.text) and str(first).strip("#%") and second in ids:
                yield line
