"""`match`, `simulate` and `bipartite_matching` against NetworkX, plain definitions, and published counts."""

import itertools
import json
import math
import tracemalloc
from collections import Counter

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from networkx.algorithms import isomorphism

import bsp
from bsp.algorithms import bipartite_matching, match, simulate
from bsp.algorithms.matching import search, squares
from bsp.algorithms.matching.steps import RoundLimits
from tests.graphs import PARTITION_COUNTS, multigraphs

SQUARE = "(a)--(b)--(c)--(d)--(a)"
SEEDS = st.integers(0, 2**32)
SHAPES = [g for g in nx.graph_atlas_g()[1:209] if nx.is_connected(g)]  # all, up to six vertices


def rows(result):
    return Counter(zip(*result.to_arrow().to_pydict().values(), strict=True))


def read(network, partitions=2, **options):
    return bsp.read(network, partitions=partitions, **{"inline": True, **options})


def random_case(seed, directed):
    """A graph with a few loops and two labels, and a pattern that is labelled in part."""
    random = np.random.default_rng(seed)
    network = nx.gnp_random_graph(int(random.integers(5, 11)), random.uniform(0.25, 0.6), seed, directed)
    network.add_edges_from((v, v) for v in network if v == 0 or random.random() < 0.1)
    nx.set_node_attributes(network, {v: "xy"[v % 3 == 0] for v in network}, "label")
    shape = SHAPES[random.integers(random.choice([10, 31, len(SHAPES)]))]
    pattern = type(network)()
    pattern.add_nodes_from((u, {"label": "xy"[u % 2]} if random.random() < 0.2 else {}) for u in shape)
    for u, w in shape.edges:
        pattern.add_edges_from([[(u, w)], [(u, w)], [(w, u)], [(u, w), (w, u)]][random.integers(4)])
    pattern.add_edges_from((u, u) for u in shape if random.random() < 0.04)
    return network, pattern


def labels_agree(vertex, wanted):
    return wanted.get("label") in (None, vertex["label"])


def embeddings(network, pattern, induced, node_match=labels_agree):
    kind = isomorphism.DiGraphMatcher if network.is_directed() else isomorphism.GraphMatcher
    matcher = kind(network, pattern, node_match)
    found = matcher.subgraph_isomorphisms_iter() if induced else matcher.subgraph_monomorphisms_iter()
    return [tuple(sorted(mapping, key=mapping.get)) for mapping in found]


@pytest.fixture
def tiny_rounds(monkeypatch):
    """Makes the search pause and hold tasks back at every turn."""
    monkeypatch.setattr(search, "ROUND", RoundLimits(work=150, words=12, matches=3))
    monkeypatch.setattr(search, "FULL_QUEUE", 10)
    monkeypatch.setattr(squares, "EDGES_IN_FLIGHT", 10)


@settings(max_examples=200)
@given(SEEDS, st.booleans(), st.booleans(), PARTITION_COUNTS)
def test_matches_are_those_of_networkx(seed, directed, induced, partitions):
    network, pattern = random_case(seed, directed)
    expected = embeddings(network, pattern, induced)
    symmetries = embeddings(pattern, pattern, True, dict.__eq__)
    with read(network, partitions) as graph:
        assert rows(match(graph, pattern, induced=induced)) == Counter(expected)
        assert match(graph, pattern, induced=induced, count=True) == len(expected)
        unique = list(rows(match(graph, pattern, induced=induced, unique=True)).elements())
        assert Counter(tuple(row[u] for u in image) for row in unique for image in symmetries) == Counter(expected)
        assert match(graph, pattern, induced=induced, unique=True, count=True) == len(unique)


@pytest.mark.parametrize("induced", [False, True])
def test_every_small_shape_is_counted_in_tiny_rounds(tiny_rounds, induced):
    network = nx.gnp_random_graph(9, 0.55, seed=3)
    with read(network, 3) as graph:
        for shape in SHAPES[:31]:
            expected = embeddings(network, shape, induced, None)
            assert match(graph, shape, induced=induced, count=True) == len(expected)
            if len(shape) < 5:
                assert rows(match(graph, shape, induced=induced)) == Counter(expected)


@pytest.mark.parametrize(
    ("pattern", "holds"),
    [
        ("(a)-->(b)-->(c), !(a)-->(c)", lambda e, a, b, c: e(a, b) and e(b, c) and not e(a, c)),
        ("(a)--(b)<--(c), !(a)--(c)", lambda e, a, b, c: (e(a, b) or e(b, a)) and e(c, b) and not (e(a, c) or e(c, a))),
        ("(a)-->(b), (a)-->(c), !(b)-->(c)", lambda e, a, b, c: e(a, b) and e(a, c) and not e(b, c)),
        ("(a)-->(b)-->(c)-->(c), !(a)<--(b)", lambda e, a, b, c: e(a, b) and e(b, c) and e(c, c) and not e(b, a)),
        ("(a)<--(b)-->(c), !(b)--(b)", lambda e, a, b, c: e(b, a) and e(b, c) and not e(b, b)),
    ],
)
@settings(max_examples=10)
@given(multigraphs(max_vertices=8), PARTITION_COUNTS)
def test_forbidden_edges_on_multigraphs(pattern, holds, multigraph, partitions):
    has_edge = multigraph.networkx().has_edge
    expected = [row for row in itertools.permutations(multigraph.vertices, 3) if holds(has_edge, *row)]
    with multigraph.read(partitions) as graph:
        assert rows(match(graph, pattern)) == Counter(expected)
        assert match(graph, pattern, count=True) == len(expected)


def test_anonymous_vertices_and_limits(inline):
    with read([("hub", leaf) for leaf in "abcd"], inline=inline) as graph:
        assert rows(match(graph, "()<--(h)-->()")) == {("hub",): 12}
        everything = rows(match(graph, "(x)<--()-->(y)"))
        for limit in (1, 5, 99):
            some = match(graph, "(x)<--()-->(y)", limit=limit)
            assert rows(some) <= everything
            assert len(some) == match(graph, "(x)<--()-->(y)", limit=limit, count=True) == min(limit, 12)
        nothing = match(graph, "(x)-->(y)-->(z)")
        assert (nothing.columns, len(nothing.to_arrow())) == (["x", "y", "z"], 0)


def test_the_unique_rows_do_not_depend_on_the_partitions():
    found = []
    for partitions in (1, 2, 7):
        with read(nx.karate_club_graph(), partitions) as graph:
            found.append(rows(match(graph, SQUARE, unique=True)))
    assert found[0] == found[1] == found[2]


def test_large_and_symmetric_patterns():
    with read(nx.star_graph(200)) as graph:
        assert match(graph, nx.star_graph(63), count=True) == math.perm(200, 63)
    with read(nx.cycle_graph(64)) as graph:
        assert match(graph, nx.cycle_graph(64), count=True) == len(match(graph, nx.path_graph(64))) == 128
        assert len(simulate(graph, nx.cycle_graph(64))) == 64
    for shape, automorphisms in ((nx.petersen_graph(), 120), (nx.hypercube_graph(4), 384), (nx.frucht_graph(), 1)):
        with read(nx.convert_node_labels_to_integers(shape)) as graph:
            assert (match(graph, shape, count=True), match(graph, shape, count=True, unique=True)) == (automorphisms, 1)


def test_a_hub_is_searched_and_not_scanned(monkeypatch):
    def counted(*arguments):
        outcome = run_tasks(*arguments)
        work[-1] += outcome[1]
        return outcome

    run_tasks, work = search.run_tasks, []
    monkeypatch.setattr(search, "run_tasks", counted)
    for spokes in 1000, 4000:
        work.append(0)
        with read(nx.wheel_graph(spokes + 1), 1) as graph:
            # Each spoke is the chord of one diamond, which has four automorphisms.
            assert match(graph, "(a)--(b)--(c)--(d)--(a); (a)--(c)", count=True) == 4 * spokes
    assert 0 < work[1] < 5 * work[0]


def test_queues_stay_short_however_many_tasks_there_are(tiny_rounds, monkeypatch):
    work, lengths = search.Search._work, []

    def watched(self, fewest_hops):
        lengths.append(sum(len(batch.words) for queue in self._queues for batch in queue))
        return work(self, fewest_hops)

    monkeypatch.setattr(search.Search, "_work", watched)
    with read(nx.complete_graph(10), 3) as graph:
        assert match(graph, nx.cycle_graph(5), count=True) == math.perm(10, 5)
    assert max(lengths) < 500 < len(lengths)


@pytest.mark.parametrize(("pattern", "copies"), [("(a)-->(b)-->(c)-->(d)", 1), (SQUARE, 0)])
def test_more_partitions_take_no_more_memory_for_each_vertex(monkeypatch, pattern, copies):
    monkeypatch.setattr(search, "ROUND", RoundLimits(work=1 << 25, words=1 << 10, matches=1))
    monkeypatch.setattr(squares, "EDGES_IN_FLIGHT", 1 << 14)
    size, peaks = 200_000, []
    ring = pa.table({"source": np.arange(size), "target": np.roll(np.arange(size), -1)})
    for partitions in (2, 2, 16):  # the first run compiles
        with read(ring, partitions) as graph:
            if peaks:
                tracemalloc.start()
            assert match(graph, pattern, count=True) == copies * size
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.parametrize(
    ("pattern", "having", "purpose"),
    [
        ("(a)-->(b)-->(c)-->(a)", None, "the search for matches"),
        (SQUARE, None, "counting 4-cycles"),
        ("(a)-[x]->(b)-->(c)-->(a)", "x.weight < 0.01", "sorting the named edges"),
    ],
)
def test_the_memory_that_is_announced_is_about_what_is_taken(monkeypatch, pattern, having, purpose):
    random, announced = np.random.default_rng(0), Counter()
    edges = {name: random.integers(0, 50_000, 500_000) for name in ("source", "target")}
    monkeypatch.setattr(bsp.Partition, "require_memory", lambda _, size, what: announced.update({what: size}))
    for is_measured in (False, True):  # the first run compiles
        with read(pa.table(edges | {"weight": random.random(500_000)}), 1) as graph:
            graph.run_peers(simple_edges)
            announced.clear()
            if is_measured:
                tracemalloc.start()
            match(graph, pattern, having=having, count=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert announced[purpose] and 0.7 < max(announced.values()) / peak < 1.5


async def simple_edges(peer):
    await peer.partition.simple_edges()


def test_labels_come_from_columns_tables_and_dicts():
    kinds = pa.table({"id": [1, 2, 3], "kind": ["x", "y", "y"], "age": [7, 7, 8]})
    with read([(1, 2), (1, 3), (3, 4)], vertices=kinds) as graph:
        for labels in ("kind", graph.vertices["kind"], kinds.select(["id", "kind"]), {1: "x", 2: "y", 3: "y"}):
            assert rows(match(graph, "(a:x)-->(b:y)", labels=labels)) == {(1, 2): 1, (1, 3): 1}
        assert rows(match(graph, "(a:8)-->(b)", labels="age")) == {(3, 4): 1}
        with pytest.raises(bsp.InputError, match="which column holds the labels: kind, age"):
            match(graph, "(a:x)")
        with pytest.raises(bsp.InputError, match="no vertex has the label 'persn'; the nearest is 'Person'"):
            match(graph, "(a:persn)", labels={1: "Place", 4: "Person"})


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(a)->(b)", "column 4: expected '-->'"),
        ("(a)--(b", r"column 8: expected '\)'"),
        ("(a:)", "column 4: expected a label"),
        ("(a)--(b),", r"column 10: expected '\('"),
        ("(a:X)--(a:Y)", "column 11: .* already has the label 'X'"),
        ("!(a)--(b)--(c)", "column 10: '!' forbids one edge"),
        ("  ", "empty"),
        (nx.Graph(), "empty"),
        ("(a)--(b), (c)", r"disconnected: .* \(c\)"),
        ("!(a)--(b)", "disconnected"),
        ("(a)-->(b), !(a)--(b)", "both demands and forbids"),
        (nx.path_graph(65), "65 vertices"),
        (None, "either pattern= or pattern_file="),
    ],
)
@pytest.mark.parametrize("algorithm", [match, simulate])
def test_a_bad_pattern_is_refused_before_the_graph_is_touched(algorithm, pattern, message):
    with pytest.raises(bsp.InputError, match=message):
        algorithm(object.__new__(bsp.Graph), pattern)


def test_published_counts_on_hprd(data):
    published = {1: 3, 2: 80, 3: 8, 4: 6, 5: 4, 6: 132, 7: 2, 8: 560, 9: 42, 10: 32, 59: 1680, 90: 1564}
    with read(data / "hprd" / "HPRD.graph", 3) as graph:
        for query, count in published.items():
            file = data / "hprd" / "queries" / f"query_dense_16_{query}.graph"
            assert match(graph, pattern_file=file, count=True) == len(rows(match(graph, pattern_file=file))) == count


def test_the_command_writes_counts_rows_and_statistics(command, tmp_path):
    (tmp_path / "g.txt").write_text("u t\nv t\nw t\nt z\n")
    (tmp_path / "p.txt").write_text("x y\ny z\n")
    arguments = "match", "g.txt", "--pattern-file", "p.txt", "--inline", "--stats", "s.json", "-o", "out.tsv"
    for options, lines in ((["--count"], ["3"]), ([], ["u\tt\tz", "v\tt\tz", "w\tt\tz", "x\ty\tz"])):
        assert command(*arguments, *options).returncode == 0
        assert sorted((tmp_path / "out.tsv").read_text().splitlines()) == lines
        assert json.loads((tmp_path / "s.json").read_text())["supersteps"]
        (tmp_path / "s.json").unlink()


def simulation(network, pattern, dual):
    partners = {u: {v for v in network if labels_agree(network.nodes[v], pattern.nodes[u])} for u in pattern}
    sides = [(pattern.adj, network.adj)] + ([(pattern.pred, network.pred)] if dual and pattern.is_directed() else [])

    def imitates(v, u):
        return all(partners[w] & set(theirs[v]) for ours, theirs in sides for w in ours[u])

    while (kept := {u: {v for v in partners[u] if imitates(v, u)} for u in pattern}) != partners:
        partners = kept
    matched = set().union(*partners.values()) if all(partners.values()) else ()
    return {v: ",".join(str(u) for u in pattern if v in partners[u]) for v in matched}


@settings(max_examples=60)
@given(SEEDS, st.booleans(), st.sampled_from(["graph", "dual"]), PARTITION_COUNTS)
def test_simulations_are_the_greatest_fixed_points(interpreted, seed, directed, kind, partitions):
    network, pattern = random_case(seed, directed)
    network.remove_edges_from([edge for position, edge in enumerate(network.edges) if position % 3])
    with read(network, partitions, interpreted=interpreted) as graph:
        assert simulate(graph, pattern, kind=kind).to_dict() == simulation(network, pattern, kind == "dual")


def test_a_simulation_is_empty_if_any_pattern_vertex_lacks_a_partner():
    with read([(1, 2), (2, 3)]) as graph:
        assert simulate(graph, "(a)-->()", kind="graph").to_dict() == {1: "a,#2", 2: "a,#2", 3: "#2"}
        assert simulate(graph, "(a)-->(b)-->(c)-->(d)", kind="graph").to_dict() == {}
        with pytest.raises(bsp.InputError, match="cannot forbid"):
            simulate(graph, "(a)-->(b), !(b)-->(a)")


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(10, 19)), min_size=1, max_size=50), SEEDS)
def test_bipartite_matchings_are_maximal_and_repeatable(edges, seed):
    found = []
    for partitions, interpreted in ((1, False), (2, True), (7, False)):
        with read(edges, partitions, interpreted=interpreted) as graph:
            found.append(bipartite_matching(graph, seed=seed).to_dict())
    assert found[0] == found[1] == found[2]
    assert set(found[0].items()) <= set(edges)
    assert nx.is_maximal_matching(nx.Graph(edges), set(found[0].items()))


def test_a_dense_bipartite_graph_takes_few_supersteps_and_follows_the_seed():
    with read(list(itertools.product(range(100), range(100, 200)))) as graph:
        one, other = (bipartite_matching(graph, seed=seed) for seed in (1, 2))
        assert len(one) == len(other) == 100
        assert one.supersteps < 60
        assert one.to_dict() != other.to_dict()


def test_a_vertex_on_both_sides_is_named():
    with read([("ann", "bob"), ("bob", "cy")]) as graph, pytest.raises(bsp.InputError, match="'bob' is on both sides"):
        bipartite_matching(graph)
