"""The compiled number parsers against Python's own."""

import random
import struct

import numpy as np
import pytest

from tests.io.reading.readback import plan, read_batches


def spellings(rng):
    double = struct.unpack("d", struct.pack("Q", rng.randrange(0x7FE << 52)))[0]
    digits = str(rng.randrange(10 ** rng.randint(1, 22)))
    point = rng.randint(0, len(digits))
    halfway = (2 * rng.randrange(2**52, 2**53) + 1) << rng.randrange(10)
    yield from (repr(double), f"{double:.18E}", repr(rng.random()), f"{-rng.random():.{rng.randrange(25)}f}")
    yield from (digits, f"{digits[:point]}.{digits[point:]}", f"+{digits}e{rng.randint(-330, 280)}")
    yield from (f"{halfway + rng.randint(-1, 1)}e0", f"{5 * (2 * rng.randrange(2**52, 2**53) + 1)}e-1")


def test_weights_are_correctly_rounded(write):
    rng = random.Random(1)
    weights = [text for _ in range(20_000) for text in spellings(rng)] + ["5e-324", "0e999", "1.", ".5", "1.e1"]
    batches, _ = read_batches(plan([write("".join(f"1 2 {weight}\n" for weight in weights))]))
    assert np.concatenate([batch.weights for batch in batches]).tolist() == [float(weight) for weight in weights]


@pytest.mark.parametrize(
    ("id", "dtype"),
    [
        (0, "int32"),
        (12345678, "int32"),
        (2**31 - 1, "int32"),
        (-(2**31), "int32"),
        (2**31, "int64"),
        (2**63 - 1, "int64"),
    ],
)
def test_integers_come_in_the_narrowest_type(write, id, dtype):
    [batch], _ = read_batches(plan([write(f"1 {id}\n")]))
    assert (batch.targets.dtype, batch.targets.tolist()) == (dtype, [id])


@pytest.mark.parametrize("id", ["00", "07", "-0", "-07", "+7", "-", "7-", "1e3", "٣", str(2**63), str(2**64 + 7)])
def test_other_spellings_stay_text(write, id):
    [batch], _ = read_batches(plan([write(f"1 {id}\n")]))
    assert (batch.sources.to_pylist(), batch.targets.to_pylist()) == (["1"], [id])


def test_rows_that_share_a_source_come_as_runs(write):
    [batch], _ = read_batches(plan([write("5 1\n5 2\n5 3\n5 4\n6 1\n6 2\n")]))
    assert (batch.sources.tolist(), batch.runs.tolist()) == ([5, 6], [4, 2])
