"""Programs see vertex numbers; users see ids. These are the names for the difference."""

from typing import Annotated, Any, TypeAlias

from bsp.errors import ProgramError

VertexId: TypeAlias = Annotated[Any, "vertex id"]
"""Marks a value that is an id outside a program, and that vertex's number inside it."""

NO_VERTEX = -1
"""The number of no vertex. As an id in a result, it is an empty cell."""


def number_type(count: int) -> str:
    """The narrowest NumPy type for the numbers of so many vertices."""
    return "int32" if count < 2**31 else "int64"


def require_numbers(numbers: Any, count: int) -> None:
    if len(numbers) and not 0 <= numbers.min() <= numbers.max() < count:
        wrong = numbers[(numbers < 0) | (numbers >= count)][0]
        raise ProgramError(f"there is no vertex number {wrong}: the graph has {count} vertices")
