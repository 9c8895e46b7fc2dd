"""The formats that declare the vertices 1 to N, and how many edges follow.

Matrix Market   a banner, `rows columns entries`, then `row column [value]`
DIMACS          `p sp|max vertices arcs` over `a u v weight`, or `p edge vertices edges` over `e u v`
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bsp.graph.building.batches import Batch, EdgeBatch, Traits, VertexBatch
from bsp.io.reading.cells import edges
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.limits import max_declared_vertices
from bsp.io.reading.options import Options
from bsp.io.reading.tally import ASYMMETRY
from bsp.io.reading.text.rows import TextRows
from bsp.io.reading.text.sample import Line, Sample
from bsp.messages import quote

_BANNER = re.compile(r"\A\s*%%?\s*MatrixMarket\b", re.IGNORECASE)
_SIZES = re.compile(r"\s*([0-9]{1,30})\s+([0-9]{1,30})\s+([0-9]{1,18})\s*")
_WIDTHS = {"pattern": 2, "integer": 3, "unsigned-integer": 3, "real": 3, "double": 3, "complex": 4}
_SYMMETRIES = ("general", "symmetric", "skew-symmetric", "hermitian")
_PROBLEM = re.compile(r"\s*p\s+(sp|max|edge|col)\s+([0-9]{1,30})\s+([0-9]{1,18})\s*")
_COMMENT = re.compile(r"\s*c(\s|$)")


@dataclass(frozen=True, kw_only=True)
class MatrixMarket(Layout):
    width: int

    @staticmethod
    def recognises(sample: Sample) -> bool:
        return bool(_BANNER.match(sample.lines[0].text)) or "%%MatrixMarket" in sample.lines[0].text

    @classmethod
    def of(cls, sample: Sample, options: Options) -> "MatrixMarket":
        banner = sample.lines[0]
        match _BANNER.sub("", banner.text).lower().split():
            case ["matrix", "coordinate", values, symmetry] if values in _WIDTHS and symmetry in _SYMMETRIES:
                pass
            case _:
                expected = "expected the banner '%%MatrixMarket matrix coordinate FIELD SYMMETRY'"
                raise sample.file.error(f"{expected}, not {quote(banner.text)}", banner.start)
        line = next((line for line in sample.lines if not line.text.lstrip().startswith(("%", "#"))), sample.lines[-1])
        if not (sizes := _SIZES.fullmatch(line.text)):
            raise sample.file.error(f"expected 'rows columns entries', not {quote(line.text)}", line.start)
        height, breadth, entries = map(int, sizes.groups())
        oblong = ", not square, row i and column i as one vertex" if height != breadth and not options.bipartite else ""
        # A weight is one real number, the same both ways.
        has_weights = _WIDTHS[values] == 3 and symmetry != "skew-symmetric"
        traits = Traits(f"Matrix Market, {symmetry}{oblong}", has_weights, undirected=symmetry != "general")
        return cls(
            traits=traits._replace(
                matrix=(range(1, height + 1), range(1, breadth + 1)), lists_vertices=traits.undirected
            ),
            start=line.end,
            declared={"edges": entries},
            numbered=_declared_vertices(sample, line, max(height, breadth)),
            width=_WIDTHS[values],
        )

    def parse(self, rows: TextRows, weighted: bool) -> Iterator[Batch]:
        rows.require_widths(self.width, self.width, f"{self.width}, as the banner says")
        yield _edges_among(self.numbered, rows, rows.firsts, weighted)


@dataclass(frozen=True, kw_only=True)
class Dimacs(Layout):
    form: str

    @staticmethod
    def recognises(sample: Sample) -> bool:
        return bool(_PROBLEM.fullmatch(_problem_line(sample).text))

    @classmethod
    def of(cls, sample: Sample, options: Options) -> "Dimacs":
        line = _problem_line(sample)
        if not (problem := _PROBLEM.fullmatch(line.text)):
            raise sample.file.error(f"expected 'p sp VERTICES ARCS', not {quote(line.text)}", line.start)
        arcs = problem[1] in ("sp", "max")
        return cls(
            traits=Traits(
                "DIMACS", has_weights=arcs, undirected=not arcs and not options.directed, lists_vertices=True
            ),
            start=line.end,
            declared={"edges": int(problem[3])},
            numbered=_declared_vertices(sample, line, int(problem[2])),
            form="a SOURCE TARGET WEIGHT" if arcs else "e SOURCE TARGET",
        )

    def parse(self, rows: TextRows, weighted: bool) -> Iterator[Batch]:
        tag, *parts = self.form.split()
        is_edge = rows.column(0).equal(tag)
        rows.require_widths(1 + len(parts), 1 + len(parts), f"'{self.form}'", is_edge)
        others = rows.pick(rows.firsts[~is_edge])
        is_label = others.equal("n") & (rows.widths[~is_edge] == 3)
        others.refuse(~(is_label | others.equal("c")), f"the row starts with {{}}; expected '{self.form}'")
        if len(labelled := others.picks[is_label]):
            yield VertexBatch(rows.pick(labelled + 1).ids(), {"label": rows.pick(labelled + 2).texts()})
        fields = (rows.firsts[is_edge] if len(others) else rows.firsts) + 1
        yield _edges_among(self.numbered, rows, fields, weighted)
        u, v = (rows.fields.integers[fields + k] for k in (0, 1)) if self.traits.undirected else np.zeros((2, 0), int)
        if (u != v).any():
            hashes = (u * v * 0x2545F4914F6CDD1D + (u + v) * 0x1B873593CC9E2D51) >> 40 | 1
            rows.context.tally.count(ASYMMETRY, int(hashes @ np.sign(u - v)))


def _problem_line(sample: Sample) -> Line:
    others = (line for line in sample.rows if not _COMMENT.match(line.text))
    return next(others, sample.lines[-1])


def _edges_among(count: int, rows: TextRows, fields: np.ndarray, weighted: bool) -> EdgeBatch:
    """Edges from `source target [weight]` fields, whose ends must be among the numbered vertices."""
    sources, targets = rows.pick(fields), rows.pick(fields + 1)
    batch = edges(sources, targets, rows.pick(fields + 2) if weighted else None)
    for cells, ids in (sources, batch.sources), (targets, batch.targets):
        if not isinstance(ids, np.ndarray) or (len(ids) and not 1 <= ids.min() <= ids.max() <= count):
            numbers = rows.fields.integers[cells.picks]
            outside = (numbers < 1) | (numbers > count)
            cells.refuse(outside, f"{{}} is not among the declared vertices, 1 to {count}")
    rows.context.tally.count("edges", len(fields))
    return batch


def _declared_vertices(sample: Sample, line: Line, count: int) -> int:
    if count > (most := max_declared_vertices()):
        raise sample.file.error(f"{count:,} vertices are declared, but memory holds at most {most:,}", line.start)
    return count
