"""`Condition`: a test of rows, written in a part of Python's syntax. It is parsed, and never run as code."""

import ast
import copy
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.messages import listing, printable, quote

_BACKTICKS = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|(`[^`]+`)""")
_WORDS = {"true": True, "false": False}
_CONTINUATION = 0b10
_MOST_NESTING = 100
_SHOWN_AROUND = 60
_ALLOWED = "a condition has columns, numbers, text, arithmetic, comparisons, in, is None, abs, and, or and not"


class Condition:
    """A test of rows, such as `score >= 0.9 and kind in ('mail', 'phone')`, which Arrow evaluates.

    It has the names of columns, in backticks where they hold blanks; numbers, quoted text, `True` and `False`;
    `+ - * / // % **` and `abs(x)`; comparisons, `in`, `not in`, `is None` and `is not None`; `and`, `or` and `not`.
    Text that is compared with timestamps is a time in ISO 8601, and the difference of two timestamps is in seconds.
    As in SQL, a comparison with an empty cell is neither true nor false, and such a row is not kept.

    Args:
        text: The condition. A mistake in it is an `InputError` that shows the place.

    Example:
        >>> import pyarrow
        >>> condition = bsp.Condition("1 < size <= 3 and kind != 'b'")
        >>> condition.evaluate({"size": pyarrow.array([1, 2, 3]), "kind": pyarrow.array(["a", "a", "b"])}).tolist()
        [False, True, False]
    """

    def __init__(self, text: str) -> None:
        self.text: str = re.sub(r"[\r\n]", " ", text).strip()
        """The condition as it was given."""
        # A name in backticks is parsed as one of the same length, and is then taken from the text.
        self._parsed = _BACKTICKS.sub(lambda found: "_" * len(found[1]) if found[1] else found[0], self.text)
        try:
            tree = ast.parse(self._parsed, mode="eval").body
        except SyntaxError as error:
            at = min((error.offset or len(self.text) + 1) - 1, len(self.text))
            advice = "; compare with ==" if self.text[at : at + 1] == "=" else f"; {_ALLOWED}"
            reason = error.msg.partition(". ")[0].partition(" (")[0]
            raise self._error_at(at, at + 1, printable(reason) + advice) from None
        except (ValueError, RecursionError, MemoryError):
            raise self._error_at(0, 1, "this cannot be parsed") from None
        # Python counts places in bytes. Each character has one byte that continues no other.
        self._starts = np.flatnonzero(np.frombuffer(self._parsed.encode(), np.uint8) >> 6 != _CONTINUATION)
        self._tree = self._checked(tree, 0)

    @property
    def names(self) -> set[str]:
        """The columns that it mentions. A dotted name, such as `x.time`, is one."""
        return {node.id for node in self._mentions()}

    @property
    def conjuncts(self) -> "list[Condition]":
        """The conditions that `and` joins at the top, all of which must hold."""
        if not (isinstance(self._tree, ast.BoolOp) and isinstance(self._tree.op, ast.And)):
            return [self]
        parts = [copy.copy(self) for _ in self._tree.values]
        for part, tree in zip(parts, self._tree.values, strict=True):
            part._tree = tree
        return [conjunct for part in parts for conjunct in part.conjuncts]

    def require(self, columns: Iterable[str]) -> None:
        """Raise `InputError` if it mentions any other name than these.

        Args:
            columns: The names that there are.
        """
        known = dict.fromkeys(columns)
        for node in self._mentions():
            if node.id not in known:
                raise self._error(node, f"there is no column {quote(node.id)}; there are {listing(list(known))}")

    def evaluate(self, columns: Mapping[str, pa.Array]) -> np.ndarray:
        """Test some rows.

        Args:
            columns: Arrow arrays of one length, at least one, by name.

        Returns:
            A bool for each row.
        """
        from bsp.api.conditions.evaluation import Evaluation

        self.require(columns)
        return Evaluation(columns, self._error).test(self._tree)

    def __repr__(self) -> str:
        return f"Condition({self.text!r})"

    def _mentions(self) -> list[ast.Name]:
        names = [node for node in ast.walk(self._tree) if isinstance(node, ast.Name)]
        return sorted(names, key=lambda node: node.col_offset)

    def _checked(self, node: Any, depth: int) -> Any:
        """The tree with whole names, and lists as constants. Any syntax that has no meaning here is refused."""
        if depth > _MOST_NESTING:
            raise self._error(node, "this is nested too deeply")
        match node:
            case ast.Name(id=word) if word in _WORDS:
                return ast.copy_location(ast.Constant(_WORDS[word]), node)
            case ast.Name() | ast.Attribute(value=ast.Name()):
                pieces = [node] if isinstance(node, ast.Name) else [node.value, _attribute_of(node)]
                name = ".".join(self.text[slice(*self._span(piece))].strip(". ").strip("`") for piece in pieces)
                return ast.copy_location(ast.Name(name), node)
            case ast.Constant(value=bool() | int() | float() | str() | None):
                return node
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                return ast.copy_location(ast.Constant(-number), node)
            case ast.Call(func=ast.Name(id="abs"), args=[argument], keywords=[]):
                node.func, node.args = ast.Constant("abs"), [self._checked(argument, depth + 1)]
                return node
            case ast.BoolOp() | ast.BinOp() | ast.UnaryOp() | ast.Compare() | ast.Tuple() | ast.List() | ast.Set():
                for field, value in ast.iter_fields(node):
                    if isinstance(value, ast.expr):
                        setattr(node, field, self._checked(value, depth + 1))
                    elif isinstance(value, list) and field != "ops":
                        setattr(node, field, [self._checked(item, depth + 1) for item in value])
                return node
        raise self._error(node, f"this is not allowed: {_ALLOWED}")

    def _span(self, node: Any) -> tuple[int, int]:
        start, stop = self._starts.searchsorted([node.col_offset, node.end_col_offset]).tolist()
        return start, stop

    def _error(self, node: ast.AST, problem: str) -> InputError:
        return self._error_at(*self._span(node), problem)

    def _error_about(self, name: str, problem: str) -> InputError:
        return self._error(next(node for node in self._mentions() if node.id == name), problem)

    def _error_at(self, start: int, stop: int, problem: str) -> InputError:
        from rich.cells import cell_len

        before, part = printable(self.text[max(start - _SHOWN_AROUND, 0) : start]), self.text[start:stop]
        part, after = printable(part[:_SHOWN_AROUND]), printable(self.text[stop:][:_SHOWN_AROUND])
        marks = " " * cell_len(before) + "^" * max(cell_len(part), 1)
        return InputError(f"column {start + 1} of the condition: {problem}\n  {before}{part}{after}\n  {marks}")


def _attribute_of(node: ast.Attribute) -> ast.expr:
    """The place of the part from the dot on."""
    return ast.Constant(None, col_offset=node.value.end_col_offset or 0, end_col_offset=node.end_col_offset)
