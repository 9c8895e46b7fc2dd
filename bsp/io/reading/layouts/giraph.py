"""Giraph's JSON vertices, one to a line: `[id, value, [[target, weight], ...]]`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bsp.graph.arrays import to_arrow
from bsp.graph.building.batches import Batch, Traits, VertexBatch
from bsp.io.reading.cells import edges
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.options import Options
from bsp.io.reading.text.dialect import BRACKETS, Dialect, Quotes
from bsp.io.reading.text.rows import TextRows
from bsp.io.reading.text.sample import Sample
from bsp.io.reading.text.tokenizer import QUOTE, Fields, extent
from bsp.io.reading.text.words import byte, signed, unsigned
from bsp.jit import kernel
from bsp.jit.primitives import unowned

_OPENING = re.compile(r'\s*\[\s*("[^"]*"|[^\s,\[\]"]+)\s*,[^,\[\]]+,\s*\[')
_SPACE, _LF, _CR = b" \n\r"

# The punctuation that follows each field, packed into an integer.
_NEXT, _OPEN_EDGES, _NO_EDGES, _NEXT_EDGE, _CLOSE_EDGES = (
    int.from_bytes(marks) for marks in (b",", b",[[", b",[]]", b"],[", b"]]]")
)


@dataclass(frozen=True, kw_only=True)
class Giraph(Layout):
    @staticmethod
    def recognises(sample: Sample) -> bool:
        return bool(_OPENING.match("".join(line.text for line in sample.rows[:1])))

    @classmethod
    def of(cls, sample: Sample, options: Options) -> "Giraph":
        return cls(traits=Traits("Giraph JSON", has_weights=True), dialect=Dialect(BRACKETS, Quotes.WITHIN_A_LINE))

    def parse(self, rows: TextRows, weighted: bool) -> Iterator[Batch]:
        degrees = rows.widths.astype(np.int32) // 2 - 1
        targets = np.empty(degrees.clip(0).sum(), np.uint32)
        if (row := _find_targets(rows.fields, len(degrees), targets)) >= 0:
            raise rows.column(0).error(row, "expected [ID, VALUE, [[TARGET, WEIGHT], ...]]")
        yield VertexBatch(rows.column(0).ids(), {"value": to_arrow(rows.column(1).numbers("value", finite=False))})
        weights = rows.pick(targets + 1) if weighted else None
        yield edges(rows.column(0)[degrees > 0], rows.pick(targets), weights, degrees[degrees > 0])


@kernel
def _find_targets(fields: Fields, rows: int, targets: np.ndarray) -> int:
    """List the target fields while checking the brackets, which the tokenizer skips. Returns a bad row, or -1."""
    fields = unowned(fields)
    count = 0
    for row in range(rows):
        first, stop = signed(fields.bounds[row]), signed(fields.bounds[row + 1])
        if (stop - first) % 2 or _marks_after(fields, first, stop) != _NEXT:
            return row
        if _marks_after(fields, first + 1, stop) != (_OPEN_EDGES if stop > first + 2 else _NO_EDGES):
            return row
        for target in range(first + 2, stop, 2):
            closing = _NEXT_EDGE if target + 2 < stop else _CLOSE_EDGES
            if _marks_after(fields, target, stop) != _NEXT or _marks_after(fields, target + 1, stop) != closing:
                return row
            targets[unsigned(count)] = target
            count += 1
    return -1


def _marks_after(fields: Fields, field: int, stop: int) -> int:
    at = extent(fields, unsigned(field))[1]
    limit = extent(fields, unsigned(field + 1))[0] if field + 1 < stop else len(fields.data)
    marks = 0
    while at < limit and byte(fields.data, at) != _LF and byte(fields.data, at) != _CR:
        mark = byte(fields.data, at)
        if _SPACE < mark < 128 and mark != QUOTE:
            marks = marks << 8 | mark
        at += 1
    return marks
