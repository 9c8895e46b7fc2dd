"""What a run and a superstep cost however little they do, and what a second core adds. All are inline.

The routes are on `--graphs`' first, such as a CSV file of roads, and the sparse supersteps on `web20`.
"""

import statistics

import numpy as np

import bsp
from benchmarks import graphs, measure
from benchmarks.engine import median_step
from benchmarks.report import amount
from benchmarks.searches import calls_in_turns, weighted_edges
from bsp import algorithms

HEADER = "what", "measured"
TRIANGLE = [(0, 1), (1, 2), (2, 0)]


class InDegree(bsp.VertexProgram):
    state = bsp.State(heard=0)
    message = bsp.Sum(int)

    def compute(self, v, incoming):
        v.state.heard += incoming
        if v.superstep == 0:
            v.send_to_neighbors(1)
        v.vote_to_halt()


class Circling(bsp.VertexProgram):
    message = bsp.Sum(int)

    def compute(self, v, incoming):
        v.send_to_neighbors(1)
        v.vote_to_halt()


class Steered(Circling):
    aggregators = bsp.Aggregators(total=bsp.Sum(int))
    shared = bsp.Shared(step=0)

    def compute(self, v, incoming):
        v.aggregate("total", v.shared.step)
        Circling.compute(self, v, incoming)

    def master(self, m):
        m.shared.step = m.aggregated.total % 5 + 1


class FewSenders(bsp.VertexProgram):
    """Every fiftieth vertex stays awake and sends."""

    state = bsp.State(heard=0.0)
    message = bsp.Sum(float)

    def compute(self, v, incoming):
        v.state.heard += incoming
        if v.number % 50 == 0:
            v.send_to_neighbors(1.0)
        else:
            v.vote_to_halt()


def compare(setup):
    with bsp.read(TRIANGLE, inline=True) as graph:
        ((seconds, result),) = calls_in_turns([(graph.run, InDegree(), {})], 100 * setup.rounds)
        measure.require(result.to_dict() == {0: 1, 1: 1, 2: 1}, "the in-degrees of a triangle")
        yield "a run on three vertices", amount(seconds, "s")
        for program, what in (Circling(), "without a master"), (Steered(), "with a master and an aggregator"):
            ((seconds, result),) = calls_in_turns([(graph.run, program, {"max_supersteps": 5000})], setup.rounds)
            yield f"a thin superstep {what}", f"{seconds / result.supersteps * 1e6:.0f} µs"
    yield _one_street(setup, (setup.graphs or ["road22"])[0])
    yield _second_core(setup)


def _one_street(setup, name):
    edges, _, _ = weighted_edges(name, setup.folder)
    times = []
    with bsp.read(edges, inline=True) as graph:
        for edge in np.random.default_rng(1).choice(len(edges["weight"]), 30):
            source, target, length = (values[edge].item() for values in edges.values())
            call = algorithms.route, graph, {"source": source, "target": target}
            ((seconds, result),) = calls_in_turns([call], setup.rounds)
            measure.require(result.to_dict()[target] <= length, "a route is longer than the street")
            times.append(seconds)
    return f"`route` along one street of {name}", amount(statistics.median(times), "s")


def _second_core(setup):
    path = graphs.provide("web20", setup.folder)
    one, two = (bsp.read(path, inline=True, partitions=count, threads=count) for count in (1, 2))
    with one, two:
        turns = [[graph.run(FewSenders(), max_supersteps=50) for graph in (one, two)] for _ in range(3 * setup.rounds)]
    on_one, on_two = (median_step(*results) for results in zip(*turns, strict=True))
    figures = f"{amount(on_one, 's')}, {amount(on_two, 's')}: {on_one / on_two:.2f}x"
    return "a superstep in which 2% of the vertices of web20 send: one thread, two", figures
