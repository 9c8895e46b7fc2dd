"""A plot of a run and its result, and a page to explore.

    summaries what the peers report of a result: a few top rows and a histogram, whatever its size
    figure    the panels, and their arrangement
    network   a small graph, drawn
    style     what all panels share
    layout    where the vertices go, in a plot and on a page
    page      the part of the graph that a page shows, and the text of its file

The peers run only `summaries`, and do not need matplotlib.
"""

import importlib.util
import io
import logging
import os
import posixpath
import warnings
from typing import TYPE_CHECKING

import numpy as np

from bsp import Result
from bsp.api.tables.page import Page
from bsp.errors import InputError
from bsp.io.writing.formats import PAGE, Format, writing
from bsp.io.writing.locations import Location
from bsp.io.writing.outputs import File, open_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure


log = logging.getLogger(__name__)


def open_plot(path: str | os.PathLike[str]) -> File:
    """Check that a plot can be drawn and saved at `path`."""
    location = Location.of(path)
    if _format_of(location) not in ("png", "svg"):
        raise InputError(f"cannot draw {location.name}: the name of a plot ends in .png or .svg")
    _require("matplotlib", "plots")
    return File(location)


def draw(result: Result) -> "Figure":
    _require("matplotlib", "plots")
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


def require_bokeh() -> None:
    _require("bokeh", "pages")


def open_page(path: str | os.PathLike[str]) -> tuple[File, Format]:
    """Check that a page can be made and saved at `path`."""
    output, format = open_output(path)
    if format.name != PAGE or not isinstance(output, File):
        raise InputError(f"cannot write {output.location.name}: the name of a page ends in .html")
    require_bokeh()
    return output, format


def page_of(result: Result, title: str = "", size: str | None = None, color: str | None = None) -> Page:
    require_bokeh()
    from bsp.plotting.page import making

    return making.make_page(result, title, size, color)


def write_page(result: Result, file: File, format: Format, size: str | None = None, color: str | None = None) -> Page:
    name = posixpath.basename(file.location.name.partition("?")[0])
    page = page_of(result, name[: -len(format.suffix)], size, color)
    with file.open() as stream, writing(stream, format) as writer:
        writer.write(np.frombuffer(page.html.encode(), np.uint8))
    return page


def _format_of(location: Location) -> str:
    name = location.name if location.is_local else location.path
    return posixpath.splitext(name)[1][1:].lower()


def _require(library: str, purpose: str) -> None:
    if importlib.util.find_spec(library) is None:
        raise InputError(f"{purpose} need {library}: pip install {library}")
