import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from bsp.graph.ids.text_sorting import sort_indices

PIECES = st.sampled_from(["a", "b", "\0", "é", "\U0001f600", "http://example.org/", "1234567"])


@settings(max_examples=200)
@given(st.lists(st.lists(PIECES, max_size=6).map("".join), max_size=80))
def test_the_order_is_pythons(texts):
    order = sort_indices(pa.array(["skipped", *texts], pa.large_string())[1:])
    assert sorted(order) == list(range(len(texts)))
    assert [texts[at] for at in order] == sorted(texts)
