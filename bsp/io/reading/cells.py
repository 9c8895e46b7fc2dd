"""Cells of a file or a table, checked and turned into ids and numbers. Each rule stands here once, for all formats."""

import contextlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.graph.arrays import is_text, text_lengths, to_arrow, to_numpy
from bsp.graph.building.batches import EdgeBatch, Ids
from bsp.io.reading.limits import LONG_ID, MAX_ID_BYTES, NOT_UTF8
from bsp.io.reading.tally import NEGATIVE, Tally
from bsp.messages import Origin, quote

DIGITS = r"^[+-]?[0-9]+$"


class Context(NamedTuple):
    origin: Origin
    tally: Tally
    text_ids: bool = False
    decimal_commas: bool = False


class Cells(ABC):
    """Such as one column of a block. In a message, `{}` stands for the faulty cell's text."""

    context: Context
    position: Callable[[int], int]

    @abstractmethod
    def __len__(self) -> int: ...
    @abstractmethod
    def __getitem__(self, indices: np.ndarray) -> Self: ...
    @abstractmethod
    def integers(self) -> np.ndarray | None:
        """The cells in the narrowest of int32, int64 and uint64, if all are integers."""

    @abstractmethod
    def floats(self) -> np.ndarray:
        """The numbers that are quick to read, and NaN for the others."""

    @abstractmethod
    def strings(self) -> pa.Array:
        """The cells as text, which may not be UTF-8."""

    @abstractmethod
    def runs(self) -> tuple[Self, np.ndarray | None]:
        """One cell for each run of equal ones, and the runs' lengths, if that saves memory."""

    def spelling(self, index: int) -> str:
        return self[np.array([index])].strings()[0].as_buffer().to_pybytes().decode(errors="replace")

    def error(self, index: int, problem: str) -> InputError:
        problem = problem.replace("{}", quote(self.spelling(index))) if "{}" in problem else problem
        return self.context.origin.error(problem, self.position(index))

    def refuse(self, faulty: np.ndarray, problem: str) -> None:
        if faulty.any():
            raise self.error(int(faulty.argmax()), problem)

    def note(self, kind: str, chosen: np.ndarray) -> None:
        if kind not in self.context.tally.first and chosen.any():
            self.context.tally.first[kind] = self.position(index := int(chosen.argmax())), self.spelling(index)

    def texts(self) -> pa.Array:
        texts = self.strings()
        if (faulty := first_failure(texts, lambda some: some.validate(full=True))) is not None:
            raise self.error(faulty, NOT_UTF8)
        return texts

    def ids(self, role: str = "id") -> Ids:
        integers = None if self.context.text_ids else self.integers()
        return self.text_ids(role) if integers is None else integers

    def text_ids(self, role: str) -> pa.Array:
        lengths = text_lengths(texts := self.texts())
        self.refuse(lengths == 0, f"the {role} is empty")
        self.refuse(lengths > MAX_ID_BYTES, LONG_ID)
        return texts

    def numbers(self, role: str, finite: bool = True) -> np.ndarray:
        values = self.floats()
        if (is_read := np.isfinite(values)).all():
            return values
        rest = self[np.flatnonzero(~is_read)] if is_read.any() else self
        values[~is_read if is_read.any() else ...] = rest._parsed(role)
        self.refuse(~np.isfinite(values) & finite, f"the {role} {{}} is not finite")
        return values

    def _parsed(self, role: str) -> np.ndarray:
        import pyarrow.compute as pc

        texts = self.strings()
        if self.context.decimal_commas:
            for mark in ",.":
                self.note(mark + role, to_numpy(pc.match_substring(texts, mark)))
            texts = pc.replace_substring(texts, ",", ".")
        with contextlib.suppress(pa.ArrowInvalid):
            return to_numpy(texts.cast(pa.float64()))
        spelling = self.spelling(faulty := first_failure(texts, lambda some: some.cast(pa.float64())) or 0)
        hint = "; a comma is a decimal mark only between semicolons, and never groups digits" if "," in spelling else ""
        raise self.error(faulty, f"the {role} {{}} is not a number{hint}" if spelling else f"the {role} is missing")


@dataclass(frozen=True, eq=False)
class ArrowCells(Cells):
    context: Context
    array: pa.Array
    """Integers, floats or strings, without nulls."""
    position: Callable[[int], int]
    is_spelled: bool = False
    """Whether it was read from text, in which digits are an integer."""

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, indices: np.ndarray) -> Self:
        return replace(self, array=self.array.take(to_arrow(indices)), position=lambda at: self.position(indices[at]))

    def integers(self) -> np.ndarray | None:
        array = self.array
        if self.is_spelled and re.match(DIGITS, self.spelling(0) if len(self) else "0"):
            with contextlib.suppress(pa.ArrowInvalid):  # only the one spelling that an integer is printed in counts
                array = whole if (whole := array.cast(pa.int64())).cast(array.type).equals(array) else array
        if not pa.types.is_integer(array.type):
            return None
        numbers = to_numpy(array)
        narrow = -(2**31) <= int(numbers.min(initial=0)) <= int(numbers.max(initial=0)) < 2**31
        return numbers.astype(np.uint64 if array.type == pa.uint64() else np.int32 if narrow else np.int64)

    def floats(self) -> np.ndarray:
        return np.full(len(self), np.nan) if is_text(self.array.type) else to_numpy(self.array).astype(np.float64)

    def strings(self) -> pa.Array:
        return self.array if is_text(self.array.type) else self.array.cast(pa.large_string())

    def runs(self) -> tuple[Self, np.ndarray | None]:
        import pyarrow.compute as pc

        if is_text(self.array.type) and len(self):
            starts = np.flatnonzero(np.append(True, to_numpy(pc.not_equal(self.array[1:], self.array[:-1]))))
            if 2 * len(starts) < len(self):
                return self[starts], np.diff(starts, append=len(self)).astype(np.int32)
        return self, None


def edges(sources: Cells, targets: Cells, weights: Cells | None, runs: np.ndarray | None = None) -> EdgeBatch:
    """Without `runs`, there is one source to each target."""
    if runs is None:
        sources, runs = sources.runs()
    values = None if weights is None else weights.numbers("weight")
    if weights is not None and values is not None:
        weights.note(NEGATIVE, values < 0)
    target_ids = None if targets.context.text_ids else targets.integers()
    if target_ids is not None and (source_ids := sources.integers()) is not None:
        return EdgeBatch(source_ids, target_ids, values, runs)
    return EdgeBatch(sources.text_ids("source"), targets.text_ids("target"), values, runs)


def first_failure(array: pa.Array, attempt: Callable[[pa.Array], object]) -> int | None:
    """Arrow does not say which item it rejects, so it is found by halving."""
    try:
        attempt(array)
    except pa.ArrowInvalid:
        if (half := len(array) // 2) and (found := first_failure(array[:half], attempt)) is not None:
            return found
        return half and half + (first_failure(array[half:], attempt) or 0)
    return None
