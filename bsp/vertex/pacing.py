"""The driver's side of ordered work: how far the hosts may go in each superstep.

A message's *key* is its value, or its first field, negated for `Max`. The hosts run the vertices whose keys are within
a bound, which is the least waiting key plus a width, as in delta-stepping (Meyer and Sanders, 2003). A narrow window
costs barriers. A wide one lets a host run ahead on messages that another will improve, and that work is done twice.
So the width grows while supersteps are too short to repay their barrier, and shrinks when vertices run again.

All of this goes by counts and never by time, so a run is repeatable.
"""

import math
import sys
from typing import NamedTuple

from bsp import thresholds
from bsp.vertex.stats import Superstep

_NEGLIGIBLE_SHARE = 1 / 16
"""Of the wanted work. Even if all of so little was repeated, the barrier cost more."""


class Window(NamedTuple):
    """By default, only the vertices that are awake run."""

    bound: float = -math.inf
    budget: int = 0
    """After this many vertices and messages, a host starts no further batch."""
    limit: int = 0
    """The size of the first batch, if it is known."""


class Backlog(NamedTuple):
    """What one host knows to be waiting, there or on its way to another."""

    edges: float = 0.0
    """An estimate of how many those vertices have."""
    least: float = math.inf
    spread: float = 0.0
    """From the least finite key to the greatest."""
    repeats: int = 0
    """How often a vertex that had already run got a better message."""
    limit: int = 0
    """The size that its batches have come to."""


class Pacer:
    def __init__(self, is_steered: bool) -> None:
        self._is_steered = is_steered
        self._width, self._least, self._work = 0.0, math.inf, 0

    def next_window(self, last: Superstep, backlogs: list[Backlog]) -> Window:
        least, edges = min(backlog.least for backlog in backlogs), sum(backlog.edges for backlog in backlogs)
        repeats, work = sum(backlog.repeats for backlog in backlogs), last.active + last.messages
        wanted = max(thresholds.LEAST_WORK * len(backlogs), edges / 4)
        if work < wanted * _NEGLIGIBLE_SHARE:
            repeats = 0
        if not last.superstep:
            self._width = 0.0
        elif repeats > last.active / 4:
            self._width *= 0.7
        elif repeats < last.active / 8 and work < wanted:
            advance = least - self._least if math.isfinite(least - self._least) else 0.0
            first_guess = max(advance, *(backlog.spread / 16 for backlog in backlogs))
            self._width = min(1.5 * self._width or first_guess, sys.float_info.max)
        self._least, self._work = least, self._work + (work if last.superstep else 0)

        budget = thresholds.MOST_WORK if edges < thresholds.THIN_EDGES else int(4 * wanted / len(backlogs))
        if self._is_steered:  # an aggregator or the master may end the search, but only at a barrier
            budget = min(budget, max(thresholds.FIRST_STEERED_WORK, self._work // 4))
        bound = least + self._width if len(backlogs) > 1 else math.inf
        return Window(bound, budget, max(backlog.limit for backlog in backlogs))
