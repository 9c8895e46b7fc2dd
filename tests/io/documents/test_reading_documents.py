"""GraphML, GEXF and GML in the forms that other programs give them."""

import codecs
import datetime
import gzip
import io
import subprocess
import sys

import igraph
import networkx as nx
import pytest

import bsp
from bsp.algorithms import route, sssp
from bsp.io.documents.reading import contents, gml_tokens, xml_parser


def graphml(body, keys="", default="directed"):
    return f'<graphml xmlns:y="y">{keys}<graph edgedefault="{default}">{body}</graph></graphml>'


def key(name, kind="edge", type="string", default=None):
    default = "" if default is None else f"<default>{default}</default>"
    return f'<key id="{kind}-{name}" for="{kind}" attr.name="{name}" attr.type="{type}">{default}</key>'


def node(id, **values):
    return f'<node id="{id}">{data("node", values)}</node>'


def edge(source, target, /, **values):
    return f'<edge source="{source}" target="{target}">{data("edge", values)}</edge>\n'


def data(kind, values):
    return "".join(f'<data key="{kind}-{name}">{value}</data>' for name, value in values.items())


def gexf(nodes, edges, attributes="", namespace="http://gexf.net/1.3"):
    graph = f'<graph defaultedgetype="directed">{attributes}<nodes>{nodes}</nodes><edges>{edges}</edges></graph>'
    return f'<?xml version="1.0"?>\n<gexf xmlns="{namespace}" xmlns:viz="{namespace}/viz">{graph}</gexf>'


def rows(result):
    return [tuple(row.values()) for row in result.to_arrow().to_pylist()]


@pytest.fixture(params=[1, 3])
def read(request, tmp_path):
    graphs = []

    def read(text, **options):
        (path := tmp_path / "g").write_bytes(text if isinstance(text, bytes) else text.encode())
        graphs.append(bsp.read(path, inline=True, partitions=request.param, **options))
        return graphs[-1]

    yield read
    for graph in graphs:
        graph.close()


@pytest.mark.parametrize("banner", ["#" * 60 + "\n", "# a note\r\n" * 60, "# \n" * 20_000])
def test_comments_above_an_edge_list_are_passed_at_once(read, banner):
    assert rows(read(f"{banner}1 2\n2 3\n").edges) == [(1, 2), (2, 3)]


def test_nested_graphs_and_closed_groups_are_laid_flat(read):
    inner = f"<graph>{data('node', {'k': 'of the graph'})}{node('p')}{node('q', k=1)}{edge('p', 'q')}</graph>"
    group = f'<node id="box" yfiles.foldertype="folder">{inner}{data("node", {"k": 2})}</node>'
    graph = read(graphml(node("r") + group + edge("r", "p"), key("k", "node", "int")))
    assert graph.vertices.to_dict() == {"box": 2, "p": None, "q": 1, "r": None}
    assert rows(graph.edges) == [("p", "q"), ("r", "p")]


def test_nested_nodes_of_gexf_know_their_parent(read):
    graph = read(gexf('<node id="a"><nodes><node id="b"/></nodes></node>', '<edge source="b" target="c"/>'))
    assert graph.vertices.to_dict("pid") == {"a": None, "b": "a", "c": None}


@pytest.mark.parametrize(
    "text",
    [
        graphml('<edge id="0" source="1" target="2"/>' * 2),
        gexf("", '<edge id="0" source="1" target="2"/>' * 2),
        "graph [ directed 1 node [ id 1 ] node [ id 2 ] edge [ source 1 target 2 ] edge [ source 1 target 2 ] ]",
    ],
)
def test_repeated_edges_stay(read, text):
    assert rows(read(text).edges) == [(1, 2), (1, 2)]


def test_defaults_fill_the_cells_that_are_not_given(read):
    keys = key("color", "node", default="red") + key("weight", type="double", default=2.5)
    body = node("a") + node("b", color="blue") + node("c", color="") + edge("a", "b") + edge("b", "c", weight=4)
    graph = read(graphml(body, keys))
    assert graph.vertices.to_dict() == {"a": "red", "b": "blue", "c": None}
    assert rows(graph.edges) == [("a", "b", 2.5), ("b", "c", 4.0)]


def test_lengths_that_are_declared_as_text_are_numbers(read):
    body = edge("a", "b", length=9.5, oneway=True) + edge("b", "c", length=20, oneway=False)
    text = graphml(body + edge("a", "c", length=100.0, oneway=True), key("length") + key("oneway"))
    with pytest.raises(bsp.InputError, match=r"numbers in 'length'.*weight=NAME"):
        route(read(text), source="a", target="c")
    assert route(read(text, weight="length"), source="a", target="c").to_dict() == {"a": 0, "b": 9.5, "c": 29.5}
    assert rows(read(text, where="length < 50 and oneway").edges) == [("a", "b", 9.5, True)]


@pytest.mark.parametrize(
    ("type", "cells", "values"),
    [
        ("string", ["1", " -2\n", "NA"], [1, -2, None]),
        ("string", ["1", "2.5", "1e-07"], [1.0, 2.5, 1e-7]),
        ("string", ["1", "007"], ["1", "007"]),
        ("string", ["1", "[2, 3]", "NA"], ["1", "[2, 3]", "NA"]),
        ("string", ["0.5", "9007199254740993"], ["0.5", "9007199254740993"]),
        ("string", ["1", str(2**64 - 1)], [1, 2**64 - 1]),
        (
            "string",
            ["9999-12-31", "2024-01-31T09:30:00"],
            [datetime.datetime(9999, 12, 31), datetime.datetime(2024, 1, 31, 9, 30)],
        ),
        ("string", ["2024-01-31", "2024-13-45"], ["2024-01-31", "2024-13-45"]),
        ("double", ["1", "INF"], [1.0, float("inf")]),
        ("int", ["007", "8"], [7, 8]),
        ("int", ["1", "1.5"], [1.0, 1.5]),
        ("long", ["1", str(10**30)], ["1", str(10**30)]),
        ("boolean", ["0", "True"], [False, True]),
    ],
)
def test_all_cells_decide_the_type(read, monkeypatch, type, cells, values):
    monkeypatch.setattr(contents, "BATCH_BYTES", -1)  # a batch for each edge
    body = "".join(edge(number, 0, k=cell) for number, cell in enumerate(cells))
    found = read(graphml(body, key("k", type=type)), edge_columns=["k"]).edges.to_arrow()["k"].to_pylist()
    assert repr(found) == repr(values)


def test_attributes_may_have_the_names_of_a_tables_columns(read):
    values = {"Weight": 2, "from": "x", "to": "y", "type": "undirected", "source": "z"}
    graph = read(graphml(edge("a", "b", **values), "".join(map(key, values))), edge_columns=["from", "to", "type"])
    assert rows(graph.edges) == [("a", "b", 2.0, "x", "y", "undirected")]


def test_a_weight_that_is_only_declared_is_none(read):
    text = graphml(edge("a", "b"), key("weight", type="double"))
    assert not read(text).weighted
    with pytest.raises(bsp.InputError, match="has no weights"):
        read(text, weighted=True)


def test_keys_may_follow_the_graph_as_cytoscape_2_puts_them(read):
    graph = '<graph edgedefault="directed"><edge source="a" target="b"><data key="weight">2</data></edge></graph>'
    text = f'<graphml>{graph}<key id="weight" for="edge" attr.name="weight" attr.type="double"/></graphml>'
    assert rows(read(text).edges) == [("a", "b", 2.0)]


@pytest.mark.parametrize("namespace", ["http://www.gexf.net/1.3", "http://www.gephi.org/gexf/1.1draft", "x"])
def test_gexf_in_any_namespace_with_its_drawing(read, namespace):
    drawing = '<viz:position x="1.5" y="-2.0"/><viz:size value="4.0"/><viz:color hex="#ff0010"/>'
    nodes = f'<node id="a" label="1.10"><attvalues><attvalue for="0" value="9.5"/></attvalues>{drawing}</node>'
    attributes = '<attributes class="node"><attribute id="0" title="x" type="double"/></attributes>'
    assert read(gexf(nodes, "", attributes, namespace)).vertices.to_arrow().to_pylist() == [
        {"id": "a", "label": "1.10", "x": 9.5, "viz_x": 1.5, "y": -2.0, "size": 4.0, "r": 255, "g": 0, "b": 16}
    ]


MIXED = {
    "graphml": graphml(
        edge(1, 2) + '<edge source="3" target="2" directed="false"/><edge source="3" target="3" directed="0"/>'
    ),
    "gexf": gexf(
        "",
        '<edge source="1" target="2"/><edge source="3" target="2" type="undirected"/>'
        '<edge source="3" target="3" type="mutual"/>',
    ),
    "gml": "graph [ node [ id 1 ] node [ id 2 ] node [ id 3 ] edge [ source 1 target 2 ] edge [ source 3 target 2"
    " directed 0 ] edge [ source 3 target 3 directed 0 ] directed 1 ]",
}


@pytest.mark.parametrize("format", MIXED)
def test_an_undirected_edge_among_directed_ones_is_two_arcs(read, format):
    assert rows(read(MIXED[format]).edges) == [(1, 2), (2, 3), (3, 2), (3, 3)]
    assert rows(read(MIXED[format], directed=True).edges) == [(1, 2), (3, 2), (3, 3)]
    assert read(MIXED[format], undirected=True).num_edges == 5


def test_a_graph_over_time_is_all_of_its_times(read):
    values = '<attvalue for="weight" value="1" end="2"/><attvalue for="weight" value="3" start="2"/>'
    spells = '<spells><spell start="1"/></spells>'
    text = gexf(f'<node id="a">{spells}</node>', f'<edge source="a" target="b"><attvalues>{values}</attvalues></edge>')
    with pytest.raises(bsp.InputError, match=r"line 2: the weight '1,3' is not one finite number.*weighted=False"):
        read(text)
    assert read(text, weighted=False).vertices.to_dict("start") == {"a": 1, "b": None}


def yed_node(id, label):
    drawing = (
        f'<y:ShapeNode><y:Geometry x="1.5" y="2.5"/><y:NodeLabel>{label}<y:LabelModel/>\n</y:NodeLabel></y:ShapeNode>'
    )
    return f'<node id="{id}"><data key="d6">{drawing}</data></node>'


YED_KEY = '<key for="node" id="d6" yfiles.type="nodegraphics"/>'
CYTOSCAPE_KEYS = key("SUID", "node", "long") + key("name", "node") + key("SUID", type="long")


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        (graphml(yed_node("n0", "Ann") + yed_node("n1::n0", "Bob") + edge("n0", "n1::n0"), YED_KEY), ("Ann", "Bob")),
        (graphml(yed_node("n0", "Ann") + yed_node("n1", "Ann") + edge("n0", "n1"), YED_KEY), ("n0", "n1")),
        (
            graphml(
                edge(72, 71, SUID=9) + node(71, SUID=71, name="p53") + node(72, SUID=72, name="Rb"), CYTOSCAPE_KEYS
            ),
            ("Rb", "p53"),
        ),
        (graphml(node(71, SUID=71, name="p53") + node(72, SUID=72) + edge(71, 72), CYTOSCAPE_KEYS), (71, 72)),
        (graphml(node(71, name="Ann") + node(72, name="Bob") + edge(71, 72), key("name", "node")), (71, 72)),
        (
            'Creator Gephi\ngraph\n[\nnode [ id A label "é&#233;&eacute;&x;" ] edge [ source A target A ] ]',
            ("ééé&x;",) * 2,
        ),
    ],
)
def test_names_replace_a_writers_numbering_if_they_are_unique(read, text, ends):
    graph = read(text)
    assert rows(graph.edges) == [ends]
    assert sssp(graph, source=ends[0]).to_dict()[ends[1]] == (ends[0] != ends[1])


def test_the_lists_of_gml(read):
    lists = 'graphics [ x 1.5 y 2.5 fill "#010203" Line [ point [ x 9 ] ] ] home [ city "Rome" ] tag "a" tag "b"'
    assert read(f"graph [ node [ id 1 # a comment\n {lists} ] ]").vertices.to_arrow().to_pylist() == [
        {"id": 1, "home.city": "Rome", "tag": "a,b", "x": 1.5, "y": 2.5, "r": 1, "g": 2, "b": 3}
    ]


def test_the_labels_of_gml_stay_text(read):
    graph = read('graph [ node [ id 1 label "1.10" ] node [ id 2 label "1.1" ] ]')
    assert graph.vertices.to_dict("label") == {"1.1": "1.1", "1.10": "1.10"}


def test_encodings_and_archives(read):
    text, wanted = graphml(edge("é", "b")), [("é", "b")]
    assert rows(read(codecs.BOM_UTF8 + text.encode()).edges) == wanted
    assert rows(read(gzip.compress(text.encode())).edges) == wanted
    assert rows(read(f'<?xml version="1.0" encoding="ISO-8859-1"?>{text}'.encode("latin-1")).edges) == wanted
    assert (
        rows(read(f'<?xml version="1.0" encoding="UTF-16"?>{text}'.encode("utf-16"), encoding="utf-16").edges) == wanted
    )
    with pytest.raises(bsp.InputError, match="encoding="):
        read(text.encode("cp1252"))


@pytest.mark.parametrize("format", ["graphml", "gexf", "gml"])
@pytest.mark.parametrize("chunk_bytes", [5, 64])
def test_chunks_and_batches_may_end_anywhere(read, tmp_path, monkeypatch, format, chunk_bytes):
    network = nx.relabel_nodes(nx.gnm_random_graph(20, 60, seed=1, directed=True), lambda number: f"é {number}")
    for number, (source, target) in enumerate(network.edges):
        network[source][target]["weight"] = network.nodes[source]["last"] = number / 8
    getattr(nx, f"write_{format}")(network, tmp_path / "written")
    monkeypatch.setattr(contents, "BATCH_BYTES", 500)
    monkeypatch.setattr(contents, "_SPOOL_BYTES", 1000)
    for module in gml_tokens, xml_parser:
        monkeypatch.setattr(module, "CHUNK_BYTES", chunk_bytes)
    graph = read((tmp_path / "written").read_bytes())
    assert sorted(rows(graph.edges)) == sorted(network.edges(data="weight"))
    assert graph.vertices.to_dict("last") == dict(network.nodes(data="last"))


def test_igraphs_repeated_edges_and_exponents(read, tmp_path):
    edges = [("a", "b", 1e-7), ("a", "b", 1e20)]
    igraph.Graph.TupleList(edges, directed=True, weights=True).write_gml(str(tmp_path / "written"))
    assert rows(read((tmp_path / "written").read_bytes()).edges) == edges


def test_a_negative_weight_is_placed(read):
    with pytest.raises(bsp.InputError, match="line 2: the weight '-2' is negative"):
        sssp(read(graphml(edge(1, 2, weight=1) + edge(2, 3, weight=-2), key("weight"))), source=1)


LAUGHS = '<!DOCTYPE graphml [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;&a;">]>'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LAUGHS + graphml(node("&b;")), "line 1: the DOCTYPE defines entities"),
        ('<!DOCTYPE graphml SYSTEM "absent.dtd">' + graphml(node("a", k="&b;")), "the entity 'b'"),
        (graphml("<a>" * 20_000), "nested deeper"),
        (graphml(node("a"), key("k", "node", default="x" * 2000)), "the default is longer"),
        (graphml(edge(1, 2) + edge(2, 3))[:-30], r"line 2, column \d+: the XML is damaged.*cut short"),
        ('<?xml version="1.0" encoding="none"?><gexf/>', "declares an encoding"),
        (graphml("\n<hyperedge/>"), "line 2: a hyperedge"),
        (graphml("</graph>\n<graph>"), "line 2: a second graph"),
        ("<gexf/>", "holds no graph"),
        (graphml('\n<edge source="a"/>'), "line 2: the edge lacks"),
        (graphml(edge("a", "b") + edge("a", "")), "line 2: the id is empty"),
        (graphml(edge(1, 2, weight="1,5"), key("weight")), "the weight '1,5'"),
        (graphml(edge(1, 2, weight=5) + key("weight")), "declared after its first use"),
        (gexf("", '<edge source="a" target="b" type="up"/>'), "not 'up'"),
        ("graph [ node [ id 1 ]\nedge [ source 1 target 2 ] ]", "line 2: no node has the id '2'"),
        ("graph [ node [ id 1 ] node [ id 1 ] ]", "several nodes have the id '1'"),
        ("graph [ node [ id 1 ]\nnode [ id 2", "line 2: the list that starts here does not end"),
        ('graph [ node [ id 1\nlabel "a ] ]', "line 2: the value that starts here does not end"),
        ("graph [ node [ id 1 ] ]\nnode [ id 2 ] ]", "line 2: the node is in no graph"),
        ("graph [ node [ id 1\nnode [ id 2 ] ] ]", "line 2: the node is within another list"),
        ("graph [ node [ id 1\n2 3 ] ]", "line 2: '2 3 ] ]' is not a key"),
        ("graph [ " + "a [ " * 20_000, "does not end"),
    ],
    ids=lambda value: value[:40],
)
def test_a_refusal_names_its_cause(tmp_path, text, message):
    (tmp_path / "g").write_text(text)
    with pytest.raises(bsp.InputError, match=message):
        bsp.read(tmp_path / "g", inline=True)


def test_an_unknown_attribute_is_refused_with_those_that_there_are(read):
    with pytest.raises(bsp.InputError, match=r"no column 'lenght'.*'length'"):
        read(graphml(edge(1, 2, length=3), key("length")), weight="lenght")


def test_the_command_needs_no_networkx(tmp_path):
    (tmp_path / "g.gml").write_text(MIXED["gml"])
    script = "import sys; sys.modules['networkx'] = None; from bsp.cli.main import main; main()"
    words = "degrees", tmp_path / "g.gml", "--top", "1", "-o", tmp_path / "out.gexf"
    subprocess.run([sys.executable, "-c", script, *words], check=True, timeout=120)
    assert dict(nx.read_gexf(tmp_path / "out.gexf").nodes(data="in_degree")) == {"2": 2}


def test_a_fault_in_a_pipe_is_placed(monkeypatch):
    text = graphml(edge(1, 2, weight=1) + edge(2, 3, weight="x"), key("weight"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    with pytest.raises(bsp.InputError, match="standard input, line 2: the weight 'x'"):
        bsp.read("-", inline=True)
