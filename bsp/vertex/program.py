"""What a user writes: a vertex program and its declarations."""

import enum
import inspect
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from bsp.errors import ProgramError
from bsp.graph.numbers import VertexId
from bsp.vertex.combiners import Combiner, Messages
from bsp.vertex.values import ValueType

if TYPE_CHECKING:
    from bsp.vertex.interpreted import Vertex
    from bsp.vertex.master import Master


class Halting(enum.Enum):
    CLASSIC = "classic"
    """A vertex that votes sleeps until a message wakes it. The run ends when all sleep and nothing is in flight."""
    UNANIMOUS = "unanimous"
    """Every vertex runs in every superstep. The run ends with the first one in which all vote."""


class Field(NamedTuple):
    type: ValueType
    initial: Any

    @classmethod
    def of(cls, name: str, declared: Any) -> "Field":
        if isinstance(declared, np.ndarray):
            return cls(ValueType.of(declared.dtype.type), declared)
        is_type = isinstance(declared, type) or declared is VertexId
        kind = ValueType.of(declared if is_type else type(declared) if _is_number(declared) else object)
        if kind.fields:
            raise ProgramError(f"{name!r} cannot be a record: declare each of its fields instead")
        return cls(kind, kind.zero if is_type else declared)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.initial.shape if isinstance(self.initial, np.ndarray) else ()


def _is_number(value: Any) -> bool:
    return type(value) in (bool, int, float) or isinstance(value, np.number | np.bool_)


class State:
    """Each vertex's fields, by initial value or by type: `State(rank=1.0, parent=VertexId, position=np.zeros(3))`."""

    def __init__(self, **fields: Any) -> None:
        self.fields = {name: Field.of(name, declared) for name, declared in fields.items()}


class Shared(State):
    """Values that the master step sets and every vertex reads, declared like `State`: `Shared(phase=0)`."""


class Aggregators:
    """Named values that vertices contribute to, and read in the next superstep: `Aggregators(total=Sum(float))`."""

    def __init__(self, **combiners: Combiner) -> None:
        for name, combiner in combiners.items():
            if not isinstance(combiner, Combiner):
                raise ProgramError(f"the aggregator {name!r} must be a combiner, such as bsp.Sum(float)")
        self.combiners = combiners
        self.fields = {name: Field(combiner.type, combiner.empty) for name, combiner in combiners.items()}


class VertexProgram:
    """Subclass this as a dataclass, whose fields are the parameters, and define `compute`."""

    state: ClassVar[State] = State()
    message: ClassVar[Messages] = Messages(float)
    aggregators: ClassVar[Aggregators] = Aggregators()
    shared: ClassVar[Shared] = Shared()
    halting: ClassVar[Halting] = Halting.CLASSIC

    def compute(self, v: "Vertex", incoming: Any) -> None:
        """One vertex's work in one superstep. `incoming` is the combined message, or the sequence of them."""
        raise NotImplementedError

    def along_edge(self, message: Any, weight: float) -> Any:
        """What arrives when `message` is sent to neighbours along an edge of this weight."""
        return message

    def master(self, m: "Master") -> None:
        """Runs on the driver after each superstep, as plain Python."""

    def output(self, state: Any) -> Mapping[str, np.ndarray]:
        """The result's columns, from one partition's final state as arrays. Masked entries are empty cells."""
        return vars(state)


def overrides(program: VertexProgram, method: str) -> bool:
    return getattr(type(program), method) is not getattr(VertexProgram, method)


def validate(program: Any) -> None:
    """Refuse a malformed program before any peer starts on it."""
    if isinstance(program, type) and issubclass(program, VertexProgram):
        raise ProgramError(f"run an instance of the program: {program.__name__}()")
    if not isinstance(program, VertexProgram):
        raise ProgramError(f"a vertex program must subclass bsp.VertexProgram, which {type(program).__name__} does not")
    name = type(program).__name__
    if not overrides(program, "compute"):
        raise ProgramError(f"{name} defines no compute(self, v, incoming)")
    for method in ("compute", "along_edge", "master", "output"):
        expected = list(inspect.signature(getattr(VertexProgram, method)).parameters)
        try:
            inspect.signature(getattr(program, method)).bind(*expected[1:])
        except TypeError:
            raise ProgramError(f"{name} must define {method}({', '.join(expected)})") from None
    for attribute, kind, example in (
        ("state", State, "bsp.State(rank=1.0)"),
        ("message", Messages, "bsp.Sum(float) or bsp.Messages(float)"),
        ("aggregators", Aggregators, "bsp.Aggregators(total=bsp.Sum(float))"),
        ("shared", Shared, "bsp.Shared(phase=0)"),
        ("halting", Halting, "bsp.Halting.UNANIMOUS"),
    ):
        if not isinstance(getattr(program, attribute), kind):
            raise ProgramError(f"{name}.{attribute} must be declared like {example}")
