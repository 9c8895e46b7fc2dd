import math

import pytest

from bsp.errors import InputError
from tests.io.reading.readback import plan, plan_vertices, read_graph

TABLES = {
    "ids": ("1\n2\n", {"1": {}, "2": {}}),
    "names": ("New York\nSão Paulo\n", {"New York": {}, "São Paulo": {}}),
    "a word that could be a header": ("book\npage\n", {"book": {}, "page": {}}),
    "title": ("Nodes\n\nid,kind\na,x\n", {"a": {"kind": "x"}}),
    "header alone": ("Id\na b\n", {"a b": {}}),
    "foreign header": ("Knoten\n1\n", {"1": {}}),
    "one value": ("1 Person\n2 City\n", {"1": {"value": "Person"}, "2": {"value": "City"}}),
    "two values": ("a,1,0.5\nb,2,1\n", {"a": {"value": 1, "value2": 0.5}, "b": {"value": 2, "value2": 1.0}}),
    "words over numbers": ("who,age\na,7\n", {"a": {"age": 7}}),
    "capitals": ("ID,RANK\n7,2\n", {"7": {"RANK": 2}}),
    "Gephi": ('Label,Id\n"Doe, J",7\n', {"7": {"Label": "Doe, J"}}),
    "empty cells": ("id\td\tx\na\t\tq\nb\tinf\t\n", {"a": {"d": None, "x": "q"}, "b": {"d": math.inf, "x": None}}),
    "padded numbers": ("id,zip\na,01234\n", {"a": {"zip": "01234"}}),
    "decimal commas": ("id;rank\na;0,5\n", {"a": {"rank": 0.5}}),
}


@pytest.mark.parametrize(("text", "expected"), TABLES.values(), ids=TABLES)
def test_values_are_named_and_typed(write, text, expected):
    declared = read_graph(plan_vertices([write(text)]), shares=2).declared
    assert repr(declared) == repr(expected)  # Unlike ==, this tells 1 from 1.0.


def test_vertices_join_a_graph(write):
    graph = read_graph(plan([write("a b 2\n")], vertices=write("a X\nc Y\n", "v.txt")), shares=3)
    assert graph[:2] == ([("a", "b", 2)], {"a": {"value": "X"}, "c": {"value": "Y"}})


def test_integers_may_turn_to_decimals_late_but_not_to_text(write):
    rows = "id,size\n" + "a,1\n" * 50_000
    assert read_graph(plan_vertices([write(rows + "b,0.5\n")])).declared["b"] == {"size": 0.5}
    with pytest.raises(InputError, match="line 50002: the size 'big' is not a number"):
        read_graph(plan_vertices([write(rows + "b,big\n")]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,rank\n1.0,0.5\n2.0,1.5\n", "line 2: '1.0' is not an integer"),
        ("id,rank\n1,0.5\n2,1.5\nTotal,2\n", "line 4: 'Total' is not an integer"),
    ],
)
def test_a_spreadsheets_slips_are_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read_graph(plan([write("1 2\n")], vertices=write(text, "v.csv")))
