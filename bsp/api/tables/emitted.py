"""The peer program behind `result.emitted`. Ids are filled in as the rows are read, a piece at a time."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

from bsp.api.runs.programs import in_turns
from bsp.graph import arrays
from bsp.graph.edges.rows import rows_of
from bsp.graph.partition import GraphPeer
from bsp.vertex import state
from bsp.vertex.fields import Field
from bsp.vertex.supersteps import RunOutcome


async def rows(peer: GraphPeer, outcome: RunOutcome, fields: Mapping[str, Field]) -> AsyncIterator[dict[str, Any]]:
    partition, emitted = peer.partition, outcome.emitted
    assert emitted
    id_bytes = partition.ids.nbytes / max(partition.size, 1)
    row_bytes = id_bytes + sum(id_bytes * field.type.is_id + field.type.dtype.itemsize for field in fields.values())
    for piece in await in_turns(peer, int(emitted.offsets[-1]), row_bytes):
        columns = await state.with_ids(partition, fields, {name: own[piece] for name, own in emitted.columns.items()})
        ids = arrays.take(partition.ids, rows_of(emitted.offsets, piece))
        yield {"id": ids, **{name: state.as_column(name, values) for name, values in columns.items()}}
