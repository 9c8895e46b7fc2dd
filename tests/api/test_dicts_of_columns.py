import pytest

import bsp

COLUMNS = {"user": [1, 2], "age": [30, 40]}
ADVICE = "call the one with the ids 'id'"


def test_one_with_unknown_names_invents_no_vertices():
    with pytest.raises(bsp.InputError, match=ADVICE):
        bsp.read([(1, 2)], vertices=COLUMNS, inline=True)


@pytest.mark.parametrize("method", ["join", "subgraph"])
def test_one_with_unknown_names_gives_no_empty_answer(method):
    with bsp.read([(1, 2)], inline=True) as graph, pytest.raises(bsp.InputError, match=ADVICE):
        getattr(graph, method)(COLUMNS)
