"""Small files as people write them: each gives its graph, or is refused with the option that settles it."""

import pytest

from bsp.errors import InputError
from tests.io.reading.readback import plan, read_graph

GEPHI = "Source,Target,Type\n"

# The edges are written `source>target` or `source>target>weight`, between bars.
READ = {
    "one row": ("a b", {}, "a>b"),
    "comments only": ("# no edges\n", {"weighted": True}, ""),
    "header only": ("source,target\n", {}, ""),
    "ids like comments": ("# tags\n#ai %41\n%41 #ai\n", {}, "#ai>%41|%41>#ai"),
    "marks above integers": ("#Nodes: 2\n%x\n1 2\n", {}, "1>2"),
    "tabs and blanks mixed": ("1 2\n1\t3\n2 \t3\n", {}, "1>2|1>3|2>3"),
    "aligned by tabs": ("1\t\t2\n1\t\t3\n", {}, "1>2|1>3"),
    "links after a tab": ("1\t2 3\n2\t1\n", {}, "1>2|1>3|2>1"),
    "words after a tab": ("a\tb c\nb\ta\n", {"format": "adjacency"}, "a>b|a>c|b>a"),
    "lists after a blank": ("A B,C\nB C,A\nC A,B\n", {}, "A>B|A>C|B>C|B>A|C>A|C>B"),
    "names with blanks": ("Al Fox,Bo Ray\nBo Ray,Cy Day\n", {}, "Al Fox>Bo Ray|Bo Ray>Cy Day"),
    "comma in a name": ("Acme\tOak, East\nBolt\tElm, West\n", {}, "Acme>Oak, East|Bolt>Elm, West"),
    "comma in a URL": ("a/x,y b\nb c\nb a/x,y\nc b\n", {}, "a/x,y>b|b>c|b>a/x,y|c>b"),
    "blanks after commas": ("a, b\nb, c\n", {}, "a>b|b>c"),
    "ids with points": ("0704.01 0704.02\n0704.01 0704.03\n", {}, "0704.01>0704.02|0704.01>0704.03"),
    "ids that differ in digits": ("u1 u2\nu3 u4\n", {}, "u1>u2|u3>u4"),
    "quotes in an id": ('"Al" Fox\tb\nb\t5"\n', {}, '"Al" Fox>b|b>5"'),
    "quoted by R": ('"from" "to"\n"a b" "c"\n', {}, "a b>c"),
    "spreadsheet": ("\ufeffSource;Target;;\r\n;;;\r\na;b;;\r\n;\r\n", {}, "a>b"),
    "title": ("Links of March\nTO,FROM\nb,a\n", {}, "a>b"),
    "title as wide as the table": ("Links, March\nTO,FROM\nb,a\n", {"header": True}, "a>b"),
    "separator line": ("sep=;\nsrc;dst\na;b\n", {}, "a>b"),
    "separator line without a header": ("sep=;\na;b\nb;a\n", {}, "a>b|b>a"),
    "title without a header": ("Monthly report\n\na,b\nb,a\n", {}, "a>b|b>a"),
    "index column": (",source,target\n0,a,b\n", {}, "a>b"),
    "commented header": ("# dst src\na b\n", {}, "b>a"),
    "foreign header": ("Verweise\n起点 终点\n1 2\n", {}, "1>2"),
    "unknown names over weights": ("u,v,weight\na,b,2\n", {}, "a>b>2"),
    "stated header": ("follower,followee\na,b\n", {"header": True}, "a>b"),
    "stated header of numbers": ("0,1\n5,6\n", {"header": True}, "5>6"),
    "stated no header": ("from to\nto a\n", {"header": False}, "from>to|to>a"),
    "columns by name": ("n,To Whom,Who,Sum\n1,b,a,2.5\n", {"columns": ["who", "To Whom", "Sum"]}, "a>b>2.5"),
    "columns by position": ("x 1 2\ny 2 3\n", {"columns": ["3", "2"]}, "2>1|3>2"),
    "decimal weights": ("1 2 0.5\n2 3 1\n", {}, "1>2>0.5|2>3>1"),
    "decimal commas": ("a;b;0,5\nb;c;2\n", {}, "a>b>0.5|b>c>2"),
    "weights of words": ("a b 2\nb c 1\n", {}, "a>b>2|b>c>1"),
    "stated weights": ("1 2 3\n2 3 1\n", {"weighted": True}, "1>2>3|2>3>1"),
    "unread weights": ("1 2 x\n1 3 1\n", {"weighted": False}, "1>2|1>3"),
    "KONECT": ("% asym positive\n1 2 3 999\n2 3 1 999\n", {}, "1>2>3|2>3>1"),
    "ranks of 1": ("1 1 2 3\n2 1 3\n", {}, "1>2|1>3|2>3"),
    "rank last": ("A B C 0.5\nB 0.25\nC 0.25\n", {}, "A>B|A>C"),
    "mixed types": (GEPHI + "a,b,Undirected\nb,c,Directed\nc,c,Undirected\n", {}, "a>b|b>a|b>c|c>c"),
    "mixed types of integers": (GEPHI + "1,2,Directed\n1,3,undirected\n1,4,\n", {}, "1>2|1>3|3>1|1>4"),
    "other types": (GEPHI + "a,b,friend\n", {}, "a>b"),
}

REFUSED = {
    "weights or links": ("1 2 3\n2 3 1\n", {}, "format="),
    "page twice": ("1 1.0 2\n2 1.0 1\n1 1.0 4\n", {}, "'1' has two rows.*format="),
    "rank or link to 1": ("2 1 3\n3 1\n", {}, "format="),
    "ranks or targets": ("1 0.5\n2 0.5\n", {}, "format="),
    "words after a tab": ("a\tb c\nb\ta c\n", {}, "format="),
    "a result": ("id\trank\n1\t0.5\n2\t1.5\n", {}, "format="),
    "unknown separator": ("1|2\n2|3\n", {}, "one field"),
    "colons": ("1: 2 3\n2: 1\n", {}, "colon"),
    "arrows": ("a -> b\na -> c\n", {}, "columns=..1., .3.."),
    "header or edge": ("follower,followee\na,b\n", {}, "line 1.*header=True or header=False"),
    "edges above a header": ("a b\nfrom to\nb a\n", {}, "line 2.*header=True or header=False"),
    "unknown columns": ("Txn,Payer,Payee\n1,10,20\n2,20,30\n", {}, "'Txn', 'Payer', 'Payee'.*columns="),
    "unknown columns with gaps": ("Txn,Payer,Payee,Note\n1,10,20,\n2,20,30,x\n", {}, "columns="),
    "half-known columns": ("target,citing\n1,2\n", {}, "columns="),
    "absent column": ("u,v\n1,2\n", {"columns": ["u", "w"]}, "no column 'w'.*'u', 'v'"),
    "column 0": ("1 2\n", {"columns": ["0", "1"]}, "count from 1"),
    "one column twice": ("1 2\n", {"columns": ["1", "1"]}, "twice"),
    "no weights": ("1 2\n", {"weighted": True}, "no weights"),
    "dense matrix": ("%%MatrixMarket matrix array real general\n1 1\n1\n", {}, "coordinate"),
    "unknown encoding": ("1 2\n", {"encoding": "hex"}, "encoding="),
}


@pytest.mark.parametrize(("text", "options", "edges"), READ.values(), ids=READ)
def test_reads(write, text, options, edges):
    expected = [(*ends[:2], *map(float, ends[2:])) for edge in edges.split("|") if (ends := edge.split(">"))[0]]
    assert read_graph(plan([write(text)], **options), shares=2).edges == expected


@pytest.mark.parametrize(("text", "options", "message"), REFUSED.values(), ids=REFUSED)
def test_refuses(write, text, options, message):
    with pytest.raises(InputError, match=message):
        plan([write(text)], **options)


@pytest.mark.parametrize(
    "text",
    [
        GEPHI + "a,b,Undirected\n",
        "% sym unweighted\n1 2\n",
        "%%MatrixMarket matrix coordinate pattern symmetric\n2 2 1\n2 1\n",
        "p edge 2 1\ne 1 2\n",
        "t # 0\nv 0 x\ne 0 1\n",
    ],
)
def test_undirected_formats_leave_mirroring_to_the_builder(write, text):
    source = plan([write(text)])
    assert source.traits.undirected
    assert len(read_graph(source).edges) == 1


def test_says_how_it_reads(write):
    source = plan([write("from\tto\tweight\n1\t2\t3\n")], weighted=False)
    assert source.traits.description == "edge list, tab separated, columns from and to"
    assert (source.traits.weighted, source.traits.has_weights, source.traits.undirected) == (False, True, False)


def test_a_failed_formula_is_no_comment(write):
    with pytest.raises(InputError, match="line 1: '#N/A' is not an integer"):
        read_graph(plan([write("#N/A\t2\n1\t3\n2\t4\n")]))
