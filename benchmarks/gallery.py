"""The gallery's programs that read other vertices, beside their peers, inline on a loaded simple undirected graph.

The triangles need `--ligra`. For the forest, edges weigh from 1 to 255 at random. The bytes are those between three
actors, which stand for hosts.
"""

import re

import igraph
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

import bsp
from benchmarks import graphs, measure
from benchmarks.ligra import matrix_of, run_ligra, write_for_ligra
from benchmarks.report import Row
from benchmarks.searches import calls_in_turns
from bsp import algorithms
from examples.boruvka import Boruvka
from examples.colouring import Colouring
from examples.hooking import Hooking
from examples.triangles import Triangles

GRAPHS = ("web20",)


class AskingAndAnswering(Hooking):
    """The same rounds without `v.read`. A vertex tells its neighbours of its parent, and asks that for the next."""

    message = bsp.Min(int)

    @bsp.sends(bsp.Messages(int))
    def ask(self, v):
        v.send(v.state.parent, v.number)

    def answer(self, v, askers):
        for asker in askers:
            v.send(asker, v.state.parent)

    def jump(self, v, further):
        v.aggregate("changed", further != v.state.parent)
        v.state.parent = further

    def tell(self, v):
        v.send_to_neighbors(v.state.parent)

    def offer(self, v, least):
        if least < v.state.parent:
            v.send(v.state.parent, least)
            v.aggregate("changed", True)

    def plan(self, m):
        yield self.start
        while True:
            yield from (self.ask, self.answer, self.jump)
            while m.aggregated.changed:
                yield from (self.ask, self.answer, self.jump)
            yield from (self.tell, self.offer)
            if not m.aggregated.changed:
                return
            yield self.hook


def compare(setup):
    for name in setup.graphs or GRAPHS:
        with bsp.read(graphs.provide(name, setup.folder), inline=True, weighted=False) as read:
            graph = read.to_undirected().simple().sort_edges()
            matrix = matrix_of(graph)
            contests = {"triangles": _triangles, "hooking": _hooking, "colouring": _colouring, "boruvka": _forest}
            for work, contest in (contests | {"bytes": _bytes}).items():
                if work in (setup.patterns or [work]) and (setup.ligra or work != "triangles"):
                    yield contest(setup, name.partition(".")[0], graph, matrix)


def _triangles(setup, name, graph, matrix):
    write_for_ligra(matrix, file := setup.scratch / "ligra.txt")
    turns = []
    for _ in range(setup.rounds):
        ((ours, result),) = calls_in_turns([(graph.run, Triangles(), {})], 1)
        theirs, printed = run_ligra(setup.ligra / "Triangle", file)
        turns.append((ours, theirs))
    measure.require(int(re.search(r"count = (\d+)", printed)[1]) == result.aggregated["triangles"], "the triangles")
    return Row(f"triangles by merging, {name}", "Ligra", *np.min(turns, axis=0))


def _hooking(setup, name, graph, matrix):
    calls = (graph.run, Hooking(), {}), (algorithms.wcc, graph, {})
    (ours, found), (theirs, expected) = calls_in_turns(calls, 3 * setup.rounds)
    measure.require(found.to_arrow()[1].equals(expected.to_arrow()[1]), "the components")
    return Row(f"components by hooking, {name}", "the built-in wcc", ours, theirs)


def _colouring(setup, name, graph, matrix):
    """igraph's is its default heuristic, which takes the vertex with the most coloured neighbours next."""
    ends = np.column_stack(sparse.triu(matrix).nonzero())
    calls = (graph.run, Colouring(), {}), (igraph.Graph.vertex_coloring_greedy, igraph.Graph(matrix.shape[0], ends), {})
    (ours, result), (theirs, their_colours) = calls_in_turns(calls, setup.rounds)
    colours = result.to_arrow()["colour"].to_numpy()
    measure.require(colours.min() == 0 and (colours[ends[:, 0]] != colours[ends[:, 1]]).all(), "the colours clash")
    counts = colours.max() + 1, max(their_colours) + 1
    return Row(f"greedy colouring, {name}", "igraph ({1} colours to our {0})".format(*counts), ours, theirs)


def _forest(setup, name, graph, matrix):
    sources, targets = sparse.triu(matrix).nonzero()
    weights = np.random.default_rng(1).integers(1, 256, len(sources)).astype(float)
    expected = csgraph.minimum_spanning_tree(sparse.csr_array((weights, (sources, targets)), matrix.shape)).sum()
    with bsp.read({"source": sources, "target": targets, "weight": weights}, undirected=True, inline=True) as weighted:
        calls = (
            (lambda program: weighted.run(program).emitted.keep(), Boruvka(), {}),
            (algorithms.spanning_forest, weighted, {}),
        )
        (ours, found), (theirs, _) = calls_in_turns(calls, setup.rounds)
        measure.require(found["weight"].summary().sum == expected, "the forest's weight")
    return Row(f"Boruvka's forest, {name}", "the built-in spanning_forest", ours, theirs)


def _bytes(setup, name, graph, matrix):
    sources, targets = sparse.triu(matrix).nonzero()
    with bsp.read({"source": sources, "target": targets}, undirected=True, partitions=3, threads=1) as spread:
        results = spread.run(Hooking()), spread.run(AskingAndAnswering())
        measure.require(results[0].to_arrow().equals(results[1].to_arrow()), "the components on three hosts")
    sizes = (sum(step.bytes for step in result.history) for result in results)
    return Row(f"hooking on three hosts, bytes sent, {name}", "asking and answering", *sizes, "MB")
