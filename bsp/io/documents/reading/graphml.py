"""GraphML. Nested graphs are laid flat, and of yEd's drawings the labels and the positions are read."""

import re
from collections.abc import Callable

from bsp.io.documents.drawing import add_drawing
from bsp.io.documents.reading.contents import DIRECTED, UNDIRECTED, Contents, merged
from bsp.io.documents.reading.xml_parser import End, Handlers, Item, Tag, XmlParser
from bsp.messages import quote

_GRAPH_DIRECTIONS = {"directed": DIRECTED, "undirected": UNDIRECTED}
_EDGE_DIRECTIONS = {"true": DIRECTED, "1": DIRECTED, "false": UNDIRECTED, "0": UNDIRECTED}
_NUMBERED = re.compile(r"n[0-9]++(?:::n[0-9]++)*+")
"""The ids that yEd gives."""
_NONE: Handlers = {}
"""Within a value, no element is part of the graph."""


class GraphmlParser(XmlParser):
    root = "graphml"

    def __init__(self, contents: Contents) -> None:
        super().__init__(contents)
        self._directions: list[int] = []
        self._default_setters: list[Callable[[str], None]] = []
        self._data_name = ""
        self._drawing_keys: set[str] = set()
        self._has_drawn_labels = False
        self._structure: Handlers = {
            "key": self._start_key,
            "default": self._start_default,
            "graph": self._start_graph,
            "node": self.start_node,
            "edge": self.start_edge,
            "data": self._start_data,
            "port": self._start_port,
            "hyperedge": self._refuse_hyperedge,
            "locator": self._refuse_locator,
        }
        self._drawing: Handlers = {
            "NodeLabel": self._start_label,
            "EdgeLabel": self._start_label,
            "Label.Text": self._start_label,
            "Label": self._read_label,
            "Geometry": self._read_geometry,
        }
        self.handlers = self._structure

    def parse(self) -> None:
        super().parse()
        if not self.contents.is_our_xml:
            self.contents.naming = self._naming()

    def add(self, item: Item) -> None:
        _, tag, offset, cells, drawing = item
        values = merged(cells)
        if drawing:
            add_drawing(values, drawing)
        if item.kind == "node":
            self.contents.nodes.append(tag["id"], values, offset)
            return
        if "id" in tag:
            values.setdefault("id", tag["id"])
        self.contents.edges.append(tag["source"], tag["target"], self._direction_of(item), values, offset)

    def _naming(self) -> tuple[str, ...]:
        nodes = self.contents.nodes
        if "SUID" in nodes.attributes or "shared name" in nodes.attributes:  # Cytoscape
            return ("name", "shared name") if all(map(str.isdecimal, nodes.numbers)) else ()
        if self._has_drawn_labels and all(map(_NUMBERED.fullmatch, nodes.numbers)):  # yEd
            return "name", "label"
        if all(node_id == f"n{number}" for node_id, number in nodes.numbers.items()):  # igraph
            return ("name",)
        return ()

    def _direction_of(self, edge: Item) -> int:
        if not self._directions:
            raise self.error("the edge is in no graph", edge.offset)
        stated = edge.tag.get("directed")
        if stated is None:
            return self._directions[-1]
        if stated.lower() not in _EDGE_DIRECTIONS:
            raise self.error(f"an edge's `directed` is true or false, not {quote(stated)}", edge.offset)
        return _EDGE_DIRECTIONS[stated.lower()]

    def _start_key(self, tag: Tag) -> None:
        key, scope = tag.get("id", ""), tag.get("for", "all")
        self._default_setters = []
        if "yfiles.type" in tag or "y:attr.uri" in tag:
            self._drawing_keys.add(key)
            return
        for kind in "node", "edge":
            if scope in (kind, "all"):
                set_default = self.declare(kind, key, tag.get("attr.name", key), tag.get("attr.type", ""))
                self._default_setters.append(set_default)

    def _start_default(self, tag: Tag) -> End:
        self.handlers = _NONE
        self.start_text()
        return self._end_default

    def _end_default(self) -> None:
        self.handlers = self._structure
        text = self.end_text()
        while self._default_setters and text.strip():
            self._default_setters.pop()(text)

    def _start_graph(self, tag: Tag) -> End:
        stated = tag.get("edgedefault")
        if stated is not None and stated.lower() not in _GRAPH_DIRECTIONS:
            raise self.error(f"a graph's `edgedefault` is directed or undirected, not {quote(stated)}")
        inherited = self._directions[-1] if self._directions else UNDIRECTED
        direction = inherited if stated is None else _GRAPH_DIRECTIONS[stated.lower()]
        if not self._directions:
            self.contents.start_graph(self.expat.CurrentByteIndex)
            self.contents.direction = direction
        self._directions.append(direction)
        self.items.append(Item("graph", tag, 0, [], {}))  # so that its data are not taken for its group's
        return self._end_graph

    def _end_graph(self) -> None:
        self._directions.pop()
        self.items.pop()

    def _start_port(self, tag: Tag) -> End:
        self.handlers = _NONE
        return self._resume

    def _resume(self) -> None:
        self.handlers = self._structure

    def _start_data(self, tag: Tag) -> End:
        key = tag.get("key", "")
        self.handlers = _NONE
        if not self.items or self.items[-1].kind == "graph":
            return self._resume
        if key in self._drawing_keys:
            self.handlers = self._drawing
            return self._resume
        self._data_name = self.name_of(self.items[-1].kind, key)
        self.start_text()
        return self._end_data

    def _end_data(self) -> None:
        self.handlers = self._structure
        self.items[-1].cells.append((self._data_name, self.end_text()))

    def _start_label(self, tag: Tag) -> End:
        self.start_text()
        return self._end_label

    def _end_label(self) -> None:
        self._add_label(self.end_text())

    def _read_label(self, tag: Tag) -> None:
        self._add_label(tag.get("Text", ""))

    def _add_label(self, text: str) -> None:
        """The first counts: a group has one for being open and another for being closed."""
        if text.strip():
            self.items[-1].drawing.setdefault("label", text.strip())
            self._has_drawn_labels = True

    def _read_geometry(self, tag: Tag) -> None:
        for name in "x", "y":
            if name in tag:
                self.items[-1].drawing.setdefault(name, tag[name])

    def _refuse_hyperedge(self, tag: Tag) -> End:
        raise self.error("a hyperedge is not read; make it a node, with an edge to each of its ends")

    def _refuse_locator(self, tag: Tag) -> End:
        raise self.error("a part of the graph is in another file, which is not followed; put it in this one")
