"""`match` with named edges and `having`, against trying every tuple of vertices and edges."""

import datetime
import itertools
from collections import Counter
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bsp
from bsp.algorithms import bfs, match
from bsp.algorithms.matching import filtering, read_pattern, search
from bsp.algorithms.matching.steps import RoundLimits
from tests.graphs import PARTITION_COUNTS

# Each condition means the same in Python, which is the oracle.
QUERIES = [
    ("(a)-[x]->(b)-[y]->(c)", "x.ts < y.ts and a.age > 30"),
    ("(a)-[x]->(b)-[y]->(c)-[z]->(a)", "x.ts < y.ts < z.ts"),
    ("(a)-[x]->(b); (b)-[y]->(c); (c)-[z]->(d)", "x.ts < y.ts and y.ts < z.ts and z.ts - x.ts <= 5"),
    ("(a)-[x]-(b)-[y]-(c)--(d)--(a)", "x.kind == y.kind and x.weight > 0.5 and y.ts != 3"),
    ("(a)<-[x]-(b)-[]->(c), (b)-->(d), !(a)-[]->(c)", "x.kind in ('mail', 'call') and b.city != a.city"),
    ("(a)--(b)--(c)--(d)--(e)", "a.age < e.age and b.city == c.city and c.id != d.id"),
    ("(a)-[x]->(b), (a)-[y]->(b)--(c), (b)--(d)", "x.ts + 1 < y.ts"),
    ("(a)-[x]->(a)--(b)--(c)", "x.ts * 10 > a.age"),
    ("(a)-[x]-(a)", "x.ts * 10 > a.age"),
    ("(a)--(b)--(c)--(a), (c)-[x]->(d)", "a.id < b.id and (x.ts > 5 or a.age > d.age)"),
    ("(a)--(b)--(c)--(d)--(a)", "b.age >= 30"),
]


def random_graph(seed):
    """With loops, repeated edges and a vertex that has none."""
    random = np.random.default_rng(seed)
    size, count = int(random.integers(4, 8)), int(random.integers(8, 32))
    vertices = {"id": range(size + 1), "age": random.integers(1, 7, size + 1) * 10}
    vertices["city"] = random.choice(["Oslo", "Lima"], size + 1)
    edges = {name: random.integers(0, size, count) for name in ("source", "target")}
    edges |= {"weight": random.random(count), "ts": random.integers(0, 9, count)}
    return pa.table(vertices), pa.table(edges | {"kind": random.choice(["mail", "call", "visit"], count)})


def read(vertices, edges, partitions=2, **options):
    return bsp.read(
        edges, vertices=vertices, edge_columns=["ts", "kind"], partitions=partitions, **{"inline": True} | options
    )


def every_way(vertices, edges, undirected, text, having):
    """A row of ids and then of the named edges' columns, for each choice of vertices and of named edges."""
    pattern, test, found = read_pattern(text), compile(having, "having", "eval"), []
    named = [edge.name for edge in pattern.edges if edge.name]
    between = {pair: [] for pair in itertools.product([False, True], range(len(vertices)), range(len(vertices)))}
    for row in edges.to_pylist():
        u, v = row["source"], row["target"]
        for pair in {(True, u, v), (not undirected, u, v), (False, u, v), (False, v, u), (undirected, v, u)}:
            between[pair].append(SimpleNamespace(**row))
    for chosen in itertools.permutations([SimpleNamespace(**row) for row in vertices.to_pylist()], len(pattern)):
        options = [between[e.directed, chosen[e.source].id, chosen[e.target].id] for e in pattern.edges]
        if all(bool(some) != edge.forbidden for some, edge in zip(options, pattern.edges, strict=True)):
            for picks in itertools.product(*(some for some, e in zip(options, pattern.edges, strict=True) if e.name)):
                if eval(test, dict(zip([*pattern.names, *named], [*chosen, *picks], strict=True))):
                    found.append((*(v.id for v in chosen), *(x for e in picks for x in (e.weight, e.ts, e.kind))))
    return Counter(found), Counter({row[: len(pattern)] for row in found})


def rows(result):
    return Counter(zip(*result.to_arrow().to_pydict().values(), strict=True))


@pytest.mark.parametrize(("pattern", "having"), QUERIES)
@settings(max_examples=8)
@given(st.integers(0, 2**32), st.booleans(), PARTITION_COUNTS, st.booleans())
def test_matches_are_the_tuples_that_satisfy_the_condition(
    pattern, having, seed, undirected, partitions, in_small_steps
):
    vertices, edges = random_graph(seed)
    per_edge, once = every_way(vertices, edges, undirected, pattern, having)
    with read(vertices, edges, partitions, undirected=undirected) as graph, pytest.MonkeyPatch.context() as patch:
        if in_small_steps and partitions < 7:
            patch.setattr(search, "ROUND", RoundLimits(work=900, words=40, matches=30))
            patch.setattr(search, "FULL_QUEUE", 20)
            patch.setattr(filtering, "CHUNK", 25)
        assert rows(match(graph, pattern, having=having)) == once
        assert match(graph, pattern, having=having, count=True) == len(once)
        if "[x]" in pattern:
            assert rows(match(graph, pattern, having=having, per_edge=True)) == per_edge
            assert match(graph, pattern, having=having, per_edge=True, count=True) == per_edge.total()


def test_times_empty_cells_and_limits(inline):
    hours = [datetime.datetime(2024, 1, 1, hour) for hour in (9, 8, 10, 13)]
    edges = pa.table({"source": list("abbbb"), "target": list("bcccd"), "ts": [*hours, None], "kind": ["k"] * 5})
    pattern, having = "(u)-[x]->(v)-[y]->(w)", "0 < y.ts - x.ts <= 3600 and x.ts > '2023-12-31' and x.kind == y.kind"
    with read(None, edges, 3, inline=inline) as graph:
        assert match(graph, pattern, having=having, per_edge=True).to_arrow().to_pylist() == [
            {"u": "a", "v": "b", "w": "c", "x.ts": hours[0], "x.kind": "k", "y.ts": hours[2], "y.kind": "k"}
        ]
        assert rows(match(graph, pattern, having="y.ts is None")) == {("a", "b", "d"): 1}
        assert [len(match(graph, pattern, per_edge=True, limit=limit)) for limit in (3, 9)] == [3, 4]
        depths = bfs(graph, source="b")
        assert rows(match(graph, "(u)-->(v)", having="u.depth < v.depth and v != 'c'", values=depths)) == {
            ("b", "d"): 1
        }


def test_unique_keeps_the_symmetries_that_the_condition_does_not_touch():
    with bsp.read(nx.star_graph(5), inline=True) as graph:
        found = match(graph, "(a)--(h)--(b), (h)--(c)", having="c.id > 3", unique=True)
        assert len(found) == len({(frozenset([a, b]), c) for a, _, b, c in rows(found)}) == 2 * 6


def test_a_condition_cuts_the_search_short():
    """Without it there are 10^13 paths. No edge can be ruled out by itself."""
    sources, targets = np.nonzero(~np.eye(30, dtype=bool))
    edges = pa.table({"source": sources, "target": targets, "ts": targets - sources, "kind": ["k"] * len(sources)})
    pattern = "(v0)" + "".join(f"-[e{i}]->(v{i + 1})" for i in range(8))
    with read(None, edges) as graph:
        count = match(graph, pattern, having=" and ".join(f"e{i}.ts == e{i + 1}.ts" for i in range(7)), count=True)
    assert count == 2 * sum(30 - 8 * step for step in (1, 2, 3))


def test_the_first_choice_that_passes_settles_a_match():
    """Each of the three has 10^12 choices."""
    sources = np.arange(30_000) % 3
    edges = pa.table({"source": sources, "target": (sources + 1) % 3, "ts": np.arange(30_000), "kind": ["k"] * 30_000})
    with read(None, edges) as graph:
        assert match(graph, "(a)-[x]->(b)-[y]->(c)-[z]->(a)", having="x.ts < y.ts < z.ts", count=True) == 3


def test_both_spellings_give_one_pattern():
    cypher = read_pattern("(a)-->(b)<--(), (b)--(c), !(a)-->(c)")
    assert read_pattern("(a)-[]->(b)<-[ ]-(); (b) -[]- (c); !(a)-[]->(c)") == cypher


@pytest.mark.parametrize(
    ("pattern", "options", "message"),
    [
        ("(a)-[x]->(b)-[x]->(c)", {}, "column 15: the name 'x' is taken"),
        ("(a)-[x]->(x)", {}, "column 11: the name 'x' is an edge's"),
        ("(a)--(b), !(a)-[x]->(b)", {}, "a forbidden edge cannot have a name"),
        ("(a)-[x:KNOWS]->(b)", {}, "test one of its columns with having="),
        ("(a)<-[]->(b)", {}, "one arrowhead"),
        ("(a)-[x->(b)", {}, "column 7: expected ']'"),
        ("(a)-->(b)", {"per_edge": True}, "needs a named edge"),
        ("(a)-[x]->(b)", {"having": "ts > 1"}, "'ts' in the condition is no column of a named vertex or edge"),
        ("(a)-[x]->(b)", {"having": "a.age > 1 and x.st > 1"}, "column 15 .* no column 'x.st'; there are .*'x.ts'"),
        ("(a)-[x]->(b)", {"having": "x.ts > a.city"}, "cannot be compared"),
        ("(a)-[x]->(b)", {"having": "x.ts = 1"}, "compare with =="),
    ],
)
def test_a_mistake_is_refused_at_the_call(pattern, options, message):
    with read(*random_graph(0)) as graph, pytest.raises(bsp.InputError, match=message):
        match(graph, pattern, **options)


def test_the_command_reads_the_columns_that_the_condition_mentions(command, tmp_path):
    (tmp_path / "g.csv").write_text("source,target,weight,ts,note\na,b,1,5,p\nb,c,2,6,q\nb,d,2,4,r\nb,e,0,7,s\n")
    arguments = "--pattern", "(a)-[x]->(b); (b)-[y]->(c)", "--having", "x.ts < y.ts and y.weight > 0"
    done = command("match", "g.csv", *arguments, "-o", "out.csv")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out.csv").read_text().split() == ["a,b,c", "a,b,c"]
