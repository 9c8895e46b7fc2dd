"""How lines are cut into fields."""

from typing import NamedTuple

BLANKS = " "
BRACKETS = "[],"
SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", ",": "comma", BLANKS: "blank"}


class Dialect(NamedTuple):
    separator: str = BLANKS
    """A tab, a semicolon, a comma, `BLANKS` or `BRACKETS`."""
    quoting: bool = False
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
        return f"{SEPARATOR_NAMES[self.separator]} separated"
