"""Graph files to batches. The driver plans from a sample; each peer then reads its share.

    planning    files and options -> a `FileSource`
    guessing/   a sample -> a separator, a header and a layout, or a refusal
    text/       byte ranges -> rows of fields, by one compiled tokenizer
    layouts/    rows of fields -> batches, one module per format
    parquet     row groups -> batches

Importing this package imports neither NumPy nor Arrow.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from bsp.io.reading.formats import FORMATS

if TYPE_CHECKING:
    from bsp.graph.batches import Source

__all__ = ["FORMATS", "plan", "plan_vertices"]


def plan(
    inputs: Sequence[str],
    *,
    format: str | None = None,
    columns: Sequence[str] | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    undirected: bool = False,
    vertices: str | None = None,
    weighted: bool | None = None,
) -> "Source":
    """Decide how to read a graph from files, globs, folders, URIs or `-`, or raise `InputError`.

    `weighted` is True if weights are required, False to leave them unread, and None to read any that there are.
    """
    from bsp.io.reading.options import Options
    from bsp.io.reading.planning import plan_graph

    options = Options(format, tuple(columns or ()), header, encoding, undirected, weighted)
    return plan_graph(inputs, vertices, options)


def plan_vertices(inputs: Sequence[str], *, encoding: str | None = None) -> "Source":
    """Decide how to read a table of vertices and their values, such as an earlier result."""
    from bsp.io.reading.options import Options
    from bsp.io.reading.planning import plan_vertex_table

    return plan_vertex_table(inputs, Options(encoding=encoding))
