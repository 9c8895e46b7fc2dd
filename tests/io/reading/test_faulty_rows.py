"""Faults past the sample are reported with their true line, whichever share meets them."""

import gzip

import pytest

from bsp.errors import InputError
from bsp.io.reading import limits
from bsp.io.reading.text import reader, sample
from tests.io.reading.readback import plan, read_graph

GOOD_ROWS = 30_000
MTX = "%%MatrixMarket matrix coordinate pattern general\n"

FAULTS = {
    "short row": ("# edges", "1 2", "3", "the target is missing"),
    "long row": ("# edges", "1 2", "3 4 5", "the row has 3 fields"),
    "wider than the header": ("src,dst", "a,b", "Doe, J,b", "the row has 3 fields"),
    "late list": ("# edges", "1\t2", "3\t4,5", "'4,5' is not an integer.*format='adjacency'"),
    "empty source": ("src,dst", "a,b", ",b", "the source is empty"),
    "empty target": ("src,dst,weight", "a,b,1", "Total,,7", "the target is empty"),
    "second header": ("src,dst", "1,2", "src,dst", "the header comes again"),
    "missing weight": ("src,dst,weight", "a,b,1", "a,b,", "the weight is missing"),
    "infinite weight": ("# edges", "1 2 0.5", "1 2 1e999", "the weight '1e999' is not finite"),
    "NaN weight": ("# edges", "1 2 0.5", "1 2 NaN", "the weight 'NaN' is not finite"),
    "control character": ("# edges", "1 2 0.5", "1 2 \x1b[2J", r"the weight '\\x1b\[2J' is not a number"),
    "mixed marks": ("src;dst;weight", "a;b;0,5", "a;b;1.250", "'1.250' and the earlier '0,5' mix"),
    "bad rank": ("id\trank\tlinks", "1\t1\t2", "2\tx\t1", "the rank 'x' is not a number"),
    "open quote": ("src,dst", "a,b", 'a,"b', "a quote opens"),
    "NUL": ("# edges", "1 2", "1 \0", "the row holds a NUL"),
    "not UTF-8": ("# edges", "aa bb", "a caf\udce9", "the text is not UTF-8.*encoding="),
    "long id": ("# edges", "1 2", "1 " + "x" * (limits.MAX_ID_BYTES + 1), "an id is longer"),
    "undeclared vertex": ("p sp 2 9", "a 1 2 1", "a 1 3 1", "'3' is not among the declared vertices"),
    "unknown tag": ("t # 0", "v 1 x", "t # 1", "the row starts with 't'"),
    "cut JSON": ("# vertices", "[1,0,[[2,1]]]", "[1,0,[[2,1]", r"expected \[ID"),
    "JSON without weights": ("# vertices", "[1,0,[[2,1]]]", "[1,0,[[2],[3]]]", r"expected \[ID"),
    "late direction": ("src,dst,type", "a,b,Undirected", "a,b,Directed", "the type is not Undirected"),
}


@pytest.mark.parametrize(("shares", "end", "pack"), [(1, "\r", bytes), (3, "\r\n", bytes), (2, "\n", gzip.compress)])
@pytest.mark.parametrize(("head", "good", "bad", "message"), FAULTS.values(), ids=FAULTS)
def test_names_the_line(write, head, good, bad, message, shares, end, pack):
    text = end.join([head, *[good] * GOOD_ROWS, bad, good])
    with pytest.raises(InputError, match=f"^g.txt, line {GOOD_ROWS + 2}: {message}"):
        read_graph(plan([write(pack(text.encode(errors="surrogateescape")))]), shares)


def test_reports_the_first_negative_weight(write):
    source = plan([write("a b 2\nb c 1\nc a -0.5\nc b -1\n")])
    assert read_graph(source, shares=4).validation.negative_weight == "g.txt, line 3: the weight '-0.5' is negative"


def test_ids_may_turn_to_text_and_to_quotes_late(write):
    graph = read_graph(plan([write("1,2\n" * GOOD_ROWS * 2 + '007,"a, ""b"""\n')], ids="text"), shares=3)
    assert graph.edges == [("1", "2")] * GOOD_ROWS * 2 + [("007", 'a, "b"')]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MTX + "3 3 4\n1 2\n1 3\n", "declares 4 edges but holds 2; it may be cut short"),
        (MTX + "3 3 1\n1 2\n1 3\n", "declares 1 edges but holds 2$"),
        ("p sp 3 2\n", "declares 2 edges but holds 0"),
        ("t 2 0\nv 0 x\n", "declares 2 vertices but holds 1"),
        (MTX + f"{10**15} {10**15} 0\n", "line 2: .* memory holds at most"),
    ],
)
def test_declared_counts_must_hold(write, text, message):
    with pytest.raises(InputError, match=message):
        read_graph(plan([write(text)]), shares=3)


@pytest.mark.parametrize("rows_before", [0, GOOD_ROWS * 2])
@pytest.mark.parametrize("shares", [1, 8])
def test_a_row_has_a_limit(write, monkeypatch, rows_before, shares):
    for module in reader, sample:
        monkeypatch.setattr(module, "MAX_ROW_BYTES", 1 << 18)
    with pytest.raises(InputError, match=f"line {rows_before + 1}: the row is longer than the limit"):
        read_graph(plan([write("1 2\n" * rows_before + "3 " * (1 << 19))]), shares)


def test_a_file_named_twice_is_refused(write):
    write("1 2\n", "parts/a.txt")
    with pytest.raises(InputError, match=r"among the inputs twice, also as parts/a\.txt"):
        plan(["parts", "./parts/a.txt"])


def test_a_markdown_fence_is_no_vertex(write):
    with pytest.raises(InputError, match="Markdown fence"):
        plan([write("```text\na b c\nb c\n```\n")])


@pytest.mark.parametrize("shares", [2, 7, 23])
def test_late_fields_that_span_lines_may_span_shares(write, shares):
    notes = "x,y\n" * 500
    text = "src,dst,note,more\n" + "aaaa,bbbb,,\n" * GOOD_ROWS + f'c,d,"{notes}""!""","{notes}"\ne,5",,\n' * 100
    assert (
        read_graph(plan([write(text)]), shares).edges
        == [("aaaa", "bbbb")] * GOOD_ROWS + [("c", "d"), ("e", '5"')] * 100
    )


def test_declared_vertices_must_fit_under_the_processs_own_cap(write, monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda kind: (2**30, 2**30))
    with pytest.raises(InputError, match="memory holds at most 16,777,216"):
        plan([write(MTX + f"{10**8} {10**8} 0\n")])


@pytest.mark.parametrize("text", [MTX + "3 3 1\n1 2\n", "p sp 2 1\na 1 2 5\n", "t 1 0\nv 0 x\n", "[0,0,[[1,1]]]\n"])
def test_a_format_below_a_title_is_no_table(write, text):
    with pytest.raises(InputError, match=r"line 2: the \w+ format starts here"):
        plan([write("// my first graph\n" + text)])


@pytest.mark.parametrize("text", ['1,1.0,"2,3"\n2,0.5,3\n', 'a,"b,c"\nb,c\n'])
def test_links_that_a_spreadsheet_quoted_are_not_taken_for_one_id(write, text):
    with pytest.raises(InputError, match=r"line 1: '.,.' is in quotes"):
        plan([write(text)])
