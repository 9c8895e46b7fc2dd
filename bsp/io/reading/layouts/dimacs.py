"""DIMACS challenge files: `p sp|max vertices arcs` over `a u v weight`, or `p edge vertices edges` over `e u v`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bsp.graph.batches import Batch, Traits, VertexBatch
from bsp.io.reading.layouts.layout import Layout, declared_vertices
from bsp.io.reading.options import Options
from bsp.io.reading.tally import ASYMMETRY
from bsp.io.reading.text.rows import Rows
from bsp.io.reading.text.sample import Line, Sample
from bsp.messages import quote

_PROBLEM = re.compile(r"\s*p\s+(sp|max|edge|col)\s+([0-9]{1,30})\s+([0-9]{1,18})\s*")
_COMMENT = re.compile(r"\s*c(\s|$)")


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
            traits=Traits("DIMACS", has_weights=arcs, undirected=not arcs and not options.directed),
            start=line.end,
            declared={"edges": int(problem[3])},
            numbered=declared_vertices(sample, line, int(problem[2])),
            form="a SOURCE TARGET WEIGHT" if arcs else "e SOURCE TARGET",
        )

    def parse(self, rows: Rows, weighted: bool) -> Iterator[Batch]:
        tag, *parts = self.form.split()
        is_edge = rows.column(0).equal(tag)
        rows.require_widths(1 + len(parts), 1 + len(parts), f"'{self.form}'", is_edge)
        others = rows.pick(rows.firsts[~is_edge])
        is_label = others.equal("n") & (rows.widths[~is_edge] == 3)
        others.refuse(~(is_label | others.equal("c")), f"the row starts with {{}}; expected '{self.form}'")
        if len(labelled := others.picks[is_label]):
            yield VertexBatch(rows.pick(labelled + 1).ids(), {"label": rows.pick(labelled + 2).texts()})
        fields = (rows.firsts[is_edge] if len(others) else rows.firsts) + 1
        yield self.numbered_edges(rows, fields, weighted)
        u, v = (rows.fields.integers[fields + k] for k in (0, 1)) if self.traits.undirected else np.zeros((2, 0), int)
        if (u != v).any():
            hashes = (u * v * 0x2545F4914F6CDD1D + (u + v) * 0x1B873593CC9E2D51) >> 40 | 1
            rows.context.tally.count(ASYMMETRY, int(hashes @ np.sign(u - v)))


def _problem_line(sample: Sample) -> Line:
    others = (line for line in sample.rows if not _COMMENT.match(line.text))
    return next(others, sample.lines[-1])
