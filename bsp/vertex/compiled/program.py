"""Prepares a user's program for compilation: `self` as a struct, and its message handling as small functions.

The engine's kernels are closures over these, so Numba inlines the user's combiner and `along_edge` into their loops.
"""

import enum
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from bsp.errors import ProgramError
from bsp.graph.arrays import read_only
from bsp.jit import Struct, kernel
from bsp.jit.primitives import by_field, convert
from bsp.vertex import parameters
from bsp.vertex.combiners import Combiner, FieldwiseCombiner
from bsp.vertex.compiled.columns import CompiledColumns
from bsp.vertex.program import Halting, VertexProgram, edge_fields, is_ordered, overrides, takes_edge
from bsp.vertex.values import ArrayType
from bsp.vertex.worker import Job

INTERPRET_HINT = "run it with --interpreted"
OUT, IN = 0, 1
"""The directions in which a vertex sends to its neighbours."""
EXTENT = np.dtype([("start", np.int64), ("length", np.int64), ("edge", np.int64)])
"""Stands for an array in lists of messages: where its items are, and `2 * edge + direction` if it is crossing one."""


class CompiledProgram:
    def __init__(self, job: Job) -> None:
        self.program = program = job.program
        _refuse_objects(program)
        self.usage, self.names, attributes = job.usage, job.usage.names, job.usage.attributes
        code: dict[str, Any] = {}
        values, uncompilable = {}, {}
        for name, attribute in attributes.items():
            if isinstance(attribute, property):
                code[name] = property(checked_kernel(attribute.fget))
            elif isinstance(attribute, FunctionType):
                code[name] = checked_kernel(attribute)
            elif isinstance(value := attribute.__func__, FunctionType):
                code[name] = _ignoring_self(checked_kernel(value))
            elif value is None and (example := parameters.optional_number(program, name)) is not None:
                code[name] = property(_absent(example))
            elif _is_passable(value := as_argument(value)):
                values[name] = value
            else:
                uncompilable[name] = (
                    f"self.{name} is a {type(attribute.__func__).__name__}, not a number, text, tuple or array"
                )
        self.parameters = tuple(values.values())
        """The fields that the code reads. They are arguments, so a new value compiles nothing."""
        is_mutable = not getattr(getattr(program, "__dataclass_params__", None), "frozen", False)
        self.struct = Struct(type(program).__name__, tuple(values), code, {}, uncompilable, is_mutable)
        self.compute = code["compute"]
        self.has_edge_function = overrides(program, "along_edge")
        self.combiner = program.message if isinstance(program.message, Combiner) else None
        self.ordered = is_ordered(program) and not job.usage.changes_graph
        methods = {OUT: "send_to_neighbors", IN: "send_to_in_neighbors"}
        self.directions = tuple(d for d, method in methods.items() if {method, "send_to_all_neighbors"} & self.names)
        """Those in which it may send to its neighbours."""
        self.columns = CompiledColumns(job)
        if self.columns.reads_state and IN in self.directions:
            raise ProgramError("along_edge reads edge_state, which in-edges do not have: send along out-edges only")

        kind = program.message.type
        self.array = kind if isinstance(kind, ArrayType) else None
        """The type of the messages, if they are arrays."""
        self.mostly_pulls = program.halting is Halting.UNANIMOUS and not job.usage.changes_graph
        """Whether its broadcasts are likely to be dense in every superstep, so that the rows could be given up."""
        self.empty = (0, 0, 0) if self.array else kind.exact(program.message.empty)
        self.listed_dtype = EXTENT if self.array else kind.dtype
        """Of a message in the outbox, whose type in compiled code is that of `empty`."""
        self.blank = np.array(self.empty, self.listed_dtype)
        """What an inbox or a slot holds without a message. A combined array is one opaque value."""
        if self.array and self.combiner:
            self.blank = np.frombuffer(data := program.message.empty.tobytes(), f"V{len(data)}").reshape(())
        self.dtype = self.blank.dtype

        self.edge_function = _edge_function(code["along_edge"], self.columns.of_edge if takes_edge(program) else None)
        """`(program, message, weight, columns, edge)`, where `columns` are the `EdgeValues` that `edge` indexes."""
        self.along_edge = _converted(self.edge_function, self.empty) if self.has_edge_function else _unchanged
        """The same for numbers and records, as a value of the message type."""


def _edge_function(function: Any, edge_at: Any) -> Callable[..., Any]:
    if edge_at:
        return lambda program, message, weight, columns, edge: function(
            program, message, weight, edge_at((columns, edge))
        )
    return lambda program, message, weight, columns, edge: function(program, message, weight)


def _converted(function: Any, empty: Any) -> Callable[..., Any]:
    def along_edge(program: Any, message: Any, weight: float, columns: Any, edge: int) -> Any:
        return convert(function(program, message, weight, columns, edge), empty, "what along_edge returns")

    return along_edge


def _unchanged(program: Any, message: Any, weight: float, columns: Any, edge: int) -> Any:
    return message


def checked_kernel(function: Any) -> Any:
    return kernel(function, checked=True)


def combine_function(combiner: Combiner) -> Callable[[Any, Any], Any]:
    """For two numbers or records; or for two items, if a built-in combiner has arrays."""
    if isinstance(combiner, FieldwiseCombiner):
        name = combiner.operator_name
        return lambda a, b: by_field(name, a, b)
    kind = combiner.type.item if isinstance(combiner.type, ArrayType) else combiner.type
    operation, empty = checked_kernel(combiner.operation), kind.exact(kind.zero)
    return lambda a, b: convert(operation(a, b), empty, "the combiner's result")


def folding(combiner: Combiner) -> Callable[[Any, Any, int, Any], None]:
    """A function that combines a message into `values[at]`. An entry that is not `present` holds `empty`."""
    combine, neutral = combine_function(combiner), combiner.empty_is_neutral

    def fold(values: Any, present: Any, at: int, message: Any) -> None:
        values[at] = combine(values[at], message) if neutral or present[at] else message
        present[at] = True

    return fold


def weight_at(weights: Any, edge: int) -> float:
    if weights is None:
        return 1.0
    return weights[edge]


def as_argument(value: Any) -> Any:
    """Lists as arrays, and arrays read-only: every vertex shares them."""
    return read_only(np.asarray(value, order="C")) if isinstance(value, list | np.ndarray) else value


def _is_passable(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_passable, value))
    if isinstance(value, np.ndarray):
        return not value.dtype.hasobject
    return isinstance(value, None | int | float | complex | str | np.generic | enum.Enum)


def _absent(example: Any) -> Any:
    """None, typed as an optional number, so that code under `if self.field is not None` still compiles."""
    return lambda self: None if _always() else example


def _always() -> bool:
    return True


def _ignoring_self(function: Any) -> Any:
    return lambda self, *arguments: function(*arguments)


def _refuse_objects(program: VertexProgram) -> None:
    kinds = {
        "the message": program.message.type,
        **{f"the state field {name!r}": field.type for name, field in program.state.fields.items()},
        **{f"the edge state {name!r}": field.type for name, field in edge_fields(program).items()},
        **{f"the aggregator {name!r}": field.type for name, field in program.aggregators.fields.items()},
        **{f"the shared value {name!r}": field.type for name, field in program.shared.fields.items()},
    }
    for label, kind in kinds.items():
        if kind.is_object:
            raise ProgramError(
                f"{type(program).__name__} cannot be compiled, as {label} is an object: ", advice=INTERPRET_HINT
            )
