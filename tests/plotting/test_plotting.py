import sys
from xml.etree import ElementTree

import networkx
import numpy as np
import pytest

import bsp
from bsp.algorithms import bfs, pagerank, wcc

CHAINS = [(n, n + 1) for n in range(300) if n not in (199, 259, 289)]
"""Paths of 200, 60, 30 and 11 vertices."""


def panels(figure, title):
    return [axes for axes in figure.get_axes() if axes.get_title("left").startswith(title)]


def top_of(figure, column=0):
    axes = panels(figure, "Top")[column]
    return [(name.get_text(), bar.get_width()) for name, bar in zip(axes.get_yticklabels(), axes.patches, strict=True)]


def binned(axes):
    return sum(bar.get_height() for bar in axes.patches)


@pytest.fixture(scope="module")
def chains():
    with bsp.read(CHAINS, inline=True, partitions=3) as graph:
        yield graph


def test_a_run_and_its_values_are_drawn(inline, tmp_path):
    with bsp.read(networkx.scale_free_graph(500, seed=1), inline=inline, partitions=2) as graph:
        result = pagerank(graph)
        figure = result.plot(tmp_path / "run.PNG")
        assert top_of(figure) == [(str(id), rank) for id, rank in result.top(10).to_dict().items()]
    assert binned(*panels(figure, "Distribution")) == 500
    _, unsettled = panels(figure, "Convergence")[0].lines
    assert list(unsettled.get_ydata()) == [step.active - step.voted for step in result.history]
    seconds = sum(sum(step.partition_seconds) for step in result.history)
    assert binned(*panels(figure, "Time by partition")) == pytest.approx(seconds)
    assert not panels(figure, "The graph")
    assert (tmp_path / "run.PNG").read_bytes().startswith(b"\x89PNG")


def test_labels_are_counted_and_a_peer_program_has_barriers(chains):
    figure = wcc(chains).plot()
    assert top_of(figure) == [("0", 200), ("200", 60), ("260", 30), ("290", 11)]
    assert binned(*panels(figure, "Distribution")) == 4
    assert figure.get_suptitle().endswith(("barrier", "barriers"))


def test_empty_cells_are_mentioned(chains):
    (axes,) = panels(bfs(chains, source=260).plot(), "Distribution")
    assert binned(axes) == 30
    assert "271 without a value" in axes.get_xlabel()


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        (lambda n: np.full(len(n), 0.5), 301),
        (lambda n: np.zeros(len(n), int), 301),
        (lambda n: 1 + n * 1e-16, 301),
        (lambda n: n - 150, 301),
        (lambda n: n + 2**62, 301),
        (lambda n: np.where(n == 7, 10**6, n % 2), 150),
        (lambda n: 1.5**n, 301),
        (lambda n: np.where(n < 100, np.inf, np.where(n < 200, np.nan, n)), 101),
        (lambda n: np.ma.masked_all(len(n)), 0),
        (lambda n: n % 3 == 0, 2),
    ],
)
def test_the_histogram_holds_every_value_that_it_can(chains, values, shown):
    async def columns(peer):
        numbers = peer.partition.numbers
        return {"pair": np.zeros((len(numbers), 2)), "value": values(numbers), "number": numbers}

    assert list(map(binned, panels(chains.compute(columns).plot(), "Distribution"))) == [shown, 301]


def test_streamed_rows_are_counted_by_their_first_column(chains):
    async def rows(peer):
        for _ in range(3):
            yield {"a": peer.partition.numbers // 200, "b": peer.partition.numbers}

    assert top_of(chains.stream(rows).plot()) == [("0", 600), ("1", 303)]


def test_a_small_graph_is_drawn_with_its_ids_as_plain_text(tmp_path):
    ids = ["$x^2$", r"$\frac{$", "<b>&amp;", "_under", "北京"]
    with bsp.read(list(zip(ids, [*ids[1:], ids[-1]], strict=True)), inline=True, partitions=7) as graph:
        result = pagerank(graph)
        (axes,) = panels(result.plot(tmp_path / "run.svg"), "The graph")
        assert np.argsort(axes.collections[0].get_sizes()).tolist() == np.argsort(result.to_arrow()["rank"]).tolist()
    texts = [text.text for text in ElementTree.parse(tmp_path / "run.svg").iterfind(".//{*}text")]
    assert [texts.count(id) for id in ids] == [2] * len(ids)


@pytest.mark.parametrize("edges", ["", "1 1\n"])
def test_the_least_graphs_are_drawn(edges, tmp_path):
    (tmp_path / "g.txt").write_text(edges)
    with bsp.read(tmp_path / "g.txt", inline=True, partitions=2) as graph:
        for result in pagerank(graph), wcc(graph), graph.vertices:
            assert result.plot(tmp_path / "run.svg").get_suptitle().startswith(f"{graph.num_vertices} vertices")


@pytest.mark.parametrize(("name", "cause"), [("run.pdf", ".png or .svg"), ("absent/run.png", "no folder")])
def test_a_bad_picture_is_refused_before_the_input_is_read(command, name, cause):
    done = command("pagerank", "no-such-input", "--plot", name)
    assert done.returncode == 2 and cause in done.stderr


def test_the_library_is_named_if_matplotlib_is_missing(chains, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(bsp.InputError, match="pip install matplotlib"):
        chains.vertices.plot()
