import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bsp.graph.ids.interning import Interner

ENCODINGS = {
    "string": lambda texts: pa.array(texts, pa.string()),
    "large string": lambda texts: pa.array(texts, pa.large_string()),
    "slice": lambda texts: pa.array(["before", *texts, "after"])[1:-1],
    "dictionary": lambda texts: pa.array(["unused", *sorted(texts), *texts]).dictionary_encode()[1 + len(texts) :],
}


def assert_interns_like_a_dict(batches, encoding):
    interner, codes = Interner(), {}
    for texts in batches:
        encoded = interner.encode(encoding(texts))
        assert encoded.dtype == np.int32
        assert encoded.tolist() == [codes.setdefault(text, len(codes)) for text in texts]
    assert interner.texts().type == pa.large_string()
    assert interner.texts().to_pylist() == list(codes)


@pytest.mark.parametrize("encoding", ENCODINGS)
@settings(derandomize=True, deadline=None, max_examples=50)
@given(batches=st.lists(st.lists(st.text("a\0é", max_size=18))))
def test_codes_follow_first_sight(encoding, batches):
    assert_interns_like_a_dict(batches, ENCODINGS[encoding])


def test_codes_survive_growth():
    rng = random.Random(1)
    batches = [[f"https://example.org/{rng.randrange(40_000)}" for _ in range(20_000)] for _ in range(4)]
    assert_interns_like_a_dict([*batches, ["x" * 5_000_000, "y"], batches[0]], pa.array)
