"""The peer program behind `Graph.with_vertices`."""

import dataclasses

import pyarrow as pa

from bsp.graph.partition_data import PartitionData, PartitionSummary, summarised
from bsp.runtime.peer import Peer


async def with_values(peer: Peer, data: PartitionData, table: pa.RecordBatch) -> tuple[PartitionData, PartitionSummary]:
    """`table` has the ids and then the values, with a row for each vertex. The edges are shared, and not copied."""
    values = dict(zip(table.schema.names[1:], table.columns[1:], strict=True))
    new = dataclasses.replace(data, columns=data.columns | values)
    return new, summarised(peer, new)
