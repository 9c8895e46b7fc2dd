"""GraphML. Edges have no ids, which it does not demand."""

from collections.abc import Iterator

import pyarrow as pa

from bsp.io.documents import WRITTEN_BY
from bsp.io.documents.writing.encoder import (
    DocumentEncoder,
    LinkBatch,
    NodeBatch,
    Values,
    joined,
    whole,
    xml_cells,
    xml_name,
    xml_type,
)

# Gephi knows these by their keys, and not by their names.
_KEYS = {("node", name): name for name in ("label", "x", "y", "z", "size", "r", "g", "b")}
_KEYS |= {("edge", "weight"): "weight", ("edge", "label"): "edgelabel"}


class GraphmlEncoder(DocumentEncoder):
    tail = "  </graph>\n</graphml>\n"

    def head(self) -> str:
        lines = [
            '<?xml version="1.0" encoding="UTF-8"?>',
            f"<!-- {WRITTEN_BY} -->",
            '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        ]
        for kind, types in ("node", self.outline.node_types), ("edge", self.outline.edge_types):
            for position, name in enumerate(types):
                described = f'attr.name="{xml_name(name)}" attr.type="{xml_type(types[name])}"'
                lines.append(f'  <key id="{_key(kind, name, position)}" for="{kind}" {described}/>')
        lines.append(f'  <graph edgedefault="{"undirected" if self.outline.undirected else "directed"}">\n')
        return "\n".join(lines)

    def nodes(self, batch: NodeBatch) -> pa.Array:
        return joined('    <node id="', xml_cells(batch.ids), '">', *_data("node", batch.values), "</node>\n")

    def edges(self, batch: LinkBatch) -> pa.Array:
        ends = '    <edge source="', xml_cells(batch.sources), '" target="', xml_cells(batch.targets), '">'
        return joined(*ends, *_data("edge", batch.values), "</edge>\n")


def _key(kind: str, name: str, position: int) -> str:
    return _KEYS.get((kind, name), f"{kind}{position}")


def _data(kind: str, values: Values) -> Iterator[pa.Array]:
    for position, (name, column) in enumerate(values.items()):
        yield whole(f'<data key="{_key(kind, name, position)}">', xml_cells(column), "</data>")
