"""Random graphs, written in every layout and dialect, read back equal at any share count and block size."""

import json
import re
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.reading.readback import plan, plan_vertices, read_graph

seeded = settings(derandomize=True, deadline=None, max_examples=120, database=None)

INTEGERS = st.one_of(st.integers(0, 9), st.integers(-(10**9), 10**9), st.integers(-(2**65), 2**65)).map(str)
AWKWARD = st.sampled_from(["007", "-0", "+1", "1e3", "NA", "null", "#ai", "%C3%85", "doc#a", "北京", "£5", "it's"])
WORDS = st.one_of(INTEGERS, AWKWARD, st.text("abcxyz019_/:.-", min_size=1, max_size=20))
ANY_TEXT = st.one_of(WORDS, st.text('ab1 \t,;"#%\r\n\N{NO-BREAK SPACE}é', min_size=1, max_size=6))
WEIGHTS = st.one_of(st.floats(allow_nan=False, allow_infinity=False), st.integers(0, 999).map(lambda n: n / 8))
LINE_ENDS = st.sampled_from(["\n", "\r\n", "\r"])
BLANKS = st.sampled_from([" ", "   ", " \N{NO-BREAK SPACE}", "\N{NO-BREAK SPACE}"])
MARKS = st.sampled_from(["\t", ",", ";"])
SETTLED = {"quotes": "always", "comments": "always", "ids": "text"}


def quoted(field, special):
    needs_quotes = re.search(f'[{special}"\r\n]|^\\s|\\s$|^[#%]([#%\\s]|$)', field)
    return '"' + field.replace('"', '""') + '"' if needs_quotes else field


def read_back(data, lines, planner=plan, **options):
    end = data.draw(LINE_ENDS)
    text = data.draw(st.sampled_from(["", "\ufeff"])) + end.join(lines) + data.draw(st.sampled_from(["", end, 2 * end]))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "graph").write_bytes(text.encode())
        source = planner([f"{folder}/graph"], **options)
        return read_graph(source, data.draw(st.integers(1, 9)), data.draw(st.sampled_from([1, 7, 64, 4096])))


def with_noise(data, lines):
    noise = st.sampled_from([[], [], [], [""], ["  "], ['# a "note, 1'], ["%%"]])
    return [text for line in lines for text in (line, *data.draw(noise))]


def link_lists(ids):
    return st.dictionaries(ids, st.lists(ids, max_size=5), min_size=1, max_size=10)


def pairs(lists):
    return [(source, target) for source, targets in lists.items() for target in targets]


@seeded
@given(st.data(), st.lists(st.tuples(INTEGERS, INTEGERS), min_size=1, max_size=30), MARKS | BLANKS)
def test_integer_pairs_need_no_options(data, edges, separator):
    title = data.draw(st.sampled_from([[], ["#Nodes: 5"], [f"citing{separator}cited"], ["Export of 2024", ""]]))
    assert read_back(data, title + with_noise(data, map(separator.join, edges))).edges == edges


@seeded
@given(st.data(), st.lists(st.tuples(ANY_TEXT, ANY_TEXT, WEIGHTS), max_size=15), MARKS, st.permutations(range(3)))
def test_tables_with_a_header_hold_any_id(data, edges, separator, order):
    names = data.draw(
        st.sampled_from([("source", "target", "weight"), ("FROM", "To", "Weight"), ("src", "dst", "weight")])
    )
    mark = data.draw(st.sampled_from(".," if separator == ";" else "."))
    pad = data.draw(st.sampled_from(["", " "]))
    rows = [names] + [(quoted(s, separator), quoted(t, separator), repr(w).replace(".", mark)) for s, t, w in edges]
    lines = [(pad + separator + pad).join(row[at] for at in order) for row in rows]
    assert read_back(data, with_noise(data, lines), **SETTLED).edges == edges


@seeded
@given(st.data(), link_lists(WORDS), BLANKS | MARKS, st.booleans())
def test_adjacency_lists(data, lists, separator, commas):
    lists = {"first": ["first", "first", "first"], **lists}
    between = "," if commas else separator
    lines = [source + separator + between.join(targets) for source, targets in lists.items()]
    graph = read_back(data, with_noise(data, lines), format="adjacency", header=False, **SETTLED)
    assert graph.edges == pairs(lists)
    assert graph.vertices == {*lists, *(target for _, target in pairs(lists))}


@seeded
@given(st.data(), link_lists(INTEGERS), BLANKS | MARKS, st.sampled_from(["spread", "commas", "last"]))
def test_ranked_lists_need_no_options(data, lists, separator, style):
    lists = {**lists, "11": ["12", "13"], "12": []}
    ranks = {source: data.draw(st.integers(1, 999)) / 16 for source in lists}
    lines = []
    for source, targets in lists.items():
        rank, links = str(ranks[source]), [",".join(targets)] if style == "commas" else targets
        lines.append(separator.join([source, *links, rank] if style == "last" else [source, rank, *links]))
    graph = read_back(data, with_noise(data, lines))
    assert graph.edges == pairs(lists)
    assert graph.declared == {source: {"rank": rank} for source, rank in ranks.items()}


@seeded
@given(st.data(), link_lists(ANY_TEXT))
def test_links_output_reads_back_as_a_graph_and_as_ranks(data, lists):
    ranks = {source: data.draw(st.sampled_from(["1", "1e-7", "0.15"])) for source in lists}
    lines = ["id\trank\tlinks"] + [
        "\t".join([quoted(source, "\t"), ranks[source], *(quoted(target, "\t,") for target in targets)])
        for source, targets in lists.items()
    ]
    expected = {source: {"rank": float(rank)} for source, rank in ranks.items()}
    assert read_back(data, lines)[:2] == (pairs(lists), expected)
    assert read_back(data, lines, plan_vertices)[:2] == ([], expected)


@seeded
@given(st.data(), st.lists(st.tuples(st.integers(1, 12), st.integers(1, 12), WEIGHTS), max_size=20), st.booleans())
def test_matrix_market_and_dimacs(data, arcs, dimacs):
    if dimacs:
        lines = ['c "roads', f"p sp 12 {len(arcs)}", "c", *(f"a {u} {v} {w}" for u, v, w in arcs)]
    else:
        banner = "%%MatrixMarket matrix coordinate real general"
        lines = [banner, "%note", f"12 12 {len(arcs)}", *(f"{u}  {v} {w:.16E}" for u, v, w in arcs)]
    graph = read_back(data, with_noise(data, lines))
    assert graph.edges == [(str(u), str(v), w) for u, v, w in arcs]
    assert list(graph.declared) == [str(vertex) for vertex in range(1, 13)]


@seeded
@given(st.data(), st.dictionaries(INTEGERS, WORDS, min_size=1), st.lists(st.tuples(INTEGERS, INTEGERS)))
def test_tve(data, labels, edges):
    lines = [f"t {len(labels)} {len(edges)}", *(f"v {id} {label} 3" for id, label in labels.items())]
    graph = read_back(data, with_noise(data, lines + [f"e {u} {v}" for u, v in edges]))
    assert graph[:2] == (edges, {id: {"label": label} for id, label in labels.items()})


@seeded
@given(st.data(), link_lists(st.integers(-5, 2**64) | st.sampled_from(["a b", "x,[y]"])), WEIGHTS, st.booleans())
def test_giraph(data, lists, weight, spaced):
    rows = [[source, weight, [[target, weight] for target in targets]] for source, targets in lists.items()]
    graph = read_back(data, [json.dumps(row, separators=(", " if spaced else ",", ":")) for row in rows])
    assert graph.edges == [(str(source), str(target), weight) for source, target in pairs(lists)]
    assert graph.declared == {str(source): {"value": weight} for source in lists}


def test_doubled_quotes_at_every_place_in_a_long_field(write):
    ids = [
        "a" * before + '"' * count + "b" * after for before in range(18) for count in range(3) for after in range(10)
    ]
    edges = [(id, id) for id in ids if id]
    rows = [",".join('"' + id.replace('"', '""') + '"' for id in edge) for edge in edges]
    assert read_graph(plan([write("\n".join(["source,target", *rows]))])).edges == edges
