"""What a peer keeps of a graph between runs, and how an id is looked up in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from bsp.graph import arrays
from bsp.graph.adjacency import Adjacency
from bsp.graph.batches import Ids
from bsp.graph.numbers import NO_VERTEX

if TYPE_CHECKING:
    from bsp.graph.text_ids import TextOrder

_SHORT_INTEGER = re.compile("0|[1-9][0-9]{0,17}")


@dataclass(eq=False)
class PartitionData:
    ids: pa.Array
    bounds: np.ndarray
    id_splitters: pa.Array
    """The first id of each later peer, as far as there are vertices."""
    text_order: "TextOrder | None"
    undirected: bool
    edges: dict[str, Adjacency]
    columns: dict[str, pa.Array] = field(default_factory=dict)

    def comparable(self, ids: "Ids | Sequence[int | str]") -> tuple[pa.Array, np.ndarray]:
        """`ids` in the type of this graph's, and which of them have that type's form at all."""
        if not isinstance(ids, np.ndarray | pa.Array):
            ids = [str(one) for one in ids]
            # A source vertex need not wait for Arrow's kernels to load.
            plain = self.text_order is None and all(map(_SHORT_INTEGER.fullmatch, ids))
            ids = np.array(ids, np.int64) if plain else arrays.from_texts(ids)
        if isinstance(ids, np.ndarray) and self.text_order is None:
            converted = ids.astype(arrays.to_numpy(self.ids).dtype)
            return arrays.to_arrow(converted), converted == ids
        from bsp.graph import text_ids

        if self.text_order is not None:
            return text_ids.as_texts(ids), np.ones(len(ids), bool)
        return text_ids.as_integers(text_ids.as_texts(ids), self.ids.type)

    def owners_of(self, ids: pa.Array) -> np.ndarray:
        """The peer that would hold each id."""
        if order := self.text_order:
            return order.owners(self.id_splitters, ids)
        return np.searchsorted(arrays.to_numpy(self.id_splitters), arrays.to_numpy(ids), "right")

    def numbers_here(self, ids: pa.Array, first: int) -> np.ndarray:
        """The number of each id that this partition holds, given its first number; `NO_VERTEX` for the others."""
        if not len(self.ids) or not len(ids):
            return np.full(len(ids), NO_VERTEX)
        if self.text_order:
            import pyarrow.compute as pc

            found = pc.index_in(ids, value_set=self.ids)
            indices, known = arrays.to_numpy(found).astype(np.int64), arrays.presence(found)
        else:
            own, wanted = arrays.to_numpy(self.ids), arrays.to_numpy(ids)
            indices = np.searchsorted(own, wanted).clip(max=len(self.ids) - 1)
            known = own[indices] == wanted
        return np.where(known, indices + first, NO_VERTEX)
