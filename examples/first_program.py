"""A first vertex program: how many pages link to each, and how many does it link to?

python examples/first_program.py
bsp examples/first_program.py:Degrees examples/ten_pages.txt
"""

from pathlib import Path

import bsp


class Degrees(bsp.VertexProgram):
    state = bsp.State(links_in=0, links_out=0)
    message = bsp.Sum(int)

    def compute(self, v, incoming):
        if v.superstep == 0:
            v.state.links_out = v.out_degree
            v.send_to_neighbors(1)
        else:
            v.state.links_in = incoming
        v.vote_to_halt()


if __name__ == "__main__":
    with bsp.read(Path(__file__).with_name("ten_pages.txt")) as graph:
        print(graph.run(Degrees()))
