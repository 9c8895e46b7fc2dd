"""The run in the top row; below it, a row for each column of the result; beside them, the graph if it is small."""

import functools
import io
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from bsp import Result
from bsp.api.tables.preview import label
from bsp.messages import counted
from bsp.plotting import network, summaries
from bsp.plotting.style import ACCENT, FAINT, INK, PLAIN, add_legend, name_panel, say_instead, short
from bsp.plotting.summaries import ColumnSummary
from bsp.vertex.stats import Superstep

Panel = Callable[[Axes], None]

_WIDTH, _ROW_HEIGHT = 10, 3.1
_LONGEST_NAME = 28
_MAX_AGGREGATORS = 4
_MAX_MARKED_POINTS = 40


class Plot(Figure):
    def _repr_png_(self) -> bytes:
        """Without this, a notebook shows a figure only once pyplot has made one."""
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


def figure_of(result: Result) -> Figure:
    graph = result.graph
    rows = [_run_panels(result.history)] if result.history and graph.num_vertices else []
    for summary in map(ColumnSummary._make, result._rows.runner.group.run(summaries.summarise, *result._rows.call)[0]):
        rows.append([functools.partial(panel, summary) for panel in (_top, _distribution)])
    rows = rows or [[functools.partial(say_instead, reason="no column holds numbers or labels")]]

    height = max(_ROW_HEIGHT * len(rows), 5 * network.is_small(graph))
    side = min(height, 2 * _ROW_HEIGHT) * network.is_small(graph)
    figure = charts = Plot(figsize=(_WIDTH + side, height + 0.4), dpi=100, layout="constrained")
    figure.suptitle(_title(result))
    if side:
        charts, beside = figure.subfigures(1, 2, width_ratios=[_WIDTH, side])
        network.draw(result, beside.subplots())
    for strip, panels in zip(charts.subfigures(len(rows), squeeze=False).flat, rows, strict=True):
        for axes, panel in zip(strip.subplots(1, len(panels), squeeze=False).flat, panels, strict=True):
            panel(axes)
    return figure


def _title(result: Result) -> str:
    graph = result.graph
    size = f"{graph.num_vertices:,} vertices, {graph.num_edges:,} edges, {counted(graph.partitions, 'partition')}"
    if not result.history or not graph.num_vertices:
        return size
    if not _ran_vertices(result.history):
        return f"{size}: {counted(result.supersteps, 'barrier')}"
    outcome = "converged after" if result.converged else "NOT converged after"
    return f"{size}: {outcome} {counted(result.supersteps, 'superstep')}"


def _ran_vertices(history: list[Superstep]) -> bool:
    """False for a peer program, whose history is one of barriers."""
    return any(step.active for step in history)


def _run_panels(history: list[Superstep]) -> list[Panel]:
    panels = [_convergence if _ran_vertices(history) else _barriers, _time_by_partition]
    if _changing_aggregators(history):
        panels.insert(1, _aggregators)
    return [functools.partial(panel, history) for panel in panels]


def _convergence(history: list[Superstep], axes: Axes) -> None:
    name_panel(axes, "Convergence", "superstep", "vertices")
    series = {"ran": [step.active for step in history]}
    if any(unsettled := [step.active - step.voted for step in history]):
        series["did not vote to halt"] = unsettled
    _by_superstep(history, series, axes)
    _count_from_zero(axes)


def _barriers(history: list[Superstep], axes: Axes) -> None:
    name_panel(axes, "Time by barrier", "barrier", "seconds")
    series = {"on the clock": np.array([step.seconds for step in history])}
    series["work of the slowest peer"] = np.array([max(step.partition_seconds) for step in history])
    _by_superstep(history, series, axes)


def _aggregators(history: list[Superstep], axes: Axes) -> None:
    name_panel(axes, "Aggregators", "superstep")
    series = _changing_aggregators(history)
    _by_superstep(history, series, axes)
    values = np.concatenate(list(series.values()))
    if np.nanmin(values) >= 0 and np.nanmax(values) > 100 * values[values > 0].min():
        axes.set_yscale("log", nonpositive="mask")


def _changing_aggregators(history: list[Superstep]) -> dict[str, np.ndarray]:
    """Those that are numbers. An infinity, which stands for no contribution, becomes a gap."""
    series = {}
    for name in history[-1].aggregated:
        values = [step.aggregated[name] for step in history]
        if all(isinstance(value, int | float | np.number) for value in values):
            numbers = np.array(values, float)
            if len(np.unique(numbers[finite := np.isfinite(numbers)])) > 1:
                series[label(name, _LONGEST_NAME)] = np.where(finite, numbers, np.nan)
    return dict(list(series.items())[:_MAX_AGGREGATORS])


def _by_superstep(history: list[Superstep], series: dict[str, list[int]] | dict[str, np.ndarray], axes: Axes) -> None:
    steps, marker = [step.superstep for step in history], "." if len(history) <= _MAX_MARKED_POINTS else ""
    axes.set_prop_cycle(color=[INK, ACCENT, "seagreen", "purple"])
    add_legend(axes, {name: axes.plot(steps, values, marker=marker)[0] for name, values in series.items()})
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def _count_from_zero(axes: Axes) -> None:
    most = axes.dataLim.ymax
    if most > 1000:
        axes.set_yscale("symlog", linthresh=1, linscale=0.5)
    else:
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set_ylim(0, 2 * most if most > 1000 else 1.1 * max(most, 1))
    axes.yaxis.set_major_formatter(lambda value, _: short(value))


def _time_by_partition(history: list[Superstep], axes: Axes) -> None:
    """The first step stands apart: a process loads its compiled code then, which makes no partition a straggler."""
    name_panel(axes, "Time by partition", "partition", "seconds of work")
    first, *later = (step.partition_seconds for step in history)
    seconds, partitions = np.sum([[0.0] * len(first), *later], axis=0), range(len(first))
    bars = axes.bar(partitions, seconds, color=INK)
    legend = {"first step, with set-up": axes.bar(partitions, first, bottom=seconds, color=FAINT, alpha=0.5)}
    if len(seconds) > 1 and seconds.any():
        slowest = legend[f"slowest: {seconds.max() / seconds.mean():.2f} times the mean"] = bars[seconds.argmax()]
        slowest.set_color(ACCENT)
    axes.set(xlim=(-0.75, len(seconds) - 0.25), ylim=(0, 1.35 * (seconds + first).max() or 1))
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    add_legend(axes, legend)


def _top(summary: ColumnSummary, axes: Axes) -> None:
    name_panel(axes, f"Top {label(summary.things, _LONGEST_NAME)}", label(summary.quantity))
    if not summary.top:
        return say_instead(axes, "no values")
    names, values = zip(*summary.top, strict=True)
    axes.bar_label(axes.barh(range(len(values)), values, color=INK), map(short, values), padding=3, fontsize=9)
    axes.set_yticks(range(len(names)), [label(name, _LONGEST_NAME) for name in names], **PLAIN)
    axes.set_ylim(max(len(names), 4) - 0.4, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=all(value.is_integer() for value in values)))
    axes.margins(x=0.15)


def _distribution(summary: ColumnSummary, axes: Axes) -> None:
    left_out = ", ".join(f"{count:,} {reason}" for reason, count in summary.left_out.items())
    remark = f" (not shown: {left_out})" if left_out else ""
    name_panel(axes, "Distribution", label(summary.quantity) + remark, label(summary.things, _LONGEST_NAME))
    if not summary.counts:
        return say_instead(axes, left_out or "no values")
    edges = np.array(summary.edges)
    axes.bar(edges[:-1], summary.counts, np.diff(edges), align="edge", color=INK, edgecolor="white", linewidth=0.5)
    _count_from_zero(axes)
    if summary.logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(lambda value, _: short(value))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=bool((edges % 1 == 0.5).all()), min_n_ticks=1))
