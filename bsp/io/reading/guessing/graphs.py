"""The layout of a graph in text."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from bsp.io.reading import gephi
from bsp.io.reading.columns import RANKED_HEADER, EdgeColumns, edge_columns, folded, names_an_edge
from bsp.io.reading.guessing.headers import HeaderRule, Row, count_above_numbers, refuse_possible_header, rows_of
from bsp.io.reading.guessing.separators import guess_dialect
from bsp.io.reading.guessing.shapes import Shape
from bsp.io.reading.layouts.dimacs import Dimacs
from bsp.io.reading.layouts.edges import EdgeList
from bsp.io.reading.layouts.giraph import Giraph
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.layouts.lists import LinkLists
from bsp.io.reading.layouts.matrix_market import MatrixMarket
from bsp.io.reading.layouts.tve import Tve
from bsp.io.reading.messages import quote
from bsp.io.reading.options import Options
from bsp.io.reading.text.dialect import Dialect
from bsp.io.reading.text.sample import HEAD_LINES, Sample
from bsp.io.reading.traits import Traits

_SELF_DESCRIBING: dict[str, type[MatrixMarket | Dimacs | Tve | Giraph]] = {
    "mtx": MatrixMarket,
    "dimacs": Dimacs,
    "tve": Tve,
    "giraph": Giraph,
}
_MAX_STRAY_LINES = 3
_KONECT = re.compile(r"% (sym|asym|bip) ")


def guess_graph(samples: Sequence[Sample], options: Options) -> Callable[[Sample], Layout]:
    """What gives each file of the input its layout. The samples have lines, and the first leads."""
    for name, layout in _SELF_DESCRIBING.items():
        if options.format == name or (not options.format and not options.columns and layout.recognises(samples[0])):
            return layout.of
    if not options.format and not options.columns:
        _refuse_title_above_format(samples[0])
    return _guess_table(samples, options)


def _refuse_title_above_format(sample: Sample) -> None:
    """Read as a table, such a file would give its tags, sizes or brackets as ids."""
    for count, line in enumerate(sample.lines[1 : 1 + _MAX_STRAY_LINES], 1):
        below = sample._replace(lines=sample.lines[count : count + HEAD_LINES])
        for name, layout in _SELF_DESCRIBING.items():
            if layout.recognises(below):
                problem = f"the {name} format starts here; remove the lines above, or choose another --format"
                raise sample.file.error(problem, line.start)


@dataclass(frozen=True)
class _Tables:
    """Every file is laid out like the first, but has its own header, perhaps in another order."""

    first: Layout
    rule: HeaderRule
    options: Options

    def __call__(self, sample: Sample) -> Layout:
        head = self.rule.find(sample)
        layout = replace(self.first, start=sample.start_of(head.body))
        if not isinstance(layout, EdgeList) or head.names == self.rule.usual:
            return layout
        if not head.names or not (layout.names or self.rule.is_known(head.names)):
            return layout
        columns = edge_columns(sample.file, head.names, self.options.columns)
        traits = layout.traits._replace(has_weights=columns.weight is not None)
        if self.options.undirected:
            columns = columns._replace(type=None)
        elif layout.columns.type is not None and columns.type is None:
            traits = traits._replace(undirected=False)
        return replace(layout, traits=traits, columns=columns, names=head.names)


def _guess_table(samples: Sequence[Sample], options: Options) -> _Tables:
    lead, dialect = samples[0], guess_dialect(samples, options)
    sampled = [rows_of(sample, dialect) for sample in samples]
    numeric = count_above_numbers(sampled[0], dialect) is not None
    rule = HeaderRule(dialect, options.header, partial(_is_known, options.columns), numeric)
    rule = replace(rule, usual=rule.find(lead).names)
    bodies = [rule.find(sample).body for sample in samples]
    rows = [row for body, rows in zip(bodies, sampled, strict=True) for row in rows if row.line >= body]
    if rows and not rule.usual and options.header is None:
        refuse_possible_header(lead, rows)
    return _Tables(_table_layout(lead, rule.usual, rows, dialect, options), rule, options)


def _is_known(chosen: Sequence[str], names: Sequence[str]) -> bool:
    return names_an_edge(names, chosen) or folded(names) == RANKED_HEADER


def _table_layout(
    sample: Sample, names: tuple[str, ...], rows: list[Row], dialect: Dialect, options: Options
) -> Layout:
    shape = Shape([row.fields for row in rows], dialect.decimal_commas)
    stated = options.format or ("edges" if options.columns or _KONECT.match(sample.lines[0].text) else None)
    if stated in (None, "ranked") and folded(names) == RANKED_HEADER:
        return _link_lists(dialect, ranked=True, rank_is_last=False)
    if stated in (None, "edges") and (names_an_edge(names, options.columns) or _heads_columns(names, rows, shape)):
        return _edge_list(sample, names, rows, shape, dialect, options)
    kind = stated or (shape.kind(sample.file, options.weighted) if rows else "edges")
    if kind != "edges":
        if not stated and b'"' in sample.data:
            _refuse_quoted_lists(sample, rows, kind)
        return _link_lists(dialect, kind == "ranked", kind == "ranked" and shape.rank_is_last())
    layout = _edge_list(sample, (), rows, shape, dialect, options)
    if stated or not rows:
        return layout
    width = Counter(len(row.fields) for row in rows).most_common(1)[0][0]
    return replace(layout, width=width, may_be_lists=all(row.fields[-1].isdecimal() for row in rows) and width == 2)


def _heads_columns(names: Sequence[str], rows: Sequence[Row], shape: Shape) -> bool:
    """Whether unknown names stand over the columns of a table, not over ranks or lists of links."""
    if len(names) == 2:
        return shape.widths == {2} and not shape.has_lists and not shape.has_decimals(1)
    ranked = len(names) == 3 and "weight" not in folded(names) and shape.has_lists and shape.has_numbers(1)
    return len(names) > 2 and not ranked and all(len(names) in (row.width, len(row.fields)) for row in rows)


def _refuse_quoted_lists(sample: Sample, rows: Sequence[Row], kind: str) -> None:
    """A spreadsheet quotes a cell of links, and what is quoted is one id."""
    sources = {row.fields[0] for row in rows}
    for field in (field for row in rows for field in row.fields[1:] if "," in field and field not in sources):
        if sources.intersection(field.split(",")) and (at := sample.data.find(f'"{field}"'.encode())) >= 0:
            problem = f"{quote(field)} is in quotes; remove them for a list, or pass --format {kind} for one id"
            raise sample.file.error(problem, at)


def _link_lists(dialect: Dialect, ranked: bool, rank_is_last: bool) -> LinkLists:
    title = "links then rank" if rank_is_last else "ranked links" if ranked else "adjacency list"
    if not (rank_is_last and dialect.decimal_commas):
        dialect = dialect._replace(lists_from=2 if ranked and not rank_is_last else 1)
    return LinkLists(
        traits=Traits(f"{title}, {dialect.describe()}"),
        dialect=dialect,
        rank="last" if rank_is_last else "second" if ranked else None,
    )


def _edge_list(
    sample: Sample, names: tuple[str, ...], rows: list[Row], shape: Shape, dialect: Dialect, options: Options
) -> EdgeList:
    description = f"edge list, {dialect.describe()}"
    if names or options.columns:
        columns = edge_columns(sample.file, names, options.columns)
        description += f", {columns.describe(names)}"
    else:
        has_weights = max(shape.widths, default=0) > 2 and (options.weighted or shape.has_numbers(2))
        columns = EdgeColumns(weight=2 if has_weights else None)
    types = [] if columns.type is None else ["".join(row.fields[columns.type :][:1]) for row in rows]
    columns, undirected = gephi.settle(columns, types, options.undirected)
    undirected |= sample.lines[0].text.startswith("% sym ")  # KONECT lists each undirected edge once.
    traits = Traits(description, has_weights=columns.weight is not None, undirected=undirected)
    return EdgeList(traits=traits, dialect=dialect, columns=columns, names=names)
