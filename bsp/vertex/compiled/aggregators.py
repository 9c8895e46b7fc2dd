"""Aggregators and shared values in compiled code.

The values of a declaration lie together as a `ValueLayout`. A *row* of totals has a flag for each aggregator that was
contributed to, and then that layout three times: the totals, their rounding errors, and room for an array. Each task
fills a row of its own, and the rows are merged in the order of the tasks, so the threads cannot change a digit.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bsp.jit import Routine, Struct
from bsp.jit.primitives import advance, convert, member, pointer_like, view
from bsp.vertex.combiners import Combiner, Sum
from bsp.vertex.compiled.frame import Frame
from bsp.vertex.compiled.values import copy_items, operations_on, storing
from bsp.vertex.fields import Field
from bsp.vertex.values import ArrayType

MERGE_TASKS, CONCLUDE, CARRY_OVER = range(3)
"""What `merge` does: add the round's tasks to the superstep's row, log that row, or let the next superstep read it."""


class ValueLayout:
    """The numbers and records first, as compiled code lays out a tuple of them, and then the arrays."""

    def __init__(self, title: str, fields: Mapping[str, Field]) -> None:
        scalars = {name: field for name, field in fields.items() if not field.shape}
        arrays = {name: field for name, field in fields.items() if field.shape}
        self.scalar_names = list(scalars)
        self.scalars = (*(field.type.exact(field.initial) for field in scalars.values()), False)
        """An example of that tuple. The extra item keeps it from being empty."""
        members: list[Any] = [(name, field.type.dtype) for name, field in scalars.items()]
        members += [(" ", np.int64), *((name, field.type.dtype, field.shape) for name, field in arrays.items())]
        self.dtype = np.dtype(members, align=True)
        self.offsets = {name: self.dtype.fields[name][1] for name in fields}  # type: ignore[index]
        self.positions = {name: at for at, name in enumerate(self.dtype.names or ())}
        readers = {name: property(_array_reader(field, self.offsets[name])) for name, field in arrays.items()}
        self.struct = Struct(title, (*scalars, "_", "_memory"), readers)
        """Made of the tuple and a pointer to the values."""

    def write(self, memory: np.ndarray, values: Mapping[str, Any]) -> None:
        memory[0] = tuple([values.get(name, 0) for name in self.dtype.names or ()])


def _array_reader(field: Field, offset: int) -> Callable[[Any], Any]:
    shape, zero = field.shape, field.type.dtype.type(0)
    return lambda values: view(pointer_like(advance(values._memory, offset), zero), shape, False)


def flag_bytes(count: int) -> int:
    return 8 * (count // 8 + 1)


def contributing(layout: ValueLayout, combiners: Mapping[str, Combiner], name: str) -> Callable[[Any, Any], None]:
    """`v.aggregate`. A task keeps its scalar totals and its flags on the stack."""
    combiner, flag = combiners[name], list(combiners).index(name)
    if isinstance(combiner.type, ArrayType):
        offset = flag_bytes(len(combiners)) + layout.offsets[name]
        return _contributing_array(combiner, flag, offset, layout.dtype.itemsize)
    position, (empty, _, _, fold) = layout.scalar_names.index(name), operations_on(combiner)
    is_neutral = combiner.empty_is_neutral

    def contribute(v: Any, value: Any) -> None:
        contributed = member(v._totals.flags, flag)
        fold(
            member(v._totals.values, position), 0, is_neutral or contributed[0], convert(value, empty, "the aggregator")
        )
        contributed[0] = True

    def add(v: Any, value: Any) -> None:
        term = convert(value, empty, "the aggregator")
        _add_exactly(member(v._totals.values, position), member(v._totals.errors, position), 0, term)
        member(v._totals.flags, flag)[0] = True

    return add if _is_compensated(combiner) else contribute


def _contributing_array(combiner: Combiner, flag: int, offset: int, value_bytes: int) -> Callable[[Any, Any], None]:
    assert isinstance(combiner.type, ArrayType)
    store, zero, fold = storing(combiner.type, "the aggregator"), combiner.type.dtype.type(0), _folding(combiner)

    def contribute(v: Any, value: Any) -> None:
        total, contributed = advance(v._totals.row, offset), member(v._totals.flags, flag)
        spare = advance(total, 2 * value_bytes)
        store(pointer_like(spare, zero), value)
        fold(total, value_bytes, contributed[0], spare)
        contributed[0] = True

    return contribute


def _is_compensated(combiner: Combiner) -> bool:
    """Rounding errors over millions of vertices would stop an iteration from converging."""
    return isinstance(combiner, Sum) and combiner.type.dtype.kind == "f"


def _add_exactly(totals: Any, errors: Any, at: int, term: float) -> None:
    """Knuth's two-sum."""
    before = totals[at]
    totals[at] = total = before + term
    taken = total - before
    errors[at] += (before - (total - taken)) + (term - taken)


def _folding(combiner: Combiner) -> Callable[[Any, int, bool, Any], None]:
    """Combines the value at one pointer to bytes into that at another, whose errors lie `value_bytes` further on."""
    (unit, at, _, fold), size = operations_on(combiner), getattr(combiner.type, "size", 1)

    def combine(total: Any, value_bytes: int, is_present: bool, value: Any) -> None:
        fold(pointer_like(total, unit), 0, is_present, at(pointer_like(value, unit), 0))

    def add(total: Any, value_bytes: int, is_present: bool, value: Any) -> None:
        totals, errors = pointer_like(total, unit), pointer_like(advance(total, value_bytes), unit)
        for item in range(size):
            if not is_present:
                totals[item] = errors[item] = unit
            _add_exactly(totals, errors, item, pointer_like(value, unit)[item])

    return add if _is_compensated(combiner) else combine


def merging(combiner: Combiner) -> Routine:
    """It depends on the combiner alone, so programs share it."""
    (unit, at, _, fold), fold_bytes = operations_on(combiner), _folding(combiner)
    is_compensated, size = _is_compensated(combiner), getattr(combiner.type, "size", 1)
    own_bytes = size * combiner.type.dtype.itemsize

    @Routine
    def merge(frame: Frame, position: int, action: int) -> None:
        totals = frame.totals
        aggregator, flags, value_bytes = totals.aggregators[position], totals.merged, totals.value_bytes
        offset = totals.flag_bytes + aggregator.offset
        total = advance(totals.merged, offset)
        errors = pointer_like(advance(total, value_bytes), unit)
        if action == MERGE_TASKS:
            for task in range(frame.frontier.tasks):
                row = advance(totals.partials, task * totals.row_bytes)
                if row[position]:
                    fold_bytes(total, value_bytes, flags[position] != 0, advance(row, offset))
                    flags[position] = 1
                    if is_compensated:
                        for item in range(size):
                            errors[item] += pointer_like(advance(row, offset + value_bytes), unit)[item]
            return
        logged = advance(totals.log, (frame.logged - (action == CARRY_OVER)) * (totals.flag_bytes + value_bytes))
        aggregated = advance(totals.aggregated, aggregator.offset)
        if action == CONCLUDE:
            if is_compensated:
                for item in range(size if flags[position] else 0):
                    if abs(errors[item]) < np.inf:
                        pointer_like(total, unit)[item] += errors[item]
            logged[position], flags[position] = flags[position], 0
            copy_items(advance(logged, offset), total, own_bytes)
        elif logged[position]:
            fold(pointer_like(aggregated, unit), 0, aggregator.is_persistent, at(pointer_like(total, unit), 0))
        elif not aggregator.is_persistent:
            copy_items(aggregated, aggregator.empty, own_bytes)

    return merge
