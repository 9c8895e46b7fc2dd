"""Other libraries' tables and graphs, as Arrow. None of those libraries is imported unless its object is given."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.graph.arrays import to_arrow
from bsp.io.tables import Blocks

_EDGE_NAMES = ["source", "target", "weight"]
_EXACT_IN_A_FLOAT = 2**53


class Adapted(NamedTuple):
    edges: Blocks
    vertices: Blocks | None = None
    undirected: bool = False


def adapt_graph(given: Any) -> Adapted:
    if _is(given, "networkx", "Graph"):
        return _from_networkx(given)
    if _is(given, "scipy.sparse", "sparray") or _is(given, "scipy.sparse", "spmatrix"):
        return _from_matrix(given)
    if isinstance(given, np.ndarray) and not given.dtype.names:
        return Adapted(_from_array(given))
    if isinstance(given, list | tuple):
        return Adapted(_from_rows(given))
    return Adapted(_table(given))


def adapt_vertices(given: Any) -> Blocks:
    if isinstance(given, Mapping):
        return _blocks({"id": _ids(list(given)), "value": _column(list(given.values()), "the values")})
    if isinstance(given, list | tuple | range | set) or (isinstance(given, np.ndarray) and not given.dtype.names):
        return _blocks({"id": _ids(given if isinstance(given, np.ndarray) else list(given))})
    return _table(given)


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
    if rows.ndim != 2 or rows.shape[1] not in (2, 3):
        raise InputError(f"an array of edges has the shape (edges, 2) or (edges, 3), not {rows.shape}")
    return _edges(*np.asarray(rows).T)


def _from_rows(rows: Sequence[Any]) -> Blocks:
    widths = {len(row) if isinstance(row, list | tuple) else 0 for row in rows}
    if widths not in (set(), {2}, {3}):
        raise InputError("the edges must all be (source, target), or all (source, target, weight)")
    return _edges(*(zip(*rows, strict=True) if rows else ([], [])))


def _from_matrix(matrix: Any) -> Adapted:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"an adjacency matrix must be square, not {matrix.shape}")
    entries = matrix.tocoo()
    return Adapted(_edges(entries.row, entries.col, entries.data), adapt_vertices(np.arange(matrix.shape[0])))


def _from_networkx(graph: Any) -> Adapted:
    sources, targets, weights = (
        zip(*graph.edges(data="weight"), strict=True) if graph.number_of_edges() else ([], [], [])
    )
    any_weight = any(weight is not None for weight in weights)
    edges = _edges(
        sources, targets, [1.0 if weight is None else float(weight) for weight in weights] if any_weight else None
    )
    columns = {"id": _ids(list(graph))}
    for name in dict.fromkeys(name for _, attributes in graph.nodes(data=True) for name in attributes):
        values = [value for _, value in graph.nodes(data=name)]
        kinds = {type(value) for value in values} - {type(None)}
        if name != "id" and (kinds == {str} or all(issubclass(kind, int | float | np.number) for kind in kinds)):
            columns[str(name)] = _column(values, f"the values of {name!r}")
    return Adapted(edges, _blocks(columns), not graph.is_directed())
