"""What every format of text provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from bsp.graph.batches import Batch, EdgeBatch
from bsp.io.reading.limits import max_declared_vertices
from bsp.io.reading.text.dialect import Dialect
from bsp.io.reading.text.rows import Rows
from bsp.io.reading.text.sample import Line, Sample
from bsp.io.reading.traits import Traits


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

    @abstractmethod
    def parse(self, rows: Rows, weighted: bool) -> Iterator[Batch]: ...

    def numbered_edges(self, rows: Rows, sources: np.ndarray, weighted: bool) -> EdgeBatch:
        """Edges from `source target [weight]` fields, whose ends must be among the numbered vertices."""
        targets = sources + 1
        batch = rows.edges(sources, targets, sources + 2 if weighted else None)
        for picks, ids in (sources, batch.sources), (targets, batch.targets):
            if not isinstance(ids, np.ndarray) or (len(ids) and not 1 <= ids.min() <= ids.max() <= self.numbered):
                numbers = rows.fields.integers[picks]
                outside = (numbers < 1) | (numbers > self.numbered)
                rows.refuse(picks, outside, f"{{}} is not among the declared vertices, 1 to {self.numbered}")
        rows.tally.count("edges", len(sources))
        return batch


def declared_vertices(sample: Sample, line: Line, count: int) -> int:
    if count > (most := max_declared_vertices()):
        raise sample.file.error(f"{count:,} vertices are declared, but memory holds at most {most:,}", line.start)
    return count
