"""A few rows, for people to read."""

import html

import pyarrow as pa
from rich.cells import cell_len

from bsp.messages import printable

_WIDEST_CELL = 80


def cells(table: pa.Table) -> list[list[str]]:
    """The header and the rows, with control characters escaped."""
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return [[label(value) for value in row] for row in (table.column_names, *rows)]


def aligned(table: pa.Table) -> str:
    rows = cells(table)
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    numeric = [pa.types.is_primitive(kind) for kind in table.schema.types]

    def padded(cell: str, width: int, right: bool) -> str:
        padding = " " * (width - cell_len(cell))
        return padding + cell if right else cell + padding

    return "\n".join("  ".join(map(padded, row, widths, numeric)).rstrip() for row in rows)


def as_html(table: pa.Table, caption: str) -> str:
    header, *rows = ["".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in cells(table)]
    return f"<table><tr>{'</tr><tr>'.join([header.replace('td>', 'th>'), *rows])}</tr></table><p>{caption}</p>"


def label(value: object, longest: int = _WIDEST_CELL) -> str:
    if isinstance(value, list):
        value = " ".join(map(label, value[:longest]))
    text = printable("" if value is None else f"{value:.8g}" if isinstance(value, float) else str(value))
    return text if len(text) <= longest else text[: longest - 1] + "…"
