"""Six hops of 64 floats for each vertex, on a loaded graph, beside SciPy's `A @ X`.

A time is from the features in NumPy to the result. Neither side's includes building its matrix or loading its graph.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

import bsp
from benchmarks import graphs, measure
from benchmarks.peers.edge_list import read_edges
from benchmarks.report import Row
from benchmarks.searches import calls_in_turns

GRAPHS = "kron16", "web16", "kron20", "web20"
HOPS, FEATURES = 6, 64


@dataclass(frozen=True)
class Hops(bsp.VertexProgram):
    state = bsp.State(features=np.zeros(FEATURES))
    message = bsp.Sum(np.zeros(FEATURES))

    def compute(self, v, incoming):
        if v.superstep:
            v.state.features = incoming
        if v.superstep < HOPS:
            v.send_to_neighbors(v.state.features)
        else:
            v.vote_to_halt()


class WeightedHops(Hops):
    def along_edge(self, message, weight):
        return message * weight


def multiplied(matrix, features):
    for _ in range(HOPS):
        features = matrix @ features
    return features


def compare(setup):
    for name in setup.graphs or GRAPHS:
        sources, targets, count = read_edges(graphs.provide(name, setup.folder))
        random = np.random.default_rng(1)
        features, weights = random.random((count, FEATURES)), random.random(len(sources))
        for inline, program in (True, Hops()), (False, Hops()), (True, WeightedHops()):
            edges = {"source": sources, "target": targets} | ({"weight": weights} if type(program) is not Hops else {})
            matrix = sparse.csr_array((edges.get("weight", np.ones(len(sources))), (targets, sources)), (count, count))
            with bsp.read(edges, inline=inline) as graph:
                calls = (
                    (graph.run, program, {"start": {"features": features}}),
                    (multiplied, matrix, {"features": features}),
                )
                (ours, result), (theirs, expected) = calls_in_turns(calls, setup.rounds)
                found = result.to_arrow()["features"].combine_chunks().flatten().to_numpy().reshape(expected.shape)
            measure.require(np.allclose(found, expected, rtol=1e-9, atol=0), f"the features on {name}")
            how = ("inline" if inline else "on Ray") + ", weighted" * ("weight" in edges)
            yield Row(f"{name}, {len(sources) / 1e6:.1f}M edges, {how}", "SciPy", ours, theirs)
