"""Users' text, made fit for a one-line message."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from bsp.errors import InputError

_MAX_CHARACTERS = 60
_MAX_ITEMS = 12
_MAX_IDS = 5


class Origin(Protocol):
    """A file or a table, as far as messages need it."""

    def error(self, problem: str, offset: int | None = None) -> InputError: ...


def printable(text: str) -> str:
    """The text with its control characters escaped, so that it cannot steer a terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def quote(text: str) -> str:
    return f"'{printable(text[:_MAX_CHARACTERS])}{'...' if len(text) > _MAX_CHARACTERS else ''}'"


def listing(names: Sequence[str]) -> str:
    return ", ".join(map(quote, names[:_MAX_ITEMS])) + (", ..." if len(names) > _MAX_ITEMS else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown_ids(ids: Sequence[Any]) -> str:
    """The message for ids that a graph does not have. They may be NumPy's or Arrow's scalars."""
    distinct = list({str(each): each for each in ids}.items())
    names = [quote(text) if isinstance(each, str) else printable(text) for text, each in distinct[:_MAX_IDS]]
    if len(distinct) == 1:
        return f"the graph has no vertex {names[0]}"
    rest = ", ..." if len(distinct) > _MAX_IDS else ""
    return f"the graph has no vertex for {len(distinct):,} of the ids: {', '.join(names)}{rest}"


def no_such(label: str, name: str, known: Iterable[str]) -> str:
    """The message for an unknown name, in the same words whether code is compiled or interpreted."""
    return f"there is no {label} {name!r}; declared: {', '.join(known) or 'none'}"
