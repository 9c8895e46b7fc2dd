"""Tells `subject relation object` from `source target kind`, where there is no header to say."""

from collections.abc import Sequence

from bsp.io.reading.files import InputFile
from bsp.io.reading.guessing.spelling import is_integer, is_number
from bsp.messages import quote

_FEW = 10


def refuse_triples(file: InputFile, rows: Sequence[list[str]], are_edges: bool) -> None:
    """`are_edges` says whether the rows would otherwise be read as edges, or as lists of links."""
    wide = [row for row in rows if len(row) > 2]
    pairs = sum(len(row) == 2 for row in rows)
    if len(wide) < 2 or _FEW * pairs > len(wide) or not _has_relations(rows, wide, are_edges):
        return
    otherwise = "--columns 1,2" if are_edges else "--format adjacency"
    raise file.error(
        f"may have a relation, such as {quote(wide[0][1])}, between its ids. If so, pass --columns 1,3 (or --format sif"
        f" if a row may have several targets); if that is a vertex, pass {otherwise}"
    )


def _has_relations(rows: Sequence[list[str]], wide: Sequence[list[str]], are_edges: bool) -> bool:
    """Relations are few, and are seldom sources themselves. Targets are many, or come again as sources."""
    sources, seconds = {row[0] for row in rows}, {row[1] for row in wide}
    has_numbers = any(map(is_number, seconds))  # such as the 1 and -1 of a signed network
    if has_numbers and (not are_edges or any(map(is_number, sources))):
        return False
    thirds = {row[2] for row in wide} if are_edges else {cell for row in wide for cell in row[2:]}
    linked_seconds, linked_thirds = len(seconds & sources), len(thirds & sources)
    if _are_measures(thirds):  # unless they are ids like the sources, with words between
        are_ids = all(map(is_integer, sources | thirds)) and not has_numbers
        return are_ids and linked_thirds > 0 and len(seconds) <= len(thirds)
    if not are_edges and not seconds.isdisjoint(sources | thirds):
        return False
    if len(seconds) < len(thirds):
        are_few_words = not has_numbers and len(seconds) <= max(_FEW, len(wide) // _FEW)
        return linked_thirds > linked_seconds or (are_few_words and not linked_seconds)
    return not linked_seconds and 2 * linked_thirds >= len(thirds)


def _are_measures(cells: set[str]) -> bool:
    """Whether most are numbers, dates or times, as weights and edge columns often are."""
    spelled = [cell.strip("+-.,:/ TZ0123456789") == "" or is_number(cell) for cell in cells]
    return 2 * sum(spelled) > len(spelled)
