"""Gephi's `Type` column, which makes each row directed or undirected."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from bsp.graph.arrays import to_arrow, to_numpy
from bsp.graph.batches import EdgeBatch, Ids
from bsp.io.reading.columns import EdgeColumns, folded

_UNDIRECTED = "undirected"


def settle(columns: EdgeColumns, sampled_types: Sequence[str], stated: bool) -> tuple[EdgeColumns, bool]:
    """The columns, less a `type` that is no concern of the reader's, and whether every row is to be undirected."""
    types = set(folded(sampled_types))
    if stated or not types & {_UNDIRECTED, "directed"}:
        return columns._replace(type=None), False
    return columns, types == {_UNDIRECTED}


def apply(batch: EdgeBatch, types: pa.Array, all_undirected: bool, error: Callable[[int, str], Exception]) -> EdgeBatch:
    """Mirror the undirected rows of a mixed table. The builder mirrors a table that is all undirected."""
    kinds = types.dictionary_encode(null_encoding="encode")
    names = folded([name or "" for name in kinds.dictionary.to_pylist()])
    undirected = np.array([name == _UNDIRECTED for name in names], bool)[to_numpy(kinds.indices)]
    if all_undirected and not undirected.all():
        problem = "the type is not Undirected, unlike those of the first rows"
        raise error(int(undirected.argmin()), f"{problem}; put a Directed row first, or use --undirected")
    return batch if all_undirected or not undirected.any() else _mirror(batch, undirected)


def _mirror(batch: EdgeBatch, undirected: np.ndarray) -> EdgeBatch:
    import pyarrow.compute as pc

    count = len(undirected)
    sources = (
        batch.sources if batch.runs is None else _take(batch.sources, np.arange(len(batch.runs)).repeat(batch.runs))
    )
    if isinstance(sources, np.ndarray):
        ends, differ = np.concatenate([sources, batch.targets]), sources != batch.targets
    else:
        ends, differ = pa.concat_arrays([sources, batch.targets]), to_numpy(pc.not_equal(sources, batch.targets))
    rows = np.arange(count).repeat(1 + (undirected & differ))
    mirrored = np.diff(rows, prepend=-1) == 0
    weights = None if batch.weights is None else batch.weights[rows]
    return EdgeBatch(_take(ends, rows + count * mirrored), _take(ends, rows + count * ~mirrored), weights)


def _take(ids: Ids, indices: np.ndarray) -> Ids:
    return ids[indices] if isinstance(ids, np.ndarray) else ids.take(to_arrow(indices))
