"""Values of every type that tables hold come in unchanged, or are refused."""

import datetime as dt
import uuid
from decimal import Decimal

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bsp

FOR_EVER, NOON = dt.datetime(9999, 12, 31), dt.datetime(2024, 1, 1, 12, 0, 0, 5)
ODD = 2**53 + 1
"""The least integer that no float holds."""
UUIDS = [uuid.UUID(int=0xFEDCBA9876543210 << 60 | number) for number in range(3)]


def read(given, **options):
    return bsp.read(given, inline=True, partitions=3, **options)


def chain(values):
    return pa.table({"source": range(len(values)), "target": range(1, len(values) + 1), "x": values})


def edge_values(given, **options):
    with read(given, edge_columns=["x"], **options) as graph:
        return graph.edges.to_arrow()["x"].to_pylist()


def vertex_values(given, name="x"):
    with read([(0, 1)], vertices=given) as graph:
        return list(graph.vertices.to_dict(name).values())


def as_spark_writes(table, path, rows=100):
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False, row_group_size=rows)
    return path


@pytest.mark.parametrize("rows", [1, 100])
def test_sparks_times_do_not_wrap(tmp_path, rows):
    times = [FOR_EVER, NOON, None, dt.datetime(1, 1, 1), dt.datetime(2400, 1, 1), dt.datetime(1950, 1, 1, 1)]
    path = as_spark_writes(chain(times), tmp_path / "g.parquet", rows)
    assert edge_values(path) == times
    assert edge_values(path, where="x > '2025-01-01'") == [FOR_EVER, times[4]]
    path = as_spark_writes(pa.table({"id": [0, 1], "x": times[:2]}), tmp_path / "v.parquet", rows)
    assert list(map(dt.datetime.fromisoformat, vertex_values(path))) == times[:2]


def test_int96_keeps_nanoseconds(tmp_path):
    times = pa.array([1_700_000_000_123_456_789, -1], pa.timestamp("ns"))
    assert edge_values(as_spark_writes(chain(times), tmp_path / "g.parquet")) == times.to_pylist()


@pytest.mark.parametrize(
    ("first", "added"),
    [
        (pa.array([NOON], pa.timestamp("ns")), pa.array([FOR_EVER], pa.timestamp("s"))),
        (pa.array([FOR_EVER], pa.timestamp("s")), pa.array([NOON], pa.timestamp("ns"))),
        (pa.array([ODD]), pa.array([5.0])),
        (pa.array([3]), pa.array([0.5])),
        (pa.array([3]), pa.array([2**64 - 1], pa.uint64())),
        (pa.array([-3]), pa.array([4], pa.uint64())),
    ],
)
def test_a_column_of_two_types_takes_one_that_holds_both(first, added, tmp_path):
    expected = [*first.to_pylist(), *added.to_pylist()]
    with read(chain(first), edge_columns=["x"]) as graph:
        assert graph.with_edges(add=chain(added)).edges.to_arrow()["x"].to_pylist() == expected
    for name, values in ("a", first), ("b", added):
        pq.write_table(chain(values), tmp_path / name)
    assert edge_values(tmp_path) == expected


@pytest.mark.parametrize(
    ("first", "added"),
    [
        (pa.array([1], pa.timestamp("ns")), pa.array([FOR_EVER])),
        (pa.array([ODD]), pa.array([0.5])),
        (pa.array([-1]), pa.array([2**64 - 1], pa.uint64())),
    ],
)
def test_or_is_refused_if_none_does(first, added):
    with read(chain(first), edge_columns=["x"]) as graph, pytest.raises(bsp.InputError, match=r"'x' .* no one type"):
        graph.with_edges(add=chain(added))


def test_the_parts_of_a_vertex_table_may_differ_in_type(tmp_path):
    def parts(*columns):
        for id, values in enumerate(columns):
            pq.write_table(pa.table({"id": [id], "x": values}), tmp_path / f"part-{id}")
        return tmp_path

    assert vertex_values(parts([3], pa.array([2**64 - 1], pa.uint64()))) == [3, 2**64 - 1]
    assert vertex_values(parts([b"text"], [b"\xff"])) == [b"text", b"\xff"]
    assert vertex_values(parts(pa.array([[0.5]], pa.list_(pa.float32())), [[0.1]])) == [[0.5], [0.1]]
    with pytest.raises(bsp.InputError, match="no one type"):
        vertex_values(parts([ODD], [0.5]))


@pytest.mark.parametrize(
    ("spelled", "scale", "expected"),
    [
        ([ODD, -1], 0, [ODD, -1]),
        ([2**64 - 1, None], 0, [2**64 - 1, None]),
        ([ODD, 7], 10, [ODD, 7]),
        (["0.30", "0.70"], 2, [0.3, 0.7]),
    ],
)
def test_decimals(spelled, scale, expected):
    decimals = pa.array([cell and Decimal(cell) for cell in spelled], pa.decimal128(38, scale))
    assert edge_values(chain(decimals)) == expected
    assert vertex_values(pa.table({"id": [0, 1], "x": decimals})) == expected


def test_decimals_as_weights_and_past_64_bits():
    with read(chain([Decimal(cents) / 100 for cents in range(100)]), weight="x") as graph:
        assert graph.edges.to_arrow()["weight"].to_pylist() == [cents / 100 for cents in range(100)]
    huge = [Decimal(10**30 + 1), Decimal(1)]
    assert vertex_values({"id": [0, 1], "x": huge}) == list(map(str, huge))
    with pytest.raises(bsp.InputError, match="cast it to text"):
        edge_values(chain(huge))


@pytest.mark.parametrize("late", [["007"], [2**64 + 1], [ODD, 0.5]])
def test_text_that_a_float_would_alter(tmp_path, late):
    path, rows = tmp_path / "g.csv", "".join(f"1,2,{cell}\n" for cell in late)
    path.write_text("source,target,x\n" + "1,2,3\n" * 5000 + rows)
    with pytest.raises(bsp.InputError, match=f"line 5002: the x '{late[0]}' would be altered"):
        edge_values(path)
    path.write_text("source,target,x\n" + rows + "1,2,3\n")
    assert edge_values(path) == [*map(str, late), "3"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([NOON.date(), NOON], [dt.datetime(2024, 1, 1), NOON]),
        ([pd.Timestamp(1), None], [pd.Timestamp(1), None]),
        ([2**64 - 1, None], [2**64 - 1, None]),
        (UUIDS[:2], list(map(str, UUIDS[:2]))),
    ],
)
def test_pythons_values(values, expected):
    assert edge_values([(id, id, value) for id, value in enumerate(values)]) == expected
    assert edge_values(pd.DataFrame({"source": [0, 1], "target": [0, 1], "x": np.array(values, object)})) == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([(1, 2, NOON), (2, 3, NOON.replace(tzinfo=dt.UTC))], "zone"),
        ([(2**63, 1, 0), (1.5, 1, 0)], "all integers or all text"),
        (np.ma.masked_equal([[1, -1]], -1), "masked"),
        (np.array([[2**24 + 1, 1]], np.float32), r"below 2\*\*24"),
        (pd.DataFrame({"source": [1, "1"], "target": [2, 2], "x": 0}), "'source' must all be of one type"),
        (pd.DataFrame({"source": [1, 1], "target": [2, 2], "x": [1, "a"]}), "'x' must all be of one type"),
        (pa.table({"source": [b"\xff"], "target": [b"a"], "x": [0]}), "bytes that are not UTF-8 in its column"),
        (pa.table([[1], [2], [3], [4]], ["source", "target", "x", "x"]), "two columns called 'x'"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(bsp.InputError, match=message):
        edge_values(given)


def test_big_endian_ids():
    with read(np.array([[1, 2]], ">i4")) as graph:
        assert graph.edges.to_dict() == {1: 2}


@pytest.mark.parametrize("source", [5, -5])
def test_undirected_rows_of_unsigned_ids(source):
    targets = pa.array([2**64 - 1], pa.uint64())
    with read(pa.table({"source": [source], "target": targets, "type": ["Undirected"]})) as graph:
        assert {int(u): int(w) for u, w in graph.edges.to_dict().items()} == {source: 2**64 - 1, 2**64 - 1: source}


def uuid_table():
    ids = pa.array([id.bytes for id in UUIDS], pa.binary(16))
    ids = ids.cast(pa.uuid()) if hasattr(pa, "uuid") else ids
    return pa.table({"source": ids[:2], "target": ids[1:]})


def uuid_file(path):
    pq.write_table(uuid_table(), path)
    return path


@pytest.mark.parametrize(
    "make",
    [
        uuid_file,
        lambda _: uuid_table(),
        lambda _: [(UUIDS[0], UUIDS[1]), (UUIDS[1], UUIDS[2])],
        lambda _: {"source": UUIDS[:2], "target": UUIDS[1:]},
        lambda _: pd.DataFrame({"source": UUIDS[:2], "target": UUIDS[1:]}),
        lambda _: pl.DataFrame({"source": UUIDS[:2], "target": UUIDS[1:]}),
        lambda _: nx.path_graph(UUIDS, nx.DiGraph),
    ],
)
def test_uuids_are_their_text(make, tmp_path):
    a, b, c = map(str, UUIDS)
    with read(make(tmp_path / "g.parquet")) as graph:
        assert graph.edges.to_dict() == {a: b, b: c}
        assert graph.join({UUIDS[1]: 7}).to_dict() == {a: None, b: 7, c: None}
        assert graph.subgraph(UUIDS[1:]).edges.to_dict() == {b: c}
        assert graph.subgraph(uuid_table()["target"]).edges.to_dict() == {b: c}


def test_a_dictionary_of_string_views():
    texts = pa.DictionaryArray.from_arrays(pa.array([1, 0], pa.uint32()), pa.array(["a", "b"], pa.string_view()))
    edges, vertices = pa.table({"source": texts, "target": ["c", "c"], "x": texts}), pa.table({"id": texts, "x": texts})
    with read(edges, edge_columns=["x"], vertices=vertices) as graph:
        assert graph.edges.to_dict("x") == {"a": "a", "b": "b"}
        assert graph.vertices.to_dict("x") == {"a": "a", "b": "b", "c": None}


@pytest.mark.parametrize(
    "values", [pa.array([["a"], []], pa.large_list(pa.string_view())), pa.array([dt.timedelta(1), None])]
)
def test_other_vertex_columns(values):
    assert vertex_values(pa.table({"id": [0, 1], "x": values})) == values.to_pylist()


def test_a_column_is_mapped_to_numbers_only():
    with read([(0, 1)]) as graph, pytest.raises(bsp.InputError, match="must return numbers or bools"):
        graph.degrees["in_degree"].map(lambda degrees: degrees.astype(str))


def test_a_vertex_column_of_bytes(tmp_path):
    assert vertex_values(pa.table({"id": [0, 1], "x": [b"a", b"b"]})) == ["a", "b"]
    with read([(0, 1)], vertices=pa.table({"id": [0, 1], "x": [b"\xff\0", b"\xfe"]})) as graph:
        assert graph.vertices["x"].value_counts().to_dict() == {b"\xff\0": 1, b"\xfe": 1}
        graph.save(tmp_path / "g.bsp")
    with read(tmp_path / "g.bsp") as graph:
        assert graph.vertices.to_dict() == {0: b"\xff\0", 1: b"\xfe"}


@pytest.mark.parametrize("table", [dict, pd.DataFrame])
def test_a_column_of_mixed_objects(table):
    with read(table({"source": [1, 2], "target": [2, 3], "note": [1, "a"], "type": [{}, 3]})) as graph:
        assert graph.edges.to_dict() == {1: 2, 2: 3}
    assert vertex_values(table({"id": [0, 1, 2], "x": [1, "a", None]})) == ["1", "a", None]


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("name", ["id", "node"])
def test_a_dict_of_vertex_columns(column, name):
    columns = {name: column([1, 2]), "age": column([30, 40])}
    with read([(1, 2), (2, 3)], vertices=columns) as graph:
        assert graph.vertices.to_dict("age") == graph.join(columns).to_dict("age") == {1: 30, 2: 40, 3: None}
        assert graph.table(years=columns).to_dict() == {1: 30, 2: 40, 3: None}
        assert graph.subgraph(columns).edges.to_dict() == {1: 2}


@pytest.mark.parametrize("vectors", [{"a": [1, 2], "b": [3, 4]}, {"name": [0.5, 1.0], "b": [1.5, 2.0]}])
def test_a_dict_of_vectors_is_by_id(vectors):
    with read([tuple(vectors)], vertices=vectors) as graph:
        assert graph.vertices.to_dict() == graph.join(vectors).to_dict() == vectors
