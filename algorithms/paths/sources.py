"""One source or many."""

from collections.abc import Sequence
from numbers import Integral

import bsp

Sources = bsp.VertexId | Sequence[bsp.VertexId]


def is_single(source: Sources) -> bool:
    return isinstance(source, str | Integral)


def listed(source: Sources, role: str = "source") -> list[bsp.VertexId]:
    sources = [source] if is_single(source) else list(source)
    if not sources:
        raise bsp.InputError(f"give at least one {role}")
    return sources
