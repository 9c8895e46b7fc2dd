"""What the three writers share. They spell a batch column by column, and join the pieces of each row in Arrow."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.graph.arrays import from_texts, text_bytes, text_scalar, to_arrow
from bsp.io.documents import drawing, xml_text
from bsp.io.writing.text import as_texts

Values: TypeAlias = Mapping[str, pa.Array]


class Outline(NamedTuple):
    """What a document says before its first node."""

    undirected: bool
    has_repeats: bool
    """Whether any two edges have the same ends. Only GML says so."""
    node_types: Mapping[str, pa.DataType]
    edge_types: Mapping[str, pa.DataType]


class NodeBatch(NamedTuple):
    numbers: pa.Array
    ids: pa.Array
    values: Values


class LinkBatch(NamedTuple):
    sources: pa.Array
    targets: pa.Array
    values: Values
    """The edges' values, among them any `weight`."""


class DocumentEncoder(ABC):
    is_numbered = False
    """Whether the ends of edges are given as vertex numbers, and not as ids."""
    middle = ""
    tail: str

    def __init__(self, outline: Outline) -> None:
        self.outline = outline

    def pieces(self, nodes: Iterable[NodeBatch], edges: Iterable[LinkBatch]) -> Iterator[np.ndarray]:
        """The bytes of the whole document."""
        yield text_bytes(from_texts([self.head()]))
        for some_nodes in nodes:
            yield text_bytes(self.nodes(some_nodes))
        yield text_bytes(from_texts([self.middle]))
        for some_edges in edges:
            yield text_bytes(self.edges(some_edges))
        yield text_bytes(from_texts([self.tail]))

    @abstractmethod
    def head(self) -> str: ...
    @abstractmethod
    def nodes(self, batch: NodeBatch) -> pa.Array: ...
    @abstractmethod
    def edges(self, batch: LinkBatch) -> pa.Array: ...


def whole(*pieces: str | pa.Array) -> pa.Array:
    """Each row's pieces end to end, or null if any is null."""
    return pc.binary_join_element_wise(*_arguments(pieces))


def joined(*pieces: str | pa.Array) -> pa.Array:
    """Each row's pieces end to end, without those that are null."""
    return pc.binary_join_element_wise(*_arguments(pieces), null_handling="replace")


def _arguments(pieces: Iterable[str | pa.Array]) -> list[pa.Array | pa.Scalar]:
    return [text_scalar(piece) if isinstance(piece, str) else piece for piece in (*pieces, "")]


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def float_texts(column: pa.Array, infinity: str, not_a_number: str) -> pa.Array:
    texts = column.cast(pa.float64()).cast(pa.large_string())
    return pc.replace_substring(pc.replace_substring(texts, "inf", infinity), "nan", not_a_number)


def xml_type(kind: pa.DataType) -> str:
    """The name that GraphML and GEXF both have for it."""
    if pa.types.is_boolean(kind):
        return "boolean"
    if pa.types.is_floating(kind):
        return "double"
    return "long" if pa.types.is_integer(kind) else "string"


def xml_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        return float_texts(column, "INF", "NaN")
    texts = as_texts(column)
    return texts if pa.types.is_primitive(column.type) else xml_text.escaped(texts)


def xml_name(name: str) -> str:
    return xml_text.escaped(from_texts([name]))[0].as_py()


def drawn(batch: NodeBatch, name: str) -> pa.Array:
    """A part of the nodes' drawing as floats, which are null where there is no finite one."""
    choices = [batch.values[key] for key in (drawing.PREFIX + name, name) if key in batch.values]
    # A drawing is approximate, so a large integer may be rounded here. Its attribute stays exact.
    numbers = [column.cast(pa.large_string()).cast(pa.float64()) for column in choices if is_number(column.type)]
    none = pa.nulls(len(batch.ids), pa.float64())
    first = pc.coalesce(*numbers, none)
    return pc.if_else(pc.is_finite(first), first, none)


def drawn_color(batch: NodeBatch) -> list[pa.Array]:
    """Red, green and blue, each null unless it is a whole number from 0 to 255."""
    levels = to_arrow(np.arange(256.0))
    return [pc.index_in(drawn(batch, name), value_set=levels) for name in drawing.COLOR]
