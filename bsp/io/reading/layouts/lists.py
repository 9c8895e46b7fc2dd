"""A row to each vertex: `id link link ...`, with a rank before the links, after them or not at all."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bsp.graph.arrays import to_arrow
from bsp.graph.batches import Batch, VertexBatch
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.text.rows import Rows


@dataclass(frozen=True, kw_only=True)
class LinkLists(Layout):
    rank: Literal["second", "last"] | None

    def parse(self, rows: Rows, weighted: bool) -> Iterator[Batch]:
        is_link = np.ones(rows.firsts[-1] + rows.widths[-1], bool)
        is_link[rows.firsts] = False
        degrees = rows.widths.astype(np.int32) - (2 if self.rank else 1)
        if self.rank:
            rows.refuse(rows.firsts, degrees < 0, "the rank is missing")
            ranks = rows.firsts + (1 if self.rank == "second" else rows.widths - 1)
            is_link[ranks] = False
            yield VertexBatch(rows.ids(rows.firsts), {"rank": to_arrow(rows.decimals(ranks, "rank"))})
        else:
            yield VertexBatch(rows.ids(rows.firsts[degrees == 0]), {})
        links = np.arange(len(is_link), dtype=np.uint32)[is_link]
        yield rows.edges(rows.firsts[degrees > 0], links, None, runs=degrees[degrees > 0])
