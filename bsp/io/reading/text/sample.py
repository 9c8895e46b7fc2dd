"""The first lines of a file, cut up in plain Python so that planning needs no compiled code."""

import codecs
import functools
import itertools
import re
from typing import NamedTuple

from bsp.io.reading.files import InputFile
from bsp.io.reading.limits import LONG_ROW, MAX_ROW_BYTES
from bsp.io.reading.text.dialect import BLANKS, Dialect

SAMPLE_BYTES = 1 << 17
SAMPLE_LINES = 4000
HEAD_LINES = 32
"""How many lines, besides comments, are searched for a header."""

BLANK_CHARACTERS = " \t\N{NO-BREAK SPACE}"
QUOTED = r'"(?:[^"]|"")*+"'
NOT_UTF8 = "the text is not UTF-8; name its encoding with --encoding, such as cp1252, gbk or utf-16"

_MAX_LINE_BYTES = 1 << 16
_LINE = re.compile(rb"[^\r\n]+")
_LINE_WITH_QUOTES = re.compile(rb'(?:[^\r\n"]++|(?<![^\t,; \r\n\xbf\xa0])%b(?![^\t,; \r\n\xc2])|")++' % QUOTED.encode())
_COMMENT = re.compile(f"[#%]([#%{BLANK_CHARACTERS}]|$)")
_BARE_SEPARATORS = f'{BLANK_CHARACTERS},;"'
_NOT_TEXT = {
    rb"PK\x03\x04(?s:.*)(xl/|\[Content_Types\]|opendocument)|\xd0\xcf\x11\xe0": "is a workbook; save its sheet as CSV",
    rb"PAR1[\x00-\x08\x15]": "is Parquet, which cannot be compressed whole, mixed with text or given a text --format",
    rb"PK\x03\x04": "is a zip archive; unpack it first",
    rb"(?s:.{257})ustar[\x00 ][0 ]": "is a tar archive; unpack it first",
    rb"\xfd7zXZ|7z\xbc\xaf|Rar!\x1a": "is an xz, 7z or RAR archive; unpack it first",
    rb"(\xef\xbb\xbf)?\s*```\w*[ \t]*[\r\n]": "starts with a Markdown fence (```); remove it, and the one at the end",
    rb"\xff\xfe|\xfe\xff": "is not UTF-8; it looks like UTF-16, which --encoding utf-16 reads",
    rb"([^\x00]\x00){4}": "is not UTF-8; it may be UTF-16, which --encoding utf-16-le reads",
    rb"(\x00[^\x00]){4}": "is not UTF-8; it may be UTF-16, which --encoding utf-16-be reads",
    rb"[^\x00]{0,1024}\x00": "is a binary file, not text (if it is text after all, name its --encoding)",
}


class Line(NamedTuple):
    start: int
    end: int
    text: str

    @property
    def is_comment(self) -> bool:
        return self.text[0] in "#%" and bool(_COMMENT.match(self.text))


class Sample(NamedTuple):
    file: InputFile
    lines: list[Line]
    """Those that hold more than separators. A very long one is cut short."""
    data: bytes

    def is_followed_by_gap(self, index: int) -> bool:
        """Whether an empty row parts this line from the next."""
        if index + 1 >= len(self.lines):
            return False
        between = self.data[self.lines[index].end : self.lines[index + 1].start]
        return len(between.splitlines()) > 1 and between != b"\r\r\n"

    def start_of(self, index: int) -> int:
        """The offset of a line, or past the last one."""
        if index < len(self.lines):
            return self.lines[index].start
        return self.lines[-1].end if self.lines else 0


def take_sample(file: InputFile, count: int = SAMPLE_LINES) -> Sample:
    """The comments among a file's first lines, and up to `count` others."""
    data, wanted = b"", SAMPLE_BYTES
    with file.open_text() as stream:
        while True:
            while len(data) < wanted and (more := stream.read(wanted - len(data))):
                data += more
            for signature, problem in _NOT_TEXT.items():
                if re.match(signature, data[:SAMPLE_BYTES]):
                    raise file.error(problem)
            whole = len(data) < wanted
            size = len(data) if whole else max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            lines = _lines(file, data, size, count)
            rows = sum(not line.is_comment for line in lines)
            if whole or rows >= HEAD_LINES or (rows and (wanted > MAX_ROW_BYTES or data.count(b"\n") > SAMPLE_LINES)):
                return Sample(file, lines, data)
            if wanted > MAX_ROW_BYTES or len(data) - size > MAX_ROW_BYTES:
                raise file.error(LONG_ROW, size)
            wanted = min(4 * wanted, MAX_ROW_BYTES + 1)


def _lines(file: InputFile, data: bytes, size: int, count: int) -> list[Line]:
    lines = []
    start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    while count and (found := _LINE.search(data, start, size)):
        start, end = found.span()
        if b'"' in found[0] and not _COMMENT.match(found[0][:3].decode(errors="ignore")):
            end = next(_LINE_WITH_QUOTES.finditer(data, start, size)).end()
        kept = min(end, start + _MAX_LINE_BYTES)
        try:
            text, _ = codecs.utf_8_decode(data[start:kept], "strict", kept == end)
        except UnicodeDecodeError:
            raise file.error(NOT_UTF8, start) from None
        if text.strip(_BARE_SEPARATORS):
            lines.append(Line(start, end, text))
            count -= not lines[-1].is_comment
        start = end
    return lines


def split(text: str, dialect: Dialect) -> list[str]:
    """A line's fields, as the tokenizer would cut them if it knew no lists and kept the empty ones at the end."""
    if dialect.quoting and '"' in text:
        found = _field_pattern(dialect.separator).findall(text + dialect.separator)
        return [quoted[1:-1].replace('""', '"') if quoted else plain.strip(BLANK_CHARACTERS) for quoted, plain in found]
    if dialect.separator == BLANKS:
        return list(filter(None, text.replace("\t", " ").replace("\N{NO-BREAK SPACE}", " ").split(" ")))
    return [field.strip(BLANK_CHARACTERS) for field in text.split(dialect.separator)]


def trimmed(fields: list[str]) -> list[str]:
    """The fields, less the empty ones at the end."""
    if fields and fields[-1]:
        return fields
    return list(itertools.dropwhile(lambda field: not field, reversed(fields)))[::-1]


@functools.cache
def _field_pattern(separator: str) -> re.Pattern[str]:
    if separator == BLANKS:
        return re.compile(f"(?:({QUOTED})|([^{BLANK_CHARACTERS}]++))[{BLANK_CHARACTERS}]")
    padding = f"[{BLANK_CHARACTERS.replace(separator, '')}]*+"
    return re.compile(f"{padding}(?:({QUOTED}){padding}|([^{separator}]*+)){separator}")
