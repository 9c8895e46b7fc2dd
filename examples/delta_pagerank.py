"""PageRank by deltas, under classic halting: a vertex passes on only what it has gained, and sleeps when that is small.

Dangling rank is lost, as with `bsp pagerank --dangling drop`.
"""

from dataclasses import dataclass
from pathlib import Path

import bsp


@dataclass(frozen=True)
class DeltaPageRank(bsp.VertexProgram):
    damping: float = 0.85
    tol: float = 1e-9

    state = bsp.State(rank=0.0, unsent=0.0)
    message = bsp.Sum(float)

    def compute(self, v, incoming):
        gain = self.damping * incoming if v.superstep else 1 - self.damping
        v.state.rank += gain
        v.state.unsent += gain
        if v.state.unsent >= self.tol and v.out_degree:
            v.send_to_neighbors(v.state.unsent / v.out_degree)
            v.state.unsent = 0.0
        v.vote_to_halt()

    def output(self, state):
        return {"rank": state.rank}


if __name__ == "__main__":
    with bsp.read(Path(__file__).with_name("ten_pages.txt")) as graph:
        print(graph.run(DeltaPageRank()).top(3))
