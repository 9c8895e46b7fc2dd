"""Which values size and colour the vertices when a page opens."""

from collections.abc import Mapping

import pyarrow as pa

from bsp.errors import InputError
from bsp.io.documents import drawing
from bsp.io.documents.writing.encoder import is_number
from bsp.messages import listing, quote
from bsp.plotting.summaries import holds_labels

_GROUPS = "component", "community"
_REACHES = "depth", "distance"
"""These colour: as sizes, they would make the furthest vertices the largest."""
_DRAWN = *drawing.POSITION, *drawing.COLOR


def is_measure(name: str, column: pa.Array) -> bool:
    return is_number(column.type) and not holds_labels(pa.field(name, column.type))


def size_column(values: Mapping[str, pa.Array], asked: str | None) -> str | None:
    if asked is None:
        measures = (name for name, column in values.items() if is_measure(name, column) and _distinct(column) > 1)
        return next((name for name in measures if name not in (*_REACHES, *_DRAWN)), None)
    if not is_number(values[_known(asked, values)].type):
        raise InputError(f"the column {quote(asked)} does not hold numbers, so it cannot size the vertices")
    return asked


def color_column(values: Mapping[str, pa.Array], asked: str | None) -> str | None:
    if asked is None:
        return next((name for name, column in values.items() if _colors_well(name, column)), None)
    return _known(asked, values)


def _colors_well(name: str, column: pa.Array) -> bool:
    if name in (*_GROUPS, *_REACHES):
        return True
    # Names, of which each vertex has its own, make no groups.
    return holds_labels(pa.field(name, column.type)) and 0 < _distinct(column) <= 0.75 * len(column.drop_null())


def _distinct(column: pa.Array) -> int:
    return len(column.drop_null().unique())


def _known(name: str, values: Mapping[str, pa.Array]) -> str:
    if name not in values:
        raise InputError(f"the vertices have no value {quote(name)}; they have: {listing(list(values)) or 'none'}")
    return name
