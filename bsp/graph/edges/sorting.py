"""Puts each row of an adjacency in order of target. Equal targets keep their order, with their weights and columns."""

import dataclasses
import itertools

import numpy as np

from bsp import thresholds
from bsp.graph import arrays
from bsp.graph.columns import edge_columns
from bsp.graph.edges.adjacency import Adjacency
from bsp.graph.edges.reversing import rows_ascend

_ROW_SHIFT = np.uint64(32)


def sorted_rows(edges: Adjacency) -> Adjacency:
    """A few rows at a time, so that they may be on disk."""
    if rows_ascend(edges.offsets, edges.slots):
        return edges
    value_bytes = 8 * (edges.weights is not None) + sum(map(edge_columns.width, edges.columns.values()))
    storage, count = edges._storage.beside(edges.count * (4 + value_bytes)), edges.count
    slots = storage.empty(count, np.uint32)
    weights = None if edges.weights is None else storage.empty(count, edges.weights.dtype)
    writers = {name: edge_columns.ColumnWriter(column, count, storage) for name, column in edges.columns.items()}
    cuts = np.searchsorted(edges.offsets, np.append(np.arange(0, count, thresholds.EDGES_AT_ONCE), count))
    for first, end in itertools.pairwise(cuts):
        part = slice(edges.offsets[first], edges.offsets[end])
        keys = np.repeat(np.arange(end - first, dtype=np.uint64) << _ROW_SHIFT, edges.degrees[first:end])
        keys |= edges.slots[part]
        if not value_bytes:
            keys.sort()
            slots[part] = keys  # the lower half of each
            continue
        order = part.start + np.argsort(keys, kind="stable")
        slots[part] = edges.slots[order]
        if weights is not None:
            weights[part] = edges.weights[order]  # type: ignore[index]
        for name, column in edge_columns.codes(edges.columns).items():
            writers[name].put(part, arrays.take(column, order))
    columns = {name: writer.finish() for name, writer in writers.items()}
    return dataclasses.replace(edges, slots=slots, weights=weights, columns=columns, _storage=storage, _is_checked=True)
