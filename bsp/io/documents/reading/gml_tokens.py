"""GML's syntax: keys, each with a number, a text in quotes, or a list of further keys in brackets."""

import codecs
import html.entities
import re
import sys
from collections.abc import Iterator

from bsp.io.documents.reading.contents import CHUNK_BYTES, MAX_TOKEN_BYTES
from bsp.io.reading.files import InputFile
from bsp.io.reading.limits import NOT_UTF8
from bsp.messages import quote

# Every repetition is possessive, so that nothing is tried twice.
_GAP = rb"\s*+(?:#[^\r\n]*+\s*+)*+"
_KEY = rb"[A-Za-z_\x80-\xff][\w.\x80-\xff-]{0,1023}+(?![\w.\x80-\xff-])"
_ENTRY = re.compile(rb'%b(?:\]|(%b)%b(?:\[|"([^"]*+)"|([^\s\[\]"]++)))' % (_GAP, _KEY, _GAP))
_UNFINISHED = re.compile(rb'(?:%b%b(?:"[^"]*+|[^\s\[\]"]*+))?+' % (_KEY, _GAP))
_BLANK = re.compile(_GAP)
_ENTITY = re.compile(r"&(?:#([0-9]{1,7})|#x([0-9a-fA-F]{1,6})|(\w{2,8}));")
_NAMED = html.entities.name2codepoint | {"apos": ord("'")}
_SURROGATES = range(0xD800, 0xE000)


def entries(file: InputFile) -> Iterator[tuple[str | None, str | None, int]]:
    """Each key, its value and its offset. A list starts with a value of None, and ends with a key of None."""
    data, base = b"", 0
    with file.open_text() as stream:
        chunk = stream.read(CHUNK_BYTES)
        at = len(codecs.BOM_UTF8) if chunk.startswith(codecs.BOM_UTF8) else 0
        while chunk:
            data += chunk
            chunk = stream.read(CHUNK_BYTES)
            # An entry that touches the end of the data may go on in the next chunk.
            limit = len(data) if chunk else len(data) + 1
            while (found := _ENTRY.match(data, at)) and found.end() < limit:
                at = found.end()
                key, quoted, bare = found.groups()
                try:
                    if bare is not None:
                        yield key.decode(), bare.decode().removeprefix("+"), base + at
                    elif quoted is not None:
                        yield key.decode(), _unescaped(quoted.decode()), base + at
                    else:
                        yield None if key is None else key.decode(), None, base + at
                except UnicodeDecodeError:
                    raise file.error(NOT_UTF8, base + at) from None
            if not found:
                _check_rest(file, data, at, base, is_last=not chunk)
            data, base, at = data[at:], base + at, 0
            if len(data) > MAX_TOKEN_BYTES:
                raise file.error(f"a value or a comment is longer than the limit of {MAX_TOKEN_BYTES >> 20} MiB", base)


def _check_rest(file: InputFile, data: bytes, at: int, base: int, is_last: bool) -> None:
    """Refuse what is no entry, unless more data can make it one."""
    blank = _BLANK.match(data, at)
    start = blank.end() if blank else at
    if start == len(data):
        return
    if not _UNFINISHED.fullmatch(data, start):
        text = data[start : start + 80].splitlines()[0].decode(errors="replace")
        raise file.error(f"{quote(text)} is not a key with a value, as GML has them", base + start)
    if is_last:
        raise file.error("the value that starts here does not end; the file may be cut short", base + start)


def _unescaped(text: str) -> str:
    return _ENTITY.sub(_character, text) if "&" in text else text


def _character(entity: re.Match[str]) -> str:
    """Anything that names no character stays as it is."""
    decimal, hexadecimal, name = entity.groups()
    if name:
        return chr(_NAMED[name]) if name in _NAMED else entity[0]
    code = int(decimal) if decimal else int(hexadecimal, 16)
    return chr(code) if code <= sys.maxunicode and code not in _SURROGATES else entity[0]
