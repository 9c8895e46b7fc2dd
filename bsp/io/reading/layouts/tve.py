"""The labelled graphs of the subgraph-matching literature: `t vertices edges`, `v id label`, `e u v`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bsp.graph.batches import Batch, VertexBatch
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.messages import quote
from bsp.io.reading.text.rows import Rows
from bsp.io.reading.text.sample import Line, Sample
from bsp.io.reading.traits import Traits

_TITLE = re.compile(r"\s*t(?:\s+([0-9]{1,18})\s+([0-9]{1,18})|\s+#.*|\s+[0-9]+)?\s*")
_VERTEX = re.compile(r"\s*v\s+\S+\s+\S")


@dataclass(frozen=True, kw_only=True)
class Tve(Layout):
    @staticmethod
    def recognises(sample: Sample) -> bool:
        title, *body = _content(sample)
        return bool(_TITLE.fullmatch(title.text) and body and _VERTEX.match(body[0].text))

    @classmethod
    def of(cls, sample: Sample) -> "Tve":
        line = _content(sample)[0]
        if not (title := _TITLE.fullmatch(line.text)):
            raise sample.file.error(f"expected 't VERTICES EDGES', not {quote(line.text)}", line.start)
        first, second = (int(count or 0) for count in title.groups())
        # `t 0 n` numbers the graph, and gives its vertices alone.
        declared = {"vertices": first, "edges": second} if first else {"vertices": second} if second else {}
        return cls(traits=Traits("labelled t/v/e graph", undirected=True), start=line.end, declared=declared)

    def parse(self, rows: Rows, weighted: bool) -> Iterator[Batch]:
        is_vertex, is_edge = rows.spelled(rows.firsts, "v"), rows.spelled(rows.firsts, "e")
        rows.refuse(rows.firsts, ~(is_vertex | is_edge), "the row starts with {}; expected v or e, of one graph")
        rows.require_widths(3, None, "'v ID LABEL' or 'e SOURCE TARGET'")
        vertices, edges = rows.firsts[is_vertex], rows.firsts[is_edge]
        rows.tally.count("vertices", len(vertices))
        rows.tally.count("edges", len(edges))
        yield VertexBatch(rows.ids(vertices + 1), {"label": rows.texts(vertices + 2)})
        yield rows.edges(edges + 1, edges + 2, None)


def _content(sample: Sample) -> list[Line]:
    return [line for line in sample.lines if not line.is_comment] or sample.lines
