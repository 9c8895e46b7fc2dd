"""Feature propagation, with arrays as messages: each vertex's features become the weighted mean of its in-neighbours'.

This is the smoothing step of simplified graph convolution (Wu and others, 2019).
A vertex without in-edges keeps its own features.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import bsp

FEATURES = 64


@dataclass(frozen=True)
class Propagation(bsp.VertexProgram):
    hops: int

    state = bsp.State(features=np.zeros(FEATURES))
    message = bsp.Sum(np.zeros(FEATURES))

    def compute(self, v, incoming):
        if v.has_messages and v.in_weights.sum() > 0:
            incoming /= v.in_weights.sum()  # in place, which allocates nothing
            v.state.features = incoming
        if v.superstep < self.hops:
            v.send_to_neighbors(v.state.features)
        else:
            v.vote_to_halt()

    def along_edge(self, message, weight):
        return message * weight


def propagate(graph, features, hops):
    """`features` has a row for each vertex, in order of id."""
    return graph.run(Propagation(hops), start={"features": features})


if __name__ == "__main__":
    with bsp.read(Path(__file__).with_name("ten_pages.txt")) as graph:
        one_hot = np.eye(graph.num_vertices, FEATURES)
        for page, features in propagate(graph, one_hot, hops=3).to_dict().items():
            print(page, np.round(features[: graph.num_vertices], 2))
