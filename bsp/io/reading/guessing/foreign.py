"""Formats that are not read as text tables. Taken for one, each would give a wrong graph without a word."""

import re
from collections.abc import Sequence

from bsp.io.reading.guessing.spelling import is_number
from bsp.io.reading.text.sample import Sample

_SIGNATURES = {
    re.compile(r"(?i)\*(network|vertices)\b"): "Pajek",
    re.compile(r">>(di)?(graph|sparse)6<<"): "graph6",
    re.compile(r"LEDA\.GRAPH"): "LEDA",
    re.compile(r"(?s)(/\*.*?\*/\s*)?(strict )?(di)?graph( \S+)? ?\{"): "Graphviz's DOT",
    re.compile(r'\[?\s*\{\s*"'): "JSON",
    re.compile(r"<[?!s]\w"): "XML",
    re.compile(r"#.*\n# GMT .*\n#.*\n(.* [0-9]+\n)+.*\{.*\}"): "NetworkX's multiline adjacency",
    re.compile(r"(# \S+\n([^#\s]+( \S+)?\n)+){2}"): "LGL",
}
_METIS = re.compile(r"(?:%.*\n)* *([0-9]{1,19})([ \t]+[0-9]{1,19}){1,3} *\n(%.*\n|[0-9 \t]*+\n)*+[0-9 \t]*$")
_TUPLE = re.compile(r"""(?<![^\s,])\((?>[^()"]*?, )[^()"]*+\)(?![^\s,])""")
_CONVERT = "save it as an edge list or as GraphML, or pass a NetworkX graph to bsp.read"


def refuse_foreign(sample: Sample) -> None:
    text = re.sub("\r\n?", "\n", sample.data[sample.lines[0].start :].decode(errors="ignore"))
    names = [name for signature, name in _SIGNATURES.items() if signature.match(text)]
    if names := names + ["METIS"] * _is_metis(sample, text):
        raise sample.file.error(f"looks like the {names[0]} format, which is not read; {_CONVERT}")
    if text.startswith("```"):
        raise sample.file.error("starts with a Markdown fence (```); remove it, and the one at the end")


def refuse_misleading_rows(sample: Sample, rows: Sequence[list[str]], separator: str) -> None:
    width = len(rows[0])
    is_square = len(rows) == width if sample.is_whole else width > 16
    if width > 2 and is_square and all(len(row) == width and all(map(is_number, row)) for row in rows):
        diagonal = [float(row[at]) for at, row in enumerate(rows[:width])]
        if width > 4 or not any(diagonal) or {float(cell) for row in rows for cell in row} <= {0, 1}:
            raise sample.file.error(f"looks like a dense matrix; {_CONVERT}. If it is none, name its --format")
    for line in sample.rows:
        if separator in " ," and _TUPLE.search(line.text) and '"' not in line.text:
            problem = "an id is a tuple, which would be cut in two; write the file with tabs between its fields"
            raise sample.file.error(problem, line.start)


def _is_metis(sample: Sample, text: str) -> bool:
    """`vertices edges [flags]`, and then a line of neighbours for each vertex, which does not name that vertex."""
    if not (sizes := _METIS.match(text)) or int(sizes[1]) < len(sample.rows) - 1:
        return False
    head, *rows = [line.split() for line in text.removesuffix("\n").split("\n") if not line.startswith("%")]
    rows = rows if sample.is_whole else rows[:-1]
    vertices, edges, *flags = map(int, head)
    is_named = bool(re.search(r"\.(graph|metis)(\.\w+)?$", sample.file.path))
    is_ragged = len(set(map(len, filter(None, rows)))) > 1
    if any(flags):
        fits = set(head[2]) <= set("01") and (len(rows) >= vertices or not sample.is_whole)
        return fits and (is_named or is_ragged) and edges * 2 >= vertices
    if not all(
        len(word) < 20 and 0 < int(word) <= vertices and int(word) != own
        for own, row in enumerate(rows, 1)
        for word in row
    ):
        return False
    if sample.is_whole:
        return len(rows) >= vertices and sum(map(len, rows)) == 2 * edges > 0
    return is_named or is_ragged
