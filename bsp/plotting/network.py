"""A small graph, with its vertices sized and coloured by a result."""

from collections import Counter
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from bsp import Graph, Result
from bsp.api.tables.preview import label
from bsp.plotting import summaries
from bsp.plotting.layout import lay_out
from bsp.plotting.style import FAINT, INK, PLAIN, name_panel

MAX_VERTICES, MAX_EDGES = 100, 1000
_MAX_NAMED_VERTICES = 50
_LONGEST_NAME = 16


def is_small(graph: Graph) -> bool:
    return 0 < graph.num_vertices <= MAX_VERTICES and graph.num_edges <= MAX_EDGES


def draw(result: Result, axes: Axes) -> None:
    id_lists, sources, targets = zip(*result.graph.run_peers(summaries.whole_graph), strict=True)
    ids = [id for some in id_lists for id in some]
    linked = np.zeros((len(ids), len(ids)), bool)
    linked[np.concatenate(sources), np.concatenate(targets)] = True
    places = lay_out(len(ids), *linked.nonzero())
    radii = np.sqrt(_draw_vertices(result, ids, places, axes)) / 2
    _draw_edges(linked, places, radii, not result.graph.undirected, axes)
    if len(ids) <= _MAX_NAMED_VERTICES:
        for id, place, radius in zip(ids, places, radii, strict=True):
            above = {"xytext": (0, radius + 2), "textcoords": "offset points", "ha": "center"}
            axes.annotate(label(id, _LONGEST_NAME), place, fontsize=9, zorder=4, **above, **PLAIN)
    axes.set_aspect("equal", "datalim")
    axes.margins(0.1)
    axes.set_axis_off()


def _draw_vertices(result: Result, ids: list[Any], places: np.ndarray, axes: Axes) -> np.ndarray:
    """Returns each one's area. A vertex without a value is hollow."""
    areas = np.full(len(ids), min(300, 6000 / len(ids)), float)
    table = result.head(len(ids)).to_arrow()
    columns = summaries.drawn_columns(table.schema) if summaries.is_by_id(table.schema) else []
    by_id = dict(zip(table[0].to_pylist(), table[columns[0].name].to_pylist(), strict=True)) if columns else {}
    values = [by_id.get(id) for id in ids]
    name_panel(axes, f"The graph, by {label(columns[0].name)}" if columns else "The graph")

    if not columns or summaries.holds_labels(columns[0]):
        colors = _colors_of_labels(values)
    else:
        numbers = np.ma.masked_invalid(np.array(values, float))
        scale = matplotlib.cm.ScalarMappable(cmap=matplotlib.colormaps["viridis"].with_extremes(bad="white"))
        colors = scale.to_rgba(numbers) if numbers.count() else ["white"] * len(ids)
        if numbers.count() and np.ptp(numbers):
            areas *= 0.4 + 1.6 * scale.norm(numbers).filled(0)
        if numbers.count():
            axes.figure.colorbar(scale, ax=axes, shrink=0.5)
    axes.scatter(*places.T, areas, colors, edgecolors="dimgray", linewidths=0.8, zorder=3)
    return areas


def _colors_of_labels(labels: list[Any]) -> list[Any]:
    """The largest groups get a colour each. If no two vertices share a label, as with partners, there are no groups."""
    sizes = Counter(one for one in labels if one is not None)
    shared = [one for one, size in sizes.most_common() if size > 1]
    palette = dict(
        zip(shared, matplotlib.colormaps["Set2"].colors[:7] + matplotlib.colormaps["Dark2"].colors[:7], strict=False)
    )
    return ["white" if one is None else palette.get(one, FAINT if shared else INK) for one in labels]


def _draw_edges(linked: np.ndarray, places: np.ndarray, radii: np.ndarray, directed: bool, axes: Axes) -> None:
    for source, target in np.argwhere(np.triu(linked | linked.T)):
        if source == target:
            ring = {"marker": "o", "markersize": 1.6 * radii[source], "fillstyle": "none", "color": FAINT}
            beside = matplotlib.transforms.offset_copy(axes.transData, axes.figure, radii[source], units="points")
            axes.plot(*places[source], transform=beside, **ring)
            continue
        heads = "<|" * int(linked[target, source]) + "-" + "|>" * int(linked[source, target]) if directed else "-"
        ends = {"shrinkA": radii[source], "shrinkB": radii[target], "mutation_scale": 10}
        axes.add_artist(FancyArrowPatch(*places[[source, target]], arrowstyle=heads, color=FAINT, lw=0.8, **ends))
