"""Which pattern vertices each vertex of the graph could stand for, going by labels alone."""

import difflib
from typing import Any

import numpy as np

import bsp
from bsp.algorithms.labels import with_ids
from bsp.algorithms.matching.pattern import Pattern, as_masks


def possible_by_label(graph: bsp.Graph, pattern: Pattern, labels: Any) -> bsp.Column:
    """A mask for each vertex. `labels` names a column of the graph's vertices, is a column, or is for `graph.join`."""
    column = _column(graph, labels) if any(label is not None for label in pattern.labels) else None
    return graph.compute(_masks, pattern.labels, column)["possible"]


def as_texts(column: Any) -> Any:
    """Labels compare as text, so that `(a:7)` finds the number 7."""
    import pyarrow as pa

    try:
        return column.cast(pa.large_string())
    except pa.ArrowException:
        raise bsp.InputError(f"labels are text or numbers, and these are {column.type}") from None


def _column(graph: bsp.Graph, labels: Any) -> bsp.Column:
    if isinstance(labels, bsp.Column):
        return labels
    if isinstance(labels, str):
        return graph.vertices[labels]
    table = graph.vertices if labels is None else graph.join(with_ids(graph, labels))
    names = table.columns[1:]
    if not names:
        raise bsp.InputError("the pattern has labels, but the graph has none: give them with --vertices")
    if len(names) > 1 and "label" not in names:
        raise bsp.InputError(f"say with --labels which column holds the labels: {', '.join(names)}")
    return table["label" if "label" in names else names[0]]


async def _masks(peer: bsp.Peer, wanted: tuple[str | None, ...], column: Any) -> dict[str, np.ndarray]:
    unlabelled = as_masks(np.array([label is None for label in wanted]))
    if column is None:
        return {"possible": np.full(peer.partition.size, unlabelled)}
    import pyarrow as pa
    import pyarrow.compute as pc

    texts, distinct = as_texts(column), [label for label in dict.fromkeys(wanted) if label is not None]
    codes = pc.index_in(texts, pa.array(distinct, texts.type)).fill_null(len(distinct)).to_numpy()
    counts = await peer.total(np.bincount(codes, minlength=len(distinct) + 1))
    for code in np.flatnonzero(counts[:-1] == 0):
        await _report_missing(peer, distinct[code], texts.drop_null().unique().to_pylist())
    masks = as_masks(np.array([[label == one for label in wanted] for one in (*distinct, None)])) | unlabelled
    return {"possible": masks[codes]}


async def _report_missing(peer: bsp.Peer, label: str, own_labels: list[str]) -> None:
    def nearest(labels: list[str]) -> list[str]:
        by_folded = {one.casefold(): one for one in sorted(labels)}
        return [by_folded[one] for one in difflib.get_close_matches(label.casefold(), by_folded, 1, cutoff=0)]

    best = nearest([one for offer in await peer.all_gather(nearest(own_labels)) for one in offer])
    hint = f"; the nearest is {best[0]!r}" if best else ", or any other"
    raise bsp.InputError(f"no vertex has the label {label!r}{hint}")
