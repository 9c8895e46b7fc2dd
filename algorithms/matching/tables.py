"""The values that a condition needs, which stay with their owners and are fetched for batches of partial matches.

A vertex's row is found by `number << 32`, and an edge's by `source << 32 | target`, so one look-up serves both.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import bsp


class PairTable(NamedTuple):
    pairs: np.ndarray
    """Ascending. Repeated edges have a row each."""
    columns: Mapping[str, Any]

    def taken(self, rows: np.ndarray) -> "PairTable":
        return PairTable(self.pairs[rows], {name: take(column, rows) for name, column in self.columns.items()})


class Fetched(NamedTuple):
    """For each partial match, its range of rows in `columns`."""

    starts: np.ndarray
    counts: np.ndarray | None
    """None if each has just one row."""
    columns: Mapping[str, Any]


def take(column: Any, rows: np.ndarray) -> Any:
    return column.take(bsp.to_arrow(rows))


def edge_values(edges: bsp.Adjacency) -> dict[str, Any]:
    return {**({} if edges.weights is None else {"weight": bsp.to_arrow(edges.weights)}), **edges.columns}


def decoded(column: Any) -> Any:
    return column.dictionary_decode() if hasattr(column, "dictionary") else column


def emptied(columns: Mapping[str, Any]) -> dict[str, Any]:
    return {name: decoded(column[:0]) for name, column in columns.items()}


async def edge_table(partition: bsp.Partition, names: Sequence[str], directed: bool) -> PairTable:
    """The edges that leave the vertices here; unless `directed`, also those that enter, reversed."""
    import pyarrow as pa

    sides = [partition.edges]
    if not directed and not partition.undirected:
        entering = await partition.in_edges()
        sides.append(
            entering.filtered(entering.slot_numbers[entering.slots] != partition.numbers.repeat(entering.degrees))
        )
    # The pairs and the values, before and after they are sorted, and the order.
    partition.require_memory((24 + 16 * len(names)) * sum(len(side.slots) for side in sides), "sorting the named edges")
    pairs = np.concatenate([(partition.numbers << 32).repeat(s.degrees) | s.slot_numbers[s.slots] for s in sides])
    columns = {name: pa.concat_arrays([edge_values(side)[name] for side in sides]) for name in names}
    return PairTable(pairs, columns).taken(np.argsort(pairs, kind="stable"))


async def fetch(peer: bsp.Peer, table: PairTable, wanted: np.ndarray) -> Fetched:
    """Look up some pairs. Partial matches share most of theirs, and each is asked for once."""
    import pyarrow as pa

    distinct, places = _distinct(wanted)
    asked = await peer.request(peer.partition.owner(distinct >> 32), distinct)
    starts = table.pairs.searchsorted(asked.columns[0])
    counts = table.pairs.searchsorted(asked.columns[0], "right") - starts
    rows, offsets = bsp.ranges(starts, counts), np.append(0, counts.cumsum())
    # Every peer has the dictionary of an edge column, so only the codes travel.
    values = [take(getattr(column, "indices", column), rows) for column in table.columns.values()]
    counts, *answers = await asked.reply(counts, *(bsp.to_lists(some, offsets) for some in values))
    columns = {
        name: own.dictionary.take(lists.flatten()) if pa.types.is_dictionary(own.type) else lists.flatten()
        for (name, own), lists in zip(table.columns.items(), answers, strict=True)
    }
    if (counts == 1).all():
        return Fetched(places, None, columns)
    return Fetched((counts.cumsum() - counts)[places], counts[places], columns)


def _distinct(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` with the inverse, but it hashes first, and so sorts only the distinct values."""
    coded = bsp.to_arrow(pairs).dictionary_encode()
    distinct, places = np.unique(coded.dictionary.to_numpy(), return_inverse=True)
    return distinct, places.take(coded.indices.to_numpy())
