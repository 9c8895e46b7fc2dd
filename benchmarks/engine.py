"""Properties of the engine itself, which have no peer."""

import importlib
import json
import shutil
import statistics
import sys
from dataclasses import dataclass

import numpy as np

import bsp
from benchmarks import graphs, measure
from benchmarks.report import amount
from benchmarks.searches import calls_in_turns
from bsp import algorithms

HEADER = "what", "measured"


@dataclass(frozen=True)
class TenActive(bsp.VertexProgram):
    state = bsp.State(heard=0)
    message = bsp.Sum(int)

    def compute(self, v, incoming):
        v.state.heard += incoming
        if v.number < 10:
            v.send((v.number + 1) % 10, 1)
        if v.number == 0 and v.superstep % 2:
            v.send_to_neighbors(1)
        v.vote_to_halt()


@dataclass(frozen=True)
class TenChanging(bsp.VertexProgram):
    def compute(self, v, incoming):
        if v.number < 10:
            v.remove_edge(10 + v.superstep)
            v.add_edge(11 + v.superstep)
        else:
            v.vote_to_halt()


@dataclass(frozen=True)
class UnorderedSearch(bsp.VertexProgram):
    state = bsp.State(depth=-1)
    message = bsp.Or(bool)

    def compute(self, v, incoming):
        if (incoming or v.number == 0) and v.state.depth < 0:
            v.state.depth = v.superstep
            v.send_to_neighbors(True)
        v.vote_to_halt()


def median_step(*results):
    return statistics.median(step.seconds for result in results for step in result.history[1:])


def compare(setup):
    yield _copied_program(setup)
    yield _interpreted(setup)
    yield _sparse_supersteps(setup, TenActive(), "about ten active vertices")
    yield _sparse_supersteps(setup, TenChanging(), "ten edges removed and ten added")
    yield _unordered_path(setup)
    yield _wcc_barriers()
    command = [*measure.BSP, "triangles", graphs.provide("kron20", setup.folder), "-o", setup.scratch / "out.tsv"]
    measure.run(command)
    yield "triangles on kron20, peak memory", amount(measure.peak_bytes(command), "bytes")


def _copied_program(setup):
    shutil.copy(importlib.import_module("bsp.algorithms.pagerank").__file__, setup.scratch / "copied.py")
    sys.path.append(str(setup.scratch))
    contenders = importlib.import_module("copied").pagerank, algorithms.pagerank
    with bsp.read(graphs.provide("web22", setup.folder)) as graph:
        turns = [[run(graph, iterations=10).history[2:-1] for run in contenders] for _ in range(4 * setup.rounds)]
    copy, original = (
        statistics.median(step.seconds for steps in own for step in steps) for own in zip(*turns, strict=True)
    )
    return "a superstep of a copy of pagerank.py outside the package, over the original's", f"{copy / original:.2f}x"


def _interpreted(setup):
    steps = []
    for interpreted in (True, False):
        with bsp.read(graphs.provide("kron16", setup.folder), inline=True, interpreted=interpreted) as graph:
            steps.append(median_step(algorithms.pagerank(graph, iterations=4)))
    return "an interpreted PageRank superstep over a compiled one, kron16", f"{steps[0] / steps[1]:,.0f}x"


def _sparse_supersteps(setup, program, what):
    large, small = (bsp.read(graphs.provide(name, setup.folder), inline=True) for name in ("road22", "road16"))
    with large, small:
        turns = [[graph.run(program, max_supersteps=3000) for graph in (large, small)] for _ in range(setup.rounds)]
    on_large, on_small = (median_step(*results) for results in zip(*turns, strict=True))
    return (
        f"a superstep with {what}, inline: road22, road16",
        f"{on_large * 1e6:.0f} µs, {on_small * 1e6:.0f} µs",
    )


def _unordered_path(setup):
    with bsp.read({"source": np.arange(1 << 20), "target": np.arange(1 << 20) + 1}, inline=True) as graph:
        ((seconds, result),) = calls_in_turns([(graph.run, UnorderedSearch(), {})], setup.rounds)
        measure.require(result["depth"].summary().max == 1 << 20, "the depth at the end of the path")
    return "a search that does not declare ordered work, on a path of 1M vertices, inline", amount(seconds, "s")


def _wcc_barriers():
    ids, barriers = np.random.default_rng(1).permutation(5_000_000), []
    for partitions in (2, 16):
        with bsp.read({"source": ids[:-1], "target": ids[1:]}, partitions=partitions) as graph:
            result = algorithms.wcc(graph)
            measure.require(result["component"].summary().max == 0, "the path is not one component")
            barriers.append(result.supersteps)
    return "barriers of wcc on a shuffled path of 5M vertices: 2 partitions, 16", json.dumps(barriers)[1:-1]
