"""What a program's code mentions, so that nothing else is prepared: in-edges, edge columns, room for changes."""

import dis
import functools
import inspect
import itertools
from collections.abc import Mapping
from types import FunctionType
from typing import Any

from bsp.jit.dependencies import Dependencies, names_in, nested_code
from bsp.vertex.fields import Field
from bsp.vertex.program import VertexProgram, cannot_read, takes_edge
from bsp.vertex.reads import EDGE_NAMES, Reads, assigned_in, reads_of
from bsp.vertex.steps import steps_of

_IN_EDGE_NAMES = {
    "in_degree",
    "in_neighbors",
    "in_weights",
    "in_edges",
    "send_to_in_neighbors",
    "send_to_all_neighbors",
}
_NOT_FOR_VERTICES = set(dir(VertexProgram)) - {"compute", "along_edge"}
_WEIGHT_NAMES = {"out_weights", "in_weights", "weighted_degree"}


class Usage:
    def __init__(self, program: VertexProgram, interpreted: bool) -> None:
        reached = functools.partial(_reached, program, set(dir(program)) - _NOT_FOR_VERTICES, {})
        self.steps = steps_of(program)
        functions, self.attributes, self.digest = reached({*self.steps, "along_edge"})
        """The program's attributes that its steps and `along_edge` can mention, and a digest of all that code."""
        edge_functions, self.edge_attributes, _ = reached({"along_edge"})
        """The same for `along_edge` alone."""
        if interpreted:  # which may also call `super()`
            functions += [function for base in type(program).__mro__[:-1] for function in _methods(base)]
        self.names = _names(functions) | self.attributes.keys()
        self.removes_vertices = any(map(_calls_bare_remove, functions))
        self.changes_graph = self.removes_vertices or bool(self.names & {"add_edge", "remove_edge"})
        self.needs_in_edges = interpreted or self.removes_vertices or bool(self.names & _IN_EDGE_NAMES)
        self.edge_function_names = _names(edge_functions) if takes_edge(program) else set()
        """What `along_edge` mentions, if it takes the edge."""
        self.reads_columns = takes_edge(program) or bool(self.names & {"out_edges", "in_edges"})

        fields = program.state.fields
        self.reads = None if cannot_read(program) else reads_of(functions, fields, self.names)
        if self.reads and interpreted:  # which may also use `getattr`
            self.reads = Reads(tuple(fields), EDGE_NAMES)
        self.written_by = dict.fromkeys(self.steps, frozenset(fields))
        """The state fields that each step may write. It matters only for those that are read."""
        if self.reads and not interpreted:
            self.written_by = {step: _written(reached({step})[0], fields) for step in self.steps}
        self.written = frozenset[str]().union(*self.written_by.values())


def needs_weights(program: type[VertexProgram]) -> bool:
    return program.along_edge is not VertexProgram.along_edge or bool(_names(_methods(program)) & _WEIGHT_NAMES)


def _reached(
    program: VertexProgram, own: set[str], walks: dict[str, Dependencies], roots: set[str]
) -> tuple[list[FunctionType], dict[str, Any], str]:
    """The functions that the methods `roots` can call, the program's attributes that they mention, and their digest.

    `own` names the attributes that vertices may use. `walks` keeps what each method depends on, for the next call.
    """
    names, functions, digest = set(roots), [], ""
    attributes: dict[str, Any] = {}
    while unvisited := sorted(names & own - attributes.keys()):
        for name in unvisited:
            attribute = inspect.getattr_static(program, name)
            is_code = isinstance(attribute, FunctionType | property) and name not in getattr(program, "__dict__", ())
            attributes[name] = attribute if is_code else staticmethod(getattr(program, name))
            if attribute is not VertexProgram.along_edge and (
                is_code or isinstance(getattr(program, name), FunctionType)
            ):
                dependencies = walks.get(name) or Dependencies(attribute if is_code else getattr(program, name))
                walks[name] = dependencies
                functions += dependencies.functions
                names, digest = names | dependencies.names, f"{digest}{name} {is_code} {dependencies.digest} "
    return functions, attributes, digest


def _written(functions: list[FunctionType], fields: Mapping[str, Field]) -> frozenset[str]:
    """An array is written through a view, so any mention of one counts."""
    mentioned, assigned = _names(functions), {name for each in functions for name in assigned_in(each.__code__)}
    return frozenset(name for name, field in fields.items() if name in (mentioned if field.shape else assigned))


def _methods(program: type) -> list[FunctionType]:
    members = [getattr(item, "fget", item) for _, item in inspect.getmembers(program)]
    return Dependencies([member for member in members if isinstance(member, FunctionType)]).functions


def _names(functions: list[FunctionType]) -> set[str]:
    return {name for function in functions for name in names_in(function.__code__)}


def _calls_bare_remove(function: FunctionType) -> bool:
    """`v.remove()`, and not a list's or a set's `remove(item)`."""
    return "remove" in names_in(function.__code__) and any(
        load.opname in ("LOAD_METHOD", "LOAD_ATTR")
        and load.argval == "remove"
        and "CALL" in call.opname
        and not call.arg
        for code in nested_code(function.__code__)
        for load, call in itertools.pairwise(dis.get_instructions(code))
    )
