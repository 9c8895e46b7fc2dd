"""Kleinberg's hubs and authorities: sends in both directions, with a master that alternates them and stops the run."""

from dataclasses import dataclass
from pathlib import Path

import bsp


@dataclass(frozen=True)
class Hits(bsp.VertexProgram):
    """A score is divided by its total one superstep after it was summed, when that total is known."""

    tol: float = 1e-10

    state = bsp.State(authority=0.0, hub=1.0, previous=0.0)
    message = bsp.Sum(float)
    aggregators = bsp.Aggregators(total=bsp.Sum(float), change=bsp.Max(float))
    shared = bsp.Shared(judging_hubs=True)

    def compute(self, v, incoming):
        scale = 1 / v.aggregated.total if v.aggregated.total else 1.0
        if v.shared.judging_hubs:
            v.state.authority *= scale
            v.state.hub = incoming * scale if v.superstep else 1.0
            v.aggregate("total", v.state.hub)
            v.send_to_neighbors(v.state.hub)
        else:
            v.state.hub *= scale
            v.aggregate("change", abs(v.state.hub - v.state.previous))
            v.state.previous, v.state.authority = v.state.hub, incoming * scale
            v.aggregate("total", v.state.authority)
            v.send_to_in_neighbors(v.state.authority)

    def master(self, m):
        if not m.shared.judging_hubs and m.aggregated.change < self.tol:
            m.halt()
        m.shared.judging_hubs = not m.shared.judging_hubs


def hits(graph):
    """The hub scores and the authority scores, each summing to 1."""
    result = graph.run(Hits())
    total = result.aggregated["total"] or 1
    return result.to_dict("hub"), {page: score / total for page, score in result.to_dict("authority").items()}


if __name__ == "__main__":
    with bsp.read(Path(__file__).with_name("ten_pages.txt")) as graph:
        hubs, authorities = hits(graph)
    print(f"best hub: {max(hubs, key=hubs.get)}, best authority: {max(authorities, key=authorities.get)}")
