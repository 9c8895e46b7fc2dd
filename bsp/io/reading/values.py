"""Columns of values in text. A column's type is chosen from the sample, so that every share reads it alike."""

import re
from collections.abc import Sequence
from decimal import Decimal
from operator import methodcaller
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.graph.arrays import from_texts, scattered, to_arrow, to_numpy
from bsp.graph.columns.casting import EXACT_IN_A_FLOAT, first_exact
from bsp.io.reading.cells import first_failure
from bsp.io.reading.guessing.spelling import is_integer, is_number
from bsp.io.reading.text.rows import Picked
from bsp.messages import printable

ValueType = Literal["integer", "decimal", "text", "boolean", "time", "zoned time"]

MISSING = "NA", "N/A", "#N/A", "NULL", "null", "None", "\\N"
"""How R, spreadsheets and databases write an empty cell."""
_INT64 = re.compile(r"0|-?[1-9][0-9]{0,18}")
_ZERO_PADDED = re.compile(r"[+-]?0[0-9]")
_NOT_FINITE = ("inf", "-inf", "infinity", "-infinity", "nan")
_TIME = r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,9})?)?)?"
_NANOSECONDS = re.compile(r"\.[0-9]{7}")
_SPELLINGS: dict[ValueType, re.Pattern[str]] = {
    "boolean": re.compile("(?i)true|false"),
    "time": re.compile(_TIME),
    "zoned time": re.compile(_TIME + r"(Z|[+-][0-9]{2}(:?[0-9]{2})?)"),
}


class ValueColumn(NamedTuple):
    name: str
    position: int
    type: ValueType
    missing: tuple[str, ...] = ()
    """Spellings of an empty cell."""

    @classmethod
    def of_vertices(cls, name: str, position: int, rows: Sequence[list[str]], decimal_commas: bool) -> "ValueColumn":
        return cls(name, position, _type_of(_sampled(rows, position), decimal_commas))

    @classmethod
    def of_edges(cls, name: str, position: int, rows: Sequence[list[str]], decimal_commas: bool) -> "ValueColumn":
        """Edge columns may also hold booleans and timestamps."""
        cells = [cell for cell in _sampled(rows, position) if cell not in MISSING]
        spelled = (kind for kind, form in _SPELLINGS.items() if cells and all(map(form.fullmatch, cells)))
        kind = next(spelled, None) or _type_of(cells, decimal_commas)
        return cls(name, position, kind, () if kind == "text" else MISSING)

    def read(self, cells: Picked) -> pa.Array:
        """An empty or absent cell is null. Where integers turn to decimals, the builder widens the other batches."""
        lengths = cells.lengths()
        present = lengths > 0
        if (values := cells.integers() if self.type == "integer" and present.all() else None) is not None:
            return to_arrow(values.astype(np.int64))
        if self.missing and (self.type not in ("integer", "decimal") or np.isnan(cells.floats()).any()):
            import pyarrow.compute as pc

            short = np.flatnonzero(lengths <= max(map(len, self.missing)))
            present[short] &= ~to_numpy(pc.is_in(cells[short].strings(), value_set=from_texts(self.missing)))
        return scattered(self._converted(cells if present.all() else cells[np.flatnonzero(present)]), present)

    def _converted(self, cells: Picked) -> pa.Array:
        if self.type == "text":
            return cells.texts()
        if self.type in _SPELLINGS:
            return self._parsed(cells)
        values = cells.integers() if self.type == "integer" else None
        return to_arrow(self._floats(cells) if values is None else values.astype(np.int64))

    def _floats(self, cells: Picked) -> np.ndarray:
        values = cells.numbers(printable(self.name), finite=False)
        doubtful = np.abs(values) >= EXACT_IN_A_FLOAT
        if self.type == "integer":
            import pyarrow.compute as pc

            doubtful |= to_numpy(pc.match_substring_regex(cells.strings(), f"^{_ZERO_PADDED.pattern}"))
        if not doubtful.any():
            return values
        suspects = cells[np.flatnonzero(doubtful)]
        altered = np.array([_is_altered_by_a_float(cell) for cell in suspects.texts().to_pylist()], bool)
        advice = "move this row to the top, which makes the column text"
        suspects.refuse(altered, f"the {printable(self.name)} {{}} would be altered as a float; {advice}")
        return values

    def _parsed(self, cells: Picked) -> pa.Array:
        """Times take the coarsest unit that holds them, which has the widest range and the shortest spelling."""
        texts, zone = cells.texts(), "UTC" if self.type == "zoned time" else None
        kinds = [pa.bool_()] if self.type == "boolean" else [pa.timestamp(unit, zone) for unit in ("s", "us", "ns")]
        if (values := first_exact(texts, kinds)) is not None:
            return values
        faulty = max(first_failure(texts, methodcaller("cast", kind)) or 0 for kind in kinds)
        problem = f"the {printable(self.name)} {{}} is not a {self.type}, unlike the first rows'"
        if self.type != "boolean" and _NANOSECONDS.search(" ".join(texts.to_pylist())):
            problem += ", or the column has both nanoseconds and years outside 1677 to 2262"
        raise cells.error(faulty, problem)


def _sampled(rows: Sequence[list[str]], position: int) -> list[str]:
    return [cell for row in rows for cell in row[position : position + 1] if cell]


def _type_of(cells: list[str], decimal_commas: bool) -> ValueType:
    if cells and all(_INT64.fullmatch(cell) and abs(int(cell)) < 2**63 for cell in cells):
        return "integer"
    measures = all(
        cell.lower() in _NOT_FINITE or (is_number(cell, decimal_commas) and not _is_altered_by_a_float(cell))
        for cell in cells
    )
    return "decimal" if measures and not all(map(is_integer, cells)) else "text"


def _is_altered_by_a_float(cell: str) -> bool:
    """Such a number is a name: `007`, or an integer whose last digits a float does not keep."""
    return bool(_ZERO_PADDED.match(cell) or (is_integer(cell) and Decimal(cell) != Decimal(float(cell))))
