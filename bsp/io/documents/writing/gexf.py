"""GEXF 1.2, which every version of Gephi and of NetworkX reads."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa

from bsp.graph.arrays import to_arrow
from bsp.io.documents import WRITTEN_BY, drawing
from bsp.io.documents.writing.encoder import (
    DocumentEncoder,
    LinkBatch,
    NodeBatch,
    Outline,
    Values,
    drawn,
    drawn_color,
    joined,
    whole,
    xml_cells,
    xml_name,
    xml_type,
)

_NAMESPACE = "http://www.gexf.net/1.2draft"
_IN_THE_TAG = {"node": ("label",), "edge": ("label", "weight")}


class GexfEncoder(DocumentEncoder):
    middle = "    </nodes>\n    <edges>\n"
    tail = "    </edges>\n  </graph>\n</gexf>\n"

    def __init__(self, outline: Outline) -> None:
        super().__init__(outline)
        self._edges_written = 0

    def head(self) -> str:
        lines = [
            '<?xml version="1.0" encoding="UTF-8"?>',
            f"<!-- {WRITTEN_BY} -->",
            f'<gexf xmlns="{_NAMESPACE}" xmlns:viz="{_NAMESPACE}/viz" version="1.2">',
            f'  <graph defaultedgetype="{"undirected" if self.outline.undirected else "directed"}" mode="static">',
            *_declarations("node", self.outline.node_types),
            *_declarations("edge", self.outline.edge_types),
            "    <nodes>\n",
        ]
        return "\n".join(lines)

    def nodes(self, batch: NodeBatch) -> pa.Array:
        """Gephi shows a node's label and never its id, so the id stands in where the graph has no labels."""
        tag = _in_the_tag("node", {"label": batch.ids, **batch.values})
        content = *_attribute_values("node", batch.values), *_drawing(batch)
        return joined('      <node id="', xml_cells(batch.ids), '"', *tag, ">", *content, "</node>\n")

    def edges(self, batch: LinkBatch) -> pa.Array:
        numbers = to_arrow(self._edges_written + np.arange(len(batch.sources)))
        self._edges_written += len(numbers)
        ends = '" source="', xml_cells(batch.sources), '" target="', xml_cells(batch.targets), '"'
        tag = '      <edge id="', xml_cells(numbers), *ends, *_in_the_tag("edge", batch.values), ">"
        return joined(*tag, *_attribute_values("edge", batch.values), "</edge>\n")


def _declared(kind: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if name not in _IN_THE_TAG[kind]]


def _declarations(kind: str, types: Mapping[str, pa.DataType]) -> Iterator[str]:
    if names := _declared(kind, types):
        yield f'    <attributes class="{kind}" mode="static">'
        for key, name in enumerate(names):
            yield f'      <attribute id="{key}" title="{xml_name(name)}" type="{xml_type(types[name])}"/>'
        yield "    </attributes>"


def _in_the_tag(kind: str, values: Values) -> list[pa.Array]:
    return [whole(f' {name}="', xml_cells(values[name]), '"') for name in _IN_THE_TAG[kind] if name in values]


def _attribute_values(kind: str, values: Values) -> Iterator[str | pa.Array]:
    if names := _declared(kind, values):
        yield "<attvalues>"
        for key, name in enumerate(names):
            yield whole(f'<attvalue for="{key}" value="', xml_cells(values[name]), '"/>')
        yield "</attvalues>"


def _drawing(batch: NodeBatch) -> Iterator[pa.Array]:
    x, y, z = (xml_cells(drawn(batch, name)) for name in drawing.POSITION)
    red, green, blue = map(xml_cells, drawn_color(batch))
    yield whole('<viz:color r="', red, '" g="', green, '" b="', blue, '"/>')
    yield whole('<viz:position x="', x, '" y="', y, joined('"', whole(' z="', z, '"')), "/>")
    yield whole('<viz:size value="', xml_cells(drawn(batch, drawing.SIZE)), '"/>')
