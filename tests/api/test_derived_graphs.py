import gc
import weakref
from collections import Counter, defaultdict

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bsp
from bsp import thresholds
from bsp.algorithms import kcore, largest_component, pagerank, scc, sssp, wcc
from tests.graphs import PARTITION_COUNTS, multigraphs

KINDS = ["mail", "name", None]


def key(graph, source, target):
    return (source, target) if graph.is_directed() else tuple(sorted((source, target)))


def rows_of(graph):
    """Of NetworkX's."""
    return Counter((*key(graph, u, v), own["weight"], own["kind"]) for u, v, own in graph.edges(data=True))


def assert_same(ours, theirs):
    assert ours.vertices.to_arrow()["id"].to_pylist() == sorted(theirs)
    values = ours.vertices.to_dict("tag") if "tag" in ours.vertices else dict.fromkeys(theirs)
    assert values == dict(theirs.nodes(data="tag"))
    found = Counter(tuple(row.values()) for row in ours.edges.to_arrow().to_pylist())
    assert found == rows_of(theirs)
    assert ours.undirected != theirs.is_directed()
    directed = theirs.to_directed()
    assert ours.num_edges == directed.number_of_edges()
    assert ours.degrees.to_dict("in_degree") == dict(directed.in_degree)
    assert wcc(ours).to_dict() == {v: min(part) for part in nx.weakly_connected_components(directed) for v in part}


def rebuilt(old, edges, kind=None, nodes=None):
    new = (kind or type(old))()
    new.add_nodes_from(old.nodes(data=True) if nodes is None else nodes)
    new.add_edges_from(edges)
    return new


def step_filter(ours, theirs, draw):
    vertex = draw(st.sampled_from(sorted(theirs)))
    text, holds = draw(
        st.sampled_from(
            [
                ("weight >= 1", lambda u, v, own: own["weight"] >= 1),
                ("kind != 'mail' or weight == 0", lambda u, v, own: own["kind"] == "name" or own["weight"] == 0),
                (f"source != {vertex!r} and source < target", lambda u, v, own: u != vertex and u < v),
            ]
        )
    )
    both = not theirs.is_directed()
    kept = [(u, v, own) for u, v, own in theirs.edges(data=True) if holds(u, v, own) or (both and holds(v, u, own))]
    return ours.filter_edges(text), rebuilt(theirs, kept)


def step_subgraph(ours, theirs, draw):
    kept = draw(st.lists(st.sampled_from(sorted(theirs)), min_size=1))
    return ours.subgraph(kept), theirs.subgraph(kept).copy()


def step_simple(ours, theirs, draw):
    name, merge = draw(st.sampled_from([("sum", sum), ("min", min), ("max", max), ("count", len)]))
    copies = defaultdict(list)
    for u, v, own in theirs.edges(data=True):
        copies[key(theirs, u, v)].append(own)
    edges = [
        (u, v, {**some[0], "weight": merge([o["weight"] for o in some])}) for (u, v), some in copies.items() if u != v
    ]
    new = ours.simple(name)
    # Which copy is the first depends on the steps before, so the kind is taken from the result, if it is one of theirs.
    kinds = {(row["source"], row["target"]): row["kind"] for row in new.edges.to_arrow().to_pylist()}
    for u, v, own in edges:
        assert kinds[u, v] in [copy["kind"] for copy in copies[u, v]]
        own["kind"] = kinds[u, v]
    return new, rebuilt(theirs, edges)


def step_reverse(ours, theirs, draw):
    return ours.reverse(), theirs.reverse() if theirs.is_directed() else theirs


def step_undirected(ours, theirs, draw):
    return ours.to_undirected(), rebuilt(theirs, theirs.edges(data=True), nx.MultiGraph)


def step_contract(ours, theirs, draw):
    names = st.sampled_from(draw(st.sampled_from([[3, -1, 2**40], ["x", "y", "é"]])))
    labels = draw(st.dictionaries(st.sampled_from(sorted(theirs)), names, min_size=1))
    edges = [(labels[u], labels[v], own) for u, v, own in theirs.subgraph(labels).edges(data=True)]
    return ours.contract(ours.join(labels)["value"]), rebuilt(theirs, edges, nodes=set(labels.values()))


def step_change(ours, theirs, draw):
    is_text = isinstance(next(iter(theirs)), str)
    vertex = st.sampled_from([*sorted(theirs), *(["zz", "aa"] if is_text else [-5, 17, 2**50])])
    added = draw(st.lists(st.tuples(vertex, vertex, st.just(4.0), st.sampled_from([*KINDS, "new"])), max_size=4))
    removed = draw(st.lists(st.sampled_from([*theirs.edges(), (draw(vertex), draw(vertex))]), max_size=4))
    gone = {key(theirs, u, v) for u, v in removed}
    edges = [edge for edge in theirs.edges(data=True) if key(theirs, *edge[:2]) not in gone]
    edges += [(u, v, {"weight": weight, "kind": kind}) for u, v, weight, kind in added]
    return ours.with_edges(add=added, remove=removed), rebuilt(theirs, edges)


def step_largest(ours, theirs, draw):
    strong = draw(st.booleans())
    parts = (nx.strongly_connected_components if strong else nx.weakly_connected_components)(theirs.to_directed())
    largest = min(parts, key=lambda part: (-len(part), min(part)))
    return largest_component(ours, strong=strong), theirs.subgraph(largest).copy()


STEPS = [
    step_filter,
    step_subgraph,
    step_simple,
    step_reverse,
    step_undirected,
    step_contract,
    step_change,
    step_largest,
]


@settings(max_examples=80)
@given(multigraphs(), PARTITION_COUNTS, st.lists(st.sampled_from(STEPS), min_size=1, max_size=4), st.data())
def test_chains_agree_with_networkx(graph, partitions, steps, data):
    kinds = [data.draw(st.sampled_from(KINDS)) for _ in graph.edges[1:]]
    rows = [(*edge, kind) for edge, kind in zip(graph.edges, ["mail", *kinds], strict=True)]
    tags = {vertex: f"t{at}" for at, vertex in enumerate(graph.vertices)}
    first = theirs = nx.MultiDiGraph()
    theirs.add_nodes_from((vertex, {"tag": tag}) for vertex, tag in tags.items())
    theirs.add_edges_from((u, v, {"weight": weight, "kind": kind}) for u, v, weight, kind in rows)
    vertices = pa.table({"id": list(tags), "tag": list(tags.values())})
    with (
        pytest.MonkeyPatch.context() as patch,
        bsp.read(rows, vertices=vertices, edge_columns=["kind"], partitions=partitions, inline=True) as original,
    ):
        patch.setattr(thresholds, "BATCH_EDGES", 7)
        ours = original
        for step in steps:
            ours, theirs = step(ours, theirs, data.draw)
            assert_same(ours, theirs)
        assert_same(original, first)


@given(multigraphs(), st.sampled_from([2, 7]))
def test_the_order_of_edges_does_not_depend_on_the_partitions(graph, partitions):
    def edges(count):
        with graph.read(count) as loaded:
            changed = loaded.to_undirected().simple().with_edges(add=graph.edges)
            return changed.edges.to_arrow().to_pylist(), loaded.reverse().edges.to_arrow().to_pylist()

    assert edges(partitions) == edges(1)


def test_on_ray(ray):
    rows = [("a", "b", 1.0, "x"), ("b", "c", 2.0, "y"), ("c", "a", 3.0, "x"), ("c", "d", 4.0, "x")]
    with bsp.read(rows, edge_columns=["kind"], partitions=3) as graph:
        changed = graph.filter_edges("kind == 'x'").with_edges(add=[("b", "e", 5.0, "z")], remove=[("c", "d")])
        assert [tuple(row.values()) for row in changed.reverse().edges.to_arrow().to_pylist()] == [
            ("a", "c", 3.0, "x"), ("b", "a", 1.0, "x"), ("e", "b", 5.0, "z"),
        ]  # fmt: skip
        ranks = pagerank(changed)
        expected = graph.table(rank=ranks["rank"]).to_dict()
        graph._runner.group._hosts.close(reusable=False)
        assert graph.table(rank=ranks["rank"]).to_dict() == expected
        assert sssp(changed, source="c").to_dict() == {"a": 3, "b": 4, "c": 0, "d": None, "e": 9}


def test_a_dropped_graph_is_freed_at_once_and_the_last_one_frees_the_peers():
    async def note(peer):
        await peer.partition.in_edges(), await peer.partition.simple_edges()
        handles.append(weakref.ref(peer.partition.edges))

    handles = []
    gc.disable()
    try:
        first = bsp.read([(1, 2), (2, 3)], inline=True, partitions=1)
        second, third = first.reverse(), first.simple()
        first.run_peers(note), second.run_peers(note), third.run_peers(note)
        group = first._runner.group
        assert second.degrees.to_dict() == {1: 1, 2: 1, 3: 0}
        del second
        assert [bool(held()) for held in handles] == [True, False, True]
        del first
        assert [bool(held()) for held in handles] == [False, False, True]
    finally:
        gc.enable()
    with third:
        assert third.edges.to_dict() == {1: 2, 2: 3}
    assert group.closed


def test_a_sweep_of_filters_holds_no_earlier_graph(inline):
    async def adjacencies(peer):
        await peer.sync()
        return sum(type(item) is bsp.Adjacency for item in gc.get_objects())

    with bsp.read([(n, 7 * n % 50, n) for n in range(50)], inline=inline, partitions=2) as graph:
        counts = []
        for least in range(4):
            kcore(graph.filter_edges(f"weight > {least}"))
            counts.append(graph.run_peers(adjacencies)[0])
    assert counts[-1] <= counts[0]


def test_closing():
    with bsp.read([(1, 2)], inline=True) as graph:
        with graph.reverse() as derived:
            other = derived.reverse()
        with pytest.raises(bsp.BspError, match="closed"):
            wcc(derived)
        assert (graph.edges.to_dict(), other.edges.to_dict()) == ({1: 2}, {1: 2})
    assert other.closed


def test_new_text_ids_turn_integers_to_text_and_spelled_integers_do_not():
    with bsp.read([(2, 10)], inline=True, partitions=2) as graph:
        assert graph.with_edges(add=[("10", "x")]).edges.to_dict() == {"10": "x", "2": "10"}
        assert graph.with_edges(add=[("10", "3")]).edges.to_dict() == {2: 10, 10: 3}


def test_changes_are_read_by_the_columns_of_the_input(tmp_path):
    (tmp_path / "more.csv").write_text("score,right,left\n2,c,b\n")
    table = pa.table({"left": ["a"], "right": ["b"], "score": [1.0]})
    with bsp.read(table, columns=["left", "right"], weight="score", inline=True) as graph:
        changed = graph.with_edges(add=tmp_path / "more.csv").with_edges(add=[("c", "d", 3)], remove=table)
        assert changed.edges.to_dict("weight") == {"b": 2, "c": 3}


def test_negative_weights_are_those_of_the_derived_graph():
    with bsp.read([(1, 2, -1.0), (2, 3, 1.0)], inline=True) as graph:
        assert sssp(graph.filter_edges(pc.field("weight") > 0), source=2).to_dict() == {1: None, 2: 0, 3: 1}
        with pytest.raises(bsp.InputError, match="from 2 has the negative weight -1"):
            sssp(graph.reverse(), source=2)


async def one_way(peer):
    yield peer.partition.edges


async def out_of_range(peer):
    yield {"source": np.array([0]), "target": np.array([9])}


async def no_edges(peer):
    yield [1, 2]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda graph: graph.subgraph(graph.edges.to_arrow()), "these rows are edges"),
        (lambda graph: graph.simple("count").with_edges(add=[(1, 2)]), r"must be \(source, target, weight\)"),
        (lambda graph: graph.with_edges(add=[(1, 2, 0.5)]), "have weights, and the graph has none"),
        (lambda graph: graph.contract(pagerank(graph)["rank"]), "ids are integers or text"),
        (lambda graph: graph.simple("median"), "weights must be 'sum'"),
        (lambda graph: graph.filter_edges("weight > 1"), "no column 'weight'; there are 'source', 'target'"),
        (lambda graph: graph.filter_edges(pc.field("x") > 1), "cannot be applied"),
        (lambda graph: graph.derive(one_way, undirected=True), "each edge both ways"),
        (lambda graph: graph.derive(out_of_range), "no vertex number 9"),
        (lambda graph: graph.derive(no_edges), "yields an Adjacency"),
    ],
)
def test_mistakes(action, message):
    with bsp.read([(1, 2), (2, 3)], inline=True, partitions=2) as graph:
        with pytest.raises(bsp.BspError, match=message):
            action(graph)
        assert len(scc(graph)) == 3


@pytest.mark.parametrize(
    "kind", [list, iter, np.array, pa.array, pd.Series, pl.Series, lambda ids: dict.fromkeys(ids).keys()]
)
@pytest.mark.parametrize("ids", [[1, 2, 3, 9], ["a", "b", "c", "z"]])
def test_a_subgraph_of_any_list_of_ids(kind, ids):
    first, second, third, unknown = ids
    with bsp.read({(first, second), (second, third)}, inline=True, partitions=2) as graph:
        assert graph.subgraph(kind([first, second])).edges.to_dict() == {first: second}
        assert graph.subgraph(graph.edges.filter(f"source == {second!r}")).edges.to_dict() == {second: third}
        with pytest.raises(bsp.InputError, match=f"no vertex {unknown!r}"):
            graph.subgraph(kind([first, unknown]))


def test_a_column_may_be_an_array_a_dict_or_a_result():
    with bsp.read([(1, 2), (3, 4)], inline=True, partitions=2) as graph:
        for labels in np.array([1, 1, 3, 3]), {1: 1, 2: 1, 3: 3, 4: 3}, wcc(graph):
            assert graph.contract(labels).edges.to_dict() == {1: 1, 3: 3}


def test_a_graph_without_vertices():
    with bsp.read([("a", "b")], inline=True, partitions=2) as graph:
        empty = largest_component(graph.subgraph([]))
        assert (empty.num_vertices, len(empty.edges), len(pagerank(empty.simple()))) == (0, 0, 0)
        assert empty.with_edges(add=[("c", "d")]).edges.to_dict() == {"c": "d"}


def test_the_command_derives_in_order(command, tmp_path):
    (tmp_path / "g.csv").write_text("source,target,weight,kind\na,b,1,x\na,b,2,x\nb,a,9,x\nb,c,1,x\nc,a,1,y\nd,e,1,x\n")
    options = "--where", "kind == 'x' and weight < 5", "--simple", "--largest-component", "weak"
    assert command("degrees", "g.csv", *options).stdout == "id\tin_degree\tout_degree\na\t0\t1\nb\t1\t1\nc\t1\t0\n"
    assert command("sssp", "g.csv", "--source", "a", *options).stdout.split()[2:] == ["a", "0", "b", "3", "c", "4"]
    failed = command("wcc", "g.csv", "--where", "1 < scor")
    assert failed.returncode == 2 and "'kind'" in failed.stderr and failed.stderr.endswith("1 < scor\n      ^^^^\n")
