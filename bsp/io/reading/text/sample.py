"""The first lines of a file, from which its layout is guessed."""

import codecs
import re
from dataclasses import dataclass
from typing import NamedTuple

from bsp.io.reading.files import InputFile
from bsp.io.reading.limits import LONG_ROW, MAX_ROW_BYTES, NOT_UTF8
from bsp.io.reading.options import Options
from bsp.io.reading.text.dialect import BLANK_CHARACTERS
from bsp.lazy import cached_property

SAMPLE_BYTES, SAMPLE_LINES = 1 << 17, 4000
HEAD_LINES = 32
"""How many lines, besides comments, are searched for a header."""
QUOTED = r'"(?:[^"]|"")*+"'

_MAX_LINE_BYTES = 1 << 16
_FILLERS = f'{BLANK_CHARACTERS},;"'
_LINE = re.compile(rb"[^\r\n]+")
_LINE_WITH_QUOTES = re.compile(rb'(?:[^\r\n"]++|(?<![^\t,; \r\n\xbf\xa0])%b(?![^\t,; \r\n\xc2])|")++' % QUOTED.encode())
_COMMENT = re.compile(rb"[#%]([#%\s]|\xc2\xa0|$)")
_NOT_TEXT = {
    rb"PK\x03\x04(?s:.*)(?:xl/|\[Content_Types\]|opendocument)|\xd0\xcf\x11\xe0": "is a workbook; save it as CSV",
    rb"PAR1[\x00-\x08\x15]": "is Parquet, which cannot be compressed whole, mixed with text or given a text --format",
    rb"PK\x03\x04": "is a zip archive; unpack it first",
    rb"(?s:.{257})ustar[\x00 ][0 ]": "is a tar archive; unpack it first",
    rb"\xfd7zXZ|7z\xbc\xaf|Rar!\x1a": "is an xz, 7z or RAR archive; unpack it first",
    rb"\xff\xfe|\xfe\xff": "is not UTF-8; it looks like UTF-16, which --encoding utf-16 reads",
    rb"(?:[^\x00]\x00){4}": "is not UTF-8; it may be UTF-16, which --encoding utf-16-le reads",
    rb"(?:\x00[^\x00]){4}": "is not UTF-8; it may be UTF-16, which --encoding utf-16-be reads",
    rb"SEQ\x06|\x00(?s:.{3})\x00|\x82SNAPPY|\xff\x06\x00\x00sNaPpY": (
        "is binary, like Hadoop's Snappy, LZ4 and sequence files; `hadoop fs -text` turns those into text"
    ),
    rb"[^\x00]{0,1024}\x00": "is a binary file, not text (if it is text after all, name its --encoding)",
}
_ANY_NOT_TEXT = re.compile(b"|".join(b"(%b)" % signature for signature in _NOT_TEXT))


class Line(NamedTuple):
    start: int
    end: int
    text: str
    is_comment: bool


@dataclass(frozen=True)
class Sample:
    file: InputFile
    lines: list[Line]
    """Those that hold more than separators. A very long one is cut short."""
    data: bytes
    is_whole: bool = False
    """Whether `data` is all of the file."""

    @cached_property
    def rows(self) -> list[Line]:
        return [line for line in self.lines if not line.is_comment]

    def is_followed_by_gap(self, index: int) -> bool:
        """Whether an empty row parts this line from the next."""
        between = self.data[self.lines[index].end : self.start_of(index + 1)]
        return len(between.splitlines()) > 1 and between != b"\r\r\n"

    def has_fields_that_span_lines(self) -> bool:
        return b'"' in self.data and any(_LINE.fullmatch(row) is None for row in _LINE_WITH_QUOTES.findall(self.data))

    def start_of(self, index: int) -> int:
        """The offset of a line, or past the last one."""
        return self.lines[index].start if index < len(self.lines) else self.lines[-1].end


def take_sample(file: InputFile, options: Options, count: int = SAMPLE_LINES, start: int = 0) -> Sample:
    """The comments among a file's first lines, and up to `count` others. Its offsets count from `start`."""
    data, wanted = b"", min(SAMPLE_BYTES, file.size + 1) if file.is_seekable else SAMPLE_BYTES
    with file.open_text(start) as stream:
        while True:
            while len(data) < wanted and (more := stream.read(wanted - len(data))):
                data += more
            if signature := _ANY_NOT_TEXT.match(data[:SAMPLE_BYTES]):
                raise file.error(list(_NOT_TEXT.values())[(signature.lastindex or 0) - 1])
            whole = len(data) < wanted
            size = len(data) if whole else max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            sample = Sample(file, _lines(file, start, data, size, count, options), data, whole)
            rows = len(sample.rows)
            if whole or rows >= HEAD_LINES or (rows and (wanted > MAX_ROW_BYTES or data.count(b"\n") > SAMPLE_LINES)):
                return sample
            if wanted > MAX_ROW_BYTES or len(data) - size > MAX_ROW_BYTES:
                raise file.error(LONG_ROW, start + size)
            wanted = min(4 * wanted, MAX_ROW_BYTES + 1)


def _lines(file: InputFile, offset: int, data: bytes, size: int, count: int, options: Options) -> list[Line]:
    lines = []
    start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    has_comments = options.comments != "never" and (b"#" in data or b"%" in data)
    has_quotes = options.quotes != "never" and b'"' in data
    while count and (found := _LINE.search(data, start, size)):
        start, end = found.span()
        is_comment = has_comments and bool(_COMMENT.match(found[0]))
        if has_quotes and b'"' in found[0] and not is_comment:
            end = next(_LINE_WITH_QUOTES.finditer(data, start, size)).end()
        is_whole = end - start <= _MAX_LINE_BYTES
        try:
            text, _ = codecs.utf_8_decode(data[start : end if is_whole else start + _MAX_LINE_BYTES], None, is_whole)
        except UnicodeDecodeError:
            raise file.error(NOT_UTF8, offset + start) from None
        if text.strip(_FILLERS):
            lines.append(Line(start, end, text, is_comment))
            count -= not is_comment
        start = end
    return lines
