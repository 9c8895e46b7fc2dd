"""Applies a condition, which is text or an Arrow expression, to a partition's edges or to a result's rows."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from bsp import thresholds
from bsp.api.conditions.condition import Condition
from bsp.errors import InputError
from bsp.graph import arrays
from bsp.graph.columns import edge_columns
from bsp.graph.edges.rows import chunks, rows_of
from bsp.graph.partition import Partition


class Test:
    """A condition that has been checked against the columns that there are, before any peer sees it."""

    def __init__(self, condition: Any, types: Mapping[str, pa.DataType]) -> None:
        self._condition = Condition(condition) if isinstance(condition, str) else condition
        if isinstance(self._condition, Condition):
            self._condition.require(types)
            mentioned: Iterable[str] = self._condition.names
        else:
            import pyarrow.compute as pc

            if not isinstance(condition, pc.Expression):
                raise InputError(f"a condition is text or an Arrow expression, not {condition!r:.60}")
            mentioned = [name for name in types if name in str(condition)]
        self.names = sorted(mentioned) or list(types)[:1]
        self({name: pa.nulls(0, kind) for name, kind in types.items()})

    def __call__(self, columns: Mapping[str, pa.Array]) -> np.ndarray:
        if isinstance(self._condition, Condition):
            return self._condition.evaluate(columns)
        table = pa.table({name: edge_columns.decoded(column) for name, column in columns.items()})
        kept, numbered = np.zeros(len(table), bool), table.append_column("", arrays.to_arrow(np.arange(len(table))))
        try:
            kept[numbered.filter(self._condition)[""].to_numpy()] = True
        except pa.ArrowException as error:
            raise InputError(f"the condition cannot be applied: {str(error).splitlines()[0]}") from None
        return kept

    def rows(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch.filter(arrays.to_arrow(self({name: batch.column(name) for name in self.names})))


async def test_edges(partition: Partition, test: Test) -> np.ndarray:
    """Whether each edge passes; an undirected one, whether it does in either direction."""
    edges, ends = partition.edges, not {"source", "target"}.isdisjoint(test.names)
    slot_ids = await partition.per_slot(edges, partition.ids) if ends else None
    kept = edges._storage.empty(len(edges.slots), bool)
    for part in chunks(edges.count, thresholds.FILTERED_AT_ONCE):
        columns = {name: column[part] for name, column in edges.columns.items()}
        if edges.weights is not None:
            columns["weight"] = arrays.to_arrow(edges.weights[part])
        if slot_ids is not None and ("source" in test.names or partition.undirected):
            columns["source"] = arrays.take(partition.ids, rows_of(edges.offsets, part))
        if slot_ids is not None and ("target" in test.names or partition.undirected):
            columns["target"] = arrays.take(slot_ids, edges.slots[part])
        kept[part] = test(columns)
        if ends and partition.undirected:
            kept[part] |= test(columns | {"source": columns["target"], "target": columns["source"]})
    return kept
