"""Which separator the rows use."""

import re
from collections import Counter
from collections.abc import Sequence

from bsp.io.reading.columns import folded, names_an_edge
from bsp.io.reading.guessing.headers import trimmed
from bsp.io.reading.guessing.spelling import is_decimal, is_list, is_number, is_numbers
from bsp.io.reading.layouts.lists import RANKED_HEADER
from bsp.io.reading.options import Options
from bsp.io.reading.text.dialect import BLANK_CHARACTERS, BLANKS, Dialect, Quotes
from bsp.io.reading.text.sample import HEAD_LINES, QUOTED, Sample

_MARKS = ("\t", ";", ",")
_MAX_LINES = 500
_MAX_TITLE_LINES = 4
_QUOTED_FIELD = re.compile(f"(?<![^{BLANK_CHARACTERS},;]){QUOTED}(?![^{BLANK_CHARACTERS},;])")
_BLANK = re.compile("[ \N{NO-BREAK SPACE}]")
_STARTS_WITH_INTEGER = re.compile(rf'[{BLANK_CHARACTERS}"]*-?[0-9]+([{BLANK_CHARACTERS}",;]|$)')


def guess_dialect(samples: Sequence[Sample], options: Options) -> Dialect:
    for line in samples[0].rows[: 0 if options.header is False else HEAD_LINES]:
        for mark in (mark for mark in _MARKS if mark in line.text):
            names = trimmed(Dialect(mark, Quotes.ALWAYS).split(line.text))
            if folded(names) == RANKED_HEADER or names_an_edge(names, options.columns):
                return with_quotes(mark, samples, options)
    lines = [line for sample in samples for line in _without_titles(sample)][:_MAX_LINES]
    if options.quotes != "never":  # what is in quotes is no evidence
        lines = [_QUOTED_FIELD.sub(lambda field: re.sub(r"\W", "_", field[0][1:-1]), line) for line in lines]
    lines = [line.strip(BLANK_CHARACTERS) for line in lines]
    return with_quotes(_separator_of_rows(lines, samples[0], options), samples, options)


def with_quotes(separator: str, samples: Sequence[Sample], options: Options) -> Dialect:
    """Tabs and blanks are mostly written without quoting, so there a quote may well be part of an id."""
    lines = _without_titles(samples[0])
    if options.quotes:
        return Dialect(separator, Quotes.ALWAYS if options.quotes == "always" else Quotes.NEVER)
    if samples[0].file.listed or samples[0].lines[0].text == separator.join(RANKED_HEADER):  # bsp's own output
        return Dialect(separator, Quotes.ALWAYS)
    if separator in ",;" or samples[0].data.startswith((b"id\t", b"id\n")):  # as bsp's rows of vertices do
        return Dialect(separator, Quotes.AS_IN_CSV)
    quoted = [_QUOTED_FIELD.findall(line) if '"' in line else [] for line in lines]
    unquoted = [_QUOTED_FIELD.sub("0", line) for line in lines] if any(quoted) else []
    if unquoted and all(is_numbers(re.sub(r"\b(NA|TRUE|FALSE)\b", "0", line)) for line in unquoted):  # as R writes
        return Dialect(separator, Quotes.WITHIN_A_LINE)
    if separator == "\t" and samples[0].lines[0].text.split("\t")[:2] == ["source", "target"]:  # and of edges
        return Dialect(separator, Quotes.IN_A_TABLE)
    are_meant = any(_BLANK.search(field) for fields in quoted for field in fields) or (lines and all(quoted))
    return Dialect(separator, Quotes.WHERE_NEEDED if separator == "\t" or are_meant else Quotes.NEVER)


def _without_titles(sample: Sample) -> list[str]:
    """The lines, less the first few if these may be punctuated in their own way."""
    rows = [i for i, line in enumerate(sample.lines) if not line.is_comment]
    texts = [sample.lines[i].text for i in rows[: _MAX_LINES + HEAD_LINES]]
    gaps = [at + 1 for at, i in enumerate(rows[:_MAX_TITLE_LINES]) if sample.is_followed_by_gap(i)]
    if gaps and 2 * gaps[0] < len(texts):
        texts = texts[gaps[0] :]
    numeric = [bool(_STARTS_WITH_INTEGER.match(text)) for text in texts]
    count = numeric.index(True) if any(numeric[:HEAD_LINES]) else 0
    body = texts[count:]
    return body if all(numeric[count:]) and (len(body) > count or all(map(is_numbers, body))) else texts


def _separator_of_rows(lines: list[str], sample: Sample, options: Options) -> str:
    counts = {mark: sum(bool(is_list(line)) if mark == "," else mark in line for line in lines) for mark in _MARKS}
    mark = max(_MARKS, key=counts.__getitem__) if any(counts.values()) else ","
    rows = [Dialect(mark).split(line) for line in lines if mark in line]
    if not rows:
        return BLANKS

    uses = Counter(field for row in rows for field in row)
    # A line without the mark is a vertex without links, if another row links to it; otherwise its blanks separate.
    unmarked = [line for line in lines if mark not in line and _BLANK.search(line) and line not in uses]
    are_columns = len({len(line.split()) for line in lines}) == 1
    if unmarked and (are_columns or len(unmarked) > len(rows) or any(map(is_numbers, unmarked))):
        return BLANKS
    if mark == "\t":
        return BLANKS if _are_spaced_numbers(rows) or _are_links_after_a_tab(rows, sample, options) else mark
    if all(_BLANK.search(row[0]) or "\t" in row[0] for row in rows):
        expected = bool(unmarked) or options.format in ("adjacency", "ranked")
        return BLANKS if _are_lists_after_blanks(lines, rows, uses, expected) else mark
    return mark


def _are_lists_after_blanks(lines: list[str], rows: list[list[str]], uses: Counter[str], expected: bool) -> bool:
    """Tells `A B,C` and `1 0.5 2,3` from `John Smith,Jane Doe`."""
    if all(map(is_numbers, lines)):
        return True
    if any(uses[row[0]] > 1 for row in rows):
        return False
    ranked = all(len(words := row[0].split()) > 2 and is_number(words[1]) for row in rows)
    sources = {line.split()[0] for line in lines if line.split()}
    return expected or ranked or any(row[-1] in sources for row in rows)


def _are_spaced_numbers(rows: list[list[str]]) -> bool:
    """Whether tabs are used as blanks are: mixed with them, or doubled to align two columns."""
    mixed = any(_BLANK.search(row[0]) for row in rows)
    doubled = any("" in row for row in rows) and all(len(row) - row.count("") == 2 for row in rows)
    return (mixed or doubled) and all(is_numbers(" ".join(row)) for row in rows)


def _are_links_after_a_tab(rows: list[list[str]], sample: Sample, options: Options) -> bool:
    """Tells Hadoop's `1<TAB>2 3 4`, where the tab only follows the key, from `Oslo<TAB>New York`."""
    sources = {row[0] for row in rows}
    once = len(sources) == len(rows)
    spaced = [field for row in rows for field in row[1 : None if once else 2] if _BLANK.search(field)]
    if not spaced or options.columns or any(map(_BLANK.search, sources)):
        return False
    if all(map(is_numbers, spaced)):
        return True
    words = [word for field in spaced for word in field.replace(",", " ").split()]
    familiar = sum(word in sources or is_decimal(word) for word in words)
    if not once or options.format == "edges" or 2 * familiar < len(words):
        return False
    if options.format is None:
        raise sample.file.error(
            "has blanks after its tabs, which may part links or belong to ids; "
            "choose --format adjacency or ranked for links, or --format edges for ids"
        )
    return True
