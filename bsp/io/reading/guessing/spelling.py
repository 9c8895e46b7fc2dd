"""What a sampled field looks like."""

import re

_NUMBER = re.compile(r"[+-]?([0-9]++[.,]?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_INTEGER = re.compile(r"[+-]?[0-9]+")
_LIST_COMMA = re.compile(",(?![ \t\N{NO-BREAK SPACE}])")


def is_integer(field: str) -> bool:
    return bool(_INTEGER.fullmatch(field))


def is_number(field: str, decimal_commas: bool = False) -> bool:
    return bool(_NUMBER.fullmatch(field)) and (decimal_commas or "," not in field)


def is_decimal(field: str, decimal_commas: bool = False) -> bool:
    """A number with a fraction or a signed exponent. `12e3` is more often a hexadecimal id."""
    return not field.isalnum() and is_number(field, decimal_commas) and not is_integer(field)


def is_list(field: str) -> bool:
    """Whether it holds a comma that no blank follows."""
    return "," in field and bool(_LIST_COMMA.search(field))


def tokens(text: str) -> list[str]:
    """The parts between any blanks and commas."""
    return text.replace(",", " ").split()


def is_numbers(text: str) -> bool:
    """Whether it is one or more numbers, between blanks or commas."""
    parts = tokens(text)
    return bool(parts) and all(map(is_number, parts))
