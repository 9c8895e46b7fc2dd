"""The one tokenizer, which cuts text of any dialect into rows of fields and reads their integers on the way.

Empty rows, comments, blanks around a field and empty fields at the end of a row leave no trace.
"""

import functools
from typing import NamedTuple

import numpy as np

from bsp.io.reading.text import words
from bsp.io.reading.text.dialect import Dialect, Quotes
from bsp.io.reading.text.words import NOT_INTEGER, byte, read_integer, read_leading_digits, signed, unsigned
from bsp.jit import kernel, load_word
from bsp.jit.primitives import unowned

# Kinds of byte. Those up to _NUL always end a field.
_SEPARATOR, _LINE_END, _NUL, _LIST_COMMA, _BLANK, _ORDINARY = range(6)

# Why the tokenizer stopped.
DONE, OPEN_QUOTE, STRAY_QUOTE, CROSSING_QUOTE, NEEDLESS_QUOTE, ESCAPED_QUOTE, BINARY = range(7)

QUOTE, _LF, _CR, _SPACE, _HASH, _PERCENT, _MINUS, _ZERO, _BACKSLASH, _TAB = b'"\n\r #%-0\\\t'
_NO_BREAK_LEAD, _NO_BREAK_TRAIL = "\N{NO-BREAK SPACE}".encode()
_BYTE_ORDER_MARK, _BYTE_ORDER_LEAD = unsigned(0xBFBBEF), 0xEF


class Syntax(NamedTuple):
    """A `Dialect`, as kernels need it."""

    kinds: np.ndarray
    high_separator: int
    """The one byte from the minus sign up, besides a no-break space, that may end a field."""
    collapses: bool
    quotes: int
    lists_from: int
    comments: bool


class Fields(NamedTuple):
    """Field `i` is `data[starts[i]:ends[i]]`, less its quotes. Row `r` has fields `bounds[r]` to `bounds[r+1]`."""

    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    integers: np.ndarray
    bounds: np.ndarray
    comments: np.ndarray
    """Where each comment starts."""

    @classmethod
    def room_for(cls, data: np.ndarray) -> "Fields":
        """Space for the worst case, a field to each byte. Pages that are never touched cost nothing."""
        starts, ends, bounds, comments = np.empty((4, len(data)), np.uint32)
        return cls(data, starts, ends, np.empty(len(data), np.int64), bounds, comments)


def extent(fields: Fields, field: int) -> tuple[int, int]:
    return signed(fields.starts[field]), signed(fields.ends[field])


@functools.cache
def syntax_of(dialect: Dialect, comments: bool) -> Syntax:
    kinds = np.full(256, _ORDINARY, np.uint8)
    kinds[list(b" \t")] = _SEPARATOR if dialect.collapses else _BLANK
    if dialect.lists_from is not None:
        kinds[ord(",")] = _LIST_COMMA
    kinds[list(dialect.separator.encode())] = _SEPARATOR
    kinds[[_LF, _CR]] = _LINE_END
    kinds[0] = _NUL
    highest = max(dialect.separator.encode())
    return Syntax(kinds, highest, dialect.collapses, int(dialect.quotes), dialect.lists_from or 0, comments)


@kernel
def tokenize(fields: Fields, size: int, syntax: Syntax) -> tuple[int, int, int, int]:
    """Fill `fields` from `size` bytes that end in a line end.

    Returns the numbers of rows and of comments, the offset of the first row that was not taken, and the reason.
    """
    data, starts, ends, integers, bounds, comments = unowned(fields)
    syntax, lists_from = unowned(syntax), syntax.lists_from
    at = row_start = rows = first = count = comment_count = 0
    bounds[0] = 0
    while at < size:
        # Most fields are a few digits and then a separator, which a word or two settle.
        digits, value = read_leading_digits(data, at)
        kind = byte(syntax.kinds, byte(data, at + digits))
        if kind == _LIST_COMMA and _ends_field(data, at + digits, syntax, digits > 0 and count - first >= lists_from):
            kind = _SEPARATOR
        if kind <= _LINE_END and digits > 0 and (byte(data, at) != _ZERO or digits == 1):
            start, end, integer = at, at + digits, signed(value)
            at = end + 1
        elif digits == 0 and ((kind == _SEPARATOR and syntax.collapses) or (kind == _LINE_END and count == first)):
            at += 1  # past a further blank, or the LF of a CRLF
            row_start = at if kind == _LINE_END else row_start
            continue
        elif byte(data, at) == QUOTE and _is_quoted_integer(data, at, syntax):
            digits, value = read_leading_digits(data, at + 1)
            start, end, integer = at + 1, at + 1 + digits, signed(value)
            at, kind = end + 2, byte(syntax.kinds, byte(data, end + 1))
        else:
            start, end = at, _skip_plain(data, at, syntax)
            lead, kind = byte(data, start), byte(syntax.kinds, byte(data, end))
            if kind <= _LINE_END and byte(syntax.kinds, lead) == _ORDINARY and lead != _BYTE_ORDER_LEAD:
                # Most others have nothing to trim or unquote, and only a long or negative one can be an integer.
                at = end + 1
                integer = read_integer(data, start, end) if digits == 16 or lead == _MINUS else NOT_INTEGER
            elif at == row_start and _skip_non_rows(data, at, syntax) > at:
                comments[unsigned(comment_count)] = at
                comment_count += _is_comment_mark(lead)
                at = row_start = _skip_non_rows(data, at, syntax)
                continue
            else:
                start, end, at, kind, outcome = _scan_field(data, at, size, syntax, count - first >= lists_from)
                if outcome != DONE:
                    return rows, comment_count, row_start, outcome
                integer = read_integer(data, start, end)
        starts[unsigned(count)], ends[unsigned(count)], integers[unsigned(count)] = start, end, integer
        count += 1
        if kind == _LINE_END:
            if integer == NOT_INTEGER:
                while count > first and starts[unsigned(count - 1)] == ends[unsigned(count - 1)]:
                    count -= 1
            if count > first:
                rows += 1
                bounds[unsigned(rows)] = first = count
            row_start = at
    return rows, comment_count, size, DONE


def _is_quoted_integer(data: np.ndarray, at: int, syntax: Syntax) -> bool:
    digits, _ = read_leading_digits(data, at + 1)
    is_closed = byte(data, at + 1 + digits) == QUOTE and byte(syntax.kinds, byte(data, at + 2 + digits)) <= _LINE_END
    is_integer = digits == 1 or (digits > 1 and byte(data, at + 1) != _ZERO)
    return is_closed and is_integer and syntax.quotes > Quotes.NEVER and not _refuses_needless_quotes(syntax)


def _refuses_needless_quotes(syntax: Syntax) -> bool:
    return (syntax.quotes == Quotes.WHERE_NEEDED) | (syntax.quotes == Quotes.IN_A_TABLE)


def _blank_width(data: np.ndarray, at: int, syntax: Syntax) -> int:
    """The length of the blank at `at`, or 0. Where separators collapse, they are blanks too."""
    kind = byte(syntax.kinds, byte(data, at))
    if kind == _BLANK or (kind == _SEPARATOR and syntax.collapses):
        return 1
    return 2 if _is_no_break(data, at) else 0


def _skip_blanks(data: np.ndarray, at: int, syntax: Syntax) -> int:
    while _blank_width(data, at, syntax):
        at += _blank_width(data, at, syntax)
    return at


def _skip_non_rows(data: np.ndarray, at: int, syntax: Syntax) -> int:
    """Past the byte order mark or the comment that starts a line, if one does."""
    if load_word(data, at) & unsigned(0xFFFFFF) == _BYTE_ORDER_MARK:
        return at + 3
    mark, following = byte(data, at), byte(data, at + 1)
    is_set_off = following <= _SPACE or _is_comment_mark(following) or _is_no_break(data, at + 1)
    if syntax.comments and _is_comment_mark(mark) and is_set_off:
        while byte(syntax.kinds, byte(data, at)) != _LINE_END:
            at += 1
        return at + 1
    return at


def _is_comment_mark(value: int) -> bool:
    return (value == _HASH) | (value == _PERCENT)


def _is_no_break(data: np.ndarray, at: int) -> bool:
    return byte(data, at) == _NO_BREAK_LEAD and byte(data, at + 1) == _NO_BREAK_TRAIL


def _ends_field(data: np.ndarray, at: int, syntax: Syntax, in_list: bool) -> bool:
    kind = byte(syntax.kinds, byte(data, at))
    if kind == _LIST_COMMA:
        return in_list and (syntax.collapses or not _blank_width(data, at + 1, syntax))
    return kind <= _NUL or (syntax.collapses and _is_no_break(data, at))


def _scan_field(data: np.ndarray, at: int, size: int, syntax: Syntax, in_list: bool) -> tuple[int, int, int, int, int]:
    """Any field: its start and end, where the next begins, the kind of byte that ended it, and `DONE` or a fault."""
    start = end = stop = _skip_blanks(data, at, syntax)
    quoted = syntax.quotes > 0 and byte(data, start) == QUOTE
    if quoted:
        end, lines, needed, outcome = _closing_quote(data, start + 1, size, syntax, in_list)
        if outcome != DONE:
            return 0, 0, 0, 0, outcome
        stop = end + 1 if syntax.collapses else _skip_blanks(data, end + 1, syntax)
        quoted = _ends_field(data, stop, syntax, in_list)  # If not, as in `"Weird Al" Yankovic`, they are in the id.
        if (lines and not quoted) or (quoted and not needed and _refuses_needless_quotes(syntax)):
            return 0, 0, 0, 0, STRAY_QUOTE if lines else NEEDLESS_QUOTE
        start += quoted
    if not quoted:
        end, stop = _scan_unquoted(data, start, syntax, in_list)
    kind = byte(syntax.kinds, byte(data, stop))
    return start, end, stop + 1 + _is_no_break(data, stop), kind, BINARY if kind == _NUL else DONE


def _closing_quote(data: np.ndarray, at: int, size: int, syntax: Syntax, in_list: bool) -> tuple[int, bool, bool, int]:
    """Where a quoted field ends; whether it holds a line end; whether it needs its quotes; and `DONE` or a fault."""
    lead = byte(data, at)
    lines = tabs = False
    needed = lead == QUOTE or _is_comment_mark(lead) or _blank_width(data, at, syntax) > 0
    needed |= load_word(data, at) & unsigned(0xFFFFFF) == _BYTE_ORDER_MARK
    while at < size:
        at = _skip_plain(data, at, syntax)
        value, kind = byte(data, at), byte(syntax.kinds, byte(data, at))
        if value == QUOTE and byte(data, at - 1) == _BACKSLASH and syntax.quotes < Quotes.ALWAYS and at < size:
            return at, lines, needed, ESCAPED_QUOTE
        if value == QUOTE and byte(data, at + 1) != QUOTE and at < size:
            ends_in_a_blank = byte(data, at - 1) == _SPACE or (at > 1 and _is_no_break(data, at - 2))
            return at, lines, needed or lines or ends_in_a_blank, DONE
        tabs |= value == _TAB and kind == _SEPARATOR  # with a line end too, the field has surely swallowed rows
        if (kind == _LINE_END or lines) and syntax.quotes < (Quotes.ALWAYS if tabs else Quotes.IN_A_TABLE):
            return at, lines, needed, CROSSING_QUOTE
        lines |= kind == _LINE_END
        needed |= value in (QUOTE, _HASH) or kind == _SEPARATOR or (kind == _LIST_COMMA and in_list)
        at += 2 if value == QUOTE else 1
    return at, lines, needed, OPEN_QUOTE


def _scan_unquoted(data: np.ndarray, at: int, syntax: Syntax, in_list: bool) -> tuple[int, int]:
    """Where the field's text ends, and where its separator stands; blanks may lie between."""
    end = at
    while True:
        stop = _skip_plain(data, at, syntax)
        if stop > at:
            end = at = stop
        if _ends_field(data, at, syntax, in_list):
            return end, at
        width = _blank_width(data, at, syntax)
        if width:
            at += width
        else:
            end = at = at + 1


def _skip_plain(data: np.ndarray, at: int, syntax: Syntax) -> int:
    """On to the next byte that may be more than a part of a field."""
    while True:
        word = load_word(data, at)
        marks = words.bytes_below(word, _MINUS) | words.bytes_equal(word, syntax.high_separator)
        marks |= words.bytes_equal(word, _NO_BREAK_LEAD)
        if marks:
            return at + words.first_mark(marks)
        at += 8
