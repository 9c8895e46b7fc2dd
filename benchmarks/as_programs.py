"""Built-ins that are peer programs, beside the same job as a vertex program, inline on a loaded graph.

The programs get a simple graph with sorted rows, undirected but for `scc`, which is not timed; and the triangles are
only totalled. A graph named `pathN` is a path of 2**N vertices in a shuffled order.
"""

import numpy as np

import bsp
from benchmarks import graphs, measure
from benchmarks.report import Row
from benchmarks.searches import calls_in_turns
from bsp import algorithms
from examples.boruvka import Boruvka
from examples.cores import Peeling
from examples.hooking import Hooking
from examples.triangles import Triangles

GRAPHS = "web20", "road20", "path16"
HEADER = "work", "against", "the built-in", "the program", "program / built-in"


class StrongComponents(bsp.VertexProgram):
    """Colouring (Orzan, 2004): spread the least number forwards, and gather its component backwards."""

    state = bsp.State(component=bsp.VertexId, colour=0)
    message = bsp.Min(int)
    aggregators = bsp.Aggregators(left=bsp.Or(bool))

    def start(self, v):
        if v.state.component == bsp.NO_VERTEX:
            v.state.colour = v.number
            v.send_to_neighbors(v.number)
            v.aggregate("left", True)
            v.vote_to_halt()
        else:
            v.finish()

    def spread(self, v, least):
        if least < v.state.colour:
            v.state.colour = least
            v.send_to_neighbors(least)
        v.vote_to_halt()

    @bsp.sends(bsp.Max(int))
    def gather(self, v, colour):
        """A successor's colour is never greater than a vertex's own."""
        if v.state.component == bsp.NO_VERTEX and v.state.colour in (v.number, colour if v.has_messages else -1):
            v.state.component = v.state.colour
            v.send_to_in_neighbors(v.state.colour)
        v.vote_to_halt()

    def plan(self, m):
        yield self.start
        while m.aggregated.left:
            while not m.idle:
                yield self.spread
            m.wake_all()
            yield self.gather
            while not m.idle:
                yield self.gather
            m.wake_all()
            yield self.start


def compare(setup):
    for name in setup.graphs or GRAPHS:
        if name.startswith("path"):
            order = np.random.default_rng(1).permutation(1 << int(name.removeprefix("path")))
            edges = np.column_stack([order[:-1], order[1:]])
        else:
            edges = graphs.provide(name, setup.folder)
        with bsp.read(edges, inline=True, weighted=False, partitions=2) as directed:
            for work, built_in, program, agree in _contests(directed):
                if work in (setup.patterns or [work]):
                    calls = [(lambda run: run(), run, {}) for run in (built_in, program)]
                    (ours, expected), (theirs, found) = calls_in_turns(calls, setup.rounds)
                    measure.require(agree(expected, found), f"{work} on {name}")
                    yield Row(f"{work}, {name.partition('.')[0]}", "a vertex program", ours, theirs)


def _contests(directed):
    """Each one's name, its two contenders, and a test of their answers."""
    graph = directed.to_undirected().simple().sort_edges()

    def alike(expected, found):
        return expected.to_arrow()[1].equals(found.to_arrow()[1])

    yield "wcc", lambda: algorithms.wcc(graph), lambda: graph.run(Hooking()), alike
    yield "kcore", lambda: algorithms.kcore(graph), lambda: graph.run(Peeling()), alike
    yield (
        "triangles",
        lambda: algorithms.triangles(graph),
        lambda: graph.run(Triangles()),
        lambda expected, found: expected["triangles"].summary().sum == 3 * found.aggregated["triangles"],
    )
    yield (
        "spanning-forest",
        lambda: algorithms.spanning_forest(graph),
        lambda: graph.run(Boruvka()).emitted.keep(),
        lambda expected, found: len(expected) == len(found),
    )
    ends = graph.edges.to_arrow()
    weights = np.random.default_rng(1).integers(1, 256, len(ends)).astype(float)
    weighted = bsp.read(ends.append_column("weight", [weights]), undirected=True, inline=True, partitions=2)
    yield (
        "spanning-forest, weighted",
        lambda: algorithms.spanning_forest(weighted),
        lambda: weighted.run(Boruvka()).emitted.keep(),
        lambda expected, found: expected["weight"].summary().sum == found["weight"].summary().sum,
    )
    yield (
        "scc",
        lambda: algorithms.scc(directed),
        lambda: directed.run(StrongComponents(), default_cap=2**40),
        alike,
    )
