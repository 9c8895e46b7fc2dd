"""GEXF, of any version. Nested nodes are laid flat, and a graph that changes over time is read as all of its times."""

from collections.abc import Callable

from bsp.io.documents.drawing import COLOR, POSITION, SIZE, add_drawing, color_of
from bsp.io.documents.reading.attributes import ONLY_TEXT
from bsp.io.documents.reading.contents import DIRECTED, UNDIRECTED, Contents, merged
from bsp.io.documents.reading.xml_parser import End, Item, Tag, XmlParser
from bsp.messages import quote

_DIRECTIONS = {"directed": DIRECTED, "undirected": UNDIRECTED, "mutual": UNDIRECTED, "mixed": UNDIRECTED}
_TIMES = "start", "end", "timestamp"
_IN_A_TAG = {"node": ("pid", *_TIMES), "edge": ("id", "kind", *_TIMES)}


class GexfParser(XmlParser):
    root = "gexf"

    def __init__(self, contents: Contents) -> None:
        super().__init__(contents)
        contents.nodes.declare("label", ONLY_TEXT)
        self._kind = "node"
        self._set_default: Callable[[str], None] | None = None
        self.handlers = {
            "graph": self._start_graph,
            "attributes": self._start_attributes,
            "attribute": self._start_attribute,
            "default": self._start_default,
            "node": self.start_node,
            "edge": self.start_edge,
            "attvalue": self._read_value,
            "spell": self._read_spell,
            "position": self._read_position,
            "size": self._read_size,
            "color": self._read_color,
        }

    def add(self, item: Item) -> None:
        kind, tag, offset, cells, drawing = item
        values = merged(cells)
        for name in _IN_A_TAG[kind]:
            if name in tag:
                values.setdefault(name, tag[name])
        if "label" in tag:
            values["label"] = tag["label"]
        if kind == "node":
            if self.items and self.items[-1].kind == "node":
                values.setdefault("pid", self.inherited(self.items[-1].tag["id"], "the id of a node that holds others"))
            add_drawing(values, drawing)
            self.contents.nodes.append(tag["id"], values, offset)
            return
        if "weight" in tag:
            values["weight"] = tag["weight"]
        direction = self._direction(tag["type"], offset) if "type" in tag else self.contents.direction
        self.contents.edges.append(tag["source"], tag["target"], direction, values, offset)

    def _direction(self, stated: str, offset: int) -> int:
        if stated.lower() not in _DIRECTIONS:
            raise self.error(f"the type of an edge is directed, undirected or mutual, not {quote(stated)}", offset)
        return _DIRECTIONS[stated.lower()]

    def _start_graph(self, tag: Tag) -> None:
        offset = self.expat.CurrentByteIndex
        self.contents.start_graph(offset)
        self.contents.direction = self._direction(tag.get("defaultedgetype", "undirected"), offset)

    def _start_attributes(self, tag: Tag) -> None:
        self._kind = tag.get("class", "node")

    def _start_attribute(self, tag: Tag) -> None:
        key = tag.get("id", "")
        self._set_default = None
        if self._kind in _IN_A_TAG:
            self._set_default = self.declare(self._kind, key, tag.get("title", key), tag.get("type", ""))

    def _start_default(self, tag: Tag) -> End:
        self.start_text()
        return self._end_default

    def _end_default(self) -> None:
        text = self.end_text()
        if self._set_default:
            self._set_default(text)
        self._set_default = None

    def _read_value(self, tag: Tag) -> None:
        if self.items:
            item = self.items[-1]
            key = tag.get("for") or tag.get("id", "")  # GEXF 1.0 says `id`
            item.cells.append((self.name_of(item.kind, key), tag.get("value", "")))

    def _read_spell(self, tag: Tag) -> None:
        if self.items:
            self.items[-1].cells.extend((name, tag[name]) for name in _TIMES if name in tag)

    def _read_position(self, tag: Tag) -> None:
        self._draw({name: tag[name] for name in POSITION if name in tag})

    def _read_size(self, tag: Tag) -> None:
        self._draw({SIZE: tag.get("value", "")})

    def _read_color(self, tag: Tag) -> None:
        self._draw(color_of(tag.get("hex", "")) or {name: tag[name] for name in COLOR if name in tag})

    def _draw(self, values: dict[str, str]) -> None:
        if self.items:
            self.items[-1].drawing.update(values)
