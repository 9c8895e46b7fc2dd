"""What a reader hands to the graph builder."""

from collections.abc import Generator, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import pyarrow as pa

Ids: TypeAlias = "np.ndarray | pa.Array"
"""int32, int64 or uint64 in NumPy, or text in Arrow, without nulls.

Batches of one input may differ: if any holds text, every integer stands for its decimal spelling.
"""
Columns: TypeAlias = Mapping[str, pa.Array]


class EdgeBatch(NamedTuple):
    """Edges in input order. The builder keeps and may overwrite the arrays, so a reader never reuses them."""

    sources: Ids
    targets: Ids
    weights: np.ndarray | None = None
    """Finite float64, one per edge, in every batch of a weighted source."""
    runs: np.ndarray | None = None
    """If given, `sources[i]` is the source of the next `runs[i]` targets, and each run is positive."""
    columns: Columns = {}  # noqa: RUF012 (it is never changed)
    """Further values, one per edge."""


def run_type(edges: int) -> type[np.signedinteger]:
    """The narrowest type for the `runs` of a batch with this many edges."""
    return np.int32 if edges < 2**31 else np.int64


class VertexBatch(NamedTuple):
    """Vertices that exist whether or not an edge names them, with any values that the input gives them."""

    ids: Ids
    columns: dict[str, pa.Array]


Batch: TypeAlias = EdgeBatch | VertexBatch


def own_copy(batch: Any) -> Any:
    """For a batch that has come as a message. Its arrays are read-only, and the builder overwrites them."""
    return type(batch)(*(field.copy() if isinstance(field, np.ndarray) else field for field in batch))


class Traits(NamedTuple):
    """What is known about an input before it is read."""

    description: str
    """How the input is read: "edge list, tab separated, columns from and to"."""
    has_weights: bool = False
    undirected: bool = False
    """Whether the builder adds each edge's mirror image."""
    unused_numbers: tuple[str, ...] = ()
    """In an input without weights, the columns that may have been meant as such."""
    weighted: bool = False
    """Whether the weights are read."""
    edge_columns: tuple[str, ...] = ()
    """The further columns that are read."""
    names: tuple[str, ...] = ()
    """In a table of edges, or an edge list with a header, the names of all columns."""
    chosen: tuple[int, ...] = ()
    """In a table of edges or an edge list, the positions from 0 of the source, the target and any weight."""
    layout: str | None = None
    """The `--format` of text that only a header or an option sets apart from the other layouts."""
    matrix: tuple[range, ...] = ()
    """In a matrix, the ids of its rows and those of its columns."""
    lists_vertices: bool = False
    """Whether its edges refer to one list of vertices, so that it cannot be read as bipartite."""
    has_sides: bool = False
    """Whether its sources are named `left:ID`, and its targets `right:ID`."""


class Validation(NamedTuple):
    """What is known about an input only once all of it has been read."""

    negative_weight: str | None = None
    """The first negative weight and where it stands, for algorithms that refuse one."""


class Source(Protocol):
    """A graph input that any peer can read a share of, any number of times."""

    @property
    def driver_only(self) -> bool:
        """Whether it lives in the driver's memory. Any other source is pickled to the peers."""

    @property
    def traits(self) -> Traits: ...

    def reachable(self, share: int, shares: int) -> bool:
        """Whether this process sees its share as the driver saw it. If a peer does not, the driver reads for all."""

    def read(self, share: int, shares: int) -> Generator[Batch, None, Any]:
        """Yield one of `shares` consecutive, near-equal parts of the input; return a msgpack tally for `conclude`."""

    def conclude(self, tallies: list[Any]) -> Validation:
        """On the driver, check what no single share can, such as a declared count."""


def share_bounds(count: int, share: int, shares: int) -> tuple[int, int]:
    """Where one of several even shares of a source's rows, bytes or files starts and stops."""
    return count * share // shares, count * (share + 1) // shares
