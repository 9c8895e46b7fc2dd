"""Patterns as in Cypher, or in GraphFrames' motifs.

pattern = path {("," | ";") path}
path    = vertex {arrow vertex}  |  "!" vertex arrow vertex
vertex  = "(" [name] [":" label] ")"
arrow   = "-" [edge] "->" | "<-" [edge] "-" | "-" [edge] "-"
edge    = "[" [name] "]"
"""

import re
from typing import NoReturn

import bsp
from bsp.algorithms.matching.pattern import Edge, Pattern

_BLANKS = re.compile(r"\s*")
_WORD = re.compile(r"""\w+|`[^`]+`|"[^"]+"|'[^']+'""")
_ARROW_START, _ARROW_END = re.compile(r"<?-(?=-|\s*\[)"), re.compile("->?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SHOWN_AROUND = 60


def parse(text: str) -> Pattern:
    return _Parser(text).pattern()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = self._token_start = 0
        self._names: list[str | None] = []
        self._vertices: dict[str, int] = {}
        self._labels: list[str | None] = []
        self._edges: list[Edge] = []
        self._edge_names: set[str] = set()

    def pattern(self) -> Pattern:
        if self._text.strip():
            self._path()
            while self._accept(",") or self._accept(";"):
                self._path()
            if self._token_start < len(self._text):
                self._fail("expected '-->', '<--', '--' or ','")
        return Pattern(tuple(self._names), tuple(self._labels), tuple(self._edges))

    def _path(self) -> None:
        forbidden = self._accept("!") is not None
        left = self._vertex()
        start = self._expect(_ARROW_START, "'-->', '<--' or '--'") if forbidden else self._accept(_ARROW_START)
        while start:
            name = self._edge_name(forbidden) if self._accept("[") else None
            end = self._expect(_ARROW_END, "'->' or '-'")
            if (start, end) == ("<-", "->"):
                self._fail("an edge has one arrowhead: write -- for either direction, or two edges for both")
            right = self._vertex()
            source, target = (right, left) if start == "<-" else (left, right)
            self._edges.append(Edge(source, target, start + end != "--", forbidden, name))
            left, start = right, self._accept(_ARROW_START)
            if start and forbidden:
                self._fail("'!' forbids one edge, so write each on its own")

    def _edge_name(self, forbidden: bool) -> str | None:
        if name := self._name():
            if forbidden:
                self._fail("a forbidden edge cannot have a name")
            if name in self._vertices or name in self._edge_names:
                self._fail(f"the name {name!r} is taken")
            self._edge_names.add(name)
        if self._accept(":"):
            self._fail("an edge has no label: name it, and test one of its columns with --having")
        self._expect("]", "']'")
        return name

    def _name(self) -> str | None:
        if not (word := self._accept(_WORD)):
            return None
        if _CONTROL.search(word):
            self._fail("a name cannot hold a control character")
        return _unquoted(word)

    def _vertex(self) -> int:
        self._expect("(", "'('")
        if (name := self._name()) in self._edge_names:
            self._fail(f"the name {name!r} is an edge's")
        vertex = len(self._names) if name is None else self._vertices.setdefault(name, len(self._names))
        if vertex == len(self._names):
            self._names.append(name)
            self._labels.append(None)
        if self._accept(":"):
            label = _unquoted(self._expect(_WORD, "a label"))
            if self._labels[vertex] not in (None, label):
                self._fail(f"({name}) already has the label {self._labels[vertex]!r}")
            self._labels[vertex] = label
        self._expect(")", "')'")
        return vertex

    def _accept(self, token: str | re.Pattern[str]) -> str | None:
        self._token_start = _BLANKS.match(self._text, self._position).end()  # type: ignore[union-attr]
        if not isinstance(token, str):
            if not (found := token.match(self._text, self._token_start)):
                return None
            token = found[0]
        elif not self._text.startswith(token, self._token_start):
            return None
        self._position = self._token_start + len(token)
        return token

    def _expect(self, token: str | re.Pattern[str], description: str) -> str:
        if (found := self._accept(token)) is None:
            self._fail(f"expected {description}")
        return found

    def _fail(self, reason: str) -> NoReturn:
        at = self._token_start
        first = max(at - _SHOWN_AROUND, 0)
        line = "".join(one if one.isprintable() else " " for one in self._text[first : at + _SHOWN_AROUND])
        raise bsp.InputError(f"the pattern, column {at + 1}: {reason}\n    {line}\n    {' ' * (at - first)}^")


def _unquoted(word: str) -> str:
    return word[1:-1] if word[0] in "`\"'" else word
