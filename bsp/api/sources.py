"""Chooses the source for whatever a user passes as a graph or as vertex values."""

import os
from typing import Any

from bsp.graph.batches import Source
from bsp.io import reading


def _paths(given: Any) -> list[str] | None:
    items = given if isinstance(given, list | tuple) and given else [given]
    return [os.fspath(item) for item in items] if all(isinstance(item, str | os.PathLike) for item in items) else None


def graph_source(graph: Any, *, vertices: Any, **options: Any) -> Source:
    return reading.plan(_paths(graph), vertices=vertices, **options)


def vertex_source(values: Any) -> Source:
    return reading.plan_vertices(_paths(values))
