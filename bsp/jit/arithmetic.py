"""Arithmetic that gives Python's answer or raises, for checked code.

Numba's own wraps at 64 bits, gives 0 for a negative power, and lets NaN through where Python raises. Here an integer
operation is done in 128 bits and its result is tested against the type that Numba inferred, which LLVM reduces to a
test of the overflow flag. Adding, multiplying and dividing floats is already Python's, and is left alone.

A result whose type is unsigned wraps, as in NumPy. That is how a program asks for a hash.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.extending import intrinsic

OUR_ERROR, OUR_MISTAKE = "bsp: ", "bsp mistake: "
"""These mark our own reasons within Numba's error messages."""

_WORD, _WIDE, _DOUBLE = ir.IntType(64), ir.IntType(128), ir.DoubleType()
_WHOLE = types.Integer, types.Boolean
_BINARY = {
    operator.add: "add", operator.sub: "sub", operator.mul: "mul",
    operator.and_: "and_", operator.or_: "or_", operator.xor: "xor",
}  # fmt: skip
_COMPARISONS = {
    operator.lt: "<", operator.le: "<=", operator.eq: "==", operator.ne: "!=", operator.ge: ">=", operator.gt: ">",
}  # fmt: skip
_ROUNDINGS = round, math.floor, math.ceil, math.trunc
_EXACT_POWERS_OF_TEN = 22


def compile_error(reason: str, place: Any = None) -> errors.TypingError:
    """For code that is sound Python, but does not compile."""
    return errors.TypingError(OUR_ERROR + reason, place)


def mistake(reason: str) -> errors.TypingError:
    """For code that would fail as plain Python too."""
    return errors.TypingError(OUR_MISTAKE + reason)


class Number(NamedTuple):
    value: Any
    type: Any

    @property
    def is_whole(self) -> bool:
        return isinstance(self.type, _WHOLE)

    @property
    def is_uint64(self) -> bool:
        return self.type == types.uint64


def is_number(kind: Any) -> bool:
    return isinstance(kind, (*_WHOLE, types.Float))


class Arithmetic:
    """Emits operations on numbers at the builder's position."""

    def __init__(self, context: Any, builder: Any) -> None:
        self._context, self._builder = context, builder

    def apply(self, function: Any, operands: list[Number], result: Any, numbas: Callable[[], Any]) -> Any:
        """`function(*operands)` as a value of type `result`. `numbas` emits Numba's own version of it."""
        whole = [operand.is_whole for operand in operands]
        if function is operator.invert and isinstance(operands[0].type, types.Boolean):
            raise compile_error("~ on a bool is -1 or -2 in Python, and the opposite in NumPy: write `not`")
        if function in _COMPARISONS:
            value = self._compare(_COMPARISONS[function], *operands)
        elif function is divmod and all(whole):
            pair = [self._fit(exact, result[0]) for exact in self._divide(*operands)]
            value = self._context.make_tuple(self._builder, result, pair)
        elif isinstance(result, types.Integer) and all(whole):
            value = self._on_integers(function, operands, result, numbas)
        elif isinstance(result, types.Integer) and (function in (int, *_ROUNDINGS) or function == result):
            self.require_within(operands[0], result)
            value = None
        elif isinstance(result, types.Float):
            value = self._on_floats(function, operands, result, numbas)
        else:
            value = None
        return numbas() if value is None else value

    def converted(self, number: Number, target: Any) -> Any:
        """An integer in another integer type, which must hold it."""
        return self._fit(self._wide(number), target, f"the value is out of bounds for {target}")

    def sum(self, left: Number, right: Number, target: Any) -> Any:
        """Two integers' sum in the type `target`, which must hold it."""
        exact = self._builder.add(self._wide(left), self._wide(right))
        return self._fit(exact, target, f"the sum is out of bounds for {target}")

    def require_within(self, number: Number, target: Any) -> None:
        """Raise unless a float, without its fraction, is an integer of type `target`."""
        b, x = self._builder, self._double(number)
        self._raise_if(b.fcmp_unordered("uno", x, x), ValueError, "cannot convert float NaN to integer")
        whole = self._llvm("trunc", x)
        low, high = _DOUBLE(float(target.minval)), _DOUBLE(float(target.maxval + 1))
        outside = b.or_(b.fcmp_ordered("<", whole, low), b.fcmp_ordered(">=", whole, high))
        self._raise_if(outside, OverflowError, f"the float is out of bounds for {target}")

    def _on_integers(self, function: Any, operands: list[Number], result: Any, numbas: Callable[[], Any]) -> Any:
        b, wide = self._builder, [self._wide(operand) for operand in operands]
        if function in _BINARY:
            exact = getattr(b, _BINARY[function])(*wide)
        elif function is operator.neg:
            exact = b.neg(wide[0])
        elif function is abs:
            exact = self._magnitude(wide[0])
        elif function in _ROUNDINGS:  # Numba would go by way of a float
            exact = wide[0]
        elif function in (operator.lshift, operator.rshift):
            self._raise_if(self._is_negative(wide[1]), ValueError, "negative shift count")
            exact = (b.shl if function is operator.lshift else b.ashr)(wide[0], self._at_most(wide[1], 64))
        elif function in (operator.floordiv, operator.mod):
            if result.signed and not any(operand.is_uint64 for operand in operands):
                return self._divide_signed(function, wide, numbas)
            exact = self._divide(*operands)[function is operator.mod]
        elif function in (operator.pow, pow) and len(operands) == 2:
            return self._power(operands, result)
        elif function == result and result.signed and getattr(operands[0].type, "signed", False):
            return self.converted(operands[0], result)
        else:
            return None
        # Numba widens a narrow unsigned type, so below zero it would wrap at a width that nobody asked for.
        widened = function in (operator.sub, operator.neg) and not any(operand.is_uint64 for operand in operands)
        return self._fit(exact, result) if result.signed or widened else self._narrow(exact, result)

    def _divide_signed(self, function: Any, wide: list[Any], numbas: Callable[[], Any]) -> Any:
        if function is operator.floordiv:
            b = self._builder
            is_least = b.icmp_signed("==", wide[0], _WIDE(-(2**63)))
            self._raise_if(
                b.and_(is_least, b.icmp_signed("==", wide[1], _WIDE(-1))), OverflowError, _overflow(types.int64)
            )
        return numbas()

    def _divide(self, dividend: Number, divisor: Number) -> tuple[Any, Any]:
        """The floored quotient and the remainder, in 128 bits. Dividing at that width would need a library call."""
        b, x, y = self._builder, self._wide(dividend), self._wide(divisor)
        self._raise_if(cgutils.is_null(b, y), ZeroDivisionError, "integer division or modulo by zero")
        quotient = b.zext(b.udiv(*(b.trunc(self._magnitude(z), _WORD) for z in (x, y))), _WIDE)
        signs_differ = self._is_negative(b.xor(x, y))
        quotient = b.select(signs_differ, b.neg(quotient), quotient)
        inexact = b.icmp_signed("!=", b.mul(quotient, y), x)
        quotient = b.sub(quotient, b.zext(b.and_(signs_differ, inexact), _WIDE))
        return quotient, b.sub(x, b.mul(quotient, y))

    def _power(self, operands: list[Number], result: Any) -> Any:
        b, (base, exponent) = self._builder, map(self._wide, operands)
        advice = "an integer to a negative power is a float: write the base as one, such as 2.0 ** -k or float(n) ** -1"
        self._raise_if(self._is_negative(exponent), ValueError, advice)
        words = [b.trunc(base, _WORD), b.trunc(exponent, _WORD)]
        wrapped = self._context.compile_internal(b, _wrapping_power, types.uint64(types.uint64, types.uint64), words)
        if result.signed:
            # A float tells a power of about 2**64 or more. A smaller one that overflows has the wrong sign.
            size = self._llvm("pow", self._llvm("fabs", self._double(operands[0])), self._double(operands[1]))
            negative = b.and_(self._is_negative(base), b.trunc(exponent, ir.IntType(1)))
            wrong_sign = b.xor(negative, self._is_negative(wrapped))
            overflows = b.or_(b.fcmp_ordered(">", size, _DOUBLE(1.5 * 2**63)), wrong_sign)
            self._raise_if(overflows, OverflowError, _overflow(result))
        return self._narrow(wrapped, result)

    def _compare(self, relation: str, left: Number, right: Number) -> Any:
        """Numba compares as floats where no integer type holds both sides, and so rounds them."""
        b = self._builder
        if left.is_whole == right.is_whole:
            return b.icmp_signed(relation, self._wide(left), self._wide(right)) if left.is_whole else None
        x, y = self._double(left), self._double(right)
        rounded = (b.fcmp_unordered if relation == "!=" else b.fcmp_ordered)(relation, x, y)
        as_float, answer = x if left.is_whole else y, cgutils.alloca_once_value(b, rounded)
        is_large = b.fcmp_ordered(">=", self._llvm("fabs", as_float), _DOUBLE(2.0**53))
        with cgutils.if_unlikely(b, b.and_(is_large, b.fcmp_ordered("==", x, y))):
            exact = [self._wide(side) if side.is_whole else self._whole(as_float) for side in (left, right)]
            b.store(b.icmp_signed(relation, *exact), answer)
        return b.load(answer)

    def _on_floats(self, function: Any, operands: list[Number], result: Any, numbas: Callable[[], Any]) -> Any:
        b = self._builder
        if function is operator.truediv and all(operand.is_whole for operand in operands):
            return self._true_quotient(operands, numbas())
        if function is round and len(operands) == 2:
            arguments = [self._double(operands[0]), self._context.cast(b, *operands[1], types.int64)]
            value = self._context.compile_internal(b, _round, types.float64(types.float64, types.int64), arguments)
        elif function in (operator.pow, pow, math.pow):  # Numba multiplies repeatedly, which rounds differently
            value = self._llvm("pow", *map(self._double, operands))
            self._require_defined(value, operands)
        elif getattr(function, "__module__", None) == "math":
            value = self._double(Number(numbas(), result))
            self._require_defined(value, operands)
        else:
            return None
        return self._context.cast(b, value, types.float64, result)

    def _require_defined(self, value: Any, operands: list[Number]) -> None:
        """CPython's rule for its math functions: NaN may come only from NaN, and infinity only from infinity."""
        b = self._builder
        with cgutils.if_unlikely(b, b.not_(self._is_finite(value))):
            made_nan, made_infinite = b.fcmp_unordered("uno", value, value), cgutils.true_bit
            for x in map(self._double, operands):
                made_nan = b.and_(made_nan, b.fcmp_ordered("ord", x, x))
                made_infinite = b.and_(made_infinite, self._is_finite(x))
            at_a_pole = b.fcmp_ordered("<=", self._llvm("fabs", self._double(operands[0])), _DOUBLE(1))
            self._raise_if(b.or_(made_nan, b.and_(made_infinite, at_a_pole)), ValueError, "math domain error")
            self._raise_if(made_infinite, OverflowError, "math range error")

    def _true_quotient(self, operands: list[Number], rounded_twice: Any) -> Any:
        """Numba rounds each integer to a float before it divides, which matters above 2**53."""
        b, sizes = self._builder, [self._magnitude(self._wide(operand)) for operand in operands]
        answer = cgutils.alloca_once_value(b, rounded_twice)
        if rounded_twice.type == _DOUBLE:
            with cgutils.if_unlikely(b, b.icmp_unsigned(">=", b.or_(*sizes), _WIDE(2**53))):
                signature = types.float64(types.uint64, types.uint64)
                size = self._context.compile_internal(b, _quotient, signature, [b.trunc(s, _WORD) for s in sizes])
                b.store(self._llvm("copysign", size, rounded_twice), answer)
        return b.load(answer)

    def _fit(self, exact: Any, target: Any, reason: str | None = None) -> Any:
        value = self._narrow(exact, target)
        changed = self._builder.icmp_signed("!=", self._wide(Number(value, target)), exact)
        self._raise_if(changed, OverflowError, reason or _overflow(target))
        return value

    def _narrow(self, value: Any, target: Any) -> Any:
        return self._builder.trunc(value, ir.IntType(target.bitwidth))

    def _wide(self, number: Number) -> Any:
        return (self._builder.sext if getattr(number.type, "signed", False) else self._builder.zext)(
            number.value, _WIDE
        )

    def _whole(self, large: Any) -> Any:
        """A float between 2**53 and 2**64 in size, in 128 bits. It is even, so its half is whole and fits a word."""
        b = self._builder
        half = b.fptoui(b.fmul(self._llvm("fabs", large), _DOUBLE(0.5)), _WORD)
        size = b.shl(b.zext(half, _WIDE), _WIDE(1))
        return b.select(b.fcmp_ordered("<", large, _DOUBLE(0)), b.neg(size), size)

    def _double(self, number: Number) -> Any:
        return self._context.cast(self._builder, *number, types.float64)

    def _magnitude(self, value: Any) -> Any:
        return self._builder.select(self._is_negative(value), self._builder.neg(value), value)

    def _at_most(self, value: Any, limit: int) -> Any:
        return self._builder.select(self._builder.icmp_signed("<", value, _WIDE(limit)), value, _WIDE(limit))

    def _is_negative(self, value: Any) -> Any:
        return self._builder.icmp_signed("<", value, value.type(0))

    def _is_finite(self, value: Any) -> Any:
        return self._builder.fcmp_ordered("<", self._llvm("fabs", value), _DOUBLE(math.inf))

    def _llvm(self, name: str, *arguments: Any) -> Any:
        signature = ir.FunctionType(_DOUBLE, [_DOUBLE] * len(arguments))
        function = cgutils.get_or_insert_function(self._builder.module, signature, f"llvm.{name}.f64")
        return self._builder.call(function, arguments)

    def _raise_if(self, condition: Any, kind: type[Exception], reason: str) -> None:
        with cgutils.if_unlikely(self._builder, condition):
            self._context.call_conv.return_user_exc(self._builder, kind, (reason,))


def _overflow(target: Any) -> str:
    return f"the result is out of bounds for {target}; to wrap, as in a hash, make both sides np.uint64"


@intrinsic
def _add(typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = map(Number, values, signature.args)
        return Arithmetic(context, builder).sum(left, right, types.int64)

    return types.int64(left, right), emit


@intrinsic
def _fma(typing: Any, x: Any, y: Any, z: Any) -> Any:
    return types.float64(*[types.float64] * 3), lambda _, builder, __, values: builder.fma(*values)


def exact_sum(values: Any, start: int) -> int:
    """The built-in `sum` of integers."""
    total = start
    for value in values:
        total = _add(total, value)
    return total


def _wrapping_power(base: Any, exponent: Any) -> Any:
    one = power = types.uint64(1)
    while exponent:
        if exponent & one:
            power *= base
        base, exponent = base * base, exponent >> one
    return power


def _quotient(dividend: Any, divisor: Any) -> float:
    """Long division to at least 55 bits, the last of which says whether anything remains, and then one rounding."""
    one, scale = types.uint64(1), 1.0
    quotient, rest = dividend // divisor, dividend % divisor
    while rest and not quotient >> 55:
        carries = rest >= divisor - rest
        quotient, scale = quotient << one | types.uint64(carries), scale / 2
        rest = rest - (divisor - rest) if carries else rest + rest
    return float(quotient | types.uint64(rest != 0)) * scale


def _round(x: float, digits: int) -> float:
    """Scaling can round a number onto a tie, as 0.15 * 10 does. The error of that step says which side it was on."""
    if abs(digits) > _EXACT_POWERS_OF_TEN:
        return round(x, digits)
    power = 10.0 ** abs(digits)
    scaled = x * power if digits >= 0 else x / power
    if not abs(scaled) < 2.0**53:
        return x
    error = _fma(x, power, -scaled) if digits >= 0 else _fma(-scaled, power, x)
    whole = float(round(scaled))
    if error and abs(scaled - whole) == 0.5:
        whole = scaled + math.copysign(0.5, error)
    return math.copysign(whole / power if digits >= 0 else whole * power, x)
