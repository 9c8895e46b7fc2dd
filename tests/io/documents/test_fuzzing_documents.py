"""Any bytes give a graph or an `InputError`, in a time that is linear in their number."""

import os
import random
import time

import pytest

import bsp

ROUNDS = int(os.environ.get("BSP_FUZZ_ROUNDS", "150"))
SECONDS = 2
"""Of processor time, for one input. The long ones would take minutes if any step were quadratic."""

SAMPLES = {
    "graphml": """<?xml version="1.0" encoding="UTF-8"?> <!-- Written by bsp --> <graphml>
<key id="w" for="edge" attr.name="weight" attr.type="double"> <default> 2 </default> </key>
<key id="n" for="all" attr.name="name" attr.type="int"/> <key id="g" for="node" yfiles.type="nodegraphics"/>
<graph edgedefault="directed"> <node id="n0"> <data key="n"> 1 </data> <port name="p"/> </node>
<node id="n1"> <data key="g"> <y:Geometry x="1" y="2"/> <y:NodeLabel> b_x0001_ </y:NodeLabel> </data>
<graph> <node id="n2"/> </graph> </node> <edge source="n0" target="n1" directed="false"> <data key="w"> 1.5 </data>
</edge> <edge source="n1" target="n2"> <data key="n"> 2024-01-31 </data> </edge> </graph> </graphml>""",
    "gexf": """<gexf> <graph defaultedgetype="directed"> <attributes class="edge">
<attribute id="0" title="name" type="boolean"> <default> true </default> </attribute> </attributes>
<nodes> <node id="1" label="a"> <viz:color hex="#010203"/> <viz:position x="1" y="2"/> <spell start="1"/>
<nodes> <node id="2"/> </nodes> </node> </nodes> <edges> <edge source="1" target="2" weight="3" type="mutual">
<attvalue for="0" value="false"/> </edge> <edge source="2" target="3"/> </edges> </graph> </gexf>""",
    "gml": """Creator "Written by bsp"
attribute [ for "edge" key "k" name "name" type "boolean" ] graph [ directed 1 # a comment
node [ id 1 label "a&#233;&amp;" graphics [ x 1.0 y 2 fill "#010203" ] ] node [ id 2 label "b" home [ k 1 ] ]
edge [ source 1 target 2 weight 1e-7 k 1 ] edge [ source 2 target 1 directed 0 ] ]""",
}
NOISE = [*'<>&"[]#\0\r\xff', "", "&#0;", "&#xD800;", "&#9999999;", "9" * 30, "-", "NaN", "<![CDATA[", "<!--", "id"]

GRAPHML, GEXF = "<graphml><graph>", "<gexf><graph>"
LONG = {
    "hashes": ("", "#", "\n1 2"),
    "open comments": ("", "<!--", ""),
    "instructions": ("", "<?a?> ", ""),
    "creators": ("", 'Creator "\n', ""),
    "one long tag": (GRAPHML + '<node id="a" k="', "x", '"/></graph></graphml>'),
    "nested graphs": (GRAPHML, '<node id="a"><graph>', ""),
    "one value many times": (GEXF + '<node id="a">', '<attvalue for="k" value="{}"/>', "</node></graph></gexf>"),
    "an attribute for each node": (GEXF, '<node id="{0}"><attvalue for="{0}" value="1"/></node>', "</graph></gexf>"),
    "digits": (GRAPHML + '<node id="a"><data key="k">', "1", "x</data></node></graph></graphml>"),
    "numberings": (GRAPHML + '<node id="n0"/><node id="n0', "::n0", 'x"/></graph></graphml>'),
    "blanks": ("graph [", " ", "?"),
    "comments after a key": ("graph [ k", " #\n", "]"),
    "a long key": ("graph [ ", "k", ""),
    "lists": ("graph [ node [ id 1 ", "k [ ", ""),
    "entities": ('graph [ node [ id 1 k "', "&#1", '" ] ]'),
}


def outcome(path, text, **options):
    path.write_bytes(text.encode("latin-1"))
    started = time.process_time()
    try:
        with bsp.read(path, inline=True, partitions=1, **options):
            found = "graph"
    except bsp.InputError:
        found = "refusal"
    return found, time.process_time() - started


def mutated(text, choices):
    words = text.split(" ")
    for _ in range(choices.randint(1, 3)):
        at, other = choices.randrange(len(words)), choices.choice(words)
        cut = choices.randint(0, len(words[at]))
        noisy = words[at][:cut] + choices.choice(NOISE) + words[at][cut:]
        words[at] = choices.choice(["", other, f"{words[at]} {other}", noisy])
    return " ".join(words)


@pytest.fixture(scope="module", autouse=True)
def compiled(tmp_path_factory):
    """Compiling is no part of an input's time."""
    path = tmp_path_factory.mktemp("samples") / "g"
    for text in *SAMPLES.values(), "1 2":
        for options in {}, {"weighted": False}, {"ids": "text"}, {"undirected": True}:
            assert outcome(path, text, **options)[0] == "graph"


@pytest.mark.parametrize("format", SAMPLES)
def test_damaged_documents(tmp_path, format):
    choices, seen = random.Random(format), set()
    outcome(tmp_path / "g", SAMPLES[format], edge_columns=["name"])
    for _ in range(ROUNDS):
        text = mutated(SAMPLES[format], choices)
        found, seconds = outcome(tmp_path / "g", text, format=format, edge_columns=choices.choice([[], ["name"]]))
        assert seconds < SECONDS, text
        seen.add(found)
    assert seen == {"graph", "refusal"}


@pytest.mark.parametrize("name", LONG)
def test_long_repetitions(tmp_path, name):
    head, piece, tail = LONG[name]
    text = head + "".join(piece.format(number) for number in range(300_000 // len(piece))) + tail
    assert outcome(tmp_path / "g", text)[1] < SECONDS
