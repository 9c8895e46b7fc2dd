"""What a program reads of other vertices, by its code. Only that is copied at a barrier, or to other hosts.

What `v.read` returns is followed through attributes and local variables. If it goes anywhere else, such as to a
function, it may be asked for any name that the program mentions.
"""

import dis
import functools
from collections.abc import Collection, Iterable, Sequence
from types import CodeType, FunctionType
from typing import NamedTuple

from bsp.jit.dependencies import names_in, nested_code

EDGE_NAMES = frozenset({"out_degree", "out_neighbors", "out_weights"})
Path = tuple[str, ...]
"""Attributes that are loaded one after another, such as `state` and `rank`."""


class Reads(NamedTuple):
    fields: tuple[str, ...]
    """The fields of the state that are read of other vertices."""
    edges: frozenset[str]
    """Which of the `EDGE_NAMES`."""


def reads_of(functions: Iterable[FunctionType], fields: Collection[str], mentioned: Collection[str]) -> Reads | None:
    """None if these functions never call `read`."""
    codes = [function.__code__ for function in functions if "read" in names_in(function.__code__)]
    if not (paths := {path for code in codes for part in nested_code(code) for path in _paths_in(part)}):
        return None
    names = {path[0] for path in paths if path} if () not in paths else set(mentioned)
    has_any_field = () in paths or ("state",) in paths
    read = mentioned if has_any_field else {path[1] for path in paths if path[0] == "state"}
    if not has_any_field and set(read) - set(fields):  # a mistake, whose message lists the fields
        read = fields
    return Reads(tuple(name for name in fields if name in read), EDGE_NAMES.intersection(names))


@functools.lru_cache(maxsize=1024)
def assigned_in(code: CodeType) -> frozenset[str]:
    """The names of the attributes that this code assigns."""
    instructions = (instruction for part in nested_code(code) for instruction in dis.get_instructions(part))
    return frozenset(instruction.argval for instruction in instructions if instruction.opname == "STORE_ATTR")


@functools.lru_cache(maxsize=1024)
def _paths_in(code: CodeType) -> frozenset[Path]:
    """What is loaded from each vertex that is read. An empty path stands for one that cannot be followed."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("EXTENDED_ARG", "PRECALL")]
    paths: set[Path] = set()
    for at, step in enumerate(steps):
        if not _loads_attribute(step) or step.argval != "read" or _variables(steps[at - 1])[-1:] == ("self",):
            continue
        call = _call_of(steps, at)
        if call is None:
            paths.add(())
        elif steps[call].opname == "CALL" and not steps[call].arg:  # a file's
            continue
        elif steps[call + 1].opname.startswith("STORE_FAST"):
            paths |= _paths_from_variable(steps, _variables(steps[call + 1])[0])
        else:
            paths.add(_path_after(steps, call))
    return frozenset(paths)


def _call_of(steps: Sequence[dis.Instruction], load: int) -> int | None:
    """The call of the method that is loaded here. It starts at the same place in the source, and no argument can."""
    start = _start_of(steps[load])
    calls = (at for at in range(load, len(steps)) if "CALL" in steps[at].opname and _start_of(steps[at]) == start)
    return next(calls, None) if None not in start else None


def _start_of(step: dis.Instruction) -> tuple[int | None, int | None]:
    return (step.positions.lineno, step.positions.col_offset) if step.positions else (None, None)


def _paths_from_variable(steps: Sequence[dis.Instruction], variable: str) -> set[Path]:
    paths: set[Path] = {("number",)}  # which needs nothing, if the variable is never used
    for at, step in enumerate(steps):
        if "LOAD_FAST" not in step.opname or step.opname == "LOAD_FAST_AND_CLEAR":
            continue
        *earlier, last = _variables(step)
        if variable in earlier and not step.opname.startswith("STORE"):
            paths.add(())
        if last == variable:
            paths.add(_path_after(steps, at))
    return paths


def _path_after(steps: Sequence[dis.Instruction], at: int) -> Path:
    path: list[str] = []
    for step in steps[at + 1 : at + 3]:
        if not _loads_attribute(step):
            break
        path.append(step.argval)
    return tuple(path)


def _loads_attribute(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_ATTR", "LOAD_METHOD")


def _variables(step: dis.Instruction) -> tuple[str, ...]:
    """From Python 3.13, one instruction may load or store two."""
    if "FAST" not in step.opname and "DEREF" not in step.opname:
        return ()
    return step.argval if isinstance(step.argval, tuple) else (step.argval,)
