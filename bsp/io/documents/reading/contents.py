"""The nodes and edges of a document, as they are gathered into Arrow a batch at a time.

Nodes stay in memory. Edges go to a temporary file, as pairs of numbers with the attributes that the run asks for.
"""

import tempfile
import weakref
from collections.abc import Collection, Iterator
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from bsp.graph.arrays import from_texts, scattered, to_arrow
from bsp.io.documents.reading.attributes import Attribute
from bsp.io.reading.files import InputFile
from bsp.io.reading.source import spans_of
from bsp.runtime.machine import memory_limit

MAX_ATTRIBUTES = 4096
MAX_TOKEN_BYTES = 16 << 20
CHUNK_BYTES = 1 << 20
BATCH_BYTES = 4 << 20
"""How much of the document is held as Python objects at a time."""
_SPOOL_BYTES = 16 << 20
_BYTES_PER_CELL = 32

UNDIRECTED, DIRECTED, AS_THE_GRAPH = range(3)

Values: TypeAlias = dict[str, str]


class _Rows:
    """The attributes of nodes or of edges, and those of their cells that are not yet in Arrow."""

    def __init__(self, file: InputFile, noun: str) -> None:
        self._file, self._noun = file, noun
        self.attributes: dict[str, Attribute] = {}
        self.offsets: list[int] = []
        """Where each of the waiting rows stands in the document."""
        self._cells: dict[str, tuple[list[int], list[str]]] = {}

    def declare(self, name: str, declared_type: str = "") -> Attribute:
        if name not in self.attributes:
            if len(self.attributes) == MAX_ATTRIBUTES:
                raise self._file.error(f"has more than the limit of {MAX_ATTRIBUTES:,} {self._noun} attributes")
            self.attributes[name] = Attribute(declared_type.lower(), may_be_times=self._noun == "edge")
        return self.attributes[name]

    def add(self, values: Values, offset: int) -> None:
        row = len(self.offsets)
        self.offsets.append(offset)
        for name, text in values.items():
            if name not in self._cells:
                self.declare(name)
                self._cells[name] = [], []
            rows, texts = self._cells[name]
            rows.append(row)
            texts.append(text)

    def take(self) -> dict[str, tuple[np.ndarray, pa.Array]]:
        """For each attribute, the waiting rows that have it and their cells."""
        taken = {name: (np.array(rows), from_texts(texts)) for name, (rows, texts) in self._cells.items()}
        for name, (_, texts) in taken.items():
            self.attributes[name].note(texts)
        self.offsets, self._cells = [], {}
        return taken


class NodeRows(_Rows):
    def __init__(self, file: InputFile) -> None:
        super().__init__(file, "node")
        self.numbers: dict[str, int] = {}
        """Each id that a node or an edge has named, and its place in that order."""
        self.first_offsets: list[int] = []
        """By number, where it was first named."""
        self.listed: list[int] = []
        """The number of each node, in the document's order."""
        self._pieces: dict[str, list[tuple[np.ndarray, pa.Array]]] = {}

    def number(self, node_id: str, offset: int) -> int:
        number = self.numbers.get(node_id)
        if number is None:
            number = self.numbers[node_id] = len(self.numbers)
            self.first_offsets.append(offset)
        return number

    def append(self, node_id: str, values: Values, offset: int) -> None:
        self.listed.append(self.number(node_id, offset))
        self.add(values, offset)
        if offset - self.offsets[0] > BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        row_bytes = sum(_BYTES_PER_CELL + len(attribute.default) for attribute in self.attributes.values())
        if row_bytes * len(self.listed) > memory_limit():
            size = f"{len(self.attributes):,} attributes of {len(self.listed):,} nodes"
            raise self._file.error(f"has more vertex values than fit in memory: {size}")
        first = len(self.listed) - len(self.offsets)
        for name, (rows, texts) in self.take().items():
            self._pieces.setdefault(name, []).append((first + rows, texts))

    def column(self, name: str) -> pa.Array:
        """The cell of each listed node, or null."""
        pieces = self._pieces.get(name)
        if not pieces:
            return pa.nulls(len(self.listed), pa.large_string())
        rows, texts = zip(*pieces, strict=True)
        return _spread(np.concatenate(rows), pa.concat_arrays(texts), len(self.listed))


class EdgeRows(_Rows):
    """Of a stored batch's columns, the attributes' have a colon before their names."""

    def __init__(self, file: InputFile, nodes: NodeRows, wanted: Collection[str]) -> None:
        super().__init__(file, "edge")
        self._nodes, self._wanted = nodes, {name.casefold() for name in wanted}
        self._fields: list[int] = []
        self._spool = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115 (it lasts as long as this)
        weakref.finalize(self, self._spool.close)
        self._stored: list[tuple[int, int]] = []
        """Where each batch starts in the spool, and its number of rows."""
        self.count = 0
        self.directions: set[int] = set()

    def append(self, source: str, target: str, direction: int, values: Values, offset: int) -> None:
        self._fields += self._nodes.number(source, offset), self._nodes.number(target, offset), direction, offset
        self.add(values, offset)
        if offset - self.offsets[0] > BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        fields = np.array(self._fields, np.int64).reshape(-1, 4).T
        columns = dict(zip(("source", "target", "direction", "offset"), map(to_arrow, fields), strict=True))
        count, self._fields = len(self.offsets), []
        for name, (rows, texts) in self.take().items():
            if name.casefold() in self._wanted:
                columns[f":{name}"] = _spread(rows, texts, count)
        self._store(pa.RecordBatch.from_arrays(list(columns.values()), list(columns)))
        self.directions.update(np.flatnonzero(np.bincount(fields[2])).tolist())
        self.count += count

    def batches(self, share: int, shares: int, most_rows: int) -> Iterator[pa.RecordBatch]:
        """One of several even shares of the edges."""
        for index, span in spans_of([count for _, count in self._stored], share, shares):
            self._spool.seek(self._stored[index][0])
            own = pa.ipc.open_stream(self._spool).read_next_batch()[span.start : span.stop]
            for row in range(0, len(own), most_rows):
                yield own.slice(row, most_rows)

    def _store(self, batch: pa.RecordBatch) -> None:
        self._stored.append((self._spool.tell(), len(batch)))
        try:
            with pa.ipc.new_stream(self._spool, batch.schema) as writer:
                writer.write_batch(batch)
        except OSError as error:
            problem = f"cannot be read, as its edges cannot be kept in {tempfile.gettempdir()}: {error.strerror}"
            raise self._file.error(f"{problem}. Name another folder with TMPDIR") from None


class Contents:
    """What a format's parser fills."""

    def __init__(self, file: InputFile, wanted: Collection[str]) -> None:
        self.file = file
        self.nodes = NodeRows(file)
        self.edges = EdgeRows(file, self.nodes, wanted)
        self.direction = UNDIRECTED
        """The graph's own, which an edge may overrule."""
        self.naming: tuple[str, ...] = ()
        """If the ids are only the writer's numbering, the attributes that may hold the nodes' real names."""
        self.is_our_xml = False
        """If so, its ids are the real ones, and control characters are spelled out."""
        self.graphs = 0

    def start_graph(self, offset: int) -> None:
        if self.graphs:
            raise self.file.error("a second graph starts here; put each in a file of its own", offset)
        self.graphs += 1


def merged(cells: list[tuple[str, str]]) -> Values:
    """The values of a node or an edge. Those that it gives under one name are joined, as a list is spelled."""
    values = dict(cells)
    if len(values) == len(cells):
        return values
    lists: dict[str, list[str]] = {}
    for name, text in cells:
        lists.setdefault(name, []).append(text)
    return {name: texts[0] if len(set(texts)) == 1 else ",".join(texts) for name, texts in lists.items()}


def _spread(rows: np.ndarray, texts: pa.Array, count: int) -> pa.Array:
    """A column of `count` cells, with these texts in these ascending rows."""
    present = np.zeros(count, bool)
    present[rows] = True
    return scattered(texts, present)
