"""What all panels share."""

from typing import Any

from matplotlib.axes import Axes

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For any text that holds a user's ids or names, in which `$` is only a dollar."""
INK, ACCENT, FAINT = "#2a6f97", "#e07a1f", "#9aa0a6"


def name_panel(axes: Axes, title: str, x: str = "", y: str = "") -> None:
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold", **PLAIN)
    axes.set_xlabel(x, **PLAIN)
    axes.set_ylabel(y, **PLAIN)
    axes.spines[["top", "right"]].set_visible(False)


def add_legend(axes: Axes, lines: dict[str, Any]) -> None:
    for text in axes.legend(lines.values(), lines, frameon=False, fontsize=9).get_texts():
        text.set(**PLAIN)


def say_instead(axes: Axes, reason: str) -> None:
    """Fill a panel that has nothing to show."""
    axes.set_axis_off()
    axes.text(0.5, 0.5, reason, ha="center", color="dimgray", transform=axes.transAxes, **PLAIN)


def short(number: float) -> str:
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e12 else f"{number:.4g}"
