import datetime as dt

import networkx as nx
import polars as pl
import pyarrow as pa
import pytest

import bsp
from bsp.io.reading.text import reader

NAMES = ["n", "score", "ok", "kind", "at"]
ROWS = [
    {
        "source": f"v{row * 7 % 11}",
        "target": f"v{row:03}",
        "n": None if row % 5 == 1 else row - 3,
        "score": row / 4,
        "ok": None if row % 7 == 2 else row % 2 == 0,
        "kind": [None, "a, b", "é", "007"][row % 4],
        "at": None if row == 3 else dt.datetime(2024, 1, 1, 8, row),
    }
    for row in range(50)
]


def as_file(suffix, write):
    def make(folder):
        write(pl.DataFrame(ROWS), path := folder / f"edges{suffix}")
        return path

    return make


def as_networkx(_):
    return nx.DiGraph((row["source"], row["target"], {name: row[name] for name in NAMES}) for row in ROWS)


@pytest.mark.parametrize("partitions", [1, 3])
@pytest.mark.parametrize(
    "make",
    [
        as_file(".csv", pl.DataFrame.write_csv),
        as_file(".csv", lambda frame, path: frame.write_csv(path, quote_style="always")),
        as_file(".tsv", lambda frame, path: frame.write_csv(path, separator="\t")),
        as_file(".parquet", lambda frame, path: frame.write_parquet(path, row_group_size=9)),
        lambda _: pl.DataFrame(ROWS).with_columns(pl.col("kind").cast(pl.Categorical)),
        lambda _: [tuple(row.values()) for row in ROWS],
        as_networkx,
    ],
)
def test_each_value_stays_with_its_edge(make, partitions, tmp_path, monkeypatch):
    async def entering(peer):
        edges = await peer.partition.in_edges()
        targets = peer.partition.ids.take(pa.array(range(peer.partition.size)).to_numpy().repeat(edges.degrees))
        yield {"target": targets, "kind": edges.columns["kind"].dictionary_decode()}

    monkeypatch.setattr(reader, "BLOCK_BYTES", 512)
    with bsp.read(make(tmp_path), edge_columns=NAMES, partitions=partitions, inline=True) as graph:
        assert graph.edges.to_arrow().to_pylist() == sorted(ROWS, key=lambda row: row["source"])
        assert graph.stream(entering).to_dict() == {row["target"]: row["kind"] for row in ROWS}


def read(tmp_path, text, name, **options):
    (path := tmp_path / "g.csv").write_text(text)
    with bsp.read(path, edge_columns=[name], inline=True, partitions=2, **options) as graph:
        return graph.edges.to_arrow()[name].to_pylist()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", "2.5"], [1, None, 2.5]),
        (["1", "\\N", ""], [1, None, None]),
        (["NA", "DE"], ["NA", "DE"]),
        (["007", "8"], ["007", "8"]),
        (["TRUE", "False", "NA"], [True, False, None]),
        (
            ["2024-01-31", "2024-01-31 09:30:00.25"],
            [dt.datetime(2024, 1, 31), dt.datetime(2024, 1, 31, 9, 30, 0, 250000)],
        ),
        (["2024-01-31T09:30+02:00"], [dt.datetime(2024, 1, 31, 7, 30, tzinfo=dt.UTC)]),
    ],
)
def test_spellings(tmp_path, cells, values):
    assert read(tmp_path, "source,target,x\n" + "".join(f"1,2,{cell}\n" for cell in cells), "x") == values


def test_undirected_rows_and_columns_by_position(tmp_path):
    assert read(tmp_path, "Source,Target,Type,x\n1,2,Undirected,5\n2,3,Directed,6\n", "x") == [5, 5, 6]
    assert read(tmp_path, "1,2,1700000000\n2,3,1700000001\n", "3") == [1700000000, 1700000001]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target,y\n1,2,3\n", "no column 'x'; its columns are 'source', 'target', 'y'"),
        ("source,target,x,x\n1,2,3,4\n", "two columns called 'x'"),
        ("source,target,x\n" + "1,2,3\n" * 9000 + "1,2,high\n", "line 9002: the x 'high' is not a number"),
        (
            "source,target,x\n" + "1,2,2024-01-31\n" * 9000 + "1,2,2024-02-31\n",
            "line 9002: the x '2024-02-31' is not a time",
        ),
        ("%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n", "no column 'x', nor any other"),
    ],
    ids=range(5),
)
def test_mistakes(tmp_path, text, message):
    with pytest.raises(bsp.InputError, match=message):
        read(tmp_path, text, "x")


def test_a_column_that_is_not_named_is_not_read(tmp_path):
    table = pa.table({"source": [1], "target": [2], "tags": [["a"]], "score": [0.5]})
    with bsp.read(table, where="score > 0", inline=True) as graph:
        assert graph.edge_columns == {"score": pa.float64()}
    with pytest.raises(bsp.InputError, match="'tags' holds list"):
        bsp.read(table, edge_columns=["tags"], inline=True)
