"""The `Source` of a graph that is kept in files, and which bytes of them each peer reads."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple, Protocol

from bsp.graph.building.batches import Batch, Traits, Validation, share_bounds
from bsp.graph.building.coalescing import coalesce
from bsp.io.reading.files import InputFile
from bsp.io.reading.options import Options
from bsp.io.reading.tally import Tally, conclude
from bsp.messages import quote
from bsp.runtime.threads import in_turn

_TINY_BYTES = 8 << 10  # reading such a file is nearly all Python


class Reader(Protocol):
    @property
    def traits(self) -> Traits: ...

    def read(self, file: InputFile, span: range, weighted: bool, tally: Tally) -> Iterator[Batch]:
        """Read the stored bytes `span`. What cannot be cut goes to the span that holds its middle."""


class Part(NamedTuple):
    file: InputFile
    reader: Reader
    lists_vertices: bool = False


@dataclass(frozen=True)
class FileSource:
    parts: list[Part]
    traits: Traits
    options: Options
    spools: list[IO[bytes]] = field(default_factory=list)
    """Copies of pipes, which are deleted with the driver's source."""
    driver_only = False

    def __reduce__(self) -> tuple[Any, ...]:
        return FileSource, (self.parts, self.traits, self.options)

    def reachable(self, share: int, shares: int) -> bool:
        files = [self.parts[index].file for index, _ in self._spans(share, shares)]
        return all(file.is_unchanged() for at, file in enumerate(files) if file.is_local or not at)

    def read(self, share: int, shares: int) -> Generator[Batch, None, Any]:
        tallies = []

        def batches() -> Iterator[Batch]:
            for index, span in self._spans(share, shares):
                (file, reader, lists_vertices), tally = self.parts[index], Tally()
                read = reader.read(file, span, self.traits.weighted and not lists_vertices, tally)
                yield from in_turn(read) if file.is_local and file.size < _TINY_BYTES else read
                if span.start == 0:
                    file.require_listed_content()
                tallies.append([index, vars(tally)])

        yield from coalesce(batches())
        return tallies

    def conclude(self, tallies: list[Any]) -> Validation:
        pairs = sorted((pair for share in tallies for pair in share), key=lambda pair: pair[0])
        by_file = [(self.parts[index].file, Tally(**tally)) for index, tally in pairs]
        return Validation(conclude(by_file, self.options.ids == "text"))

    def _spans(self, share: int, shares: int) -> Iterator[tuple[int, range]]:
        """The files are laid end to end and cut into equal shares; vertex tables apart, as they cost differently."""
        for vertices in False, True:
            sizes = [part.file.size * (part.lists_vertices == vertices) for part in self.parts]
            yield from spans_of(sizes, share, shares)


def spans_of(sizes: Sequence[int], share: int, shares: int) -> Iterator[tuple[int, range]]:
    """Of pieces that lie end to end, the index of each that one of several even shares reaches, and its span there."""
    start, stop = share_bounds(sum(sizes), share, shares)
    for index, size in enumerate(sizes):
        if span := range(max(start, 0), min(stop, size)):
            yield index, span
        start, stop = start - size, stop - size


def require_alike(file: InputFile, own: Traits, first: Traits, weighted: bool) -> None:
    """Refuse a file whose own header contradicts that of the input's first."""
    if weighted and not own.has_weights:
        raise file.error("has no weights, unlike the first file")
    if missing := [name for name in first.edge_columns if name not in own.edge_columns]:
        raise file.error(f"has no column {quote(missing[0])}, unlike the first file")
    if own.undirected != first.undirected:
        raise file.error(f"is {'undirected' if own.undirected else 'directed'}, unlike the first file")


def with_options(origin: Any, traits: Traits, options: Options) -> Traits:
    """What the input says of itself, as the options overrule it."""
    if (options.weighted or options.weight) and not traits.has_weights:
        advice = "name their column with --weight NAME, or do not ask for weights"
        raise origin.error(f"has no weights ({traits.description}); {advice}")
    if missing := [name for name in options.edge_columns if name not in traits.edge_columns]:
        raise origin.error(f"has no column {quote(missing[0])}, nor any other that has a name ({traits.description})")
    declined, undirected = options.weighted is False, options.undirected or (traits.undirected and not options.directed)
    unused = () if declined or traits.has_weights else traits.unused_numbers
    unused = tuple(name for name in unused if name not in traits.edge_columns)
    return traits._replace(weighted=traits.has_weights and not declined, undirected=undirected, unused_numbers=unused)
