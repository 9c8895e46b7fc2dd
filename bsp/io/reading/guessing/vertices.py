"""The layout of a table of vertices in text."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from bsp.graph.building.batches import Traits
from bsp.io.reading.columns import folded, id_column, value_columns
from bsp.io.reading.guessing.headers import HeaderRule, rows_of
from bsp.io.reading.guessing.separators import guess_dialect, with_quotes
from bsp.io.reading.guessing.spelling import is_number
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.layouts.lists import RANKED_HEADER, LinkLists
from bsp.io.reading.layouts.vertices import VertexTable
from bsp.io.reading.options import Options
from bsp.io.reading.text.dialect import BLANKS, Dialect
from bsp.io.reading.text.sample import Sample
from bsp.io.reading.values import ValueColumn


def guess_vertex_table(samples: list[Sample], options: Options, ids_hold_blanks: bool) -> Callable[[Sample], Layout]:
    dialect = _dialect(samples, options, ids_hold_blanks)
    rule, rows = HeaderRule(dialect, None, _names_an_id, _first_row_as_names(samples[0], dialect)).fitted(samples)
    if folded(names := rule.usual) == RANKED_HEADER:
        return partial(rule.under_the_usual, LinkLists.of(dialect, "second", reads_links=False))
    width = max((len(row.fields) for row in rows), default=1)
    if not names or (id_column(names) is None and len(names) < width):
        names = ("id", *(f"value{position if position > 1 else ''}" for position in range(1, width)))
    fields, commas = [row.fields for row in rows], dialect.decimal_commas
    values = tuple(ValueColumn.of_vertices(name, at, fields, commas) for name, at in value_columns(names).items())
    table = VertexTable(
        traits=Traits(f"vertex table, {dialect.describe()}"),
        dialect=dialect,
        id_column=id_column(names) or 0,
        values=values,
        width=len(names),
        row_widths=range(min(width, len(names)), len(names) + 1),
    )
    return partial(rule.under_the_usual, table)


def _names_an_id(names: Sequence[str]) -> bool:
    return len(names) > 1 and "id" in folded(names)


def _dialect(samples: Sequence[Sample], options: Options, ids_hold_blanks: bool) -> Dialect:
    if headed := re.match(r'(?i)"?id"?([\t,;]|$)', "".join(line.text for line in samples[0].rows[:1])):
        return with_quotes(headed[1] or "\t", samples, options)
    dialect = guess_dialect(samples, Options(format="edges", quotes=options.quotes))
    if dialect.separator == BLANKS and ids_hold_blanks:
        rows = rows_of(samples[0], dialect)[-100:]
        if not any(all(is_number(row.fields[at]) for row in rows) for at in (0, -1)):
            return with_quotes("\t", samples, options)
    return dialect


def _first_row_as_names(sample: Sample, dialect: Dialect) -> tuple[str, ...]:
    """The first row, if it names the ids, or is all words and stands over a column of numbers."""
    first, *others = [row.fields for row in rows_of(sample, dialect)] or [[]]
    first_numbers, *numbers = [[is_number(cell, dialect.decimal_commas) for cell in row] for row in (first, *others)]
    over_numbers = any(all(row[at : at + 1] == [True] for row in numbers) for at in range(1, len(first)))
    return tuple(first) if id_column(first) is not None or (others and over_numbers and not any(first_numbers)) else ()
