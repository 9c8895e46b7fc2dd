"""A row to each vertex: `id link link ...`, with a rank before the links, after them or not at all."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bsp.graph.arrays import to_arrow
from bsp.graph.building.batches import Batch, Traits, VertexBatch
from bsp.io.reading.cells import edges
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.text.dialect import Dialect, Quotes
from bsp.io.reading.text.rows import TextRows

RANKED_HEADER = ("id", "rank", "links")
Rank = Literal["second", "last"] | None


@dataclass(frozen=True, kw_only=True)
class LinkLists(Layout):
    rank: Rank
    reads_links: bool = True

    @classmethod
    def of(cls, dialect: Dialect, rank: Rank, reads_links: bool = True) -> "LinkLists":
        title = {"last": "links then rank", "second": "ranked links", None: "adjacency list"}[rank]
        if not (rank == "last" and dialect.decimal_commas):
            dialect = dialect._replace(lists_from=2 if rank == "second" else 1)
        traits = Traits(f"{title}, {dialect.describe()}", layout="ranked" if rank else "adjacency")
        widths = range(2, 2**31)
        return cls(traits=traits, dialect=dialect, rank=rank, reads_links=reads_links, row_widths=widths)

    def parse(self, rows: TextRows, weighted: bool) -> Iterator[Batch]:
        is_link = np.ones(rows.firsts[-1] + rows.widths[-1], bool)
        is_link[rows.firsts] = False
        sources, degrees = rows.column(0), rows.widths.astype(np.int32) - (2 if self.rank else 1)
        if self.rank:
            sources.refuse(degrees < 0, "the rank is missing")
            ranks = rows.pick(rows.firsts + (1 if self.rank == "second" else rows.widths - 1))
            is_link[ranks.picks] = False
            yield (vertices := VertexBatch(sources.ids(), {"rank": to_arrow(ranks.numbers("rank"))}))
        else:
            yield (vertices := VertexBatch(sources[degrees == 0].ids(), {}))
        if self.reads_links:
            links = rows.pick(np.arange(len(is_link), dtype=np.uint32)[is_link])
            yield (batch := edges(sources[degrees > 0], links, None, degrees[degrees > 0]))
            are_integers = isinstance(vertices.ids, np.ndarray) and isinstance(batch.targets, np.ndarray)
            if not are_integers and self.dialect.collapses and not rows.context.text_ids:
                links.refuse(links.equal("#"), "{} may start a comment; remove that, or pass --ids text if it is an id")
            if self.dialect.quotes != Quotes.ALWAYS or not self.rank:  # bsp's own output may mix ids in any way
                rows.tally_ids(are_integers, sources, links)
