"""Evaluates the tree of a `Condition` with one Arrow function for each node, so that a fault has its place.

Each node is evaluated once. Comparisons are exact, also between types of which neither holds all the other's values.
"""

import ast
import datetime
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.errors import InputError
from bsp.graph import arrays
from bsp.graph.columns.casting import nearest_floats, unwrapped
from bsp.messages import quote

_COMPARISONS: dict[type, str] = {
    ast.Eq: "equal", ast.NotEq: "not_equal", ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater",
    ast.GtE: "greater_equal",
}  # fmt: skip
_ARITHMETIC: dict[type, str] = {
    ast.Add: "add_checked", ast.Sub: "subtract_checked", ast.Mult: "multiply_checked", ast.Pow: "power_checked",
}  # fmt: skip
_LOGIC: dict[type, str] = {ast.And: "and_kleene", ast.Or: "or_kleene", ast.BitAnd: "and_kleene", ast.BitOr: "or_kleene"}
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_PAST_MICROSECONDS = re.compile(r"[.,][0-9]{6}([0-9]{1,3})")
_FLOAT32 = np.finfo(np.float32)
_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$"
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_OTHER_DATE = re.compile(
    r"(\d\d?([/-])\d\d?\2\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4}|\d{4}/\d\d?/\d\d?"
    r"|\d\d?[ -][A-Z]\w{2,8}[ -]\d{2,4}|[A-Z]\w{2,8} \d\d?, \d{4})(,? \d\d?:.*)?"
)
_TRUTH, _NUMBER, _TEXT, _TIME, _EMPTY = "true or false", "a number", "text", "a timestamp", "empty"


class Evaluation:
    def __init__(self, columns: Mapping[str, pa.Array], error: Callable[[ast.AST, str], InputError]) -> None:
        self._columns, self._error = columns, error

    def test(self, tree: ast.expr) -> np.ndarray:
        truth = self._operand(tree, _TRUTH)
        if isinstance(truth, pa.Scalar):
            return np.full(len(next(iter(self._columns.values()))), truth.as_py() is True)
        return arrays.to_numpy(truth) & arrays.presence(truth) if truth.null_count else arrays.to_numpy(truth)

    def _operand(self, node: ast.expr, wanted: str) -> Any:
        return self._as(wanted, self._value(node), node)

    def _as(self, wanted: str, value: Any, node: ast.expr) -> Any:
        if _noun(value) == _EMPTY:
            return value.cast(pa.bool_() if wanted == _TRUTH else pa.int64())
        if _noun(value) != wanted:
            raise self._error(node, f"this is {_noun(value)}, and must be {wanted}")
        return value

    def _value(self, node: ast.expr) -> Any:
        try:
            return self._computed(node)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError, OverflowError) as error:
            raise self._error(node, f"this cannot be computed: {str(error).splitlines()[0]}") from None

    def _computed(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(id=name):
                return unwrapped(self._columns[name])
            case ast.Constant(value=None):
                raise self._error(node, "test for an empty cell with `is None`")
            case ast.Constant(value=value):
                return _scalar(value)
            case ast.BoolOp(op=operator, values=operands):
                join = getattr(pc, _LOGIC[type(operator)])
                return functools.reduce(join, (self._operand(operand, _TRUTH) for operand in operands))
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr() as operator):
                left, right = self._value(node.left), self._value(node.right)
                if _TRUTH not in (_noun(left), _noun(right)):
                    raise self._error(node, "& and | bind more tightly than comparisons; write `and` and `or`")
                truths = [self._as(_TRUTH, left, node.left), self._as(_TRUTH, right, node.right)]
                return pc.call_function(_LOGIC[type(operator)], truths)
            case ast.UnaryOp(op=ast.Not() | ast.Invert()):
                return pc.invert(self._operand(node.operand, _TRUTH))
            case ast.UnaryOp(op=operator):
                number = self._operand(node.operand, _NUMBER)
                return pc.negate_checked(number) if isinstance(operator, ast.USub) else number
            case ast.Call(args=[argument]):
                return pc.abs_checked(self._operand(argument, _NUMBER))
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.Compare():
                return functools.reduce(pc.and_kleene, self._chain(node))
        raise self._error(node, "a list can stand only after `in`")

    def _arithmetic(self, node: ast.BinOp) -> Any:
        operator, left, right = type(node.op), self._value(node.left), self._value(node.right)
        if operator is ast.Sub and _noun(left) == _TIME:
            return _seconds_between(*self._alike(left, right, node.right))
        left, right = _same_numbers(self._as(_NUMBER, left, node.left), self._as(_NUMBER, right, node.right))
        if operator in _ARITHMETIC:
            return pc.call_function(_ARITHMETIC[operator], [left, right])
        if operator is ast.Div:
            return pc.divide(nearest_floats(left), nearest_floats(right))
        if operator not in (ast.FloorDiv, ast.Mod):
            raise self._error(node, "the operators of arithmetic are + - * / // % and **")
        quotient = pc.floor(pc.divide(left, right)) if pa.types.is_floating(left.type) else _floor_divided(left, right)
        return quotient if operator is ast.FloorDiv else pc.subtract(left, pc.multiply(quotient, right))

    def _chain(self, node: ast.Compare) -> Iterator[Any]:
        """The outcome of each comparison in `a < b <= c`."""
        value = self._value(node.left)
        for operator, (left, right) in zip(node.ops, itertools.pairwise([node.left, *node.comparators]), strict=True):
            if isinstance(operator, ast.Is | ast.IsNot | ast.In | ast.NotIn):
                if right is not node.comparators[-1]:
                    raise self._error(right, "no comparison can follow this; join the two with `and`")
                yield self._looked_up(operator, value, right)
            else:
                other = self._value(right)
                yield self._compared(operator, self._alike(value, other, right, left), left, right)
                value = other

    def _looked_up(self, operator: ast.cmpop, value: Any, right: ast.expr) -> Any:
        if isinstance(operator, ast.Is | ast.IsNot):
            if not (isinstance(right, ast.Constant) and right.value is None):
                raise self._error(right, "only None can stand after `is`")
            return pc.is_null(value) if isinstance(operator, ast.Is) else pc.is_valid(value)
        if not isinstance(right, ast.Tuple | ast.List | ast.Set):
            raise self._error(right, "only a list, such as ('a', 'b'), can stand after `in`")
        matches = (_exactly("equal", *self._alike(value, self._value(item), item)) for item in right.elts)
        found = functools.reduce(pc.or_kleene, matches, _scalar(False))
        return found if isinstance(operator, ast.In) else pc.invert(found)

    def _compared(self, operator: ast.cmpop, operands: tuple[Any, Any], left: ast.expr, right: ast.expr) -> Any:
        if not isinstance(operator, ast.Eq | ast.NotEq) or any(_ISO_DATE.match(_first_text(o)) for o in operands):
            for node, operand in zip((left, right), operands, strict=True):
                if not isinstance(operand, pa.Scalar) and _OTHER_DATE.fullmatch(cell := _first_text(operand)):
                    problem = f"this is text, as {quote(cell)} is not in ISO 8601, so it cannot be compared as a time"
                    raise self._error(node, f"{problem}; write its dates like 2024-01-31")
        return _exactly(_COMPARISONS[type(operator)], *operands)

    def _alike(self, left: Any, right: Any, node: ast.expr, left_node: ast.expr | None = None) -> tuple[Any, Any]:
        """Two values as ones of the same kind. `right` is that of `node`."""
        nouns = _noun(left), _noun(right)
        if _EMPTY in nouns:
            return (left.cast(right.type), right) if nouns[0] == _EMPTY else (left, right.cast(left.type))
        if nouns == (_TIME, _TEXT) and isinstance(right, pa.Scalar):
            return left, self._time(node, right.as_py(), left.type)
        if nouns == (_TEXT, _TIME) and isinstance(left, pa.Scalar):
            return self._time(left_node or node, left.as_py(), right.type), right
        if nouns == (_TEXT, _NUMBER) and not isinstance(left, pa.Scalar):
            if left.null_count == len(left):  # the fault is reported where there is a cell to show
                return pa.nulls(len(left), right.type), right
            words = left.filter(pc.invert(pc.match_substring_regex(left, _PLAIN_NUMBER)))
            cell = quote(_first_text(words if len(words) else left))
            raise self._error(
                left_node or node, f"the column holds text, such as {cell}, and is compared with a number"
            )
        if nouns[0] != nouns[1]:
            raise self._error(node, f"this is {nouns[1]}, and cannot be compared with {nouns[0]}")
        return _in_the_columns_type(left, right) if nouns[0] == _NUMBER else (left, right)

    def _time(self, node: ast.expr, text: str, kind: pa.DataType) -> pa.Scalar:
        """A time without a zone is in the column's."""
        try:
            time = datetime.datetime.fromisoformat(text)
        except ValueError:
            raise self._error(node, "this is not a time in ISO 8601, such as '2024-01-31 09:30'") from None
        if time.tzinfo and not kind.tz:
            raise self._error(node, "this time has a zone, and the column has none")
        parsed = arrays.from_texts([time.isoformat()]).cast(pa.timestamp("us", kind.tz if time.tzinfo else None))
        if kind.tz and not time.tzinfo:
            parsed = pc.assume_timezone(parsed, kind.tz)
        digits = _PAST_MICROSECONDS.search(text)  # which Python has dropped
        if digits and (nanoseconds := int(digits[1].ljust(3, "0"))):
            more = _scalar(nanoseconds).cast(pa.duration("ns"))
            parsed = pc.add_checked(parsed.cast(pa.timestamp("ns", parsed.type.tz)), more)
        return parsed[0]


def _noun(value: Any) -> str:
    kind, types = value.type, pa.types
    nouns = {
        _TRUTH: types.is_boolean(kind), _NUMBER: types.is_integer(kind) or types.is_floating(kind),
        _TEXT: arrays.is_text(kind), _TIME: types.is_timestamp(kind), _EMPTY: types.is_null(kind),
    }  # fmt: skip
    return next((noun for noun, fits in nouns.items() if fits), str(kind))


def _first_text(value: Any) -> str:
    if not arrays.is_text(value.type):
        return ""
    return (value if isinstance(value, pa.Scalar) else next(iter(value.drop_null()), _scalar(""))).as_py() or ""


def _scalar(value: Any) -> pa.Scalar:
    """Without `pyarrow.scalar`, which imports pandas."""
    if isinstance(value, str):
        return arrays.text_scalar(value.encode(errors="replace").decode())
    is_huge = isinstance(value, int) and not -(2**63) <= value < 2**64
    return arrays.to_arrow(np.array([float(value) if is_huge else value]))[0]


def _in_the_columns_type(left: Any, right: Any) -> tuple[Any, Any]:
    """A constant takes the type of a float32 or unsigned column, so that `score >= 0.9` holds for a score of 0.9."""
    for column, constant in (left, right), (right, left):
        is_constant = isinstance(constant, pa.Scalar) and not isinstance(column, pa.Scalar)
        if is_constant and _fits(constant.as_py(), column.type):
            return left.cast(column.type), right.cast(column.type)
    return left, right


def _fits(number: float | None, kind: pa.DataType) -> bool:
    if isinstance(number, int):
        is_short = abs(number) <= 2 ** (_FLOAT32.nmant + 1)
        return (kind == pa.uint64() and number >= 0) or (kind == pa.float32() and is_short)
    return number is not None and kind == pa.float32() and float(_FLOAT32.tiny) <= abs(number) <= float(_FLOAT32.max)


def _same_numbers(left: Any, right: Any) -> tuple[Any, Any]:
    """For arithmetic, in which an integer that meets a float is rounded, as in Python."""
    left, right = _in_the_columns_type(left, right)
    if left.type != right.type and (pa.types.is_floating(left.type) or pa.types.is_floating(right.type)):
        return nearest_floats(left), nearest_floats(right)
    return left, right


def _exactly(comparison: str, left: Any, right: Any) -> Any:
    """Arrow brings both sides to one type, and raises where that would alter a value."""
    try:
        return pc.call_function(comparison, [left, right])
    except pa.ArrowInvalid:
        if _noun(left) not in (_TIME, _NUMBER):
            raise
    gap = _seconds_between(left, right) if _noun(left) == _TIME else _gap(left, right)
    return pc.call_function(comparison, [gap, _scalar(0.0)])


def _gap(left: Any, right: Any) -> Any:
    """A float with the sign of the exact difference of two numbers."""
    rounded = nearest_floats(left), nearest_floats(right)
    return pc.if_else(pc.equal(*rounded), pc.subtract(_lost(left), _lost(right)), pc.subtract(*rounded))


def _lost(number: Any) -> Any:
    """What `nearest_floats` takes off. A float holds each half of an integer."""
    if pa.types.is_floating(number.type) or number.type.bit_width < 64:
        return _scalar(0.0)
    low = pc.bit_wise_and(number, _scalar(2**32 - 1).cast(number.type))
    high = nearest_floats(pc.subtract(number, low))
    return pc.add(pc.subtract(high, nearest_floats(number)), nearest_floats(low))


def _seconds_between(later: Any, earlier: Any) -> Any:
    """Whole seconds and their fractions are subtracted apart, as no one unit need hold both times."""
    if (later.type.tz is None) != (earlier.type.tz is None):
        raise pa.ArrowTypeError("one time has a zone, and the other has none")
    finest = max(_PER_SECOND[later.type.unit], _PER_SECOND[earlier.type.unit])
    (seconds, ticks), (earlier_seconds, earlier_ticks) = _split(later, finest), _split(earlier, finest)
    whole = pc.multiply(nearest_floats(pc.subtract_checked(seconds, earlier_seconds)), _scalar(float(finest)))
    return pc.divide(pc.add(whole, nearest_floats(pc.subtract(ticks, earlier_ticks))), _scalar(float(finest)))


def _split(time: Any, ticks_per_second: int) -> tuple[Any, Any]:
    """Its whole seconds, and the ticks that are left."""
    count, per_second = time.cast(pa.int64()), _PER_SECOND[time.type.unit]
    seconds = pc.divide(count, _scalar(per_second))
    rest = pc.subtract(count, pc.multiply(seconds, _scalar(per_second)))
    return seconds, pc.multiply(rest, _scalar(ticks_per_second // per_second))


def _floor_divided(left: Any, right: Any) -> Any:
    """Arrow rounds a quotient of integers toward zero, and Python down."""
    quotient = pc.divide(left, right)
    rest, zero = pc.subtract(left, pc.multiply(quotient, right)), _scalar(0).cast(quotient.type)
    is_above = pc.and_(pc.not_equal(rest, zero), pc.not_equal(pc.less(rest, zero), pc.less(right, zero)))
    return pc.subtract(quotient, is_above.cast(quotient.type))
