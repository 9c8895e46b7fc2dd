"""The layout of a graph in text."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from bsp.graph.building.batches import Traits
from bsp.io import sides
from bsp.io.reading.columns import NEO4J_ENDS, edge_columns, folded, further_columns, names_an_edge
from bsp.io.reading.guessing import neo4j
from bsp.io.reading.guessing.foreign import refuse_foreign, refuse_misleading_rows
from bsp.io.reading.guessing.headers import HeaderRule, SampleRow, refuse_possible_header
from bsp.io.reading.guessing.separators import guess_dialect
from bsp.io.reading.guessing.shapes import Shape
from bsp.io.reading.guessing.triples import refuse_triples
from bsp.io.reading.layouts.edges import AttributeEdges, EdgeList
from bsp.io.reading.layouts.giraph import Giraph
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.layouts.lists import RANKED_HEADER, LinkLists
from bsp.io.reading.layouts.neo4j import Neo4jExport
from bsp.io.reading.layouts.numbered import Dimacs, MatrixMarket
from bsp.io.reading.layouts.sif import Sif
from bsp.io.reading.layouts.tve import Tve
from bsp.io.reading.options import Options
from bsp.io.reading.text.dialect import Dialect, Quotes
from bsp.io.reading.text.sample import HEAD_LINES, Sample
from bsp.io.reading.values import ValueColumn
from bsp.messages import quote

_SELF_DESCRIBING: dict[str, type[MatrixMarket | Dimacs | Tve | Giraph]] = {
    "mtx": MatrixMarket, "dimacs": Dimacs, "tve": Tve, "giraph": Giraph,
}  # fmt: skip
Names = tuple[str, ...]
_MARKED = re.compile(r"% (?P<konect>sym|asym|bip) |# (?P<snap>Undirected) graph\b")
_ADJLIST = re.compile(rb"#.*\n# GMT .*\n#.*\n")
"""How `networkx.write_adjlist` begins."""


def guess_graph(samples: Sequence[Sample], options: Options) -> Callable[[Sample], Layout]:
    """What gives each file of the input its layout. The samples have lines, and the first leads."""
    lead, is_open = samples[0], not options.format and not options.columns
    for name, kind in _SELF_DESCRIBING.items():
        if options.format == name or (is_open and kind.recognises(lead)):
            return partial(kind.of, options=options)
    if options.format == "sif" or (is_open and Sif.recognises(lead)):
        return partial(Sif.of, options=options)
    if is_open:
        refuse_foreign(lead)
    for count, name in product(range(1, min(len(lead.lines), 4) if is_open else 0), _SELF_DESCRIBING):
        if _SELF_DESCRIBING[name].recognises(replace(lead, lines=lead.lines[count : count + HEAD_LINES])):
            problem = f"the {name} format starts here; remove the lines above, or choose another --format"
            raise lead.file.error(problem, lead.lines[count].start)
    if _ADJLIST.match(lead.data) and options.format in (None, "adjacency"):
        marks = [mark for mark in "\t,;" if sum(mark in line.text for line in lead.lines[3:]) > len(lead.lines) / 4]
        dialect = Dialect(marks[0] if marks else " ")
        return partial(_below_networkx_header, replace(LinkLists.of(dialect, None), dialect=dialect))
    if options.format in (None, "edges") and not options.columns and (layout := AttributeEdges.like(lead, options)):
        return partial(_below_networkx_header, layout)
    dialect = guess_dialect(samples, options)
    rule, rows = HeaderRule(dialect, options.header, partial(_is_known, options.columns)).fitted(samples)
    if options.format in (None, "edges") and (export := _neo4j_export(lead, rule.usual, rows, dialect, options)):
        return partial(rule.under_the_usual, export)
    if rows and not rule.usual and options.header is None:
        refuse_possible_header(lead, rows)
    if rows and is_open and not rule.usual:
        refuse_misleading_rows(lead, [row.fields for row in rows], dialect.separator)
    return partial(_like_the_first, _table_layout(lead, rule.usual, rows, dialect, options), rule, options)


def _below_networkx_header(layout: Layout, sample: Sample) -> Layout:
    return replace(layout, start=header.end() if (header := _ADJLIST.match(sample.data)) else 0)


def _like_the_first(first: Layout, rule: HeaderRule, options: Options, sample: Sample) -> Layout:
    """Every file is laid out like the first, but has its own header, perhaps in another order."""
    names, body = rule.find(sample)
    layout = replace(first, start=sample.start_of(body))
    if not isinstance(layout, EdgeList) or names in ((), rule.usual) or not (layout.names or rule.is_known(names)):
        return layout
    columns = edge_columns(sample.file, names, options)
    undirected = layout.traits.undirected and (layout.columns.type is None or columns.type is not None)
    traits = layout.traits._replace(has_weights=columns.weight is not None, undirected=undirected)
    positions = further_columns(sample.file, names, options)
    values = tuple(column._replace(position=positions[column.name]) for column in layout.values)
    return replace(layout, traits=traits, columns=columns, values=values, names=names)


def _is_known(chosen: Sequence[str], names: Sequence[str]) -> bool:
    return names_an_edge(names, chosen) or folded(names) == RANKED_HEADER


def _table_layout(sample: Sample, names: Names, rows: list[SampleRow], dialect: Dialect, options: Options) -> Layout:
    shape = Shape([row.fields for row in rows], dialect.decimal_commas)
    has_columns = options.columns or options.weight or options.edge_columns or _MARKED.match(sample.lines[0].text)
    stated = options.format or ("edges" if has_columns else None)
    if stated in (None, "ranked") and folded(names) == RANKED_HEADER:
        ranked = LinkLists.of(dialect, "second")
        return replace(ranked, traits=ranked.traits._replace(layout=None))  # its header says what it is
    if stated in (None, "edges") and (names_an_edge(names, options.columns) or _heads_columns(names, rows, shape)):
        return _edge_list(sample, names, shape, dialect, options)
    kind = stated or (shape.kind(sample.file, options.weighted) if rows else "edges")
    uses_third = "3" in (options.weight, *options.edge_columns)
    if kind != "ranked" and not (options.format or options.columns or uses_third):
        refuse_triples(sample.file, shape.rows, kind == "edges")
    if kind == "edges":
        layout = _edge_list(sample, (), shape, dialect, options)
        return layout if stated or not rows else replace(layout, width=layout.row_widths.start)
    sources, may_be_quoted = {row.fields[0] for row in rows}, not stated and b'"' in sample.data
    for field in (field for row in rows for field in row.fields[1:] if may_be_quoted and "," in field):
        is_a_list = field not in sources and sources.intersection(field.split(","))
        if is_a_list and (at := sample.data.find(f'"{field}"'.encode())) >= 0:  # a spreadsheet quotes a cell of links
            problem = f"{quote(field)} is in quotes; remove them for a list, or pass --format {kind} for one id"
            raise sample.file.error(problem, at)
    return LinkLists.of(dialect, None if kind == "adjacency" else "last" if shape.rank_is_last() else "second")


def _neo4j_export(
    sample: Sample, names: Names, rows: list[SampleRow], dialect: Dialect, options: Options
) -> Neo4jExport | None:
    """None for any other file, and for such a one if `--columns` takes the edges from the nodes' rows."""
    if (start := neo4j.first_edge_column(names)) is None:
        return None
    options = replace(options, columns=options.columns or NEO4J_ENDS)
    if edge_columns(sample.file, names, options).source < start:
        return None
    if not options.quotes:  # its lists are JSON, in which a backslash before a doubled quote is part of the field
        dialect = dialect._replace(quotes=Quotes.ALWAYS)
    shape = Shape(neo4j.sampled_relationships(sample, dialect, options), dialect.decimal_commas)
    edges = _edge_list(sample, ("",) * start + names[start:], shape, dialect, options)
    return Neo4jExport(
        traits=edges.traits._replace(description=f"Neo4j export, {dialect.describe()}", lists_vertices=True),
        dialect=dialect,
        nodes=neo4j.node_table(names[:start], [row.fields for row in rows], dialect),
        relationships=edges,
    )


def _heads_columns(names: Sequence[str], rows: Sequence[SampleRow], shape: Shape) -> bool:
    """Whether unknown names stand over the columns of a table, not over ranks or lists of links."""
    if len(names) == 2:
        return shape.widths == {2} and not shape.has_lists and not shape.has_decimals(1)
    ranked = len(names) == 3 and "weight" not in folded(names) and shape.has_lists and shape.has_numbers(1)
    return len(names) > 2 and not ranked and all(len(names) in (row.width, len(row.fields)) for row in rows)


def _edge_list(sample: Sample, names: Names, shape: Shape, dialect: Dialect, options: Options) -> EdgeList:
    columns, description = edge_columns(sample.file, names, options), f"edge list, {dialect.describe()}"
    widest, further = max(shape.widths, default=0), further_columns(sample.file, names, options)
    if names or options.columns:
        description += f", {columns.describe(names)}"
    elif columns.weight is None and widest > 2 and 2 not in further.values():
        columns = columns._replace(weight=2 if options.weighted or shape.has_numbers(2) else None)
    types = [] if columns.type is None else ["".join(row[columns.type :][:1]) for row in shape.rows]
    columns, undirected = columns.settled(types)
    mark = found[found.lastindex or 0] if (found := _MARKED.match(sample.lines[0].text)) else None
    if mark == "bip":
        description += sides.DESCRIPTION
    unused = columns.unused(
        names, [at for at in range(min(widest, 100)) if at not in columns and shape.has_any_numbers(at)]
    )
    traits = Traits(description, columns.weight is not None, undirected or mark in ("sym", "Undirected"), unused)
    traits = traits._replace(names=names, chosen=columns.chosen, layout="edges", has_sides=mark == "bip")
    ((width, _),) = Counter(map(len, shape.rows)).most_common(1) or [(2, 0)]
    return EdgeList(
        traits=traits._replace(edge_columns=tuple(further)),
        dialect=dialect,
        columns=columns,
        values=tuple(ValueColumn.of_edges(*named, shape.rows, dialect.decimal_commas) for named in further.items()),
        names=names,
        row_widths=range(width, max(width, len(names)) + 1),
    )
