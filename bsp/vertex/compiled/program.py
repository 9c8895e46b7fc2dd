"""Prepares a user's program for compilation: `self` as a struct, and its message handling as small functions.

The engine's kernels are closures over these, so Numba inlines the user's combiner and `along_edge` into their loops.
"""

import enum
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from bsp.errors import ProgramError
from bsp.graph.arrays import read_only
from bsp.jit import Struct, kernel
from bsp.jit.dependencies import Dependencies
from bsp.jit.primitives import by_field, convert
from bsp.vertex import parameters
from bsp.vertex.combiners import Combiner, FieldwiseCombiner
from bsp.vertex.program import VertexProgram, is_ordered, overrides

INTERPRET_HINT = "run it interpreted (--interpreted, or interpreted=True)"
OUT, IN = 0, 1
"""The directions in which a vertex sends to its neighbours."""
_IN_EDGE_NAMES = {"in_degree", "in_neighbors", "in_weights", "send_to_in_neighbors", "send_to_all_neighbors"}
_WEIGHT_NAMES = {"out_weights", "in_weights", "weighted_degree"}


def referenced_names(program: VertexProgram) -> tuple[set[str], dict[str, Any]]:
    """The names that `compute` and `along_edge` can mention, and the program's attributes among them."""
    names = {"compute", "along_edge"}
    attributes: dict[str, Any] = {}
    own = set(dir(program)) - (set(dir(VertexProgram)) - names)
    while unvisited := sorted(names & own - attributes.keys()):
        for name in unvisited:
            attribute = inspect.getattr_static(program, name)
            is_code = isinstance(attribute, FunctionType | property) and name not in getattr(program, "__dict__", ())
            attributes[name] = attribute if is_code else staticmethod(getattr(program, name))
            if is_code or isinstance(getattr(program, name), FunctionType):
                names |= Dependencies(attribute if is_code else getattr(program, name)).names
    return names, attributes


def needs_in_edges(program: VertexProgram) -> bool:
    return bool(referenced_names(program)[0] & _IN_EDGE_NAMES)


def needs_weights(program: type[VertexProgram]) -> bool:
    methods = [getattr(item, "fget", item) for _, item in inspect.getmembers(program)]
    names = Dependencies([method for method in methods if isinstance(method, FunctionType)]).names
    return program.along_edge is not VertexProgram.along_edge or bool(names & _WEIGHT_NAMES)


class CompiledProgram:
    def __init__(self, program: VertexProgram) -> None:
        _refuse_objects(program)
        self.program = program
        self.names, attributes = referenced_names(program)
        code: dict[str, Any] = {}
        values, unavailable = {}, {}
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
                unavailable[name] = (
                    f"self.{name} is a {type(attribute.__func__).__name__}, not a number, text, tuple or array"
                )
        self.parameters = tuple(values.values())
        """The fields that the code reads. They are arguments, so a new value compiles nothing."""
        self.struct = Struct(type(program).__name__, tuple(values), code, unavailable)
        self.compute = code["compute"]
        self.has_edge_function = overrides(program, "along_edge")
        self.combiner = program.message if isinstance(program.message, Combiner) else None
        self.ordered = is_ordered(program)
        methods = {OUT: "send_to_neighbors", IN: "send_to_in_neighbors"}
        self.directions = tuple(d for d, method in methods.items() if {method, "send_to_all_neighbors"} & self.names)
        """Those in which it may send to its neighbours."""
        self.dtype = program.message.type.dtype
        self.empty = empty = program.message.type.exact(program.message.empty)

        edge_function = code["along_edge"]

        def through_edge_function(program: Any, message: Any, weight: float) -> Any:
            return convert(edge_function(program, message, weight), empty, "what along_edge returns")

        self.along_edge: Callable[..., Any] = (
            through_edge_function if self.has_edge_function else lambda program, message, weight: message
        )


def checked_kernel(function: Any) -> Any:
    return kernel(function, checked=True)


def combine_function(combiner: Combiner) -> Callable[[Any, Any], Any]:
    if isinstance(combiner, FieldwiseCombiner):
        name = combiner.operator_name
        return lambda a, b: by_field(name, a, b)
    operation, empty = checked_kernel(combiner.operation), combiner.type.exact(combiner.empty)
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
        **{f"the aggregator {name!r}": field.type for name, field in program.aggregators.fields.items()},
        **{f"the shared value {name!r}": field.type for name, field in program.shared.fields.items()},
    }
    for label, kind in kinds.items():
        if kind.is_object:
            raise ProgramError(
                f"{type(program).__name__} cannot be compiled, as {label} is an object: {INTERPRET_HINT}"
            )
