"""Prepares a user's program for compilation: its traits, `self` as a struct, and its messages' types.

The engine's routines are closures over these, so Numba inlines the user's code into their loops. Each takes only what
it needs, so that programs with the same message, combiner and `along_edge` share their routines of delivery.
"""

import enum
from collections.abc import Mapping
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import ProgramError
from bsp.graph.arrays import read_only
from bsp.jit import Struct, boxes
from bsp.vertex import parameters
from bsp.vertex.combiners import And, Combiner, First, Max, Messages, Min, Or
from bsp.vertex.compiled.aggregators import ValueLayout
from bsp.vertex.compiled.columns import CompiledColumns
from bsp.vertex.compiled.crossing import crossing
from bsp.vertex.compiled.values import checked_kernel, operations_on
from bsp.vertex.program import (
    Halting,
    VertexProgram,
    cannot_emit,
    cannot_finish,
    cannot_read,
    edge_fields,
    emitted_fields,
    has_plan,
    is_ordered,
    overrides,
)
from bsp.vertex.usage import Usage
from bsp.vertex.values import ArrayType

INTERPRET_HINT = "run it with --interpreted"
OUT, IN = 0, 1
"""The directions in which a vertex sends to its neighbours."""
EXTENT = np.dtype([("start", np.int64), ("length", np.int64), ("list", np.int64)])
"""Stands for an array in lists of messages: where its items are, and in which of `Frame.item_lists`."""
KEPT_ITEMS, ARRIVED_ITEMS = 0, 1
"""The first of those lists: the kept broadcasts, and what came from other hosts or from a checkpoint."""

_EDGE_NAMES = {f"{a}_{b}" for a in ("out", "in") for b in ("neighbors", "weights", "edges")}


class Parameters:
    """Sorts the attributes that some code mentions. Values are arguments, so a new one compiles nothing."""

    def __init__(self, program: VertexProgram, attributes: Mapping[str, Any]) -> None:
        self._code: dict[str, Any] = {}
        self._absent, self._uncompilable, named = {}, {}, {}
        for name, attribute in attributes.items():
            if isinstance(attribute, property | FunctionType) or isinstance(value := attribute.__func__, FunctionType):
                self._code[name] = attribute
            elif value is None and (example := parameters.optional_number(program, name)) is not None:
                self._absent[name] = example
            elif _is_passable(value := _as_argument(value)):
                named[name] = value
            else:
                kind = type(attribute.__func__).__name__
                self._uncompilable[name] = f"self.{name} is a {kind}, not a number, text, tuple or array"
        self._names, self.values = tuple(named), tuple(named.values())
        self.unboxer = boxes.unboxer_for(self.values)

    @property
    def signature(self) -> tuple[Any, ...]:
        """All that `struct` depends on, besides the code."""
        return self._names, self.unboxer.kind, repr(self._absent), *self._uncompilable.values()

    def struct(self, owner: type) -> Struct:
        code = {name: property(_absent(example)) for name, example in self._absent.items()}
        code |= {name: _compiled_attribute(attribute) for name, attribute in self._code.items()}
        is_mutable = not getattr(getattr(owner, "__dataclass_params__", None), "frozen", False)
        return Struct(owner.__name__, self._names, code, {}, self._uncompilable, is_mutable)


class BothParameters(NamedTuple):
    of_compute: Parameters
    of_edge: Parameters

    @classmethod
    def of(cls, program: VertexProgram, usage: Usage) -> "BothParameters":
        return cls(Parameters(program, usage.attributes), Parameters(program, usage.edge_attributes))


class CompiledProgram:
    """A program as its steps that send one `message` see it. It holds none of its values, so it serves every run."""

    def __init__(
        self,
        program: VertexProgram,
        usage: Usage,
        given: BothParameters,
        columns: CompiledColumns,
        message: Messages,
        weighted: bool,
    ) -> None:
        _refuse_objects(program, usage)
        self.names, self.columns, self.steps, self.reads = usage.names, columns, usage.steps, usage.reads
        self.emitted_fields = emitted_fields(program) or {}
        self.struct, self.unboxer = given.of_compute.struct(type(program)), given.of_compute.unboxer
        self.state_fields, self.aggregators = program.state.fields, program.aggregators.combiners
        self.aggregated = ValueLayout("v.aggregated", program.aggregators.fields)
        self.shared = ValueLayout("v.shared", program.shared.fields)

        self.is_unanimous = program.halting is Halting.UNANIMOUS
        self.may_change, self.may_remove = usage.changes_graph, usage.removes_vertices
        self.is_ordered = is_ordered(program) and not self.may_change and not has_plan(program)
        reasons = {"finish": cannot_finish(program), "read": cannot_read(program), "emit": cannot_emit(program)}
        self.refusals = {name: reason for name, reason in reasons.items() if reason}
        """Why its vertices may not call these."""
        self.may_finish = "finish" in self.names and "finish" not in self.refusals
        self.sums_weights = weighted and "weighted_degree" in self.names
        self.uses_parts = self.may_change or self.sums_weights or bool(self.names & _EDGE_NAMES)
        """Whether `compute` needs more of the edges than their count."""
        methods = {OUT: "send_to_neighbors", IN: "send_to_in_neighbors"}
        self.directions = tuple(d for d, method in methods.items() if {method, "send_to_all_neighbors"} & self.names)
        """Those in which it may send to its neighbours."""
        if columns.reads_state and IN in self.directions:
            raise ProgramError("along_edge reads edge_state, which in-edges do not have: send along out-edges only")

        self._declare_messages(message)
        self.has_edge_function = overrides(program, "along_edge")
        self.crosses_weights = weighted and self.has_edge_function
        definer = next(base for base in type(program).__mro__ if "along_edge" in vars(base))
        self.edge_struct, self.edge_unboxer = given.of_edge.struct(definer), given.of_edge.unboxer
        self.cross = crossing(program, message, self.edge_struct.attributes["along_edge"], columns)
        is_plain = not self.array and not self.has_edge_function
        self.may_saturate = is_plain and isinstance(self.combiner, Min | Max | Or | And)
        """Whether a slot that holds all of a superstep's messages combined can gain nothing from any of them."""

    def _declare_messages(self, message: Messages) -> None:
        self.message, kind = message, message.type
        self.combiner = self.message if isinstance(self.message, Combiner) else None
        self.is_in_order = not self.combiner or isinstance(self.combiner, First)
        self.array = kind if isinstance(kind, ArrayType) else None
        """The type of the messages, if they are arrays."""
        self.is_ragged = bool(self.array and self.array.is_ragged)
        self.operations = operations_on(self.message)
        self.listed = (0, 0, 0) if self.array else self.operations.unit
        """An example of a message in the outbox and in a push, whose type in NumPy is `listed_dtype`."""
        self.listed_dtype = EXTENT if self.array else kind.dtype
        self.dtype = self.listed_dtype
        """Of a message in the inbox. An array of fixed shape is one opaque value there."""
        if self.array and not self.is_ragged:
            self.dtype = np.dtype(f"V{self.array.size * kind.dtype.itemsize}")


def _compiled_attribute(attribute: Any) -> Any:
    if isinstance(attribute, property):
        return property(checked_kernel(attribute.fget))
    if isinstance(attribute, FunctionType):
        return checked_kernel(attribute)
    function = checked_kernel(attribute.__func__)
    return lambda self, *arguments: function(*arguments)


def _as_argument(value: Any) -> Any:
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


def _refuse_objects(program: VertexProgram, usage: Usage) -> None:
    kinds = {
        **{"the message" + f" of {name}" * has_plan(program): step.sends.type for name, step in usage.steps.items()},
        **{f"the emitted column {name!r}": field.type for name, field in (emitted_fields(program) or {}).items()},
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
