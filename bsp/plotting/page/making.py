"""Gathers the vertices and edges of a result, and puts them into a page with Bokeh's script and ours.

Users' text enters the page only as JSON. Every id and value is text there, as JavaScript would round a large integer.
"""

import json
from collections.abc import Mapping
from importlib import resources
from string import Template
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from bokeh.resources import Resources

from bsp import Column, Result
from bsp.api.tables import documents
from bsp.api.tables.page import Page
from bsp.graph import arrays
from bsp.io.documents.writing.encoder import is_number
from bsp.io.writing.text import as_texts
from bsp.messages import counted
from bsp.plotting.layout import lay_out
from bsp.plotting.page import defaults, limits

_LONGEST_VALUE = 1000
_PAIR = "source", "target"


def make_page(result: Result, title: str, size: str | None, color: str | None) -> Page:
    vertices, edges = _gathered(result)
    del vertices[documents.NUMBER]
    ids = as_texts(vertices.pop("id"))
    values = {name: vertices[name] for name in result._vertex_values()} | vertices  # the result's own come first
    size, color = defaults.size_column(values, size), defaults.color_column(values, color)
    sources, targets = (arrays.to_numpy(pc.index_in(as_texts(edges.pop(end)), ids)) for end in _PAIR)
    caption = f"{len(ids):,} {'vertex' if len(ids) == 1 else 'vertices'} and {counted(len(sources), 'edge')}"
    data = {
        "title": title,
        "caption": caption,
        "directed": not result.graph.undirected,
        "ids": ids.to_pylist(),
        "places": lay_out(len(ids), sources, targets).round(2).tolist(),
        "vertexColumns": _columns(values),
        "sources": sources.tolist(),
        "targets": targets.tolist(),
        "edgeColumns": _columns(edges),
        "size": size,
        "color": color,
    }
    return Page(_html(data), caption)


def _gathered(result: Result) -> tuple[dict[str, pa.Array], dict[str, pa.Array]]:
    """The columns of the vertices and of the edges. Both are counted on the peers before either is gathered."""
    are_pairs = result._id_names() == _PAIR
    if are_pairs:
        result = result.drop_nulls(*_PAIR)
    if not result._rows.is_kept:
        # Streamed rows may take hours, so the first of them are tried alone.
        first = result.head(limits.MAX_EDGES + 1)
        if len(first) <= limits.MAX_EDGES:
            result = first
        else:
            limits.require_vertices(_count(first._members()), is_all=False)
            limits.require_edges(len(first) if are_pairs else 0, is_all=False)
    members = result._members()
    limits.require_vertices(_count(members))
    edges = result if are_pairs else result.graph.stream(documents.edges_between, members, False)
    limits.require_edges(len(edges))
    vertices = result.graph.stream(documents.node_rows, members, result._vertex_values())
    return _by_name(vertices), _by_name(edges)


def _count(members: Column) -> int:
    return len(members.result.drop_nulls(members.name))


def _by_name(rows: Result) -> dict[str, pa.Array]:
    table = arrays.concatenated(list(rows._rows.batches()))
    return dict(zip(table.schema.names, table.columns, strict=True))


def _columns(values: Mapping[str, pa.Array]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "isNumber": is_number(column.type),
            "isMeasure": defaults.is_measure(name, column),
            "texts": _texts(column),
        }
        for name, column in values.items()
    ]


def _texts(column: pa.Array) -> list[str | None]:
    texts = as_texts(column).to_pylist()
    if pa.types.is_floating(column.type):
        return [text and f"{float(text):.12g}" for text in texts]
    return [f"{text[:_LONGEST_VALUE]}…" if text and len(text) > _LONGEST_VALUE else text for text in texts]


def _html(data: dict[str, Any]) -> str:
    files = resources.files(__package__)
    bokeh = Resources(mode="inline", minified=True, log_level="warn", components=["bokeh", "bokeh-api"])
    return Template((files / "page.html").read_text("utf-8")).substitute(
        # Without a "<", nothing can end the element that holds the data.
        data=json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"),
        bokeh="\n".join(bokeh.js_raw),
        script=(files / "page.js").read_text("utf-8"),
    )
