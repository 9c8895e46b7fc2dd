"""Any file, condition or pattern gives a result or an `InputError`, in time that is linear in its size.

A sound input is mangled, and now and then a piece of it is repeated until it is large. Run this module with a seed and
a number of rounds to fuzz for longer.
"""

import contextlib
import random
import sys
import tempfile
from pathlib import Path

import pytest

import bsp
from bsp.algorithms.matching import syntax
from tests.api.test_conditions import COLUMNS
from tests.io.reading import test_fuzzing as files
from tests.io.reading.readback import plan, plan_vertices, read_batches
from tests.time_limits import cpu_limit

SECONDS, SECONDS_PER_BYTE = 1.0, 1e-4
LARGE = 50_000

CONDITIONS = [
    'score >= 0.9 and `the kind` in (\'mail\', "é\\"") or not ok',
    "n - 1 - hash // 2 < abs(-n) ** 2 % 3 <= score / 4",
    "(ok & (n != 0) | (day is None)) == true",
    "'2024-01-02' <= x.at < '2024-01-03 00:00:00.5' and zoned - '2024-01-01T03:00Z' > 1e3",
]
CONDITION_PIECES = [*"()[]{},.`'\"\\-+*/%&|~<>=!:#@ \n\0é\x1b\ud8009e_jf", "None", " in ", " is ", "9" * 30, *COLUMNS]
PATTERNS = ["(a:x)-->(b)<-[e]-(c:'y z'), !(a)--(c)", '(`a b`)-[]->(); (`a b`)--(:"7")']
PATTERN_PIECES = [*"()[]-<>!,;:`'\" \n\0é\x1bab", "-->", "(a)", "()"]


def mangled(rng, seeds, pieces):
    text = rng.choice(seeds)
    nothing = text[:0]
    for _ in range(rng.choice([0, 1, 1, 2, 4])):
        at = rng.randint(0, len(text))
        text = text[:at] + nothing.join(rng.choices(pieces, k=rng.randrange(3))) + text[at + rng.choice([0, 1, 3]) :]
    if rng.random() < 0.1:
        start = rng.randrange(len(text) + 1)
        piece = text[start : start + rng.choice([1, 2, 4, 9, 30])] or rng.choice(pieces)
        text = text[:start] + piece * rng.choice([40, LARGE // len(piece)]) + text[start:]
    return text


def read_file(data, rng):
    options = rng.choice([*files.OPTIONS, {"edge_columns": ("3",)}, None, None])
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "graph")).write_bytes(data)
        read_batches(plan_vertices([path]) if options is None else plan([path], **options))


def evaluate(text, _=None):
    for part in bsp.Condition(text).conjuncts:
        assert len(part.evaluate(COLUMNS)) == 4


def parse(text, _=None):
    assert len(syntax.parse(text)) > 0


PARSERS = {
    "files": (read_file, files.SEEDS, files.PIECES),
    "conditions": (evaluate, CONDITIONS, CONDITION_PIECES),
    "patterns": (parse, PATTERNS, PATTERN_PIECES),
}


def is_accepted(parser, text, rng):
    try:
        with cpu_limit(SECONDS + SECONDS_PER_BYTE * len(text)):
            parser(text, rng)
    except bsp.InputError as error:
        assert str(error).replace("\n", "").isprintable(), repr(error)
        return False
    except BaseException as error:
        error.add_note(f"on {text[:300]!r} ... {text[-100:]!r}, of length {len(text)}")
        raise
    return True


def warm_up(name):
    """Compiling and importing are no part of any input's time."""
    parser, seeds, _ = PARSERS[name]
    for turn in range(8):
        for text in seeds:
            with contextlib.suppress(bsp.InputError):
                parser(text, random.Random(turn))


def fuzz(name, seed, rounds):
    """Returns how many inputs were accepted."""
    (parser, seeds, pieces), rng = PARSERS[name], random.Random(seed)
    warm_up(name)
    return sum(is_accepted(parser, mangled(rng, seeds, pieces), rng) for _ in range(rounds))


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("name", PARSERS)
def test_mangled_inputs(name):
    assert 40 < fuzz(name, seed=1, rounds=400) < 360


@pytest.mark.parametrize(
    ("name", "text", "accepted"),
    [
        ("conditions", "n" + " - 1" * 60 + " < 0", True),
        ("conditions", "ok" + " & ok" * 60, True),
        ("conditions", "ok == (" * 40 + "ok" + ") == ok" * 40, True),
        ("conditions", "'" + "\\'" * 40_000, False),
        ("patterns", "".join(f"(v{number})--" for number in range(60_000)) + "()", False),
    ],
    ids=range(5),
)
def test_inputs_that_invite_repeated_work(name, text, accepted):
    warm_up(name)
    with cpu_limit(3), contextlib.nullcontext() if accepted else pytest.raises(bsp.InputError):
        PARSERS[name][0](text)


if __name__ == "__main__":
    for name in PARSERS:
        print(name, fuzz(name, *map(int, sys.argv[1:])), "accepted")
