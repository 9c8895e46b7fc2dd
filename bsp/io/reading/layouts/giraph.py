"""Giraph's JSON vertices, one to a line: `[id, value, [[target, weight], ...]]`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bsp.graph.arrays import to_arrow
from bsp.graph.batches import Batch, VertexBatch
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.text.dialect import BRACKETS, Dialect
from bsp.io.reading.text.rows import Rows
from bsp.io.reading.text.sample import Sample
from bsp.io.reading.text.tokenizer import QUOTE, Fields, extent
from bsp.io.reading.text.words import byte, signed, unsigned
from bsp.io.reading.traits import Traits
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
        return bool(_OPENING.match(next((line.text for line in sample.lines if not line.is_comment), "")))

    @classmethod
    def of(cls, sample: Sample) -> "Giraph":
        return cls(traits=Traits("Giraph JSON", has_weights=True), dialect=Dialect(BRACKETS, quoting=True))

    def parse(self, rows: Rows, weighted: bool) -> Iterator[Batch]:
        degrees = rows.widths.astype(np.int32) // 2 - 1
        targets = np.empty(degrees.clip(0).sum(), np.uint32)
        if (row := _find_targets(rows.fields, len(degrees), targets)) >= 0:
            raise rows.error(rows.firsts[row], "expected [ID, VALUE, [[TARGET, WEIGHT], ...]]")
        values = rows.decimals(rows.firsts + 1, "value", finite=False)
        yield VertexBatch(rows.ids(rows.firsts), {"value": to_arrow(values)})
        yield rows.edges(rows.firsts[degrees > 0], targets, targets + 1 if weighted else None, degrees[degrees > 0])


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
