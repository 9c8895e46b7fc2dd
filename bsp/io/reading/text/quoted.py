"""Quoted CSV, by Arrow's reader.

Arrow does not say which fields were quoted, and drops a quote that stands where RFC 4180 allows none. So it gets the
blocks that follow that standard. One with comments, padding, short rows or stray quotes is left to the tokenizer.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from bsp.graph.arrays import from_texts, text_bytes, text_lengths, to_arrow
from bsp.io.reading.cells import ArrowCells, Context
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.text.rows import Table, TextRows

_QUOTE, _BACKSLASH = b'"\\'
_UNUSUAL_FIRST, _UNUSUAL_LAST = (np.isin(np.arange(256), list(marks)) for marks in (b" \t\xc2#%\xef", b" \t\xa0"))


class QuotedRows(Table):
    def __init__(self, columns: list[pa.Array], context: Context, tokenized: Callable[[], TextRows]) -> None:
        self._columns, self._context, self._tokenized = columns, context, tokenized
        self.widths = np.zeros(len(columns[0]), np.uint32)
        for position, column in enumerate(columns):
            self.widths[text_lengths(column) > 0] = position + 1

    def column(self, position: int) -> ArrowCells:
        is_absent = position >= len(self._columns)
        array = from_texts([""]).take(to_arrow(0 * self.widths)) if is_absent else self._columns[position]
        return ArrowCells(self._context, array, lambda row: self._tokenized().column(0).position(row), is_spelled=True)


def read_quoted(
    data: np.ndarray, layout: Layout, context: Context, tokenized: Callable[[], TextRows]
) -> QuotedRows | None:
    """The rows of `data`, which ends in a line end. `tokenized` is called only to find the line of a fault."""
    from pyarrow import csv

    separator, names = layout.dialect.separator, list(map(str, range(layout.csv_width)))
    quotes, may_adjoin = np.flatnonzero(data == _QUOTE), np.isin(np.arange(256), list(f'{separator}\r\n"'.encode()))
    opening, closing = quotes[::2], quotes[1::2]
    if len(opening) != len(closing) or not may_adjoin[data[opening - 1]].all():
        return None
    if not may_adjoin[data[closing + 1]].all() or (data[closing - 1] == _BACKSLASH).any() or not data.all():
        return None
    try:
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    rows = QuotedRows(columns := [column.chunk(0) for column in table.columns], context, tokenized)
    return rows if rows.widths.all() and all(map(_is_bare, columns)) else None


def _is_bare(column: pa.Array) -> bool:
    """Whether no cell starts or ends in a way that counts only inside quotes."""
    data, lengths = text_bytes(column), text_lengths(column)
    ends = np.cumsum(lengths := lengths[lengths > 0])
    return not (_UNUSUAL_FIRST[data[ends - lengths]].any() or _UNUSUAL_LAST[data[ends - 1]].any())
