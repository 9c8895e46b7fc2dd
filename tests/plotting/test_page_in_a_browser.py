"""A page, used with a real pointer and keys. After each test the console must be clean, and no request made."""

import math

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

import bsp
from bsp.algorithms import bfs, wcc
from bsp.plotting.page.limits import MAX_EDGES, MAX_VERTICES
from tests.plotting.browser import Tab, chromium, complaints

pytest.importorskip("bokeh")

PAYMENTS = [("ann", "bob", 5), ("bob", "ann", 7), ("ann", "bob", 9), ("bob", "cy", 1), ("cy", "cy", 2), ("cy", "di", 3)]
PEOPLE = {"id": ["ann", "bob", "cy", "di"], "rank": [1.0, 4.0, 2.0, 0.5], "team": ["red", "red", "blue", "red"]}
HOSTILE = [
    "</script><script>window.ran = 1</script>",
    '<img src="missing.png" onerror="window.ran = 1">',
    "<!--<script>",
    "\"></iframe>&amp;'",
    "$$x^2$$ $data ${script}",
    "@x @{y} {{x}}",
    "a\u2028b\nc",
    "\u202eمرحب",
    "__proto__",
]
CORNER = 300, 10


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    def open_page(result, name="page.html", in_a_notebook=False, **options):
        page = result.explore(tmp_path / name, **options)
        if in_a_notebook:
            (tmp_path / name).write_text(f'<meta charset="utf-8"><body style="margin: 0">{page._repr_html_()}', "utf-8")
        return Tab(browser, tmp_path / name, in_a_notebook)

    yield open_page
    assert complaints(browser) == []


@pytest.fixture(scope="module")
def payments():
    with bsp.read(PAYMENTS, vertices=pa.table(PEOPLE), inline=True, partitions=2) as graph:
        yield graph


def test_hovering_shows_the_values_of_a_vertex_and_of_edges(show, payments):
    tab = show(payments.vertices)
    assert tab.hover(tab.place_of("bob")) == ["bob", "rank", "4", "team", "red", "edges here", "4"]
    assert " ".join(tab.hover(tab.between("ann", "bob"))) == "ann bob weight 5 ann bob weight 9 bob ann weight 7"
    (x, y), away = tab.place_of("cy"), tab.drawn("back.loops")["size"][0]
    assert tab.hover((x + away, y + away)) == ["cy", "cy", "weight", "2"]
    assert tab.hover(CORNER) == []


def test_a_click_lights_up_the_neighbours_or_a_group(show, payments):
    tab = show(payments.vertices)
    tab.click(tab.place_of("bob"))
    assert sorted(tab.drawn("names")["text"]) == ["ann", "bob", "cy"]
    assert (len(tab.drawn("front.dots")["x"]), len(tab.drawn("front.lines")["x0"])) == (3, 2)
    assert tab.texts("#details b") == ["bob"]
    tab.click(CORNER)
    assert (tab.drawn("front.dots")["x"], tab.texts("#details b")) == ([], [])
    tab.find("#legend button:last-child").click()
    assert tab.drawn("names")["text"] == ["cy"]


def test_a_dragged_vertex_takes_its_edges_and_arrows_along(show, payments):
    tab = show(payments.vertices)
    still, arrows = tab.place_of("cy"), tab.drawn("back.arrows")
    tab.drag(tab.place_of("di"), (still[0], still[1] - 200))
    assert tab.place_of("di") == pytest.approx((still[0], still[1] - 200), abs=1.5)
    assert tab.place_of("cy") == still
    x, y = tab.value("[vertices[3].x, vertices[3].y]")
    lines, moved = tab.drawn("back.lines"), tab.drawn("back.arrows")
    assert (lines["x1"][-1], lines["y1"][-1]) == (x, y)
    assert len(arrows["x"]) == len(moved["x"]) == 4
    assert (moved["x"][-1], moved["angle"][-1]) == pytest.approx((x, 0), abs=0.02)  # it points up
    assert y - 0.3 < moved["y"][-1] < y


def test_panning_zooming_and_showing_all_again(show, payments):
    tab = show(payments.vertices)
    ann, bob = tab.place_of("ann"), tab.place_of("bob")
    tab.drag(CORNER, (CORNER[0] + 60, CORNER[1] + 40))
    assert tab.place_of("ann") == pytest.approx((ann[0] + 60, ann[1] + 40), abs=1)
    tab.scroll(tab.place_of("ann"), -120)
    assert math.dist(tab.place_of("ann"), tab.place_of("bob")) > 1.1 * math.dist(ann, bob)
    assert tab.hover(tab.place_of("bob"))[0] == "bob"
    tab.find("#fit").click()
    assert tab.place_of("ann") == pytest.approx(ann)


def test_a_search_finds_an_id_that_a_float_would_round(show):
    ids = [2**62 + n for n in range(20)]
    with bsp.read([(id, id + 1) for id in ids[:-1]], undirected=True, inline=True) as graph:
        tab = show(bfs(graph, source=ids[0]))
    tab.search("none")
    assert tab.texts("#matches p") == ["no such id"]
    tab.search(str(ids[0])[:5])
    assert tab.texts("#matches p") == ["and 12 more"]
    tab.search(f"{ids[7]}\n")
    assert tab.texts("#details bdi")[:3] == [str(ids[7]), "depth", "7"]
    assert sorted(tab.drawn("names")["text"]) == list(map(str, ids[6:9]))
    assert tab.drawn("front.arrows")["x"] == []
    assert tab.texts("#legend bdi")[::8] == ["0 to 2", "17 to 19"]


def test_the_largest_groups_get_colours_and_the_menus_change_them(show):
    stars = [(100 * size, 100 * size + leaf) for size in range(2, 14) for leaf in range(1, size)]
    with bsp.read(stars, inline=True) as graph:
        tab = show(wcc(graph))
    assert tab.texts("#legend bdi") == [*map(str, range(1300, 400, -100)), "other"]
    assert tab.texts("#legend .quiet") == [*map(str, range(13, 4, -1)), "9"]
    assert len(set(tab.drawn("back.dots")["fill_color"])) == 10
    tab.find("#color option:last-child").click()
    assert (len(set(tab.drawn("back.dots")["fill_color"])), tab.texts("#legend bdi")) == (1, [])


def test_odd_values_are_sized_coloured_and_shown(show):
    class Odd(bsp.VertexProgram):
        state = bsp.State(thing=object)

        def compute(self, v, incoming):
            v.state.thing = {"k": [v.number]}
            v.vote_to_halt()

    async def columns(peer, things):
        value = pa.array([-math.inf, math.nan, None, -5.0, 0.0, 1e300, math.inf])
        return {"value": value, "big": np.full(7, 2**63 - 1), "list": np.ones((7, 2), int), "thing": things}

    with bsp.read([(n, n + 1) for n in range(6)], inline=True, partitions=1, interpreted=True) as graph:
        tab = show(graph.compute(columns, graph.run(Odd())["thing"]), color="value")
    sizes = tab.value("vertices.map((vertex) => vertex.radius)")
    assert 0 < sizes[0] == sizes[1] == sizes[2] == sizes[3] <= sizes[4] < sizes[5] == sizes[6] < 50
    assert tab.texts("#legend bdi") == ["-5", "0", "1e+300", "-inf", "nan", "inf", "no value"]
    assert tab.hover(tab.place_of(1))[2:-2:2] == ["nan", str(2**63 - 1), "1,1", '{"k": [1]}']


@pytest.mark.parametrize("in_a_notebook", [False, True])
def test_users_text_stays_text(show, in_a_notebook):
    name, ids = HOSTILE[1], [*HOSTILE, "long" * 5000]
    edges = pa.table({"source": ids, "target": [*ids[1:], ids[0]], HOSTILE[0]: ids})
    with bsp.read(edges, edge_columns=[HOSTILE[0]], vertices=pa.table({"id": ids, name: ids}), inline=True) as graph:
        tab = show(graph.vertices, f"{name} $$x$$.html", in_a_notebook, color=name)
    for id in HOSTILE:
        assert tab.hover(tab.place_of(id))[:3] == [id, name, id]
    assert tab.hover(tab.between(*ids[:2])) == [ids[0], ids[1], HOSTILE[0], ids[0]]
    assert len(tab.hover(tab.place_of(ids[-1]))[0]) == 200
    assert len(set(tab.texts("#legend bdi")) & set(HOSTILE)) == 8
    assert tab.texts("h1, title") == [f"{name} $$x$$"] * 2
    tab.search("<")
    assert set(tab.texts("#matches bdi")) == set(HOSTILE[:4])
    tab.search("long\n")
    assert tab.texts("#details b") == [ids[-1]]
    assert tab.value("[window.ran, document.images.length, document.scripts.length]") == [None, 0, 3]


@pytest.mark.parametrize("count", [0, 1])
def test_the_least_pages_open(show, payments, count):
    tab = show(payments.vertices.filter(f"rank < {count}"))
    assert tab.drawn("names")["text"] == ["di"] * count


def test_a_page_at_the_limits_opens_and_shows_arrows_from_nearer(show):
    with bsp.read(nx.gnm_random_graph(MAX_VERTICES, MAX_EDGES, seed=1, directed=True), inline=True) as graph:
        tab = show(graph.degrees)
    assert len(tab.drawn("back.dots")["x"]) == MAX_VERTICES
    assert tab.find("#crowded").is_displayed()
    tab.search("4321\n")
    assert tab.hover(tab.place_of(4321))[0] == "4321"
    assert tab.drawn("front.arrows")["x"] and not tab.find("#crowded").is_displayed()
