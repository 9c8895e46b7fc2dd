"""Which arguments the backend serves.

A release of NetworkX may add a parameter whose default changes the answer, as Leiden's `metric` did. So a call is
declined if it has any argument that is neither a parameter of our function nor at the value that is listed here.
"""

import inspect
from collections.abc import Callable
from typing import Any

import networkx as nx

ONLY_AT: dict[str, dict[str, object]] = {
    "average_clustering": {"weight": None},
    "closeness_centrality": {"sp": None},
    "clustering": {"weight": None},
    "leiden_communities": {"max_level": None, "metric": "modularity", "theta": 0.01},
    "louvain_communities": {"max_level": None, "threshold": 1e-7},
}
"""For each function, NetworkX's parameters that ours does not take, and the one value of each that it serves."""


def by_name(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """All the arguments of a call, with the names and the defaults of the NetworkX that is installed."""
    function = getattr(nx, name, None) or getattr(nx.community, name)
    call = inspect.signature(function).bind_partial(*args, **kwargs)
    call.apply_defaults()
    arguments = dict(call.arguments)
    del arguments["backend"]
    further = arguments.pop("backend_kwargs")
    return arguments | further


def served(name: str, function: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments that our `function` takes. Raises NotImplementedError if another one asks for something else."""
    parameters = inspect.signature(function).parameters
    only_at = ONLY_AT.get(name, {})
    for keyword, value in arguments.items():
        if keyword in parameters:
            continue
        if keyword not in only_at:
            raise NotImplementedError(f"bsp does not know the argument {keyword!r} of {name}")
        if not _is_at(value, only_at[keyword]):
            raise NotImplementedError(f"bsp runs {name} only with {keyword}={only_at[keyword]!r}")
    return {keyword: value for keyword, value in arguments.items() if keyword in parameters}


def _is_at(value: object, wanted: object) -> bool:
    # An array would be compared cell by cell.
    return isinstance(value, type(wanted)) and value == wanted
