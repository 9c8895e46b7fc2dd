"""GML. It declares no attributes, but ours has an `attribute` list for each one that a key alone cannot describe."""

from collections.abc import Iterator

import numpy as np

from bsp.io.documents import WRITTEN_BY
from bsp.io.documents.drawing import POSITION, SIZE, add_drawing, color_of
from bsp.io.documents.reading.attributes import ONLY_TEXT
from bsp.io.documents.reading.contents import AS_THE_GRAPH, DIRECTED, UNDIRECTED, Contents, Values, merged
from bsp.io.documents.reading.gml_tokens import entries
from bsp.messages import quote

_DIRECTIONS = {"0": UNDIRECTED, "false": UNDIRECTED, "1": DIRECTED, "true": DIRECTED}
_DRAWN = {name: name for name in POSITION} | {"w": SIZE}
_CUT_SHORT = "the list that starts here does not end; the file may be cut short"


class GmlParser:
    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self._file = contents.file
        self._entries = entries(contents.file)
        self._is_ours = False
        self._names: dict[str, dict[str, str]] = {"node": {}, "edge": {}}

    def parse(self) -> None:
        for key, value, offset in self._entries:
            if key is None:
                raise self._file.error("this bracket closes no list", offset)
            if value is None:
                self._read_outer_list(key, offset)
            elif key == "Creator":
                self._is_ours = value == WRITTEN_BY
            elif key == "directed":  # where OGDF puts it
                self.contents.direction = self._direction(value, offset)
        self._check_ends()
        self.contents.naming = ("id",) if self._is_ours else ("label", "name")

    def _read_outer_list(self, key: str, offset: int) -> None:
        if key == "graph":
            self._read_graph(offset)
        elif key in self._names:
            raise self._file.error(f"the {key} is in no graph; a bracket above may be one too many", offset)
        elif key == "attribute":
            self._declare(self._read_values(offset)[0])
        else:
            self._skip(offset)

    def _declare(self, declaration: Values) -> None:
        kind, key = declaration.get("for", ""), declaration.get("key", "")
        if kind in self._names:
            name = self._names[kind][key] = declaration.get("name", key)
            rows = self.contents.nodes if kind == "node" else self.contents.edges
            rows.declare(name, declaration.get("type", ""))

    def _read_graph(self, start: int) -> None:
        self.contents.start_graph(start)
        self.contents.nodes.declare("label", ONLY_TEXT)
        for key, value, offset in self._within(start):
            if value is not None:
                if key == "directed":
                    self.contents.direction = self._direction(value, offset)
            elif key == "edge":
                self._read_edge(offset)
            elif key == "node":
                self._read_node(offset)
            else:
                self._skip(offset)

    def _read_node(self, offset: int) -> None:
        values, drawing = self._read_values(offset)
        if "id" not in values:
            raise self._file.error("the node has no id", offset)
        node_id = values.pop("id")
        if self._is_ours and "label" in values:
            values["id"] = values.pop("label")
        values = self._renamed("node", values)
        add_drawing(values, drawing)
        self.contents.nodes.append(node_id, values, offset)

    def _read_edge(self, offset: int) -> None:
        values, _ = self._read_values(offset)
        if "source" not in values or "target" not in values:
            raise self._file.error("the edge lacks its source or its target", offset)
        source, target = values.pop("source"), values.pop("target")
        direction = self._direction(values.pop("directed"), offset) if "directed" in values else AS_THE_GRAPH
        self.contents.edges.append(source, target, direction, self._renamed("edge", values), offset)

    def _renamed(self, kind: str, values: Values) -> Values:
        names = self._names[kind]
        return {names.get(key, key): text for key, text in values.items()} if names else values

    def _read_values(self, start: int) -> tuple[Values, Values]:
        """The values in a list, and its drawing. Those of a list within it are called `outer.inner`."""
        cells: list[tuple[str, str]] = []
        drawing: Values = {}
        for key, value, offset in self._entries:
            if key is None:
                return merged(cells), drawing
            if value is not None:
                cells.append((key, value))
            elif key in ("node", "edge"):
                raise self._file.error(f"the {key} is within another list; a bracket above may be missing", offset)
            elif key == "graphics":
                drawing = _drawing_of(dict(self._read_inner(offset)))
            elif key == "LabelGraphics":
                self._skip(offset)
            else:
                cells += [(f"{key}.{inner}", text) for inner, text in self._read_inner(offset)]
        raise self._file.error(_CUT_SHORT, start)

    def _read_inner(self, start: int) -> Iterator[tuple[str, str]]:
        for key, value, offset in self._within(start):
            if value is None:
                self._skip(offset)
            else:
                yield key, value

    def _within(self, start: int) -> Iterator[tuple[str, str | None, int]]:
        """The entries up to the end of the open list. The caller reads or skips each list among them."""
        for key, value, offset in self._entries:
            if key is None:
                return
            yield key, value, offset
        raise self._file.error(_CUT_SHORT, start)

    def _skip(self, start: int) -> None:
        depth = 1
        for key, value, _ in self._entries:
            if key is None:
                depth -= 1
            elif value is None:
                depth += 1
            if not depth:
                return
        raise self._file.error(_CUT_SHORT, start)

    def _direction(self, value: str, offset: int) -> int:
        if value.lower() not in _DIRECTIONS:
            raise self._file.error(f"`directed` is 0 or 1, not {quote(value)}", offset)
        return _DIRECTIONS[value.lower()]

    def _check_ends(self) -> None:
        """Ids are only references here, so each must be that of exactly one node."""
        nodes = self.contents.nodes
        counts = np.bincount(np.array(nodes.listed, np.int64), minlength=len(nodes.numbers))
        if (counts != 1).any():
            number = int(np.argmax(counts != 1))
            problem = "several nodes have" if counts[number] else "no node has"
            node_id = list(nodes.numbers)[number]
            raise self._file.error(f"{problem} the id {quote(node_id)}", nodes.first_offsets[number])


def _drawing_of(graphics: Values) -> Values:
    return {name: graphics[key] for key, name in _DRAWN.items() if key in graphics} | color_of(graphics.get("fill", ""))
