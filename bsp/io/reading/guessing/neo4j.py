"""The two halves of an export from Neo4j. Its relationships follow all its nodes, so they get a sample of their own."""

import re
from collections.abc import Sequence

from bsp.graph.building.batches import Traits
from bsp.io.reading.columns import NEO4J_ENDS
from bsp.io.reading.guessing.headers import rows_of
from bsp.io.reading.layouts.neo4j import LABELS
from bsp.io.reading.layouts.vertices import VertexTable
from bsp.io.reading.options import Options
from bsp.io.reading.text.dialect import Dialect
from bsp.io.reading.text.sample import Sample, take_sample
from bsp.io.reading.values import ValueColumn

_SEARCH_BYTES = 1 << 20
_WITHOUT_AN_ID = re.compile(rb'[\r\n](?:"")?[,;\t](?:"")?[,;\t]')
_OVERLAP = 8


def first_edge_column(names: Sequence[str]) -> int | None:
    """Where `_start` stands, if this is the header of such an export."""
    if tuple(names[:2]) == ("_id", LABELS) and set(NEO4J_ENDS) <= set(names):
        return names.index(NEO4J_ENDS[0])
    return None


def node_table(names: Sequence[str], rows: Sequence[list[str]], dialect: Dialect) -> VertexTable:
    """`names` are those of the nodes' columns. A property called `id` gives way to the vertices' own column."""
    nodes = [row for row in rows if row[0]]
    values = [ValueColumn(LABELS, 1, "text")]
    for position, name in enumerate(names[2:], 2):
        values.append(ValueColumn.of_vertices("id_" if name == "id" else name, position, nodes, decimal_commas=False))
    return VertexTable(traits=Traits("nodes"), dialect=dialect, id_column=0, values=tuple(values), width=len(names))


def sampled_relationships(sample: Sample, dialect: Dialect, options: Options) -> list[list[str]]:
    if (start := _first_relationship(sample)) is None:
        return []
    rows = rows_of(take_sample(sample.file, options, start=start), dialect)
    return [row.fields for row in rows if not row.fields[0]]


def _first_relationship(sample: Sample) -> int | None:
    offset, tail = 0, b""
    with sample.file.open_text() as stream:
        while chunk := stream.read(_SEARCH_BYTES):
            if found := _WITHOUT_AN_ID.search(tail + chunk):
                return offset - len(tail) + found.start() + 1
            offset += len(chunk)
            tail = chunk[-_OVERLAP:]
    return None
