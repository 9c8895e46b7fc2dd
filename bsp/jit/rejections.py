"""Rewords Numba's refusal of a function, which runs to pages, as one reason at one line of the user's code."""

import dis
import os
import re
import traceback
from types import CodeType
from typing import NamedTuple

from numba.core import errors, ir

from bsp.jit.arithmetic import OUR_ERROR, OUR_MISTAKE
from bsp.jit.dependencies import nested_code

_ONE_TYPE = "but compiled code needs one type"
_MISTAKES = rf"{OUR_MISTAKE}|name '\w+' is not defined|Cannot modify readonly array"
_EMPTY_DICT = (
    "an empty dict is used before the types of its keys and values are known: start it with an example, as in"
    " d = {0: 0}, and then call d.clear()"
)
_NOT_IN_PLACE = "the array cannot be changed in place: it is read-only, or its type cannot hold the result"
_NOUNS = {
    r"u?int\d+|(Integer)?Literal\[int\]": "an integer",
    r"float\d+": "a float",
    r"bool|Literal\[bool\]": "a bool",
    r"unicode_type|Literal\[str\]": "text",
    r"none": "None",
    r"(Uni)?Tuple\(": "a tuple",
    r"(readonly |unaligned )*array\(": "an array",
    r"(reflected )?list\(|ListType|LiteralList": "a list",
    r"DictType|Literal\[Dict": "a dict",
    r"(reflected )?set\(": "a set",
}


class SourceLine(NamedTuple):
    file: str
    line: int


class CompileError(Exception):
    """Numba rejected a function."""

    def __init__(self, reason: str, place: SourceLine | None, is_mistake: bool) -> None:
        super().__init__(reason)
        self.place = place
        self.is_mistake = is_mistake
        """Whether the function would fail as plain Python too."""


def rejection(error: Exception, code: CodeType) -> CompileError:
    if not isinstance(error, errors.NumbaError | errors.UnsupportedBytecodeError | NotImplementedError):
        return _crash(error, code)
    text = re.sub(r"\x1b\[[0-9;]*m|Failed in nopython.*\n", "", str(error)).strip()
    reason, lines = _reason(text, code)
    file = re.escape(os.path.basename(code.co_filename))  # Numba makes some paths relative
    found = re.search(rf'\b{file}(?:", line | \()(\d+)', text) or re.search(r"at line (\d+)", text)
    line = lines[0] if lines else int(found[1]) if found else code.co_firstlineno
    return CompileError(
        reason, SourceLine(code.co_filename, line), bool(re.search(_MISTAKES, text) or _wrong_arguments(text))
    )


def _crash(error: Exception, code: CodeType) -> CompileError:
    """Numba's own failure says nothing of the user's code, but its frames know the statement that they were at."""
    owners = [frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)]
    places = [getattr(owner, "loc", None) for owner in owners]
    lines = [
        place.line for place in places if place and isinstance(place, ir.Loc) and place.filename == code.co_filename
    ]
    place = SourceLine(code.co_filename, lines[-1] if lines else code.co_firstlineno)
    if "NumpyRulesInplaceArrayOperator" in [kind.__name__ for kind in type(owners[-1]).__mro__]:  # slow to import
        return CompileError(_NOT_IN_PLACE, place, True)
    return CompileError(f"Numba fails here, with {type(error).__name__}: {error}", place, False)


def _reason(text: str, code: CodeType) -> tuple[str, list[int]]:
    """Also any lines that are more to the point than the one that Numba gives."""
    if plain := re.search(rf"(?:{OUR_ERROR}|{OUR_MISTAKE})(.*)", text):
        return plain[1], []
    if wrong := _wrong_arguments(text):
        return wrong, []
    if "Cannot modify readonly array" in text:
        return "the array is read-only", []
    if "DictType[undefined,undefined]" in text:
        return _EMPTY_DICT, []
    if mixed := re.match(r"Cannot unify (.*) and (.*) for '([^']*)'", text):
        # Numba adds a version to a name, as in `best.2`, and wraps that of an inlined function in more.
        name = mixed[3].partition(".")[0]
        if not _lines(code, name, "STORE") and (inlined := re.fullmatch(r".*_v\d+_(\w+?)(_\d+)*", name)):
            name = inlined[1]
        lines = _lines(code, name, "STORE")
        holder = f"the variable {name!r} holds" if lines else "this expression gives"
        others = f" (it is also set at line {', '.join(map(str, lines[:-1]))})" if lines[:-1] else ""
        return f"{holder} {_either(mixed[1], mixed[2])}{others}, {_ONE_TYPE}", lines[-1:]
    if text.startswith("Can't unify return type"):
        kinds = dict.fromkeys(re.findall(r"Return of: IR name '[^']*', type '(.*)', location", text))
        return f"{code.co_name} returns {_either(*sorted(kinds))}, {_ONE_TYPE}", []
    undefined = re.search(r"name '(\w+)' is not defined", text)  # which Numba places at the `def`
    reason = " ".join(re.split(r"\n\s*(?:During:|File \"|There are \d+ candidate)", text)[0].split())
    return reason, _lines(code, undefined[1], "LOAD") if undefined else []


def _wrong_arguments(text: str) -> str | None:
    """Of a call to the user's own function or to ours. Numba's versions of others may take fewer than Python's do."""
    found = re.search("(?:missing a required|too many positional|got an unexpected).*", text)
    is_numbas = re.search(r"No implementation of function Function\((?!<function _attach)", text)
    return found[0] if found and not is_numbas else None


def _lines(code: CodeType, name: str, operation: str) -> list[int]:
    """Where a variable is loaded or stored. From Python 3.13, one instruction may name two."""
    steps = (step for part in nested_code(code) for step in dis.get_instructions(part))
    return sorted(
        {
            step.positions.lineno
            for step in steps
            if re.match(rf"{operation}_(FAST|DEREF|GLOBAL)", step.opname) and step.positions and step.positions.lineno
            if name in (step.argval if isinstance(step.argval, tuple) else [step.argval])
        }
    )


def _either(*kinds: str) -> str:
    nouns = [_noun(kind) for kind in kinds]
    if len(set(nouns)) < len(nouns):  # as for two tuples, only the details tell them apart
        nouns = [re.sub(r"Literal\[(\w+)\]\(.*?\)|<iv=.*?>", r"\1", kind) for kind in kinds]
    return "sometimes " + " and sometimes ".join(nouns)


def _noun(kind: str) -> str:
    if optional := re.fullmatch(r"OptionalType\((.*)\)", kind):
        return _noun(optional[1])
    return next((noun for pattern, noun in _NOUNS.items() if re.match(pattern, kind)), kind)
