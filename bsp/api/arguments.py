"""Checks a call's arguments against the function's annotations, so that a wrong type is refused by name."""

import enum
import functools
import inspect
import numbers
import os
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from bsp.errors import InputError
from bsp.graph.numbers import VertexId

Function = TypeVar("Function", bound=Callable[..., Any])

_NOUNS: dict[Any, str] = {
    int: "an integer", float: "a number", bool: "True or False", str: "text", types.NoneType: "None",
    Path: "a path", os.PathLike: "a path", Mapping: "a dict", Callable: "a function",
}  # fmt: skip
_SEVERAL = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD


def checked_arguments(function: Function) -> Function:
    parameters = inspect.signature(function).parameters.values()
    annotations = {each.name: each.annotation for each in parameters if each.kind not in _SEVERAL}
    positional = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]

    @functools.wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        for name, value in (*zip(positional, arguments, strict=False), *keywords.items()):
            if name in annotations and not _fits(value, annotations[name]):
                raise InputError(f"{name} must be {_noun(annotations[name])}, not {value!r:.60}")
        return function(*arguments, **keywords)

    return typing.cast(Function, checked)


def _fits(value: Any, annotation: Any) -> bool:
    if type(value) is annotation or annotation is Any:
        return True
    kind, options = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if annotation == VertexId:
        return isinstance(value, str | numbers.Integral)
    if kind in (typing.Union, types.UnionType):
        return any(_fits(value, option) for option in options)
    if kind is typing.Literal:
        return isinstance(value, str | int | enum.Enum | None) and value in options
    if kind is inspect.Parameter.empty or not isinstance(kind, type):
        return True
    if kind in (int, float, bool):  # NumPy's numbers will do, and 0 or 1 for a truth
        is_truth = kind is bool and type(value).__name__ in ("bool", "bool_")
        return is_truth or isinstance(value, numbers.Real if kind is float else numbers.Integral)
    if kind is Path:
        return isinstance(value, str | os.PathLike)
    if issubclass(kind, Mapping):
        return isinstance(value, Mapping) and (not options or all(_fits(item, options[1]) for item in value.values()))
    if issubclass(kind, Iterable) and options:
        return isinstance(value, Iterable) and not isinstance(value, str)
    return isinstance(value, kind)


def _noun(annotation: Any) -> str:
    kind, options = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if annotation == VertexId:
        return "a vertex id (an integer or text)"
    if kind in (typing.Union, types.UnionType):
        return " or ".join(map(_noun, options))
    if kind is typing.Literal:
        return " or ".join(map(repr, options))
    if kind is Mapping and options and options[1] is float:
        return "a dict of numbers"
    return _NOUNS.get(kind) or ("a list" if options else f"a {kind.__name__}")
