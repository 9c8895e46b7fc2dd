"""Other libraries' tables and graphs, as Arrow. None of those libraries is imported unless its object is given."""

import sys
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.graph.arrays import to_arrow
from bsp.io.reading.columns import names_an_edge
from bsp.io.reading.options import Options
from bsp.io.tables import Blocks

_EDGE_NAMES = ["source", "target", "weight"]
_EXACT_IN_A_FLOAT = 2**53
_SPARSE = "For a matrix, pass scipy.sparse.csr_array(it)"


class Adapted(NamedTuple):
    edges: Blocks
    vertices: Blocks | None = None
    undirected: bool = False


def adapt_graph(given: Any, options: Options) -> Adapted:
    if _is(given, "networkx", "Graph"):
        return _from_networkx(given, options.weight or "weight", options.edge_columns)
    if _is(given, "scipy.sparse", "sparray") or _is(given, "scipy.sparse", "spmatrix"):
        return _from_matrix(given)
    if _is(given, "torch", "Tensor") or (isinstance(given, np.ndarray) and not given.dtype.names):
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
    return Adapted(_table(given))


def adapt_vertices(given: Any) -> Blocks:
    if isinstance(given, Mapping):
        return _blocks({"id": _ids(list(given)), "value": _column(list(given.values()), "the values")})
    return _blocks({"id": _ids(ids)}) if (ids := listed_ids(given)) is not None else _table(given)


def listed_ids(given: Any) -> Any:
    """A list or an array, if `given` is one column of ids. None for anything else, such as a table."""
    if isinstance(given, list | tuple | range | Set | Iterator):
        return list(given)
    if isinstance(given, np.ndarray):
        return None if given.dtype.names else given
    is_series = _is(given, "pandas", "Series") or _is(given, "pandas", "Index") or _is(given, "polars", "Series")
    return np.asarray(given) if is_series or isinstance(given, pa.Array | pa.ChunkedArray) else None


def _is(given: Any, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(given, getattr(sys.modules[module], name))


def _blocks(columns: dict[str, pa.Array]) -> Blocks:
    return Blocks.of(pa.Table.from_arrays(list(columns.values()), list(columns)))


def _table(given: Any) -> Blocks:
    if _is(given, "ray.data", "Dataset"):
        from bsp.runtime import datasets

        return Blocks(*datasets.blocks_of(given), datasets.fetch)
    try:
        if _is(given, "pandas", "DataFrame"):  # an index with a name is data; one without is only row numbers
            table = given.reset_index(drop=not any(given.index.names)).rename(columns=str)
            return Blocks.of(pa.Table.from_pandas(table, preserve_index=False))
        if _is(given, "polars", "DataFrame"):  # its stream has string views, which Arrow 17 cannot cast
            given = given.to_arrow()
        if isinstance(given, np.ndarray):
            given = {name: given[name] for name in given.dtype.names or ()}
        if isinstance(given, Mapping) or hasattr(given, "__arrow_c_stream__"):
            return Blocks.of(pa.table(given))
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the table cannot be read: {error}") from error
    raise InputError(f"a {type(given).__name__} is not a path, a table, an array, a sparse matrix or a NetworkX graph")


def _column(values: Any, noun: str) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"{noun} must all be of one type: {error}") from error


def _ids(values: Sequence[Any] | np.ndarray) -> pa.Array:
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":  # beside weights, in one array
        if not (np.abs(values) < _EXACT_IN_A_FLOAT).all() or (values != np.trunc(values)).any():
            raise InputError("ids that are floats must be whole numbers below 2**53")
        values = values.astype(np.int64)
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu":
        return to_arrow(values)
    try:
        ids = pa.array(values, None if len(values) else pa.int64())
    except OverflowError:
        ids = _column(
            np.array(values, np.uint64) if min(values) >= 0 and max(values) < 2**64 else list(map(str, values)), "ids"
        )
    except pa.ArrowException as error:
        raise InputError(f"ids must be all integers or all text: {error}") from error
    return ids


def _edges(sources: Any, targets: Any, weights: Any = None) -> Blocks:
    columns = [_ids(sources), _ids(targets)]
    if weights is not None:
        columns.append(_column(weights, "the weights"))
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
        name: _column(column, "the weights" if name == "weight" else f"the values of {name!r}")
        for name, column in zip(names, values, strict=True)
    }
    return _blocks({"source": _ids(sources), "target": _ids(targets), **columns})


def _from_matrix(matrix: Any) -> Adapted:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"an adjacency matrix must be square, not {matrix.shape}")
    summed = matrix.tocsr(copy=True)
    summed.sum_duplicates()  # that is what repeated entries mean to SciPy
    entries = summed.tocoo()
    return Adapted(_edges(entries.row, entries.col, entries.data), adapt_vertices(np.arange(matrix.shape[0])))


def _from_networkx(graph: Any, weight: str, further: Sequence[str]) -> Adapted:
    """As in NetworkX, an edge without a weight weighs 1. Attributes that are not asked for are only named."""
    sources, targets, attributes = (
        zip(*graph.edges(data=True), strict=True) if graph.number_of_edges() else ([], [], [])
    )
    edges = {"source": _ids(sources), "target": _ids(targets)}
    for name, example in {name: value for own in attributes for name, value in own.items()}.items():
        if name == weight:
            edges[name] = _column(
                [1.0 if own.get(name) is None else _float(own[name]) for own in attributes], "weights"
            )
        elif name in further and name not in edges:
            edges[name] = _column([own.get(name) for own in attributes], f"the values of {name!r}")
        elif name not in edges:
            is_number = isinstance(example, int | float | np.number) and not isinstance(example, bool)
            edges[str(name)] = pa.nulls(len(sources), pa.float64() if is_number else pa.null())
    edges |= {name: pa.nulls(0) for name in further if not sources}
    columns = {"id": _ids(list(graph))}
    for name in dict.fromkeys(name for _, attributes in graph.nodes(data=True) for name in attributes):
        values = [value for _, value in graph.nodes(data=name)]
        kinds = {type(value) for value in values} - {type(None)}
        if name != "id" and (kinds == {str} or all(issubclass(kind, int | float | np.number) for kind in kinds)):
            columns[str(name)] = _column(values, f"the values of {name!r}")
    return Adapted(_blocks(edges), _blocks(columns), not graph.is_directed())


def _float(weight: Any) -> float:
    try:
        return float(weight)
    except (TypeError, ValueError):
        raise InputError(f"the weight {weight!r:.60} is not a number") from None
