"""Where a file's rows begin, and what its header calls the columns."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from bsp.io.reading.columns import folded
from bsp.io.reading.guessing.spelling import is_decimal, is_integer, is_number, is_numbers
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.text.dialect import BLANK_CHARACTERS, Dialect
from bsp.io.reading.text.sample import HEAD_LINES, Sample
from bsp.messages import listing

_NAME = re.compile(r"[^\W\d][\w .()#-]{0,39}")
_DIGITS = re.compile(r"[0-9]+")
_TIME = re.compile(r"(?i)\b(unix|time|date)")
_CELL_ERRORS = "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!"
_SAY_WHICH = "say which with --header or --no-header"


class SampleRow(NamedTuple):
    line: int
    """Its index in the sample."""
    fields: list[str]
    width: int
    """The number of fields, counting the empty ones at the end."""


class Head(NamedTuple):
    names: tuple[str, ...]
    """The header's fields; none if there is no header."""
    body: int
    """The index in the sample of the first line after the titles and the header."""


def trimmed(fields: list[str]) -> list[str]:
    """Takes the empty fields off the end."""
    while fields and not fields[-1]:
        fields.pop()
    return fields


def rows_of(sample: Sample, dialect: Dialect, limit: int | None = None) -> list[SampleRow]:
    lines = itertools.islice(((i, line) for i, line in enumerate(sample.lines) if not line.is_comment), limit)
    padded = ((i, dialect.split(line.text)) for i, line in lines)
    return [SampleRow(i, cells, width) for i, cells in padded if (width := len(cells)) and trimmed(cells)]


@dataclass(frozen=True)
class HeaderRule:
    """Finds the header in any file of an input, from so few lines that the driver and every peer agree."""

    dialect: Dialect
    stated: bool | None
    """`--header` or `--no-header`."""
    is_known: Callable[[Sequence[str]], bool]
    usual: tuple[str, ...] = ()
    """The first file's header."""
    numeric: bool = False
    """Whether the input's rows have integer ids or a column of numbers, which sets a header apart."""

    def fitted(self, samples: Sequence[Sample]) -> tuple["HeaderRule", list[SampleRow]]:
        """The rule for this input, and the sampled rows below each file's header."""
        sampled = [rows_of(sample, self.dialect) for sample in samples]
        rule = replace(self, numeric=count_above_numbers(sampled[0], self.dialect) is not None)
        rule = replace(rule, usual=rule.find(samples[0]).names)
        bodies = [rule.find(sample).body for sample in samples]
        return rule, [row for body, rows in zip(bodies, sampled, strict=True) for row in rows if row.line >= body]

    def find(self, sample: Sample) -> Head:
        rows = rows_of(sample, self.dialect, HEAD_LINES)
        if not rows:
            return Head((), len(sample.lines))
        if self.stated is not False and (head := self._known(sample, rows) or self._commented(sample, rows[0])):
            return head
        if self.numeric and (head := self._above_numbers(sample, rows)):
            return head
        if not self.stated:
            return Head((), self._below_title(sample, rows).line)
        row = next((row for row in rows[:-1] if not self._is_title(sample, row, rows[-1])), rows[0])
        return Head(tuple(row.fields), row.line + 1)

    def under_the_usual(self, first: Layout, sample: Sample) -> Layout:
        """The first file's layout for another, which must have the same header or none."""
        if (head := self.find(sample)).names not in ((), self.usual):
            raise sample.file.error(f"has the header {listing(head.names)}, unlike the first file")
        return replace(first, start=sample.start_of(head.body))

    def _known(self, sample: Sample, rows: list[SampleRow]) -> Head | None:
        for at, row in (pair for pair in enumerate(rows) if self.stated or not "".join(pair[1].fields).isdecimal()):
            names = (row.fields[0].lstrip("#%").strip(), *row.fields[1:])
            if self.is_known(names) or folded(names) == folded(self.usual):
                if self.stated or all(self._is_title(sample, above, row) for above in _past_gap(sample, rows[:at])):
                    return Head(names, row.line + 1)
                problem = f"{listing(names)} may be a header below a title, or a row like those above; {_SAY_WHICH}"
                raise sample.file.error(problem, sample.lines[row.line].start)
        return None

    def _commented(self, sample: Sample, first: SampleRow) -> Head | None:
        if first.line and sample.lines[first.line - 1].is_comment:
            comment = sample.lines[first.line - 1].text.lstrip("#%" + BLANK_CHARACTERS)
            for dialect in self.dialect, Dialect():
                names = trimmed(dialect.split(comment))
                is_header = self.is_known(names) or (self.stated and self._has_number(first))
                if len(names) == first.width and (is_header or _TIME.search(" ".join(names[2:]))):
                    return Head(tuple(names), first.line)
        return None

    def _above_numbers(self, sample: Sample, rows: list[SampleRow]) -> Head | None:
        """Leading lines without a number, in whatever language."""
        if not (count := count_above_numbers(rows, self.dialect)):
            return None
        leading, body = rows[:count], rows[count:]
        if integers := _has_integer_ids(body[0].fields):
            leading = [row for row in leading if not _is_marked(sample.lines[row.line].text)]
        if not leading or self.stated is False:
            return Head((), (leading or body)[0].line)
        if not self.stated:
            attached = _past_gap(sample, leading)
            are_titles = all(self._is_title(sample, row, body[0]) for row in attached[:-1])
            if not are_titles or any(map(self._has_number, attached)):
                return None
            if not integers and attached and (len(attached[-1].fields) < 3 or _recurs(attached[-1].fields[:2], body)):
                return None
        return Head(tuple(leading[-1].fields), body[0].line)

    def _below_title(self, sample: Sample, rows: list[SampleRow]) -> SampleRow:
        """The first row of a table without a header, past Excel's `sep=;` or lines of prose and a gap."""
        count = next((at for at, row in enumerate(rows) if len(row.fields) > 1), 0)
        titles, body = [row.fields[0] for row in rows[:count]], rows[count:]
        if len(rows) > 1 and sample.lines[rows[0].line].text == f"sep={self.dialect.separator}":
            return rows[1]
        is_prose = titles and " " in titles[0] and sample.is_followed_by_gap(rows[count - 1].line)
        is_table = all(row.width == body[0].width for row in body)
        return body[0] if is_prose and is_table and not _recurs(titles, body) else rows[0]

    def _is_title(self, sample: Sample, row: SampleRow, below: SampleRow) -> bool:
        """Whether a leading line is set apart from the table: by a mark, a gap or its width."""
        text = sample.lines[row.line].text
        if _is_marked(text) or sample.is_followed_by_gap(row.line) or len(row.fields) < min(2, len(below.fields)):
            return True
        return row.width != below.width and not is_numbers(text)

    def _has_number(self, row: SampleRow) -> bool:
        return any(is_number(field, self.dialect.decimal_commas) for field in row.fields)


def count_above_numbers(rows: Sequence[SampleRow], dialect: Dialect) -> int | None:
    """How many rows stand above those that all have integer ids, or a rank, or a weight; None if none do."""
    commas = dialect.decimal_commas
    for fits in (
        _has_integer_ids,
        lambda fields: len(fields) > 1 and is_decimal(fields[1], commas),
        lambda fields: len(fields) > 2 and is_number(fields[2], commas),
        lambda fields: len(fields) > 1 and is_decimal(fields[-1], commas),
    ):
        count = next((i for i, row in enumerate(rows[:HEAD_LINES]) if fits(row.fields)), None)
        if count is not None and all(fits(row.fields) for row in rows[count:]):
            return count
    return None


def refuse_possible_header(sample: Sample, rows: Sequence[SampleRow]) -> None:
    """Refuse a first row that could name the columns, if no later row uses its fields as ids."""
    first = rows[0].fields
    others = [row for row in rows if row.fields != first]
    if len(first) < 2 or not others:
        return
    above_integers = all(_has_integer_ids(row.fields) for row in others[HEAD_LINES:] or others[-1:])
    is_table = all(row.width == rows[0].width for row in others)
    are_words = all(_NAME.fullmatch(name) and (is_table or len(name) > 1) for name in first if name)
    if (are_words or (above_integers and not is_integer(first[0]))) and not _recurs(first, others):
        problem = f"{listing(first)} may be a header or a row of the graph; {_SAY_WHICH}"
        raise sample.file.error(problem, sample.lines[rows[0].line].start)


def _recurs(names: Sequence[str], rows: Sequence[SampleRow]) -> bool:
    """Whether the rows use one of the names as an id, or ids that differ only in digits, as `u5` does from `u17`."""
    ids = {id for row in rows for field in row.fields for id in (field, *field.split(","))} - {""}
    patterns = {_DIGITS.sub("0", name) for name in names if _DIGITS.search(name) and not is_integer(name)}
    return not ids.isdisjoint(names) or (bool(patterns) and any(_DIGITS.sub("0", id) in patterns for id in ids))


def _past_gap(sample: Sample, rows: list[SampleRow]) -> list[SampleRow]:
    """The last rows, which no empty row parts from what follows them."""
    gaps = [at + 1 for at, row in enumerate(rows) if sample.is_followed_by_gap(row.line)]
    return rows[max(gaps, default=0) :]


def _is_marked(line: str) -> bool:
    """Whether it starts as a comment does. A spreadsheet's failed formula is a cell, in a row that must not be lost."""
    return line[0] in "#%" and not line.startswith(_CELL_ERRORS)


def _has_integer_ids(fields: list[str]) -> bool:
    return bool(is_integer(fields[0])) and (len(fields) < 2 or fields[1].isdecimal() or is_numbers(fields[1]))
