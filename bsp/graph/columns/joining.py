"""Lines up rows of vertex values, which any peer may hold, with the vertices that they name."""

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.graph import arrays
from bsp.graph.building.batches import VertexBatch
from bsp.graph.columns import casting
from bsp.graph.numbers import NO_VERTEX
from bsp.graph.partition import GraphPeer


async def join(peer: GraphPeer, batches: list[VertexBatch]) -> dict[str, pa.Array]:
    """For each column, a value or null for each vertex of the partition. Rows that name no vertex are left out."""
    return await place(
        peer, await peer.partition.numbers_of(arrays.joined_ids([batch.ids for batch in batches])), batches
    )


async def place(peer: GraphPeer, numbers: np.ndarray, batches: list[VertexBatch]) -> dict[str, pa.Array]:
    """Like `join`, given the vertex number of each row."""
    columns = {}
    for name, kinds in (await _types_by_column(peer, batches)).items():
        pieces = [batch.columns.get(name, pa.nulls(len(batch.ids))) for batch in batches]
        values = await _in_one_type(peer, name, kinds, pieces)
        rows = np.flatnonzero(arrays.presence(values) & (numbers != NO_VERTEX))
        own = await peer.exchange(peer.partition.owner(numbers[rows]), numbers[rows], arrays.take(values, rows))
        columns[name] = _by_vertex(peer, name, *own)
    return columns


async def _types_by_column(peer: GraphPeer, batches: list[VertexBatch]) -> dict[str, list[pa.DataType]]:
    """The types that any peer's batches give each column: one part of a file may hold only whole numbers."""
    own = {(name, column.type): None for batch in batches for name, column in batch.columns.items()}
    kinds: dict[str, list[pa.DataType]] = {}
    for examples in await peer.all_gather([(name, pa.nulls(0, kind)) for name, kind in own]):
        for name, example in examples:
            kinds.setdefault(name, []).append(example.type)
    return kinds


async def _in_one_type(peer: GraphPeer, name: str, kinds: list[pa.DataType], pieces: list[pa.Array]) -> pa.Array:
    """Text can spell any single value, and bytes can hold any text."""
    others = [kind for kind in kinds if not arrays.is_text(kind)]
    if pa.binary() in others and set(others) <= {pa.binary(), pa.null()}:
        kind = pa.binary()
    elif len(others) < len(kinds) and all(pa.types.is_primitive(kind) or kind == pa.null() for kind in others):
        kind = pa.large_string()
    else:
        kind = await casting.common_type(peer, "vertex column", name, kinds, pieces)
    return pa.concat_arrays([pa.nulls(0, kind), *(piece.cast(kind) for piece in pieces)])


def _by_vertex(peer: GraphPeer, name: str, numbers: np.ndarray, values: pa.Array) -> pa.Array:
    partition = peer.partition
    indices = numbers - partition.first
    rows = np.full(partition.size, -1)
    rows[indices] = np.arange(len(indices))
    repeats = np.flatnonzero(rows[indices] != np.arange(len(indices)))
    if len(repeats) and not arrays.take(values, repeats).equals(arrays.take(values, rows[indices[repeats]])):
        for row in repeats:
            if (one := values[row].as_py()) != (other := values[rows[indices[row]]].as_py()):
                vertex = partition.ids[indices[row]].as_py()
                raise InputError(f"vertex {vertex!r} is listed twice, with {name} {one!r} and {other!r}")
    return arrays.take(values, rows, rows >= 0) if len(values) else pa.nulls(partition.size, values.type)
