"""A condition on matches, as the parts that `and` joins and the pattern's vertices and edges that each mentions."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import bsp
from bsp.algorithms.matching.pattern import Pattern


class Variable(NamedTuple):
    """A named vertex or edge of the pattern."""

    name: str
    ends: tuple[int, ...]
    """A pattern vertex, or an edge's source and target."""
    directed: bool
    columns: Mapping[str, str]
    """Those that are needed, by their names in the condition."""

    @property
    def is_edge(self) -> bool:
        return len(self.ends) == 2


class Conjunct(NamedTuple):
    condition: bsp.Condition
    variables: frozenset[str]


class Having(NamedTuple):
    variables: dict[str, Variable]
    conjuncts: list[Conjunct]
    per_edge: bool
    """Whether each choice among repeated edges is a match of its own."""

    @property
    def mentioned(self) -> set[int]:
        """The pattern vertices that the condition mentions, themselves or by an edge."""
        return {u for conjunct in self.conjuncts for name in conjunct.variables for u in self.variables[name].ends}

    def columns(self, of_edges: bool) -> list[str]:
        chosen = (variable for variable in self.variables.values() if variable.is_edge == of_edges)
        return sorted({column for variable in chosen for column in variable.columns.values()})


def edge_columns(pattern: Pattern, text: str | None) -> list[str]:
    """The columns of edges that a condition mentions. A name that is of no vertex or edge is refused."""
    if text is None:
        return []
    condition, prefixes = bsp.Condition(text), [f"{edge.name}." for edge in pattern.edges if edge.name]
    known = [name for name in pattern.names if name]
    for name in sorted(condition.names):
        if name not in known and not name.startswith((*prefixes, *(f"{vertex}." for vertex in known))):
            example = "as in (a)-[x]->(b) with `x.time > 0 and a.age > 30`"
            raise bsp.InputError(f"{name!r} in the condition is no column of a named vertex or edge, {example}")
    return sorted({name[len(prefix) :] for name in condition.names for prefix in prefixes if name.startswith(prefix)})


def bind(
    pattern: Pattern, text: str | None, per_edge: bool, of_vertices: Mapping[str, Any], of_edges: Mapping[str, Any]
) -> Having:
    """The last two are the columns that there are, as empty Arrow arrays, on which the condition is tried."""

    def variable(name: str, ends: Sequence[int], directed: bool, columns: Mapping[str, Any]) -> Variable:
        return Variable(name, tuple(ends), directed, {f"{name}.{column}": column for column in columns})

    offered = [variable(name, [u], True, of_vertices) for u, name in enumerate(pattern.names) if name]
    offered = [vertex._replace(columns={**vertex.columns, vertex.name: "id"}) for vertex in offered]
    offered += [variable(edge.name, edge[:2], edge.directed, of_edges) for edge in pattern.edges if edge.name]
    owners = {name: each for each in offered for name in each.columns}

    parts = [] if text is None else bsp.Condition(text).conjuncts
    examples = {name: (of_edges if each.is_edge else of_vertices)[each.columns[name]] for name, each in owners.items()}
    for part in parts:
        if not part.names:
            raise bsp.InputError(f"a part of the condition {text!r} mentions no column")
        part.evaluate(examples)
    names = {name for part in parts for name in part.names}

    variables = {}
    for each in offered:
        if per_edge and each.is_edge:
            variables[each.name] = each
        elif needed := {name: column for name, column in each.columns.items() if name in names}:
            variables[each.name] = each._replace(columns=needed)
    conjuncts = [Conjunct(part, frozenset(owners[name].name for name in part.names)) for part in parts]
    return Having(variables, conjuncts, per_edge)
