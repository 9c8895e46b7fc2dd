"""Patterns as in Cypher.

pattern = path {"," path}
path    = vertex {arrow vertex}  |  "!" vertex arrow vertex
vertex  = "(" [name] [":" label] ")"
arrow   = "-->" | "<--" | "--"
"""

import re
from typing import NoReturn

import bsp
from bsp.algorithms.matching.pattern import Edge, Pattern

_BLANKS = re.compile(r"\s*")
_WORD = r"""\w+|`[^`]+`|"[^"]+"|'[^']+'"""
_ARROW = r"-->|<--|--"


def parse(text: str) -> Pattern:
    return _Parser(text).pattern()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = self._token_start = 0
        self._names: list[str | None] = []
        self._labels: list[str | None] = []
        self._edges: list[Edge] = []

    def pattern(self) -> Pattern:
        if self._text.strip():
            self._path()
            while self._accept(","):
                self._path()
            self._expect(r"\Z", "'-->', '<--', '--' or ','")
        return Pattern(tuple(self._names), tuple(self._labels), tuple(self._edges))

    def _path(self) -> None:
        forbidden = self._accept("!") is not None
        left = self._vertex()
        arrow = self._expect(_ARROW, "'-->', '<--' or '--'") if forbidden else self._accept(_ARROW)
        while arrow:
            right = self._vertex()
            source, target = (right, left) if arrow == "<--" else (left, right)
            self._edges.append(Edge(source, target, arrow != "--", forbidden))
            left, arrow = right, self._accept(_ARROW)
            if arrow and forbidden:
                self._fail("'!' forbids one edge, so write each on its own")

    def _vertex(self) -> int:
        self._expect(r"\(", "'('")
        name = _unquoted(word) if (word := self._accept(_WORD)) else None
        if name is None or name not in self._names:
            self._names.append(name)
            self._labels.append(None)
        vertex = len(self._names) - 1 if name is None else self._names.index(name)
        if self._accept(":"):
            label = _unquoted(self._expect(_WORD, "a label"))
            if self._labels[vertex] not in (None, label):
                self._fail(f"({name}) already has the label {self._labels[vertex]!r}")
            self._labels[vertex] = label
        self._expect(r"\)", "')'")
        return vertex

    def _accept(self, token: str) -> str | None:
        self._token_start = _BLANKS.match(self._text, self._position).end()  # type: ignore[union-attr]
        if not (found := re.compile(token).match(self._text, self._token_start)):
            return None
        self._position = found.end()
        return found[0]

    def _expect(self, token: str, description: str) -> str:
        if (found := self._accept(token)) is None:
            self._fail(f"expected {description}")
        return found

    def _fail(self, reason: str) -> NoReturn:
        line, column = re.sub(r"\s", " ", self._text), self._token_start + 1
        raise bsp.InputError(f"the pattern, column {column}: {reason}\n    {line}\n    {'^':>{column}}")


def _unquoted(word: str) -> str:
    return word[1:-1] if word[0] in "`\"'" else word
