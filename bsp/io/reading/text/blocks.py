"""A range of a file, read and tokenized one block at a time in buffers that stay in the cache."""

import re
from collections.abc import Iterator

import numpy as np

from bsp.io.reading.files import InputFile
from bsp.io.reading.limits import LONG_ROW, MAX_ROW_BYTES
from bsp.io.reading.tally import Tally
from bsp.io.reading.text.dialect import Dialect
from bsp.io.reading.text.rows import Rows
from bsp.io.reading.text.tokenizer import BINARY, DONE, OPEN_QUOTE, STRAY_QUOTE, Fields, syntax_of, tokenize
from bsp.io.reading.text.words import PADDING

BLOCK_BYTES = 1 << 20

_REQUEST_BYTES = 16 << 20
_SEARCH_BYTES = 1 << 16
_LINE_END = re.compile(rb"[\r\n]")
_REST_OF_FIELD = re.compile(rb'(?:[^"]++|"")*+"(?=[\t,;\r\n])')
_MAX_QUOTES_PASSED = 8
_FAULTS = {
    BINARY: "the row holds a NUL byte; the file is binary or damaged",
    OPEN_QUOTE: "a quote opens in this row and never closes",
    STRAY_QUOTE: "a quote opens in this row and closes in the middle of a field of a later one",
}
_CUT_QUOTE = (
    "a quote opens in this row and does not close within the partition's share of the file; "
    "if the field does span lines, quote a field of the first row or use --partitions 1"
)


def read_rows(file: InputFile, start: int, stop: int | None, dialect: Dialect, tally: Tally) -> Iterator[Rows]:
    """The rows between two line starts; a `stop` of None is the end of the file."""
    buffer = bytearray(BLOCK_BYTES + PADDING)
    fields = Fields.room_for(np.frombuffer(buffer, np.uint8))
    filled = 0
    with file.open_text(start, _REQUEST_BYTES) as stream:
        while True:
            room = len(buffer) - PADDING
            wanted = room if stop is None else min(room, stop - start)
            while filled < wanted and (count := stream.readinto(memoryview(buffer)[filled:wanted])):
                filled += count
            if last := filled < room:
                buffer[filled] = ord("\n")
                filled += 1
            size = buffer.rfind(b"\n", 0, filled) + 1
            size = buffer.rfind(b"\r", size, filled) + 1 or size
            if size and len(fields.data) < len(buffer):  # Only now, so that an endless row costs just its bytes.
                fields = Fields.room_for(np.frombuffer(buffer, np.uint8))
            count, taken, outcome = tokenize(fields, size, syntax_of(dialect))
            if count:
                yield Rows(fields, count, file, start, dialect, tally)
            if outcome != DONE and (last or outcome != OPEN_QUOTE):
                cut = outcome == OPEN_QUOTE and stop not in (None, file.size)
                raise file.error(_CUT_QUOTE if cut else _FAULTS[outcome], start + taken)
            if last:
                return
            if taken:
                buffer[: filled - taken] = buffer[taken:filled]
                start, filled = start + taken, filled - taken
            elif room < MAX_ROW_BYTES:
                buffer = buffer + bytes(min(room, MAX_ROW_BYTES - room))
            else:
                raise file.error(_FAULTS.get(outcome, LONG_ROW), start)


def row_start(file: InputFile, offset: int, dialect: Dialect) -> int:
    """Where to cut the file near `offset`. Neighbouring shares agree on it, and so on who reads each row.

    A line whose next quote looks like a closing one may lie inside a field, so the cut moves past that quote. Any line
    start is safe: if the cut is inside a field after all, the share before it ends in an open quote and is refused.
    """
    start = _line_start(file, offset)
    if dialect.quoting and start:
        with file.open_raw() as stream:
            for _ in range(_MAX_QUOTES_PASSED):
                if start == file.size or not (rest := _REST_OF_FIELD.match(stream.read_at(_SEARCH_BYTES, start))):
                    break
                start = _line_start(file, start + rest.end())
    return start


def _line_start(file: InputFile, offset: int) -> int:
    """The first offset from `offset` on at which a line starts."""
    if offset in (0, file.size):
        return offset
    with file.open_raw() as stream:
        for at in range(offset - 1, file.size, _SEARCH_BYTES):
            if found := _LINE_END.search(stream.read_at(_SEARCH_BYTES, at)):
                return at + found.end()
            if at - offset > MAX_ROW_BYTES:
                raise file.error(LONG_ROW, offset)
    return file.size
