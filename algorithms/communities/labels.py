"""From labels of any type, as users give them, to vertex numbers that stand for them."""

import os
from typing import Any

import numpy as np
import pyarrow as pa

import bsp
from bsp.algorithms.contraction.groups import edges_at, number_type


def column_of(graph: bsp.Graph, labels: Any) -> bsp.Column:
    """`labels` is a column, names one of the graph's vertices, or is for `graph.join`."""
    if isinstance(labels, bsp.Column):
        return labels
    if isinstance(labels, str) and labels in graph.vertices:
        return graph.vertices[labels]
    if isinstance(labels, str) and labels.isidentifier() and not os.path.exists(labels):
        columns = ", ".join(graph.vertices.columns)
        raise bsp.InputError(f"{labels!r} is neither a file nor a column of the vertices, which have: {columns}")
    table = graph.join(labels)
    names = table.columns[1:]
    if len(names) != 1 and "community" not in names:
        columns = ", ".join(table.columns)
        raise bsp.InputError(f"the labels must be the one column beside the ids, or be called community: {columns}")
    return table["community" if "community" in names else names[0]]


async def least_alike(peer: bsp.Peer, labels: pa.Array) -> np.ndarray:
    """For each vertex here, the least one with the same label. Equal labels meet on a peer that their hash picks."""
    if labels.null_count:
        vertex = peer.partition.ids.filter(labels.is_null())[0].as_py()
        raise bsp.InputError(f"the vertex {vertex!r} has no label, and modularity needs one for every vertex")
    if pa.types.is_nested(labels.type):
        raise bsp.InputError(f"labels must be numbers or text, not {labels.type}")
    labels = labels.dictionary_decode() if pa.types.is_dictionary(labels.type) else labels
    codes, distinct, least = _encoded(labels, peer.partition.numbers)
    _, offsets, data = distinct.cast(pa.large_string()).buffers()
    judges = (
        hashes(np.frombuffer(offsets, np.int64, len(distinct) + 1), np.frombuffer(data or b"", np.uint8)) % peer.count
    )
    order = np.argsort(judges, kind="stable")
    pieces = np.split(order, np.searchsorted(judges[order], range(1, peer.count)))
    asked = await peer.all_to_all([(distinct.take(bsp.to_arrow(rows)), least[rows]) for rows in pieces])
    places, _, firsts = _encoded(pa.concat_arrays([part for part, _ in asked]), np.concatenate([n for _, n in asked]))
    answers = np.split(firsts[places], np.cumsum([len(part) for part, _ in asked[:-1]], dtype=int))
    least[order] = np.concatenate(await peer.all_to_all(answers))
    return least.astype(number_type(peer.partition.num_vertices))[codes]


def _encoded(labels: pa.Array, numbers: np.ndarray) -> tuple[np.ndarray, pa.Array, np.ndarray]:
    """The place of each label among the distinct ones; those; and the least of the `numbers` that go with each."""
    encoded = labels.dictionary_encode()
    codes: Any = np.from_dlpack(encoded.indices)
    least = np.full(len(encoded.dictionary), np.iinfo(np.int64).max)
    np.minimum.at(least, codes, numbers)
    return codes, encoded.dictionary, least


@bsp.kernel
def hashes(offsets: np.ndarray, data: np.ndarray) -> np.ndarray:
    found = np.zeros(len(offsets) - 1, np.int64)
    for row in range(len(found)):
        for at in edges_at(offsets, row):
            found[row] = (found[row] * 257 + data[at]) % (2**31 - 1)
    return found
