"""The `algorithm` decorator, which tells the command line what it must know before it loads a graph."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, overload

from bsp.api.arguments import Function, checked_arguments

Prepare = Callable[..., Mapping[str, Any] | None]
ColumnNames = Callable[..., Iterable[str]]


class Declaration(NamedTuple):
    weights: bool | None = None
    prepare: Prepare | None = None
    edge_columns: ColumnNames | None = None

    def prepared(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return {**arguments, **((self.prepare and _called(self.prepare, arguments)) or {})}

    def columns_for(self, arguments: Mapping[str, Any]) -> list[str]:
        return sorted(_called(self.edge_columns, arguments)) if self.edge_columns else []


def _called(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    return function(**{name: arguments[name] for name in _parameter_names(function)})


@functools.lru_cache(maxsize=64)
def _parameter_names(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)


def declaration_of(function: Callable[..., Any]) -> Declaration:
    return getattr(function, "_declaration", Declaration())


@overload
def algorithm(function: Function) -> Function: ...
@overload
def algorithm(
    *, weights: bool | None = None, prepare: Prepare | None = None, edge_columns: ColumnNames | None = None
) -> Callable[[Function], Function]: ...
def algorithm(
    function: Any = None,
    *,
    weights: bool | None = None,
    prepare: Prepare | None = None,
    edge_columns: ColumnNames | None = None,
) -> Any:
    """Mark a function of a graph as an algorithm, so that an argument that does not fit its annotation is refused.

    Its keyword parameters are its options on the command line, with help from the `Args:` of its docstring.

    Args:
        function: Takes a graph, and returns a `Result`, a `Graph` or a single value.
        weights: Whether the command demands weights, or leaves them unread. By default it reads any that there are.
            A parameter called `weighted` overrides this.
        prepare: Checks the arguments that it has parameters for, and may return a dict of replacements. The command
            calls it before it loads the graph, so it may be called twice.
        edge_columns: From the arguments that it has parameters for, names the edge columns that the command reads.

    Returns:
        The checked function; or, without `function`, a decorator.

    Example:
        >>> @bsp.algorithm(weights=False)
        ... def density(graph, *, digits: int = 2):
        ...     return round(graph.num_edges / graph.num_vertices**2, digits)
        >>> density(graph)
        0.25
    """
    if function is None:
        return functools.partial(algorithm, weights=weights, prepare=prepare, edge_columns=edge_columns)
    declaration, signature = Declaration(weights, prepare, edge_columns), inspect.signature(function)

    @checked_arguments
    @functools.wraps(function)
    def run(*arguments: Any, **keywords: Any) -> Any:
        call = signature.bind(*arguments, **keywords)
        call.apply_defaults()
        call.arguments.update(declaration.prepared(call.arguments))
        return function(*call.args, **call.kwargs)

    run._declaration = declaration  # type: ignore[attr-defined]
    return run
