"""Draws docs/speed.svg from the tables in docs/benchmarks.md: python -m benchmarks.chart"""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(
    r"^\| ([^|]+, [a-z]+\d+) \| ((?!loading|the built-in)[^|]+) \| [^|]+s \| [^|]+s \| ([\d.,]+)x \|(?: [^|]+s \|)?$",
    re.MULTILINE,
)
SEARCH_ROW = re.compile(
    r"^\| (?!the same)([^|]+) \| [^|]+ \| ([\d.]+)x / [^|]+ \| [^|]+ \| [^|]+ \| ([\d.]+)x / ", re.MULTILINE
)


def main():
    closest, page = {}, (DOCS / "benchmarks.md").read_text()
    rows = ROW.findall(page)
    for graph, of_sssp, of_bfs in SEARCH_ROW.findall(page):
        rows += (f"sssp, {graph.strip('`')}", "scipy", of_sssp), (f"bfs, {graph.strip('`')}", "scipy", of_bfs)
    for work, peer, spelled in rows:
        closest[work] = min(closest.get(work, (float("inf"),)), (float(spelled.replace(",", "")), peer))
    ratios = [ratio for ratio, _ in closest.values()]
    labels = [f"{work} ({peer.partition(' (')[0]})" for work, (_, peer) in closest.items()]

    figure = Figure(figsize=(8, 0.8 + 0.24 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a7ab0" if ratio >= 1 else "#c8553d" for ratio in ratios]
    bars = axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:g}x" for ratio in ratios], padding=3, fontsize=8)
    axes.set_xscale("log", base=2)
    axes.set(xlim=(min(*ratios, 1) / 2, 2 * max(ratios)), ylim=(len(ratios) - 0.4, -0.6))
    axes.xaxis.set_major_formatter("{x:.3g}x")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("the fastest peer's time over bsp's, measured on two cores")
    axes.tick_params(labelsize=8, left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bsp"}):
        figure.savefig(DOCS / "speed.svg", metadata={"Date": None})
    return figure


if __name__ == "__main__":
    main()
