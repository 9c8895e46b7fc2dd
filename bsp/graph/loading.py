"""The peer program that turns an input into partitions.

Each peer reads a share. Text ids are replaced by their positions in sorted order. The peers then agree on a range of
ids for each, send every edge to the owner of its source, and build their adjacencies.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from bsp.graph import arrays, assembly, edge_columns, ingest, joining
from bsp.graph.arrays import joined
from bsp.graph.batches import Batch, EdgeBatch, Ids, Source, Traits, VertexBatch
from bsp.graph.interning import Interner
from bsp.graph.partition import GraphPeer, Partition
from bsp.graph.partition_data import PartitionData, PartitionSummary, id_splitters, summarised
from bsp.graph.splitters import choose_splitters, owners

if TYPE_CHECKING:
    from bsp.graph.text_ids import Numbering


class Share:
    """The batches that one peer has read. Once it meets text, their ids are all codes for text."""

    def __init__(self) -> None:
        self.edges: list[EdgeBatch] = []
        self.vertices: list[VertexBatch] = []
        self.interner: Interner | None = None
        self.extremes: list[int] = []
        self.unsigned = False

    def accept(self, batch: Batch) -> None:
        if isinstance(batch, EdgeBatch) and batch.columns:
            batch = batch._replace(
                columns={name: edge_columns.normalised(name, c) for name, c in batch.columns.items()}
            )
        ids: tuple[Ids, ...] = batch[:2] if isinstance(batch, EdgeBatch) else batch[:1]
        if not all(isinstance(some, np.ndarray) for some in ids):
            self.turn_to_text()
        if self.interner is not None:
            ids = tuple(map(self._encode, ids))
        else:
            self.unsigned |= any(some.dtype == np.uint64 for some in ids)
            self.extremes += [int(extreme) for some in ids if len(some) for extreme in (some.min(), some.max())]
        (self.edges if isinstance(batch, EdgeBatch) else self.vertices).append(type(batch)(*ids, *batch[len(ids) :]))  # type: ignore[arg-type]

    def turn_to_text(self) -> Interner:
        if self.interner is None:
            self.interner = Interner()
            self.translate(self._encode)
        return self.interner

    def translate(self, translation: Any) -> None:
        for position, batch in enumerate(self.edges):
            self.edges[position] = batch._replace(
                sources=translation(batch.sources), targets=translation(batch.targets)
            )
        self.vertices = [batch._replace(ids=translation(batch.ids)) for batch in self.vertices]

    def _encode(self, ids: Ids) -> np.ndarray:
        assert self.interner is not None
        return self.interner.encode(arrays.to_arrow(ids).cast(pa.string()) if isinstance(ids, np.ndarray) else ids)


async def load(peer: GraphPeer, source: Source | None, traits: Traits) -> tuple[PartitionData, PartitionSummary]:
    share = Share()
    await ingest.receive(peer, source, share.accept)
    data = await build(peer, share, traits)
    return data, summarised(data)


async def build(peer: GraphPeer, share: Share, traits: Traits) -> PartitionData:
    size = sum(len(batch.targets) for batch in share.edges) + sum(len(batch.ids) for batch in share.vertices)
    extremes = [min(share.extremes), max(share.extremes)] if share.extremes else []
    facts = await peer.all_gather((share.interner is not None, share.unsigned, size, extremes))
    texts, unsigned, sizes, all_extremes = zip(*facts, strict=True)
    extremes = [extreme for pair in all_extremes for extreme in pair]
    extent = assembly.Extent(min(extremes, default=0), max(extremes, default=0))

    numbering, shift = None, 0
    if (any(texts) and sum(sizes)) or (extent.lowest < 0 and extent.highest >= 2**63):
        numbering = await _number_texts(peer, share)
        extent = assembly.Extent(0, numbering.total)
    elif any(unsigned):  # such as hashes; moved into the range of int64, which keeps their order
        shift = 2**63 if extent.lowest >= 0 else 0
        share.translate(lambda ids: (ids.astype(np.uint64) - np.uint64(shift)).view(np.int64))
        extent = assembly.Extent(extent.lowest - shift, extent.highest - shift)

    ids, bounds, edges = await _assemble(peer, share, extent, sum(sizes), traits)

    def as_given(shifted: np.ndarray) -> np.ndarray:
        return shifted.view(np.uint64) + np.uint64(shift) if shift else shifted

    if numbering:
        from bsp.graph.text_ids import collect_range

        own_ids = await collect_range(peer, numbering, bounds)
    else:
        own_ids = arrays.to_arrow(as_given(ids))

    valued = [batch for batch in share.vertices if batch.columns]
    first_ids, any_valued = zip(*await peer.all_gather((own_ids[:1], bool(valued))), strict=True)
    order = numbering.order if numbering else None
    data = PartitionData(own_ids, bounds, id_splitters(first_ids), order, traits.undirected, {"out": edges})
    peer.partition = Partition(peer, data)
    if any(any_valued):
        named = joined([batch.ids for batch in valued])
        numbers = named if numbering else await peer.partition.numbers_of(as_given(named))
        data.columns = await joining.place(peer, numbers, valued)
    return data


async def _number_texts(peer: GraphPeer, share: Share) -> "Numbering":
    from bsp.graph.text_ids import number_texts

    texts, share.interner = share.turn_to_text().texts(), None
    numbering = await number_texts(peer, texts)
    share.translate(numbering.positions.take)
    return numbering


async def _assemble(
    peer: GraphPeer, share: Share, extent: assembly.Extent, total: int, traits: Traits
) -> assembly.Assembled:
    examples = await edge_columns.settle(peer, share.edges, traits.edge_columns)
    mirrors = [assembly.mirrored(batch) for batch in share.edges] if traits.undirected else []
    declared = joined([batch.ids for batch in share.vertices])
    splitters = await choose_splitters(peer, share.edges + mirrors, [declared], total)
    batches = await assembly.send_to_owners(peer, share.edges, splitters)
    if traits.undirected:  # apart, so that the order of a vertex's edges does not depend on who read them
        batches += await assembly.send_to_owners(peer, mirrors, splitters)
    vertices = await peer.exchange(owners(splitters, declared), declared)
    weight_type = np.float64 if traits.weighted else None
    return await assembly.assemble(peer, batches, vertices, splitters, extent, weight_type, examples)
