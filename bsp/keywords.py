"""Respells the options in a message, which names them as the command does, for someone who called from Python."""

import re

_SWITCHES = "bipartite count directed header inline interpreted links overwrite per-edge undirected weighted"
_VALUES = {
    "columns": r"[0-9]+(?:,[0-9]+)+|SOURCE,TARGET\[,WEIGHT\]",
    "comments": "always|never",
    "encoding": "utf-16(?:-[bl]e)?",
    "format": "edges|ranked|adjacency|mtx|dimacs|tve|giraph|sif|parquet|graphml|gexf|gml",
    "ids": "text",
    "max-degree": "[0-9]+",
    "max-depth": "N",
    "partitions": "[0-9]+",
    "quotes": "always|never",
    "top": "N",
    "weight": "NAME",
}
"""The options that a message may show with a value, and those values."""
_OTHERS = (
    "address checkpoint-dir checkpoint-every cpus-per-partition edge-columns having labels memory pattern pattern-file"
    " spill-dir threads vertices"
)
_NAMES = {*_SWITCHES.split(), *_VALUES, *_OTHERS.split()}
# Users' own text is in quotes, and is matched only so that it is passed over.
_QUOTED_OR_FLAG = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*")|(?<![^ (])--(no-)?([a-z][a-z-]*)""")


def with_keywords(message: str) -> str:
    """`--no-header` becomes `header=False`, and `--format edges` becomes `format='edges'`."""
    pieces: list[str] = []
    done = 0
    for found in _QUOTED_OR_FLAG.finditer(message):
        is_negated, name = found.groups()
        if name not in _NAMES:
            continue
        value, end = _value_after(message, found.end(), name)
        if name in _SWITCHES.split():
            value = str(not is_negated)
        spelled = f"result.top({value})" if name == "top" else f"{name.replace('-', '_')}={value}"
        pieces += message[done : found.start()], spelled
        done = end
    return "".join([*pieces, message[done:]])


def _value_after(message: str, start: int, name: str) -> tuple[str, int]:
    """The value or the choice of values that follows a flag, as Python, and where it ends."""
    value = _VALUES.get(name)
    given = value and re.compile(rf" ((?:{value})(?:(?:, | or )(?:{value}))*)(?!\w)").match(message, start)
    if not value or not given:
        return "", start
    return re.sub(value, lambda one: _as_python(name, one[0]), given[1]), given.end()


def _as_python(name: str, value: str) -> str:
    if name == "columns":
        return "[SOURCE, TARGET[, WEIGHT]]" if value.isupper() else repr(value.split(","))
    return value if value.isdecimal() or value.isupper() else repr(value)
