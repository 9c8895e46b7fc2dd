"""A share of a text file, read one block at a time in buffers that stay in the cache."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from bsp.graph.building.batches import Batch, Traits, VertexBatch
from bsp.io.reading.cells import Context
from bsp.io.reading.files import InputFile
from bsp.io.reading.layouts.layout import Layout
from bsp.io.reading.limits import LONG_ROW, MAX_ROW_BYTES
from bsp.io.reading.options import Options
from bsp.io.reading.source import require_alike
from bsp.io.reading.tally import COMMENT, Tally
from bsp.io.reading.text import tokenizer
from bsp.io.reading.text.dialect import Quotes
from bsp.io.reading.text.rows import TextRows
from bsp.io.reading.text.sample import HEAD_LINES, Sample, take_sample
from bsp.io.reading.text.words import PADDING

BLOCK_BYTES = 2 << 20

_REQUEST_BYTES, _SEARCH_BYTES, _VERTICES_PER_BATCH, _MAX_QUOTES_PASSED = 16 << 20, 1 << 16, 1 << 21, 8
_LINE_END = re.compile(rb"[\r\n]")
_REST_OF_FIELD = re.compile(rb'(?:[^"]++|"")*+"(?=[\t,;\r\n])')
_SAY_WHICH = "pass --quotes never if quotes are part of the ids, or --quotes always if they enclose fields"
_FAULTS = {
    tokenizer.BINARY: "the row holds a NUL byte; the file is binary or damaged",
    tokenizer.OPEN_QUOTE: "a quote opens in this row and never closes; if it is part of an id, pass --quotes never",
    tokenizer.STRAY_QUOTE: "a quote opens in this row and closes within a field of a later one; see --quotes never",
    tokenizer.CROSSING_QUOTE: f"a quote opens in this row and does not close in it; {_SAY_WHICH}",
    tokenizer.NEEDLESS_QUOTE: f"a field is in quotes that it does not need, while others have none; {_SAY_WHICH}",
    tokenizer.ESCAPED_QUOTE: (
        "a quote follows a backslash. If that escapes it, write the file with doubled quotes (Spark: escape='\"';"
        " R: qmethod='double'); if it is part of the field, pass --quotes always"
    ),
}
_CUT_QUOTE = (
    "a quote opens in this row and does not close within the partition's share of the file; if it is part of an id,"
    " pass --quotes never, and if the field does span lines, --partitions 1"
)


@dataclass(frozen=True)
class TextReader:
    layout_of: Callable[[Sample], Layout]
    """Applies the driver's decision to one file, each of which has its own header."""
    traits: Traits
    options: Options

    def read(self, file: InputFile, span: range, weighted: bool, tally: Tally) -> Iterator[Batch]:
        if not (sample := take_sample(file, self.options, HEAD_LINES)).lines:
            return
        layout = self.layout_of(sample)
        require_alike(file, layout.traits, self.traits, weighted)
        tally.declared = layout.declared
        first, end = (1 + layout.numbered * offset // file.size for offset in (span.start, span.stop))
        for number in range(first, end, _VERTICES_PER_BATCH):
            numbers = np.arange(number, min(number + _VERTICES_PER_BATCH, end), dtype=np.int32 if end < 2**31 else int)
            yield VertexBatch(numbers, {})

        # Where fields span lines, a peer that starts in the middle cannot tell which line ends are inside them.
        start, stop = layout.start, file.size if file.is_seekable else None
        if file.is_seekable and not (
            layout.dialect.quotes >= Quotes.IN_A_TABLE and sample.has_fields_that_span_lines()
        ):
            start, stop = (max(_row_start(file, offset, layout), start) for offset in (span.start, span.stop))
        elif file.size // 2 not in span:
            return
        context = Context(file, tally, self.options.ids == "text", layout.dialect.decimal_commas)
        if not self.options.comments:
            for comment in layout.doubtful_comments(sample):
                tally.first.setdefault(COMMENT, (comment.start, comment.text))
        for rows in _blocks(file, start, stop, layout, context, self.options.comments):
            yield from layout.parse(rows, weighted)


def _blocks(
    file: InputFile, start: int, stop: int | None, layout: Layout, context: Context, comments: str | None
) -> Iterator[TextRows]:
    """The rows between two line starts; a `stop` of None is the end of the file."""
    buffer = bytearray(min(BLOCK_BYTES, BLOCK_BYTES if stop is None else stop - start + 1) + PADDING)
    syntax, fields, filled = tokenizer.syntax_of(layout.dialect, comments != "never"), None, 0
    with file.open_text(start, _REQUEST_BYTES) as stream:
        while True:
            room = len(buffer) - PADDING
            wanted = room if stop is None else min(room, stop - start)
            while filled < wanted and (count := stream.readinto(memoryview(buffer)[filled:wanted])):
                filled += count
            if last := filled < room:
                buffer[filled], filled = ord("\n"), filled + 1
            size = buffer.rfind(b"\n", 0, filled) + 1
            size = buffer.rfind(b"\r", size, filled) + 1 or size
            taken, outcome = 0, tokenizer.DONE
            if size:  # Room for fields is made only now, so that an endless row costs just its bytes.
                if fields is None or len(fields.data) < len(buffer):
                    fields = tokenizer.Fields.room_for(np.frombuffer(buffer, np.uint8))
                rows, skipped, taken, outcome = tokenizer.tokenize(fields, size, syntax)
                if not comments and COMMENT not in context.tally.first:
                    _note_comments(buffer, fields.comments[:skipped], start, layout, context.tally)
                if rows:
                    yield TextRows(fields, rows, start, context)
            if outcome != tokenizer.DONE and (last or outcome != tokenizer.OPEN_QUOTE):
                cut = outcome == tokenizer.OPEN_QUOTE and stop not in (None, file.size)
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


def _note_comments(block: bytearray, starts: np.ndarray, offset: int, layout: Layout, tally: Tally) -> None:
    """Note the first of a block's comments that could be a row."""
    for at in starts.tolist():
        text = block[at : next(_LINE_END.finditer(block, at)).start()].decode(errors="replace")
        if layout.could_be_a_row(text):
            tally.first.setdefault(COMMENT, (offset + at, text))


def _row_start(file: InputFile, offset: int, layout: Layout) -> int:
    """Where to cut the file near `offset`. Neighbouring shares agree on it, and so on who reads each row.

    A line whose next quote looks like a closing one may lie inside a field, so the cut moves past that quote. Any line
    start is safe: if the cut is inside a field after all, the share before it ends in an open quote and is refused.
    """
    start = _line_start(file, offset)
    for _ in range(_MAX_QUOTES_PASSED if layout.dialect.quotes >= Quotes.IN_A_TABLE and 0 < start < file.size else 0):
        with file.open_raw() as stream:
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
