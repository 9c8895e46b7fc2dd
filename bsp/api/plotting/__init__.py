"""A picture of a run and its result.

    digests   what the peers report of a result: a few top rows and a histogram, whatever its size
    figure    the panels, and their arrangement
    network   a small graph, laid out and drawn
    style     what all panels share

The peers run only `digests`, and do not need matplotlib.
"""

import importlib.util
import io
import logging
import os
import posixpath
import warnings
from typing import TYPE_CHECKING

from bsp.errors import InputError
from bsp.io.writing.outputs import File
from bsp.io.writing.places import Place

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bsp.api.result import Result

log = logging.getLogger(__name__)


def open_picture(path: str | os.PathLike[str]) -> File:
    """Check that a picture can be drawn and saved at `path`."""
    place = Place.of(path)
    if _format_of(place) not in ("png", "svg"):
        raise InputError(f"cannot draw {place.name}: the name of a picture ends in .png or .svg")
    _require_matplotlib()
    return File(place)


def draw(result: "Result") -> "Figure":
    _require_matplotlib()
    from bsp.api.plotting.figure import figure_of

    return figure_of(result)


def save(figure: "Figure", file: File) -> None:
    import matplotlib

    picture, format = io.BytesIO(), _format_of(file.place)
    # As text, an SVG's ids can be searched, and are shown in any font that the viewer has.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings(record=True) as complaints:
        warnings.filterwarnings("always", "Glyph")
        figure.savefig(picture, format=format)
    if format == "png" and any("Glyph" in str(complaint.message) for complaint in complaints):
        log.warning("the picture's font lacks characters of some ids; an .svg picture keeps them")
    with file.open() as stream:
        stream.write(picture.getvalue())


def _format_of(place: Place) -> str:
    name = place.name if place.is_local else place.path
    return posixpath.splitext(name)[1][1:].lower()


def _require_matplotlib() -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise InputError("pictures need matplotlib, which bsp's `plot` extra installs: pip install '.[plot]'")
