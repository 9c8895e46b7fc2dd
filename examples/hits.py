"""Hubs and authorities: a good hub links to good authorities, and a good authority is linked from good hubs.

Kleinberg, "Authoritative sources in a hyperlinked environment", 1999.
"""

from dataclasses import dataclass
from pathlib import Path

import bsp


@dataclass(frozen=True)
class Hits(bsp.VertexProgram):
    tol: float = 1e-10

    state = bsp.State(hub=1.0, authority=0.0, previous=0.0)
    message = bsp.Sum(float)
    aggregators = bsp.Aggregators(total=bsp.Sum(float), change=bsp.Max(float))

    def from_hubs(self, v):
        v.state.hub /= v.aggregated.total or 1.0
        v.aggregate("change", abs(v.state.hub - v.state.previous))
        v.state.previous = v.state.hub
        v.send_to_neighbors(v.state.hub)

    def judge_authorities(self, v, incoming):
        v.state.authority = incoming
        v.aggregate("total", incoming)

    def from_authorities(self, v):
        v.state.authority /= v.aggregated.total or 1.0
        v.send_to_in_neighbors(v.state.authority)

    def judge_hubs(self, v, incoming):
        v.state.hub = incoming
        v.aggregate("total", incoming)

    def plan(self, m):
        """Each score is divided by its total in the step after it is summed."""
        yield self.from_hubs
        while m.aggregated.change >= self.tol:
            yield from (self.judge_authorities, self.from_authorities, self.judge_hubs, self.from_hubs)


def hits(graph):
    """The hub scores and the authority scores, each summing to 1."""
    result = graph.run(Hits())
    return result.to_dict("hub"), result.to_dict("authority")


if __name__ == "__main__":
    with bsp.read(Path(__file__).with_name("ten_pages.txt")) as graph:
        hubs, authorities = hits(graph)
    print(f"best hub: {max(hubs, key=hubs.get)}, best authority: {max(authorities, key=authorities.get)}")
