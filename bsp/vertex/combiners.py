"""How the messages to one vertex, or the contributions to an aggregator, become one value."""

import inspect
import operator
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from bsp.errors import ProgramError
from bsp.vertex.values import ArrayType, ValueType

Operation = Callable[[Any, Any], Any]


class Messages:
    """Declares messages that are not combined: `compute` gets a sequence of them, in order of sender.

    Args:
        kind: Their type. `list[int]`, `list[float]` and the like declare vectors of any length.
    """

    def __init__(self, kind: Any) -> None:
        self.type = ValueType.of(kind)
        self.empty = self.type.zero
        self.place = _callers_line()
        """Where it was declared. An overflow in a built-in operation has no other line of the user's."""


class Combiner(Messages):
    """An associative and commutative operation. `empty` is what a vertex gets when there is nothing to combine."""

    operation: Operation
    empty_is_neutral = True
    """Whether combining a value with `empty` leaves it as it is."""

    def __init__(self, kind: Any, *, persistent: bool = False) -> None:
        super().__init__(kind)
        if isinstance(self.type, ArrayType) and self.type.is_ragged:
            raise ProgramError(
                "vectors of any length cannot be combined: use bsp.Messages, or an array such as np.zeros(8)"
            )
        self.persistent = persistent
        """For an aggregator: whether it carries its value into the next superstep."""
        self.empty = self._empty_value(self.type)
        self.empty_is_neutral &= not self.type.is_object

    @property
    def rounds(self) -> bool:
        """Whether the order of combining can change the last digits."""
        has_floats = any(field.dtype.kind == "f" for field in self.type.fields or [self.type])
        return has_floats and not isinstance(self, Min | Max | First)

    def _empty_value(self, kind: ValueType) -> Any:
        raise NotImplementedError

    def combine(self, a: Any, b: Any) -> Any:
        return self.operation(a, b)

    def merge(self, held: list[Any], value: Any) -> None:
        """Combine `value` into `held`, a list of no value or one."""
        if held or self.empty_is_neutral:
            value = self.type.checked(self.combine(held[0] if held else self.empty, value), "the combiner's result")
        held[:] = [value]


class FieldwiseCombiner(Combiner):
    """Applies an operator to numbers, and to each field of records."""

    operator_name: ClassVar[str]

    def combine(self, a: Any, b: Any) -> Any:
        kind = self.type
        return tuple(map(self._apply, kind.fields, a, b)) if kind.fields else self._apply(kind, a, b)

    def _apply(self, kind: ValueType, a: Any, b: Any) -> Any:
        if isinstance(kind, ArrayType) and kind.dtype.kind in "iu" and kind.dtype != np.uint64:
            # In Python's integers, since NumPy's would overflow in silence.
            return np.array(getattr(operator, self.operator_name)(a.astype(object), b).tolist(), kind.dtype)
        value = getattr(operator, self.operator_name)(a, b)
        return value % 2**64 if kind.dtype == np.uint64 and isinstance(value, int) else value


class Sum(FieldwiseCombiner):
    """Combines by adding; records field by field, and arrays item by item.

    Args:
        kind: The type of the values.
        persistent: For an aggregator, whether it carries its value into the next superstep.
    """

    operator_name = "add"

    def _empty_value(self, kind: ValueType) -> Any:
        _require_kinds(kind, "iufO", "Sum needs numbers; for bools use Or or And")
        return None if kind.is_object else _in_each_field(kind, lambda number: number(0))


class And(FieldwiseCombiner):
    """Combines bools by logical and, and integers by bitwise and.

    Args:
        kind: The type of the values.
        persistent: For an aggregator, whether it carries its value into the next superstep.
    """

    operator_name = "and_"

    def _empty_value(self, kind: ValueType) -> Any:
        _require_kinds(kind, "biu", "And needs bools or integers")
        return _in_each_field(kind, lambda number: ~number(0))


class Or(FieldwiseCombiner):
    """Combines bools by logical or, and integers by bitwise or.

    Args:
        kind: The type of the values.
        persistent: For an aggregator, whether it carries its value into the next superstep.
    """

    operator_name = "or_"

    def _empty_value(self, kind: ValueType) -> Any:
        _require_kinds(kind, "biu", "Or needs bools or integers")
        return _in_each_field(kind, lambda number: number(0))


class Min(Combiner):
    """Combines by keeping the least value. Records compare as tuples do, and arrays item by item.

    Args:
        kind: The type of the values.
        persistent: For an aggregator, whether it carries its value into the next superstep.
    """

    operation = staticmethod(lambda a, b: b if b < a else a)

    def combine(self, a: Any, b: Any) -> Any:
        return np.where(b < a, b, a) if isinstance(self.type, ArrayType) else self.operation(a, b)

    def _empty_value(self, kind: ValueType) -> Any:
        return None if kind.is_object else kind.extreme(+1)


class Max(Combiner):
    """Combines by keeping the greatest value. Records compare as tuples do, and arrays item by item.

    Args:
        kind: The type of the values.
        persistent: For an aggregator, whether it carries its value into the next superstep.
    """

    operation = staticmethod(lambda a, b: b if b > a else a)

    def combine(self, a: Any, b: Any) -> Any:
        return np.where(b > a, b, a) if isinstance(self.type, ArrayType) else self.operation(a, b)

    def _empty_value(self, kind: ValueType) -> Any:
        return None if kind.is_object else kind.extreme(-1)


class First(Combiner):
    """Keeps one message: the first of the sender with the least number. One sender's go by call, and then by edge.

    It is for messages only. A vertex without any gets zeros.

    Args:
        kind: The type of the values.
    """

    empty_is_neutral = False
    operation = staticmethod(lambda a, b: a)

    def __init__(self, kind: Any) -> None:
        super().__init__(kind)

    def _empty_value(self, kind: ValueType) -> Any:
        return None if kind.is_object else _in_each_field(kind, lambda number: number(0))


class Combine(Combiner):
    """Combines by your own operation.

    Args:
        kind: The type of the values.
        operation: A function of two values, which must be associative and commutative. It never sees `empty`.
        empty: What a vertex gets when nothing was sent. By default, zero.
        persistent: For an aggregator, whether it carries its value into the next superstep.
    """

    empty_is_neutral = False

    def __init__(self, kind: Any, operation: Operation, empty: Any = None, *, persistent: bool = False) -> None:
        self.operation, self._empty = operation, empty
        super().__init__(kind, persistent=persistent)

    def _empty_value(self, kind: ValueType) -> Any:
        return kind.zero if self._empty is None else kind.checked(self._empty, "`empty`")


def _require_kinds(kind: ValueType, allowed: str, message: str) -> None:
    if any(field.dtype.kind not in allowed for field in kind.fields or [kind]):
        raise ProgramError(message)


def _in_each_field(kind: ValueType, make: Callable[[type], Any]) -> Any:
    """A number, a record or an array, with `make(NumPy type)` for each field or item."""
    if isinstance(kind, ArrayType):
        return kind.full(make(kind.dtype.type))
    values = [make(field.dtype.type).item() for field in kind.fields or [kind]]
    return kind.declared(*values) if kind.fields else values[0]


def _callers_line() -> tuple[str, int] | None:
    frame = inspect.currentframe()
    while frame and frame.f_globals is globals():
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None
