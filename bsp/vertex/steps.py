"""The methods that a program's vertices run: its `compute`, or the steps that its `plan` yields."""

import copy
import dis
import functools
import inspect
import sys
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import NamedTuple, TypeVar

from bsp.errors import ProgramError
from bsp.jit.dependencies import Dependencies, nested_code
from bsp.vertex.combiners import Messages
from bsp.vertex.program import VertexProgram, binds, has_plan

Method = TypeVar("Method", bound=FunctionType)
COMPUTE = "compute"


class StepMethod(NamedTuple):
    takes_incoming: bool
    sends: Messages


def sends(declaration: Messages) -> Callable[[Method], Method]:
    """Declare what a step of a plan sends, which is the next step's `incoming`. By default it is the class's `message`.

    Args:
        declaration: As for `message`, such as `bsp.Sum(int)`.

    Returns:
        A decorator for the step.

    Example:
        >>> class InDegree(bsp.VertexProgram):
        ...     state = bsp.State(count=0)
        ...
        ...     @bsp.sends(bsp.Sum(int))
        ...     def call(self, v):
        ...         v.send_to_neighbors(1)
        ...
        ...     def count(self, v, incoming):
        ...         v.state.count = incoming
        ...
        ...     def plan(self, m):
        ...         yield self.call
        ...         yield self.count
        >>> graph.run(InDegree(), interpreted=True).to_dict()
        {'a': 1, 'b': 1, 'c': 2, 'd': 0}
    """
    if not isinstance(declaration, Messages):
        raise ProgramError("declare what a step sends like @bsp.sends(bsp.Sum(float)), or with bsp.Messages(float)")

    def declared(step: Method) -> Method:
        if not isinstance(step, FunctionType):
            raise ProgramError(f"@bsp.sends is for a plain method, and not a {type(step).__name__}", declaration.place)
        # A copy, since another class may have the same function with another declaration.
        own = FunctionType(step.__code__, step.__globals__, step.__name__, step.__defaults__, step.__closure__)
        own.__qualname__, own.__doc__, own.__kwdefaults__ = (
            step.__qualname__,
            step.__doc__,
            copy.copy(step.__kwdefaults__),
        )
        own.sends = declaration  # type: ignore[attr-defined]
        return own  # type: ignore[return-value]

    return declared


def steps_of(program: VertexProgram) -> dict[str, StepMethod]:
    """By name. A plan's steps are the methods that it mentions without calling them."""
    if not has_plan(program):
        if declaration := getattr(program.compute, "sends", None):
            raise ProgramError("@bsp.sends is for the steps of a plan: compute sends `message`", declaration.place)
        return {COMPUTE: StepMethod(True, program.message)}
    own = sorted(set(dir(type(program))) - set(dir(VertexProgram)))
    methods = {name: item for name in own if isinstance(item := inspect.getattr_static(program, name), FunctionType)}
    called, mentioned = _names_in_plan(type(program), methods)
    if "getattr" in mentioned:
        mentioned |= methods.keys() - called
    return {
        name: StepMethod(binds(getattr(program, name), 2), getattr(method, "sends", program.message))
        for name, method in methods.items()
        if name in mentioned
        and not inspect.isgeneratorfunction(method)
        and (binds(getattr(program, name), 1) or binds(getattr(program, name), 2))
    }


def incoming_of(program: VertexProgram, step: StepMethod, previous: StepMethod | None) -> Messages:
    """What a step gets. The first gets an empty one of the class's `message`; or without that, of what it sends."""
    if previous:
        return previous.sends
    return step.sends if program.message is VertexProgram.message else program.message


def _names_in_plan(kind: type, methods: dict[str, FunctionType]) -> tuple[set[str], set[str]]:
    """The methods that the plan calls, directly or not, and the other names that all that code loads."""
    called, mentioned, visited = {"plan"}, set[str](), set[str]()
    while unvisited := (called & methods.keys()) - visited:
        visited |= unvisited
        overridden = [vars(base).get(name) for base in kind.__mro__ for name in unvisited]  # which `super()` may call
        for function in Dependencies([each for each in overridden if isinstance(each, FunctionType)]).functions:
            own_calls, own_loads = _loaded_names(function.__code__)
            called, mentioned = called | own_calls, mentioned | own_loads
            called |= {name for name in own_loads if inspect.isgeneratorfunction(methods.get(name))}
    return called, mentioned


@functools.lru_cache(maxsize=1024)
def _loaded_names(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The attributes that are called at once, and the other attributes and globals."""
    calls, others = set(), set()
    for load in (instruction for part in nested_code(code) for instruction in dis.get_instructions(part)):
        is_flagged = sys.version_info >= (3, 12) and load.opname == "LOAD_ATTR" and (load.arg or 0) & 1
        if is_flagged or load.opname in ("LOAD_METHOD", "LOAD_SUPER_ATTR"):
            calls.add(load.argval)
        elif load.opname in ("LOAD_ATTR", "LOAD_GLOBAL"):
            others.add(load.argval)
    return frozenset(calls), frozenset(others)
