"""Tables of edges or of vertex values that are not in files, as sources."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from bsp.errors import InputError
from bsp.graph.batches import Batch, Findings, Source
from bsp.io.reading import gephi
from bsp.io.reading.columnar import Chunk
from bsp.io.reading.columns import EdgeColumns, edge_columns
from bsp.io.reading.options import Options
from bsp.io.reading.tally import Tally

_BATCH_ROWS = 1 << 20


class _Origin:
    def error(self, problem: str, offset: int | None = None) -> InputError:
        return InputError(f"the table {problem}" if offset is None else f"row {offset} of the table, from 0: {problem}")


@dataclass(frozen=True)
class Blocks:
    """A table as blocks of rows. Unless `fetch` is given, they are Arrow tables in the driver's memory."""

    names: list[str]
    blocks: list[Any]
    sizes: list[int]
    fetch: Callable[[Any], pa.Table] | None = None

    @classmethod
    def of(cls, table: pa.Table) -> "Blocks":
        return cls(table.column_names, [table], [len(table)])

    def copied(self) -> "Blocks":
        """Arrow wraps the memory of NumPy and pandas, which their owner can still write to."""
        if self.fetch:
            return self
        (table,), memory = self.blocks, pa.default_cpu_memory_manager()
        return Blocks.of(pa.Table.from_batches([batch.copy_to(memory) for batch in table.to_batches()], table.schema))

    def chunks(self, share: int, shares: int) -> Iterator[Chunk]:
        start, stop = (sum(self.sizes) * edge // shares for edge in (share, share + 1))
        first = 0
        for block, size in zip(self.blocks, self.sizes, strict=True):
            if max(start, first) < min(stop, first + size):
                table, row = self.fetch(block) if self.fetch else block, max(start, first)
                for batch in table[row - first : stop - first].to_batches(_BATCH_ROWS):
                    if len(batch):
                        yield Chunk(_Origin(), row, batch)
                    row += len(batch)
            first += size


@dataclass(frozen=True)
class TableSource:
    blocks: Blocks
    columns: EdgeColumns | None = None
    """None for a table of vertices."""
    ignores_weights: bool = False
    undirected: bool = False

    @classmethod
    def of_edges(cls, blocks: Blocks, options: Options) -> "TableSource":
        columns = edge_columns(_Origin(), blocks.names, options.columns)
        if options.weighted and columns.weight is None:
            raise _Origin().error("has no column of weights; name one with columns=(source, target, weight)")
        if options.undirected:
            columns, _ = gephi.settle(columns, (), stated=True)
        ignored = options.weighted is False and columns.weight is not None
        return cls(blocks, columns._replace(weight=None) if ignored else columns, ignored, options.undirected)

    @property
    def description(self) -> str:
        return f"table, {self.columns.describe(self.blocks.names)}" if self.columns else "vertex table"

    @property
    def weighted(self) -> bool:
        return self.columns is not None and self.columns.weight is not None

    @property
    def driver_only(self) -> bool:
        return self.blocks.fetch is None

    def identity(self) -> str:
        return ""

    def reachable(self) -> bool:
        return True

    def read(self, share: int, shares: int) -> Generator[Batch, None, Any]:
        names, tally = self.blocks.names, Tally()
        for chunk in self.blocks.chunks(share, shares):
            yield chunk.edges(names, self.columns, False, tally) if self.columns else chunk.vertices(names)
        return tally.first.get("negative weight")

    def conclude(self, tallies: list[Any]) -> Findings:
        first = next(filter(None, tallies), None)
        return Findings(first and str(_Origin().error(f"the weight {first[1]} is negative", first[0])))


@dataclass(frozen=True)
class WithVertices:
    """A source of edges, and another of vertices."""

    edges: Source
    vertices: Source

    description = property(lambda self: self.edges.description)
    weighted = property(lambda self: self.edges.weighted)
    ignores_weights = property(lambda self: self.edges.ignores_weights)
    undirected = property(lambda self: self.edges.undirected)

    @property
    def driver_only(self) -> bool:
        return self.edges.driver_only or self.vertices.driver_only

    def identity(self) -> str:
        return self.edges.identity() + self.vertices.identity()

    def reachable(self) -> bool:
        return self.edges.reachable() and self.vertices.reachable()

    def read(self, share: int, shares: int) -> Generator[Batch, None, Any]:
        return (yield from self.edges.read(share, shares)), (yield from self.vertices.read(share, shares))

    def conclude(self, tallies: list[Any]) -> Findings:
        self.vertices.conclude([tally for _, tally in tallies])
        return self.edges.conclude([tally for tally, _ in tallies])
