"""Programs see vertex numbers; users see ids. These are the names for the difference."""

from typing import Annotated, Any, TypeAlias

VertexId: TypeAlias = Annotated[Any, "vertex id"]
"""Marks a value that is an id outside a program, and that vertex's number inside it."""

NO_VERTEX = -1
"""The number of no vertex. As an id in a result, it is an empty cell."""
