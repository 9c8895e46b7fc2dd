"""Files that could give a wrong graph without a word. Each is read right, or refused with an option that then works."""

import gzip
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from bsp.errors import InputError
from bsp.io.reading import listing
from tests.io.reading.readback import plan, read_graph

NEVER, ALWAYS, TEXT = {"quotes": "never"}, {"quotes": "always"}, {"ids": "text"}

# The header, a good row, the doubtful rows, what the refusal names, and the edges that each option makes of them.
DOUBTFUL = {
    "a quote across rows": (
        "from\tto",
        "a\tb",
        '"Weird\tc\nd\t12"',
        "quotes='never'",
        [(NEVER, [('"Weird', "c"), ("d", '12"')])],
    ),
    "quotes that Hadoop wrote as they were": (
        "from\tto",
        "a\tb",
        '"Heroes"\tHeroes',
        "quotes='never'.*quotes='always'",
        [(NEVER, [('"Heroes"', "Heroes")]), (ALWAYS, [("Heroes", "Heroes")])],
    ),
    "Spark's escape": ("from,to", "a,b", r'"p\",q",c', "backslash", []),
    "a backslash at the end": ("from,to", "a,b", r'"C:\",c', "quotes='always'", [(ALWAYS, [("C:\\", "c")])]),
    "a word piece": (
        "from,to",
        "a,b",
        "##ing,ball",
        "comments='always'.*comments='never'",
        [({"comments": "never"}, [("##ing", "ball")]), ({"comments": "always"}, [])],
    ),
    "a percentage": ("from\tto", "a\tb", "% Cotton\ty", "comments=", [({"comments": "never"}, [("% Cotton", "y")])]),
    "psql's footer": ("from to", "1 2", "(6 rows)", "ids='text'", [(TEXT, [("(6", "rows)")])]),
    "a comment without a blank": ("from to", "1 2", "#second batch", "ids='text'", [(TEXT, [("#second", "batch")])]),
    "a comment after a row": ("from to", "1 2", "1 2 # first", "4 fields", []),
    "R's round number": ("from,to", "1,2", "1e+05,2", "ids='text'", [(TEXT, [("1e+05", "2")])]),
}


@pytest.mark.parametrize("shares", [1, 3])
@pytest.mark.parametrize("before", [3, 40_000])
@pytest.mark.parametrize(("head", "good", "doubtful", "message", "readings"), DOUBTFUL.values(), ids=DOUBTFUL)
def test_a_doubtful_row_is_refused_wherever_it_is(write, head, good, doubtful, message, readings, before, shares):
    name = write("\n".join([head, *[good] * before, doubtful, *[good] * 3]))
    with pytest.raises(InputError, match=f"line {before + 2}: .*{message}"):
        read_graph(plan([name]), shares)
    for options, edges in readings:
        found = read_graph(plan([name], **options), shares).edges
        assert found == [found[0]] * before + edges + [found[0]] * 3


READ = {
    "a year among titles": ("It\t1984\n1984\tUs\nUs\tIt\n", [("It", "1984"), ("1984", "Us"), ("Us", "It")]),
    "a comment among integers": ("1 2\n# second batch\n2 3\n", [("1", "2"), ("2", "3")]),
    "a comment of another width": ("a,b\n# the second batch\nb,a\n", [("a", "b"), ("b", "a")]),
    "NetworkX's weights": ("1 2 {'weight': 2.5}\n2 3 {'kind': 'x'}\n", [("1", "2", 2.5), ("2", "3", 1)]),
    "NetworkX without weights": ("a b {}\nb c {}\n", [("a", "b"), ("b", "c")]),
    "two sides": ("% bip unweighted\n1 1\n1 2\n", [("left:1", "right:1"), ("left:1", "right:2")]),
    "a numbered graph": ("t 1 2\nv 0 x\nv 1 y\ne 0 1 0\n", [("0", "1")]),
    "unsigned entries": ("%%MatrixMarket matrix coordinate unsigned-integer general\n2 2 1\n1 2 3\n", [("1", "2", 3)]),
    "a flow network": ("p max 2 1\nn 1 s\nn 2 t\na 1 2 4\n", [("1", "2", 4)]),
    "times are no weights": ("# src dst unixtime\n1 2 1082040961\n1 3 1082155839\n", [("1", "2"), ("1", "3")]),
    "Hadoop's deflate": (zlib.compress(b"1 2\n"), [("1", "2")]),
    "pzstd": (b"\x50\x2a\x4d\x18\x04\0\0\0\0\0\0\0" + pa.compress(b"1 2\n", "zstd", asbytes=True), [("1", "2")]),
}  # fmt: skip

REFUSED = {
    "tuples": ("(0, 0) (0, 1) 2.5\n(0, 1) (1, 1) 1.0\n", "tuple"),
    "METIS": ("4 4\n2 4\n1 3\n2 4\n1 3\n", "METIS"),
    "Snappy": (b"\0\0\0\x04\0\0\0\x06\x04\x0c1 2\n", "Snappy"),
    "padded gzip": (gzip.compress(b"1 2\n") + bytes(512), "padded"),
    "an edge label": ("t 2 1\nv 0 x\nv 1 y\ne 0 1 7\n", "line 4: the edge has the label '7'"),
    "both directions of a coloring": ("p edge 2 2\ne 1 2\ne 2 1\n", "directed=True"),
}


@pytest.mark.parametrize(("content", "edges"), READ.values(), ids=READ)
def test_reads(write, content, edges):
    assert read_graph(plan([write(content)]), shares=3).edges == edges


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refuses(write, content, message):
    with pytest.raises(InputError, match=message):
        read_graph(plan([write(content)]), shares=3)


def test_snaps_mark_of_an_undirected_graph_is_obeyed_unless_overruled(write):
    name = write("# Undirected graph: roads.txt\n# FromNodeId\tToNodeId\n1\t2\n")
    assert plan([name]).traits.undirected
    assert not plan([name], directed=True).traits.undirected


@pytest.mark.parametrize("id", ["{}", "page {}"])
def test_peers_share_a_file_in_which_every_id_is_quoted(write, id):
    edges = [(id.format(row), id.format(row + 1)) for row in range(1000, 4000)]
    source = plan([write('"","from","to"\n' + "".join(f'"7","{u}","{v}"\n' for u, v in edges))])
    assert read_graph(source, shares=3).edges == edges
    assert all(990 < sum(len(batch.targets) for batch in source.read(share, 3)) < 1010 for share in range(3))


@pytest.mark.parametrize("given", ["t", "t/*.txt", "t/part-00000.txt"])
@pytest.mark.parametrize(
    ("mark", "message"),
    [("_delta_log/0.json", "Delta"), (".hoodie/hoodie.properties", "Hudi"), ("_temporary/0/x", "not finished")],
)
def test_a_table_or_an_unfinished_job_is_no_pile_of_files(write, given, mark, message):
    write("1 2\n", "t/part-00000.txt"), write("{}", f"t/{mark}")
    with pytest.raises(InputError, match=message):
        plan([given])


def test_hives_folders_are_read_unless_they_hold_a_column_that_counts(write):
    write("1 2\n", "t/_day=1/a"), write("2 3\n", "t/_day=2/a"), write("1 2\n", "w/weight=2/a")
    assert read_graph(plan(["t"])).edges == [("1", "2"), ("2", "3")]
    with pytest.raises(InputError, match="column 'weight' in a folder's name"):
        plan(["w"])


class StoreWithoutMarkers:
    """Like Google's: only a recursive listing shows what is in sub-folders."""

    type_name = "gcs"

    def open_input_file(self, path):
        return fs.LocalFileSystem().open_input_file(path)

    def get_file_info(self, what):
        found = fs.LocalFileSystem().get_file_info(what)
        return [entry for entry in found if entry.is_file] if isinstance(what, fs.FileSelector) else found


@pytest.mark.parametrize("given", ["t", "t/*/p*"])
def test_sub_folders_of_a_store_need_no_markers(write, tmp_path, monkeypatch, given):
    write("1 2\n", "t/day=1/p0"), write("2 3\n", "t/day=2/p0")
    monkeypatch.setattr(listing, "locate", lambda given: (StoreWithoutMarkers(), f"{tmp_path}/{given}"))
    assert read_graph(plan([given])).edges == [("1", "2"), ("2", "3")]


@pytest.mark.parametrize("key", ["a b.txt", "é.txt", "a#b.txt", "10%3A30.txt"])
def test_a_key_is_taken_literally(store, key):
    for name, text in (key, b"1 2\n"), ("a", b"3 4\n"), ("10:30.txt", b"3 4\n"):
        with store.filesystem.open_output_stream(f"{store.bucket}/{name}") as file:
            file.write(text)
    assert read_graph(plan([store.uri(key).replace("s3:", "s3a:")])).edges == [("1", "2")]


def test_a_peer_asks_a_store_about_one_file_only(store):
    for part in range(12):
        with store.filesystem.open_output_stream(f"{store.bucket}/in/p{part}") as file:
            file.write(b"1 2\n")
    source, asked = plan([store.uri("in/p[0-9]*")]), []
    store.denies = lambda request: asked.append(request.path)
    assert source.reachable(1, 2)
    assert len(asked) == 1


def test_a_warehouses_decimals_are_integers(write):
    ids = pa.array([1, 10**30], pa.decimal128(38, 0))
    pq.write_table(pa.table({"src": ids, "dst": ids}), name := write(b""))
    assert read_graph(plan([name])).edges == [("1", "1"), (str(10**30), str(10**30))]
