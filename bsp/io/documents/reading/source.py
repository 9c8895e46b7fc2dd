"""The `Source` of a graph in a document."""

from collections.abc import Generator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.graph import arrays
from bsp.graph.building.batches import Batch, EdgeBatch, Ids, Traits, Validation, VertexBatch, share_bounds
from bsp.io.documents import xml_text
from bsp.io.documents.reading.contents import AS_THE_GRAPH, UNDIRECTED, Contents
from bsp.io.documents.reading.gexf import GexfParser
from bsp.io.documents.reading.gml import GmlParser
from bsp.io.documents.reading.graphml import GraphmlParser
from bsp.io.reading.cells import ArrowCells, Context, first_failure
from bsp.io.reading.columns import NoColumnError, mirror
from bsp.io.reading.files import InputFile
from bsp.io.reading.options import Options
from bsp.io.reading.source import with_options
from bsp.io.reading.tally import Tally
from bsp.messages import listing, quote

_PARSERS: dict[str, tuple[str, type[GraphmlParser | GexfParser | GmlParser]]] = {
    "graphml": ("GraphML", GraphmlParser),
    "gexf": ("GEXF", GexfParser),
    "gml": ("GML", GmlParser),
}
_BATCH_ID_BYTES = 32 << 20
"""An edge may refer to a long name by a short number."""
_NEVER_WEIGHTS = {
    "id",
    "edge id",
    "key",
    "networkx_key",
    "suid",
    "root_index",
    "start",
    "end",
    "timestamp",
    "r",
    "g",
    "b",
}
"""The numbers that writers give edges for their own ends."""


class DocumentSource:
    driver_only = True

    def __init__(self, file: InputFile, format: str, options: Options, spools: list[IO[bytes]]) -> None:
        self._spools = spools  # the copy of a pipe, in which a message may yet have to find a line
        title, parser = _PARSERS[format]
        if options.columns:
            problem = f"is {title}, to which --columns does not apply; --weight NAME chooses the weights"
            raise NoColumnError(file.error(problem)._for_command())
        contents = Contents(file, (options.weight or "weight", *options.edge_columns))
        parser(contents).parse()
        if not contents.graphs:
            raise file.error(f"holds no graph, as {title} has one")
        contents.nodes.flush()
        contents.edges.flush()

        self._file, self._edges, self._direction = file, contents.edges, contents.direction
        self._ids, named_by = _vertex_ids(contents, options)
        self._listed = np.array(contents.nodes.listed, np.int64)
        self._values = _vertex_values(contents, named_by)
        self._is_our_xml = contents.is_our_xml
        self._weight = self._weight_attribute(options)
        self._further = {name: self._chosen(name) for name in options.edge_columns}

        directions = {self._direction if own == AS_THE_GRAPH else own for own in self._edges.directions}
        self._mirrors = len(directions) > 1 and not options.directed and not options.undirected
        description = title
        if named_by not in (None, "id"):
            description += f", with each node's {named_by} as its id"
        if self._mirrors:
            description += ", with each undirected edge as two"
        is_undirected = (directions or {self._direction}) == {UNDIRECTED}
        traits = Traits(
            description, self._weight is not None, is_undirected, self._unused_numbers(), lists_vertices=True
        )
        self.traits = with_options(file, traits._replace(edge_columns=options.edge_columns), options)

    def reachable(self, share: int, shares: int) -> bool:
        return True

    def read(self, share: int, shares: int) -> Generator[Batch, None, Any]:
        """Returns the offset and the spelling of the first negative weight."""
        first_negative = None
        longest = 8 if isinstance(self._ids, np.ndarray) else int(arrays.text_lengths(self._ids).max(initial=1))
        for rows in self._edges.batches(share, shares, _BATCH_ID_BYTES // longest):
            weights = self._weights(rows) if self.traits.weighted else None
            if weights is not None and first_negative is None and (weights < 0).any():
                row = int(np.argmax(weights < 0))
                first_negative = rows["offset"][row].as_py(), f"{weights[row]:g}"
            yield self._edge_batch(rows, weights)
        start, stop = share_bounds(len(self._listed), share, shares)
        values = {name: pa.concat_arrays([column[start:stop]]) for name, column in self._values.items()}
        if start < stop:
            yield VertexBatch(arrays.take(self._ids, self._listed[start:stop]), values)
        return first_negative

    def conclude(self, tallies: list[Any]) -> Validation:
        if first := next(filter(None, tallies), None):
            offset, spelling = first
            return Validation(f"{self._file.where(offset)}: the weight {quote(spelling)} is negative")
        return Validation()

    def _find(self, choice: str) -> str | None:
        """The edge attribute of that name, or else of that name in another letter case. One with values comes first."""
        attributes = self._edges.attributes
        alike = [name for name in attributes if name.casefold() == choice.casefold()]
        return max(alike, key=lambda name: (attributes[name].cells > 0, name == choice), default=None)

    def _chosen(self, choice: str) -> str:
        name = self._find(choice)
        if name is not None:
            return name
        if not self._edges.count:
            self._edges.declare(choice)
            return choice
        known = f"they have {listing(list(self._edges.attributes))}" if self._edges.attributes else "they have none"
        error = self._file.error(f"has no column {quote(choice)} among the attributes of its edges; {known}")
        raise NoColumnError(error._for_command(), choice)

    def _weight_attribute(self, options: Options) -> str | None:
        """One that is declared and that no edge has does not count: Gephi declares it in every file."""
        name = self._chosen(options.weight) if options.weight else self._find("weight")
        if name is None or (self._edges.count and not self._edges.attributes[name].cells):
            return None
        return name

    def _unused_numbers(self) -> tuple[str, ...]:
        numeric = [name for name, attribute in self._edges.attributes.items() if attribute.is_mostly_numbers]
        return tuple(name for name in numeric if name.casefold() not in _NEVER_WEIGHTS)

    def _weights(self, rows: pa.RecordBatch) -> np.ndarray:
        """An edge without a weight weighs 1, as all three formats' readers have it."""
        assert self._weight is not None
        texts = self._edges.attributes[self._weight].texts(_given(rows, self._weight))
        texts = pc.ascii_trim_whitespace(texts).fill_null(arrays.text_scalar("1"))
        faulty = first_failure(texts, lambda some: some.cast(pa.float64()))
        if faulty is None:
            weights = arrays.to_numpy(texts.cast(pa.float64())).copy()
            if np.isfinite(weights).all():
                return weights
            faulty = int(np.argmin(np.isfinite(weights)))
        problem = f"the weight {quote(texts[faulty].as_py())} is not one finite number"
        advice = "mend it, or pass --no-weighted, or another attribute with --weight NAME"
        raise self._file.error(f"{problem}; {advice}", rows["offset"][faulty].as_py())

    def _edge_batch(self, rows: pa.RecordBatch, weights: np.ndarray | None) -> EdgeBatch:
        sources, targets, directions = (arrays.to_numpy(rows[name]) for name in ("source", "target", "direction"))
        columns = {
            choice: _as_meant(self._edges.attributes[name].typed(_given(rows, name)), self._is_our_xml)
            for choice, name in self._further.items()
        }
        batch = EdgeBatch(arrays.take(self._ids, sources), arrays.take(self._ids, targets), weights, None, columns)
        if not self._mirrors:
            return batch
        return mirror(batch, np.where(directions == AS_THE_GRAPH, self._direction, directions) == UNDIRECTED)


def _vertex_ids(contents: Contents, options: Options) -> tuple[Ids, str | None]:
    """The id of each node by its number, and the attribute that gave them. Those that all spell integers are such."""
    nodes = contents.nodes
    names, named_by = _names(contents)
    texts = arrays.from_texts(list(nodes.numbers)) if names is None else names
    texts = _as_meant(texts, contents.is_our_xml)
    context = Context(contents.file, Tally(), options.ids == "text")
    return ArrowCells(context, texts, nodes.first_offsets.__getitem__, is_spelled=True).ids(), named_by


def _names(contents: Contents) -> tuple[pa.Array | None, str | None]:
    """The first of the naming attributes in which each node has a text of its own, by number."""
    nodes = contents.nodes
    if len(nodes.listed) == len(nodes.numbers) == len(set(nodes.listed)):
        for name in filter(nodes.attributes.__contains__, contents.naming):
            texts = nodes.attributes[name].texts(nodes.column(name))
            if pc.count_distinct(texts).as_py() == len(texts):
                return arrays.take(texts, np.argsort(np.array(nodes.listed, np.int64))), name
    return None, None


def _vertex_values(contents: Contents, named_by: str | None) -> dict[str, pa.Array]:
    """Those that any node has. An attribute cannot be called `id`, as the vertices' own column is."""
    nodes, values = contents.nodes, {}
    for name, attribute in nodes.attributes.items():
        if name and attribute.is_given and not name == named_by == "id":
            values[name] = _as_meant(attribute.typed(nodes.column(name)), contents.is_our_xml)
    if "id" in values:
        values.setdefault("node_id", values.pop("id"))
    return values


def _as_meant(column: pa.Array, is_our_xml: bool) -> pa.Array:
    return xml_text.restored(column) if is_our_xml and arrays.is_text(column.type) else column


def _given(rows: pa.RecordBatch, name: str) -> pa.Array:
    return rows[f":{name}"] if f":{name}" in rows.schema.names else pa.nulls(len(rows), pa.large_string())
