"""No regular expression that meets users' text backtracks: each takes time that is linear in the text.

Each is run, in the way that the source runs it, on texts that nearly match and in which one piece is repeated.
Arrow's own expressions are RE2's, which never backtrack.
"""

import ast
import importlib
import random
import re
from re import _constants as op
from re import _parser

import pytest

from tests.graphs import ROOT
from tests.time_limits import TooSlowError, cpu_limit

METHODS = {"match", "fullmatch", "search", "sub", "subn", "split", "findall", "finditer"}
FUNCTIONS = {f"re.{method}" for method in METHODS}
CHARACTERS = "a0 \n\t\r,.#\"'(/:é"
LENGTH, SECONDS, TRIALS = 40_000, 0.15, 60


def uses_in(file):
    """Each pattern, and how the source calls it."""
    tree = ast.parse(file.read_text())
    if not any(isinstance(node, ast.Name) and node.id == "re" for node in ast.walk(tree)):
        return
    name = "bsp." + ".".join(file.relative_to(ROOT).with_suffix("").parts).removeprefix("bsp.")
    names = vars(importlib.import_module(name.removesuffix(".__init__")))

    def value(node):
        try:
            return eval(ast.unparse(node), dict(names))
        except NameError:
            return None

    called = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node.attr in METHODS:
            owner = ast.unparse(node.value)
            is_compiled = owner.startswith("re.compile(") or isinstance(names.get(owner), re.Pattern)
            if is_compiled and (pattern := value(node.value)):
                called.setdefault(pattern, set()).add(node.attr)
        is_call = isinstance(node, ast.Call) and ast.unparse(node.func) in FUNCTIONS
        if is_call and (pattern := value(node.args[0])):
            called.setdefault(re.compile(pattern), set()).add(node.func.attr)
    for held in names.values():  # those in a table, or passed on, are matched at one place
        for pattern in [*held, *held.values()] if isinstance(held, dict) else [held]:
            if isinstance(pattern, re.Pattern):
                called.setdefault(pattern, {"match"})
    for pattern, methods in called.items():
        for method in sorted({method if method.endswith("match") else "findall" for method in methods}):
            yield pytest.param(pattern, method, id=f"{file.stem}:{method}:{pattern.pattern[:24]!r}")


FILES = sorted({*ROOT.glob("bsp/**/*.py"), *ROOT.glob("algorithms/**/*.py")} - {*ROOT.glob("bsp/jit/*.py")})
"""Those of `bsp.jit` read only Numba's messages."""
USES = [use for file in FILES for use in uses_in(file)]


def example(tree, rng):
    """A text that probably matches."""
    return "".join(piece(kind, content, rng) for kind, content in tree)


def piece(kind, content, rng):
    if kind is op.LITERAL:
        return chr(content)
    if kind is op.RANGE:
        return chr(rng.randint(*content))
    if kind is op.CATEGORY:
        return {op.CATEGORY_DIGIT: "0", op.CATEGORY_SPACE: rng.choice(" \n")}.get(content, "a")
    if kind is op.IN and content[0][0] is not op.NEGATE:
        return piece(*rng.choice(content), rng)
    if kind in (op.IN, op.ANY, op.NOT_LITERAL):
        return rng.choice(CHARACTERS)
    if kind is op.BRANCH:
        return example(rng.choice(content[1]), rng)
    if kind in (op.SUBPATTERN, op.ATOMIC_GROUP):
        return example(content[-1] if kind is op.SUBPATTERN else content, rng)
    if kind in (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT):
        least, most, item = content
        return "".join(example(item, rng) for _ in range(min(least + rng.randrange(3), most)))
    return ""


def slow_text(pattern, method, trials=TRIALS, seed=0):
    """The start of a text that takes too long, and the piece that it repeats; or None."""
    rng, tree = random.Random(seed), _parser.parse(pattern.pattern, pattern.flags)
    for _ in range(trials):
        text = example(tree, rng) or "a"
        start = rng.choice([0, rng.randrange(len(text))])
        stop = rng.choice([start + 1, rng.randint(start + 1, len(text))])
        repeated = text[start:stop]
        pumped = text[:start] + repeated * (LENGTH // len(repeated)) + rng.choice(["", "\0", "\n\0", text[stop:-1]])
        try:
            with cpu_limit(SECONDS):
                getattr(pattern, method)(pumped if isinstance(pattern.pattern, str) else pumped.encode("latin-1"))
        except TooSlowError:
            return text[:start], repeated
    return None


@pytest.mark.parametrize(("pattern", "method"), USES)
def test_takes_linear_time(pattern, method):
    assert slow_text(pattern, method) is None


@pytest.mark.parametrize(
    ("pattern", "method"), [(r"(#[^\n]*\s*)*graph", "match"), (r"[0-9]+\.?[0-9]*x", "match"), (r"\s+x", "findall")]
)
def test_backtracking_is_noticed(pattern, method):
    assert slow_text(re.compile(pattern), method)


def test_the_readers_and_the_parsers_are_among_them():
    assert {"sample", "foreign", "spelling", "condition", "syntax"} <= {use.id.partition(":")[0] for use in USES}
