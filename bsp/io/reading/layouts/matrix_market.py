"""Matrix Market coordinate files: a banner, `rows columns entries`, then `row column [value]`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bsp.graph.batches import Batch, Traits
from bsp.io.reading.layouts.layout import Layout, declared_vertices
from bsp.io.reading.options import Options
from bsp.io.reading.text.rows import Rows
from bsp.io.reading.text.sample import Sample
from bsp.messages import quote

_BANNER = re.compile(r"\s*%%?\s*MatrixMarket\b", re.IGNORECASE)
_SIZES = re.compile(r"\s*([0-9]{1,30})\s+([0-9]{1,30})\s+([0-9]{1,18})\s*")
_WIDTHS = {"pattern": 2, "integer": 3, "unsigned-integer": 3, "real": 3, "double": 3, "complex": 4}
_SYMMETRIES = ("general", "symmetric", "skew-symmetric", "hermitian")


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
        oblong = ", not square, row i and column i as one vertex" * (height != breadth)
        # A weight is one real number, the same both ways.
        has_weights = _WIDTHS[values] == 3 and symmetry != "skew-symmetric"
        return cls(
            traits=Traits(f"Matrix Market, {symmetry}{oblong}", has_weights, undirected=symmetry != "general"),
            start=line.end,
            declared={"edges": entries},
            numbered=declared_vertices(sample, line, max(height, breadth)),
            width=_WIDTHS[values],
        )

    def parse(self, rows: Rows, weighted: bool) -> Iterator[Batch]:
        rows.require_widths(self.width, self.width, f"{self.width}, as the banner says")
        yield self.numbered_edges(rows, rows.firsts, weighted)
