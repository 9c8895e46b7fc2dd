"""Labels that come as an array or a series, which `graph.join` would take for ids."""

from collections.abc import Set
from typing import Any

import numpy as np

import bsp


def with_ids(graph: bsp.Graph, labels: Any) -> Any:
    """A table for `graph.join`. A pandas series goes by its index, and an array or a list by the order of the ids."""
    import pyarrow as pa

    is_vector = getattr(labels, "ndim", None) == 1 and not getattr(labels.dtype, "names", None)
    if is_vector and hasattr(labels, "iloc"):
        return {"id": labels.index, "label": labels}
    is_polars = type(labels).__name__ == "Series"
    if not (is_vector or is_polars or isinstance(labels, list | tuple | pa.Array | pa.ChunkedArray)):
        return labels
    if isinstance(labels, list | tuple) and any(isinstance(label, list | tuple | Set) for label in labels):
        raise bsp.InputError("a label is text or a number; give pairs of id and label as a dict, and groups as sets")
    if len(labels) != graph.num_vertices:
        raise bsp.InputError(
            f"there are {len(labels):,} labels for {graph.num_vertices:,} vertices; give one for each in order of id,"
            " or a dict by id"
        )
    if isinstance(labels, np.ndarray) and labels.dtype.kind == "f":
        labels = np.ma.masked_where(np.isnan(labels), labels)
    return {"id": graph.vertices.to_arrow()[0], "label": labels}
