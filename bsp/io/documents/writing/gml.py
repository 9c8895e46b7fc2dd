"""GML, in ASCII. Its ids are integers, so a node has its number for an id, and its id for a label."""

import itertools
import re
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from bsp.graph.arrays import from_texts, is_text
from bsp.io.documents import WRITTEN_BY, drawing
from bsp.io.documents.writing.encoder import (
    DocumentEncoder,
    LinkBatch,
    NodeBatch,
    Outline,
    Values,
    drawn,
    drawn_color,
    float_texts,
    joined,
    whole,
)
from bsp.io.documents.xml_text import rewritten
from bsp.io.writing.text import as_texts

_RESERVED = {"node": ("id", "label", "graphics"), "edge": ("source", "target", "directed", "key", "graphics")}
_NOT_IN_A_KEY = re.compile(r"^[^A-Za-z]++|[^A-Za-z0-9_]++")
_MAX_KEY_LENGTH = 100
_TO_ESCAPE = re.compile(r'[^ -~]|["&]')
_ENTITIES = {'"': "&quot;", "&": "&amp;"}


class GmlEncoder(DocumentEncoder):
    is_numbered = True
    tail = "]\n"

    def __init__(self, outline: Outline) -> None:
        super().__init__(outline)
        self._keys = {"node": _keys("node", outline.node_types), "edge": _keys("edge", outline.edge_types)}

    def head(self) -> str:
        """A name that is no key, or a type that cells do not show, is given outside the graph, where others skip it."""
        lines = [f'Creator "{WRITTEN_BY}"']
        for kind, types in ("node", self.outline.node_types), ("edge", self.outline.edge_types):
            for name, key in self._keys[kind].items():
                declared = _declared_type(types[name])
                if declared or key != name:
                    lines.append(f'attribute [ for "{kind}" key "{key}" name "{_escaped(name)}"{declared} ]')
        lines += "graph [", f"  directed {int(not self.outline.undirected)}"
        if self.outline.has_repeats:
            lines.append("  multigraph 1")
        return "\n".join(lines) + "\n"

    def nodes(self, batch: NodeBatch) -> pa.Array:
        names = "  node [ id ", _cells(batch.numbers), " label ", _cells(as_texts(batch.ids))
        return joined(*names, *self._entries("node", batch.values), _graphics(batch), " ]\n")

    def edges(self, batch: LinkBatch) -> pa.Array:
        ends = "  edge [ source ", _cells(batch.sources), " target ", _cells(batch.targets)
        return joined(*ends, *self._entries("edge", batch.values), " ]\n")

    def _entries(self, kind: str, values: Values) -> Iterator[pa.Array]:
        for name, column in values.items():
            yield whole(f" {self._keys[kind][name]} ", _cells(column))


def _keys(kind: str, names: Iterable[str]) -> dict[str, str]:
    """For each name a key of its own, which is the name itself where GML allows that."""
    stems = {name: _NOT_IN_A_KEY.sub("", name.replace(" ", "_"))[:_MAX_KEY_LENGTH] or "value" for name in names}
    keys = {name: name for name, stem in stems.items() if stem == name and name not in _RESERVED[kind]}
    taken = {*_RESERVED[kind], *keys}
    for name, stem in stems.items():
        if name not in keys:
            choices = itertools.chain([stem], (f"{stem}{number}" for number in itertools.count(2)))
            keys[name] = next(key for key in choices if key not in taken)
            taken.add(keys[name])
    return keys


def _declared_type(kind: pa.DataType) -> str:
    if pa.types.is_boolean(kind):
        return ' type "boolean"'
    return ' type "text"' if is_text(kind) else ""


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):  # without a point, `1e-7` would be the integer 1 and a key
        return pc.replace_substring_regex(float_texts(column, "INF", "NAN"), r"^(-?[0-9]+)(e|$)", r"\1.0\2")
    if pa.types.is_boolean(column.type):
        return as_texts(column.cast(pa.int8()))
    if pa.types.is_integer(column.type):
        return as_texts(column)
    return whole('"', rewritten(as_texts(column), _TO_ESCAPE.pattern, _escaped), '"')


def _escaped(text: str) -> str:
    return _TO_ESCAPE.sub(lambda found: _ENTITIES.get(found[0], f"&#{ord(found[0])};"), text)


def _graphics(batch: NodeBatch) -> pa.Array:
    """Only for a node that has a position."""
    x, y, z, size = (_cells(drawn(batch, name)) for name in (*drawing.POSITION, drawing.SIZE))
    digits = from_texts([f"{level:02x}" for level in range(256)])
    fill = whole(' fill "#', *map(digits.take, drawn_color(batch)), '"')
    return whole(" graphics [ x ", x, " y ", y, joined(whole(" z ", z), whole(" w ", size, " h ", size), fill), " ]")
