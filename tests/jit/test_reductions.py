"""Each function is compiled, and compared with what Python makes of it."""

import numpy as np
import pytest

import bsp
from bsp.jit.compiler import CompileError

INPUTS = [np.array(values, np.int64) for values in ([3, -7, 7, 3, 0, -2], [5], [2, 4, 4], [])]


def sums(xs, k):
    squares = sum(x * x for x in xs if x != k)
    pairs = sum((x * y / 2 for x in xs for y in range(x) if y % 2), 0.5)
    return squares, pairs, sum(x > k for x in xs), sum((i * x for i, x in enumerate(xs)), start=1 if k else 2)


def extremes(xs, k):
    by_distance = min(xs, key=lambda x: abs(x - k)), max(xs, key=abs), max(k, -9, 4, key=abs), min(xs, key=None)
    return by_distance, max((x % 3, -x) for x in xs), min((x + k for x in xs), key=lambda x: -x)


def defaults(xs, k):
    nothing = min((x for x in xs if x > k), default=None)
    return max(xs, default=k), max((x / 2 for x in xs if x < k), default=-1.0, key=abs), nothing is None


def early_exits(xs, k):
    seen = [0]
    found = any(seen.append(x) is not None or x < 0 for x in xs)
    return found, len(seen), all(7 // x != -1 for x in xs), any(xs), all([x > -k for x in xs])  # noqa: C419


def nested(xs, k):
    def spread(step):
        return max((x * step for x in xs), default=0) + k

    rows = [sum(x * y for x in xs if any(z > x + y for z in xs)) for y in range(3)]
    total = 0
    for k in range(3):
        total += min(range(4), key=lambda i: sum(abs(x - i - k) for x in xs)) + spread(2)
    return rows, total, sum(len([y for y in xs if y < x]) for x in (xs if k else xs[:1]))


def commonest(xs, k):
    counts = {k: 0}
    for x in xs:
        counts[x] = counts.get(x, 0) + 1
    return max(counts, key=counts.get), max(counts.items(), key=lambda item: (item[1], -item[0]))


def collections(xs, k):
    return sorted((x * k for x in xs), reverse=True), len(set(x % 2 for x in xs)), list(x for x in xs)  # noqa: C400, C401


def stores_through_views(xs, k):
    table = np.zeros((2, 2))

    def add_to_all(amount, factor=2, extra=0.5):
        for row in table:
            row[0] += amount * factor + extra

    for row in table:
        row[0] = len([x for x in xs if x])
    for row in table.T:
        row[1] += max(range(k), key=lambda i: i % 2)
    add_to_all(10, 1, 0.0)
    add_to_all(100)
    add_to_all(extra=0.25, amount=1000)
    return table[0, 0], table[1, 0], table[1, 1]


def own_variables(xs, k):
    x = item = total = best = 100
    last = 0
    found = any((last := x) > k for x in xs)
    return sum(x + item for x in xs), x, total, best, found, last


def assignment_expressions(xs, k):
    least = twice = 9
    for i in range(len(xs)):
        if (offer := xs[i] + k) < least:
            least = offer
    while (k := k - 1) > 0:
        least += (step := 2 * k) * (step := step + 1) + step
    return least, k, any((twice := 2 * x) > 10 for x in xs), twice


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except ValueError as error:
        return str(error).split()[0]  # the rest depends on Python's version


@pytest.mark.parametrize(
    "function",
    [
        sums,
        extremes,
        defaults,
        early_exits,
        nested,
        commonest,
        collections,
        stores_through_views,
        own_variables,
        assignment_expressions,
    ],
)
def test_the_answer_is_pythons(function):
    compiled = bsp.kernel(function, checked=True)
    for xs in INPUTS:
        assert outcome(compiled, xs, 3) == outcome(function, xs, 3)


def test_a_sum_is_checked_for_overflow():
    total = bsp.kernel(lambda xs: sum(x for x in xs), checked=True)
    with pytest.raises(OverflowError):
        total(np.full(2, 2**62))


def named_generator(xs):
    doubled = (2 * x for x in xs)
    return sum(doubled) + sum(doubled)


def text_or_number(xs):
    best = 0
    for x in xs:
        if x:
            best = "some"
    return best


def two_tuples(xs):
    pair = (0, 0)
    if len(xs):
        pair = (1, 2, 3)
    return len(pair)


def in_a_local_function(xs):
    def describe(x):
        the_answer = xs
        if x:
            the_answer = 1.5
        return the_answer

    return describe(len(xs))


def two_returns(xs):
    if len(xs):
        return xs
    return 0


@pytest.mark.parametrize(
    ("function", "reason", "offsets"),
    [
        (named_generator, "generator expression compiles only directly inside sum", [1]),
        (lambda xs: next(x for x in xs), "make it a list", [0]),
        (text_or_number, "the variable 'best' holds sometimes an integer and sometimes text", [4]),
        (two_tuples, r"'pair' holds sometimes UniTuple\(int x 2\) and sometimes Tuple\(int, int, int\)", [3]),
        (in_a_local_function, "'the_answer' holds sometimes an array and sometimes a float", [4]),
        (lambda xs: max(xs, default="none"), "this expression gives sometimes", [0]),
        (two_returns, "two_returns returns sometimes an integer and sometimes an array", [2, 3]),
    ],
)
def test_a_refusal_is_in_the_users_words(function, reason, offsets):
    with pytest.raises(CompileError, match=reason) as raised:
        bsp.kernel(function, checked=True)(INPUTS[0])
    assert raised.value.place.line - function.__code__.co_firstlineno in offsets
