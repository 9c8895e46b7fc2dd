"""How the messages to one vertex, or the contributions to an aggregator, become one value."""

from collections.abc import Callable
from typing import Any

from bsp.errors import ProgramError
from bsp.vertex.values import ValueType

Operation = Callable[[Any, Any], Any]


class Messages:
    """Messages of type `kind`, not combined: `compute` gets a sequence of them, in order of sender."""

    def __init__(self, kind: Any) -> None:
        self.type = ValueType.of(kind)
        self.empty = self.type.zero


class Combiner(Messages):
    """An associative and commutative operation. `empty` is what a vertex gets when there is nothing to combine."""

    empty_is_neutral = True
    """Whether combining a value with `empty` leaves it as it is."""

    def __init__(self, kind: Any, *, persistent: bool = False) -> None:
        super().__init__(kind)
        self.persistent = persistent
        """For an aggregator: whether it carries its value into the next superstep."""
        self.operation, self.empty = self._define(self.type)
        self.empty_is_neutral &= not self.type.is_object

    @property
    def rounds(self) -> bool:
        """Whether the order of combining can change the last digits."""
        has_floats = any(field.dtype.kind == "f" for field in self.type.fields or [self.type])
        return has_floats and not isinstance(self, Min | Max)

    def _define(self, kind: ValueType) -> tuple[Operation, Any]:
        raise NotImplementedError

    def merge(self, held: list[Any], value: Any) -> None:
        """Combine `value` into `held`, a list of no value or one."""
        if held or self.empty_is_neutral:
            value = self.type.checked(self.operation(held[0] if held else self.empty, value), "the combiner's result")
        held[:] = [value]


class Sum(Combiner):
    """The sum; of records, field by field."""

    def _define(self, kind: ValueType) -> tuple[Operation, Any]:
        _require_kinds(kind, "iufO", "Sum needs numbers; for truths use Or or And")
        return _on_each_field(kind, lambda a, b: a + b, 0)


class Min(Combiner):
    """The least; records compare as tuples do."""

    def _define(self, kind: ValueType) -> tuple[Operation, Any]:
        return (lambda a, b: b if b < a else a), None if kind.is_object else kind.extreme(+1)


class Max(Combiner):
    """The greatest; records compare as tuples do."""

    def _define(self, kind: ValueType) -> tuple[Operation, Any]:
        return (lambda a, b: b if b > a else a), None if kind.is_object else kind.extreme(-1)


class And(Combiner):
    """Logical and of truths, bitwise and of integers."""

    def _define(self, kind: ValueType) -> tuple[Operation, Any]:
        _require_kinds(kind, "biu", "And needs truths or integers")
        all_set = [(~field.dtype.type(0)).item() for field in kind.fields or [kind]]
        return _on_each_field(kind, lambda a, b: a & b, 0)[0], kind.declared(*all_set) if kind.fields else all_set[0]


class Or(Combiner):
    """Logical or of truths, bitwise or of integers."""

    def _define(self, kind: ValueType) -> tuple[Operation, Any]:
        _require_kinds(kind, "biu", "Or needs truths or integers")
        return _on_each_field(kind, lambda a, b: a | b, False)


class Combine(Combiner):
    """Your own `operation(a, b)`. It sees only values that were sent, never `empty`."""

    empty_is_neutral = False

    def __init__(self, kind: Any, operation: Operation, empty: Any = None, *, persistent: bool = False) -> None:
        self.operation, self._empty = operation, empty
        super().__init__(kind, persistent=persistent)

    def _define(self, kind: ValueType) -> tuple[Operation, Any]:
        return self.operation, kind.zero if self._empty is None else kind.checked(self._empty, "`empty`")


def _require_kinds(kind: ValueType, allowed: str, complaint: str) -> None:
    if any(field.dtype.kind not in allowed for field in kind.fields or [kind]):
        raise ProgramError(complaint)


def _on_each_field(kind: ValueType, operation: Operation, zero: Any) -> tuple[Operation, Any]:
    if not kind.fields:
        return operation, None if kind.is_object else kind.checked(zero, "zero")
    return _fieldwise(operation, len(kind.fields) - 1), kind.checked((zero,) * len(kind.fields), "zero")


def _fieldwise(operation: Operation, last: int) -> Operation:
    """Unrolled by closures, because compiled code cannot loop over fields of different types."""
    if last == 0:
        return lambda a, b: (operation(a[0], b[0]),)
    earlier = _fieldwise(operation, last - 1)
    return lambda a, b: earlier(a, b) + (operation(a[last], b[last]),)  # noqa: RUF005
