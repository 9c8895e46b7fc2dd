"""Compiled code gives Python's answer, or an error at the user's line. CPython is the oracle."""

import collections
import itertools
import math
import random
from typing import NamedTuple

import numba
import numpy as np
import pytest

import bsp

INTEGERS = [0, 1, -1, 2, -2, 3, 7, -10, 62, 63, 64, 200, 2**31, -(2**32), 3_037_000_500, 2**53 + 1, -(2**53) - 1]
INTEGERS += [2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 0.15, -0.5, 1.0, -1.0, 2.5, 2.675, -7.0, 710.0, 1e-300, 2.0**53, 2.0**63, -(2.0**63), 1e308]
FLOATS += [math.inf, -math.inf, math.nan]

TO_INTEGER = [
    *(f"({{i}} {operator} {{i}})" for operator in ["+", "-", "*", "//", "%", "**", "<<", ">>", "&", "|", "^"]),
    *("(-{i})", "(~{i})", "abs({i})", "min({i}, {i})", "pow({i}, {i})", "divmod({i}, {i})[0]", "sum([{i}, {i}])"),
    *(
        "round({i})",
        "math.floor({i})",
        "int({f})",
        "round({f})",
        "math.floor({f})",
        "math.ceil({f})",
        "math.trunc({f})",
    ),
    *("int({i} == {f})", "int({f} < {i})", "int({i} >= {f})", "(-({i} < {i}))", "(({i} > 0) + ({f} > 0))"),
]
TO_FLOAT = [
    *(f"({{f}} {operator} {{f}})" for operator in ["+", "-", "*", "/", "//", "%", "**"]),
    *(f"math.{name}({{f}})" for name in ["log", "log2", "log10", "log1p", "sqrt", "exp", "sin", "acos", "cosh"]),
    *("({i} / {i})", "({f} ** {i})", "({i} * {f})", "math.log({i})", "math.pow({f}, {f})", "max({f}, {f})"),
    *("round({f}, 1)", "round({f}, 2)", "round({f}, -1)"),
]


def filled(template, choose):
    """`template` with a separate choice for each `{i}` and `{f}`."""
    first, *rest = template.split("{")
    return first + "".join(choose(piece[0]) + piece[2:] for piece in rest)


def simplest(template):
    names = {"i": itertools.cycle("ij"), "f": itertools.cycle("xy")}
    return filled(template, lambda kind: next(names[kind]))


def nested(chance, kind, depth):
    if not depth:
        return chance.choice({"i": ["i", "j", "2", "(-3)"], "f": ["x", "y", "0.5"]}[kind])
    template = chance.choice(TO_INTEGER if kind == "i" else TO_FLOAT)
    return filled(template, lambda inner: nested(chance, inner, chance.randrange(depth)))


def function_of(expressions):
    """One function for many expressions, since each compilation is slow. Expression n is on line n + 2."""
    branches = "".join(f"    if n == {n}: return {text}\n" for n, text in enumerate(expressions))
    source = f"def evaluate(n, i, j, x, y):\n{branches}    raise KeyError"
    exec(compile(source, "expressions.py", "exec"), scope := {"math": math})
    return scope["evaluate"]


class Bounded(int):
    """An integer that refuses what would take Python too long."""

    def __pow__(self, other):
        if abs(self) > 1 and abs(other) > 200:
            raise OverflowError
        return int(self) ** other

    def __lshift__(self, other):
        if self and other > 200:
            raise OverflowError
        return int(self) << other


def outcome(function, *arguments):
    try:
        value = function(*arguments)
    except (ArithmeticError, ValueError, TypeError):
        return "error"
    return repr(value)


@pytest.mark.parametrize(("templates", "kind"), [(TO_INTEGER, int), (TO_FLOAT, float)], ids=["integer", "float"])
def test_each_operation_gives_pythons_answer_whenever_its_type_can_hold_that(templates, kind):
    expressions = list(map(simplest, templates))
    python = function_of(expressions)
    compiled = bsp.kernel(python, checked=True)
    values = {"i": INTEGERS, "f": FLOATS}

    def representable(*arguments):
        value = python(*arguments)
        if not isinstance(value, kind) or (kind is int and not -(2**63) <= value < 2**63):
            raise OverflowError
        return kind(value)

    for n, template in enumerate(templates):
        kinds = [piece[0] for piece in template.split("{")[1:]]
        for operands in itertools.product(*(values[kind] for kind in kinds)):
            i, j, *_ = [value for value in operands if type(value) is int] + [1, 1]
            x, y, *_ = [value for value in operands if type(value) is float] + [1.0, 1.0]
            expected = outcome(representable, n, Bounded(i), j, x, y)
            assert outcome(compiled, n, i, j, x, y) == expected, (expressions[n], i, j, x, y)


def test_random_expressions_give_the_interpreters_answer_or_an_error_at_their_line(tmp_path):
    chance, answered = random.Random(0), collections.Counter()
    integers, floats = ([nested(chance, kind, 3) for _ in range(20)] for kind in "if")
    whole, real = function_of(integers), function_of(floats)

    class Evaluate(bsp.VertexProgram):
        state = bsp.State(whole=0, real=0.0)

        def __init__(self, n, arguments):
            self.n, self.arguments = n, arguments

        def compute(self, v, incoming):
            if self.n < 20:
                v.state.whole = whole(self.n, *self.arguments)
            else:
                v.state.real = real(self.n - 20, *self.arguments)
            v.vote_to_halt()

    with bsp.read([(1, 1)], inline=True) as graph:
        for n in [*range(40)] * 8:
            program = Evaluate(n, (*chance.choices(INTEGERS, k=2), *chance.choices(FLOATS, k=2)))
            try:
                compiled = graph.run(program).to_arrow().to_pydict()
            except bsp.ProgramError as error:
                assert error.place == ("expressions.py", n % 20 + 2), error
                answered[False] += 1
            else:
                interpreted = graph.run(program, interpreted=True).to_arrow().to_pydict()
                assert repr(compiled) == repr(interpreted), ([*integers, *floats][n], program.arguments)
                answered[True] += 1
    assert min(answered[True], answered[False]) > 50


def test_signed_and_unsigned_together_are_exact_or_refused():
    operators = ["+", "-", "*", "//", "%", "&", "^", "<", "=="]
    python = function_of([f"int({a} {operator} {b})" for operator in operators for a, b in ("ij", "ji")])
    compiled = bsp.kernel(python, checked=True)
    for n, i, j in itertools.product(range(2 * len(operators)), [0, 7, 2**53 + 1, 2**63, 2**64 - 1], INTEGERS):
        expected = outcome(python, n, i, j, 0.0, 0.0)
        expected = expected if expected != "error" and -(2**63) <= int(expected) < 2**63 else "error"
        assert outcome(compiled, n, np.uint64(i), j, 0.0, 0.0) == expected, (n, i, j)


class NaiveSearch(bsp.VertexProgram):
    state = bsp.State(depth=0)
    message = bsp.Min(int)

    def compute(self, v, incoming):
        v.state.depth = incoming + 1
        v.vote_to_halt()


class NegativeIntoUnsigned(bsp.VertexProgram):
    state = bsp.State(bits=np.uint64(0))

    def compute(self, v, incoming):
        v.state.bits = v.out_neighbors.sum() - 99
        v.vote_to_halt()


class TooLargeForAnArray(bsp.VertexProgram):
    state = bsp.State(counts=np.zeros(2, np.int32))

    def compute(self, v, incoming):
        v.state.counts[0] = 2**31 + v.number
        v.vote_to_halt()


class MessagesOverflow(bsp.VertexProgram):
    message = bsp.Sum(int)

    def compute(self, v, incoming):
        if v.superstep == 0:
            v.send_to_neighbors(2**62)
        v.vote_to_halt()


class AggregatorOverflows(bsp.VertexProgram):
    aggregators = bsp.Aggregators(total=bsp.Sum(int))

    def compute(self, v, incoming):
        v.aggregate("total", 2**62)
        v.vote_to_halt()


class ProductOverflows(MessagesOverflow):
    message = bsp.Combine(int, lambda a, b: a * b)


@pytest.mark.parametrize("partitions", [1, 3])
@pytest.mark.parametrize(
    ("program", "lines"),
    [
        (NaiveSearch(), ["incoming + 1"]),
        (NegativeIntoUnsigned(), ["- 99"]),
        (TooLargeForAnArray(), ["2**31 + v.number"]),
        (MessagesOverflow(), ["message = bsp.Sum(int)"]),
        (AggregatorOverflows(), ["v.aggregate(", "total=bsp.Sum(int)"]),
        (ProductOverflows(), ["a * b"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_overflow_is_an_error_at_the_users_line(program, lines, partitions, interpreted):
    with bsp.read([(1, 3), (2, 3)], inline=True, partitions=partitions, interpreted=interpreted) as graph:
        with pytest.raises(bsp.ProgramError, match="OverflowError") as raised:
            graph.run(program)
        assert raised.value.place[0] == __file__
        assert any(line in str(raised.value) for line in lines)


class InvertsABool(bsp.VertexProgram):
    state = bsp.State(value=0)

    def compute(self, v, incoming):
        v.state.value = ~v.has_messages


class FloatIntoAList(bsp.VertexProgram):
    def compute(self, v, incoming):
        totals = [0, 0]
        totals[0] += 0.5


@pytest.mark.parametrize(("program", "advice"), [(InvertsABool(), "write `not`"), (FloatIntoAList(), "with floats")])
def test_what_numba_would_type_otherwise_does_not_compile(program, advice):
    with bsp.read([(1, 2)], inline=True) as graph, pytest.raises(bsp.ProgramError, match=advice):
        graph.run(program)


@numba.njit
def scrambled(number):
    return number * 6364136223846793005


@numba.njit("int32(int64)")
def low_half(number):
    return number


class Hashes(bsp.VertexProgram):
    state = bsp.State(unsigned=np.uint64(0), signed=0, half=0)
    aggregators = bsp.Aggregators(total=bsp.Sum(np.uint64))

    def compute(self, v, incoming):
        word = np.uint64(v.number + 1) * np.uint64(0x9E3779B97F4A7C15)
        v.state.unsigned, v.state.signed = word ^ (word >> 31), scrambled(v.number + 3)
        v.state.half = low_half(2**32 + 5)
        v.aggregate("total", word)
        v.vote_to_halt()


@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_unsigned_types_and_numbas_own_functions_wrap(interpreted):
    words = [number * 0x9E3779B97F4A7C15 % 2**64 for number in (1, 2, 3)]
    with bsp.read([(0, 1), (1, 2)], inline=True, partitions=2, interpreted=interpreted) as graph:
        result = graph.run(Hashes())
        assert list(result.to_dict("unsigned").values()) == [word ^ word >> 31 for word in words]
        assert result.to_dict("signed")[0] == 3 * 6364136223846793005 - 2**64
        assert result.to_dict("half")[0] == 5
        assert result.aggregated["total"] == sum(words) % 2**64


def test_a_kernel_is_unchecked():
    assert bsp.kernel(lambda x: x + 1)(2**63 - 1) == -(2**63)


def test_a_sum_of_256_fields(interpreted, tmp_path):
    Wide = NamedTuple("Wide", [(f"f{n}", float if n % 2 else int) for n in range(256)])
    sent = Wide(*(n / 2 if n % 2 else n for n in range(256)))

    class Adds(bsp.VertexProgram):
        state = bsp.State(first=0.0, last=0)
        message = bsp.Sum(Wide)

        def compute(self, v, incoming):
            if v.superstep == 0:
                v.send_to_neighbors(sent)
            v.state.first, v.state.last = incoming.f1, incoming.f254
            v.vote_to_halt()

    edges = [(1, 3), (2, 3), (4, 3)]
    with bsp.read(edges, inline=True, partitions=2, interpreted=interpreted, checkpoint_dir=tmp_path) as graph:
        result = graph.run(Adds())
        assert (result.to_dict("first")[3], result.to_dict("last")[3]) == (1.5, 762)
