"""Tables of edges or of vertex values that are not in files, as sources."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from bsp.errors import InputError
from bsp.graph.building.batches import Batch, Source, Traits, Validation, share_bounds
from bsp.io.reading.cells import Context
from bsp.io.reading.columnar import Chunk, EdgeTable, column_names
from bsp.io.reading.options import Options
from bsp.io.reading.source import spans_of, with_options
from bsp.io.reading.tally import NEGATIVE, Tally

_BATCH_ROWS = 1 << 20


class _Origin:
    def error(self, problem: str, offset: int | None = None) -> InputError:
        return InputError(f"the table {problem}" if offset is None else f"row {offset} of the table, from 0: {problem}")


@dataclass(frozen=True)
class Blocks:
    """A table as blocks of rows. Unless `fetch` is given, they are Arrow tables in the driver's memory."""

    schema: pa.Schema
    blocks: list[Any]
    sizes: list[int]
    fetch: Callable[[Any], pa.Table] | None = None

    @classmethod
    def of(cls, table: pa.Table) -> "Blocks":
        return cls(table.schema, [table], [len(table)])

    def copied(self) -> "Blocks":
        """Arrow wraps the memory of NumPy and pandas, which their owner can still write to."""
        if self.fetch:
            return self
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), self.schema) as writer:
            writer.write_table(*self.blocks)
        return Blocks.of(pa.ipc.open_stream(sink.getvalue()).read_all())

    def chunks(self, share: int, shares: int, context: Context) -> Iterator[Chunk]:
        row, _ = share_bounds(sum(self.sizes), share, shares)
        for index, span in spans_of(self.sizes, share, shares):
            table = self.fetch(self.blocks[index]) if self.fetch else self.blocks[index]
            for batch in table[span.start : span.stop].to_batches(_BATCH_ROWS):
                if len(batch):
                    yield Chunk(context, row, batch)
                row += len(batch)


@dataclass(frozen=True)
class TableSource:
    blocks: Blocks
    options: Options
    edges: EdgeTable | None = None
    """None for a table of vertices."""
    traits: Traits = Traits("vertex table")  # noqa: RUF009 (it is a tuple)

    @classmethod
    def of_edges(cls, blocks: Blocks, options: Options, undirected: bool = False) -> "TableSource":
        table = EdgeTable.of(_Origin(), blocks.schema, options)
        traits = table.traits._replace(description=f"table, {table.traits.description}", undirected=undirected)
        return cls(blocks, options, table, with_options(_Origin(), traits, options))

    @property
    def driver_only(self) -> bool:
        return self.blocks.fetch is None

    @property
    def rows(self) -> int:
        return sum(self.blocks.sizes)

    def reachable(self, share: int, shares: int) -> bool:
        return True

    def read(self, share: int, shares: int) -> Generator[Batch, None, Any]:
        tally = Tally()
        for chunk in self.blocks.chunks(share, shares, Context(_Origin(), tally, self.options.ids == "text")):
            if self.edges:
                yield from self.edges.read(chunk, self.traits.weighted)
            else:
                yield chunk.vertices(column_names(self.blocks.schema))
        return tally.first.get(NEGATIVE)

    def conclude(self, tallies: list[Any]) -> Validation:
        first = next(filter(None, tallies), None)
        return Validation(first and str(_Origin().error(f"the weight {first[1]} is negative", first[0])))


@dataclass(frozen=True)
class WithVertices:
    """A source of edges, and another of vertices."""

    edges: Source
    vertices: Source

    @property
    def traits(self) -> Traits:
        return self.edges.traits

    @property
    def driver_only(self) -> bool:
        return self.edges.driver_only or self.vertices.driver_only

    @property
    def rows(self) -> int:
        """Of those of the two that are tables."""
        return getattr(self.edges, "rows", 0) + getattr(self.vertices, "rows", 0)

    def reachable(self, share: int, shares: int) -> bool:
        return self.edges.reachable(share, shares) and self.vertices.reachable(share, shares)

    def read(self, share: int, shares: int) -> Generator[Batch, None, Any]:
        return (yield from self.edges.read(share, shares)), (yield from self.vertices.read(share, shares))

    def conclude(self, tallies: list[Any]) -> Validation:
        self.vertices.conclude([tally for _, tally in tallies])
        return self.edges.conclude([tally for tally, _ in tallies])
