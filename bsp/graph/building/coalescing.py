"""Joins small edge batches into large ones: small blocks parse fastest, and large batches build fastest."""

import contextlib
import mmap
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from bsp import thresholds
from bsp.graph.building.batches import Batch, EdgeBatch


def coalesce(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Join neighbouring batches of bare integer edges. Text passes as it is, to be coded while it is in the cache."""
    pending: list[EdgeBatch] = []
    edges = 0
    for batch in batches:
        if not isinstance(batch, EdgeBatch):
            if len(batch.ids):
                yield batch
            continue
        integers = all(isinstance(ids, np.ndarray) and ids.dtype.kind == "i" for ids in batch[:2]) and not batch.columns
        if pending and (edges >= thresholds.BATCH_EDGES or not integers):
            joined, pending, edges = _join(pending), [], 0
            yield joined
        if len(batch.targets) and integers:
            pending.append(batch)
            edges += len(batch.targets)
        elif len(batch.targets):
            yield batch
    if pending:
        yield _join(pending)


def in_even_batches(batches: Iterable[EdgeBatch]) -> Iterator[EdgeBatch]:
    """Join or cut batches, whose ids are integers and whose columns are settled, to about one size in bytes."""
    pending, edges = [], 0
    for whole in batches:
        size = max(thresholds.BATCH_EDGES // (1 + len(whole.columns) + (whole.weights is not None)), 2)
        for batch in _cut(whole, size):
            pending.append(batch)
            if (edges := edges + len(batch.targets)) >= size // 2:
                yield _join(pending) if len(pending) > 1 else batch
                pending, edges = [], 0
    if edges:
        yield _join(pending)


def _cut(batch: EdgeBatch, size: int) -> Iterator[EdgeBatch]:
    if len(batch.targets) < 1.5 * size:
        yield batch
        return
    sources = batch.sources if batch.runs is None else np.repeat(batch.sources, batch.runs)
    for part in (slice(start, start + size) for start in range(0, len(sources), size)):
        weights = None if batch.weights is None else batch.weights[part]
        yield EdgeBatch(
            sources[part], batch.targets[part], weights, None, {n: c[part] for n, c in batch.columns.items()}
        )


def _join(batches: list[EdgeBatch]) -> EdgeBatch:
    runs = [batch.runs for batch in batches if batch.runs is not None]
    weights = [batch.weights for batch in batches if batch.weights is not None]
    keep_runs = len(runs) == len(batches)
    sources = [b.sources if keep_runs or b.runs is None else np.repeat(b.sources, b.runs) for b in batches]
    return EdgeBatch(
        _joined(sources),
        _joined([batch.targets for batch in batches]),
        _joined(weights) if weights else None,
        np.concatenate(runs) if keep_runs else None,
        {name: pa.concat_arrays([batch.columns[name] for batch in batches]) for name in batches[0].columns},
    )


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(arrays, out=mapped_empty(sum(map(len, arrays)), np.result_type(*arrays)))


def mapped_empty(count: int, kind: np.dtype) -> np.ndarray:
    """In a mapping of its own. `malloc` would hold on to a spent batch, and the adjacency would need fresh pages."""
    memory = mmap.mmap(-1, max(count * kind.itemsize, 1), mmap.MAP_PRIVATE)
    with contextlib.suppress(AttributeError, OSError):  # where the system has huge pages
        memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, kind, count)
