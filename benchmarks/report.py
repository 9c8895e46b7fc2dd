"""A comparison, and the tables that show comparisons."""

from typing import NamedTuple


class Row(NamedTuple):
    work: str
    peer: str
    ours: float
    theirs: float | None
    """None if the peer ran out of time."""
    unit: str = "s"

    def cells(self):
        if self.theirs is None:
            return self.work, self.peer, amount(self.ours, self.unit), "not done in 5 minutes", ""
        ratio = self.theirs / self.ours
        shown = f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.2f}x" if ratio < 10 else f"{ratio:.1f}x"
        return self.work, self.peer, amount(self.ours, self.unit), amount(self.theirs, self.unit), shown


HEADER = "work", "peer", "bsp", "the peer", "peer / bsp"


def amount(value, unit):
    if unit == "bytes":
        return f"{value / 1e9:.2f} GB"
    if unit == "MB":
        value /= 1e6
    if unit == "s" and value < 1:
        value, unit = value * 1e3, "ms"
    return f"{value:.3g} {unit}" if value < 1000 else f"{value:,.0f} {unit}"


def line(cells):
    return f"| {' | '.join(map(str, cells))} |"
