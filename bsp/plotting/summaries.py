"""The peer programs that reduce a result to what a plot shows. The driver gets a few dozen numbers a column."""

import math
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.api.tables.exporting import RowProgram
from bsp.graph import arrays
from bsp.graph.arrays import as_texts
from bsp.graph.ids.text_ids import number_texts
from bsp.graph.partition import GraphPeer

TOP = 10
BINS = 40
MAX_COLUMNS = 3
LABEL_NAMES = "component", "community", "label", "right", "partner", "parent"
"""Columns whose integers name things, and measure nothing."""

_SKEW = 20
"""Values are binned by their logarithm if the greatest is this many times the mean."""


class ColumnSummary(NamedTuple):
    """One quantity over many things, such as the rank of vertices or the size of components."""

    quantity: str
    things: str
    top: list[tuple[Any, float]]
    """The greatest values, each after the name of its thing."""
    edges: list[float]
    counts: list[int]
    logarithmic: bool
    left_out: dict[str, int]
    """How many values the histogram has no place for, by the reason."""


def holds_labels(column: pa.Field) -> bool:
    is_name = pa.types.is_integer(column.type) and column.name in LABEL_NAMES
    return is_name or arrays.is_text(column.type) or pa.types.is_boolean(column.type)


def drawn_columns(schema: pa.Schema) -> list[pa.Field]:
    """The first few that hold numbers or labels. Rows that are not by id, such as matches, go by their first."""
    columns = list(schema)[1:] if is_by_id(schema) else list(schema)[:1]
    return [c for c in columns if pa.types.is_primitive(c.type) or arrays.is_text(c.type)][:MAX_COLUMNS]


async def summarise(peer: GraphPeer, rows: RowProgram, *arguments: Any) -> list[tuple[Any, ...]]:
    """A `ColumnSummary` of each drawn column. Rows that are not by id are counted as they come, and never all held."""
    batches: list[pa.RecordBatch] = []
    tally: pa.Table | None = None
    async for batch in rows(peer, *arguments):
        if is_by_id(batch.schema):
            batches.append(batch)
        else:
            tally = _tallied(batch.column(0), tally) if drawn_columns(batch.schema) else None
    if tally is not None:
        return [await _of_groups(peer, "rows", f"values of {batch.schema.names[0]}", tally, 0)]
    if not batches:
        return []
    table = arrays.concatenated(batches)
    summaries = []
    for column in drawn_columns(table.schema):
        values = table.column(column.name)
        if holds_labels(column):
            things = f"groups by {column.name}"
            summaries.append(await _of_groups(peer, "vertices", things, _tallied(values), values.null_count))
        else:
            ids, numbers = table.column(0).filter(values.is_valid()), arrays.to_numpy(values.drop_null())
            summaries.append(await _of_numbers(peer, column.name, "vertices", ids, numbers, values.null_count))
    return summaries


async def whole_graph(peer: GraphPeer) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """The ids here, and the two ends of each edge as vertex numbers."""
    partition = peer.partition
    return partition.ids.to_pylist(), np.repeat(partition.numbers, partition.edges.degrees), partition.edges.targets


def is_by_id(schema: pa.Schema) -> bool:
    return schema.names[:1] == ["id"]


def _tallied(labels: pa.Array, earlier: pa.Table | None = None) -> pa.Table:
    """How often each label occurs, here and `earlier`."""
    tally = pa.Table.from_arrays(labels.drop_null().value_counts().flatten(), ["label", "count"])
    if earlier is None:
        return tally
    sums = pa.concat_tables([earlier, tally]).group_by("label", use_threads=False).aggregate([("count", "sum")])
    return sums.select(["label", "count_sum"]).rename_columns(["label", "count"])


async def _of_groups(peer: GraphPeer, quantity: str, things: str, tally: pa.Table, empty: int) -> tuple[Any, ...]:
    """Sum each label's counts on one peer. There may be as many labels as vertices."""
    labels, counts = as_texts(tally["label"].combine_chunks()), arrays.to_numpy(tally["count"].combine_chunks())
    if await peer.total(len(labels)):
        positions, labels, first, *_ = await number_texts(peer, labels)
        owners = np.searchsorted(await peer.all_gather(first), positions, "right") - 1
        positions, counts = await peer.exchange(owners, positions.astype(np.int64), counts)
        counts = np.bincount(positions - first, counts, len(labels)).astype(np.int64)
    return await _of_numbers(peer, quantity, things, labels, counts, empty)


async def _of_numbers(
    peer: GraphPeer, quantity: str, things: str, names: pa.Array, values: np.ndarray, empty: int
) -> tuple[Any, ...]:
    whole, finite = values.dtype.kind != "f", np.isfinite(values)
    names, values = pc.filter(names, arrays.to_arrow(finite)), values[finite].astype(np.float64)
    best = _greatest(values)
    offers = await peer.all_gather([(names[row].as_py(), float(values[row])) for row in best])
    top = sorted((pair for offer in offers for pair in offer), key=lambda pair: -pair[1])[:TOP]

    edges, logarithmic = await _agree_on_bins(peer, values, whole)
    counts = await peer.total(np.histogram(values, edges)[0]) if len(edges) else np.empty(0, int)
    missed = np.array([empty, len(finite) - len(values), logarithmic * np.count_nonzero(values == 0)])
    reasons = zip(("without a value", "not finite", "at 0"), (await peer.total(missed)).tolist(), strict=True)
    left_out = {reason: count for reason, count in reasons if count}
    return tuple(ColumnSummary(quantity, things, top, edges.tolist(), counts.tolist(), logarithmic, left_out))


def _greatest(values: np.ndarray) -> np.ndarray:
    """The rows of the `TOP` greatest values. Ties go by row."""
    rows = np.flatnonzero(values >= np.partition(values, -TOP)[-TOP]) if len(values) > TOP else np.arange(len(values))
    return rows[np.argsort(-values[rows], kind="stable")[:TOP]]


async def _agree_on_bins(peer: GraphPeer, values: np.ndarray, whole: bool) -> tuple[np.ndarray, bool]:
    """The edges of the bins, and whether they are spaced by logarithm."""
    extremes = values.min(initial=np.inf), values[values > 0].min(initial=np.inf), values.max(initial=-np.inf)
    reports = np.array(await peer.all_gather(np.array([len(values), values.sum(), *extremes])))
    (count, total), (low, least_positive), high = reports[:, :2].sum(0), reports[:, 2:4].min(0), reports[:, 4].max()
    if not count:
        return np.empty(0), False
    if low >= 0 and high > _SKEW * max(total / count, least_positive):
        edges = np.geomspace(least_positive, high + whole, BINS + 1)
        return np.unique(np.ceil(edges)) if whole else edges, True
    if whole and max(-low, high) < 2**52:
        step = math.ceil((high - low + 1) / BINS)
        return np.arange(low, high + step + 1, step) - 0.5, False
    margin = 0 if high - low > 1e-9 * abs(high) else max(abs(high) / 100, 1e-9)  # all but equal
    return np.linspace(low - margin, high + margin, BINS + 1), False
