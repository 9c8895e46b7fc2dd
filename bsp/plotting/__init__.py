"""A plot of a run and its result.

    summaries what the peers report of a result: a few top rows and a histogram, whatever its size
    figure    the panels, and their arrangement
    network   a small graph, laid out and drawn
    style     what all panels share

The peers run only `summaries`, and do not need matplotlib.
"""

import importlib.util
import io
import logging
import os
import posixpath
import warnings
from typing import TYPE_CHECKING

from bsp import Result
from bsp.errors import InputError
from bsp.io.writing.locations import Location
from bsp.io.writing.outputs import File

if TYPE_CHECKING:
    from matplotlib.figure import Figure


log = logging.getLogger(__name__)


def open_plot(path: str | os.PathLike[str]) -> File:
    """Check that a plot can be drawn and saved at `path`."""
    location = Location.of(path)
    if _format_of(location) not in ("png", "svg"):
        raise InputError(f"cannot draw {location.name}: the name of a plot ends in .png or .svg")
    _require_matplotlib()
    return File(location)


def draw(result: Result) -> "Figure":
    _require_matplotlib()
    from bsp.plotting.figure import figure_of

    return figure_of(result)


def save(figure: "Figure", file: File) -> None:
    import matplotlib

    plot, format = io.BytesIO(), _format_of(file.location)
    # As text, an SVG's ids can be searched, and are shown in any font that the viewer has.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        figure.savefig(plot, format=format)
    if format == "png" and any("Glyph" in str(message.message) for message in caught):
        log.warning("the plot's font lacks characters of some ids; an .svg plot keeps them")
    with file.open() as stream:
        stream.write(plot.getvalue())


def _format_of(location: Location) -> str:
    name = location.name if location.is_local else location.path
    return posixpath.splitext(name)[1][1:].lower()


def _require_matplotlib() -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise InputError("plots need matplotlib: pip install matplotlib")
