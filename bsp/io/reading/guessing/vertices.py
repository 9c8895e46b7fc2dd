"""The layout of a table of vertices in text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from bsp.io.reading.columns import RANKED_HEADER, folded, id_column, value_columns
from bsp.io.reading.guessing.headers import HeaderRule, Row, count_above_numbers, rows_of
from bsp.io.reading.guessing.separators import guess_dialect
from bsp.io.reading.guessing.spelling import is_integer, is_number
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.layouts.vertices import ValueColumn, ValueType, VertexTable
from bsp.io.reading.messages import listing, quote
from bsp.io.reading.options import Options
from bsp.io.reading.text.dialect import BLANKS, Dialect
from bsp.io.reading.text.sample import Sample
from bsp.io.reading.traits import Traits

_INT64 = re.compile(r"0|-?[1-9][0-9]{0,18}")
_ZERO_PADDED = re.compile(r"[+-]?0[0-9]")
_POINT_ZERO = re.compile(r"-?[0-9]+\.0+")
_NOT_FINITE = ("inf", "-inf", "infinity", "-infinity", "nan")


@dataclass(frozen=True)
class _VertexTables:
    first: VertexTable
    rule: HeaderRule

    def __call__(self, sample: Sample) -> Layout:
        head = self.rule.find(sample)
        if head.names and head.names != self.rule.usual:
            raise sample.file.error(f"has the header {listing(head.names)}, unlike the first file")
        return replace(self.first, start=sample.start_of(head.body))


class IdHints(NamedTuple):
    """What the graph's own file says about ids."""

    may_hold_blanks: bool = True
    may_end_in_point_zero: bool = True

    @classmethod
    def of(cls, sample: Sample, dialect: Dialect) -> "IdHints":
        return cls(not dialect.collapses, bool(re.search(rb"[0-9]\.0", sample.data)))


def guess_vertex_table(samples: Sequence[Sample], hints: IdHints) -> Callable[[Sample], Layout]:
    dialect = _dialect(samples, hints.may_hold_blanks)
    leading = rows_of(samples[0], dialect)
    numeric = count_above_numbers(leading, dialect) is not None
    rule = HeaderRule(dialect, None, _has_id_among_others, numeric, usual=_first_row_as_names(leading, dialect))
    names = rule.find(samples[0]).names
    rule = replace(rule, usual=names)
    heads = [rule.find(sample) for sample in samples]
    rows = [
        row.fields
        for sample, head in zip(samples, heads, strict=True)
        for row in rows_of(sample, dialect)
        if row.line >= head.body
    ]
    width = max(map(len, rows), default=1)
    if id_column(names) is None and len(names) < width:
        names = ()
    names = names or ("id", *(f"value{position if position > 1 else ''}" for position in range(1, width)))
    values = tuple(
        ValueColumn(name, at, _type_of(name, [row[at] for row in rows if len(row) > at and row[at]], dialect))
        for name, at in value_columns(names).items()
    )
    table = VertexTable(
        traits=Traits(f"vertex table, {dialect.describe()}"),
        dialect=dialect,
        id_column=id_column(names) or 0,
        values=values,
        width=None if folded(names) == RANKED_HEADER else len(names),
    )
    _refuse_spreadsheet_ids(samples[0], ["".join(row[table.id_column :][:1]) for row in rows], hints)
    return _VertexTables(table, rule)


def _refuse_spreadsheet_ids(sample: Sample, ids: list[str], hints: IdHints) -> None:
    """What a spreadsheet does to a column of integers would add vertices without a word."""
    if ids and not hints.may_end_in_point_zero and all(map(_POINT_ZERO.fullmatch, ids)):
        raise sample.file.error(f"has ids such as {quote(ids[0])}, unlike the graph; write them as whole numbers")
    if len(ids) > 1 and ids[-1].lower() in ("total", "grand total", "sum") and all(map(is_integer, ids[:-1])):
        raise sample.file.error(f"ends in a row for {quote(ids[-1])}, which would be a vertex; remove that row")


def _has_id_among_others(names: Sequence[str]) -> bool:
    return len(names) > 1 and "id" in folded(names)


def _dialect(samples: Sequence[Sample], ids_hold_blanks: bool) -> Dialect:
    first = next((line.text for line in samples[0].lines if not line.is_comment), "")
    if headed := re.match(r'(?i)"?id"?([\t,;]|$)', first):
        return Dialect(headed[1] or "\t", quoting=True)
    dialect = guess_dialect(samples, Options(format="edges"))
    if dialect.separator == BLANKS and ids_hold_blanks:
        rows = rows_of(samples[0], dialect)[-100:]
        if not any(all(is_number(row.fields[at]) for row in rows) for at in (0, -1)):
            return Dialect("\t", quoting=True)
    return dialect


def _first_row_as_names(rows: list[Row], dialect: Dialect) -> tuple[str, ...]:
    """The first row, if it names the ids, or is all words and stands over a column of numbers."""
    first, *others = [row.fields for row in rows] or [[]]
    number = partial(is_number, decimal_commas=dialect.decimal_commas)
    over_numbers = any(all(len(row) > at and number(row[at]) for row in others) for at in range(1, len(first)))
    is_header = id_column(first) is not None or (others and over_numbers and not any(map(number, first)))
    return tuple(first) if is_header else ()


def _type_of(name: str, cells: list[str], dialect: Dialect) -> ValueType:
    if name != "rank" and cells and all(_INT64.fullmatch(cell) and abs(int(cell)) < 2**63 for cell in cells):
        return "integer"
    # Numbers that a float would alter, such as `007`, are names.
    measures = all(
        cell.lower() in _NOT_FINITE or (is_number(cell, dialect.decimal_commas) and not _ZERO_PADDED.match(cell))
        for cell in cells
    )
    return "decimal" if name == "rank" or (measures and not all(map(is_integer, cells))) else "text"
