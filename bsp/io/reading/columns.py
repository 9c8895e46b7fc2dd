"""The meaning of column names, in a text header or a Parquet schema."""

from collections.abc import Sequence
from typing import NamedTuple

from bsp.io.reading.messages import Origin, listing, quote

_SOURCE = ("source", "src", "from")
_TARGET = ("target", "dst", "to")
_ID = ("id", "vertex", "node", "name", "page")
RANKED_HEADER = ("id", "rank", "links")

_CHOOSE = "choose with --columns SOURCE,TARGET[,WEIGHT]"


class EdgeColumns(NamedTuple):
    """Positions, from 0."""

    source: int = 0
    target: int = 1
    weight: int | None = None
    type: int | None = None
    """Gephi's column of `Directed` and `Undirected`."""

    def describe(self, names: Sequence[str]) -> str:
        return f"columns {_label(self.source, names)} and {_label(self.target, names)}"


def folded(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name.strip().casefold() for name in names)


def names_an_edge(names: Sequence[str], chosen: Sequence[str]) -> bool:
    """Whether a row holds the known names of a source and a target, or those that `--columns` gives."""
    if named := {name for name in folded(chosen) if not name.isdecimal()}:
        return named <= set(folded(names))
    return _find(names, _SOURCE) is not None and _find(names, _TARGET) is not None


def edge_columns(file: Origin, names: Sequence[str], chosen: Sequence[str]) -> EdgeColumns:
    """The columns that `--columns` chooses, or else that the names imply."""
    weight, kind = _find(names, ("weight",)), _find(names, ("type",))
    if chosen:
        positions = [_choose(file, names, name) for name in chosen]
        if len(set(positions)) < len(positions):
            raise file.error(f"cannot be read with --columns {quote(','.join(chosen))}, which names a column twice")
        if len(positions) == 3:
            weight = positions[2]
        elif weight in positions:
            weight = None
        return EdgeColumns(positions[0], positions[1], weight, None if kind in positions else kind)

    sources, targets = ([i for i, name in enumerate(folded(names)) if name in known] for known in (_SOURCE, _TARGET))
    if len(sources) == len(targets) == 1:
        return EdgeColumns(sources[0], targets[0], weight, kind)
    others = [i for i in range(len(names)) if i != weight]
    if len(others) != 2 or others[0] in targets or others[1] in sources:
        raise file.error(f"has the columns {listing(names)}; {_CHOOSE}")
    return EdgeColumns(others[0], others[1], weight)


def id_column(names: Sequence[str]) -> int | None:
    """Which column of a vertex table is known by its name to hold the ids."""
    if folded(names[:1]) == ("id",) or (position := _find(names, ("id",))) is None:
        return 0 if _find(names[:1], _ID) == 0 else None
    return position


def value_columns(names: Sequence[str]) -> dict[str, int]:
    """The positions of a vertex table's other columns, by name."""
    if folded(names) == RANKED_HEADER:
        return {"rank": 1}
    names = ["rank" if known == "rank" else name for name, known in zip(names, folded(names), strict=True)]
    return {name: i for i, name in enumerate(names) if name and i != (id_column(names) or 0)}


def _find(names: Sequence[str], known: Sequence[str]) -> int | None:
    return next((i for i, name in enumerate(folded(names)) if name in known), None)


def _choose(file: Origin, names: Sequence[str], choice: str) -> int:
    if choice in names:
        return names.index(choice)
    if (position := _find(names, folded([choice]))) is not None:
        return position
    if choice.isdecimal() and len(choice) < 7 and 1 <= int(choice) <= (len(names) or int(choice)):
        return int(choice) - 1
    there_are = f"its columns are {listing(names)}" if names else "it has no header with that name"
    raise file.error(f"has no column {quote(choice)} for --columns; {there_are}, and positions count from 1")


def _label(position: int, names: Sequence[str]) -> str:
    return quote(names[position])[1:-1] if position < len(names) and names[position] else str(position + 1)
