"""A block's rows, and the ids and numbers in their fields. Layouts choose fields by arrays of indices, or picks."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.graph.arrays import to_numpy, to_strings
from bsp.graph.batches import EdgeBatch, Ids
from bsp.io.reading.files import InputFile
from bsp.io.reading.limits import LONG_ID, MAX_ID_BYTES
from bsp.io.reading.messages import counted, quote
from bsp.io.reading.tally import Tally
from bsp.io.reading.text.decimals import COMMA, POINT, read_decimals
from bsp.io.reading.text.dialect import Dialect
from bsp.io.reading.text.gathering import find_runs, gather_int32, gather_text, match_text
from bsp.io.reading.text.sample import NOT_UTF8
from bsp.io.reading.text.tokenizer import Fields
from bsp.io.reading.text.words import NOT_INTEGER


class Rows:
    """Valid until the next block is read. Whatever its methods return is a copy."""

    def __init__(
        self, fields: Fields, count: int, file: InputFile, offset: int, dialect: Dialect, tally: Tally
    ) -> None:
        self.fields = fields
        self.firsts = fields.bounds[:count]
        """Each row's first field."""
        self.tally = tally
        self._file = file
        self._offset = offset
        self._dialect = dialect

    @cached_property
    def widths(self) -> np.ndarray:
        """Each row's number of fields."""
        return self.fields.bounds[1 : len(self.firsts) + 1] - self.firsts

    def require_widths(self, least: int, most: int | None, expected: str, among: np.ndarray | None = None) -> None:
        widths, firsts = (self.widths, self.firsts) if among is None else (self.widths[among], self.firsts[among])
        if len(widths) and (widths.min() < least or (most is not None and widths.max() > most)):
            row = np.argmax((widths < least) | (widths > (most or widths)))
            raise self.error(firsts[row], f"the row has {counted(int(widths[row]), 'field')}; expected {expected}")

    def refuse(self, picks: np.ndarray, faulty: np.ndarray, problem: str) -> None:
        """Raise for the first faulty field, if any. A `{}` in `problem` stands for its text."""
        if faulty.any():
            field = picks[faulty.argmax()]
            raise self.error(field, problem.replace("{}", quote(self.spelling(field))))

    def error(self, field: int, problem: str) -> InputError:
        return self._file.error(problem, self._position(field))

    def spelling(self, field: int) -> str:
        return self.fields.data[self.fields.starts[field] : self.fields.ends[field]].tobytes().decode(errors="replace")

    def lengths(self, picks: np.ndarray) -> np.ndarray:
        return self.fields.ends.take(picks) - self.fields.starts.take(picks)

    def spelled(self, picks: np.ndarray, text: str) -> np.ndarray:
        """Which of the fields are `text`."""
        matches = np.empty(len(picks), bool)
        match_text(self.fields, picks, np.frombuffer(text.encode(), np.uint8), matches)
        return matches

    def integers(self, picks: np.ndarray) -> np.ndarray | None:
        """The fields as int32 or else int64, if all are integers."""
        narrow = np.empty(len(picks), np.int32)
        if gather_int32(self.fields.integers, picks, narrow):
            return narrow
        wide = self.fields.integers.take(picks)
        return None if wide.min() == NOT_INTEGER else wide

    def texts(self, picks: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
        offsets, data = self._gather(picks)
        texts = to_strings(offsets, data, present)
        try:
            texts.validate(full=True)
        except pa.ArrowInvalid:
            self.refuse(picks, np.array([not _is_utf8(part) for part in np.split(data, offsets[1:-1])]), NOT_UTF8)
        return texts

    def ids(self, picks: np.ndarray, role: str = "id") -> Ids:
        integers = self.integers(picks)
        return self._text_ids(picks, role) if integers is None else integers

    def edges(
        self, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, runs: np.ndarray | None = None
    ) -> EdgeBatch:
        """The edges between picked fields. Without `runs`, there is one source to each target."""
        if runs is None:
            sources, runs = self._runs(sources)
        values = None if weights is None else self._weights(weights)
        if (target_ids := self.integers(targets)) is None or (source_ids := self.integers(sources)) is None:
            return EdgeBatch(self._text_ids(sources, "source"), self._text_ids(targets, "target"), values, runs)
        return EdgeBatch(source_ids, target_ids, values, runs)

    def decimals(self, picks: np.ndarray, role: str, finite: bool = True) -> np.ndarray:
        values, marks = np.empty(len(picks)), np.empty(len(picks), np.uint8)
        read_decimals(self.fields, picks, self._dialect.decimal_commas, values, marks)
        if len(unread := np.flatnonzero(~np.isfinite(values))):
            values[unread] = self._unusual_decimals(picks[unread], role)
            if finite:
                self.refuse(picks[unread], ~np.isfinite(values[unread]), f"the {role} {{}} is not finite")
        if self._dialect.decimal_commas:
            for mark in (COMMA, POINT):
                self._note_first(chr(mark) + role, picks, marks == mark)
        return values

    def _weights(self, picks: np.ndarray) -> np.ndarray:
        weights = self.decimals(picks, "weight")
        self._note_first("negative weight", picks, weights < 0)
        return weights

    def _unusual_decimals(self, picks: np.ndarray, role: str) -> np.ndarray:
        self.refuse(picks, self.lengths(picks) == 0, f"the {role} is missing")
        offsets, data = self._gather(picks)
        if self._dialect.decimal_commas:
            data[data == COMMA] = POINT
        texts = to_strings(offsets, data)
        try:
            return to_numpy(texts.cast(pa.float64()))
        except pa.ArrowInvalid:
            field = picks[next(i for i in range(len(texts)) if not _is_number(texts[i : i + 1]))]
            spelling = self.spelling(field)
            hint = "; a comma is a decimal mark only between semicolons, and never groups digits" * ("," in spelling)
            raise self.error(field, f"the {role} {quote(spelling)} is not a number{hint}") from None

    def _text_ids(self, picks: np.ndarray, role: str) -> pa.Array:
        lengths = self.lengths(picks)
        self.refuse(picks, lengths == 0, f"the {role} is empty")
        self.refuse(picks, lengths > MAX_ID_BYTES, LONG_ID)
        return self.texts(picks)

    def _gather(self, picks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        offsets, data = np.empty(len(picks) + 1, np.int32), np.empty(self.lengths(picks).sum(), np.uint8)
        gather_text(self.fields, picks, offsets, data)
        return offsets, data[: offsets[-1]]

    def _runs(self, picks: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """One field for each run of equal sources, and the runs' lengths, if that saves memory."""
        heads, lengths = np.empty(len(picks), np.uint32), np.empty(len(picks), np.int32)
        if len(picks) and 2 * (count := find_runs(self.fields, picks, heads, lengths)) < len(picks):
            return heads[:count], lengths[:count].copy()
        return picks, None

    def _note_first(self, kind: str, picks: np.ndarray, chosen: np.ndarray) -> None:
        if chosen.any():
            field = picks[chosen.argmax()]
            self.tally.note(kind, self._position(field), self.spelling(field))

    def _position(self, field: int) -> int:
        return self._offset + int(self.fields.starts[field])


def _is_utf8(data: np.ndarray) -> bool:
    return data.tobytes().decode(errors="ignore").encode() == data.tobytes()


def _is_number(text: pa.Array) -> bool:
    try:
        text.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True
