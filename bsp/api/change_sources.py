"""Reads the edges that `with_edges` adds or removes, in the way that their graph was read."""

import contextlib
import dataclasses
from typing import Any

from bsp.api.sources import graph_source, paths_in
from bsp.graph.batches import Source
from bsp.io.reading.columns import NoColumnError
from bsp.io.reading.options import Options


def change_source(edges: Any, reading: Options, wanted: Options, copy: bool) -> Source:
    """Edges to add or remove. Their columns are those that the graph's own input was read by, if they have them."""
    is_file = bool(paths_in(edges))
    by_name = not any(name.isdecimal() for name in (*reading.columns, reading.weight or ""))
    if is_file:
        wanted = dataclasses.replace(wanted, encoding=reading.encoding, directed=reading.directed)
    if is_file or by_name:
        with contextlib.suppress(NoColumnError):
            alike = dataclasses.replace(wanted, columns=reading.columns, weight=reading.weight)
            return graph_source(edges, None, alike, copy)[0]
    return graph_source(edges, None, wanted, copy)[0]
