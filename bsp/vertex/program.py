"""What a user writes: a vertex program and its declarations."""

import dataclasses
import enum
import functools
import inspect
from collections.abc import Mapping
from types import FunctionType, MethodType
from typing import Any, ClassVar

import numpy as np

from bsp.errors import ProgramError
from bsp.vertex.combiners import Combiner, First, Max, Messages, Min
from bsp.vertex.fields import Field
from bsp.vertex.master import Master
from bsp.vertex.values import ArrayType, ValueType
from bsp.vertex.vertex import Vertex


class Halting(enum.Enum):
    """The rule by which votes end a run."""

    CLASSIC = "classic"
    """A vertex that votes sleeps until a message wakes it. The run ends when all sleep and nothing is in flight."""
    UNANIMOUS = "unanimous"
    """Every vertex runs in every superstep. The run ends with the first one in which all vote."""


class State:
    """Declares each vertex's fields: `State(rank=1.0, parent=VertexId, position=np.zeros(3))`.

    Args:
        fields: Each one's initial value, or its type. An array gives every vertex an array of that shape.
    """

    def __init__(self, **fields: Any) -> None:
        self.fields = {name: Field.of(name, declared) for name, declared in fields.items()}


class Shared(State):
    """Declares values that the master step sets and every vertex reads: `Shared(phase=0)`.

    Args:
        fields: As for `State`.
    """


class Rows:
    """Declares the columns of the rows that vertices put out by `emit`: `Rows(other=VertexId, score=float)`.

    Args:
        columns: Each one's type, which is a number, a bool or `VertexId`; or, if the program is interpreted, `object`.
    """

    def __init__(self, **columns: Any) -> None:
        if "id" in columns:
            raise ProgramError(
                "an emitted column cannot be called 'id', which is that of the vertex that emits the row"
            )
        self.fields = {}
        for name, declared in columns.items():
            kind = ValueType.of(declared)
            if kind.fields or isinstance(kind, ArrayType):
                raise ProgramError(f"the emitted column {name!r} cannot be a record or an array: declare each item")
            self.fields[name] = Field(kind, kind.zero)


class Aggregators:
    """Declares values that vertices contribute to, and read in the next superstep: `Aggregators(total=Sum(float))`.

    Args:
        combiners: How each one's contributions are combined.
    """

    def __init__(self, **combiners: Combiner) -> None:
        for name, combiner in combiners.items():
            if not isinstance(combiner, Combiner):
                raise ProgramError(f"the aggregator {name!r} must be a combiner, such as bsp.Sum(float)")
            if isinstance(combiner, First):
                raise ProgramError(f"the aggregator {name!r} cannot be bsp.First, which is for messages only")
        self.combiners = combiners
        self.fields = {name: Field(combiner.type, combiner.empty) for name, combiner in combiners.items()}


class VertexProgram:
    """The base of a vertex program. Subclass it as a dataclass, whose fields are the parameters, and define `compute`.

    In place of `compute` and `master` it may define `plan(self, m)`, a generator that gets a `Master`. Each
    `yield self.step` runs one superstep with that method, which takes `(self, v)` or `(self, v, incoming)`. The run
    ends when the plan returns, or at the `yield` after `m.halt()`.

    A *type* in its declarations is `float`, `int`, `bool`, `VertexId`, a NumPy number, a `NamedTuple` of those, an
    array as an example of its shape and dtype, or, if it runs interpreted, `object`.

    Example:
        >>> class InDegree(bsp.VertexProgram):
        ...     state = bsp.State(count=0)
        ...     message = bsp.Sum(int)
        ...
        ...     def compute(self, v, incoming):
        ...         if v.superstep == 0:
        ...             v.send_to_neighbors(1)
        ...         v.state.count = incoming
        ...         v.vote_to_halt()
        >>> graph.run(InDegree()).to_dict()
        {'a': 1, 'b': 1, 'c': 2, 'd': 0}
    """

    state: ClassVar[State] = State()
    """Each vertex's fields."""
    edge_state: ClassVar[State]
    """Each out-edge's fields, if any, as `v.out_edges.NAME[i]`. They come back as the result's `edges`."""
    message: ClassVar[Messages] = Messages(float)
    """The type of a message, in a combiner such as `Sum(float)`, or in `Messages` for none."""
    aggregators: ClassVar[Aggregators] = Aggregators()
    """Values combined over all vertices."""
    shared: ClassVar[Shared] = Shared()
    """Values that the master step sets."""
    emits: ClassVar[Rows]
    """The columns of the rows that vertices `emit`, if any. They come back as the result's `emitted`."""
    halting: ClassVar[Halting] = Halting.CLASSIC
    """When the run ends."""
    ordered: ClassVar[bool]
    """If true, the best messages are delivered first. Declare it, with a `Min` or `Max` combiner, if the answer does
    not depend on when messages arrive, and one that is no better than an earlier one changes nothing."""

    def compute(self, v: Vertex, incoming: Any) -> None:
        """Do one vertex's work in one superstep.

        Args:
            v: The vertex.
            incoming: Its combined message; or without a combiner, the sequence of its messages.
        """
        raise NotImplementedError

    def along_edge(self, message: Any, weight: float) -> Any:
        """Change a message to neighbours as it crosses one edge. This does not apply to `send`.

        Define it with a third parameter, `edge`, to read the edge's columns and state as attributes of that.

        Args:
            message: What the vertex sent.
            weight: The edge's weight.

        Returns:
            What arrives. By default, the message itself.
        """
        return message

    def master(self, m: Master) -> None:
        """Steer the run after each superstep. This runs on the driver, as plain Python.

        Args:
            m: The state of the run.
        """

    def output(self, state: Any) -> Mapping[str, np.ndarray]:
        """Make the result's columns from one partition's final state.

        Args:
            state: The fields as attributes, each an array of shape `(vertices, ...)`.

        Returns:
            Arrays with the same number of rows, by name. Masked entries become empty cells. By default, all fields.
        """
        return vars(state)


_NO_STATE = State()


def overrides(program: VertexProgram, method: str) -> bool:
    return getattr(type(program), method) is not getattr(VertexProgram, method)


def declared(program: VertexProgram, name: str, default: Any) -> Any:
    """A declaration that the base class gives no value, so that a program may have a parameter of that name."""
    if (value := getattr(type(program), name, default)) is default:
        return default
    is_parameter = dataclasses.is_dataclass(program) and any(each.name == name for each in dataclasses.fields(program))
    return default if is_parameter or inspect.isroutine(value) or inspect.isdatadescriptor(value) else value


def is_ordered(program: VertexProgram) -> bool:
    return declared(program, "ordered", False) is True


def cannot_finish(program: VertexProgram) -> str | None:
    """Why its vertices may not call `finish`, if they may not."""
    if is_ordered(program):
        return "v.finish() cannot be used in ordered work, where a better message may yet come"
    if program.halting is Halting.UNANIMOUS:
        return "v.finish() cannot be used with unanimous halting, where every vertex runs in every superstep"
    return None


def cannot_read(program: VertexProgram) -> str | None:
    return "v.read cannot be used in ordered work, which has no barriers to read at" if is_ordered(program) else None


def cannot_emit(program: VertexProgram) -> str | None:
    if emitted_fields(program) is None:
        return "v.emit needs a declaration of its columns, such as emits = bsp.Rows(score=float)"
    return (
        "v.emit cannot be used in ordered work, where a vertex may run any number of times"
        if is_ordered(program)
        else None
    )


def has_plan(program: VertexProgram) -> bool:
    return not overrides(program, "compute") and callable(getattr(program, "plan", None))


def emitted_fields(program: VertexProgram) -> dict[str, Field] | None:
    rows = getattr(type(program), "emits", None)
    return rows.fields if isinstance(rows, Rows) else None


def edge_fields(program: VertexProgram) -> dict[str, Field]:
    return declared(program, "edge_state", _NO_STATE).fields


def takes_edge(program: VertexProgram) -> bool:
    """Whether `along_edge` needs a third argument."""
    return not binds(program.along_edge, 2) and binds(program.along_edge, 3)


def binds(method: Any, count: int) -> bool:
    """Whether it can be called with so many arguments."""
    if isinstance(method, MethodType) and isinstance(method.__func__, FunctionType):
        return _function_binds(method.__func__, count + 1)
    return _signature_binds(method, count)


def _signature_binds(method: Any, count: int) -> bool:
    try:
        inspect.signature(method).bind(*range(count))
    except TypeError:
        return False
    return True


_function_binds = functools.lru_cache(maxsize=256)(_signature_binds)
"""Reading the signatures would take a good part of a small run."""
_METHODS = {
    name: list(inspect.signature(getattr(VertexProgram, name)).parameters)
    for name in ("compute", "along_edge", "master", "output")
}


def validate(program: Any) -> None:
    """Refuse a malformed program before any peer starts on it."""
    if isinstance(program, type) and issubclass(program, VertexProgram):
        raise ProgramError(f"run an instance of the program: {program.__name__}()")
    if not isinstance(program, VertexProgram):
        raise ProgramError(f"a vertex program must subclass bsp.VertexProgram, which {type(program).__name__} does not")
    name = type(program).__name__
    if has_plan(program):
        _validate_plan(program)
    elif not overrides(program, "compute"):
        raise ProgramError(f"{name} defines no compute(self, v, incoming), and no plan(self, m)")
    for method, expected in _METHODS.items():
        if not binds(getattr(program, method), len(expected) - 1) and not (
            method == "along_edge" and takes_edge(program)
        ):
            raise ProgramError(f"{name} must define {method}({', '.join(expected)})")
        code = getattr(getattr(program, method), "__code__", None)
        if code and code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            reason = f"{name}.{method} has `yield` or is `async`, so calling it would run none of its code"
            raise ProgramError(reason, (code.co_filename, code.co_firstlineno))
    for attribute, kind, example in (
        ("state", State, "bsp.State(rank=1.0)"),
        ("message", Messages, "bsp.Sum(float) or bsp.Messages(float)"),
        ("aggregators", Aggregators, "bsp.Aggregators(total=bsp.Sum(float))"),
        ("shared", Shared, "bsp.Shared(phase=0)"),
        ("halting", Halting, "bsp.Halting.UNANIMOUS"),
    ):
        if not isinstance(getattr(program, attribute), kind):
            raise ProgramError(f"{name}.{attribute} must be declared like {example}")
    if not isinstance(declared(program, "edge_state", _NO_STATE), State):
        raise ProgramError(f"{name}.edge_state must be declared like bsp.State(flow=0.0)")
    if is_ordered(program) and (
        not isinstance(program.message, Min | Max) or isinstance(program.message.type, ArrayType)
    ):
        raise ProgramError(f"{name} is ordered, so its message must be bsp.Min or bsp.Max of a number or a record")
    if is_ordered(program) and program.halting is not Halting.CLASSIC:
        raise ProgramError(f"{name} is ordered, so it must halt by the classic rule")


def _validate_plan(program: Any) -> None:
    name, code = type(program).__name__, getattr(program.plan, "__code__", None)
    place = code and (code.co_filename, code.co_firstlineno)
    if not (inspect.ismethod(program.plan) and inspect.isgeneratorfunction(program.plan) and binds(program.plan, 1)):
        raise ProgramError(f"{name} must define plan(self, m) as a generator that yields its steps", place)
    if overrides(program, "master"):
        raise ProgramError(f"{name} has both a plan and a master: do the master's work in the plan", place)
