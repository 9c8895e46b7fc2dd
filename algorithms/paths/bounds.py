"""Checks of how far a search is to go."""

from typing import Any

import bsp


def check_max_depth(max_depth: int | None) -> dict[str, Any]:
    if max_depth is None:
        return {}
    if max_depth < 0:
        raise bsp.InputError(f"max_depth must be at least 0, not {max_depth}")
    return {"max_depth": min(int(max_depth), 2**62)}


def check_max_distance(max_distance: float | None) -> dict[str, Any]:
    if max_distance is None:
        return {}
    if not max_distance >= 0:
        raise bsp.InputError(f"max_distance must be at least 0, not {max_distance}")
    return {"max_distance": float(max_distance)}
