"""The `Source` of a graph that is kept in files."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from dataclasses import asdict, dataclass, field
from typing import IO, Any, NamedTuple, Protocol

from bsp.graph.batches import Batch, Findings
from bsp.io.reading.batching import coalesce
from bsp.io.reading.files import InputFile
from bsp.io.reading.options import Options
from bsp.io.reading.shares import Span, spans
from bsp.io.reading.tally import Tally, check, combine
from bsp.io.reading.traits import Traits


class Reader(Protocol):
    @property
    def traits(self) -> Traits: ...

    def read(self, file: InputFile, span: Span, weighted: bool, tally: Tally) -> Iterator[Batch]: ...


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

    @property
    def description(self) -> str:
        return self.traits.description

    @property
    def weighted(self) -> bool:
        return self.options.weighted or (self.traits.has_weights and self.options.weighted is None)

    @property
    def ignores_weights(self) -> bool:
        return self.traits.has_weights and not self.weighted

    @property
    def undirected(self) -> bool:
        return self.traits.undirected or self.options.undirected

    def identity(self) -> str:
        files = [(file.filesystem.type_name, file.path, file.stat(), role) for file, _, role in self.parts]
        return repr((files, self.options))

    def reachable(self) -> bool:
        # Only a local path can name another file elsewhere. A store may give a time more exactly in a listing.
        return all(
            file.stat()[0] == file.size and (file.filesystem.type_name != "local" or file.stat()[1] == file.modified)
            for file, *_ in self.parts
        )

    def read(self, share: int, shares: int) -> Generator[Batch, None, Any]:
        tallies = []
        # Edges and vertex tables are shared out separately, as they cost differently by the byte.
        for vertices in False, True:
            sizes = [part.file.size * (part.lists_vertices == vertices) for part in self.parts]
            for index, span in spans(sizes, share, shares):
                file, reader, _ = self.parts[index]
                if file.stat()[0] not in (None, file.size):
                    raise file.error("changed while it was being read")
                tally = Tally()
                yield from coalesce(reader.read(file, span, self.weighted and not vertices, tally))
                tallies.append([index, asdict(tally)])
                if span.start == 0:
                    file.require_listed_content()
        return tallies

    def conclude(self, tallies: list[Any]) -> Findings:
        by_file = defaultdict(list)
        for index, tally in (pair for share in tallies for pair in share):
            by_file[index].append(Tally(**tally))
        negative = None
        for index in sorted(by_file):
            file, tally = self.parts[index].file, combine(by_file[index])
            check(file, tally)
            if not negative and (first := tally.first.get("negative weight")):
                negative = f"{file.place(first[0])}: the weight {first[1]} is negative"
        return Findings(negative)
