"""What each share notes about a file, and the checks that need the notes of all shares."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from bsp.errors import InputError
from bsp.io.reading.files import InputFile
from bsp.io.reading.messages import quote


@dataclass
class Tally:
    """Its fields are plain data, for msgpack. A position is an offset in text, or a row of Parquet."""

    declared: dict[str, int] = field(default_factory=dict)
    """How many "vertices" or "edges" the file says that it holds."""
    found: dict[str, int] = field(default_factory=dict)
    first: dict[str, tuple[int, str]] = field(default_factory=dict)
    """The position and spelling of the first "negative weight", and of the first number with each decimal mark."""

    def count(self, noun: str, count: int) -> None:
        self.found[noun] = self.found.get(noun, 0) + count

    def note(self, kind: str, position: int, spelling: str) -> None:
        self.first.setdefault(kind, (position, spelling))


def combine(tallies: Sequence[Tally]) -> Tally:
    """One file's tally, from those of its shares in order."""
    return Tally(
        declared={noun: count for tally in tallies for noun, count in tally.declared.items()},
        found=sum((Counter(tally.found) for tally in tallies), Counter()),
        first={kind: note for tally in reversed(tallies) for kind, note in tally.first.items()},
    )


def check(file: InputFile, tally: Tally) -> None:
    for noun, declared in tally.declared.items():
        if (found := tally.found.get(noun, 0)) != declared:
            cause = "; it may be cut short" if found < declared else ""
            raise file.error(f"declares {declared:,} {noun} but holds {found:,}{cause}")
    for kind, comma in tally.first.items():
        if kind.startswith(",") and (point := tally.first.get("." + kind[1:])):
            (_, earlier), (position, later) = sorted([comma, point])
            raise InputError(
                f"{file.place(position)}: {quote(later)} and the earlier {quote(earlier)} "
                "mix decimal commas and points in one column"
            )
