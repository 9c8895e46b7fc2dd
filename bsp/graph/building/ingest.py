"""Gets an input's batches onto the peers. Each reads its own share, or else the driver reads for all.

`Ingest.coordinate` and `receive` are the two sides of one exchange: whether every peer can see the input; then any
batches from the driver, ended by None; and last each share's notes, which the driver validates.
"""

import itertools
import logging
from collections.abc import Callable, Generator, Iterator
from typing import Any

from bsp.graph.building.batches import Batch, EdgeBatch, Source, Validation, VertexBatch, own_copy
from bsp.runtime.barrier import Scatter
from bsp.runtime.peer import Peer

_PEERS_SERVED_AT_ONCE = 4

log = logging.getLogger(__name__)


class Ingest:
    """The driver's side of `receive`."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.validation = Validation()

    @property
    def shipped(self) -> Source | None:
        """The argument for `receive`. A source in the driver's memory stays there."""
        return None if self._source.driver_only else self._source

    def coordinate(self) -> Generator[Any, list[Any], None]:
        reachable = yield None
        if all(reachable):
            tallies = yield True
        else:
            if self.shipped is not None:
                log.info("not every node sees the input, so the driver reads it for them")
            yield False
            tallies = yield from self._read_for_peers(len(reachable))
        self.validation = self._source.conclude(tallies)
        yield None

    def _read_for_peers(self, count: int) -> Generator[Any, list[Any], list[Any]]:
        tallies: list[Any] = [None] * count

        def read(share: int) -> Iterator[Batch]:
            tallies[share] = yield from self._source.read(share, count)

        for first in range(0, count, _PEERS_SERVED_AT_ONCE):
            shares = range(first, min(first + _PEERS_SERVED_AT_ONCE, count))
            for batches in itertools.zip_longest(*map(read, shares)):
                replies = {share: [batch] for share, batch in zip(shares, batches, strict=True) if batch}
                yield Scatter([replies.get(share, []) for share in range(count)])
        yield None
        return tallies


async def receive(peer: Peer, source: Source | None, accept: Callable[[Batch], None]) -> None:
    """Pass each batch of this peer's share to `accept`."""
    _, all_reach_it = await peer.consult(source is not None and source.reachable(peer.index, peer.count))
    tally = None
    if source is not None and all_reach_it:
        batches = source.read(peer.index, peer.count)
        try:
            while True:
                accept(next(batches))
        except StopIteration as stop:
            tally = stop.value
    else:
        while (sent := (await peer.consult(None))[1]) is not None:
            for fields in sent:
                accept(own_copy((VertexBatch if len(fields) == len(VertexBatch._fields) else EdgeBatch)(*fields)))
    await peer.consult(tally)
