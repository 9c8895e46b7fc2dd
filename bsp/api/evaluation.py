"""Evaluates the tree of a `Condition` with one Arrow function for each node, so that a fault has its place."""

import ast
import datetime
import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.errors import InputError
from bsp.graph import arrays, edge_columns
from bsp.messages import quote

_COMPARISONS: dict[type, str] = {
    ast.Eq: "equal", ast.NotEq: "not_equal", ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater",
    ast.GtE: "greater_equal",
}  # fmt: skip
_ARITHMETIC: dict[type, str] = {
    ast.Add: "add_checked", ast.Sub: "subtract_checked", ast.Mult: "multiply_checked", ast.Pow: "power_checked",
}  # fmt: skip
_LOGIC: dict[type, str] = {ast.And: "and_kleene", ast.Or: "or_kleene", ast.BitAnd: "and_kleene", ast.BitOr: "or_kleene"}
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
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
        value = self._value(node)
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
                return edge_columns.decoded(self._columns[name])
            case ast.Constant(value=None):
                raise self._error(node, "test for an empty cell with `is None`")
            case ast.Constant(value=value):
                return _scalar(value)
            case ast.BoolOp(op=operator, values=operands):
                return self._logic(operator, operands)
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr() as operator):
                if _TRUTH not in (_noun(self._value(node.left)), _noun(self._value(node.right))):
                    raise self._error(node, "& and | bind more tightly than comparisons; write `and` and `or`")
                return self._logic(operator, [node.left, node.right])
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
                pairs = zip(node.ops, [node.left, *node.comparators], node.comparators, strict=False)
                return functools.reduce(pc.and_kleene, (self._compared(*pair) for pair in pairs))
        raise self._error(node, "a list can stand only after `in`")

    def _logic(self, operator: ast.AST, operands: list[ast.expr]) -> Any:
        return functools.reduce(getattr(pc, _LOGIC[type(operator)]), (self._operand(o, _TRUTH) for o in operands))

    def _arithmetic(self, node: ast.BinOp) -> Any:
        operator = type(node.op)
        if operator is ast.Sub and _noun(left := self._value(node.left)) == _TIME:
            gap = pc.subtract_checked(*self._alike(left, node.right))
            return pc.divide(_floats(gap.cast(pa.int64())), _scalar(_PER_SECOND[gap.type.unit]))
        left, right = _same_numbers(self._operand(node.left, _NUMBER), self._operand(node.right, _NUMBER))
        if operator in _ARITHMETIC:
            return pc.call_function(_ARITHMETIC[operator], [left, right])
        if operator is ast.Div:
            return pc.divide(_floats(left), _floats(right))
        if operator not in (ast.FloorDiv, ast.Mod):
            raise self._error(node, "the operators of arithmetic are + - * / // % and **")
        quotient = pc.floor(pc.divide(left, right)) if pa.types.is_floating(left.type) else _floor_divided(left, right)
        return quotient if operator is ast.FloorDiv else pc.subtract(left, pc.multiply(quotient, right))

    def _compared(self, operator: ast.cmpop, left: ast.expr, right: ast.expr) -> Any:
        value = self._value(left)
        if isinstance(operator, ast.Is | ast.IsNot):
            if not (isinstance(right, ast.Constant) and right.value is None):
                raise self._error(right, "only None can stand after `is`")
            return pc.is_null(value) if isinstance(operator, ast.Is) else pc.is_valid(value)
        if isinstance(operator, ast.In | ast.NotIn):
            if not isinstance(right, ast.Tuple | ast.List | ast.Set):
                raise self._error(right, "only a list, such as ('a', 'b'), can stand after `in`")
            matches = (pc.equal(*self._alike(value, item)) for item in right.elts)
            found = functools.reduce(pc.or_kleene, matches, _scalar(False))
            return found if isinstance(operator, ast.In) else pc.invert(found)
        operands = self._alike(value, right, left)
        if not isinstance(operator, ast.Eq | ast.NotEq) or any(_ISO_DATE.match(_first_text(o)) for o in operands):
            for node, operand in zip((left, right), operands, strict=True):
                if not isinstance(operand, pa.Scalar) and _OTHER_DATE.fullmatch(cell := _first_text(operand)):
                    problem = f"this is text, as {quote(cell)} is not in ISO 8601, so it cannot be compared as a time"
                    raise self._error(node, f"{problem}; write its dates like 2024-01-31")
        return pc.call_function(_COMPARISONS[type(operator)], operands)

    def _alike(self, left: Any, node: ast.expr, left_node: ast.expr | None = None) -> tuple[Any, Any]:
        """`left` and the value of `node`, in types that Arrow compares."""
        right = self._value(node)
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
        return _same_numbers(left, right) if nouns[0] == _NUMBER else (left, right)

    def _time(self, node: ast.expr, text: str, kind: pa.DataType) -> pa.Scalar:
        """A time without a zone is in the column's."""
        try:
            time = datetime.datetime.fromisoformat(text)
        except ValueError:
            raise self._error(node, "this is not a time in ISO 8601, such as '2024-01-31 09:30'") from None
        if time.tzinfo and not kind.tz:
            raise self._error(node, "this time has a zone, and the column has none")
        parsed = arrays.from_texts([time.isoformat()]).cast(pa.timestamp("us", kind.tz if time.tzinfo else None))
        return (pc.assume_timezone(parsed, kind.tz) if kind.tz and not time.tzinfo else parsed)[0]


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


def _floats(value: Any) -> Any:
    return value.cast(pa.float64(), safe=False)


def _same_numbers(left: Any, right: Any) -> tuple[Any, Any]:
    """A constant takes the type of a float32 or unsigned column, so that `score >= 0.9` holds for a score of 0.9."""
    for column, constant in (left, right), (right, left):
        if isinstance(constant, pa.Scalar) and not isinstance(column, pa.Scalar):
            is_natural = pa.types.is_integer(constant.type) and constant.as_py() >= 0
            if column.type == pa.float32() or (column.type == pa.uint64() and is_natural):
                return left.cast(column.type, safe=False), right.cast(column.type, safe=False)
    if pa.types.is_floating(left.type) or pa.types.is_floating(right.type):
        return _floats(left), _floats(right)
    return left, right


def _floor_divided(left: Any, right: Any) -> Any:
    """Arrow rounds a quotient of integers toward zero, and Python down."""
    quotient = pc.divide(left, right)
    rest, zero = pc.subtract(left, pc.multiply(quotient, right)), _scalar(0).cast(quotient.type)
    is_above = pc.and_(pc.not_equal(rest, zero), pc.not_equal(pc.less(rest, zero), pc.less(right, zero)))
    return pc.subtract(quotient, is_above.cast(quotient.type))
