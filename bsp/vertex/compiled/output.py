"""`v.emit` in compiled code. Each thread lists its rows, and hands them to Python at the barrier or when many."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bsp import thresholds
from bsp.graph.numbers import NO_VERTEX
from bsp.jit.callbacks import Callback, call_back
from bsp.jit.primitives import convert, member
from bsp.vertex import emitted
from bsp.vertex.compiled.frame import Emitting, Frame
from bsp.vertex.compiled.lists import RawList, extend
from bsp.vertex.compiled.values import checking_numbers
from bsp.vertex.emitted import EmittedRows
from bsp.vertex.faults import TO_EMIT
from bsp.vertex.fields import Field

_checked_number = checking_numbers(TO_EMIT, least=NO_VERTEX)


def emit_function(fields: Mapping[str, Field]) -> Callable[..., None]:
    example = tuple(field.type.exact(field.initial) for field in fields.values())
    check: Callable[[Any, Any], None] = lambda v, values: None  # noqa: E731
    for position, field in enumerate(fields.values()):
        if field.type.is_id:
            check = _checking_number(position, check)

    def emit(v: Any, *values: Any) -> None:
        row, emitting = (v.number, convert(values, example, "the emitted row")), v._lane.emitting
        if emitting.rows.used >= emitting.most_rows:
            call_back(emitting.hand_over, emitting.thread)
        place = extend(emitting.rows, 1, row)
        place[0] = row
        check(v, member(place, 1))

    return emit


def _checking_number(position: int, earlier: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
    def check(v: Any, values: Any) -> None:
        earlier(v, values)
        _checked_number(v, member(values, position)[0])

    return check


def hand_over_all(frame: Frame) -> None:
    """For compiled code. Another thread may run the same vertex next, and its rows must come after these."""
    for thread in range(frame.team.size):
        emitting = frame.lanes[thread].emitting
        if emitting.rows.used:
            call_back(emitting.hand_over, thread)


class RowLists:
    """A list for each thread."""

    def __init__(self, fields: Mapping[str, Field], stores: Sequence[EmittedRows], threads: int) -> None:
        values = np.dtype([(name, field.type.dtype) for name, field in fields.items()], align=True)
        row = np.dtype([("number", np.int64), ("values", values)], align=True)
        lists = [RawList.growing(row.itemsize, np.array([2**62])) for _ in range(threads)]
        self.callback = Callback(functools.partial(_hand_over, lists, row, stores))
        self.of_threads = [
            Emitting(rows=rows, most_rows=thresholds.EMITTED_AT_ONCE, hand_over=self.callback.token, thread=thread)
            for thread, rows in enumerate(lists)
        ]
        for emitting in self.of_threads:
            emitting.keep(self.callback)


def _hand_over(lists: Sequence[RawList], row: np.dtype, stores: Sequence[EmittedRows], thread: int) -> None:
    rows = lists[thread].viewed(row)
    emitted.distribute(stores, rows["number"], [rows["values"][name] for name in row["values"].names or ()])
    lists[thread].used = 0
