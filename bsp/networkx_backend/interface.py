"""The module that NetworkX loads as the backend: the functions under their NetworkX names, and its protocol's hooks.

NetworkX asks about many calls that then do not run here, so NumPy, Arrow and Numba are imported only when one does.
"""

import contextlib
import functools
import importlib
import random
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import networkx as nx

import bsp
from bsp.networkx_backend import FUNCTIONS, arguments
from bsp.networkx_backend.costs import why_slower
from bsp.networkx_backend.differences import KNOWN_DIFFERENCES

OLDEST_NETWORKX = [3, 5]
"""Earlier releases scale sampled betweenness differently, and return other types."""


_HOMES = {name: f"{__package__}.{file}" for file, functions in FUNCTIONS.items() for name in functions}


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in _HOMES:
        raise AttributeError(f"bsp does not offer {name!r} to NetworkX")
    return functools.partial(_call, name)


def _call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    function = getattr(importlib.import_module(_HOMES[name]), name)
    served = arguments.served(name, function, arguments.by_name(name, args, kwargs))
    try:
        with _rewinding_on_failure(served.get("seed")):
            return function(**served)
    except bsp.InputError as error:
        raise NotImplementedError(f"bsp refuses this graph, in which it numbers the nodes from 0: {error}") from error
    except (bsp.BspError, MemoryError) as error:
        # NetworkX keeps to no budget of memory, so it may well have an answer.
        raise NotImplementedError(f"bsp could not finish: {str(error) or 'out of memory'}") from error


@contextlib.contextmanager
def _rewinding_on_failure(seed: object) -> Iterator[None]:
    """NetworkX runs a declined call with the same generator, and should draw what it would have drawn without bsp."""
    if type(seed) is not random.Random:  # its wrappers of NumPy's generators do not give their state
        yield
        return
    state = seed.getstate()
    try:
        yield
    except Exception:
        seed.setstate(state)
        raise


def convert_from_nx(graph: nx.Graph, **_: Any) -> Any:
    """The options name the attributes to keep. Each function reads those that it needs from the original."""
    from bsp.networkx_backend.conversion import Converted

    return Converted(graph)


def convert_to_nx(result: Any, **_: Any) -> Any:
    return result.original if getattr(result, "__networkx_backend__", None) == "bsp" else result


def can_run(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool | str:
    """True, or the reason why not. NetworkX only logs it, so what depends on the arguments is declined in the call."""
    if sys.platform == "win32":
        return "on Windows, bsp runs only under WSL"
    is_recent = list(map(int, re.findall(r"\d+", nx.__version__)[:2])) >= OLDEST_NETWORKX
    return is_recent or f"bsp follows the conventions of NetworkX {'.'.join(map(str, OLDEST_NETWORKX))} and later"


def should_run(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool | str:
    """True, or the reason why not. NetworkX asks only when it chooses the backend itself."""
    return why_slower(name, arguments.by_name(name, args, kwargs)) or True


def on_start_tests(items: list[Any]) -> None:
    """Called by NetworkX's test suite, with the tests that it has collected."""
    import pytest

    for item in items:
        if reason := KNOWN_DIFFERENCES.get(f"{item.path.name}::{item.name}"):
            item.add_marker(pytest.mark.xfail(reason=reason))
