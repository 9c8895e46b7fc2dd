"""What a sampled field looks like."""

import re

_NUMBER = re.compile(r"[+-]?([0-9]++[.,]?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
is_integer = re.compile(r"[+-]?[0-9]+").fullmatch
is_list = re.compile(",(?![ \t\N{NO-BREAK SPACE}])").search
"""Whether it holds a comma that no blank follows."""


def is_number(field: str, decimal_commas: bool = False) -> bool:
    return bool(_NUMBER.fullmatch(field)) and (decimal_commas or "," not in field)


def is_decimal(field: str, decimal_commas: bool = False) -> bool:
    """A number with a fraction or a signed exponent. `12e3` is more often a hexadecimal id."""
    return not field.isalnum() and is_number(field, decimal_commas) and not is_integer(field)


def is_numbers(text: str) -> bool:
    """Whether it is one or more numbers, between blanks or commas."""
    return all(map(is_number, text.replace(",", " ").split() or [""]))
