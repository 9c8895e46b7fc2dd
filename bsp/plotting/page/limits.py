"""How much a page holds, and the refusal of more."""

from bsp.errors import InputError

MAX_VERTICES, MAX_EDGES = 5_000, 25_000

_CHOOSE_A_PART = (
    "Choose a part: the greatest values, with --top N; a neighbourhood, with bfs and --max-depth N;"
    " or in Python, result.filter(...) or graph.subgraph(...)"
)


def require_vertices(count: int, is_all: bool = True) -> None:
    _require(count, MAX_VERTICES, "vertices", is_all)


def require_edges(count: int, is_all: bool = True) -> None:
    _require(count, MAX_EDGES, "edges", is_all)


def _require(count: int, limit: int, things: str, is_all: bool) -> None:
    if count > limit:
        found = f"{count:,}" if is_all else "more"
        raise InputError(f"a page holds up to {limit:,} {things}, and this one would have {found}. {_CHOOSE_A_PART}")
