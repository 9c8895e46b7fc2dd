"""Finds algorithms by name: ours in the `bsp.algorithms` package, and a user's as `module:name`."""

import dataclasses
import difflib
import importlib
import inspect
import os
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import bsp
from bsp import algorithms
from bsp.errors import InputError


class Algorithm(NamedTuple):
    function: Callable[..., Any]
    """Takes a graph and keyword arguments."""
    parameters: list[inspect.Parameter]
    help: str
    reads_weights: bool | None = False
    """As `bsp.read` takes `weighted`. A parameter of that name overrides it."""

    def default_of(self, name: str) -> Any:
        return next(parameter.default for parameter in self.parameters if parameter.name == name)


def names() -> list[str]:
    modules = [module.name for module in pkgutil.iter_modules(algorithms.__path__) if not module.ispkg]
    return [*(name.replace("_", "-") for name in modules if not name.startswith("_")), "info"]


def find(name: str) -> Algorithm:
    if ":" in name:
        return _describe(_import(*name.rsplit(":", 1)), own=False)
    if name == "info":
        return _describe(_import("bsp.cli.info", "info"), own=True)._replace(reads_weights=False)
    if name not in names():
        close = difflib.get_close_matches(name, names(), 1)
        choices = f"did you mean {close[0]}?" if close else f"there are {', '.join(names())}, and my_module:MyProgram"
        raise InputError(f"there is no algorithm {name!r}; {choices}")
    name = name.replace("-", "_")
    return _describe(getattr(importlib.import_module(f"bsp.algorithms.{name}"), name), own=True)


def _import(module_name: str, attribute: str) -> Any:
    folder = Path.cwd()
    if module_name.endswith(".py"):
        folder, module_name = Path(module_name).absolute().parent, Path(module_name).stem
    if os.fspath(folder) not in sys.path:
        sys.path.insert(0, os.fspath(folder))
    try:
        module = importlib.import_module(module_name or "?")
    except ModuleNotFoundError as error:
        if not f"{module_name or '?'}.".startswith(f"{error.name}."):
            raise
        raise InputError(f"there is no module {module_name!r} in {folder} or among the installed packages") from None
    if not hasattr(module, attribute):
        raise InputError(f"{module.__file__} defines no {attribute!r}")
    return getattr(module, attribute)


def _describe(target: Any, own: bool) -> Algorithm:
    if inspect.isfunction(target):
        parameters = list(inspect.signature(target, eval_str=True).parameters.values())[1:]
        return Algorithm(target, parameters, inspect.getdoc(target) or "", False if own else None)
    if not (isinstance(target, type) and issubclass(target, bsp.VertexProgram)):
        raise InputError(f"{target!r} is neither a bsp.VertexProgram nor a function of a graph")
    from bsp.vertex.compiled.specialisation import needs_weights

    parameters = list(inspect.signature(target, eval_str=True).parameters.values())
    if dataclasses.is_dataclass(target):  # a default factory's placeholder is no value
        made = {f.name: f.default_factory() for f in dataclasses.fields(target) if callable(f.default_factory)}
        parameters = [p.replace(default=made[p.name]) if p.name in made else p for p in parameters]
    has_start = any(parameter.name == "start" for parameter in parameters)
    if not has_start:
        parameters.append(inspect.Parameter("start", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Path))

    def run(graph: bsp.Graph, **fields: Any) -> bsp.Result:
        start = None if has_start else fields.pop("start")
        paths = {p.name for p in parameters if p.annotation in (Path, Path | None) and fields.get(p.name)}
        program = target(**{name: Path(value) if name in paths else value for name, value in fields.items()})
        return graph.run(program, start=_starting_columns(program, graph.join(start) if start else graph.vertices))

    summary = target.__doc__ if target.__doc__ and not target.__doc__.startswith(f"{target.__name__}(") else ""
    summary = inspect.cleandoc(summary or f"Run the vertex program {target.__name__}.")
    start_help = "\n\nArgs:\n    start: An earlier result, whose columns start the state fields of the same names."
    return Algorithm(run, parameters, summary + start_help, None if needs_weights(target) else False)


def _starting_columns(program: bsp.VertexProgram, given: bsp.Result) -> dict[str, bsp.Column]:
    """Columns start the state fields of their names. A lone column without a name starts the first field."""
    fields = list(program.state.fields)
    if given.columns[1:] == ["value"] and fields and "value" not in fields:
        return {fields[0]: given["value"]}
    return {name: given[name] for name in fields if name in given}
