"""Reads the edges that `with_edges` adds or removes, in the way that their graph was read.

An input is looked at first, to learn what it says of itself. The graph's `Reading` then supplies the options that the
caller left out. Last, the columns that the reader took are compared with the graph's, and any doubt is refused.
"""

import contextlib
from collections.abc import Sequence, Set
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pyarrow as pa

from bsp.api.graphs.sources import graph_source, paths_in
from bsp.api.tables.result import Result
from bsp.errors import InputError
from bsp.graph.building.batches import Source, Traits
from bsp.io import saved_graphs
from bsp.io.reading.columns import folded, label, names_an_edge
from bsp.io.reading.listing import list_files
from bsp.io.reading.options import Options
from bsp.io.remembered import ROLES, Reading, Role
from bsp.io.sides import TwoSides
from bsp.jit.description import package_of
from bsp.messages import listing, quote

_ENDS = ROLES[:2]
_SAY_WHICH = "say which is which with --columns SOURCE,TARGET[,WEIGHT]"


def reading_of(graph: Any, source: Source, options: Options) -> Reading:
    """What is to be remembered of reading `graph`."""
    if isinstance(source, saved_graphs.SavedGraph):
        return source.header.reading.reopened(options, source.weight_column)
    # The attributes of a NetworkX graph are read as a table, but have no order.
    traits = source.traits._replace(names=(), chosen=()) if _is_networkx(graph) else source.traits
    return Reading.of(options, traits, _is_rows(graph))


def change_source(edges: Any, reading: Reading, options: Options, spools: list[IO[bytes]], copy: bool) -> Source:
    """`options` are the caller's, with what the graph demands. Copies of pipes are added to `spools`."""
    source = _read_alike(edges, reading, options, spools, copy)
    if options.bipartite and not source.traits.has_sides and not source.traits.lists_vertices:
        return TwoSides(source, may_be_named=True)
    return source


def _read_alike(edges: Any, reading: Reading, options: Options, spools: list[IO[bytes]], copy: bool) -> Source:
    if len(options.columns) == 3:
        options = replace(options, columns=options.columns[:2], weight=options.columns[2])
    if not options.weighted:
        options = replace(options, weight=None)
    if paths := paths_in(edges):
        edges, is_saved = _listed(paths, spools)
        if is_saved:
            return _with_weight_attribute(edges, reading, options, copy)
        if edges:
            options = replace(options, encoding=options.encoding or reading.encoding)
    if _is_networkx(edges):
        return _with_weight_attribute(edges, reading, options, copy)
    if _has_fixed_order(edges, reading):
        return graph_source(edges, None, options, copy)[0]

    edges = _repeatable(edges)
    options = replace(options, directed=options.directed or (reading.directed and not options.undirected))
    seen, header = _look_at(edges, reading, options)
    if seen and not seen.names and not seen.layout:  # a format that says which end is which
        return _with_weight_attribute(edges, reading, options, copy)
    names = seen.names if seen else ()
    alike = replace(options, header=header)
    if not names and paths:
        alike = _for_bare_rows(reading, alike)
    if not options.columns and alike.format in (None, "edges", "parquet"):
        alike = replace(alike, columns=_ends_among(names, reading))
    if options.weighted and not options.weight:
        alike = replace(alike, weight=_weight_among(names, reading))
    source = graph_source(edges, None, alike, copy)[0]
    if not options.columns:
        _require_same_ends(source.traits, reading)
    if options.weighted and not options.weight:
        _require_same_column("weight", source.traits, reading)
    return source


def _is_rows(given: Any) -> bool:
    """Whether it is a list or an array of edges, whose columns have no names of their own."""
    if isinstance(given, np.ndarray):
        return not given.dtype.names
    return package_of(type(given)) == "torch" or (isinstance(given, list | tuple | Set) and not paths_in(given))


def _is_networkx(given: Any) -> bool:
    return hasattr(type(given), "is_directed")


def _has_fixed_order(edges: Any, reading: Reading) -> bool:
    """Whether it is the source and then the target by bsp's own rules, whatever the graph's columns were."""
    if isinstance(edges, Result):
        return names_an_edge(edges.columns, ())
    return package_of(type(edges)) == "scipy" or (_is_rows(edges) and not reading.reorders_rows)


def _listed(paths: list[str], spools: list[IO[bytes]]) -> tuple[list[str], bool]:
    """The paths, with a copy in place of each pipe; and whether they name a saved graph."""
    lasting: list[str] = []
    is_saved = False
    for path in paths:
        copies = len(spools)
        files = list_files([path], None, spools)
        lasting += [file.path for file in files] if len(spools) > copies else [path]
        is_saved = is_saved or saved_graphs.is_among(files)
    return lasting, is_saved


def _repeatable(edges: Any) -> Any:
    """A stream of Arrow's is empty the second time, and a Ray dataset would be computed again."""
    if package_of(type(edges)) == "ray":
        return edges.materialize()
    if hasattr(edges, "__arrow_c_stream__") and package_of(type(edges)) not in ("pandas", "polars"):
        return pa.table(edges)
    return edges


def _look_at(edges: Any, reading: Reading, options: Options) -> tuple[Traits | None, bool | None]:
    """What the input says of itself, unless it is in doubt; and the `header` option with which it says so."""

    def traits_with(**changes: Any) -> Traits | None:
        with contextlib.suppress(InputError):
            # A list's width tells its weights from its edge columns.
            further = options.edge_columns if _is_rows(edges) else ()
            trial = replace(options, weighted=None, weight=None, edge_columns=further, **changes)
            return graph_source(edges, None, trial, copy=False)[0].traits
        return None

    may_follow_header = options.header is None and bool(paths_in(edges))
    if reading.names and not options.columns:
        header = True if may_follow_header and reading.header else options.header
        seen = traits_with(columns=_ends_among(reading.names, reading), header=header)
        if seen and _has_ends_of(reading, seen.names):
            return seen, header
    seen = traits_with()
    if seen is None and not options.columns:
        seen = traits_with(columns=("1", "2"))  # for its header, if it has several columns of unknown names
    is_unknown_header = seen and seen.layout and seen.names and not names_an_edge(seen.names, options.columns)
    if is_unknown_header and may_follow_header and reading.header is False:
        return None, False  # such a line was a row in the graph's own input too
    return seen, options.header


def _for_bare_rows(reading: Reading, options: Options) -> Options:
    if options.header is None and reading.header is False:
        options = replace(options, header=False)
    if not options.format and not options.columns and not options.header:
        options = replace(options, format=reading.format)
    return options


def _has_ends_of(reading: Reading, names: Sequence[str]) -> bool:
    if not reading.names:
        return False
    return folded(names) == folded(reading.names) or all(_is_among(reading.roles[role], names) for role in _ENDS)


def _is_among(column: Role, names: Sequence[str]) -> bool:
    return bool(column.name) and folded([column.name])[0] in folded(names)


def _ends_among(names: Sequence[str], reading: Reading) -> tuple[str, ...]:
    """The value for `--columns`, which is empty where the reader is to guess."""
    ends = [reading.roles[role] for role in _ENDS if role in reading.roles]
    if _has_ends_of(reading, names):
        return tuple(column.name or str(column.position) for column in ends)
    if ends and not names_an_edge(names, ()) and all(column.chosen_by == "position" for column in ends):
        return tuple(_at_position(column, names) for column in ends)
    return ()


def _weight_among(names: Sequence[str], reading: Reading) -> str | None:
    """The value for `--weight`."""
    column = reading.roles.get("weight")
    if column and _is_among(column, names):
        return column.name
    if column and column.chosen_by == "position" and "weight" not in folded(names):
        return _at_position(column, names)
    return None


def _at_position(column: Role, names: Sequence[str]) -> str:
    """An option that spells a column's name means that column, and pandas calls columns 0, 1 and so on."""
    position = str(column.position)
    return names[int(position) - 1] if position in names and int(position) <= len(names) else position


def _with_weight_attribute(edges: Any, reading: Reading, options: Options, copy: bool) -> Source:
    """For an input whose ends are not in question."""
    column = reading.roles.get("weight")
    if column and column.name and folded([column.name]) != ("weight",) and options.weighted and not options.weight:
        try:
            return graph_source(edges, None, replace(options, weight=column.name), copy)[0]
        except InputError:
            if not reading.names or "weight" in folded(reading.names):  # the graph may have passed that one over
                raise
    return graph_source(edges, None, options, copy)[0]


def _require_same_ends(traits: Traits, reading: Reading) -> None:
    for role in _ENDS:
        _require_same_column(role, traits, reading)
    names = traits.names
    if not names or _has_ends_of(reading, names) or names_an_edge(names, ()):
        return
    if not reading.is_known:
        problem = "the graph was saved by a release that did not record its own"
        raise InputError(f"the edges have the columns {listing(names)}, and {problem}; {_SAY_WHICH}")
    ends = [reading.roles[role] for role in _ENDS if role in reading.roles]
    if any(column.chosen_by == "name" for column in ends):
        own = listing([column.name or str(column.position) for column in ends])
        raise InputError(f"the edges have the columns {listing(names)}, and the graph was read by {own}; {_SAY_WHICH}")


def _require_same_column(role: str, traits: Traits, reading: Reading) -> None:
    """Refuse a column that the graph's input had too and did not use so, by its name or else by its position."""
    own, at = reading.roles.get(role), dict(zip(ROLES, traits.chosen, strict=False)).get(role)
    if own is None or at is None:
        return
    name = folded(traits.names[at : at + 1])
    if any(name):
        differs = bool(own.name) and name != folded([own.name]) and name[0] in folded(reading.names)
    else:
        differs = own.position is not None and own.position != at + 1
    if differs:
        was = quote(own.name) if own.name else own.position
        problem = f"the {role} would be read from column {label(at, traits.names)}, and the graph's came from {was}"
        raise InputError(f"{problem}; {_SAY_WHICH}")
