import pytest

import bsp


def test_a_dict_of_columns_with_unknown_names_is_refused():
    columns = {"user": [1, 2], "age": [30, 40]}
    with pytest.raises(bsp.InputError, match="call the one with the ids 'id'"):
        bsp.read([(1, 2)], inline=True, vertices=columns)
    with (
        bsp.read([(1, 2)], inline=True) as graph,
        pytest.raises(bsp.InputError, match="call the one with the ids 'id'"),
    ):
        graph.join(columns)
