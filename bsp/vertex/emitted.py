"""The rows that one partition's vertices have emitted. Past the memory budget they are kept on disk.

They arrive in *chunks*, each in order of vertex. One vertex's chunks arrive in the order of its calls, so a counting
sort at the end puts all in order.
"""

import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bsp import thresholds
from bsp.graph import arrays
from bsp.graph.budget.storage import Storage
from bsp.graph.partition import Partition
from bsp.vertex.fields import Field

_COPIES = 4
"""Rows stay in memory while there is room for so many times as much: for their sorted copy, and for the run itself."""
_OBJECT_BYTES = 100


class RowChunk(NamedTuple):
    indices: np.ndarray
    """The local index of each row's vertex."""
    columns: list[np.ndarray]

    def rows(self, wanted: slice) -> "RowChunk":
        return RowChunk(self.indices[wanted], [column[wanted] for column in self.columns])


class SortedRows:
    def __init__(self, offsets: np.ndarray, columns: dict[str, np.ndarray]) -> None:
        self.offsets, self.columns = offsets, columns
        """The rows of local index i are `offsets[i]:offsets[i + 1]` of each column."""


class EmittedRows:
    def __init__(self, partition: Partition, fields: Mapping[str, Field]) -> None:
        self._partition, self._fields = partition, fields
        self._budget = partition.edges._storage.budget
        self._storage = Storage(self._budget, partition.edges._storage.spills)
        self._chunks: list[RowChunk] = []
        self._lock = threading.Lock()
        self.bytes = 0

    def add(self, chunk: RowChunk) -> None:
        """From any thread. The chunk's arrays are copied."""
        if not len(chunk.indices):
            return
        objects = sum(len(column) for column in chunk.columns if column.dtype.hasobject)
        with self._lock:
            self.bytes += 4 * len(chunk.indices) + sum(column.nbytes for column in chunk.columns)
            self.bytes += _OBJECT_BYTES * objects
            if objects:
                self._partition.require_memory(self.bytes, "the emitted objects")
            self._storage.spills |= not objects and _COPIES * self.bytes > self._budget.room
            indices, *columns = (self._kept(array) for array in (chunk.indices.astype(np.uint32), *chunk.columns))
            self._chunks.append(RowChunk(indices, columns))

    def clear(self) -> None:
        self._chunks, self.bytes = [], 0

    def pieces(self) -> Iterator[list[RowChunk]]:
        """All the chunks, a few at a time."""
        piece: list[RowChunk] = []
        count = 0
        for chunk in self._chunks:
            piece.append(chunk)
            count += len(chunk.indices)
            if count >= thresholds.ROWS_IN_A_TURN:
                yield piece
                piece, count = [], 0
        if piece:
            yield piece

    def sorted(self) -> SortedRows:
        """This leaves no chunks."""
        offsets = np.zeros(self._partition.size + 2, np.int64)
        for chunk in self._chunks:
            indices, counts = _runs(chunk.indices)
            offsets[2:][indices] += counts
        np.cumsum(offsets, out=offsets)
        cursors, columns = offsets[1:], {name: self._empty(offsets[-1], field) for name, field in self._fields.items()}
        self._chunks.reverse()
        while self._chunks:
            chunk = self._chunks.pop()
            indices, counts = _runs(chunk.indices)
            places = arrays.ranges(cursors[indices], counts)
            cursors[indices] += counts
            for column, values in zip(columns.values(), chunk.columns, strict=True):
                column[places] = values
        self._storage.close_file()
        rows = SortedRows(offsets[:-1], columns)
        self._storage.charge([offsets, columns])
        return rows

    def _kept(self, values: np.ndarray) -> np.ndarray:
        return self._storage.stored(values) if self._storage.spills and not values.dtype.hasobject else values.copy()

    def _empty(self, count: int, field: Field) -> np.ndarray:
        return np.empty(count, object) if field.type.is_object else self._storage.empty(count, field.type.dtype)


def distribute(stores: Sequence[EmittedRows], numbers: np.ndarray, columns: list[np.ndarray]) -> None:
    """Give each of these partitions its own rows. Their vertex numbers ascend."""
    for store in stores:
        first, size = store._partition.first, store._partition.size
        own = RowChunk(numbers, columns).rows(slice(*np.searchsorted(numbers, [first, first + size])))
        store.add(own._replace(indices=own.indices - first))


def _runs(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct one of these ascending indices, and how often it occurs."""
    starts = np.append(0, 1 + np.flatnonzero(indices[1:] != indices[:-1]))
    return indices[starts], np.diff(starts, append=len(indices))
