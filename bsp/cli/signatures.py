"""An algorithm's parameters as command-line options, with help from the `Args:` of its docstring."""

import enum
import inspect
import re
import types
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from bsp.errors import InputError
from bsp.graph.numbers import VertexId


def summary_of(docstring: str) -> str:
    return re.split(r"\n(?:Args|Returns|Example):", docstring)[0].strip()


def options_for(parameters: Sequence[inspect.Parameter], docstring: str) -> list[click.Option]:
    entries = re.findall(
        r"^    (\w+): (.*(?:\n {8}.*)*)", docstring.partition("\nArgs:")[2].partition("\nReturns:")[0], re.MULTILINE
    )
    helps = {name: " ".join(text.split()) for name, text in entries}
    options = []
    for parameter in parameters:
        required = parameter.default is inspect.Parameter.empty
        unannotated = parameter.annotation is inspect.Parameter.empty
        settings = _settings((str if required else type(parameter.default)) if unannotated else parameter.annotation)
        if settings is None:
            if required and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                raise InputError(f"{parameter.name} cannot be given on the command line, and has no default")
            continue
        flag = "--" + parameter.name.replace("_", "-")
        if settings.get("is_flag") and parameter.default is not False:
            flag += f"/--no-{flag[2:]}"
        if not required and settings.get("callback") not in (_weights_by_id, _one_or_several):
            settings |= {"default": parameter.default, "show_default": bool(parameter.default)}
        options.append(click.Option([flag], required=required, help=helps.get(parameter.name), **settings))
    return options


def takes_ids(option: click.Option) -> bool:
    return option.callback is _one_or_several


def _settings(annotation: Any) -> dict[str, Any] | None:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation == VertexId:
        return {"type": str, "metavar": "ID"}
    if origin in (typing.Union, types.UnionType) and VertexId in arguments and Sequence[VertexId] in arguments:
        return {"type": str, "metavar": "ID", "multiple": True, "callback": _one_or_several}
    if origin in (typing.Union, types.UnionType):
        return next(filter(None, map(_settings, arguments)), None)
    if origin is typing.Literal:
        return {"type": click.Choice(arguments)}
    if origin in (Mapping, dict) and arguments == (VertexId, float):
        return {"multiple": True, "metavar": "ID[=WEIGHT]", "callback": _weights_by_id}
    if origin in (Sequence, list, tuple, set) and arguments and (item := _settings(arguments[0])):
        return {
            **item,
            "multiple": True,
            "callback": lambda _, __, given: tuple(given) if origin is tuple else list(given),
        }
    if isinstance(annotation, enum.EnumType):
        return {"type": click.Choice(annotation, case_sensitive=False)}
    plain: dict[Any, dict[str, Any]] = {bool: {"is_flag": True}, Path: {"type": str, "metavar": "PATH"}}
    return {"type": annotation} if annotation in (int, float, str) else plain.get(annotation)


def _one_or_several(context: click.Context, option: click.Parameter, ids: Sequence[str]) -> str | list[str] | None:
    return list(ids) if len(ids) > 1 else next(iter(ids), None)


def _weights_by_id(context: click.Context, option: click.Parameter, entries: Sequence[str]) -> dict[str, float] | None:
    weights: dict[str, float] = {}
    for entry in entries:
        vertex, _, spelled = entry.rpartition("=")
        try:
            weight = float(spelled if vertex else "no weight")
        except ValueError:
            vertex, weight = entry, 1.0
        if vertex in weights:
            raise click.BadParameter(f"{vertex!r} is named twice")
        weights[vertex] = weight
    return weights or None
