import dataclasses

import bsp


@dataclasses.dataclass
class Count(bsp.VertexProgram):
    """On Python 3.14, a class with annotations holds a function that makes them."""

    last: int = 30
    state = bsp.State(count=0)

    def compute(self, v, incoming):
        v.state.count += v.superstep
        if v.superstep == self.last:
            v.vote_to_halt()
