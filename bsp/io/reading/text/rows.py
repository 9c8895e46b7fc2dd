"""A block of rows, from which layouts take cells. It is valid until the next is read; what it gives out is a copy."""

import copy
import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from bsp.graph.arrays import to_numpy, to_strings
from bsp.io.reading.cells import DIGITS, Cells, Context
from bsp.io.reading.tally import INTEGER_ROWS, ODD_ID, TEXT_ROWS
from bsp.io.reading.text.gathering import find_runs, gather_int32, gather_text, match_text, read_short_decimals
from bsp.io.reading.text.tokenizer import Fields
from bsp.io.reading.text.words import NOT_INTEGER
from bsp.messages import counted

_STRAY = r"^([#%(]|-?[0-9.]+e\+[0-9]+$|-?[0-9]+\.0+$|[0-9]+([, ]+[0-9]+)+,?$|(NA|NaN|NULL|\\N)$)"
"""What programs leave among integers: comments, footers, floats, lists and marks for a missing value."""
_NOT_A_NAME = re.compile(f"{DIGITS}|{_STRAY}")
_GLANCE = 8


class TextRows:
    """What the tokenizer made of a block. Any of its fields can be picked, by an array of their indices."""

    def __init__(self, fields: Fields, count: int, offset: int, context: Context) -> None:
        self.fields, self.offset, self.context = fields, offset, context
        self.firsts = fields.bounds[:count]
        """Each row's first field."""
        self.widths = fields.bounds[1 : count + 1] - self.firsts
        """Each row's number of fields, less the empty ones at its end."""
        self._spare = fields.bounds[count]
        fields.starts[self._spare], fields.ends[self._spare], fields.integers[self._spare] = 0, 0, NOT_INTEGER

    def column(self, position: int) -> "Picked":
        """A cell from each row, which is empty if the row is too short."""
        picks = self.firsts + position if position else self.firsts
        if position and self.widths.min() <= position:
            picks[self.widths <= position] = self._spare
        return Picked(self, picks, by_row=True)

    def only(self, chosen: np.ndarray) -> "TextRows":
        """Some of the rows, to be read by column."""
        some = copy.copy(self)
        some.firsts, some.widths = self.firsts[chosen], self.widths[chosen]
        return some

    def pick(self, fields: np.ndarray) -> "Picked":
        return Picked(self, fields)

    def require_widths(self, least: int, most: int | None, expected: str, among: np.ndarray | bool = True) -> None:
        widths = self.widths
        if widths.min() >= least and widths.max() <= (most or np.inf):
            return
        if (is_wrong := ((widths < least) | (widths > (most or widths))) & among).any():
            row = int(is_wrong.argmax())
            raise self.column(0).error(row, f"the row has {counted(int(widths[row]), 'field')}; expected {expected}")

    def tally_ids(self, are_integers: bool, *ids: "Picked") -> None:
        """Count the rows whose ids are all integers, and those with a name, to find stray text among integers."""
        tally, count = self.context.tally, len(self.widths)
        if are_integers:
            return tally.count(INTEGER_ROWS, count)
        for cells in ids:
            glance = cells[np.arange(min(len(cells), _GLANCE))].texts().to_pylist() if len(cells) == count else []
            if len(glance) > 1 and not any(map(_NOT_A_NAME.match, glance)):
                cells.note(ODD_ID, np.ones(1, bool))
                return tally.count(TEXT_ROWS, count)
        import pyarrow.compute as pc

        odd, strays = np.zeros((2, count), bool)
        masks = [~to_numpy(pc.match_substring_regex(cells.strings(), DIGITS)) for cells in ids]
        for cells, mask in zip(ids, masks, strict=True):
            odd[cells.rows()[mask]] = True
            strays[cells.rows()[to_numpy(pc.match_substring_regex(cells.strings(), _STRAY))]] = True
        for cells, mask in zip(ids, masks, strict=True):
            cells.note(ODD_ID, mask & (cells.rows() == odd.argmax()))
        tally.count(INTEGER_ROWS, count - int(odd.sum()))
        tally.count(TEXT_ROWS, int((odd & ~strays).sum()))


@dataclass(eq=False)
class Picked(Cells):
    block: TextRows
    picks: np.ndarray
    by_row: bool = False
    """Whether there is one for each row. An absent cell has no place of its own."""

    def __post_init__(self) -> None:
        self.context, self._fields = self.block.context, self.block.fields

    def __len__(self) -> int:
        return len(self.picks)

    def __getitem__(self, indices: np.ndarray) -> Self:
        return type(self)(self.block, self.picks[indices])

    def position(self, index: int) -> int:
        return self.block.offset + int(self._fields.starts[(self.block.firsts if self.by_row else self.picks)[index]])

    def rows(self) -> np.ndarray:
        return np.searchsorted(self.block.firsts, self.picks, "right") - 1

    def lengths(self) -> np.ndarray:
        return self._fields.ends.take(self.picks) - self._fields.starts.take(self.picks)

    def equal(self, text: str) -> np.ndarray:
        matches = np.empty(len(self), bool)
        match_text(self._fields, self.picks, np.frombuffer(text.encode(), np.uint8), matches)
        return matches

    def integers(self) -> np.ndarray | None:
        narrow = np.empty(len(self), np.int32)
        if gather_int32(self._fields.integers, self.picks, narrow):
            return narrow
        wide = self._fields.integers.take(self.picks)
        return None if wide.min() == NOT_INTEGER else wide

    def floats(self) -> np.ndarray:
        values = np.empty(len(self))
        read_short_decimals(self._fields, self.picks, not self.context.decimal_commas, values)
        return values

    def strings(self) -> pa.Array:
        offsets, data = np.empty(len(self) + 1, np.int32), np.empty_like(self._fields.data)
        gather_text(self._fields, self.picks, offsets, data)
        return to_strings(offsets, data[: offsets[-1]])

    def runs(self) -> tuple[Self, np.ndarray | None]:
        heads, lengths = np.empty(len(self), np.uint32), np.empty(len(self), np.int32)
        if len(self) and 2 * (count := find_runs(self._fields, self.picks, heads, lengths)) < len(self):
            return type(self)(self.block, heads[:count]), lengths[:count].copy()
        return self, None
