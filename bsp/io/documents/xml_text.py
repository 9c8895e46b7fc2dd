"""Users' text in XML. XML has no way to spell most control characters, so they become `_x0001_`, as in a workbook."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from bsp.graph.arrays import from_texts

_UNSPEAKABLE = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
_CODE = "x(00[0-9A-F]{2}|FFF[EF])"
_TO_ESCAPE = re.compile(f"{_UNSPEAKABLE}|_(?={_CODE})")
_ESCAPED = re.compile(f"_{_CODE}_")
# A parser would turn a tab or a line end in a tag into a blank.
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}


def escaped(texts: pa.Array) -> pa.Array:
    """Texts as they can stand between tags, or between double quotes."""
    texts = rewritten(texts, f"{_UNSPEAKABLE}|_{_CODE}", lambda text: _TO_ESCAPE.sub(_code_of, text))
    if pc.match_substring_regex(texts, f"[{''.join(_ENTITIES)}]").true_count:
        for character, entity in _ENTITIES.items():
            texts = pc.replace_substring(texts, character, entity)
    return texts


def restored(texts: pa.Array) -> pa.Array:
    """Parsed texts with their control characters again."""
    return rewritten(texts, _ESCAPED.pattern, lambda text: _ESCAPED.sub(_character_of, text))


def rewritten(texts: pa.Array, pattern: str, rewrite: Callable[[str], str]) -> pa.Array:
    """Only the texts that hold the pattern pass through Python."""
    chosen = pc.match_substring_regex(texts, pattern)
    if not chosen.true_count:
        return texts
    return pc.replace_with_mask(texts, chosen, from_texts(list(map(rewrite, texts.filter(chosen).to_pylist()))))


def _code_of(character: re.Match[str]) -> str:
    return f"_x{ord(character[0]):04X}_"


def _character_of(code: re.Match[str]) -> str:
    return chr(int(code[1], 16))
