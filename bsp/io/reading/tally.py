"""What each share notes about a file, and the checks that need the notes of all shares."""

import itertools
from collections import Counter
from dataclasses import dataclass, field

from bsp.errors import InputError
from bsp.io.reading.files import InputFile
from bsp.messages import quote

INTEGER_ROWS, TEXT_ROWS, ODD_ID, COMMENT, NEGATIVE = "integer rows", "text rows", "odd id", "comment", "negative"
ASYMMETRY = "asymmetry"
"""A sum over the edges in which each cancels its reverse."""


@dataclass
class Tally:
    """Its fields are plain data, for msgpack. A position is an offset in text, or a row of a table."""

    declared: dict[str, int] = field(default_factory=dict)
    """How many "vertices" or "edges" the file says that it holds."""
    found: dict[str, int] = field(default_factory=dict)
    first: dict[str, tuple[int, str]] = field(default_factory=dict)
    """The position and spelling of the first of each kind, such as a negative weight or a decimal comma."""

    def count(self, noun: str, count: int) -> None:
        self.found[noun] = self.found.get(noun, 0) + count


def conclude(tallies: list[tuple[InputFile, Tally]], text_ids: bool) -> str | None:
    """Check an input from its shares' tallies, in the order of the files. Returns the first negative weight."""
    rows: Counter[str] = Counter()
    first: dict[str, tuple[InputFile, int, str]] = {}
    for file, shares in itertools.groupby(tallies, key=lambda pair: pair[0]):
        found, notes = Counter[str](), dict[str, tuple[int, str]]()
        for _, tally in shares:
            found.update(tally.found)
            notes = tally.first | notes
        _check(file, Tally(tally.declared, found, notes))
        rows.update(found)
        first = {kind: (file, *note) for kind, note in notes.items()} | first

    def describe(kind: str, problem: str) -> str:
        file, position, spelling = first[kind]
        return f"{file.where(position)}: {problem.format(quote(spelling))}"

    # Text is taken for a mistake if it is one row among integers, or one in a thousand.
    is_stray = rows[INTEGER_ROWS] > (rows[TEXT_ROWS] * 1000 if rows[TEXT_ROWS] > 1 else rows[TEXT_ROWS])
    if ODD_ID in first and is_stray and not text_ids:
        advice = "Mend the row, or pass --ids text if it is an id, or --format adjacency if it is a list"
        raise InputError(describe(ODD_ID, "{} is not an integer, unlike the ids in the other rows. " + advice))
    if COMMENT in first and (rows[TEXT_ROWS] or ODD_ID in first):
        advice = "pass --comments always to skip such lines, or --comments never to read them"
        raise InputError(describe(COMMENT, "{} may be a comment or a row; " + advice))
    return describe(NEGATIVE, "the weight {} is negative") if NEGATIVE in first else None


def _check(file: InputFile, tally: Tally) -> None:
    for noun, declared in tally.declared.items():
        if (found := tally.found.get(noun, 0)) != declared:
            cause = "; it may be cut short" if found < declared else ""
            raise file.error(f"declares {declared:,} {noun} but holds {found:,}{cause}")
    if ASYMMETRY in tally.found and not tally.found[ASYMMETRY]:
        raise file.error("lists every edge in both directions, so each would count twice; pass --directed")
    for kind, comma in tally.first.items():
        if kind.startswith(",") and (point := tally.first.get("." + kind[1:])):
            (_, earlier), (position, later) = sorted([comma, point])
            problem = f"{quote(later)} and the earlier {quote(earlier)} mix decimal commas and points in one column"
            raise file.error(problem, position)
