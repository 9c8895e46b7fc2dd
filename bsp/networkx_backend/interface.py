"""The module that NetworkX loads as the backend: the functions under their NetworkX names, and its protocol's hooks.

NetworkX asks about many calls that then do not run here, so NumPy, Arrow and Numba are imported only when one does.
"""

import importlib
import re
from collections.abc import Callable
from typing import Any

import networkx as nx

from bsp.networkx_backend import FUNCTIONS
from bsp.networkx_backend.costs import why_slower
from bsp.networkx_backend.differences import KNOWN_DIFFERENCES

OLDEST_NETWORKX = [3, 5]
"""Earlier releases scale sampled betweenness differently, and return other types."""


_HOMES = {name: f"{__package__}.{file}" for file, functions in FUNCTIONS.items() for name in functions}


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in _HOMES:
        raise AttributeError(f"bsp does not offer {name!r} to NetworkX")
    return lambda *args, **kwargs: getattr(importlib.import_module(_HOMES[name]), name)(*args, **kwargs)


def convert_from_nx(graph: nx.Graph, **_: Any) -> Any:
    """The options name the attributes to keep. Each function reads those that it needs from the original."""
    from bsp.networkx_backend.conversion import Converted

    return Converted(graph)


def convert_to_nx(result: Any, **_: Any) -> Any:
    return result.original if getattr(result, "__networkx_backend__", None) == "bsp" else result


def can_run(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool | str:
    """True, or the reason why not. What depends on the arguments is left to each function."""
    is_recent = list(map(int, re.findall(r"\d+", nx.__version__)[:2])) >= OLDEST_NETWORKX
    return is_recent or f"bsp follows the conventions of NetworkX {'.'.join(map(str, OLDEST_NETWORKX))} and later"


def should_run(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool | str:
    """True, or the reason why not. NetworkX asks only when it chooses the backend itself."""
    return why_slower(name, args, kwargs) or True


def on_start_tests(items: list[Any]) -> None:
    """Called by NetworkX's test suite, with the tests that it has collected."""
    import pytest

    for item in items:
        if reason := KNOWN_DIFFERENCES.get(f"{item.path.name}::{item.name}"):
            item.add_marker(pytest.mark.xfail(reason=reason))
