"""Rows as TSV or CSV. Floats take the fewest digits that read back exactly; a null is an empty cell."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.graph.arrays import from_texts, is_text, text_bytes, text_scalar, to_lists, to_numpy
from bsp.io.writing.objects import OBJECTS, as_objects

# Only what the reader would trim or skip, since it refuses quotes in TSV that it sees no need for.
_BLANK = r"[ \x{A0}]"
_LIKE_A_COMMENT = r"^[#%]([#%\x00-\x20\x{A0}]|$)"
_ODD_ENDS = rf"^\x{{FEFF}}|^{_BLANK}|{_BLANK}$|{_LIKE_A_COMMENT}"
_FORMULA = r"(?s)^=|^[-+@].*[(|!]"


class OutputDialect(NamedTuple):
    separator: str
    needs_quotes: str
    """A pattern for the texts that would not read back as they are."""
    guards_formulas: bool


TSV = OutputDialect("\t", rf'[\t\r\n]|^"|{_ODD_ENDS}', guards_formulas=False)
CSV = OutputDialect(",", rf'[,;"\t\r\n]|{_ODD_ENDS}', guards_formulas=True)


class TextEncoder:
    def __init__(self, dialect: OutputDialect) -> None:
        self._dialect = dialect
        self.guarded = 0
        """How many cells were marked as text, so that a spreadsheet does not run them."""

    def header(self, names: Sequence[str]) -> bytes:
        return (self._dialect.separator.join(self._escaped(from_texts(names)).to_pylist()) + "\n").encode()

    def rows(self, batch: pa.RecordBatch) -> np.ndarray:
        separator = text_scalar(self._dialect.separator)
        pieces: list[Any] = []
        for column in batch.columns:
            pieces += self._cells(column), separator
        pieces[-1] = text_scalar("\n")
        return text_bytes(pc.binary_join_element_wise(*pieces, text_scalar(""), null_handling="replace"))

    def _cells(self, column: pa.Array) -> pa.Array:
        if pa.types.is_large_list(column.type):  # links: each takes a cell of its own
            links, offsets = column.flatten(), to_numpy(column.offsets)  # `values` has those of the unsliced column
            cells = self._escaped(links, also=",") if is_text(links.type) else links.cast(pa.large_string())
            return pc.binary_join(to_lists(cells, offsets - offsets[0]), text_scalar(self._dialect.separator))
        texts = as_texts(column)
        return texts if pa.types.is_primitive(column.type) else self._escaped(texts)

    def _escaped(self, texts: pa.Array, also: str = "") -> pa.Array:
        nothing = text_scalar("")
        if self._dialect.guards_formulas and (formulas := pc.match_substring_regex(texts, _FORMULA)).true_count:
            self.guarded += formulas.true_count
            texts = pc.if_else(formulas, pc.binary_join_element_wise(text_scalar("'"), texts, nothing), texts)
        if (awkward := pc.match_substring_regex(texts, self._dialect.needs_quotes + (also and f"|{also}"))).true_count:
            quote = text_scalar('"')
            quoted = pc.binary_join_element_wise(quote, pc.replace_substring(texts, '"', '""'), quote, nothing)
            texts = pc.if_else(awkward, quoted, texts)
        return texts


def as_texts(column: pa.Array) -> pa.Array:
    """Any column as text: lists of numbers are joined by commas, objects are JSON, and bytes hexadecimal."""
    if column.type == OBJECTS:
        return pa.array([_spell(value) for value in as_objects(column)], pa.large_string())
    if column.type == pa.binary():
        return pa.array([None if cell is None else cell.hex() for cell in column.to_pylist()], pa.large_string())
    if pa.types.is_nested(column.type):
        return pa.array([",".join(map(str, row)) if row else None for row in column.to_pylist()], pa.large_string())
    return column.cast(pa.large_string())


def _spell(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    try:
        return json.dumps(value, ensure_ascii=False, default=lambda item: np.array([*item]).tolist())
    except TypeError:  # keys that JSON lacks
        return repr(value)
