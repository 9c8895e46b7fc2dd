"""GraphML, GEXF and GML, which NetworkX reads and writes. The whole graph passes through the driver's memory."""

import io
import re
from typing import Any

from bsp.errors import InputError
from bsp.io.reading.files import InputFile
from bsp.messages import printable

_SIGNATURE = re.compile(
    rb"(?s)\A(?:\xef\xbb\xbf)?\s*(?><\?.*?\?>\s*|<!--.*?-->\s*|<!(?!--).*?>\s*)*+<(?:(?P<graphml>graphml)|(?P<gexf>gexf))\b"
    rb"|\A\s*(?:(?:Creator|Version|#)[^\n]*+\s*+)*+(?P<gml>graph)\s*\["
)
_EXPONENT = re.compile(r'("[^"]*")|(?<=\s)([+-]?[0-9]+)(?=[eE][+-]?[0-9])')
"""igraph writes `1e-07`, in which NetworkX would see the number 1 and a key `e`."""
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def format_of(file: InputFile) -> str | None:
    with file.open_text() as stream:
        return (found := _SIGNATURE.match(stream.read(4096))) and found.lastgroup


def networkx(purpose: str) -> Any:
    try:
        import networkx
    except ImportError:
        raise InputError(f"{purpose} needs NetworkX: pip install networkx") from None
    return networkx


def read(file: InputFile, format: str, text_ids: bool) -> Any:
    """As in other files, ids that all spell integers are integers."""
    nx = networkx(f"reading {file.name}")
    with file.open_text() as stream:
        try:
            data = stream.read()
            if format == "gml":
                graph = nx.parse_gml(_EXPONENT.sub(lambda found: found[1] or f"{found[2]}.0", data.decode()), "id")
            else:
                graph = getattr(nx, f"read_{format}")(io.BytesIO(data))
        except (nx.NetworkXError, SyntaxError, ValueError, LookupError) as error:
            raise file.error(f"cannot be read as {format}: {printable(str(error))}") from None
    for *_, attributes in graph.edges(data=True):  # NetworkX leaves GraphML's defaults to the caller
        attributes.update(graph.graph.get("edge_default", {}) | attributes)
    names = {node: str(node) for node in graph}
    # GML numbers its nodes, as igraph does in any format, and keeps their ids in an attribute.
    is_igraphs = list(graph) == [f"n{number}" for number in range(len(graph))]
    for key in ["name", "label"] if format == "gml" else ["name"] * is_igraphs:
        if len({value for _, value in graph.nodes(data=key)} - {None}) == len(graph):
            names = {node: str(value) for node, value in graph.nodes(data=key)}
    are_integers = not text_ids and all(map(_INTEGER.fullmatch, names.values()))
    return nx.relabel_nodes(graph, {node: int(name) if are_integers else name for node, name in names.items()})


def write(graph: Any, stream: Any, format: str) -> None:
    nx = networkx(f"writing {format}")
    try:
        getattr(nx, f"write_{format}")(graph, stream)
    except (nx.NetworkXError, TypeError, ValueError) as error:
        raise InputError(f"the result cannot be written as {format}: {printable(str(error))}") from None
