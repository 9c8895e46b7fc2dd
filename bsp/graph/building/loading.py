"""The peer program that turns an input into partitions.

Each peer reads a share. Text ids are replaced by their positions in sorted order. The peers then agree on a range of
ids for each, send every edge to the owner of its source, and build their adjacencies.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from bsp.graph import arrays
from bsp.graph.arrays import joined, owners
from bsp.graph.budget.memory import Budget, MemoryOptions
from bsp.graph.budget.storage import Storage
from bsp.graph.building import assembly, ingest, shuffling
from bsp.graph.building.batches import Batch, EdgeBatch, Ids, Source, Traits, VertexBatch
from bsp.graph.building.splitters import choose_splitters
from bsp.graph.columns import edge_columns, joining
from bsp.graph.ids.interning import Interner
from bsp.graph.partition import GraphPeer, Partition
from bsp.graph.partition_data import PartitionData, PartitionSummary, id_splitters, summarised

if TYPE_CHECKING:
    from bsp.graph.ids.text_ids import Numbering

_COPIES_WHILE_SORTING = 2.5
_LEAST_EDGE_BYTES = 8
"""Its target in a batch, and its slot."""


class Share:
    """The batches that one peer has read. Once it meets text, their ids are all codes for text."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self._value_bytes = 0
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
        if isinstance(batch, EdgeBatch):
            self.storage.add(self.edges, batch._replace(sources=ids[0], targets=ids[1]))
            self._value_bytes += sum(c.dictionary.nbytes for c in batch.columns.values() if hasattr(c, "dictionary"))
        else:
            self.vertices.append(batch._replace(ids=ids[0]))
            self._value_bytes += sum(column.nbytes for column in (ids[0], *batch.columns.values()))
        held = self._value_bytes + (self.interner.nbytes if self.interner else 0)
        self.storage.require(_COPIES_WHILE_SORTING * held, "the vertices' ids and values alone")

    def turn_to_text(self) -> Interner:
        if self.interner is None:
            self.interner = Interner()
            self.translate(self._encode)
        return self.interner

    def translate(self, translation: Any) -> None:
        self.storage.close_file()
        for position, batch in enumerate(self.edges):
            sources, targets = (self.storage.stored(translation(ids)) for ids in batch[:2])
            self.edges[position] = batch._replace(sources=sources, targets=targets)
        self.vertices = [batch._replace(ids=translation(batch.ids)) for batch in self.vertices]

    def _encode(self, ids: Ids) -> np.ndarray:
        assert self.interner is not None
        return self.interner.encode(arrays.to_arrow(ids).cast(pa.string()) if isinstance(ids, np.ndarray) else ids)


async def load(
    peer: GraphPeer, source: Source | None, traits: Traits, options: MemoryOptions, least_edges: int
) -> tuple[PartitionData, PartitionSummary]:
    """`least_edges` is what the input is thought to hold, so that a disk that is too small is found before reading."""
    share = Share(storage := Storage(await Budget.agree(peer, options)))
    if (least := _LEAST_EDGE_BYTES * least_edges * (1 + traits.undirected) / peer.count) > storage.budget.room:
        storage.spills = True
        storage.require_disk(least)
    await ingest.receive(peer, source, share.accept)
    data = await build(peer, share, traits)
    return data, summarised(peer, data)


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

    ids, bounds, edges = await _assemble(
        peer, share, extent, sum(sizes), traits, numbering.held.nbytes if numbering else 0
    )

    def as_given(shifted: np.ndarray) -> np.ndarray:
        return shifted.view(np.uint64) + np.uint64(shift) if shift else shifted

    if numbering:
        from bsp.graph.ids.text_ids import collect_range

        own_ids = await collect_range(peer, numbering, bounds)
    else:
        own_ids = arrays.to_arrow(as_given(ids))

    valued = [batch for batch in share.vertices if batch.columns]
    first_ids, any_valued = zip(*await peer.all_gather((own_ids[:1], bool(valued))), strict=True)
    order = numbering.order if numbering else None
    data = PartitionData(own_ids, bounds, id_splitters(first_ids), order, traits.undirected, edges)
    peer.partition = Partition(peer, data)
    if any(any_valued):
        named = joined([batch.ids for batch in valued])
        numbers = named if numbering else await peer.partition.numbers_of(as_given(named))
        data.columns = await joining.place(peer, numbers, valued)
    return data


async def _number_texts(peer: GraphPeer, share: Share) -> "Numbering":
    from bsp.graph.ids.text_ids import number_texts

    texts, share.interner = share.turn_to_text().texts(), None
    numbering = await number_texts(peer, texts)
    share.translate(numbering.positions.take)
    return numbering


async def _assemble(
    peer: GraphPeer, share: Share, extent: assembly.Extent, total: int, traits: Traits, id_bytes: int
) -> assembly.Assembled:
    storage, mirrors = share.storage, list[EdgeBatch]()
    examples = await edge_columns.settle(peer, share.edges, traits.edge_columns, storage)
    if traits.undirected:
        for batch in share.edges:
            storage.add(mirrors, shuffling.mirrored(batch))
    declared = joined([batch.ids for batch in share.vertices])
    splitters = await choose_splitters(peer, share.edges + mirrors, [declared], total)
    batches = await shuffling.send_to_owners(peer, share.edges, splitters, storage)
    if traits.undirected:  # apart, so that the order of a vertex's edges does not depend on who read them
        batches += await shuffling.send_to_owners(peer, mirrors, splitters, storage)
    vertices = await peer.exchange(owners(splitters, declared), declared)
    weight_type = np.float64 if traits.weighted else None
    return await assembly.assemble(peer, batches, vertices, splitters, extent, weight_type, examples, storage, id_bytes)
