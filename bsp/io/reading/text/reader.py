"""A share of a text file, read in its layout."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from bsp.graph.batches import Batch, VertexBatch
from bsp.io.reading.files import InputFile
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.shares import Span
from bsp.io.reading.tally import Tally
from bsp.io.reading.text.blocks import read_rows, row_start
from bsp.io.reading.text.sample import HEAD_LINES, Sample, take_sample
from bsp.io.reading.traits import Traits

_VERTICES_PER_BATCH = 1 << 21


@dataclass(frozen=True)
class TextReader:
    layout_of: Callable[[Sample], Layout]
    """Applies the driver's decision to one file, each of which has its own header."""
    traits: Traits

    def read(self, file: InputFile, span: Span, weighted: bool, tally: Tally) -> Iterator[Batch]:
        sample = take_sample(file, HEAD_LINES)
        if not sample.lines:
            return
        layout = self.layout_of(sample)
        self.traits.require_of(file, layout.traits, weighted)
        tally.declared = layout.declared
        # Where quotes are common, a peer that starts in the middle cannot tell which line ends are inside them.
        if file.is_seekable and not (layout.dialect.quoting and b'"' in sample.data):
            start, stop = (max(row_start(file, offset, layout.dialect), layout.start) for offset in span)
            blocks = read_rows(file, start, stop, layout.dialect, tally)
        elif file.size // 2 in span:
            blocks = read_rows(file, layout.start, None, layout.dialect, tally)
        else:
            blocks = iter(())
        yield from _numbered_vertices(*(1 + layout.numbered * offset // file.size for offset in span))
        for rows in blocks:
            yield from layout.parse(rows, weighted)


def _numbered_vertices(start: int, stop: int) -> Iterator[VertexBatch]:
    for first in range(start, stop, _VERTICES_PER_BATCH):
        width = np.int32 if stop < 2**31 else np.int64
        yield VertexBatch(np.arange(first, min(first + _VERTICES_PER_BATCH, stop), dtype=width), {})
