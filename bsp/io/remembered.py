"""What a graph remembers of how its input was read, so that `with_edges` can read more edges in the same way."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from bsp.graph.building.batches import Traits
from bsp.io.reading.options import FormatName, Options, Whether

ROLES = "source", "target", "weight"


class Role(NamedTuple):
    """The column or attribute that gave the sources, the targets or the weights."""

    name: str
    """Empty if it had none that sets it apart."""
    position: int | None
    """From 1. An attribute has none."""
    chosen_by: str
    """'name' or 'position' if an option chose it, and otherwise 'guess'."""


@dataclass(frozen=True)
class Reading:
    """`docs/formats.md` specifies the fields, which a saved graph keeps as JSON."""

    is_known: bool = True
    """False for a graph that was once saved in format 1."""
    names: tuple[str, ...] = ()
    """Those of all the input's columns."""
    roles: Mapping[str, Role] = dataclasses.field(default_factory=dict)
    reorders_rows: bool = False
    """Whether the input was a list or an array, and options chose among its columns."""
    format: FormatName | None = None
    """The layout of rows without a header, if options settled it."""
    header: bool | None = None
    encoding: str | None = None
    quotes: Whether | None = None
    comments: Whether | None = None
    directed: bool = False
    bipartite: bool = False
    ignores_weights: bool = False

    @classmethod
    def of(cls, options: Options, traits: Traits, from_rows: bool) -> "Reading":
        stated = dict(zip(ROLES, options.columns, strict=False))
        roles = {}
        if options.weight:
            stated["weight"] = options.weight
            roles["weight"] = Role(options.weight, None, "name")
        for role, at in zip(ROLES, traits.chosen, strict=False):
            roles[role] = _role(traits.names, at, stated.get(role))
        is_settled = options.format or stated or options.edge_columns or options.weighted is not None
        return cls(
            names=traits.names,
            roles=roles,
            reorders_rows=from_rows and bool(stated),
            format=traits.layout if is_settled else None,  # type: ignore[arg-type]
            header=options.header,
            encoding=options.encoding,
            quotes=options.quotes,
            comments=options.comments,
            directed=options.directed,
            bipartite=options.bipartite,
            ignores_weights=options.weighted is False,
        )

    def reopened(self, options: Options, weight_column: str | None) -> "Reading":
        """That of a saved graph, as the options that open it change it."""
        roles = dict(self.roles)
        if weight_column and weight_column.isdecimal() and weight_column not in self.names:
            roles["weight"] = _role(self.names, int(weight_column) - 1, weight_column)
        elif weight_column:
            roles["weight"] = Role(weight_column, None, "name")
        return dataclasses.replace(
            self,
            roles=roles,
            quotes=options.quotes or self.quotes,
            comments=options.comments or self.comments,
            ignores_weights=self.ignores_weights or options.weighted is False,
        )

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"roles": {role: column._asdict() for role, column in self.roles.items()}}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Reading":
        roles = {role: Role(**column) for role, column in fields["roles"].items()}
        return cls(**{**fields, "names": tuple(fields["names"]), "roles": roles})


def _role(names: Sequence[str], at: int, stated: str | None) -> Role:
    name = names[at] if 0 <= at < len(names) and names.count(names[at]) == 1 else ""
    if stated is None:
        return Role(name, at + 1, "guess")
    return Role(name, at + 1, "position" if stated.isdecimal() and stated != name else "name")
