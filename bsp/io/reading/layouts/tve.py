"""The labelled graphs of the subgraph-matching literature: `t vertices edges`, `v id label`, `e u v`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bsp.graph.building.batches import Batch, Traits, VertexBatch
from bsp.io.reading.cells import edges
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.options import Options
from bsp.io.reading.text.rows import TextRows
from bsp.io.reading.text.sample import HEAD_LINES, Sample
from bsp.messages import quote

_TITLE = re.compile(r"\s*t(?:\s+([0-9]{1,18})\s+([0-9]{1,18})|\s+#.*|\s+[0-9]+)?\s*")
_VERTEX = re.compile(r"\s*v\s+\S+\s+\S")


@dataclass(frozen=True, kw_only=True)
class Tve(Layout):
    @staticmethod
    def recognises(sample: Sample) -> bool:
        title, *body = sample.rows or sample.lines
        return bool(_TITLE.fullmatch(title.text) and body and _VERTEX.match(body[0].text))

    @classmethod
    def of(cls, sample: Sample, options: Options) -> "Tve":
        line = (sample.rows or sample.lines)[0]
        if not (title := _TITLE.fullmatch(line.text)):
            raise sample.file.error(f"expected 't VERTICES EDGES', not {quote(line.text)}", line.start)
        first, second = (int(count or 0) for count in title.groups())
        # Some files give the graph's own number, and then its vertices alone.
        is_numbered = first < sum(bool(_VERTEX.match(row.text)) for row in sample.rows[:HEAD_LINES]) or not first
        declared = ({"vertices": second} if second else {}) if is_numbered else {"vertices": first, "edges": second}
        traits = Traits("labelled t/v/e graph", undirected=True, lists_vertices=True)
        return cls(traits=traits, start=line.end, declared=declared)

    def parse(self, rows: TextRows, weighted: bool) -> Iterator[Batch]:
        tags = rows.column(0)
        is_vertex, is_edge = tags.equal("v"), tags.equal("e")
        tags.refuse(~(is_vertex | is_edge), "the row starts with {}; expected v or e, of one graph")
        rows.require_widths(3, None, "'v ID LABEL' or 'e SOURCE TARGET'")
        labels = rows.pick(rows.firsts[is_edge & (rows.widths > 3)] + 3)
        labels.refuse(~labels.equal("0"), "the edge has the label {}; edge labels are not read, so cut that column off")
        vertices, ends = rows.firsts[is_vertex], rows.firsts[is_edge]
        rows.context.tally.count("vertices", len(vertices))
        rows.context.tally.count("edges", len(ends))
        yield VertexBatch(rows.pick(vertices + 1).ids(), {"label": rows.pick(vertices + 2).texts()})
        yield edges(rows.pick(ends + 1), rows.pick(ends + 2), None)
