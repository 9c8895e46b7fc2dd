"""Typed columns, from Parquet or from memory, checked and turned into batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.errors import InputError
from bsp.graph.arrays import to_numpy
from bsp.graph.batches import EdgeBatch, Ids, VertexBatch
from bsp.io.reading import gephi
from bsp.io.reading.columns import EdgeColumns, id_column, value_columns
from bsp.io.reading.limits import LONG_ID, MAX_ID_BYTES
from bsp.io.reading.messages import Origin, quote
from bsp.io.reading.tally import Tally


@dataclass(frozen=True)
class Chunk:
    origin: Origin
    first_row: int
    batch: pa.RecordBatch

    def edges(self, names: Sequence[str], columns: EdgeColumns, all_undirected: bool, tally: Tally) -> EdgeBatch:
        sources, targets = self.ids(names[columns.source], "source"), self.ids(names[columns.target], "target")
        if isinstance(sources, np.ndarray) != isinstance(targets, np.ndarray):
            sources, targets = (self.column(names[at]).cast(pa.large_string()) for at in columns[:2])
        weights = None if columns.weight is None else self.weights(names[columns.weight], tally)
        batch = EdgeBatch(sources, targets, weights)
        if columns.type is not None and _is_text((types := self.column(names[columns.type])).type):
            return gephi.apply(batch, types, all_undirected, self.error)
        return batch

    def vertices(self, names: Sequence[str]) -> VertexBatch:
        ids = self.ids(names[id_column(names) or 0], "id")
        return VertexBatch(ids, {name: self.values(names[at]) for name, at in value_columns(names).items()})

    def error(self, row: int, problem: str) -> InputError:
        return self.origin.error(problem, self.first_row + row)

    def column(self, name: str) -> pa.Array:
        column = self.batch.column(name)
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column

    def ids(self, name: str, role: str) -> Ids:
        ids = self._complete(name, role)
        if pa.types.is_integer(ids.type):
            numbers = to_numpy(ids)
            if ids.type == pa.uint64():
                return numbers.copy()
            return numbers.astype(
                np.int32 if -(2**31) <= int(numbers.min()) <= int(numbers.max()) < 2**31 else np.int64
            )
        if not _is_text(ids.type):
            raise self.origin.error(f"holds {ids.type} in its column {quote(name)}; ids are integers or text")
        ids = ids.cast(pa.large_string())
        ids.validate(full=True)
        lengths = to_numpy(pc.binary_length(ids))
        self._refuse(lengths == 0, lambda row: f"the {role} is empty")
        self._refuse(lengths > MAX_ID_BYTES, lambda row: LONG_ID)
        return ids

    def weights(self, name: str, tally: Tally) -> np.ndarray:
        column = self._complete(name, "weight")
        try:
            weights = to_numpy(column.cast(pa.float64(), safe=False)).copy()
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise self.origin.error(f"holds {column.type} in its column {quote(name)}; weights are numbers") from None
        self._refuse(~np.isfinite(weights), lambda row: f"the weight {weights[row]} is not finite")
        if (negative := weights < 0).any():
            tally.note("negative weight", self.first_row + int(negative.argmax()), str(weights[negative.argmax()]))
        return weights

    def values(self, name: str) -> pa.Array:
        column = self.column(name)
        kind = column.type
        if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            return column.cast(pa.float64())
        if pa.types.is_nested(kind) or kind in (pa.bool_(), pa.uint64(), pa.null()):
            return column
        return column.cast(pa.int64() if pa.types.is_integer(kind) else pa.string())

    def _complete(self, name: str, role: str) -> pa.Array:
        column = self.column(name)
        if column.null_count:
            self._refuse(to_numpy(column.is_null()), lambda row: f"the {role} is missing")
        return column

    def _refuse(self, faulty: np.ndarray, problem: Callable[[int], str]) -> None:
        if faulty.any():
            raise self.error(int(faulty.argmax()), problem(int(faulty.argmax())))


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())
