"""The vertex values that stand for a node's drawing. They have the names that Gephi gives them in GraphML."""

import re

POSITION = "x", "y", "z"
SIZE = "size"
COLOR = "r", "g", "b"
PREFIX = "viz_"
"""Stands before the name where the node has an attribute of that name, with another value."""

_HEXADECIMAL = re.compile(r"#([0-9a-fA-F]{2})([0-9a-fA-F]{2})([0-9a-fA-F]{2})")


def color_of(text: str) -> dict[str, str]:
    """The parts of a color such as `#ff8800`, or none."""
    found = _HEXADECIMAL.match(text)
    if not found:
        return {}
    return {name: str(int(part, 16)) for name, part in zip(COLOR, found.groups(), strict=True)}


def add_drawing(values: dict[str, str], drawing: dict[str, str]) -> None:
    for name, text in drawing.items():
        if values.setdefault(name, text) != text:
            values[PREFIX + name] = text
