"""DIMACS challenge files: `p sp vertices arcs` over `a u v weight`, or `p edge vertices edges` over `e u v`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bsp.graph.batches import Batch
from bsp.io.reading.layouts.layout import Layout, declared_vertices
from bsp.io.reading.messages import quote
from bsp.io.reading.text.rows import Rows
from bsp.io.reading.text.sample import Line, Sample
from bsp.io.reading.traits import Traits

_PROBLEM = re.compile(r"\s*p\s+(sp|edge|col)\s+([0-9]{1,30})\s+([0-9]{1,18})\s*")
_COMMENT = re.compile(r"\s*c(\s|$)")


@dataclass(frozen=True, kw_only=True)
class Dimacs(Layout):
    form: str

    @staticmethod
    def recognises(sample: Sample) -> bool:
        return bool(_PROBLEM.fullmatch(_problem_line(sample).text))

    @classmethod
    def of(cls, sample: Sample) -> "Dimacs":
        line = _problem_line(sample)
        if not (problem := _PROBLEM.fullmatch(line.text)):
            raise sample.file.error(f"expected 'p sp VERTICES ARCS', not {quote(line.text)}", line.start)
        arcs = problem[1] == "sp"
        return cls(
            traits=Traits("DIMACS", has_weights=arcs, undirected=not arcs),
            start=line.end,
            declared={"edges": int(problem[3])},
            numbered=declared_vertices(sample, line, int(problem[2])),
            form="a SOURCE TARGET WEIGHT" if arcs else "e SOURCE TARGET",
        )

    def parse(self, rows: Rows, weighted: bool) -> Iterator[Batch]:
        tag, *parts = self.form.split()
        is_edge = rows.spelled(rows.firsts, tag)
        others = rows.firsts[~is_edge]
        rows.refuse(others, ~rows.spelled(others, "c"), f"the row starts with {{}}; expected '{self.form}'")
        among = is_edge if len(others) else None
        rows.require_widths(1 + len(parts), 1 + len(parts), f"'{self.form}'", among)
        yield self.numbered_edges(rows, (rows.firsts if among is None else rows.firsts[among]) + 1, weighted)


def _problem_line(sample: Sample) -> Line:
    others = (line for line in sample.lines if not line.is_comment and not _COMMENT.match(line.text))
    return next(others, sample.lines[-1])
