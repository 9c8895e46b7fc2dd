"""An interpreted program whose state and messages are Python objects: every shortest route from one vertex."""

from dataclasses import dataclass
from pathlib import Path

import bsp


@dataclass(frozen=True)
class Routes(bsp.VertexProgram):
    source: bsp.VertexId

    state = bsp.State(routes=[])
    message = bsp.Messages(list)

    def compute(self, v, incoming):
        arrived = [[]] if v.number == self.source else incoming
        if not v.state.routes:
            for route in arrived:
                v.state.routes.append([*route, v.number])
                v.send_to_neighbors(v.state.routes[-1])
        v.vote_to_halt()


def routes(graph, source, target):
    found = graph.run(Routes(source), interpreted=True).to_dict()[target]
    return [graph.ids_of(route) for route in found]  # numbers inside an object are not translated


if __name__ == "__main__":
    with bsp.read(Path(__file__).with_name("ten_pages.txt")) as graph:
        print(routes(graph, 10, 7))
