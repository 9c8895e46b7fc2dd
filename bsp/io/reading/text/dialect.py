"""How lines are cut into fields."""

import csv
from enum import IntEnum
from typing import NamedTuple

BLANKS, BRACKETS = " ", "[],"
BLANK_CHARACTERS = " \t\N{NO-BREAK SPACE}"
_NAMES = {"\t": "tab", ";": "semicolon", ",": "comma", BLANKS: "blank"}


class Quotes(IntEnum):
    """Which quotes count. One that could also be part of an id is refused: around a field that needs none, around a
    line end, and after a backslash. From `WHERE_NEEDED` on, each level allows one more of these.

    `IN_A_TABLE` stands apart: it is `WHERE_NEEDED` with line ends, for rows of one width. Two such rows that stray
    quotes have joined are too wide, and are refused for that.
    """

    NEVER, WHERE_NEEDED, WITHIN_A_LINE, IN_A_TABLE, AS_IN_CSV, ALWAYS = range(6)


class Dialect(NamedTuple):
    separator: str = BLANKS
    """A tab, a semicolon, a comma, `BLANKS` or `BRACKETS`."""
    quotes: Quotes = Quotes.NEVER
    lists_from: int | None = None
    """From this field on, a comma also separates, unless a blank follows it."""

    @property
    def collapses(self) -> bool:
        """Whether a run of separators and blanks counts as one, so that no field is empty."""
        return self.separator in (BLANKS, BRACKETS)

    @property
    def decimal_commas(self) -> bool:
        return self.separator == ";"

    def describe(self) -> str:
        return f"{_NAMES[self.separator]} separated"

    def split(self, line: str) -> list[str]:
        """A sampled line's fields, for guessing. Lists are not cut, and empty fields at the end are kept."""
        if self.collapses:
            line = line.replace("\t", " ").replace("\N{NO-BREAK SPACE}", " ").strip(" ")
        fields = line.split(self.separator)
        if self.quotes and '"' in line:
            line = line.replace("\r", " ").replace("\n", " ")
            (fields,) = csv.reader([line], delimiter=self.separator[-1], skipinitialspace=True)
        return [field.strip(BLANK_CHARACTERS) for field in fields if field or not self.collapses]
