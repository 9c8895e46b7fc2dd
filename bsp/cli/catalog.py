"""Finds algorithms by name: ours in `bsp.algorithms`, other packages' by entry point, and a user's as `module:name`."""

import dataclasses
import difflib
import importlib
import inspect
import os
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import bsp
from bsp import algorithms
from bsp.api.algorithm import Declaration, declaration_of
from bsp.errors import InputError
from bsp.vertex.usage import needs_weights

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

ENTRY_POINTS = "bsp.algorithms"
FOR_EVERY_VERTEX = [
    "betweenness",
    "cdlp",
    "closeness",
    "degrees",
    "kcore",
    "lcc",
    "leiden",
    "pagerank",
    "scc",
    "triangles",
    "wcc",
]
"""The commands that give a row for each vertex whatever their options, so that their size is known before they run."""


class Algorithm(NamedTuple):
    function: Callable[..., Any]
    """Takes a graph and keyword arguments."""
    parameters: list[inspect.Parameter]
    help: str
    declaration: Declaration
    module: str
    makes_a_graph: bool = False


def names() -> list[str]:
    return list(dict.fromkeys([*_built_in(), *sorted(_entry_points().names)]))


def find(name: str) -> Algorithm:
    if ":" in name:
        return _describe(_import(*name.rsplit(":", 1)))
    if module := _built_in().get(name):
        return _describe(getattr(importlib.import_module(module), name.replace("-", "_")))
    if name not in names():
        close = difflib.get_close_matches(name, names(), 1)
        choices = f"did you mean {close[0]}?" if close else f"there are {', '.join(names())}, and my_module:MyProgram"
        raise InputError(f"there is no algorithm {name!r}; {choices}")
    return _describe(_entry_points()[name].load())


def _built_in() -> dict[str, str]:
    """The module of each command."""
    modules = [module.name for module in pkgutil.iter_modules(algorithms.__path__) if not module.ispkg]
    return {name.replace("_", "-"): f"bsp.algorithms.{name}" for name in modules} | {
        name: f"bsp.cli.{name}" for name in ("info", "save")
    }


def _entry_points() -> "EntryPoints":
    from importlib.metadata import entry_points  # slow to import and to call, so built-in commands do without it

    return entry_points(group=ENTRY_POINTS)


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


def _describe(target: Any) -> Algorithm:
    if inspect.isfunction(target):
        signature, help = inspect.signature(target, eval_str=True), inspect.getdoc(target) or ""
        parameters, makes_a_graph = list(signature.parameters.values())[1:], signature.return_annotation is bsp.Graph
        return Algorithm(target, parameters, help, declaration_of(target), target.__module__, makes_a_graph)
    if not (isinstance(target, type) and issubclass(target, bsp.VertexProgram)):
        raise InputError(f"{target!r} is neither a bsp.VertexProgram nor a function of a graph")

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
        result = graph.run(program, start=_starting_columns(program, graph.join(start) if start else graph.vertices))
        if result.emitted is None:
            return result
        return dataclasses.replace(result.emitted, converged=result.converged, history=result.history)

    summary = target.__doc__ if target.__doc__ and not target.__doc__.startswith(f"{target.__name__}(") else ""
    summary = inspect.cleandoc(summary or f"Run the vertex program {target.__name__}.")
    start_help = "\n\nArgs:\n    start: An earlier result, whose columns start the state fields of the same names."
    declaration = Declaration(weights=None if needs_weights(target) else False)
    return Algorithm(run, parameters, summary + start_help, declaration, target.__module__)


def _starting_columns(program: bsp.VertexProgram, given: bsp.Result) -> dict[str, bsp.Column]:
    """Columns start the state fields of their names. A lone column without a name starts the first field."""
    fields = list(program.state.fields)
    if given.columns[1:] == ["value"] and fields and "value" not in fields:
        return {fields[0]: given["value"]}
    return {name: given[name] for name in fields if name in given}
