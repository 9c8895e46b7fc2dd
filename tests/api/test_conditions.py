import datetime as dt
import itertools
import math
import pickle

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bsp

COLUMNS = {
    "n": pa.array([-7, 0, 3, None]),
    "score": pa.array([0.9, 0.5, 1.0, 0.9], pa.float32()),
    "the kind": pa.array(["mail", "é", None, "`"]).dictionary_encode(),
    "day": pa.array([None, "01/31/2024", "02/01/2024", None]),
    "cost": pa.array(["12", "1,250.5", "3", None]),
    "ok": pa.array([True, False, None, True]),
    "hash": pa.array([2**64 - 1, 1, 2, 3], pa.uint64()),
    "x.at": pa.array([dt.datetime(2024, 1, day) for day in (1, 2, 3, 4)], pa.timestamp("s")),
    "zoned": pa.array(
        [dt.datetime(2024, 1, 1, hour, tzinfo=dt.UTC) for hour in range(4)], pa.timestamp("ms", "Etc/GMT-1")
    ),
}


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("score >= 0.9", [0, 2, 3]),
        (" n != 0\n", [0, 2]),
        ("not n > 0", [0, 1]),
        ("n is None or n > 0", [2, 3]),
        ("`the kind` in ('é', '`')", [1, 3]),
        ("`the kind` not in ['mail']", [1, 3]),
        ("day == '02/01/2024'", [2]),
        ("ok", [0, 3]),
        ("(ok == false) | (n == 3)", [1, 2]),
        ("hash > 9223372036854775808 or hash == 1", [0, 1]),
        ("'2024-01-02' <= x.at < '2024-01-03 00:00:00.5'", [1, 2]),
        ("x.at - '2024-01-01' >= 2 * 86400", [2, 3]),
        ("zoned == '2024-01-01 02:00' or zoned == '2024-01-01T03:00Z'", [1, 3]),
        ("1 < 2", [0, 1, 2, 3]),
    ],
)
def test_rows_that_pass(text, rows):
    assert pickle.loads(pickle.dumps(bsp.Condition(text))).evaluate(COLUMNS).nonzero()[0].tolist() == rows


NUMBERS = st.recursive(
    st.sampled_from(["a", "b", "2", "-3", "0.5"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner)
        | st.builds("({} {} {})".format, inner, st.sampled_from(["/", "//", "%"]), st.sampled_from(["b", "4", "-2"]))
        | st.builds("abs(-{})".format, inner)
    ),
    max_leaves=5,
)
TRUTHS = st.recursive(
    st.builds("{} {} {}".format, NUMBERS, st.sampled_from(["<", "<=", "==", "!=", ">", ">="]), NUMBERS),
    lambda inner: st.builds("({} {} not {})".format, inner, st.sampled_from(["and", "or"]), inner),
    max_leaves=3,
)


@settings(max_examples=150)
@given(TRUTHS)
def test_arithmetic_and_logic_are_pythons(text):
    pairs = [(a, b) for a in range(-5, 6) for b in (-4, -1, 2)]
    columns = dict(zip("ab", map(pa.array, zip(*pairs, strict=True)), strict=True))
    assert bsp.Condition(text).evaluate(columns).tolist() == [eval(text, {"a": a, "b": b}) for a, b in pairs]


@pytest.mark.parametrize(
    ("text", "marked", "problem"),
    [
        ("'é' == 'é' and scor > 1", "scor", "there is no column 'scor'; there are 'n', 'score'"),
        ("n = 1", "=", "compare with =="),
        ("n > 'high'", "'high'", "this is text, and cannot be compared with a number"),
        ("day > '2024-01-01'", "day", "'01/31/2024' is not in ISO 8601"),
        ("cost > 5", "cost", "holds text, such as '1,250.5'"),
        ("n + 1", "n + 1", "a number, and must be true or false"),
        ("n > 0 & n < 3", "0 & n", "write `and`"),
        ("n == None", "None", "is None"),
        ("x.at > 'yesterday'", "'yesterday'", "ISO 8601"),
        ("n in 3", "3", "only a list"),
        ("n * 9223372036854775807 > 0", "n * 9223372036854775807", "overflow"),
        ("ok or __import__('os').system('exit')", "__import__('os').system('exit')", "not allowed"),
        ("ok or [n for n in ()]", "[n for n in ()]", "not allowed"),
        ("n.__class__.__name__", "n.__class__.__name__", "not allowed"),
    ],
)
def test_a_mistake_is_shown_at_its_column(text, marked, problem):
    with pytest.raises(bsp.InputError) as raised:
        bsp.Condition(text).evaluate(COLUMNS)
    message, line, marks = str(raised.value).split("\n")
    assert problem in message and f"column {marks.index('^') - 1} " in message
    assert line[marks.index("^") : len(marks)] == marked


@pytest.mark.parametrize(
    "text", ["", "n >", "(" * 500, "-" * 5000 + "n", "n + " * 5000 + "n", "n\0", "'\ud800'", "\x1b[2J"]
)
def test_nonsense_is_refused_in_plain_text(text):
    with pytest.raises(bsp.InputError) as raised:
        bsp.Condition(text).evaluate(COLUMNS)
    assert str(raised.value).replace("\n", "").isprintable() and len(str(raised.value)) < 600


def test_names_and_conjuncts():
    parts = bsp.Condition("x.at < y.at and (abs(n) > 1 and x.`a b` or ok) and ok").conjuncts
    assert [part.names for part in parts] == [{"x.at", "y.at"}, {"n", "x.a b", "ok"}, {"ok"}]


EXTREMES = [-(2**63), -(2**53) - 1, -1, 0, 2**24 + 1, 2**53, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1]
TYPED = {
    "int64": [number for number in EXTREMES if number < 2**63],
    "uint64": [number for number in EXTREMES if number >= 0],
    "float64": [*map(float, EXTREMES), -0.5, math.inf, math.nan],
    "float32": [-1.0, 0.0, 2.0**24, 2.0**63, math.inf],
}


@pytest.mark.parametrize("operator", ["<", "==", ">="])
@pytest.mark.parametrize("kinds", list(itertools.combinations(TYPED, 2)), ids=str)
def test_numbers_of_any_two_types_compare_as_in_python(kinds, operator):
    pairs = list(itertools.product(*map(TYPED.get, kinds)))
    columns = dict(zip("ab", map(pa.array, zip(*pairs, strict=True), kinds), strict=True))
    for text in f"a {operator} b", *(f"{name} {operator} {number}" for name in "ab" for number in [*EXTREMES, 1e-60]):
        assert bsp.Condition(text).evaluate(columns).tolist() == [eval(text, {"a": a, "b": b}) for a, b in pairs], text


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("fine < '9999-12-31'", [0, 1]),
        ("fine > '0001-01-01' and fine < far", [0]),
        ("far - fine > 0", [0]),
        ("fine == '1970-01-01 00:00:00.000000007'", [0]),
        ("far >= '1970-01-01 00:00:00.000000001'", [0]),
    ],
)
def test_times_compare_across_units(text, rows):
    far = pa.array([dt.datetime(9999, 12, 31), dt.datetime(1970, 1, 1)], pa.timestamp("s"))
    columns = {"fine": pa.array([7, 0], pa.timestamp("ns")), "far": far}
    assert bsp.Condition(text).evaluate(columns).nonzero()[0].tolist() == rows
