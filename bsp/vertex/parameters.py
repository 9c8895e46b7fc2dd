"""A program's fields: which of them hold vertex ids, and which must be floats."""

import copy
import functools
import inspect
import types
import typing
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bsp.graph.numbers import NO_VERTEX, VertexId
from bsp.vertex.program import VertexProgram


def mentions_vertex_id(annotation: Any) -> bool:
    return annotation == VertexId or any(map(mentions_vertex_id, typing.get_args(annotation)))


def _admits_float(annotation: Any) -> bool:
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return annotation is float or (is_union and float in typing.get_args(annotation))


def as_vertices_see_it(program: VertexProgram, numbers_of: Callable[[Sequence[Any]], np.ndarray]) -> VertexProgram:
    """A copy with ids as numbers, and `1` as `1.0` where a float is declared, which spares a compilation."""
    seen = copy.copy(program)
    for name, annotation in _annotations(program).items():
        value = getattr(program, name, None)
        if mentions_vertex_id(annotation):
            several = isinstance(value, list | tuple | set | frozenset | np.ndarray)
            value = numbers_of(list(value)) if several else NO_VERTEX if value is None else int(numbers_of([value])[0])  # type: ignore[arg-type]
        elif _admits_float(annotation) and type(value) is int:
            value = float(value)
        else:
            continue
        object.__setattr__(seen, name, value)
    return seen


def optional_number(program: VertexProgram, name: str) -> Any:
    """An example of the number that a field such as `limit: int | None` may hold, if it is such a field."""
    options = typing.get_args(_annotations(program).get(name))
    return next((kind() for kind in (float, int, bool) if kind in options), None)


def _annotations(program: VertexProgram) -> dict[str, Any]:
    kind: type = type(program)
    return _annotations_of_class(kind)


@functools.lru_cache(maxsize=256)
def _annotations_of_class(kind: type) -> dict[str, Any]:
    own = [base for base in reversed(kind.__mro__) if base is not VertexProgram]
    return {name: hint for base in own for name, hint in inspect.get_annotations(base, eval_str=True).items()}
