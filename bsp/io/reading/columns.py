"""The meaning of column names, in a text header or a table's schema, and the edges that the columns make."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.graph.arrays import is_text, to_arrow, to_numpy
from bsp.graph.building.batches import Columns, EdgeBatch, Ids
from bsp.graph.columns.casting import first_exact
from bsp.graph.columns.edge_columns import take
from bsp.io.reading.cells import Cells, edges
from bsp.io.reading.options import Options
from bsp.messages import Origin, listing, quote

_SOURCE, _TARGET = ("source", "src", "from", "fromnodeid"), ("target", "dst", "to", "tonodeid")
NEO4J_ENDS = "_start", "_end"
_NEO4J_BULK_ENDS = ":start_id", ":end_id"
_ID = ("id", "vertex", "node", "name", "page")
_ROW_NUMBERS = ("", "id", "unnamed: 0")
DIRECTIONS = {"directed", "undirected"}
KNOWN_NAMES = (*_SOURCE, *_TARGET, "weight")


class NoColumnError(InputError):
    def __init__(self, message: str, column: str = "") -> None:
        super().__init__(message)
        self.column = column


class EdgeColumns(NamedTuple):
    """Where the parts of an edge stand in a row, counted from 0."""

    source: int = 0
    target: int = 1
    weight: int | None = None
    type: int | None = None
    """Gephi's column of `Directed` and `Undirected`."""

    @property
    def chosen(self) -> tuple[int, ...]:
        return (self.source, self.target) if self.weight is None else (self.source, self.target, self.weight)

    def describe(self, names: Sequence[str]) -> str:
        return f"columns {label(self.source, names)} and {label(self.target, names)}"

    def unused(self, names: Sequence[str], numeric: Sequence[int]) -> tuple[str, ...]:
        """Those of the columns of numbers that may have been meant as weights."""
        others = [label(at, names) for at in numeric if at not in self and (at >= len(names) or names[at])]
        return tuple(name for name in others if name.casefold() not in _ROW_NUMBERS)

    def settled(self, sampled_types: Sequence[str]) -> tuple["EdgeColumns", bool]:
        """The columns, less a `type` that holds no directions; and whether every row is to be undirected."""
        types = set(folded(sampled_types))
        return self if types & DIRECTIONS else self._replace(type=None), types == {"undirected"}

    def read(self, column: Callable[[int], Cells], values: Columns, weighted: bool, all_undirected: bool) -> EdgeBatch:
        """The undirected rows of a mixed table are mirrored here. The builder mirrors one that is all undirected."""
        weights = column(self.weight) if weighted and self.weight is not None else None
        batch = edges(column(self.source), column(self.target), weights)._replace(columns=values)
        if self.type is None:
            return batch
        kinds = (types := column(self.type)).texts().dictionary_encode()
        names = folded(kinds.dictionary.to_pylist())
        undirected = np.array([name == "undirected" for name in names], bool)[to_numpy(kinds.indices)]
        advice = "put a Directed row first, or use --undirected"
        types.refuse(~undirected & all_undirected, f"the type is not Undirected, unlike the first rows'; {advice}")
        return batch if all_undirected or not undirected.any() else mirror(batch, undirected)


def folded(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name.strip().casefold() for name in names)


def label(position: int, names: Sequence[str]) -> str:
    return quote(names[position])[1:-1] if position < len(names) and names[position] else str(position + 1)


def names_an_edge(names: Sequence[str], chosen: Sequence[str]) -> bool:
    """Whether a row holds the known names of a source and a target, or those that `--columns` gives."""
    given = set(folded(names))
    if named := {name for name in folded(chosen) if not name.isdecimal()}:
        return named <= given
    return (not given.isdisjoint(_SOURCE) and not given.isdisjoint(_TARGET)) or bool(_neo4j_ends(names))


def edge_columns(origin: Origin, names: Sequence[str], options: Options) -> EdgeColumns:
    """The columns that the options choose, or else that the names imply."""
    stated = [*options.columns, *filter(None, [options.weight])]
    chosen = [_choose(origin, names, name) for name in stated]
    if len(set(chosen)) < len(chosen):
        raise origin.error(f"cannot be read with the columns {listing(stated)}, which name one twice")
    weight = chosen[-1] if len(chosen) % 2 else _find(names, ("weight",))
    others = [at for at in range(len(names) or 2) if at != weight]
    sources, targets = ([at for at in others if _find(names[at : at + 1], known) == 0] for known in (_SOURCE, _TARGET))
    if options.columns:
        ends = chosen[:2]
    elif len(sources) == len(targets) == 1:
        ends = sources + targets
    elif of_neo4j := _neo4j_ends(names):
        ends = of_neo4j
    elif len(others) == 2 and others[0] not in targets and others[1] not in sources:
        ends = others
    else:
        raise origin.error(f"has the columns {listing(names)}; choose with --columns SOURCE,TARGET[,WEIGHT]")
    kind = None if options.undirected or options.directed else _find(names, ("type",))
    return EdgeColumns(ends[0], ends[1], None if weight in ends else weight, None if kind in (*ends, weight) else kind)


def further_columns(origin: Origin, names: Sequence[str], options: Options) -> dict[str, int]:
    """The position of each of `--edge-columns`."""
    if repeated := [name for name in options.edge_columns if names.count(name) > 1]:
        raise origin.error(f"has two columns called {quote(repeated[0])}")
    return {name: _choose(origin, names, name) for name in options.edge_columns}


def id_column(names: Sequence[str]) -> int | None:
    """Which column of a vertex table is known by its name to hold the ids."""
    return _find(names[:1], _ID) if (position := _find(names, ("id",))) is None else position


def value_columns(names: Sequence[str]) -> dict[str, int]:
    """The positions of a vertex table's other columns, by name."""
    ids = id_column(names) or 0
    return {name: at for at, name in enumerate(names) if name and at != ids}


def _neo4j_ends(names: Sequence[str]) -> list[int]:
    given = folded(names)
    for ends in NEO4J_ENDS, _NEO4J_BULK_ENDS:
        if set(ends) <= set(given):
            return [given.index(end) for end in ends]
    return []


def _find(names: Sequence[str], known: Sequence[str]) -> int | None:
    return next((at for at, name in enumerate(folded(names)) if name in known), None)


def _choose(origin: Origin, names: Sequence[str], choice: str) -> int:
    if (position := names.index(choice) if choice in names else _find(names, folded([choice]))) is not None:
        return position
    if choice.isdecimal() and len(choice) < 7 and 1 <= int(choice) <= (len(names) or int(choice)):
        return int(choice) - 1
    there_are = f"its columns are {listing(names)}" if names else "it has no header with that name"
    error = origin.error(f"has no column {quote(choice)}; {there_are}, and positions count from 1")
    raise NoColumnError(error._for_command(), choice)


def mirror(batch: EdgeBatch, undirected: np.ndarray) -> EdgeBatch:
    """Each undirected row that is no loop is followed by its reverse."""
    import pyarrow.compute as pc

    count = len(undirected)
    sources, targets = (to_arrow(ids) if isinstance(ids, np.ndarray) else ids for ids in batch[:2])
    if batch.runs is not None:
        sources = sources.take(to_arrow(np.arange(len(batch.runs)).repeat(batch.runs)))
    ends = _in_one_array(sources, targets)
    rows = np.arange(count).repeat(1 + (undirected & to_numpy(pc.not_equal(ends[:count], ends[count:]))))
    mirrored = np.diff(rows, prepend=-1) == 0
    sides: list[Ids] = [ends.take(to_arrow(rows + count * reverse)) for reverse in (mirrored, ~mirrored)]
    first, second = sides if is_text(ends.type) else (to_numpy(side).copy() for side in sides)
    weights = None if batch.weights is None else batch.weights[rows]
    return EdgeBatch(first, second, weights, None, take(batch.columns, rows))


def _in_one_array(sources: pa.Array, targets: pa.Array) -> pa.Array:
    """Negative ids beside ones past int64 become text, as they do in the builder."""
    for kind in () if is_text(sources.type) else (pa.int64(), pa.uint64()):
        sides = [first_exact(side, [kind]) for side in (sources, targets)]
        if all(side is not None for side in sides):
            return pa.concat_arrays(sides)
    return pa.concat_arrays([side.cast(pa.large_string()) for side in (sources, targets)])
