"""The type of an attribute. Documents often declare none, or call everything text, so all of its cells decide."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from bsp.graph.arrays import from_texts, text_lengths, text_scalar, to_arrow
from bsp.graph.columns.casting import first_exact
from bsp.io.reading.values import MISSING


class Spelling(NamedTuple):
    """Cells that all match the pattern, and that Arrow can convert, are of the type."""

    pattern: str
    type: pa.DataType

    def fits(self, cells: pa.Array) -> bool:
        return not _matching(cells, self.pattern).false_count and first_exact(cells, [self.type]) is not None


_INTEGER = r"0|-?[1-9][0-9]*"
_NUMBER = r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
# What a float would alter is a name: `007`, a long row of digits, or a hexadecimal id such as `12e345`.
_MEASURE = (
    r"-?(0|[1-9][0-9]{0,14}|((0|[1-9][0-9]*)\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
    r"|[1-9][0-9]*[eE]([+-][0-9]+|[0-9]{1,2})|(?i:inf|infinity|nan))"
)
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}.*"
_DATE_IN_NANOSECONDS = r"(1[7-9]|2[01])[0-9]{2}-[0-9]{2}-[0-9]{2}.*"

_UNDECLARED = (
    Spelling("(?i:true|false)", pa.bool_()),
    Spelling(_INTEGER, pa.int64()),
    Spelling(_INTEGER, pa.uint64()),
    Spelling(_MEASURE, pa.float64()),
)
_TIMES = tuple(
    Spelling(pattern, pa.timestamp(unit, zone))
    for unit, pattern in (("s", _DATE), ("us", _DATE), ("ns", _DATE_IN_NANOSECONDS))
    for zone in (None, "UTC")
)
_DECLARED = {
    "boolean": Spelling("(?i:true|false)|0|1", pa.bool_()),
    **dict.fromkeys(("int", "integer", "long", "short", "byte"), Spelling("-?[0-9]+", pa.int64())),
    **dict.fromkeys(("float", "double"), Spelling(".*", pa.float64())),
}
ONLY_TEXT = "text"
"""Declares that it holds no numbers or booleans, which another writer's `string` does not promise."""


class Attribute:
    """What is known of one attribute, from its declaration and from the cells that were noted."""

    def __init__(self, declared_type: str, may_be_times: bool) -> None:
        self._spellings = [] if declared_type == ONLY_TEXT else [*_UNDECLARED]
        if may_be_times:
            self._spellings += _TIMES
        if declared_type in _DECLARED:
            self._spellings.insert(0, _DECLARED[declared_type])
        self._is_declared = declared_type in _DECLARED
        self.default = ""
        self._numbers = 0
        self.is_given = False
        """Whether any cell, or the default, is not empty."""
        self.cells = 0
        """How many hold a value."""

    def set_default(self, text: str) -> None:
        self.default = text
        self.note(from_texts([text]))

    def note(self, texts: pa.Array) -> None:
        cells = _values(texts).drop_null()
        self.is_given |= bool(text_lengths(texts).any())
        self.cells += len(cells)
        self._numbers += _matching(cells, _NUMBER).true_count
        self._spellings = [spelling for spelling in self._spellings if spelling.fits(cells)]

    @property
    def is_mostly_numbers(self) -> bool:
        return 2 * self._numbers > self.cells and self._type != pa.bool_()

    def texts(self, given: pa.Array) -> pa.Array:
        """The cells as they are spelled, with the default where none is given. An empty one is null."""
        texts = given.fill_null(text_scalar(self.default))
        return _nulled(texts, to_arrow(text_lengths(texts) == 0))

    def typed(self, given: pa.Array) -> pa.Array:
        texts = self.texts(given)
        return texts if self._type == texts.type else _values(texts).cast(self._type)

    @property
    def _type(self) -> pa.DataType:
        if self._spellings and (self.cells or self._is_declared):
            return self._spellings[0].type
        return pa.large_string()


def _matching(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^({pattern})$")


def _values(texts: pa.Array) -> pa.Array:
    """The cells without blanks around them, and null for the marks of an empty one."""
    cells = pc.ascii_trim_whitespace(texts)
    return _nulled(cells, pc.is_in(cells, value_set=from_texts(["", *MISSING])))


def _nulled(texts: pa.Array, is_empty: pa.Array) -> pa.Array:
    return pc.if_else(is_empty, pa.nulls(len(texts), texts.type), texts) if is_empty.true_count else texts
