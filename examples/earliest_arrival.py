"""Time-respecting reachability, with edge columns: when each place can first be reached, by trips that leave in time.

An earlier arrival never closes a door, so the order of the messages does not matter, and the work can be ordered.
"""

from dataclasses import dataclass

import numpy as np

import bsp

NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class EarliestArrival(bsp.VertexProgram):
    source: bsp.VertexId
    start: int = 0

    state = bsp.State(time=NEVER)
    message = bsp.Min(int)
    ordered = True

    def compute(self, v, incoming):
        time = self.start if v.number == self.source else incoming
        if time < v.state.time:
            v.state.time = time
            v.send_to_neighbors(time)
        v.vote_to_halt()

    def along_edge(self, message, weight, edge):
        return edge.arrives if message <= edge.leaves else NEVER

    def output(self, state):
        return {"time": np.ma.masked_equal(state.time, NEVER)}


if __name__ == "__main__":
    trains = {
        "source": ["Bern", "Basel", "Basel", "Basel"],
        "target": ["Basel", "Paris", "Paris", "Bonn"],
        "leaves": [8, 7, 10, 8],
        "arrives": [9, 10, 13, 12],
    }
    with bsp.read(trains, edge_columns=["leaves", "arrives"]) as graph:
        print(graph.run(EarliestArrival("Bern")).to_dict())
