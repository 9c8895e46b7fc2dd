"""Cytoscape's SIF, other rows with a relation in the middle, and Neo4j's CSV."""

import csv
import gzip
import io
import random

import pytest

import bsp
from bsp.errors import InputError
from tests.io.reading.readback import plan, read_graph

SIF = "a pp b\nb pp c\na pd d\nd pp e f\nlone\n"
SIF_EDGES = [("a", "b"), ("b", "c"), ("a", "d"), ("d", "e"), ("d", "f")]


@pytest.mark.parametrize("shares", [1, 3])
@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("g.sif", SIF, {}),
        ("G.SIF", "\ufeff" + SIF.replace(" ", "\t").replace("\n", "\r\n"), {}),
        ("g.sif.gz", gzip.compress(SIF.encode()), {}),
        ("g.txt", SIF, {"format": "sif"}),
        ("g.sif", "u how w\n" + SIF, {"header": True}),
    ],
    ids=range(5),
)
def test_sif(write, name, content, options, shares):
    graph = read_graph(plan([write(content, name)], **options), shares)
    assert (graph.edges, list(graph.declared)) == (SIF_EDGES, ["lone"])


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("heat shock\tbinds to\tp 53\t5,6\n", [("heat shock", "p 53"), ("heat shock", "5,6")]),
        ("1 1 2\n2 -1 3\n", [("1", "2"), ("2", "3")]),
        ("source\tinteraction\ttarget\na\tpp\tb\n", [("a", "b")]),
        ("a b\nb c\n", [("a", "b"), ("b", "c")]),
    ],
)
def test_other_files_called_sif(write, text, edges):
    assert read_graph(plan([write(text, "g.sif")])).edges == edges


def test_sif_has_the_interaction_as_a_column(write):
    with bsp.read(write(SIF, "g.sif"), where="interaction == 'pp' and source != 'b'", inline=True) as graph:
        assert graph.edges.to_arrow()["target"].to_pylist() == ["b", "e", "f"]


def test_a_sif_row_without_a_target(write):
    with pytest.raises(InputError, match="line 6: the row has 2 fields"):
        read_graph(plan([write(SIF + "a pp\n", "g.sif")]))


def facts(subjects, objects, relations, count):
    rng = random.Random(count)
    return [
        (subjects.format(rng.randrange(count // 4)), rng.choice(relations), objects.format(rng.randrange(count // 2)))
        for _ in range(count)
    ]


def as_tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


@pytest.mark.parametrize("count", [24, 5000])
@pytest.mark.parametrize(
    "kinds",
    [
        ("/m/{}", "/m/{}", ["/film/genre", "/people/spouse", "/award/winner"]),
        ("drug {}", "protein {}", ["inhibits", "binds"]),
        ("{}", "{}", ["_hypernym", "_has_part"]),
        ("gene{}", "gene{}", ["1", "-1"]),
    ],
    ids=lambda kinds: kinds[2][0],
)
def test_a_relation_is_told_from_a_kind_in_the_third_column(write, kinds, count):
    rows = facts(*kinds, count)
    edges = [(source, target) for source, _, target in rows]
    with pytest.raises(InputError, match=r"relation.*columns=\['1', '3'\]"):
        plan([write(as_tsv(rows))])
    assert read_graph(plan(["g.txt"], columns=["1", "3"])).edges == edges
    kind_last = write(as_tsv((source, target, kind) for source, kind, target in rows))
    assert read_graph(plan([kind_last], weighted=False)).edges == edges


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (SIF, {}),
        ("a pp b\nb pp c d\nc pd a\n", {}),
        ("<a> <p> <b> .\n<a> <q> <c> .\n<b> <p> <c> .\n", {}),
        ("a likes b 2\na hates c 1\nb likes c 5\n", {"weight": "4"}),
    ],
)
def test_more_rows_with_relations(write, text, options):
    with pytest.raises(InputError, match=r"relation.*format='sif'"):
        plan([write(text)], **options)


@pytest.mark.parametrize("third", ["{}", "2024-01-1{}", "0.{}"])
def test_measures_of_few_targets_are_no_objects(write, third):
    rows = [(f"user{number % 3}", f"page{number % 2}", third.format(number)) for number in range(9)]
    assert read_graph(plan([write(as_tsv(rows))], weighted=False)).edges == [row[:2] for row in rows]


def neo4j_export(people, quoting=csv.QUOTE_ALL):
    """Each person but the last knows the next."""
    rows = [["_id", "_labels", "age", "id", "weight", "_start", "_end", "_type", "notes", "since", "weight"]]
    rows += [[id, ":Person", 20 + id % 50, f"p{id}", 70, *[""] * 6] for id in range(people)]
    rows += [[*[""] * 5, id, id + 1, "KNOWS", '["a \\"b\\""]', 2000 + id, 0.5] for id in range(people - 2)]
    csv.writer(text := io.StringIO(), quoting=quoting).writerows(rows)
    return text.getvalue().encode()


@pytest.mark.parametrize("people", [4, 6000])
@pytest.mark.parametrize(
    ("pack", "quoting", "options"),
    [
        (bytes, csv.QUOTE_ALL, {}),
        (bytes, csv.QUOTE_MINIMAL, {"columns": ["_start", "_end"]}),
        (gzip.compress, csv.QUOTE_ALL, {"columns": ["6", "7"]}),
    ],
)
def test_neo4j(write, people, pack, quoting, options):
    path = write(pack(neo4j_export(people, quoting)), "all.csv")
    with bsp.read(path, edge_columns=["_type", "notes", "since"], inline=True, partitions=3, **options) as graph:
        assert graph.vertices.to_arrow().to_pylist() == [
            {"id": id, "_labels": "Person", "age": 20 + id % 50, "id_": f"p{id}", "weight": 70} for id in range(people)
        ]
        alike = {"weight": 0.5, "_type": "KNOWS", "notes": '["a \\"b\\""]'}
        assert graph.edges.to_arrow().to_pylist() == [
            {"source": id, "target": id + 1, "since": 2000 + id, **alike} for id in range(people - 2)
        ]


def test_a_relationship_without_an_end(write):
    with pytest.raises(InputError, match="line 8: the target is empty"):
        read_graph(plan([write(neo4j_export(4) + b",,,,,1,,KNOWS,,,1\n")]))


@pytest.mark.parametrize("header", ["_start,_end,_type", ":START_ID,:END_ID,:TYPE"])
def test_relationships_alone(write, header):
    assert read_graph(plan([write(f"{header}\n1,2,KNOWS\n")])).edges == [("1", "2")]
