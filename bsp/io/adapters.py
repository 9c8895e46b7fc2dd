"""Other libraries' tables and graphs, as Arrow. None of those libraries is imported unless its object is given."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.graph.columns.casting import unwrapped
from bsp.io.python_values import as_array, as_ids, as_texts
from bsp.io.reading.columns import id_column, names_an_edge
from bsp.io.reading.options import Options
from bsp.io.tables import Blocks, TableSource
from bsp.messages import printable, quote

NAME_THE_IDS = "if it holds columns, call the one with the ids 'id'"

_EDGE_NAMES = ["source", "target", "weight"]
_SPARSE = "For a matrix, pass scipy.sparse.csr_array(it)"


class Adapted(NamedTuple):
    edges: Blocks
    vertices: Blocks | None = None
    undirected: bool = False
    matrix: tuple[range, ...] = ()
    """As in `Traits`."""


def adapt_graph(given: Any, options: Options) -> Adapted:
    if _is(given, "networkx", "Graph"):
        return _from_networkx(given, options.weight or "weight", options.edge_columns)
    if _is(given, "scipy.sparse", "sparray") or _is(given, "scipy.sparse", "spmatrix"):
        return _from_matrix(given, options.bipartite)
    if _is(given, "torch", "Tensor") or (isinstance(given, np.ndarray) and not given.dtype.names):
        if isinstance(given, np.ma.MaskedArray) and given.mask.any():
            raise InputError("the array has masked cells, and an edge needs all of its own; drop those edges")
        return Adapted(_from_array(np.asarray(given)))
    if isinstance(given, list | tuple | Set):
        return Adapted(_from_rows(list(given), options))
    if isinstance(given, Mapping) and not options.columns and not names_an_edge(list(map(str, given)), ()):
        raise InputError(
            "the dict may hold columns or each vertex's links. For columns, name them source and target, or pass"
            " columns=(source, target); for links, pass networkx.DiGraph(the dict)"
        )
    if _is(given, "pandas", "DataFrame") and len(given) and given.index.equals(given.columns) and not options.columns:
        raise InputError(f"the table may be an adjacency matrix. {_SPARSE}; if its rows are edges, pass columns=")
    return Adapted(_table(given, options))


def adapt_vertices(given: Any) -> Blocks:
    if isinstance(given, Mapping) and not _names_its_id_column(given):
        noun = f"the values of a dict by id ({NAME_THE_IDS})" if _has_lists(given) else "the values"
        return _blocks({"id": as_ids(list(given)), "value": as_array(list(given.values()), noun)})
    return _blocks({"id": as_ids(ids)}) if (ids := listed_ids(given)) is not None else _table(given)


def may_hold_columns(given: Any) -> bool:
    """Whether it is read as a dict by id, and yet has the shape of a table. Only the graph's ids can tell."""
    if not isinstance(given, Mapping) or not _has_lists(given) or _names_its_id_column(given):
        return False
    return len(set(map(len, given.values()))) == 1 and any(map(_may_be_ids, given.values()))


def _has_lists(given: Mapping[Any, Any]) -> bool:
    """Whether it maps names to sequences."""
    return bool(given) and all(isinstance(name, str) and _is_sequence(values) for name, values in given.items())


def _is_sequence(values: Any) -> bool:
    is_single = isinstance(values, str | bytes | Mapping | Set) or getattr(values, "ndim", None) == 0
    return hasattr(values, "__len__") and not is_single


def _may_be_ids(values: Any) -> bool:
    return not isinstance(next(iter(values), None), float | np.floating)


def _names_its_id_column(given: Mapping[Any, Any]) -> bool:
    """A vertex may be called `name` too, but then its vector of floats is no column of ids."""
    if not _has_lists(given) or (position := id_column(list(given))) is None:
        return False
    return "id" in given or _may_be_ids(list(given.values())[position])


def listed_ids(given: Any) -> Any:
    """A list or an array, if `given` is one column of ids. None for anything else, such as a table."""
    if isinstance(given, list | tuple | range | Set | Iterator):
        return list(given)
    if isinstance(given, np.ndarray):
        return None if given.dtype.names else given
    is_series = _is(given, "pandas", "Series") or _is(given, "pandas", "Index") or _is(given, "polars", "Series")
    if isinstance(given, pa.Array | pa.ChunkedArray):
        return np.asarray(unwrapped(given.combine_chunks() if isinstance(given, pa.ChunkedArray) else given))
    return np.asarray(given) if is_series else None


def _is(given: Any, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(given, getattr(sys.modules[module], name))


def _blocks(columns: dict[str, pa.Array]) -> Blocks:
    return Blocks.of(pa.Table.from_arrays(list(columns.values()), list(columns)))


def _table(given: Any, options: Options | None = None) -> Blocks:
    """`options` are given for a table of edges. A column of mixed objects becomes text, unless the edges need it."""
    if _is(given, "ray.data", "Dataset"):
        from bsp.runtime import datasets

        return Blocks(*datasets.blocks_of(given), datasets.fetch)
    mixed: dict[str, InputError] = {}
    try:
        if (columns := _columns_of(given)) is not None:
            arrays = []
            for name, values in columns:
                try:
                    arrays.append(as_array(values, f"the values of {quote(name)}"))
                except InputError as error:
                    arrays.append(as_texts(values))
                    mixed[name] = error
            table = pa.Table.from_arrays(arrays, [name for name, _ in columns])
        elif hasattr(given, "__arrow_c_stream__"):
            table = pa.table(given)
        else:
            kinds = "a path, a table, an array, a sparse matrix or a NetworkX graph"
            raise InputError(f"a {type(given).__name__} is not {kinds}")
    except InputError:
        raise
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(f"the table cannot be read: {printable(str(error))}") from error
    for name, count in Counter(table.schema.names).items():
        if count > 1:
            raise InputError(f"the table has two columns called {quote(name)}")
    if mixed and (needed := [name for name in _ids_and_values(table, options) if name in mixed]):
        raise mixed[needed[0]]
    return Blocks.of(table)


def _columns_of(given: Any) -> list[tuple[str, Any]] | None:
    """The named columns of a table that may hold Python's objects."""
    if _is(given, "pandas", "DataFrame"):  # an index with a name is data; one without is only row numbers
        return [(str(name), values) for name, values in given.reset_index(drop=not any(given.index.names)).items()]
    if _is(given, "polars", "DataFrame"):
        return [(column.name, column) for column in given.get_columns()]
    if isinstance(given, np.ndarray):
        return [(name, given[name]) for name in given.dtype.names or ()]
    return [(str(name), values) for name, values in given.items()] if isinstance(given, Mapping) else None


def _ids_and_values(table: pa.Table, options: Options | None) -> list[str]:
    """The columns that must each be of one type. As text, the ids 1 and '1' would be one vertex."""
    if options is None:
        return [table.schema.names[id_column(table.schema.names) or 0]]
    edges = TableSource.of_edges(Blocks.of(table), options).edges
    if edges is None or edges.columns is None:
        return [table.schema.names[0], table.schema.names[-1]]
    return [edges.names[at] for at in (edges.columns.source, edges.columns.target, *edges.further.values())]


def _edges(sources: Any, targets: Any, weights: Any = None) -> Blocks:
    columns = [as_ids(sources), as_ids(targets)]
    if weights is not None:
        columns.append(as_array(weights, "the weights"))
    return _blocks(dict(zip(_EDGE_NAMES, columns, strict=False)))


def _from_array(rows: np.ndarray) -> Blocks:
    """A row for each edge; or, as in PyTorch's `edge_index`, a row of sources and one of targets."""
    height, width = rows.shape if rows.ndim == 2 else (0, 0)
    if height == width > 1 or (height, width) == (2, 3):
        raise InputError(
            f"an array of the shape {rows.shape} can be read in more than one way. For a row for each edge, pass"
            f" it.tolist(); for a column for each edge, it.T.tolist(). {_SPARSE}"
        )
    if height != 2 and width not in (2, 3):
        raise InputError(f"an array of edges has the shape (edges, 2), (edges, 3) or (2, edges), not {rows.shape}")
    return _edges(*(rows if height == 2 else rows.T))


def _from_rows(rows: Sequence[Any], options: Options) -> Blocks:
    """A row is the source, the target, perhaps the weight, and then the edge columns."""
    further = [name for name in options.edge_columns if not name.isdecimal()]
    widths = {len(row) if isinstance(row, list | tuple) else 0 for row in rows}
    width = max(widths, default=2 + bool(options.weighted) + len(further))
    rest = "".join(f", {name}" for name in further)
    if options.weighted and widths == {2 + len(further)}:
        raise InputError(f"the list has no weights: each edge must be (source, target, weight{rest})")
    if len(widths) > 1 or width - len(further) not in (2, 3):
        raise InputError(f"the edges must all be (source, target{rest}), or all (source, target, weight{rest})")
    sources, targets, *values = zip(*rows, strict=True) if rows else [()] * width
    names = [*_EDGE_NAMES[2 : width - len(further)], *further]
    columns = {
        name: as_array(column, "the weights" if name == "weight" else f"the values of {name!r}")
        for name, column in zip(names, values, strict=True)
    }
    return _blocks({"source": as_ids(sources), "target": as_ids(targets), **columns})


def _from_matrix(matrix: Any, bipartite: bool) -> Adapted:
    if matrix.ndim != 2 or (matrix.shape[0] != matrix.shape[1] and not bipartite):
        advice = "if its rows and its columns are different vertices, pass --bipartite"
        raise InputError(f"an adjacency matrix must be square, not {matrix.shape}; {advice}")
    summed = matrix.tocsr(copy=True)
    summed.sum_duplicates()  # that is what repeated entries mean to SciPy
    entries = summed.tocoo()
    edges, vertices = _edges(entries.row, entries.col, entries.data), adapt_vertices(np.arange(matrix.shape[0]))
    return Adapted(edges, vertices, matrix=tuple(map(range, matrix.shape)))


def _from_networkx(graph: Any, weight: str, further: Sequence[str]) -> Adapted:
    """As in NetworkX, an edge without a weight weighs 1. Attributes that are not asked for are only named."""
    sources, targets, attributes = (
        zip(*graph.edges(data=True), strict=True) if graph.number_of_edges() else ([], [], [])
    )
    edges = {"source": as_ids(sources), "target": as_ids(targets)}
    for name, example in {name: value for own in attributes for name, value in own.items()}.items():
        if name == weight:
            edges[name] = as_array(
                [1.0 if own.get(name) is None else _float(own[name]) for own in attributes], "weights"
            )
        elif name in further and name not in edges:
            edges[name] = as_array([own.get(name) for own in attributes], f"the values of {name!r}")
        elif name not in edges:
            is_number = isinstance(example, int | float | np.number) and not isinstance(example, bool)
            edges[str(name)] = pa.nulls(len(sources), pa.float64() if is_number else pa.null())
    edges |= {name: pa.nulls(0) for name in further if not sources}
    columns = {"id": as_ids(list(graph))}
    for name in dict.fromkeys(name for _, attributes in graph.nodes(data=True) for name in attributes):
        values = [value for _, value in graph.nodes(data=name)]
        kinds = {type(value) for value in values} - {type(None)}
        if name != "id" and (kinds == {str} or all(issubclass(kind, int | float | np.number) for kind in kinds)):
            try:
                columns[str(name)] = as_array(values, f"the values of {name!r}")
            except InputError:  # numbers that no one type holds
                columns[str(name)] = as_texts(values)
    return Adapted(_blocks(edges), _blocks(columns), not graph.is_directed())


def _float(weight: Any) -> float:
    try:
        return float(weight)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"the weight {weight!r:.60} is not a number") from None
