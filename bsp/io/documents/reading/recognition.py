"""Which format a file's first bytes announce."""

import re

from bsp.io.reading.files import InputFile

_HEAD_BYTES = 1 << 17
# Every repetition is possessive, so that nothing is tried twice.
_XML_PROLOG = rb"(?:\s++|<!--(?:[^-]++|-(?!->))*+(?:-->)?+|<[?!][^<>]*+>?|\]\s*+>)*+"
_GML_PROLOG = rb'(?:\s++|#[^\r\n]*+|(?:Creator|Version|directed)\s++(?:"[^"]*+"|[^\r\n]*+))*+'
_SIGNATURE = re.compile(
    rb"(?:\xef\xbb\xbf)?+(?:%b<(?:\w++:)?+(?:(?P<graphml>graphml)|(?P<gexf>gexf))\b|%b(?P<gml>graph|attribute)\s*+\[)"
    % (_XML_PROLOG, _GML_PROLOG)
)


def format_of(file: InputFile) -> str | None:
    """None for any file that is not a document."""
    with file.open_text() as stream:
        found = _SIGNATURE.match(stream.read(_HEAD_BYTES))
    return found.lastgroup if found else None
