"""The CSV of Neo4j's APOC: the nodes' rows fill the columns before `_start`, and the relationships' the others."""

from collections.abc import Iterator
from dataclasses import dataclass

from bsp.graph.building.batches import Batch, VertexBatch
from bsp.io.reading.layouts.edges import EdgeList
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.layouts.vertices import VertexTable
from bsp.io.reading.text.rows import TextRows

LABELS = "_labels"


@dataclass(frozen=True, kw_only=True)
class Neo4jExport(Layout):
    nodes: VertexTable
    relationships: EdgeList

    def parse(self, rows: TextRows, weighted: bool) -> Iterator[Batch]:
        is_node = rows.column(0).lengths() > 0
        if is_node.any():
            yield from map(_with_bare_labels, self.nodes.parse(rows.only(is_node), weighted))
        if not is_node.all():
            yield from self.relationships.parse(rows.only(~is_node), weighted)


def _with_bare_labels(nodes: VertexBatch) -> VertexBatch:
    """`:Person` becomes `Person`, as a pattern names it."""
    import pyarrow.compute as pc

    return nodes._replace(columns=nodes.columns | {LABELS: pc.utf8_ltrim(nodes.columns[LABELS], ":")})
